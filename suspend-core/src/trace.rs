//! Logical stacks: the suspended calls of a coroutine, as text.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::panic::Location;

/// A suspending function, and the call at which it is waiting.
///
/// ```
/// # use suspend_runtime::{debug::logical_stack, prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let (frames, line) = (logical_stack().suspend, line!());
/// assert!(frames[0].function().ends_with("main"));
/// assert_eq!(frames[0].location().line(), line);
/// # }
/// ```
#[derive(Clone, Copy)]
pub struct StackFrame {
    pub(crate) type_name: fn() -> &'static str,
    pub(crate) location: &'static Location<'static>,
}

impl StackFrame {
    /// The path of the function, or of the one around a suspending closure.
    ///
    /// ```
    /// # use suspend_runtime::{debug::*, prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert!(logical_stack().suspend[0].function().ends_with("main"));
    /// # }
    /// ```
    pub fn function(&self) -> &'static str {
        let name = (self.type_name)();
        // The frame of a closure runs an adapter, which has the user's code among its type arguments.
        let is_adapter = name.starts_with(concat!("<", env!("CARGO_CRATE_NAME"), "::"));
        let code = type_arguments(name).find(|argument| is_adapter && argument.ends_with(CLOSURE));
        code.unwrap_or(name).trim_end_matches(CLOSURE)
    }

    /// The file, line and column of the call.
    ///
    /// ```
    /// # use suspend_runtime::{debug::*, prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(logical_stack().suspend[0].location().file(), file!());
    /// # }
    /// ```
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }
}

const CLOSURE: &str = "::{{closure}}";

/// Splits `<Type<A, B> as Trait>::method` at the commas between `A` and `B`.
fn type_arguments(name: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut previous) = (0, ' ');
    let is_separator = move |letter| {
        match letter {
            '<' | '(' | '[' => depth += 1,
            '>' if previous == '-' => {}
            '>' | ')' | ']' => depth -= 1,
            _ => {}
        }
        previous = letter;
        letter == ',' && depth == 2
    };
    name.split(is_separator).map(str::trim)
}

impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.function(), self.location)
    }
}

impl fmt::Debug for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What a panic has passed on its way up, innermost first.
#[derive(Default)]
pub(crate) struct Trace {
    entries: Vec<TraceEntry>,
    omitted: usize,
}

pub enum TraceEntry {
    Frame(StackFrame),
    /// The end of a coroutine's frames.
    Coroutine {
        name: Option<String>,
        site: &'static Location<'static>,
    },
}

impl Trace {
    const LIMIT: usize = 64;

    pub fn extend(&mut self, mut entries: Vec<TraceEntry>) {
        let kept = entries.len().min(Self::LIMIT - self.entries.len());
        self.omitted += entries.len() - kept;
        self.entries.extend(entries.drain(..kept));
    }

    /// Whether the panic has passed a suspended call or a second coroutine, which no native
    /// backtrace shows.
    pub fn has_callers(&self) -> bool {
        matches!(*self.entries, [TraceEntry::Frame(_)] | [_, _, ..])
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for entry in &self.entries {
            match entry {
                TraceEntry::Frame(frame) => write!(f, "\n    at {frame}")?,
                TraceEntry::Coroutine {
                    name: Some(name),
                    site,
                } => {
                    write!(f, "\n  in coroutine '{name}', started at {site}")?;
                }
                TraceEntry::Coroutine { name: None, site } => {
                    write!(f, "\n  in a coroutine started at {site}")?;
                }
            }
        }
        if self.omitted > 0 {
            write!(f, "\n  and {} more", self.omitted)?;
        }
        Ok(())
    }
}
