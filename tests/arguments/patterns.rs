//! A pattern means what it means in JavaScript.

use std::process::Command;

use funccall::{Caller, DynamicToolBuilder, Registry, Toolbox, tool};
use serde_json::{Value, json};

use crate::common::*;

const STEPS: u32 = 100_000;

fn tool_with(property: Value) -> DynamicToolBuilder {
    echo("echo", json!({"properties": {"a": property}}), &Runs::default()).public()
}

fn register(tool: DynamicToolBuilder) -> Result<Toolbox, String> {
    let registry = Registry::builder().tool(tool.build()).build().map_err(|it| it.to_string())?;
    Ok(registry.toolbox(&Caller::anonymous()))
}

async fn takes(toolbox: &Toolbox, value: impl Into<Value>) -> bool {
    code(toolbox, "echo", json!({"a": value.into()})).await.is_ok()
}

#[tokio::test]
async fn a_pattern_has_javascripts_meaning() {
    for (pattern, matches, differs) in [
        (r"^\<b\>$", "<b>", "b"),
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^[.-\d]+$", "1-.", "/"),
        (r"^\\A\-$", "\\A-", "-"),
        (r"^\a\e\_\:$", "ae_:", "\x07\x1b_:"),
        (r"^[[a]]$", "a]", "a"),
        (r"^[\w-.&&]$", "&", ","),
        (r"^[a&&b~~]$", "&", "c"),
        (r"^\bé", "", "é"),
        (r"a\b", "aé", "ab"),
        (r"^a{,2}{x}]$", "a{,2}{x}]", "aa"),
        (r"^[^]$", "\n", ""),
        (r"^a[]?$", "a", "a]"),
        (r"^\101\8\cJ\c$", "A8\n\\c", "A"),
        (r"^\uD83D\uDE00\u{41}$", "😀A", "A"),
        (r"^\p{Lu}.$", "É😀", "é😀"),
        (r"^[\u0000-\uFFFF]+\-$", "é😀-", "é"),
        (r"^(?<$year>\d{4})$", "2026", "٢٠٢٦"),
        // Rust's idiom, which JavaScript takes only by accident.
        (r"\Aa\z", "a", "Aaz"),
        (r"^[[:alpha:]]$", "b", "a]"),
        (r"^[_[:^alpha:]]$", "1", "a]"),
        (r"^[a-z&&[^aeiou]]$", "b", "a"),
        (r"^[\w--\d]$", "b", "1"),
        (r"(?i)^[^[:lower:]]$", "1", "A"),
        (r"^[ab&&[bc]][a&&[b]]?$", "b", "ba"),
        (r"^\pL$", "é", "pL"),
        (r"^\p{L}\-$", "a-", "p{L}-"),
        // Only Rust's syntax takes these.
        (r"(?i)^abc\z", "ABC", "abcz"),
        (r"^(?P<word>\pL+)$", "b", "1"),
    ] {
        let value = register(tool_with(json!({"pattern": pattern}))).unwrap();
        let keys = json!({"patternProperties": {pattern: {}}, "additionalProperties": false});
        let keys = register(tool_with(keys)).unwrap();
        // The empty text stands for a pattern that nothing matches.
        for (text, expected) in [(matches, !matches.is_empty()), (differs, false)] {
            assert_eq!(takes(&value, text).await, expected, "{pattern} on {text:?}");
            assert_eq!(takes(&keys, json!({text: 1})).await, expected, "{pattern} on key {text:?}");
        }
        let error = call(&value, "echo", json!({"a": differs})).await.unwrap_err();
        assert_has(error.message(), &[&format!("`a` must match the pattern {pattern}.")]);
    }
}

/// Tag a word.
#[tool(public)]
async fn tag(
    #[schemars(pattern(r"\A\pL+\z"))] _word: String,
    #[schemars(pattern(r"^\<b\>$"))] _tag: String,
) {
}

