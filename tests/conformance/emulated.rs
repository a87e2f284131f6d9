//! The whole suite again, as linked code objects on emulated AMD GPUs.

use falx_emulate::{Architecture, run_tests_again};

#[test]
fn gfx942() {
    run_tests_again(Architecture::Gfx942);
}

#[test]
fn gfx1100() {
    run_tests_again(Architecture::Gfx1100);
}
