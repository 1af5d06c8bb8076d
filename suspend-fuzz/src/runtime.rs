//! Builds the runtime and the macro of this workspace, for programs that rustc compiles directly.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// The feature with which the macro guesses at random, wherever [`GUESS_SEED`] is set.
pub const GUESS_FEATURE: &str = "random-guesses";
pub const GUESS_SEED: &str = "SUSPEND_GUESS_SEED";

pub const SANITIZER: &str = "-Zsanitizer=address";
/// Lets a stable compiler take [`SANITIZER`].
pub const UNSTABLE: (&str, &str) = ("RUSTC_BOOTSTRAP", "1");

pub fn workspace() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().expect("the package is in a workspace")
}

/// A target folder for builds whose settings would make cargo rebuild the ordinary one.
pub fn separate_target(name: &str) -> PathBuf {
    let ordinary = std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    workspace().join(ordinary).join(name)
}

/// How to build the runtime.
#[derive(Default, PartialEq)]
pub struct RuntimeBuild {
    pub release: bool,
    /// An optimised macro takes longer to build and less to run.
    pub optimised_macro: bool,
    pub sanitize: bool,
    pub random_guesses: bool,
}

/// Builds the runtime and links it into `folder`, where a rebuild cannot disturb a long run. The folder has to be
/// on the file system of the target folder.
pub fn build_runtime(folder: &Path, release: bool, optimised_macro: bool) -> Result<PathBuf> {
    let build = RuntimeBuild {
        release,
        optimised_macro,
        ..RuntimeBuild::default()
    };
    build.link_into(folder)
}

#[derive(Deserialize)]
struct Artifact {
    target: Target,
    filenames: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

impl RuntimeBuild {
    fn command(&self) -> Command {
        let profile = if self.release { "release" } else { "dev" };
        let mut cargo = Command::new("cargo");
        cargo.current_dir(workspace()).env_remove(GUESS_SEED).args([
            "build",
            "--quiet",
            "--message-format=json-render-diagnostics",
            &format!("--profile={profile}"),
        ]);
        match *self == Self::default() {
            // These give each dependency the features that it has in the tests, which have built it already.
            true => cargo.args(["--workspace", "--example=hello"]),
            false => cargo.arg("--package=suspend-runtime"),
        };
        if self.optimised_macro {
            cargo.arg(format!(
                "--config=profile.{profile}.build-override.opt-level=2"
            ));
        }
        if self.random_guesses {
            cargo.arg(format!("--features=suspend-macro/{GUESS_FEATURE}"));
        }
        if self.sanitize {
            // Naming the target keeps the sanitizer out of the macro.
            cargo.args(["--target=host-tuple", "--target-dir"]);
            cargo.arg(separate_target("fuzz-sanitize"));
            let flags = format!("{SANITIZER} --cfg suspend_no_pool");
            cargo.envs([UNSTABLE, ("RUSTFLAGS", &flags)]);
        }
        cargo
    }

    /// Builds the libraries and links them into `folder`. Returns the path of the runtime's.
    pub fn link_into(&self, folder: &Path) -> Result<PathBuf> {
        let built = self.command().stderr(Stdio::inherit()).output();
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
                    let link = folder.join(file.file_name().context("an artifact has no name")?);
                    fs::hard_link(&file, &link)?;
                    if artifact.target.name == "suspend_runtime" {
                        runtime = Some(link);
                    }
                }
            }
        }
        runtime.context("cargo reported no library for suspend-runtime")
    }
}
