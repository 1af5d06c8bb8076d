//! `suspending!` and `suspending_dyn!`.

use std::rc::Rc;

use suspend_runtime::prelude::*;

use crate::echo;
use crate::support::Log;

#[suspend]
fn twice(op: &Suspending<impl Fn(&str) -> usize>) -> usize {
    let owned = String::from("four");
    op("a").suspend + op(&owned).suspend
}

#[suspend]
fn retry<T, E>(mut op: Suspending<impl FnMut(u32) -> Result<T, E>>) -> Result<T, E> {
    for attempt in 1..3 {
        if let Ok(value) = op(attempt).suspend {
            return Ok(value);
        }
    }
    op(3).suspend
}

#[suspend]
fn once<T>(op: Suspending<impl FnOnce() -> T>) -> T {
    yield_now().suspend;
    op().suspend
}

#[test]
#[suspend(blocking)]
fn a_fn_borrows_and_infers_its_parameter() {
    let extra = vec![1, 2];
    assert_eq!(
        twice(&suspending!(|text| echo(text).suspend.len() + extra.len())).suspend,
        9
    );
    assert_eq!(extra, [1, 2]);
}

#[test]
#[suspend(blocking)]
fn a_fn_mut_changes_what_it_borrows() {
    let mut seen = Vec::new();
    let result = retry(suspending!(|attempt| {
        seen.push(echo(attempt).suspend);
        if attempt < 2 {
            return Err("busy");
        }
        Ok(attempt * 10)
    }))
    .suspend;
    assert_eq!((result, seen), (Ok(20), vec![1, 2]));
}

#[test]
#[suspend(blocking)]
fn a_move_closure_keeps_its_own_state_between_calls() {
    let mut count = 0;
    let mut next = suspending!(move || {
        count += echo(1).suspend;
        count
    });
    assert_eq!((next().suspend, next().suspend, count), (1, 2, 0));
}

#[test]
#[suspend(blocking)]
fn a_fn_once_consumes_its_capture() {
    let (first, second) = (String::from("a"), String::from("b"));
    assert_eq!(
        once(suspending!(|| echo(first).suspend + "!")).suspend,
        "a!"
    );
    let local = suspending!(move |tail: &str| echo(second).suspend + tail);
    assert_eq!(local.call_once(("?",)).suspend, "b?");
}

#[test]
#[suspend(blocking)]
fn captures_are_dropped_once_whether_or_not_it_is_called() {
    let log = Log::default();
    let (called, idle) = (log.on_drop("called"), log.on_drop("idle"));
    let never = suspending!(move || drop(echo(idle).suspend));
    once(suspending!(move || drop(echo(called).suspend))).suspend;
    assert_eq!(log.take(), ["called"]);
    drop(never);
    assert_eq!(log.take(), ["idle"]);
}

#[test]
#[suspend(blocking)]
fn nested_closures_reach_every_level() {
    let mut trail = String::from("a");
    let result = once(suspending!(|| {
        let middle = echo('b').suspend;
        retry(suspending!(|attempt| {
            once(suspending!(|| trail.push(echo(middle).suspend))).suspend;
            Err::<(), _>(attempt)
        }))
        .suspend
    }))
    .suspend;
    assert_eq!((result, &*trail), (Err(3), "abbb"));
}

#[test]
fn outside_a_suspending_body() {
    let (mut total, step, owned) = (0, 2, Rc::new(5));
    let mut add = suspending!(|times: u32| total += echo(step).suspend * times);
    run_blocking(suspending!(|| {
        (add)(1).suspend;
        (add)(10).suspend;
    }));
    assert_eq!(total, 22);

    let kept = owned.clone();
    assert_eq!(run_blocking(suspending!(move || *echo(owned).suspend)), 5);
    assert_eq!(Rc::strong_count(&kept), 1);
}

