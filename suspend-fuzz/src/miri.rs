//! A cargo package in which batches run under Miri.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};

use crate::generate::Edition;
use crate::runtime::{GUESS_FEATURE, GUESS_SEED, separate_target, workspace};

pub struct Miri {
    package: PathBuf,
    /// How many programs the package has been given.
    programs: AtomicUsize,
}

impl Miri {
    /// Writes the package inside `libraries`, which has the sources of the guest and the prelude.
    pub fn new(libraries: &Path, edition: Edition, guess: Option<u64>) -> Result<Self> {
        let version = Command::new("cargo").args(["miri", "--version"]).output();
        let version = version.context("cannot start cargo")?;
        ensure!(
            version.status.success(),
            "--miri needs `cargo miri`:\n{}",
            String::from_utf8_lossy(&version.stderr)
        );

        let package = libraries.join("miri");
        let member = |name: &str| format!("{name} = {{ path = {:?} }}\n", workspace().join(name));
        let runtime = member("suspend-runtime");
        let library = |name: &str, dependencies: &str| {
            let folder = package.join(name);
            let rest = format!("[lib]\npath = \"../../{name}.rs\"\n[dependencies]\n{dependencies}");
            fs::create_dir_all(&folder)?;
            fs::write(
                folder.join("Cargo.toml"),
                manifest(name, Edition::E2024, &rest),
            )
        };
        library("guest", "")?;
        library(
            "tested_prelude",
            &format!("guest.path = \"../guest\"\n{runtime}"),
        )?;

        let mut rest = format!(
            "[workspace]\n[lints.rust]\nwarnings = \"allow\"\n\
             arithmetic_overflow = \"allow\"\nunconditional_panic = \"allow\"\n\
             [dependencies]\nguest.path = \"guest\"\ntested_prelude.path = \"tested_prelude\"\n{runtime}"
        );
        if let Some(seed) = guess {
            let features = format!(", features = [\"{GUESS_FEATURE}\"] }}\n");
            rest += &member("suspend-macro").replace(" }\n", &features);
            // A variable from a build script reaches this package, and not its dependencies.
            let script =
                format!("fn main() {{ println!(\"cargo::rustc-env={GUESS_SEED}={seed}\") }}");
            fs::write(package.join("build.rs"), script)?;
        }
        fs::write(
            package.join("Cargo.toml"),
            manifest("cases", edition, &rest),
        )?;
        fs::copy(workspace().join("Cargo.lock"), package.join("Cargo.lock"))?;
        fs::create_dir_all(package.join("src/bin"))?;
        Ok(Self {
            package,
            programs: AtomicUsize::new(0),
        })
    }

    /// Adds a program to the package. Returns what makes the command that interprets it.
    pub fn program(&self, source: &str) -> Result<impl Fn() -> Command> {
        // Other runs share the target folder, where a program is known by its name alone.
        let number = self.programs.fetch_add(1, Ordering::Relaxed);
        let name = format!("run{}_batch{number}", std::process::id());
        fs::write(self.package.join(format!("src/bin/{name}.rs")), source)?;
        // A leak is reported at exit, where it belongs to no case.
        let flags = std::env::var("MIRIFLAGS").unwrap_or_default() + " -Zmiri-ignore-leaks";
        Ok(move || {
            let mut cargo = Command::new("cargo");
            cargo
                .args(["miri", "run", "--quiet", "--bin", &name, "--manifest-path"])
                .arg(self.package.join("Cargo.toml"))
                .arg("--")
                .env("CARGO_TARGET_DIR", separate_target("fuzz-miri"))
                .env("CARGO_INCREMENTAL", "0")
                .env("MIRIFLAGS", &flags)
                .env_remove(GUESS_SEED);
            cargo
        })
    }
}

fn manifest(name: &str, edition: Edition, rest: &str) -> String {
    let edition = edition as u32;
    format!("[package]\nname = \"{name}\"\nversion = \"0.0.0\"\nedition = \"{edition}\"\n{rest}")
}
