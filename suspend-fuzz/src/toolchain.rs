//! The libraries that every batch links, built once.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use tempfile::TempDir;

use crate::generate::Edition;
use crate::miri::Miri;
use crate::plain::plain;
use crate::runtime::{GUESS_SEED, RuntimeBuild, SANITIZER, UNSTABLE, separate_target};
use crate::rustc::{self, CompileError};

pub const PRELUDE: &str = concat!(
    include_str!("guest/prelude/imports.rs"),
    include_str!("guest/prelude/values.rs"),
    include_str!("guest/prelude/traits.rs"),
    include_str!("guest/prelude/calls.rs"),
);
pub const SCRIPT: &str = include_str!("guest/script.rs");

/// What is compared with plain Rust.
#[derive(Clone, Copy)]
pub enum Subject {
    /// `#[suspend]`, from this workspace. An optimised macro takes longer to build and less to run.
    Macro { optimised: bool },
    /// A stand-in for the macro that rewrites the source text, to test the fuzzer itself.
    Rewrite(fn(&str) -> String),
}

/// How the cases are built and run.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Build {
    /// Optimise the generated code and the runtime
    #[arg(long)]
    pub release: bool,
    /// Build the generated code and the runtime with AddressSanitizer
    #[arg(long)]
    pub sanitize: bool,
    /// Also run each function that passes under `cargo miri`, in a few trials
    #[arg(long)]
    pub miri: bool,
    /// Make the macro guess at random, and check only for undefined behaviour
    #[arg(long, value_name = "SEED")]
    pub guess: Option<u64>,
}

impl Build {
    /// The command-line options that describe it, each after a space.
    pub(crate) fn options(&self) -> String {
        let flags = [
            (self.release, " --release"),
            (self.sanitize, " --sanitize"),
            (self.miri, " --miri"),
        ];
        let flags = flags
            .iter()
            .filter(|flag| flag.0)
            .map(|flag| flag.1.to_owned());
        let guess = self.guess.map(|seed| format!(" --guess {seed}"));
        flags.chain(guess).collect()
    }
}

/// What a compilation of a batch makes.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    /// Only the errors that `cargo check` would find.
    Metadata,
    /// A library of the cases.
    Library,
    /// A program that runs each case beside its plain twin, from the library of those.
    Comparison,
    /// A program that runs each case alone.
    Exercise,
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
    pub(crate) build: Build,
    pub(crate) miri: Option<Miri>,
}

impl Toolchain {
    pub fn new(subject: Subject, edition: Edition, build: Build) -> Result<Self> {
        let parent = separate_target("fuzz-libraries");
        std::fs::create_dir_all(&parent)?;
        let libraries = TempDir::new_in(parent)?;
        let folder = libraries.path().to_owned();
        let mut flags = vec![format!("-L{}", folder.display())];
        flags.extend(build.release.then(|| "-O".to_owned()));
        flags.extend(build.sanitize.then(|| SANITIZER.to_owned()));
        if let Subject::Macro { optimised } = subject {
            let runtime = RuntimeBuild {
                release: build.release,
                optimised_macro: optimised,
                sanitize: build.sanitize,
                random_guesses: build.guess.is_some(),
            };
            let runtime = runtime.link_into(&folder)?;
            flags.push(format!("--extern=suspend_runtime={}", runtime.display()));
        }
        let mut toolchain = Self {
            libraries,
            subject,
            edition,
            flags,
            build,
            miri: None,
        };

        fs::write(folder.join("driver.rs"), include_str!("guest/driver.rs"))?;
        fs::write(folder.join("script.rs"), SCRIPT)?;
        fs::write(folder.join("trace.rs"), include_str!("guest/trace.rs"))?;
        toolchain.library("guest", include_str!("guest/mod.rs"), "-Copt-level=2")?;
        for side in [Side::Plain, Side::Tested] {
            let name = format!("{}_prelude", side.name());
            toolchain.library(&name, &toolchain.translate(side, PRELUDE), "--extern=guest")?;
        }
        if build.miri {
            toolchain.miri = Some(Miri::new(&folder, edition, build.guess)?);
        }
        Ok(toolchain)
    }

    fn library(&self, name: &str, source: &str, flag: &str) -> Result<()> {
        let flags = self.flags_with(Edition::E2024, &["--crate-type=rlib", flag]);
        let (folder, variables) = (self.libraries.path(), self.variables(None));
        let errors = rustc::compile_with(folder, name, source, &flags, &variables)?;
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

    /// The environment variables of a compilation.
    fn variables(&self, guess: Option<u64>) -> Vec<(&'static str, String)> {
        let unstable = self
            .build
            .sanitize
            .then(|| (UNSTABLE.0, UNSTABLE.1.to_owned()));
        let seed = guess.map(|seed| (GUESS_SEED, seed.to_string()));
        unstable.into_iter().chain(seed).collect()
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

    /// Compiles one side of a batch in `folder`, under the name of that side.
    pub(crate) fn compile(
        &self,
        side: Side,
        product: Product,
        folder: &Path,
        source: &str,
    ) -> Result<Vec<CompileError>> {
        let prelude = format!("--extern={}_prelude", side.name());
        let mut extra = vec![prelude.as_str(), "--extern=guest"];
        extra.extend::<&[&str]>(match product {
            Product::Metadata => &["--crate-type=rlib", "--emit=metadata"],
            Product::Library => &["--crate-type=rlib"],
            Product::Comparison => &["--extern=plain=libplain.rlib"],
            Product::Exercise => &[],
        });
        let flags = self.flags_with(self.edition, &extra);
        let variables = self.variables(self.build.guess);
        rustc::compile_with(folder, side.name(), source, &flags, &variables)
    }
}
