//! Each compile error, from `tests/ui` at the workspace's root. They run from this package because
//! `trybuild` builds all of a package's dependencies again, and this one has few.

#[test]
fn errors_that_the_macro_words() {
    trybuild::TestCases::new().compile_fail("../tests/ui/*.rs");
}

#[test]
#[ignore = "these snapshots quote rustc 1.95, whose wording a newer compiler may change"]
fn errors_that_rustc_words() {
    trybuild::TestCases::new().compile_fail("../tests/ui/rustc/*.rs");
}
