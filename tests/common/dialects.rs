//! What each provider is documented to accept, written apart from the code that exports.

use funccall::Format;
use serde_json::Value;

use super::declared;

const STRUCTURE: &str = "type description properties required items anyOf enum";
const FORMATS: &str = "date-time time date duration email hostname ipv4 ipv6 uuid";

fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|one| one == word)
}

/// Each schema inside `schema`, with its depth in objects.
fn nodes(schema: &Value, depth: usize) -> Vec<(&Value, usize)> {
    let mut all = vec![(schema, depth)];
    for (key, value) in schema.as_object().into_iter().flatten() {
        let inner: Vec<_> = match (key.as_str(), value) {
            ("properties" | "$defs", Value::Object(named)) => named.values().collect(),
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(list)) => {
                list.iter().collect()
            }
            ("items", _) | ("additionalProperties", Value::Object(_)) => vec![value],
            _ => continue,
        };
        all.extend(
            inner
                .into_iter()
                .flat_map(|inner| nodes(inner, depth + usize::from(key == "properties"))),
        );
    }
    all
}

fn optional(node: &Value) -> usize {
    let is_required = |name: &String| {
        node["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name))
    };
    node["properties"]
        .as_object()
        .map_or(0, |all| all.keys().filter(|name| !is_required(name)).count())
}

fn is_name(name: &str, others: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

/// The first rule of the provider's that an export breaks.
pub fn fault(format: Format, export: &Value) -> Result<(), String> {
    use Format::*;
    let mut budget = [0; 3];
    for (at, (name, schema)) in declared(format, export).iter().enumerate() {
        macro_rules! rule {
            ($holds:expr) => {
                ($holds).then_some(()).ok_or_else(|| {
                    format!("`{}` fails for {name} in {format}: {schema}", stringify!($holds))
                })?
            };
        }
        let is_strict = ["/strict", "/function/strict", "/toolSpec/strict"]
            .iter()
            .any(|place| export[at].pointer(place) == Some(&true.into()));
        let (openai, anthropic) =
            (matches!(format, OpenAiChat | OpenAiResponses), matches!(format, Anthropic | Bedrock));
        let starts_well =
            |name: &str| name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        rule!(match format {
            Gemini => is_name(name, "_.:-", 64) && starts_well(name),
            Mcp => is_name(name, "_.-", 128),
            Ollama | Hermes => true,
            _ => is_name(name, "_-", if format == Anthropic { 128 } else { 64 }),
        });
        rule!(format != OpenAiResponses || export[at]["strict"].is_boolean());
        rule!(!openai || at < 128 || format == OpenAiResponses);
        if format == Gemini && schema.is_null() {
            continue;
        }
        rule!(schema["type"] == "object" && schema["properties"].is_object());
        rule!(
            format == Mcp
                || ["oneOf", "anyOf", "allOf"].iter().all(|key| schema.get(key).is_none())
        );
        for parameter in schema["properties"].as_object().unwrap().keys() {
            rule!(format != Gemini || (is_name(parameter, "_", 64) && starts_well(parameter)));
            rule!(!anthropic || is_name(parameter, "_.-", 64));
        }
        budget[0] += usize::from(is_strict);
        for (node, depth) in nodes(schema, 0) {
            rule!(node.is_object());
            let keywords = || node.as_object().unwrap().keys();
            let only = |more: &str| keywords().all(|key| among(STRUCTURE, key) || among(more, key));
            let is = |kind: &str| {
                node["type"] == kind
                    || node["type"].as_array().is_some_and(|all| all.contains(&kind.into()))
            };
            let format_among =
                |list: &str| node["format"].as_str().is_none_or(|name| among(list, name));
            rule!(
                node["$ref"]
                    .as_str()
                    .is_none_or(|reference| schema.pointer(&reference[1..]).is_some())
            );
            if format != Mcp {
                rule!(node.get("$schema").is_none() && node.get("title").is_none());
                rule!(!node["format"].as_str().is_some_and(|name| name.contains("int")));
                rule!(!is("array") || node["items"].is_object());
            }
            if is_strict {
                rule!(["type", "anyOf", "$ref"].iter().any(|key| node.get(key).is_some()));
                rule!(!is("object") || node["additionalProperties"] == false);
            }
            if is_strict && openai {
                rule!(only(
                    "additionalProperties $ref $defs const format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems"
                ));
                rule!(optional(node) == 0 && depth <= 10 && format_among(FORMATS));
                rule!(node.get("$ref").is_none() || keywords().count() == 1);
            }
            if is_strict && anthropic {
                rule!(only("additionalProperties const format pattern minItems default"));
                rule!(
                    (format_among(FORMATS) || format_among("uri"))
                        && node["minItems"].as_u64() <= Some(1)
                );
                rule!(
                    node.get("anyOf").is_none()
                        || (node.get("type").is_none() && node.get("properties").is_none())
                );
                budget[1] += optional(node);
                budget[2] += usize::from(node.get("anyOf").is_some() || node["type"].is_array());
                rule!(budget[0] <= 20 && budget[1] <= 24 && budget[2] <= 16);
            }
            if format == Gemini {
                rule!(
                    only(
                        "additionalProperties $ref $defs format minimum maximum minItems maxItems prefixItems"
                    ) && !node["type"].is_array()
                );
                rule!(
                    node["enum"]
                        .as_array()
                        .is_none_or(|all| all.iter().all(|one| one.is_string() || one.is_number()))
                );
                rule!(node.get("$ref").is_none() || keywords().count() == 1);
            }
            rule!(format != Ollama || only(""));
        }
    }
    Ok(())
}

#[track_caller]
pub fn assert_accepted(format: Format, export: &Value) {
    assert_eq!(fault(format, export), Ok(()));
}
