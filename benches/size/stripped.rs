//! The size of a binary without its symbols.

use std::fs;
use std::path::Path;
use std::process::Command;

fn kibibytes(binary: &Path) -> f64 {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let copy = folder.path().join("stripped");
    let status = Command::new("strip")
        .arg("-o")
        .arg(&copy)
        .arg(binary)
        .status();
    assert!(status.expect("`strip` is not installed").success());
    fs::metadata(copy).unwrap().len() as f64 / 1024.0
}

pub fn print_table(program: &str, ours: &Path, theirs: &Path) {
    let (ours, theirs) = (kibibytes(ours), kibibytes(theirs));
    println!("| Stripped binary | suspend | `async` | Size |");
    println!("|---|--:|--:|--:|");
    println!(
        "| {program} | {ours:.0} KiB | {theirs:.0} KiB | {:.2}x |",
        ours / theirs
    );
}
