//! The output of the examples.

use std::process::Command;

/// `cargo test` builds the examples, but `cargo test --test runtime` does not, so this asks cargo.
fn output_of(example: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["run", "--quiet", "--example", example])
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    if cfg!(feature = "ecosystem") {
        cargo.arg("--features=ecosystem");
    }
    let output = cargo.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

macro_rules! examples {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            let expected = include_str!(concat!("examples/", stringify!($name), ".out"));
            assert_eq!(output_of(stringify!($name)), expected);
        }
    )*};
}
examples!(callbacks context generators runner state_machine);
