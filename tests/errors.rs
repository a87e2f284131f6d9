//! Pins what users are told about code that no device can run. `TRYBUILD=overwrite` rewrites the expected messages.

#[test]
fn messages() {
    trybuild::TestCases::new().compile_fail("tests/errors/*.rs");
}
