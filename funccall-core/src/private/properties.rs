//! Describes arguments that have only doc comments, as `#[derive(JsonSchema)]` would.
//!
//! The derive would be expanded, checked and compiled for each tool, on each rebuild. This code is
//! compiled once for each type of parameter.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value};

use crate::schema::derive::Describe;
use crate::tool::spec::Spec;

/// One member of a tool's arguments. As a struct literal, it is constant data and costs no code.
#[expect(clippy::exhaustive_structs, reason = "generated code writes the literal")]
pub struct Property {
    /// The parameter's name.
    pub name: &'static str,
    /// Its doc comment, which may be empty.
    pub description: &'static str,
    /// Its type's [`Argument::describe_alone`](super::Argument::describe_alone).
    pub alone: Describe,
}

impl Spec {
    /// The same as `describe`, for arguments that are listed.
    pub fn describe_listed(
        &mut self,
        lines: &[&str],
        members: &[Property],
        result: Option<Describe>,
    ) {
        self.parameters = members.iter().map(|member| member.name).collect();
        self.describe_with(lines, &|generator| object(generator, members), result);
    }
}

// Only the derive can ask a type whether it may be left out, so it is asked about one member.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
pub(super) struct Alone<T> {
    value: T,
}

/// The schema of an object that has these members.
fn object(generator: &mut SchemaGenerator, members: &[Property]) -> Schema {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for Property { name, description, alone } in members {
        let mut alone = alone(generator).to_value();
        if alone.get("required").is_some() {
            required.push(Value::from(*name));
        }
        let mut schema = alone["properties"]["value"].take();
        if !description.is_empty()
            && let Ok(schema) = <&mut Schema>::try_from(&mut schema)
        {
            schema.insert("description".into(), (*description).into());
        }
        properties.insert((*name).into(), schema);
    }
    let mut object = schemars::json_schema!({"type": "object"});
    if !properties.is_empty() {
        object.insert("properties".into(), properties.into());
    }
    if !required.is_empty() {
        object.insert("required".into(), required.into());
    }
    object
}
