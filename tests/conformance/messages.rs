//! The full text of the errors for each file in `messages/`.
//!
//! `INSTA_UPDATE=always cargo test --test conformance messages` updates it.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::compiler::Compiler;

/// Leaves out what rustc quotes from any other file than `name`, since that changes with the runtime.
fn without_other_files(errors: &str, name: &str) -> String {
    let mut is_elsewhere = false;
    let is_kept = |line: &&str| {
        match line.trim_start().strip_prefix("--> ") {
            Some(place) => is_elsewhere = !place.starts_with(name),
            None => is_elsewhere &= line.starts_with(|it: char| it == ' ' || it.is_ascii_digit()),
        }
        !is_elsewhere || line.trim_start().starts_with("= ")
    };
    Vec::from_iter(errors.lines().filter(is_kept)).join("\n")
}

#[test]
fn errors_read_as_recorded() {
    let compiler = Compiler::new(2024);
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/messages");
    let files = fs::read_dir(&folder).unwrap();
    let files = files.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let sources: Vec<_> = files.filter(|file| file.ends_with(".rs")).collect();
    assert!(!sources.is_empty());
    for source in sources {
        let mut rustc = Command::new("rustc");
        rustc.current_dir(&folder).args(compiler.flags());
        rustc.args([&source, "--emit=metadata", "-Adead_code", "--verbose"]);
        let output = rustc.arg("--out-dir").arg(compiler.folder()).output();
        let output = output.unwrap();
        assert!(!output.status.success(), "{source} compiles");
        let errors = without_other_files(&String::from_utf8(output.stderr).unwrap(), &source);
        insta::with_settings!({
            snapshot_path => &folder, prepend_module_to_snapshot => false, omit_expression => true
        }, {
            insta::assert_snapshot!(source.trim_end_matches(".rs"), errors);
        });
    }
}
