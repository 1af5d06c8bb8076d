//! Keeps `docs/refusals.md` true.
//!
//! The page's first block is in scope for the others. A `compile_fail` block has to fail with the text
//! after its `// error:`, at the code on that line if there is any. The block that follows has to run.
//! In a table of refusals, the code in the first column has to fail with the text in the second.

use suspend_fuzz::CompileError;

use crate::compiler::{Compiler, Program, rendered};

const PAGE: &str = include_str!("../../docs/refusals.md");

struct Refusal {
    /// The line of the page at which it starts.
    line: usize,
    refused: String,
    rewrite: String,
}

/// The line, the tags and the code of each fenced block.
fn blocks() -> impl Iterator<Item = (usize, &'static str, &'static str)> {
    let fences: Vec<_> = PAGE.split("```").collect();
    (1..fences.len()).step_by(2).map(move |index| {
        let (tags, code) = fences[index].split_once('\n').unwrap();
        (
            fences[..index].concat().matches('\n').count() + 1,
            tags,
            code,
        )
    })
}

fn program(code: &str) -> String {
    let (_, _, shared) = blocks().next().unwrap();
    if code.contains("fn main") {
        format!("{shared}{code}")
    } else {
        format!("{shared}#[suspend(blocking)]\nfn main() {{\n{code}}}\n")
    }
}

fn refusals() -> Vec<Refusal> {
    let blocks: Vec<_> = blocks().skip(1).collect();
    let refusal = |pair: &[(usize, &str, &str)]| match *pair {
        [(line, "rust,compile_fail", refused), (_, "rust", rewrite)] => Refusal {
            line,
            refused: program(refused),
            rewrite: program(rewrite),
        },
        _ => panic!("line {}: expected a refusal and its rewrite", pair[0].0),
    };
    blocks.chunks(2).map(refusal).collect()
}

#[test]
fn each_refusal_gives_its_error() {
    let compiler = Compiler::new(2024).with_flag("--emit=metadata");
    let mut surprises = String::new();
    for Refusal { line, refused, .. } in refusals() {
        let (before, after) = refused.split_once("// error: ").unwrap();
        let (text, after) = after.split_once('\n').unwrap();
        // Without the comment, since rustc quotes the line.
        let errors = compiler.errors(&format!("{before}\n{after}"));
        let marked = (!before.ends_with('\n')).then(|| before.lines().count());
        let is_stated = |error: &CompileError| {
            error.rendered.contains(text) && (marked.is_none() || error.line == marked)
        };
        if !errors.iter().any(is_stated) {
            let errors = rendered(&errors);
            surprises += &format!("== docs/refusals.md:{line}: expected `{text}`\n{errors}");
        }
    }
    assert!(surprises.is_empty(), "{surprises}");
}

/// The line, the code and the error of each row in a table of refusals.
fn rows() -> impl Iterator<Item = (usize, String, &'static str)> {
    let mut in_table = false;
    PAGE.lines().zip(1..).filter_map(move |(row, line)| {
        in_table = row.starts_with("| Refused |") || in_table && row.starts_with('|');
        let (code, rest) = row
            .strip_prefix("| `")
            .filter(|_| in_table)?
            .split_once("` | ")
            .unwrap();
        let (error, _) = rest.split_once(" | ").unwrap();
        let error = error.trim_matches('`').trim();
        Some((line, code.replace("\\|", "|"), error))
    })
}

#[test]
fn each_row_gives_its_error() {
    let compiler = Compiler::new(2024).with_flag("--emit=metadata");
    let mut surprises = String::new();
    assert!(rows().next().is_some());
    for (line, code, text) in rows() {
        let errors = rendered(&compiler.errors(&program(&code)));
        if !errors.contains(text) {
            surprises += &format!("== docs/refusals.md:{line}: expected `{text}`\n{errors}");
        }
    }
    assert!(surprises.is_empty(), "{surprises}");
}

#[test]
fn each_rewrite_runs() {
    let rewrite = |Refusal { line, rewrite, .. }| {
        assert!(rewrite.contains("assert"), "line {line} asserts nothing");
        Program {
            name: format!("line_{line}"),
            source: rewrite,
        }
    };
    let rewrites: Vec<_> = refusals().into_iter().map(rewrite).collect();
    Compiler::new(2024).outputs("", &rewrites);
}

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// Checks that the page states `limit` and `error`, and that the error starts just past the limit.
fn check_limit(limit: usize, error: &str, code: impl Fn(usize) -> String) {
    assert!(PAGE.contains(&format!("| {limit} | `{error}` |")));
    let compiler = Compiler::new(2024).with_flag("--emit=metadata");
    compiler.build(&program(&code(limit)));
    let errors = rendered(&compiler.errors(&program(&code(limit + 1))));
    assert!(errors.contains(error), "{errors}");
}

fn parameters(count: usize) -> String {
    list(count, ", ", |index| format!("p{index}: u8"))
}

#[test]
fn limit_on_parameters() {
    check_limit(24, "takes at most 24 parameters", |count| {
        format!(
            "#[suspend] fn f({}) {{ echo(p0).suspend; }}",
            parameters(count)
        )
    });
}

#[test]
fn limit_on_parameters_of_a_closure() {
    check_limit(12, "takes at most 12 parameters", |count| {
        format!("suspending!(|{}| echo(p0).suspend);", parameters(count))
    });
}

#[test]
fn limit_on_depth() {
    check_limit(600, "nested up to 600 deep", |depth| {
        let sum = list(depth, " + ", |_| "n".into());
        format!("let n = 1_u64; yield_now().suspend; let sum = {sum};")
    });
}

#[test]
fn limit_on_alternatives() {
    check_limit(256, "at most 256 alternatives", |count| {
        let pattern = list(count, " | ", |index| format!("({index}, text)"));
        format!(
            "let local = (0, String::new());
             yield_now().suspend;
             match local {{ {pattern} if echo(true).suspend => drop(text), _ => {{}} }}"
        )
    });
}

#[test]
fn limit_on_the_size_of_a_frame() {
    let code = "let large = [0_u8; 1 << 32]; echo(&large).suspend;";
    let errors = rendered(&Compiler::new(2024).errors(&program(code)));
    let error = "a frame is limited to 4 GiB";
    assert!(PAGE.contains(error) && errors.contains(error), "{errors}");
}

#[test]
fn blocks_and_closures_nest_deeply() {
    let blocks = (0..64).fold("echo(1).suspend".to_owned(), |inner, depth| {
        format!("{{ let v{depth} = pair(); let n = {inner}; n + v{depth}.left.len() }}")
    });
    let closures = (0..8).fold("echo(1).suspend".to_owned(), |inner, _| {
        format!("{{ let op = suspending!(|| {inner}); op().suspend + 1 }}")
    });
    let source = program(&format!("assert_eq!(({blocks}, {closures}), (257, 9));"));
    let name = "nested".to_owned();
    Compiler::new(2024).outputs("", &[Program { name, source }]);
}
