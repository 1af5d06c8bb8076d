//! Keeps `docs/refusals.md` true.
//!
//! The page's block is in scope for each row. In a table of refusals, the code in the first column has
//! to fail with the text in the second. If the third starts with "Write `new` for `old`", the code has
//! to run after that change.

use crate::compiler::{Compiler, Program, rendered};

const PAGE: &str = include_str!("../../docs/refusals.md");

fn program(code: &str) -> String {
    let shared = PAGE.split("```").nth(1).unwrap().trim_start_matches("rust");
    format!("{shared}#[suspend(blocking)]\nfn main() {{\n{code}}}\n")
}

/// The line and the cells of each row in a table of refusals.
fn rows() -> impl Iterator<Item = (usize, Vec<String>)> {
    let mut in_table = false;
    PAGE.lines().zip(1..).filter_map(move |(row, line)| {
        in_table = row.starts_with("| Refused |") || in_table && row.starts_with('|');
        let cells = row[usize::from(in_table)..]
            .split(" | ")
            .map(|it| it.replace("\\|", "|"));
        (in_table && row.starts_with("| `")).then(|| (line, cells.collect()))
    })
}

fn unquoted(cell: &str) -> &str {
    cell.trim().trim_matches('`').trim()
}

#[test]
fn each_row_gives_its_error() {
    let compiler = Compiler::new(2024).with_flag("--emit=metadata");
    let mut surprises = String::new();
    assert!(rows().next().is_some());
    for (line, cells) in rows() {
        let (code, text) = (unquoted(&cells[0]), unquoted(&cells[1]));
        let errors = rendered(&compiler.errors(&program(code)));
        if !errors.contains(text) {
            surprises += &format!("== docs/refusals.md:{line}: expected `{text}`\n{errors}");
        }
    }
    assert!(surprises.is_empty(), "{surprises}");
}

#[test]
fn each_rewrite_runs() {
    let rewrite = |(line, cells): (usize, Vec<String>)| {
        let ["Write ", new, " for ", old, ..] = Vec::from_iter(cells[2].split('`'))[..] else {
            return None;
        };
        let code = unquoted(&cells[0]);
        code.contains(old).then(|| Program {
            name: format!("line_{line}"),
            source: program(&code.replace(old, new)),
        })
    };
    let rewrites: Vec<_> = rows().filter_map(rewrite).collect();
    assert!(!rewrites.is_empty());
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
