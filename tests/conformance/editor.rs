//! The expansion for rust-analyzer, as checked by a copy of rustc that has the name of its server.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::compiler::{Compiler, stdout};

/// It has one mistake in each closure, which the macro has to repair in order to see the types.
const HALF_TYPED: &str = "
    use suspend_runtime::prelude::*;

    #[suspend(blocking)]
    fn main() {
        coroutine_scope(suspending!(|scope| {
            scope.
            let _ = 1;
        })).suspend;
    }

    pub fn alone(text: String) {
        run_blocking(suspending!(|| {
            text.le
            yield_now().suspend;
        }));
    }";

const OPAQUE: &str = "
    #[suspend_runtime::suspend]
    fn adder(step: u8) -> impl Fn(u8) -> u8 {
        suspend_runtime::yield_now().suspend;
        move |it| it.saturating_add(step)
    }

    fn main() {}";

#[test]
fn it_has_the_types_of_the_source_and_does_not_compile() {
    let compiler = Compiler::new(2024);
    let sysroot = Command::new("rustc").arg("--print=sysroot").output();
    let sysroot = PathBuf::from(stdout("rustc", sysroot.unwrap()).trim());
    let server = compiler.folder().join("rust-analyzer-proc-macro-srv");
    // A file that this process had open for writing could still be open in another test's child.
    let copy = Command::new("cp")
        .arg(sysroot.join("bin/rustc"))
        .arg(&server)
        .output();
    stdout("cp", copy.unwrap());

    let errors = |source: &str, cfg: &str| {
        fs::write(compiler.folder().join("edited.rs"), source).unwrap();
        let mut rustc = Command::new(&server);
        rustc.current_dir(compiler.folder());
        rustc.env("LD_LIBRARY_PATH", sysroot.join("lib"));
        rustc.args(compiler.flags());
        rustc.args(["edited.rs", "--emit=metadata", "-Awarnings", "--cfg", cfg]);
        String::from_utf8(rustc.output().unwrap().stderr).unwrap()
    };
    for source in [
        include_str!("../../examples/callbacks.rs"),
        include_str!("../../examples/generators.rs"),
        include_str!("../../examples/hello.rs"),
        include_str!("programs/debugged.rs"),
        OPAQUE,
    ] {
        assert_eq!(errors(source, "rust_analyzer"), "");
        assert!(errors(source, "other").contains("has taken this compiler for rust-analyzer"));
    }
    let errors = errors(HALF_TYPED, "rust_analyzer");
    assert!(
        errors.contains("no field `missing` on type `&suspend_runtime::Scope<"),
        "{errors}"
    );
    assert!(errors.contains("method `le` on type `String`"), "{errors}");
}
