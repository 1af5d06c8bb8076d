//! Compiles many cases at once, as the modules of one crate, and finds which of them have errors.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::plain::IMPORT;
use crate::rustc::CompileError;
use crate::toolchain::{Product, Side, Toolchain};

/// The errors of each case that has any, by its index.
pub type Errors = BTreeMap<usize, Vec<CompileError>>;

pub struct Batch<'a> {
    toolchain: &'a Toolchain,
    cases: &'a [String],
    folder: TempDir,
}

impl<'a> Batch<'a> {
    pub fn new(toolchain: &'a Toolchain, cases: &'a [String]) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("suspend-fuzz").tempdir()?;
        Ok(Self {
            toolchain,
            cases,
            folder,
        })
    }

    /// Takes the cases that have errors out of `open`, until the rest compile into `product`.
    ///
    /// One compilation does not clear a case, since another's error may end it at an early stage.
    /// One that fails generates no code, so it costs no more than a check would.
    pub fn compile(&self, side: Side, product: Product, open: &mut Vec<usize>) -> Result<Errors> {
        let mut failed = Errors::new();
        while !open.is_empty() {
            let (source, first_lines) = self.source(side, product, open);
            let errors = self
                .toolchain
                .compile(side, product, self.folder.path(), &source)?;
            if errors.is_empty() {
                break;
            }
            let mut found = Errors::new();
            for error in errors {
                let after = first_lines.partition_point(|&first| Some(first) <= error.line);
                let position = if open.len() == 1 {
                    Some(0)
                } else {
                    after.checked_sub(1)
                };
                if let Some(&case) = position.and_then(|position| open.get(position)) {
                    found.entry(case).or_default().push(error);
                }
            }
            if found.is_empty() {
                found.extend([self.culprit(side, product, open)?]);
            }
            open.retain(|case| !found.contains_key(case));
            failed.append(&mut found);
        }
        Ok(failed)
    }

    /// Finds by halving a case that fails, and its errors, when no error points into any case.
    fn culprit(
        &self,
        side: Side,
        product: Product,
        mut suspects: &[usize],
    ) -> Result<(usize, Vec<CompileError>)> {
        let errors_of = |cases: &[usize]| {
            let (source, _) = self.source(side, product, cases);
            self.toolchain
                .compile(side, product, self.folder.path(), &source)
        };
        while suspects.len() > 1 {
            let (left, right) = suspects.split_at(suspects.len() / 2);
            suspects = if errors_of(left)?.is_empty() {
                right
            } else {
                left
            };
        }
        let errors = errors_of(suspects)?;
        ensure!(
            !errors.is_empty(),
            "a batch fails as a whole, and not in parts: try a smaller --batch"
        );
        Ok((suspects[0], errors))
    }

    /// The command that starts the program which was built last.
    pub fn program(&self) -> Command {
        let mut program = Command::new(self.folder.path().join(Side::Tested.name()));
        // A leak is reported at exit, where it belongs to no case. Traces show lost values.
        let options = std::env::var("ASAN_OPTIONS").unwrap_or_default();
        program.env("ASAN_OPTIONS", format!("detect_leaks=0:{options}"));
        program
    }

    /// One module per case. Also returns the line at which each starts, and that after the last.
    pub fn source(&self, side: Side, product: Product, open: &[usize]) -> (String, Vec<usize>) {
        let mut source = String::new();
        let mut first_lines = vec![1];
        for &case in open {
            let (prelude, items) = (side.name(), &self.cases[case]);
            let module = format!(
                "pub mod case{case} {{\n{IMPORT}\nuse {prelude}_prelude::*;\n{items}\n}}\n"
            );
            let module = self.toolchain.translate(side, &module);
            first_lines.push(first_lines[first_lines.len() - 1] + module.lines().count());
            source += &module;
        }
        let (driver, entry): (_, fn(&usize) -> String) = match product {
            Product::Metadata | Product::Library => return (source, first_lines),
            Product::Comparison => ("compare", |case| {
                format!("(plain::case{case}::run, case{case}::run),")
            }),
            Product::Exercise => ("exercise", |case| format!("case{case}::run,")),
        };
        let table: String = open.iter().map(entry).collect();
        let cancels = self.toolchain.cancels();
        source += &format!("fn main() {{ guest::driver::{driver}(&[{table}], {cancels}) }}\n");
        (source, first_lines)
    }
}
