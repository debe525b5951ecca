//! A mistake in `model!` is a compile error at its own token.

#[test]
fn mistakes_are_reported_at_their_tokens() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}
