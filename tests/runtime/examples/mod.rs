//! The output of the examples.

#[cfg(feature = "ecosystem")]
mod servers;

use std::process::Command;

/// `cargo test` builds the examples, but `cargo test --test runtime` does not, so this asks cargo.
pub fn command_for(example: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--message-format=json",
        "--workspace",
        "--example",
        example,
    ]);
    if cfg!(feature = "ecosystem") {
        cargo.arg("--features=ecosystem");
    }
    let messages = stdout_of(cargo.current_dir(env!("CARGO_MANIFEST_DIR")));
    let executable = messages.lines().rev().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).unwrap();
        message["executable"].as_str().map(Command::new)
    });
    executable.unwrap()
}

fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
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
            let expected = include_str!(concat!(stringify!($name), ".out"));
            assert_eq!(stdout_of(&mut command_for(stringify!($name))), expected);
        }
    )*};
}
examples!(callbacks context decoder game generators interpreter runner state_machine);
