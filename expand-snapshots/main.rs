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

#[test]
fn the_page_shows_the_expansion() {
    const PAGE: &str = "docs/expansion.md";
    let input = source("expand-snapshots/inputs/three_calls.rs");
    let function = &input[input.find("#[suspend]").unwrap()..];
    let expansion = suspend_transform::expand(function).unwrap();

    let page = source(PAGE);
    let current = with_block(&page, "## The expansion", &expansion);
    if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(PAGE, &current).unwrap();
    } else {
        assert!(
            page == current,
            "{PAGE} is out of date: set INSTA_UPDATE=always"
        );
    }
    assert!(page.contains(function), "{PAGE} shows another function");

    // The first column of the table that explains the expansion quotes it.
    let (_, table) = page.split_once("| In the expansion |").unwrap();
    for row in table.lines().skip(2).take_while(|row| row.starts_with('|')) {
        let quotes = row
            .split(" | ")
            .next()
            .unwrap()
            .split('`')
            .skip(1)
            .step_by(2);
        for quote in quotes {
            assert!(
                expansion.contains(quote),
                "{PAGE} explains `{quote}`, which is gone"
            );
        }
    }
}
