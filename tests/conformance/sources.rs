//! What a crate's edition, line endings, dependency names and panic strategy change.

use crate::compiler::{Compiler, rendered, stdout};

fn output(compiler: &Compiler, source: &str) -> String {
    compiler.build(source);
    stdout("the program", compiler.run(&[]))
}

/// The macro tells the edition from how rustc prints `gen (..)`. If that stops working, one of these
/// orders is taken for the other.
#[test]
fn temporaries_are_dropped_by_the_rules_of_the_edition() {
    let source = include_str!("programs/editions.rs");
    let before_2024 = "else scrutinee local tail ";
    for (edition, order) in [
        (2018, before_2024),
        (2021, before_2024),
        (2024, "scrutinee else tail local "),
    ] {
        assert_eq!(output(&Compiler::new(edition), source), order, "{edition}");
    }
}

#[test]
fn edition_2018_keeps_its_own_meanings() {
    let source = include_str!("programs/edition_2018.rs");
    assert_eq!(output(&Compiler::new(2018), source), "3 {gen} ");
}

#[test]
fn a_closure_that_captures_more_than_its_fields_is_refused() {
    let source = "#[suspend_runtime::suspend(blocking)]
        fn main() {
            let pair = (String::new(), String::new());
            suspend_runtime::yield_now().suspend;
            let first = move || pair.0.len();
            suspend_runtime::yield_now().suspend;
        }";
    Compiler::new(2021).build(source);
    let errors = rendered(&Compiler::new(2018).errors(source));
    assert!(errors.contains("E0382"), "{errors}");
}

#[test]
fn crlf_line_endings_change_nothing() {
    let source = include_str!("programs/line_endings.rs").replace('\n', "\r\n");
    assert_eq!(
        output(&Compiler::new(2024), &source),
        "\"one\\ntwo 2\" at line 13\nassertion failed: echo(count) > 2\n"
    );
}

#[test]
fn cancellation_needs_no_unwinding() {
    let compiler = Compiler::new(2024).with_flag("-Cpanic=abort");
    assert_eq!(
        output(&compiler, include_str!("programs/panic_abort.rs")),
        "inner outer cancelled inner outer timed out "
    );
}

#[test]
fn the_runtime_may_have_another_name() {
    let source = "mod library { pub use ::renamed as runtime; }
        use library::runtime::{suspend, suspending, yield_now};

        #[suspend(crate = library::runtime)]
        fn one(#[cfg(test)] absent: u8) -> u8 {
            yield_now().suspend;
            async { 1 }.await
        }

        #[suspend(blocking, crate = ::renamed)]
        fn main() {
            let two = suspending!(|| one().suspend + one().suspend);
            print!(\"{} \", two().suspend);
            outside();
        }

        fn outside() {
            print!(\"{}\", renamed::run_blocking(suspending!(one())));
        }";
    assert_eq!(
        output(&Compiler::naming_runtime("renamed", 2024), source),
        "2 1"
    );
}

#[test]
fn of_a_macro_that_changes_one_expansion_runs_and_both_are_checked() {
    let macros = r#"
        use std::sync::atomic::{AtomicBool, Ordering};
        static SECOND: AtomicBool = AtomicBool::new(false);

        /// The first of two groups, and the next time the other.
        #[proc_macro]
        pub fn alternate(groups: proc_macro::TokenStream) -> proc_macro::TokenStream {
            let index = SECOND.fetch_xor(true, Ordering::Relaxed).into();
            groups.into_iter().nth(index).into_iter().collect()
        }"#;
    let compiler = Compiler::new(2024).with_macros("macros", macros);
    let program = |groups: &str| {
        format!(
            "#[suspend_runtime::suspend(blocking)]
            fn main() {{
                let text = String::from(\"ab\");
                suspend_runtime::yield_now().suspend;
                let length = macros::alternate!({groups});
                suspend_runtime::yield_now().suspend;
                print!(\"{{length}} {{text}}\");
            }}"
        )
    };
    assert_eq!(output(&compiler, &program("(text.len()) (0)")), "2 ab");
    for groups in ["(text) (0)", "(0) (text)"] {
        let errors = rendered(&compiler.errors(&program(groups)));
        assert!(errors.contains("move"), "{groups}: {errors}");
    }
}

#[test]
fn a_closure_that_moves_more_than_its_field_is_refused() {
    let program = |field| {
        format!(
            "#[suspend_runtime::suspend(blocking)]
            fn main() {{
                let pair = ({field}, String::new());
                let take = || drop(pair.0);
                take();
                suspend_runtime::yield_now().suspend;
            }}"
        )
    };
    Compiler::new(2021).build(&program("String::new()"));
    let old = Compiler::new(2018);
    old.build(&program("1"));
    let errors = rendered(&old.errors(&program("String::new()")));
    assert!(errors.contains("value moved into closure here"), "{errors}");
}
