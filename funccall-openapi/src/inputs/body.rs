//! An operation's body: the media type that is chosen, and how each field of a form is sent.

use std::collections::BTreeMap;

use reqwest::header::HeaderValue;
use serde_json::{Value, json};

use super::parameter::{Declared, Style};
use super::{Source, add_property, flat};
use crate::document::{Node, quoted};
use crate::schema::keywords::describe;
use crate::schema::{Keywords, Translator};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
const BYTES: &str = "application/octet-stream";

pub(crate) struct Body {
    pub(crate) kind: Kind,
    pub(crate) media_type: HeaderValue,
    /// A form's declared fields.
    pub(crate) fields: BTreeMap<String, Field>,
    pub(crate) is_required: bool,
    /// Its properties stand beside the parameters.
    pub(crate) is_flat: bool,
}

/// The best comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Json,
    Form,
    Multipart,
    /// The model's text is the whole body.
    Text,
}

#[derive(Default)]
pub(crate) struct Field {
    pub(crate) style: Option<Style>,
    /// Of its part.
    pub(crate) media_type: Option<String>,
    pub(crate) is_file: bool,
}

/// The body and its schema, if the operation has one.
pub(super) fn of<'d>(
    source: Source<'d>,
    declared: &[Declared<'d>],
    translator: &mut Translator<'d>,
) -> Result<Option<(Body, Keywords)>, String> {
    let request = source.document.resolved(&source.operation["requestBody"])?;
    let content = request["content"].members();
    if let Some((media_type, content)) = content.min_by_key(|(media_type, _)| rank(media_type)) {
        let mut schema = translator.value(&content["schema"])?;
        if let Some(description) = request["description"].text() {
            translator.count_bytes(description.len())?;
            describe(&mut schema, description);
        }
        let mut body = Body::new(media_type, &mut schema, request["required"].is_true())?;
        for (name, field) in &mut body.fields {
            field.read_encoding(&content["encoding"][name]);
        }
        return Ok(Some((body, schema)));
    }
    let consumes = source.operation.get("consumes").unwrap_or(&source.document.root["consumes"]);
    let Some(whole) = declared.iter().find(|it| it.place == "body") else {
        return swagger_form(declared, consumes, translator);
    };
    let media_type = consumes.texts().min_by_key(|media_type| rank(media_type)).unwrap_or(JSON);
    let mut schema = whole.schema(translator)?;
    Ok(Some((Body::new(media_type, &mut schema, whole.node["required"].is_true())?, schema)))
}

/// Swagger 2.0 has a parameter for each field.
fn swagger_form<'d>(
    declared: &[Declared<'d>],
    consumes: &Node,
    translator: &mut Translator<'d>,
) -> Result<Option<(Body, Keywords)>, String> {
    let fields = || declared.iter().filter(|it| it.place == "formdata");
    let mut schema = Keywords::new();
    for field in fields() {
        let is_required = field.node["required"].is_true();
        add_property(&mut schema, &field.name, field.schema(translator)?, is_required);
    }
    if schema.is_empty() {
        return Ok(None);
    }
    let takes = |wanted| consumes.texts().any(|media_type| kind(media_type) == wanted);
    let has_file = fields().any(|field| field.node["type"].text() == Some("file"));
    let is_multipart = has_file || (takes(Kind::Multipart) && !takes(Kind::Form));
    let is_required = schema.contains_key("required");
    let mut body =
        Body::new(if is_multipart { MULTIPART } else { FORM }, &mut schema, is_required)?;
    for declared in fields() {
        if let Some(field) = body.fields.get_mut(&declared.name) {
            field.read_encoding(declared.node);
        }
    }
    Ok(Some((body, schema)))
}

impl Body {
    /// Narrows `schema` to what can be sent as `media_type`.
    fn new(media_type: &str, schema: &mut Keywords, is_required: bool) -> Result<Self, String> {
        let is_bytes = schema.get("format").is_some_and(|format| format == "binary");
        let media_type = match essence(media_type).as_str() {
            "text/*" => "text/plain",
            open if open.contains('*') && kind(open) == Kind::Json && !is_bytes => JSON,
            open if open.contains('*') => BYTES,
            _ => media_type,
        };
        let (kind, mut fields) = (kind(media_type), BTreeMap::new());
        let is_structured = !flat::names(schema).is_empty() || schema.contains_key("items");
        let cannot =
            || format!("its body of the type {} cannot be made from JSON", quoted(media_type));
        match kind {
            Kind::Json => {}
            Kind::Text if is_structured || essence(media_type).starts_with("multipart/") => {
                return Err(cannot());
            }
            Kind::Text => {
                if schema.get("type").is_none_or(|it| it == "object") {
                    schema.insert("type".into(), "string".into());
                }
                describe(schema, &format!("(sent as {media_type})"));
            }
            Kind::Form | Kind::Multipart => {
                let stated = schema.entry("type").or_insert(json!("object"));
                if stated.is_string() && stated != "object" {
                    return Err(cannot());
                }
                for name in flat::names(schema) {
                    let is_file = flat::declarations(schema, name).into_iter().any(is_file);
                    fields.insert(name.into(), Field { is_file, ..Field::default() });
                }
            }
        }
        let media_type = HeaderValue::from_str(media_type).map_err(|_| cannot())?;
        Ok(Self { kind, media_type, fields, is_required, is_flat: false })
    }
}

impl Field {
    fn read_encoding(&mut self, encoding: &Node) {
        let first = encoding["contentType"].text().and_then(|all| all.split(',').next());
        let is_exact = |it: &&str| !it.contains('*') && HeaderValue::from_str(it).is_ok();
        self.media_type = first.map(str::trim).filter(is_exact).map(String::from);
        let json = first.filter(|it| is_json(it) && !self.is_file).map(|_| Style::Json);
        self.style = Style::stated(encoding, true).or(json);
    }
}

fn is_file(schema: &Value) -> bool {
    let is_one = |it: &Value| {
        it["format"] == "binary"
            || it["contentEncoding"] == "binary"
            || it["contentMediaType"].is_string()
    };
    is_one(schema) || is_one(&schema["items"])
}

/// Such as `text/html`, of `Text/HTML; charset=utf-8`.
pub(crate) fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(crate) fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence.ends_with("/json") || essence.ends_with("+json")
}

fn kind(media_type: &str) -> Kind {
    match essence(media_type).as_str() {
        FORM => Kind::Form,
        MULTIPART => Kind::Multipart,
        "*/*" | "application/*" => Kind::Json,
        // JSON is valid YAML.
        other if is_json(other) || other.ends_with("yaml") => Kind::Json,
        _ => Kind::Text,
    }
}

/// Of the types that an operation takes or gives, the one with the lowest is used.
pub(crate) fn rank(media_type: &str) -> impl Ord + use<> {
    let essence = essence(media_type);
    (
        kind(media_type),
        essence != JSON,
        !is_json(&essence),
        essence.contains('*'),
        essence != "text/plain",
    )
}