#[tokio::test]
async fn a_pattern_on_a_rust_type_keeps_rusts_idioms() {
    let registry = Registry::builder().tools(funccall::tools!(self)).build().unwrap();
    let toolbox = registry.toolbox(&Caller::anonymous());
    let schema = registry.schema("tag").unwrap();
    let name = |end: &str| {
        schema["properties"].as_object().unwrap().keys().find(|key| key.ends_with(end)).unwrap()
    };
    for (word, tag, runs) in [("abc", "<b>", true), ("a1", "<b>", false), ("abc", "b", false)] {
        let sent = json!({name("word"): word, name("tag"): tag});
        assert_eq!(code(&toolbox, "tag", &sent).await.is_ok(), runs, "{sent}");
    }
}

/// Spell a word.
#[tool(public)]
async fn spell(
    #[schemars(pattern(r"^[[:alnum:]]+$"))] posix: Option<String>,
    #[schemars(pattern(r"^[a-z&&[^aeiou]]+$"))] consonants: Option<String>,
    #[schemars(pattern(r"^[\w&&\D]+$"))] inner: Option<String>,
    #[schemars(pattern(r"^[!&&*]+$"))] signs: Option<String>,
    #[schemars(pattern(r"^[]a]+$"))] bracket: Option<String>,
) {
    drop([posix, consonants, inner, signs, bracket]);
}

#[tokio::test]
async fn a_class_on_a_rust_type_keeps_rusts_meaning() {
    let registry = Registry::builder().tools(funccall::tools!(self)).build().unwrap();
    let toolbox = registry.toolbox(&Caller::anonymous());
    for (name, matches, differs) in [
        ("posix", "abc", "a]"),
        ("consonants", "bcd", "abc"),
        ("inner", "by", "b1"),
        ("signs", "!&*", "a"),
        ("bracket", "a]", "b"),
    ] {
        assert!(code(&toolbox, "spell", json!({name: matches})).await.is_ok(), "{name}");
        assert!(code(&toolbox, "spell", json!({name: differs})).await.is_err(), "{name}");
    }
}

#[tokio::test]
async fn backtracking_is_enforced_on_request() {
    for (pattern, matches, differs) in [
        (r"^(?!\.)[a-z.]+@[a-z.]+$", "a.b@c.d", ".a@c.d"),
        (r"^(?=.*\d)[\w-.]+$", "a-1", "a-b"),
        (r"(?<!\$)\b\d+$", "é12", "$12"),
        (r"(?<=^a+)b", "aab", "cab"),
        (r"^(?<quote>['`]).*\k<quote>$", "'a'", "'a`"),
        (r"^(?:(a)|b)\1c$", "bc", "ac"),
    ] {
        let tool = || tool_with(json!({"type": "string", "pattern": pattern}));
        assert_has(register(tool()).unwrap_err(), &["look-around", "`backtracking_patterns`"]);
        let toolbox = register(tool().backtracking_patterns(STEPS)).unwrap();
        assert!(takes(&toolbox, matches).await, "{pattern}");
        let error = call(&toolbox, "echo", json!({"a": differs})).await.unwrap_err();
        assert_has(error.message(), &[&format!("`a` must match the pattern {pattern}.")]);
    }
}

#[test]
fn a_pattern_that_does_not_register_is_blamed_for_its_own_fault() {
    for broken in ["(", "[b-a]", "a{2,1}"] {
        let error = register(tool_with(json!({"pattern": broken}))).unwrap_err();
        assert!(error.contains(broken) && !error.contains("look-around"), "{error}");
    }
    // Only JavaScript takes this class, and it would read the anchor as a letter.
    assert!(register(tool_with(json!({"pattern": r"[\w-.]\z"}))).is_err());
    let keys = tool_with(json!({"patternProperties": {"^(?!x-)": {}}}));
    assert_has(register(keys.backtracking_patterns(STEPS)).unwrap_err(), &["`propertyNames`"]);
}

