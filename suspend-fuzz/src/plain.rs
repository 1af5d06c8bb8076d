//! Turns a program that uses `#[suspend]` into the same program as ordinary Rust.

/// How a program imports the attribute, and the one way in which it suspends.
pub const IMPORT: &str = "use suspend_runtime::{suspend, yield_now};";

/// How a program imports suspending closures.
pub const CLOSURE_IMPORT: &str = "use suspend_runtime::{Suspending, suspending};";

/// The same program as ordinary Rust, with each line where it was.
pub fn plain(source: &str) -> String {
    let mut pieces = source.split(".suspend");
    let mut unmarked = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if piece.starts_with(|letter: char| letter.is_alphanumeric() || letter == '_') {
            unmarked += ".suspend";
        }
        unmarked += piece;
    }
    let unmarked = unmarked
        .replace(IMPORT, "fn yield_now() {}")
        .replace(CLOSURE_IMPORT, "type Suspending<S> = S;");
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
        .replace("suspending!(", "(")
        .replace(".await", ".block()")
}
