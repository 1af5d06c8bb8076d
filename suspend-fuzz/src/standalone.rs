//! Turns a case into a program of its own, which prints the trace of one trial.

use std::collections::HashSet;
use std::io::Write;
use std::process::{Command, Stdio};

use crate::generate::Edition;
use crate::plain::{CLOSURE_IMPORT, IMPORT};
use crate::toolchain::{PRELUDE, SCRIPT};

/// The trial for a case that never ran.
pub const ANY_TRIAL: &str = "Trial { input: 0, suspends: u64::MAX, upset: Nothing }";

const LOG: &str = "fn log(line: std::fmt::Arguments<'_>) {\n    println!(\"{line}\");\n}\n";

/// Items that code needs without naming them: a word of their first line, and the sign of a need.
const IMPLICIT: &[(&str, &str)] = &[
    ("Write", "write!"),
    ("Block", ".await"),
    ("Clone", "; 2 + "),
    ("PartialEq", " == "),
    ("Add", " + "),
    ("AddAssign", " += "),
];

/// A formatted program with `comment` on top, then `case`, then what it needs of the prelude.
pub fn program(comment: &str, case: &str, trial: &str, edition: Edition) -> String {
    let comment: String = comment
        .lines()
        .map(|line| format!("//! {line}\n"))
        .collect();
    let trial = trial
        .replace("upset: ", "upset: Upset::")
        .replace(&u64::MAX.to_string(), "u64::MAX");
    let hook = "std::panic::set_hook(Box::new(|_| {}));";
    let own = format!(
        "{}\n\nfn main() {{\n{hook}\nperform({trial}, run);\n}}\n",
        spaced(case)
    );
    let support = support(&own);
    let source =
        format!("{comment}\n#![allow(unused)]\n\n{CLOSURE_IMPORT}\n{IMPORT}\n\n{own}\n{support}")
            .replace("pub ", "");
    rustfmt(&source, edition).unwrap_or(source)
}

/// `case` with a blank line before each item, and none where the shrinker has deleted something.
fn spaced(case: &str) -> String {
    let openers = ["#[", "struct ", "impl ", "pub fn "];
    let space = |line: &str| match openers.iter().any(|opener| line.starts_with(opener)) {
        true => format!("\n{line}\n"),
        false => format!("{line}\n"),
    };
    let lines = case.lines().filter(|line| !line.is_empty());
    lines.map(space).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

/// An item of the prelude, or a method of one of its inherent `impl` blocks.
struct Item<'a> {
    text: String,
    /// The first line of the `impl` block, for a method.
    owner: Option<&'a str>,
}

impl Item<'_> {
    fn is_needed(&self, case: &str, mentioned: &HashSet<&str>) -> bool {
        let is_code = |line: &&str| !line.trim_start().starts_with(['/', '#']);
        let head: Vec<_> = words(self.text.lines().find(is_code).unwrap_or_default()).collect();
        let after = |keywords: &[&str]| {
            head.windows(2)
                .find(|pair| keywords.contains(&pair[0]))
                .map(|pair| pair[1])
        };
        let implicit = IMPLICIT.iter().find(|(word, _)| head.contains(word));
        if let Some((word, sign)) = implicit {
            let implementor = after(&["for"]).filter(|_| *word != "Block");
            return case.contains(sign) && implementor.is_none_or(|name| mentioned.contains(name));
        }
        let owner = self.owner.and_then(|line| words(line).last());
        let name = after(&["fn", "struct", "enum", "for", "trait"]);
        let implemented = head.starts_with(&["impl", "Probe"]).then_some("Probe");
        !head.contains(&"use")
            && [owner, name, implemented]
                .into_iter()
                .flatten()
                .all(|name| mentioned.contains(name))
    }
}

/// Splits formatted source into items. Each ends with a `}` or a `;` at its own indentation.
fn items(source: &str) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    let mut owner = None;
    let mut text = String::new();
    for line in source
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("//!") && !line.starts_with("// "))
    {
        if line.starts_with("impl ") && !line.contains(" for ") {
            owner = Some(line);
        } else if owner.is_some() && line == "}" {
            owner = None;
        } else {
            text += line;
            text += "\n";
            let own = if owner.is_some() {
                line.strip_prefix("    ").unwrap_or(line)
            } else {
                line
            };
            if !own.starts_with([' ', '/']) && own.ends_with(['}', ';']) {
                items.push(Item {
                    text: std::mem::take(&mut text),
                    owner,
                });
            }
        }
    }
    items
}

/// The items that `case` needs, directly or through others.
fn support(case: &str) -> String {
    let all: Vec<_> = [PRELUDE, SCRIPT, LOG].into_iter().flat_map(items).collect();
    let mut mentioned: HashSet<_> = words(case).collect();
    let needed = loop {
        let needed: Vec<_> = all
            .iter()
            .filter(|item| item.is_needed(case, &mentioned))
            .collect();
        let before = mentioned.len();
        let lines = needed.iter().flat_map(|item| item.text.lines());
        mentioned.extend(
            lines
                .filter(|line| !line.trim_start().starts_with("//"))
                .flat_map(words),
        );
        if mentioned.len() == before {
            break needed;
        }
    };
    let mut text = String::from("use std::cell::Cell;\n\n");
    for group in needed.chunk_by(|a, b| a.owner == b.owner) {
        let bodies = group
            .iter()
            .map(|item| item.text.as_str())
            .collect::<Vec<_>>()
            .join("\n");
        text += &match group[0].owner {
            Some(head) => format!("{head}\n{bodies}}}\n\n"),
            None => bodies + "\n",
        };
    }
    text
}

/// `None` if rustfmt is missing or gives up.
fn rustfmt(source: &str, edition: Edition) -> Option<String> {
    let mut rustfmt = Command::new("rustfmt")
        .arg(format!("--edition={}", edition as u32))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let written = rustfmt.stdin.take()?.write_all(source.as_bytes());
    let output = rustfmt.wait_with_output().ok()?;
    (written.is_ok() && output.status.success()).then(|| String::from_utf8(output.stdout).ok())?
}
