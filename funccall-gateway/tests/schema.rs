//! The config's JSON Schema. The other tests are in the workspace's `tests/gateway`, and this one
//! makes `cargo test` build the program for them.

use std::process::Command;

use serde_json::Value;

#[test]
fn the_shipped_schema_is_the_programs_and_fits_the_manual() {
    let printed =
        Command::new(env!("CARGO_BIN_EXE_funccall")).arg("config-schema").output().unwrap();
    let schema: Value = serde_json::from_slice(&printed.stdout).unwrap();
    let shipped: Value = include_str!("../funccall.schema.json").parse().unwrap();
    assert!(schema == shipped, "run `funccall config-schema > funccall.schema.json`");

    let validator = jsonschema::validator_for(&schema).unwrap();
    let is_valid = |text: &str| validator.is_valid(&toml::from_str(text).unwrap());
    let examples = include_str!("../../docs/gateway.md").split("```toml\n").skip(1);
    let examples: Vec<_> = examples.map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(examples.len() > 1 && examples.iter().all(|example| is_valid(example)));
    assert!(!is_valid(&examples[0].replace("read_only", "readonly")));
}
