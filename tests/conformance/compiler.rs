//! Builds and runs programs against the runtime.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use suspend_fuzz::CompileError;
use tempfile::TempDir;

/// A program and the name that it is reported by.
#[derive(Clone)]
pub struct Program {
    pub name: String,
    pub source: String,
}

pub struct Compiler {
    folder: TempDir,
    flags: Vec<String>,
}

impl Compiler {
    pub fn new(edition: u32) -> Self {
        Self::naming_runtime("suspend_runtime", edition)
    }

    pub fn naming_runtime(name: &str, edition: u32) -> Self {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let runtime = suspend_fuzz::build_runtime(folder.path(), false, false).unwrap();
        let flags = vec![
            format!("--edition={edition}"),
            format!("-L{}", folder.path().display()),
            format!("--extern={name}={}", runtime.display()),
        ];
        Self { folder, flags }
    }

    pub fn with_flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Builds a crate of procedural macros that programs can then use.
    pub fn with_macros(self, name: &str, source: &str) -> Self {
        let flags = [
            "--edition=2024",
            "--crate-type=proc-macro",
            "--extern=proc_macro",
        ]
        .map(String::from);
        let errors = suspend_fuzz::compile(self.folder.path(), name, source, &flags).unwrap();
        assert!(errors.is_empty(), "{}", rendered(&errors));
        self.with_flag(&format!("--extern={name}"))
    }

    /// Builds a library that later crates can use.
    pub fn with_library(self, name: &str, source: &str) -> Self {
        let flags = [&self.flags[..], &["--crate-type=lib".into()]].concat();
        let errors = suspend_fuzz::compile(self.folder(), name, source, &flags).unwrap();
        assert!(errors.is_empty(), "{}", rendered(&errors));
        self.with_flag(&format!("--extern={name}"))
    }

    /// Runs rustdoc on a library that has been built. Pages go to `doc` in the [folder](Self::folder).
    pub fn rustdoc(&self, name: &str, flag: &str) -> Output {
        let mut rustdoc = Command::new("rustdoc");
        rustdoc.arg(self.folder().join(format!("{name}.rs")));
        rustdoc.arg("--out-dir").arg(self.folder().join("doc"));
        rustdoc.args(&self.flags).arg(flag).output().unwrap()
    }

    pub fn flags(&self) -> &[String] {
        &self.flags
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The errors in `source`. If there are none, it is ready to [`run`](Self::run).
    pub fn errors(&self, source: &str) -> Vec<CompileError> {
        suspend_fuzz::compile(self.folder.path(), "program", source, &self.flags).unwrap()
    }

    pub fn build(&self, source: &str) {
        let errors = self.errors(source);
        assert!(errors.is_empty(), "{}", rendered(&errors));
    }

    /// Runs the program that was built last.
    pub fn run(&self, arguments: &[&str]) -> Output {
        let program = self.folder.path().join("program");
        Command::new(program).args(arguments).output().unwrap()
    }

    /// What each program prints. They are the modules of one crate, so that rustc runs once, and
    /// they share the items of its `root`.
    pub fn outputs(&self, root: &str, programs: &[Program]) -> Vec<String> {
        let (mut modules, mut arms) = (String::new(), String::new());
        for Program { name, source } in programs {
            let module = format!("{source}\npub fn run_main() {{ main() }}\n");
            fs::write(self.folder.path().join(format!("{name}.rs")), module).unwrap();
            modules += &format!("mod {name};\n");
            arms += &format!("{name:?} => {name}::run_main(),\n");
        }
        let chosen = "std::env::args().nth(1).unwrap().as_str()";
        self.build(&format!(
            "{root}{modules} fn main() {{ match {chosen} {{ {arms} _ => unreachable!() }} }}"
        ));
        let output = |Program { name, .. }: &Program| stdout(name, self.run(&[name]));
        programs.iter().map(output).collect()
    }
}

/// What a program that has to succeed printed.
pub fn stdout(name: &str, output: Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{name}: {}\n{stderr}",
        output.status
    );
    String::from_utf8(output.stdout).unwrap()
}

pub fn rendered(errors: &[CompileError]) -> String {
    errors.iter().map(|error| &*error.rendered).collect()
}
