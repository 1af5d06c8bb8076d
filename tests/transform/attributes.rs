//! Attributes, options and names.

use std::time::Duration;

use suspend_runtime::{prelude::*, virtual_time};

use crate::echo;

#[test]
#[cfg_attr(miri, ignore = "the transform switches stacks")]
fn attributes_and_docs_stay_on_the_function() {
    let source = "/// Before.
        #[suspend]
        #[inline]
        /// After.
        pub(crate) fn f() { #![allow(unused)] g().suspend; h().suspend; }";
    let expansion = suspend_transform::expand(source).unwrap();
    let (head, _) = expansion.split_once("pub(crate) fn f").unwrap();
    for attribute in ["/// Before.", "#[inline]", "/// After.", "#[allow(unused)]"] {
        assert_eq!(head.matches(attribute).count(), 1, "{attribute} in {head}");
    }
}

#[suspend(blocking)]
#[test]
#[should_panic = "after the resume"]
fn test_attributes_may_follow() {
    yield_now().suspend;
    panic!("after the resume");
}

#[test]
#[suspend(blocking)]
fn a_test_may_return_a_result() -> Result<(), std::num::ParseIntError> {
    assert_eq!(echo("7").suspend.parse::<u8>()?, 7);
    Ok(())
}

#[test]
fn a_blocking_function_is_an_ordinary_one() {
    #[suspend(blocking)]
    fn first<T>(items: &[T]) -> &T {
        &echo(items).suspend[0]
    }
    let pointer: fn(&[u8]) -> &u8 = first;
    assert_eq!(pointer(&[4, 5]), &4);
}

#[test]
#[suspend(blocking)]
fn locations_are_those_of_the_source() {
    let first = line!();
    yield_now().suspend;
    let location = std::panic::Location::caller();
    assert_eq!((location.file(), location.line()), (file!(), first + 2));
}

#[test]
#[suspend(blocking)]
fn raw_and_non_ascii_identifiers() {
    struct Fields {
        r#suspend: u8,
        r#type: u8,
    }
    #[suspend]
    fn r#match(r#in: u8, größe: u8) -> String {
        let 名前 = echo(r#in + größe).suspend;
        let r#loop = echo(名前 * 2).suspend;
        'ñ: loop {
            if echo(true).suspend {
                break 'ñ;
            }
        }
        format!("{in} {größe} {名前} {loop}")
    }
    let fields = Fields {
        r#suspend: 1,
        r#type: 2,
    };
    assert_eq!(r#match(fields.r#suspend, fields.r#type).suspend, "1 2 3 6");
}

#[test]
#[suspend(blocking)]
fn cfg_on_parameters_statements_fields_and_arms() {
    struct Point {
        #[cfg(test)]
        x: u8,
        #[cfg(not(test))]
        y: Missing,
    }
    #[suspend]
    fn point(#[cfg(not(test))] absent: Missing, #[cfg(test)] x: u8) -> Point {
        #[cfg(not(test))]
        let x = missing(absent).suspend;
        #[cfg(test)]
        let x = echo(x + 1).suspend;
        Point {
            #[cfg(not(test))]
            y: missing().suspend,
            #[cfg(test)]
            x: match x {
                #[cfg(not(test))]
                2 => missing().suspend,
                x => echo(x * 10).suspend,
            },
        }
    }
    assert_eq!(point(1).suspend.x, 20);
}

#[suspend(test)]
fn a_test_runs_on_virtual_time() -> Result<(), Timeout> {
    let day = Duration::from_secs(86_400);
    with_timeout(day * 2, suspending!(|| delay(day).suspend)).suspend?;
    assert_eq!(virtual_time(), day);
    Ok(())
}

#[suspend(test)]
#[should_panic = "at 0ns"]
fn a_test_that_never_suspends_has_virtual_time_too() {
    panic!("at {:?}", virtual_time());
}

#[should_panic = "after the resume"]
#[suspend(test)]
fn a_test_may_be_expected_to_panic() {
    yield_now().suspend;
    panic!("after the resume");
}

#[suspend(test)]
#[ignore = "it is here to be skipped"]
fn a_test_may_be_ignored() {
    assert!(std::env::args().any(|it| it.ends_with("ignored")));
}

#[suspend(test)]
fn a_main_that_is_no_entry_point_may_suspend() {
    struct App;
    impl App {
        #[suspend]
        fn main() -> u8 {
            echo(1).suspend
        }
    }
    assert_eq!(App::main().suspend + main().suspend, 3);
}

#[suspend]
pub fn main() -> u8 {
    echo(2).suspend
}

#[suspend(test)]
fn a_declaration_may_take_and_return_self() {
    trait Merge {
        #[suspend]
        fn new() -> Self;
        #[suspend]
        fn merge(&mut self, other: Self);
        #[suspend]
        fn numbered(self) -> (u8, Self);
    }
    impl Merge for String {
        #[suspend]
        fn new() -> Self {
            echo("a").suspend.to_owned()
        }
        #[suspend]
        fn merge(&mut self, other: Self) {
            self.push_str(echo(&other).suspend);
        }
        #[suspend]
        fn numbered(self) -> (u8, Self) {
            (1, self)
        }
    }
    #[suspend]
    fn doubled<T: Merge>() -> (u8, T) {
        let mut value = T::new().suspend;
        value.merge(T::new().suspend).suspend;
        value.numbered().suspend
    }
    assert_eq!(doubled::<String>().suspend, (1, "aa".to_owned()));
}

#[test]
fn the_body_may_be_a_fragment_of_a_macro() {
    macro_rules! function {
        ($name:ident($param:ident) $body:block) => {
            #[suspend]
            fn $name($param: u8) -> u8 $body
        };
    }
    function!(double(number) { echo(number).suspend * 2 });
    assert_eq!(run_blocking(suspending!(|| double(2).suspend)), 4);
}
