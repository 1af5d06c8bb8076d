//! The expansion of each input, and the page that shows one.
//!
//! `INSTA_UPDATE=always cargo test --test expansion` updates both.

mod inputs;

use std::path::{Path, PathBuf};
use std::{env, fs};

fn source(file: impl AsRef<Path>) -> String {
    fs::read_to_string(file).unwrap()
}

#[test]
fn snapshots() {
    let modules = include_str!("inputs/mod.rs").lines();
    let names = modules.filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    let inputs = names
        .filter(|name| *name != "items")
        .map(|name| PathBuf::from(format!("expand-snapshots/inputs/{name}.rs")));
    for input in inputs.chain(["examples/state_machine.rs".into()]) {
        let name = input.file_stem().unwrap().to_str().unwrap();
        let expansion = suspend_transform::expand(&source(&input)).unwrap();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, expansion);
        });
    }
}

/// Replaces the code of the first block after `heading`.
fn with_block(page: &str, heading: &str, code: &str) -> String {
    let after = |from: usize, text: &str| from + page[from..].find(text).unwrap();
    let start = after(after(after(0, heading), "```"), "\n") + 1;
    format!("{}{code}{}", &page[..start], &page[after(start, "```")..])
}

/// Returns the page with the expansion of the first function after `source` under `heading`, and checks
/// that the first column of the table that follows quotes it.
fn with_expansion(page: &str, source: &str, heading: &str) -> String {
    let (_, code) = page.split_once(source).unwrap();
    let function = &code[code.find("#[suspend]\n").unwrap()..code.find("\n}\n").unwrap() + 3];
    let expansion = suspend_transform::expand(function).unwrap();

    let (_, table) = page
        .split_once(heading)
        .unwrap()
        .1
        .split_once("|---|")
        .unwrap();
    for row in table.lines().skip(1).take_while(|row| row.starts_with('|')) {
        let column = row.split(" | ").next().unwrap();
        for quote in column.split('`').skip(1).step_by(2) {
            assert!(
                expansion.contains(quote),
                "the page explains `{quote}`, which is gone"
            );
        }
    }
    with_block(page, heading, &expansion)
}

#[test]
fn the_page_shows_its_expansions() {
    const PAGE: &str = "docs/expansion.md";
    let page = source(PAGE);
    let current = with_expansion(&page, "## The function", "## The expansion");
    let current = with_expansion(&current, "## A harder one", "### Its expansion");
    if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(PAGE, &current).unwrap();
    } else {
        assert!(
            page == current,
            "{PAGE} is out of date: set INSTA_UPDATE=always"
        );
    }
}

#[test]
fn an_expansion_can_leave_out_its_shadows() {
    for name in ["three_calls", "suspending_closure"] {
        let input = source(format!("expand-snapshots/inputs/{name}.rs"));
        let whole = suspend_transform::expand(&input).unwrap();
        let switch = suspend_transform::expand_without_shadow(&input).unwrap();
        assert!(
            whole.contains("anchor_") && !switch.contains("anchor_"),
            "{switch}"
        );
        assert_eq!(
            switch.matches("this.").count(),
            whole.matches("this.").count()
        );
    }
}
