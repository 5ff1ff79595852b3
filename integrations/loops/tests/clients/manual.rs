//! The manual's code for these clients cannot be a doctest, as funccall does not depend on them.

use std::fs::read_to_string;

fn read(path: &str) -> String {
    read_to_string(format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn each_page_quotes_a_short_loop_that_compiles() {
    for client in ["async-openai", "genai", "rig"] {
        let source = read(&format!("integrations/loops/src/with_{}.rs", client.replace('-', "_")));
        assert!(source.lines().count() < 40, "the loop for {client} has grown");

        let page = read(&format!("docs/{client}.md"));
        let blocks = page.split("```rust").skip(1).map(|rest| rest.split_once("```").unwrap().0);
        let blocks: Vec<_> = blocks.map(|block| block.split_once('\n').unwrap().1).collect();
        assert!(blocks.contains(&source.as_str()), "docs/{client}.md lacks the whole loop");
        // Any other block is from the doctest of `funccall-rig`.
        let doctest = read("integrations/rig/src/lib.rs").replace("//!     ", "");
        for block in blocks.iter().filter(|block| **block != source) {
            assert!(doctest.contains(block), "docs/{client}.md has code of its own:\n{block}");
        }
    }
}