#[tokio::test]
async fn the_bound_on_steps_covers_a_whole_call_and_refuses_it() {
    let exponential = json!({"pattern": "^(?=a)(a|aa)+$"});
    for (property, value) in [
        (exponential.clone(), json!("a".repeat(60) + "!")),
        // A match that was given up is not a match that failed.
        (json!({"not": exponential}), json!("a".repeat(60) + "!")),
        // Each of these scans the text again and again, and hardly ever backtracks.
        (json!({"pattern": "(?=.*x)"}), json!("a".repeat(20_000))),
        (json!({"pattern": "^(?:(?=.*x).)*$"}), json!("a".repeat(20_000) + "x")),
        // No one of these is slow.
        (json!({"items": exponential}), json!(vec!["aaaa"; 10_000])),
    ] {
        let toolbox = register(tool_with(property.clone()).backtracking_patterns(STEPS)).unwrap();
        let error = call(&toolbox, "echo", json!({"a": value})).await.expect_err("it ran");
        assert_has(error.message(), &["100000 steps", "`backtracking_patterns`"]);
        assert!(takes(&toolbox, "ax").await || takes(&toolbox, "a").await, "{property}");
    }
}

#[tokio::test]
#[ignore = "needs the Node that .ci/run installs"]
async fn random_patterns_match_as_they_do_in_node() {
    const PIECES: &str = r"a b é < - . ^ $ | * + ? {2} {1,} { } ] [ [^ [a- ( ) ) (?: (?= (?! (?<= (?<! (?<n> \k<n> \k \1 \2 \0 \8 \b \B \w \W \d \s \S \< \- \. \A \z \a \c \cA \x61 \x6 \u0061 \u{61} \p{L} && -- [:a:] \]";
    const ORACLE: &str = "
        const {patterns, texts} = JSON.parse(require('fs').readFileSync(process.argv[1]));
        const compile = (pattern, flags) => { try { return new RegExp(pattern, flags); } catch {} };
        const verdicts = (regex) => regex ? texts.map((text) => regex.test(text)) : null;
        const loose = (it) => /[\\\\]([Azp]|u[{])|&&|--/.test(it) ? null : compile(it); // Rust's idiom
        console.log(JSON.stringify(patterns.map((it) => verdicts(compile(it, 'u') ?? loose(it)))));";
    let (mut random, pieces) = (fastrand::Rng::with_seed(7), PIECES.split(' ').collect::<Vec<_>>());
    let mut string = |parts: &[&str], most| -> String {
        (0..random.usize(1..=most)).map(|_| parts[random.usize(..parts.len())]).collect()
    };
    let patterns: Vec<_> = (0..5_000).map(|_| string(&pieces, 6)).collect();
    let letters = ["a", "a", "b", "é", "<", "-", "]", "{", "A", "z", "8", " ", "\n", "\x01", "&"];
    let texts: Vec<_> = (0..40).map(|_| string(&letters, 4)).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({"patterns": patterns, "texts": texts}).to_string()).unwrap();
    let verdicts = succeeds(Command::new("node").args(["-e", ORACLE]).arg(file.path()));
    let verdicts: Vec<Option<Vec<bool>>> = serde_json::from_str(&verdicts).unwrap();

    let (mut compared, mut wrong) = (0, Vec::new());
    for (pattern, expected) in patterns.iter().zip(verdicts) {
        let Some(expected) = expected else { continue };
        compared += 1;
        match register(tool_with(json!({"pattern": pattern})).backtracking_patterns(STEPS)) {
            Ok(toolbox) => {
                for (text, expected) in texts.iter().zip(expected) {
                    if takes(&toolbox, text.as_str()).await != expected {
                        wrong.push(format!("{pattern} on {text:?} should be {expected}"));
                    }
                }
            }
            Err(error) => wrong.push(error),
        }
    }
    assert!(compared > 1_500, "{compared}");
    assert_eq!(wrong, [""; 0]);
}
