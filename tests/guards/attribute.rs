use funccall::ErrorCode::{Failed, Internal};
use funccall::{Call, Caller, Context, Extension, Registry, State, ToolError, Toolbox, tool};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::common::*;

/// Move a box.
///
/// Mind the stairs.
#[tool(public)]
async fn r#move(
    /// What to move.
    r#type: String,
    #[schemars(range(max = 9))] r#in: u32,
) -> String {
    format!("{type} {in}")
}

#[tool(public, name = "word-count", description = "Count words.")]
fn count(text: &str, stops: &[String], mut extra: usize) -> usize {
    extra += text.split('"').filter(|word| !stops.iter().any(|stop| stop == word)).count();
    extra
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Page {
    number: u8,
}

#[doc = concat!("Sear", "ch.")]
#[tool(public)]
async fn search(
    #[serde(rename = "q")] query: String,
    #[serde(flatten)] page: Page,
) -> (String, u8) {
    (query, page.number)
}

#[derive(Serialize, Debug)]
enum Problem {
    Empty,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("table users is empty")
    }
}

type Aliased<T> = Result<T, Problem>;

/// An alias, whose error could be serialized.
#[tool(public)]
async fn aliased() -> Aliased<u8> {
    Err(Problem::Empty)
}

struct SoldOut;

impl From<SoldOut> for ToolError {
    fn from(_: SoldOut) -> Self {
        Self::failed("Sold out.")
    }
}

/// An error that converts itself.
#[tool(public)]
async fn converted() -> Result<(), SoldOut> {
    Err(SoldOut)
}

/// An error that is not `Send`.
#[tool(public)]
async fn boxed() -> Result<(), Box<dyn std::error::Error>> {
    Err("disk full".into())
}

/// A result with no JSON form.
#[tool(public)]
async fn unwritable() -> std::collections::HashMap<(u8, u8), u8> {
    [((1, 2), 3)].into()
}

#[derive(Clone)]
struct Token(&'static str);

/// Everything that is injected.
#[tool(auth(signed_in), timeout = "2s")]
async fn injected(
    caller: &funccall::Caller,
    rate: State<u32>,
    Extension(token): Extension<Token>,
    context: &Context,
) -> Value {
    context.add_tokens(40);
    context.add_tokens(2);
    tokio::time::sleep(ms(30)).await;
    let allowed = context.deadline().map(|deadline| (deadline - context.started()).as_secs());
    json!([
        caller.id(),
        *rate,
        token.0,
        context.trace_id(),
        context.call_id(),
        context.attempt(),
        allowed
    ])
}

macro_rules! stamp {
    ($name:ident, $argument:ident: $type:ty, $rate:literal) => {
        /// From a macro.
        #[tool(public, rate_limit = $rate)]
        async fn $name($argument: $type) -> usize {
            $argument.len()
        }
    };
}
stamp!(stamped, text: &str, "5/15min");

fn toolbox() -> Toolbox {
    Registry::builder()
        .tools(funccall::tools!(self))
        .state(7u32)
        .build()
        .unwrap()
        .toolbox(&user("alice", &[]))
}

#[tokio::test]
async fn raw_identifiers_and_doc_comments_reach_the_schema() {
    let tools = toolbox().only(["move", "search"]).list().await.unwrap();
    let [moved, searched] = tools.iter().collect::<Vec<_>>()[..] else { panic!("{tools:?}") };
    assert_eq!(
        (moved.description(), searched.description()),
        ("Move a box.\n\nMind the stairs.", "Search.")
    );
    let properties = json!({"type": {"type": "string", "description": "What to move."}, "in": {"type": "integer", "minimum": 0, "maximum": 9}});
    assert_eq!(
        *moved.schema(),
        json!({"type": "object", "properties": properties, "required": ["type", "in"], "additionalProperties": false})
    );
    assert_eq!(moved.output_schema(), Some(&json!({"type": "string"})));
    assert_eq!(call(&toolbox(), "move", r#"{"type":"box","in":3}"#).await.unwrap().text(), "box 3");
    assert_has(
        tools.prompt(),
        &["## `move`\n\n> Move a box.\n> \n> Mind the stairs.", r#""maximum":9"#],
    );
}

#[tokio::test]
async fn arguments_may_be_lent_renamed_and_flattened() {
    let toolbox = toolbox();
    assert_eq!(
        call(&toolbox, "word-count", r#"{"text":"a\"b","stops":[],"extra":1}"#)
            .await
            .unwrap()
            .json(),
        "3"
    );
    assert_eq!(call(&toolbox, "stamped", r#"{"text":"abc"}"#).await.unwrap().json(), "3");
    assert_eq!(
        call(&toolbox, "search", r#"{"q":"x","number":2}"#).await.unwrap().json(),
        r#"["x",2]"#
    );
    assert_has(
        call(&toolbox, "search", r#"{"q":"x","number":2,"size":1}"#).await.unwrap_err().message(),
        &["`size` is unknown"],
    );
}

#[tokio::test]
async fn an_error_is_never_a_success_and_its_text_is_private_unless_converted() {
    let toolbox = toolbox();
    for (name, cause) in
        [("aliased", "table users"), ("boxed", "disk full"), ("unwritable", "no JSON form")]
    {
        let error = call(&toolbox, name, "{}").await.unwrap_err();
        assert_eq!(error.code(), Internal);
        assert!(error.cause().unwrap().contains(cause) && !error.to_json().contains(cause));
    }
    let error = call(&toolbox, "converted", "{}").await.unwrap_err();
    assert_eq!((error.code(), error.status(), error.guard()), (Failed, 422, None));
    assert_eq!(
        error.to_json(),
        r#"{"error":{"code":"failed","message":"Sold out.","retryable":false}}"#
    );
}

#[tokio::test(start_paused = true)]
async fn injected_parameters_come_from_the_app_and_never_from_the_model() {
    let missing = call(&toolbox(), "injected", "{}").await.unwrap_err();
    assert_has(missing.cause().unwrap(), &["Token>`", "with_extension"]);

    let toolbox = toolbox().with_extension(Token("t")).with_trace_id("trace");
    assert_has(
        call(&toolbox, "injected", r#"{"caller":"root"}"#).await.unwrap_err().message(),
        &["`caller` is unknown"],
    );
    let output = toolbox.call(Call::new("injected", "{}").with_id("c1")).await.unwrap();
    assert_eq!(output.json(), r#"["alice",7,"t","trace","c1",1,2]"#);
    assert_eq!((output.tokens_used(), output.attempts(), output.duration()), (42, 1, ms(30)));
}

#[tokio::test(start_paused = true)]
async fn a_unit_test_calls_an_auth_tool_directly() {
    let caller = Caller::new("bob");
    let context = Context::for_test(&caller);
    assert_eq!(injected(&caller, State(1), Extension(Token("t")), &context).await[0], "bob");
    assert_eq!(context.tokens_used(), 42);
}
