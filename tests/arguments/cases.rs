use std::collections::BTreeMap;

use funccall::ErrorCode::InvalidArguments;
use funccall::{Caller, Registry, RegistryBuilder, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::common::*;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Size {
    w: u32,
    h: u32,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Speed {
    Slow,
    /// By air.
    Fast,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Unit {
    #[serde(rename = "mW")]
    Milli,
    #[serde(rename = "MW")]
    Mega,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Item {
    Book { id: String },
    Box { id: u8, inside: Vec<Item> },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Either {
    Number(u8),
    Text(String),
}

fn twenty() -> u32 {
    20
}

/// Each tool returns its arguments in order.
macro_rules! echoes {
    ($($name:ident($($(#[$attribute:meta])* $argument:ident: $type:ty),*);)*) => {$(
        /// Echo.
        #[tool(public)]
        async fn $name($($(#[$attribute])* $argument: $type),*) -> Value {
            json!([$($argument),*])
        }
    )*};
}

echoes! {
    uptime();
    forecast(city: String);
    list_rooms(floor: Option<u8>);
    resize(files: Vec<String>, size: Size);
    dim(level: u8, fade: bool);
    print(copies: u8);
    find(text: String, shelf: Option<String>, #[serde(default = "twenty")] limit: u32);
    sum(values: Vec<i32>);
    wipe(folder: String, dry_run: Option<bool>);
    pay(to: String, cents: u64);
    ship(speed: Speed);
    power(unit: Unit);
    pack(item: Option<Item>);
    pick(one: Either);
    label(pairs: BTreeMap<u8, Option<Size>>);
    store(data: Value);
    click(at: (u32, String));
    dial(hosts: Vec<std::net::SocketAddr>);
}

fn builder() -> RegistryBuilder {
    Registry::builder().tools(funccall::tools!(self))
}

const ACCEPTED: &[(&str, &str, &str)] = &[
    ("uptime", "", "[]"),
    ("uptime", "  \n", "[]"),
    ("uptime", "null", "[]"),
    ("list_rooms", "null", "[null]"),
    ("forecast", r#""{\"city\":\"Oslo\"}""#, r#"["Oslo"]"#),
    (
        "resize",
        r#"{"files":"[\"a.png\",\"b.png\"]","size":"{\"w\":4,\"h\":3}"}"#,
        r#"[["a.png","b.png"],{"w":4,"h":3}]"#,
    ),
    ("resize", r#"{"files":["[1]"],"size":"{'w':'4','h':3.0,}"}"#, r#"[["[1]"],{"w":4,"h":3}]"#),
    ("dim", r#"{"level":"40","fade":"false"}"#, "[40,false]"),
    ("dim", "{'level': 4e1, 'fade': True}", "[40,true]"),
    ("print", r#"{"copies":5.0}"#, "[5]"),
    ("print", r#"{"copies":-0}"#, "[0]"),
    ("pay", r#"{"to":"5","cents":9007199254740993.0}"#, r#"["5",9007199254740993]"#),
    ("find", r#"{"text":"glue","shelf":null,"limit":null}"#, r#"["glue",null,20]"#),
    ("find", r#"{"text":"glue","limit":0}"#, r#"["glue",null,0]"#),
    ("list_rooms", "```json\n{\"floor\":2}\n```", "[2]"),
    ("list_rooms", "```\r\n{\"floor\":2}\r\n```\r\n", "[2]"),
    ("list_rooms", "\u{feff}{\"fl\\u006for\":2}", "[2]"),
    ("forecast", "{\"city\":\"milk\neggs\"}", r#"["milk\neggs"]"#),
    ("sum", r#"{"values":[4,9,],}"#, "[[4,9]]"),
    ("forecast", "{'city': 'Oslo'}", r#"["Oslo"]"#),
    ("forecast", r#"{'city': 'L\'A "x" \ud83d\ude00'}"#, r#"["L'A \"x\" 😀"]"#),
    ("forecast", r#"{"city":"L'Aquila"}"#, r#"["L'Aquila"]"#),
    ("ship", r#"{"speed":"FAST"}"#, r#"["fast"]"#),
    (
        "pack",
        r#"{"item":{"kind":"BOX","id":"7","inside":[{"kind":"book","id":"7"}]}}"#,
        r#"[{"kind":"box","id":7,"inside":[{"kind":"book","id":"7"}]}]"#,
    ),
    ("pick", r#"{"one":"5",}"#, r#"["5"]"#),
    ("label", r#"{"pairs":{"1":null,"2":{"w":"1","h":2}}}"#, r#"[{"1":null,"2":{"w":1,"h":2}}]"#),
    ("store", r#"{"data":{"a":"5","b":5.0,"c":null},}"#, r#"[{"a":"5","b":5.0,"c":null}]"#),
    ("click", r#"{"at":["1","2"]}"#, r#"[[1,"2"]]"#),
];

const REFUSED: &[(&str, &str, &str)] = &[
    ("forecast", "", "`city` is missing"),
    ("forecast", "null", "`city` is missing"),
    ("list_rooms", "[]", "must be an object"),
    ("forecast", r#"["Oslo"]"#, "must be an object"),
    ("forecast", r#""Oslo""#, "must be an object"),
    ("forecast", r#"{"city":5}"#, "`city` must be a string"),
    ("resize", r#"{"files":"a.png,b.png","size":{"w":4,"h":3}}"#, "`files` must be an array"),
    ("resize", r#"{"files":[],"size":"{\"w\":4}"}"#, "`size.h` is missing"),
    ("resize", r#"{"files":[],"size":[4,3]}"#, "`size` must be an object"),
    ("resize", r#"{"files":[],"size":"{\"w\":4,\"w\":5,\"h\":1}"}"#, "`size` must be an object"),
    ("dim", r#"{"level":"40%","fade":true}"#, "`level` must be an integer"),
    ("dim", r#"{"level":"","fade":true}"#, "`level` must be an integer"),
    ("dim", r#"{"level":"040","fade":true}"#, "`level` must be an integer"),
    ("dim", r#"{"level":40,"fade":"yes"}"#, "`fade` must be a boolean"),
    ("print", r#"{"copies":5.5}"#, "`copies` must be a whole number"),
    ("print", r#"{"copies":5.00000000000000000001}"#, "`copies`"),
    ("print", r#"{"copies":-1.0}"#, "`copies` is out of range"),
    ("print", r#"{"copies":256.0}"#, "`copies` is out of range: it must be at most 255"),
    ("print", r#"{"copies":"256"}"#, "`copies` is out of range"),
    ("print", r#"{"copies":1e999}"#, "not JSON"),
    ("pay", r#"{"to":"a","cents":18446744073709551616}"#, "`cents`"),
    ("sum", r#"{"values":[1,2147483648]}"#, "`values[1]` is out of range"),
    ("find", r#"{"text":null}"#, "`text` is required"),
    ("list_rooms", "```\nsecond floor\n```", "not JSON"),
    ("list_rooms", "```json\n```", "incomplete"),
    ("list_rooms", "```json\n{\"floor\":2}", "incomplete"),
    ("sum", r#"{"values":[4,,9]}"#, "a value is missing in `values`"),
    ("wipe", r#"{"folder":"old","dryRun":true}"#, "`dryRun` is unknown (did you mean `dry_run`?)"),
    ("wipe", r#"{"folder":"old","dryRun":null}"#, "`dryRun` is unknown"),
    ("uptime", r#"{"verbose":true}"#, "`verbose` is unknown"),
    ("resize", r#"{"files":[],"size":{"w":4,"h":3,"d":1}}"#, "`size.d` is unknown"),
    ("forecast", "{'city': 'L'Aquila'}", "not JSON"),
    ("forecast", r#"{"city":"\ud83d"}"#, "not JSON"),
    ("print", r#"{"copies":1}{"copies":2}"#, "more than one object. Each needs its own call"),
    ("print", r#"{"copies":1}{"copies":1}"#, "more than one object"),
    ("resize", r#"{"files":["tent","sto"#, "incomplete"),
    ("resize", r#"{"files":["tent""#, "incomplete"),
    ("sum", r#"{"values":[1]"#, "incomplete"),
    ("forecast", r#"{"city":"trip","#, "incomplete"),
    ("pay", r#"{"to":"shop","cents":100,"cents":900}"#, "`cents` appears twice"),
    ("pay", r#"{"to":"shop","cents":100,"c\u0065nts":900}"#, "`cents` appears twice"),
    ("store", r#"{"data":[{"a":1,"a":1}]}"#, "`data[0].a` appears twice"),
    ("store", r#"{"data":{"$serde_json::private::RawValue":"1"}}"#, "reserved key"),
    ("ship", r#"{"speed":"quick"}"#, r#"`speed` must be one of "slow", "fast""#),
    ("power", r#"{"unit":"mw"}"#, "`unit` must be one of"),
    ("pack", r#"{"item":{"kind":"bag","id":1}}"#, r#"`item.kind` must be "book", or be "box""#),
    (
        "pack",
        r#"{"item":{"kind":"box","id":1,"inside":[{"kind":"book"}]}}"#,
        "`item.inside[0].id` is missing",
    ),
    ("click", r#"{"at":[1,"a",3]}"#, "`at` must have at most 2 items"),
    (
        "dial",
        r#"{"hosts":["127.0.0.1:1","nowhere"]}"#,
        "`hosts[1]` is not valid: invalid socket address",
    ),
];

#[tokio::test]
async fn text_with_one_lossless_reading_gives_the_clean_result() {
    let toolbox = builder().build().unwrap().toolbox(&Caller::anonymous());
    for (name, text, expected) in ACCEPTED {
        let output = call(&toolbox, name, text)
            .await
            .unwrap_or_else(|error| panic!("{name} {text}: {error}"));
        assert_eq!(
            output.json().parse::<Value>().unwrap(),
            expected.parse::<Value>().unwrap(),
            "{name} {text}"
        );
    }
}

#[tokio::test]
async fn anything_else_is_refused_with_its_cause() {
    let toolbox = builder().build().unwrap().toolbox(&Caller::anonymous());
    let mut wrong = Vec::new();
    for (name, text, expected) in REFUSED {
        let result = call(&toolbox, name, text).await;
        if !result.as_ref().is_err_and(|error| {
            error.code() == InvalidArguments && error.message().contains(expected)
        }) {
            wrong.push(format!("{name} {text}: {result:?}"));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[tokio::test]
async fn run_time_tools_convert_and_refuse_alike() {
    let tools = builder().build().unwrap().toolbox(&Caller::anonymous()).list().await.unwrap();
    let twin = |name: &str| {
        echo_box(tools.iter().find(|tool| tool.name() == name).unwrap().schema().clone())
    };
    for (name, text, _) in ACCEPTED {
        call(&twin(name), "echo", text)
            .await
            .unwrap_or_else(|error| panic!("{name} {text}: {error}"));
    }
    for (name, text, expected) in REFUSED.iter().filter(|(name, ..)| *name != "dial") {
        let result = call(&twin(name), "echo", text).await;
        assert!(
            result.as_ref().is_err_and(|error| error.message().contains(expected)),
            "{name} {text}: {result:?}"
        );
    }
    let schema = json!({"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"allOf": [{"type": "integer"}]}}});
    assert_eq!(call(&echo_box(schema), "echo", r#"{"n":5.0}"#).await.unwrap().json(), r#"{"n":5}"#);
}

#[tokio::test]
async fn a_refusal_lists_the_first_ten_faults() {
    let toolbox = builder().build().unwrap().toolbox(&Caller::anonymous());
    assert_has(
        call(&toolbox, "dim", r#"{"level":-1,"x":1}"#).await.unwrap_err().message(),
        &["`level`", "`fade`", "`x`"],
    );
    let error = call(&toolbox, "sum", json!({"values": vec![true; 500]})).await.unwrap_err();
    assert!(
        error.message().matches("`values[").count() == 10 && error.message().ends_with("and more.")
    );
}

#[tokio::test]
async fn with_conversion_off_only_strict_modes_null_is_taken() {
    let toolbox = builder().convert_arguments(false).build().unwrap().toolbox(&Caller::anonymous());
    for text in [
        r#"{"copies":"5"}"#,
        r#"{"copies":5.0}"#,
        r#"{"copies":5,}"#,
        "{'copies':5}",
        r#""{\"copies\":5}""#,
    ] {
        assert_eq!(code(&toolbox, "print", text).await, Err(InvalidArguments), "{text}");
    }
    assert_eq!(
        call(&toolbox, "find", r#"{"text":"a","limit":null}"#).await.unwrap().json(),
        r#"["a",null,20]"#
    );
}
