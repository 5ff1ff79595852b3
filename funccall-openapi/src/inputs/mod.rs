//! What an operation takes: the schema that the model sees, and where each argument is sent.

pub(crate) mod body;
mod flat;
pub(crate) mod parameter;
pub(crate) mod reserved;
pub(crate) mod template;

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Value, json};

use self::body::Body;
use self::parameter::{Declared, Parameter, Place};
use self::reserved::Reserved;
use self::template::Template;
use crate::document::{Document, Node, quoted};
use crate::schema::keywords::require;
use crate::schema::{Direction, Keywords, Translator};

/// The argument that holds a body whose properties cannot stand beside the parameters.
pub(crate) const BODY: &str = "body";

/// One operation in its document.
#[derive(Clone, Copy)]
pub(crate) struct Source<'d> {
    pub(crate) document: &'d Document,
    pub(crate) path: &'d str,
    /// What the operations of its path share.
    pub(crate) item: &'d Node,
    pub(crate) operation: &'d Node,
}

/// How arguments become a request.
pub(crate) struct Layout {
    pub(crate) template: Template,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) body: Option<Body>,
    /// In lower case, the keys of a query or a form that the model may not make up.
    pub(crate) taken: BTreeSet<String>,
}

pub(crate) struct Inputs {
    pub(crate) schema: Value,
    pub(crate) layout: Layout,
    /// Only a trial can tell whether the schema registers and exports.
    pub(crate) needs_trial: bool,
}

impl Inputs {
    /// The error says why the operation cannot be used.
    pub(crate) fn of(source: Source<'_>, reserved: &Reserved) -> Result<Self, String> {
        let template = Template::parse(source.path)?;
        let declared = parameter::declared(source)?;
        let mut translator = Translator::new(source.document, Direction::Request);
        let mut body = body::of(source, &declared, &mut translator)?;
        let mut parameters = offered(&declared, &template, reserved, &mut translator)?;

        let names: Vec<_> = parameters.iter().map(|(it, _)| it.name.as_str()).collect();
        let mut root = Keywords::new();
        if let Some((body, schema)) = &mut body {
            body.is_flat = flat::fits(schema, &names);
            if body.is_flat {
                root = std::mem::take(schema);
            } else {
                add_property(&mut root, BODY, std::mem::take(schema), body.is_required);
            }
        }
        name_arguments(&mut parameters, &root);
        let arguments: Vec<_> = parameters.iter().map(|(it, _)| it.argument.as_str()).collect();
        flat::make_root(&mut root, &arguments);
        for (parameter, schema) in &mut parameters {
            let schema = std::mem::take(schema);
            add_property(&mut root, &parameter.argument, schema, parameter.is_required);
        }

        let taken = declared
            .iter()
            .filter(|it| it.place == "query")
            .map(|it| it.name.as_str())
            .chain(template.names())
            .chain(template.query_keys());
        let fields = body.iter().flat_map(|(body, _)| body.fields.keys().map(String::as_str));
        let taken =
            taken.chain(fields).chain(reserved.query_keys()).map(str::to_lowercase).collect();
        let parameters = parameters.into_iter().map(|(parameter, _)| parameter).collect();
        let layout = Layout { template, parameters, body: body.map(|(body, _)| body), taken };
        let needs_trial = translator.needs_trial;
        Ok(Self { schema: translator.finish(root)?, layout, needs_trial })
    }
}

/// The parameters that the model may send, each with its schema. The path's come first.
fn offered<'d>(
    declared: &[Declared<'d>],
    template: &Template,
    reserved: &Reserved,
    translator: &mut Translator<'d>,
) -> Result<Vec<(Parameter, Keywords)>, String> {
    let mut offered = Vec::new();
    for name in template.names().collect::<BTreeSet<_>>() {
        offered.push(match declared.iter().find(|it| it.place == "path" && it.name == name) {
            Some(declared) => declared.read(Place::Path, translator)?,
            None => Parameter::undeclared(name),
        });
    }
    for one in declared {
        let is_fixed = || template.query_keys().any(|key| key == one.name);
        let place = match one.place.as_str() {
            "query" if !reserved.has_query_key(&one.name) && !is_fixed() => Place::Query,
            "header" if !reserved.has_header(&one.name) => Place::Header,
            "cookie" if one.node["required"].is_true() && !reserved.sends_cookies => {
                let name = quoted(&one.name);
                return Err(format!("it needs the cookie {name}, and no `cookie` header is given"));
            }
            "path" | "query" | "header" | "cookie" | "body" | "formdata" => continue,
            _ => return Err(format!("its parameter {} has no known `in`", quoted(&one.name))),
        };
        offered.push(one.read(place, translator)?);
    }
    Ok(offered)
}

/// Gives each parameter an argument that no provider would spell like another. One whose name is taken
/// gets its comparisons in letters, as in `date_lt` for `date<`, or its place before it: `query_id`.
fn name_arguments(parameters: &mut [(Parameter, Keywords)], root: &Keywords) {
    let mut taken: HashSet<_> = flat::names(root).into_iter().map(flat::portable).collect();
    let mut uses = HashMap::<_, usize>::new();
    for (parameter, _) in &*parameters {
        *uses.entry(flat::portable(&parameter.name)).or_default() += 1;
    }
    let mut clashes = Vec::new();
    for (parameter, _) in parameters {
        if uses[&flat::portable(&parameter.name)] > 1 {
            let letters = [("<", "_lt"), (">", "_gt"), ("=", "_eq"), ("!", "_not")];
            let spell = |name: String, (sign, word)| name.replace(sign, word);
            parameter.argument = letters.into_iter().fold(parameter.name.clone(), spell);
        }
        if !taken.insert(flat::portable(&parameter.argument)) {
            clashes.push(parameter);
        }
    }
    for parameter in clashes {
        while !taken.insert(flat::portable(&parameter.argument)) {
            parameter.argument = format!("{}_{}", parameter.place.word(), parameter.argument);
        }
    }
}

fn add_property(object: &mut Keywords, name: &str, schema: Keywords, is_required: bool) {
    object.entry("properties").or_insert(json!({}))[name] = schema.into();
    if is_required {
        require(object, name);
    }
}
