//! The full text of compiler errors. `TRYBUILD=overwrite cargo test --test ui` updates it.

#[test]
fn errors() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
