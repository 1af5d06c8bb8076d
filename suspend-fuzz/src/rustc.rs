//! Runs rustc, and reads its errors.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use wait_timeout::ChildExt;

/// A compilation that takes longer is taken for a macro that does not end.
const TIME_LIMIT: Duration = Duration::from_secs(300);

/// An error from the compiler.
#[derive(Clone, Debug)]
pub struct CompileError {
    /// The message without what varies from case to case, so that like errors are counted together.
    pub summary: String,
    /// The error as rustc prints it.
    pub rendered: String,
    /// The line of the compiled file that it points to, if any.
    pub line: Option<usize>,
}

impl CompileError {
    /// A reason to set a case aside that does not come from the compiler.
    pub(crate) fn described(summary: String) -> Self {
        Self {
            rendered: summary.clone(),
            summary,
            line: None,
        }
    }

    /// Whether it is about moves, borrows, lifetimes or mutability, and so not about types or names.
    pub(crate) fn is_about_ownership(&self) -> bool {
        let starts = [
            "E0373",
            "E0381",
            "E0382",
            "E0384",
            "E0499",
            "E0500",
            "E0501",
            "E0502",
            "E0503",
            "E0505",
            "E0506",
            "E0507",
            "E0508",
            "E0509",
            "E0510",
            "E0515",
            "E0521",
            "E0524",
            "E0525",
            "E0594",
            "E0596",
            "E0597",
            "E0713",
            "E0716",
            "E0793",
            "lifetime may not live",
            "captured variable cannot escape",
        ];
        starts.iter().any(|start| self.summary.starts_with(start))
    }
}

/// Compiles `source` as the crate `name` in `folder`. Returns the errors, if it fails.
pub fn compile(
    folder: &Path,
    name: &str,
    source: &str,
    flags: &[String],
) -> Result<Vec<CompileError>> {
    compile_with(folder, name, source, flags, &[])
}

/// As [`compile`], with more environment variables.
pub fn compile_with(
    folder: &Path,
    name: &str,
    source: &str,
    flags: &[String],
    variables: &[(&str, String)],
) -> Result<Vec<CompileError>> {
    let file = format!("{name}.rs");
    let messages = folder.join(format!("{name}.json"));
    fs::write(folder.join(&file), source)?;
    let mut rustc = Command::new("rustc")
        .args([
            &file,
            "--error-format=json",
            "--cap-lints=allow",
            "-Ccodegen-units=1",
            "-Cstrip=debuginfo",
        ])
        .args(flags)
        .envs(variables.iter().cloned())
        .current_dir(folder)
        .stderr(File::create(&messages)?)
        .spawn()
        .context("cannot start rustc")?;
    let summary = match rustc.wait_timeout(TIME_LIMIT)? {
        Some(status) if status.success() => return Ok(Vec::new()),
        Some(status) => format!("rustc ended with {status}"),
        None => {
            rustc.kill()?;
            rustc.wait()?;
            "rustc does not finish".to_owned()
        }
    };
    let output = String::from_utf8_lossy(&fs::read(messages)?).into_owned();
    let mut errors = parse(&output, &file);
    if errors.is_empty() {
        errors.push(CompileError {
            summary,
            rendered: output,
            line: None,
        });
    }
    Ok(errors)
}

#[derive(Deserialize)]
struct Diagnostic {
    message: String,
    level: String,
    code: Option<Code>,
    spans: Vec<Span>,
    children: Vec<Diagnostic>,
    rendered: Option<String>,
}

#[derive(Deserialize)]
struct Code {
    code: String,
}

#[derive(Deserialize)]
struct Span {
    file_name: String,
    line_start: usize,
    is_primary: bool,
    expansion: Option<Box<Expansion>>,
}

#[derive(Deserialize)]
struct Expansion {
    span: Span,
}

impl Span {
    /// The line of `file` that this span is on, or that the macro it came from was called on.
    fn line_in(&self, file: &str) -> Option<usize> {
        if self.file_name == file {
            return Some(self.line_start);
        }
        self.expansion.as_ref()?.span.line_in(file)
    }
}

impl Diagnostic {
    fn line_in(&self, file: &str) -> Option<usize> {
        let primary = self.spans.iter().filter(|span| span.is_primary);
        let own = primary
            .chain(&self.spans)
            .find_map(|span| span.line_in(file));
        own.or_else(|| self.children.iter().find_map(|child| child.line_in(file)))
    }

    /// Rustc's own messages lose what they quote. All lose their digits, which number the locals.
    fn summary(&self) -> String {
        let mut message = self.message.lines().next().unwrap_or_default().to_owned();
        message.retain(|letter| !letter.is_ascii_digit());
        match &self.code {
            Some(Code { code }) => {
                let unquoted: Vec<_> = message.split('`').step_by(2).collect();
                format!("{code}: {}", unquoted.join("`_`"))
            }
            None => message,
        }
    }
}

fn parse(output: &str, file: &str) -> Vec<CompileError> {
    let mut errors: Vec<CompileError> = Vec::new();
    for diagnostic in output
        .lines()
        .filter_map(|line| serde_json::from_str::<Diagnostic>(line).ok())
    {
        let line = diagnostic.line_in(file);
        if diagnostic.level.starts_with("error")
            && !diagnostic.message.starts_with("aborting due to")
        {
            let summary = diagnostic.summary();
            errors.push(CompileError {
                summary,
                rendered: diagnostic.rendered.unwrap_or_default(),
                line,
            });
        } else if diagnostic.level == "note"
            && let Some(error) = errors.last_mut()
        {
            // A constant that fails in a library is tied to its user only by the note that follows.
            error.line = error.line.or(line);
        }
    }
    errors
}
