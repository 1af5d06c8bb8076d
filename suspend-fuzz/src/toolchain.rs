//! The libraries that every batch links, built once.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use tempfile::TempDir;

use crate::generate::Edition;
use crate::rustc::{self, CompileError};

pub const IMPORT: &str = "use suspend_runtime::{suspend, yield_now};";
pub const PRELUDE: &str = include_str!("guest/prelude.rs");
pub const SCRIPT: &str = include_str!("guest/script.rs");

/// What is compared with plain Rust.
#[derive(Clone, Copy)]
pub enum Subject {
    /// `#[suspend]`, from this workspace. An optimised macro takes longer to build and less to run.
    Macro { optimised: bool },
    /// A stand-in for the macro that rewrites the source text, to test the fuzzer itself.
    Rewrite(fn(&str) -> String),
}

/// The same program as ordinary Rust.
pub fn plain(source: &str) -> String {
    let mut pieces = source.split(".suspend");
    let mut unmarked = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if piece.starts_with(|letter: char| letter.is_alphanumeric() || letter == '_') {
            unmarked += ".suspend";
        }
        unmarked += piece;
    }
    let unmarked = unmarked.replace(IMPORT, "fn yield_now() {}");
    let lines = unmarked.split_inclusive('\n');
    let lines = lines.map(|line| {
        if line.contains("suspend_runtime::") {
            "\n"
        } else {
            line
        }
    });
    lines
        .collect::<String>()
        .replace("#[suspend]", "")
        .replace("#[suspend(blocking)]", "")
        .replace(".await", ".block()")
}

/// One of the two builds of a case.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Plain,
    Tested,
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Side::Plain => "plain",
            Side::Tested => "tested",
        }
    }
}

/// Builds generated code against the runtime and the prelude.
pub struct Toolchain {
    libraries: TempDir,
    subject: Subject,
    edition: Edition,
    flags: Vec<String>,
}

impl Toolchain {
    pub fn new(subject: Subject, edition: Edition, release: bool) -> Result<Self> {
        let libraries = tempfile::Builder::new().prefix("suspend-fuzz").tempdir()?;
        let folder = libraries.path().to_owned();
        let mut flags = vec![format!("-L{}", folder.display())];
        flags.extend(release.then(|| "-O".to_owned()));
        if let Subject::Macro { optimised } = subject {
            let runtime = build_runtime(&folder, release, optimised)?;
            flags.push(format!("--extern=suspend_runtime={}", runtime.display()));
        }
        let toolchain = Self {
            libraries,
            subject,
            edition,
            flags,
        };

        fs::write(folder.join("driver.rs"), include_str!("guest/driver.rs"))?;
        fs::write(folder.join("script.rs"), SCRIPT)?;
        fs::write(folder.join("trace.rs"), include_str!("guest/trace.rs"))?;
        toolchain.library("guest", include_str!("guest/mod.rs"), "-Copt-level=2")?;
        for side in [Side::Plain, Side::Tested] {
            let name = format!("{}_prelude", side.name());
            toolchain.library(&name, &toolchain.translate(side, PRELUDE), "--extern=guest")?;
        }
        Ok(toolchain)
    }

    fn library(&self, name: &str, source: &str, flag: &str) -> Result<()> {
        let flags = self.flags_with(Edition::E2024, &["--crate-type=rlib", flag]);
        let errors = rustc::compile(self.libraries.path(), name, source, &flags)?;
        if !errors.is_empty() {
            let rendered: String = errors.into_iter().map(|error| error.rendered).collect();
            bail!("the library `{name}` does not build:\n{rendered}");
        }
        Ok(())
    }

    fn flags_with(&self, edition: Edition, extra: &[&str]) -> Vec<String> {
        let mut flags = self.flags.clone();
        flags.push(format!("--edition={}", edition as u32));
        flags.extend(extra.iter().map(|&flag| flag.to_owned()));
        flags
    }

    /// Whether the tested side runs in a coroutine, which can be cancelled.
    pub(crate) fn cancels(&self) -> bool {
        matches!(self.subject, Subject::Macro { .. })
    }

    /// What rustc is given for `side`.
    pub(crate) fn translate(&self, side: Side, source: &str) -> String {
        match (side, self.subject) {
            (Side::Plain, _) => plain(source),
            (Side::Tested, Subject::Macro { .. }) => source.to_owned(),
            (Side::Tested, Subject::Rewrite(rewrite)) => rewrite(source),
        }
    }

    /// Builds the plain side of a batch as a library, or the tested side as a program that links it.
    pub(crate) fn compile(
        &self,
        side: Side,
        folder: &Path,
        source: &str,
    ) -> Result<Vec<CompileError>> {
        let extra: &[&str] = match side {
            Side::Plain => &["--crate-type=rlib", "--extern=plain_prelude"],
            Side::Tested => &[
                "--extern=plain=libplain.rlib",
                "--extern=tested_prelude",
                "--extern=guest",
            ],
        };
        rustc::compile(
            folder,
            side.name(),
            source,
            &self.flags_with(self.edition, extra),
        )
    }
}

/// Builds the runtime and copies it into `folder`, where a rebuild cannot disturb a long run.
pub fn build_runtime(folder: &Path, release: bool, optimised_macro: bool) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        target: Target,
        filenames: Vec<PathBuf>,
    }
    #[derive(Deserialize)]
    struct Target {
        name: String,
    }

    let profile = if release { "release" } else { "dev" };
    let mut cargo = Command::new("cargo");
    cargo.args([
        "build",
        "--quiet",
        "--package=suspend-runtime",
        "--message-format=json-render-diagnostics",
    ]);
    cargo.arg(format!("--profile={profile}"));
    if optimised_macro {
        cargo.arg(format!(
            "--config=profile.{profile}.build-override.opt-level=2"
        ));
    }
    let built = cargo
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output();
    let built = built.context("cannot start cargo")?;
    ensure!(built.status.success(), "suspend-runtime does not build");

    let mut runtime = None;
    for line in String::from_utf8(built.stdout)?.lines() {
        let Ok(artifact) = serde_json::from_str::<Artifact>(line) else {
            continue;
        };
        for file in artifact.filenames {
            let extension = file.extension().unwrap_or_default();
            if extension == "rlib" || extension == std::env::consts::DLL_EXTENSION {
                let copy = folder.join(file.file_name().context("an artifact has no name")?);
                fs::copy(&file, &copy)?;
                if artifact.target.name == "suspend_runtime" {
                    runtime = Some(copy);
                }
            }
        }
    }
    runtime.context("cargo reported no library for suspend-runtime")
}