#[test]
#[suspend(blocking)]
fn returned_from_a_plain_function() {
    fn adder(text: String) -> Suspending<impl Fn(&str) -> usize> {
        suspending!(move |other: &str| echo(other).suspend.len() + text.len())
    }
    assert_eq!(twice(&adder("ab".into())).suspend, 9);
}

#[test]
#[suspend(blocking)]
fn patterns_types_and_question_marks() {
    let sum = suspending!(|(a, b): (&str, &str), mut extra: u8| -> Option<u8> {
        extra += echo(a).suspend.parse::<u8>().ok()?;
        Some(extra + b.parse::<u8>().ok()?)
    });
    assert_eq!(sum(("1", "2"), 3).suspend, Some(6));
    assert_eq!(sum(("x", "2"), 3).suspend, None);
}

#[test]
#[suspend(blocking)]
fn a_named_function_as_a_closure() {
    #[suspend]
    fn length(text: &str) -> usize {
        echo(text).suspend.len()
    }
    #[suspend]
    fn minus(a: u8, b: u8) -> u8 {
        echo(a).suspend - b
    }
    assert_eq!(twice(&suspending!(length(_))).suspend, 5);
    let subtract = suspending!(minus(_, _));
    assert_eq!(subtract(5, 3).suspend, 2);
}

#[test]
#[suspend(blocking)]
fn different_closures_in_one_collection() {
    let (large, mut calls) = ([3_u32; 64], 0);
    let mut steps: Vec<Suspending<dyn FnMut(u32) -> u32>> = vec![
        suspending_dyn!(suspending!(|n: u32| n + 1)),
        suspending_dyn!(suspending!(move |n: u32| echo(n).suspend * large[63])),
        suspending_dyn!(suspending!(|n: u32| {
            calls += echo(1).suspend;
            n
        })),
    ];
    let mut value = 1;
    for step in &mut steps {
        value = step(value).suspend;
    }
    drop(steps);
    assert_eq!((value, calls), (6, 1));
}

#[test]
fn two_threads_call_one_closure_that_captures_through_a_macro() {
    let word = String::from("shared");
    macro_rules! first {
        () => {
            word.chars().next()
        };
    }
    let op = &suspending!(|| -> Option<char> {
        echo(()).suspend;
        first!()
    });
    let call = || run_blocking(suspending!(|| (op)().suspend));
    std::thread::scope(|threads| {
        let other = threads.spawn(call);
        assert_eq!([call(), other.join().unwrap()], [Some('s'); 2]);
    });
}

#[test]
#[suspend(blocking)]
fn a_child_sees_the_loop_reference_of_its_own_turn() {
    let (log, names) = (Log::default(), vec![String::from("x"), String::from("y")]);
    coroutine_scope(suspending!(|scope| {
        for name in &names {
            scope.launch(suspending!(|| log.add(name.to_uppercase())));
        }
    }))
    .suspend;
    assert_eq!(log.take(), ["X", "Y"]);
}

#[suspend]
fn double(numbers: &mut [u8]) {
    for number in numbers {
        *number = echo(*number * 2).suspend;
    }
}

#[suspend]
fn add_one_to_each(numbers: &mut [u8]) {
    coroutine_scope(|scope| {
        for number in numbers {
            scope.launch(move || *number += 1);
        }
    })
    .suspend
}

#[suspend(test)]
fn a_closure_without_move_may_give_away_a_unique_reference() {
    let mut numbers = [2, 1, 3, 5, 4];
    let (left, right) = numbers.split_at_mut(2);
    coroutine_scope(|scope| {
        scope.launch(move || double(left).suspend);
        add_one_to_each(right).suspend
    })
    .suspend;
    let (left, right) = numbers.split_at_mut(2);
    std::thread::scope(|scope| _ = scope.spawn(move || left.sort()));
    coroutine_scope(|scope| _ = scope.launch(move || right.sort())).suspend;
    assert_eq!(numbers, [2, 4, 4, 5, 6]);
}
