//! What can become of a case.

use std::fmt;

use crate::rustc::CompileError;

#[derive(Clone, Debug)]
pub enum Verdict {
    /// Both builds gave the same trace in this many trials.
    Same { trials: usize },
    /// The build under test ran alone through this many trials, with no sign of undefined behaviour.
    Clean { trials: usize },
    /// The build under test never ends, as may follow from a random guess.
    Endless,
    /// Neither build of a mutant compiles. Unless the build under test has an error about
    /// `ownership`, something else stopped it before rustc checked its borrows.
    Rejected { ownership: bool },
    /// The plain build is not what the generator meant: it fails, or is of a mutant and compiles.
    Invalid(CompileError),
    /// Only the build under test does not compile.
    Refused(CompileError),
    /// The build under test misbehaves in `trial`, which is a Rust expression.
    Wrong {
        fault: Fault,
        trial: String,
        /// What the program, the sanitizer, Miri or rustc had to say.
        details: String,
    },
}

impl Verdict {
    pub fn name(&self) -> &'static str {
        match self {
            Verdict::Same { .. } => "same",
            Verdict::Clean { .. } => "clean",
            Verdict::Endless => "endless",
            Verdict::Rejected { .. } => "rejected",
            Verdict::Invalid(_) => "invalid",
            Verdict::Refused(_) => "refused",
            Verdict::Wrong { .. } => "wrong",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Invalid(error) | Verdict::Refused(error) => {
                write!(out, "{}: {}", self.name(), error.summary)
            }
            Verdict::Wrong { fault, .. } => write!(out, "WRONG: {fault}"),
            _ => out.write_str(self.name()),
        }
    }
}

/// How a build misbehaves.
#[derive(Clone, Debug)]
pub enum Fault {
    Differs(String),
    Crashes(String),
    Hangs,
    /// It compiles, though plain Rust gives this error.
    Compiles(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Fault::Differs(difference) => write!(out, "differs at {difference}"),
            Fault::Crashes(status) => write!(out, "crashes with {status}"),
            Fault::Hangs => write!(out, "hangs"),
            Fault::Compiles(error) => write!(out, "compiles in spite of {error}"),
        }
    }
}
