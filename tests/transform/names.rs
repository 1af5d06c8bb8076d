//! Names that imports, items and macros declare beside locals that live across a suspension.

use suspend_runtime::prelude::*;

use crate::echo;

macro_rules! some {
    ($name:ident) => {
        Some($name)
    };
}

macro_rules! twice {
    ($list:expr, $value:expr) => {
        $list.push($value);
        $list.push($value);
    };
}

#[suspend(test)]
fn a_macro_in_a_pattern_shadows_a_kept_local() {
    let text = String::from("outer");
    let kept = &text;
    yield_now().suspend;
    if let some!(text) = Some(String::from("inner")) {
        assert_eq!(text.into_bytes(), b"inner");
    }
    yield_now().suspend;
    assert_eq!(kept, "outer");
}

#[suspend(test)]
#[allow(non_camel_case_types)]
fn a_tuple_struct_hides_a_kept_local() {
    let unit = String::from("outer");
    yield_now().suspend;
    let inner = {
        struct unit(u8);
        unit(7).0
    };
    assert_eq!((echo(inner).suspend, &*unit), (7, "outer"));
}

#[suspend]
fn repeated<T: Clone>(value: &T, json: &mut Vec<T>) -> usize {
    let mut list = Vec::new();
    yield_now().suspend;
    if json.is_empty() {
        use serde_json::json;
        use std::cmp::Ordering::*;
        twice!(json, value.clone());
        assert_eq!((json.len().cmp(&2), json!(2)), (Equal, 2.into()));
    }
    let mut add = || {
        twice!(list, value);
        list.len()
    };
    let count = add();
    twice!(list, value);
    count + list.len() + json.len()
}

#[suspend(test)]
fn macros_and_imports_that_hide_nothing_are_accepted() {
    assert_eq!(repeated(&"a", &mut Vec::new()).suspend, 8);
}
