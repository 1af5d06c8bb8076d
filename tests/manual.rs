//! Every page of the manual has its code tested.

use std::fs;

#[test]
fn every_page_is_among_the_doctests() {
    let listed = include_str!("../docs/pages.rs");
    for (folder, prefix) in [("docs", ""), (".", "../")] {
        for entry in fs::read_dir(folder).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let is_page = name.ends_with(".md") && (folder == "docs" || name == "README.md");
            // The refusals are fragments, which `tests/conformance` completes and checks.
            if is_page && name != "refusals.md" {
                let path = format!("\"{prefix}{name}\"");
                assert!(listed.contains(&path), "add {path} to docs/pages.rs");
            }
        }
    }
}
