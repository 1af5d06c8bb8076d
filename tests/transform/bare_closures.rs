//! Closures that suspend and are written without `suspending!`, and plain closures as blocks.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use suspend_runtime::{Block, prelude::*};

use crate::echo;

type Log = RefCell<Vec<&'static str>>;

struct Noisy<'a>(&'static str, &'a Log);

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.1.borrow_mut().push(self.0);
    }
}

struct Pair<'a> {
    left: Noisy<'a>,
    right: Noisy<'a>,
}

fn pair(log: &Log) -> Pair<'_> {
    let (left, right) = (Noisy("left", log), Noisy("right", log));
    Pair { left, right }
}

#[suspend]
fn apply<T>(op: Suspending<impl FnOnce(&str) -> T>) -> T {
    op("four").suspend
}

#[suspend]
fn count(words: &[&str]) -> usize {
    delay(Duration::from_millis(1)).suspend;
    words.iter().map(|word| word.len()).sum()
}

#[test]
#[suspend(blocking)]
fn children_borrow_in_parallel() {
    let words = ["borrowed", "by", "parallel", "children"];
    let total = coroutine_scope(|scope| {
        let (left, right) = words.split_at(2);
        let parallel = scope.with(Dispatchers::Default);
        let other = parallel.spawn(move || count(left).suspend);
        count(right).suspend + other.wait().suspend
    })
    .suspend;
    assert_eq!(total, 26);
}

#[test]
#[suspend(blocking)]
fn any_suspension_makes_a_closure_suspend() {
    let lengths = [
        apply(|text| echo(text).suspend.len()).suspend,
        apply(|text| async { text.len() }.await).suspend,
        apply(|text| format!("{}", echo(text).suspend).len()).suspend,
        apply(|text| vec![0_u8; echo(text.len()).suspend].len()).suspend,
        apply(|text| tokio::join!(async { text.len() }).0).suspend,
        apply(|text| tokio::select! { n = async { text.len() } => n }).suspend,
    ];
    assert_eq!(lengths, [4; 6]);
    let double = |n: u8| echo(n).suspend * 2;
    assert_eq!(double(1).suspend + double(2).suspend, 6);
}

#[test]
#[suspend(blocking)]
fn a_suspension_with_a_body_of_its_own_leaves_a_closure_plain() {
    let future = |n: u8| async move { async { n }.await };
    let closure = |n: u8| move || echo(n).suspend;
    let text = || stringify!(a.await);
    let op = closure(2);
    assert_eq!((future(1).await, op().suspend, text()), (1, 2, "a.await"));
}

#[test]
#[suspend(blocking)]
fn an_argument_of_a_suspending_call_follows_the_closures_in_it() {
    let job = apply(|_| GlobalScope.spawn(|| echo(1).suspend)).suspend;
    assert_eq!(job.wait().suspend, 1);
    let resumed: u8 = suspend_coroutine(|continuation| {
        GlobalScope.launch(move || continuation.resume(echo(2).suspend));
    })
    .suspend;
    assert_eq!(resumed, 2);
}

#[suspend]
fn visit<T>(visitor: &mut impl FnMut(&str) -> T) -> T {
    yield_now().suspend;
    visitor("abc")
}

#[suspend]
fn visit_dyn(visitor: &dyn Fn(&str) -> usize) -> usize {
    echo(visitor("ab")).suspend
}

#[suspend]
fn visit_plain<T>(visitor: impl FnOnce(u8) -> T) -> T {
    visitor(3)
}

#[test]
#[suspend(blocking)]
fn a_closure_around_the_macro_stays_plain() {
    let job = visit_plain(|n| GlobalScope.spawn(suspending!(move || echo(n).suspend))).suspend;
    assert_eq!(job.wait().suspend, 3);
}

#[test]
#[suspend(blocking)]
fn a_lent_closure_gets_its_signature_from_the_callee() {
    let mut seen = 0;
    visit(&mut |text| seen += text.len()).suspend;
    assert_eq!(visit_dyn(&|text| text.len() + seen).suspend, 5);
}

#[test]
#[suspend(blocking)]
fn the_blocks_of_scopes_need_no_marker() {
    let mut rows = [[2, 1], [4, 3]];
    coroutine_scope(|scope| {
        for row in &mut rows {
            scope.launch(move || row.sort());
        }
    })
    .suspend;
    assert_eq!(rows, [[1, 2], [3, 4]]);
    assert_eq!(supervisor_scope(|_| 1).suspend, 1);
    let failed = try_scope(|scope| {
        scope.launch(|| Err("stop"));
        Ok(())
    })
    .suspend;
    assert_eq!(failed, Err("stop"));
    let mut log = Vec::new();
    with_resource(&mut log, |log| log.push(1), |log, _| log.push(2)).suspend;
    assert_eq!(try_finally(|| 3, |_| log.push(4)).suspend, 3);
    assert_eq!(log, [1, 2, 4]);
}

#[suspend]
fn adder(step: u8) -> Suspending<impl Fn(u8) -> u8 + use<>> {
    move |n| echo(n).suspend + step
}

#[suspend]
fn start(op: Suspending<impl FnOnce(u8) -> u8 + Send + 'static>) -> Deferred<u8> {
    GlobalScope.spawn(move || op(1).suspend)
}

#[test]
#[suspend(blocking)]
fn the_function_around_it_need_not_suspend() {
    assert_eq!(start(adder(2).suspend).suspend.wait().suspend, 3);
}

#[test]
#[suspend(blocking)]
fn it_may_stand_in_a_macro_that_does_not_suspend() {
    let ops: Vec<Suspending<dyn Fn() -> u8>> = vec![suspending_dyn!(|| echo(1).suspend)];
    assert_eq!(run_blocking(|| ops[0]().suspend), 1);
    debug_assert!(run_blocking(|| echo(true).suspend));
}

#[test]
#[suspend(blocking)]
fn move_takes_the_fields_that_a_plain_closure_would() {
    let log = &Log::default();
    {
        let native = pair(log);
        non_cancellable(move || drop(echo(native.right).suspend)).suspend;
        log.borrow_mut().push("after");
    }
    assert_eq!(log.take(), ["right", "after", "left"]);
    {
        let kept: Pair = pair(log);
        yield_now().suspend;
        non_cancellable(move || echo(kept.left.0).suspend).suspend;
        non_cancellable(move || echo(&kept.right).suspend.0).suspend;
        log.borrow_mut().push("after");
    }
    assert_eq!(log.take(), ["right", "after", "left"]);
    let whole = pair(log);
    non_cancellable(suspending!(move || drop(echo(whole.right).suspend))).suspend;
    assert_eq!(log.take(), ["right", "left"]);
}

#[test]
#[suspend(blocking)]
fn move_takes_all_of_a_pointer() {
    let shared = Arc::new((String::from("ab"), 1));
    let (own, pairs) = (shared.clone(), [(1, 2), (3, 4)]);
    let mut sum = 0;
    coroutine_scope(|scope| {
        let length = scope.spawn(move || echo(&own.0).suspend.len());
        assert_eq!(length.wait().suspend, 2);
        for pair in &pairs {
            sum += scope.spawn(move || echo(pair.0).suspend).wait().suspend;
        }
    })
    .suspend;
    let copied = shared.clone();
    sum += non_cancellable(move || echo(copied.1).suspend).suspend;
    assert_eq!((Arc::strong_count(&shared), sum), (1, 5));
}

#[deny(unused_mut, unused_braces)]
#[rustfmt::skip]
mod without_warnings {
    use super::*;

    #[suspend]
    fn start(n: u8) -> Deferred<u8> { GlobalScope.spawn(move || echo(n).suspend) }

    #[test]
    #[suspend(blocking)]
    fn a_field_is_changed_in_the_closure() {
        let mut counts = (1, 2);
        let step = start(1).suspend.wait().suspend;
        let sum = non_cancellable(move || { counts.0 += echo(step).suspend; counts.0 }).suspend;
        assert_eq!(sum, coroutine_scope(|_| { 2 }).suspend);
    }
}

#[test]
#[suspend(blocking)]
fn without_move_it_takes_what_a_method_consumes() {
    let (text, copied, boxed) = (String::from("ab"), Some(1), Some(Box::new(2)));
    let sum = non_cancellable(|| {
        yield_now().suspend;
        text.into_bytes().len() + copied.unwrap() + *boxed.expect("it is there")
    })
    .suspend;
    assert_eq!(sum, 5);
    let (mut numbers, labels) = (vec![1, 2], vec![Some("a")]);
    let (unique, shared) = (numbers.as_mut_slice(), labels.first().unwrap());
    #[allow(clippy::into_iter_on_ref)]
    let label = non_cancellable(|| {
        for number in unique.into_iter() {
            *number += echo(1).suspend;
        }
        shared.unwrap()
    })
    .suspend;
    assert_eq!((numbers, label), (vec![2, 3], "a"));
    coroutine_scope(|scope| {
        let one = scope.spawn(|| 1);
        scope.launch(|| assert_eq!(one.wait().suspend, 1));
    })
    .suspend;
}

#[suspend]
fn elsewhere<T: Send>(block: impl Block<T> + Send) -> T {
    with_context(Dispatchers::Io, block).suspend
}

#[test]
fn a_plain_closure_is_a_block() {
    let (large, shared) = ([7_u64; 32], Rc::new(1));
    assert_eq!(run_blocking(|| *shared), 1);
    run_blocking(suspending!(|| {
        assert_eq!(elsewhere(move || large[31]).suspend, 7);
        assert_eq!(with_timeout(Duration::MAX, || *shared).suspend, Ok(1));
        assert!(catching(|| panic!("caught")).suspend.is_err());
    }));
}

#[test]
#[suspend(blocking)]
fn a_plain_block_drops_its_captures_once_whether_or_not_it_runs() {
    let log = &Log::default();
    coroutine_scope(|scope| {
        let (ran, cancelled) = (Noisy("ran", log), Noisy("cancelled", log));
        scope.local().launch(|| drop(ran)).join().suspend;
        scope.local().launch(|| drop(cancelled)).cancel();
    })
    .suspend;
    assert_eq!(log.take(), ["ran", "cancelled"]);
}

/// The bound on a block reaches a suspending closure before its body is checked.
#[test]
#[suspend(blocking)]
fn the_result_of_a_block_is_coerced_to_the_expected_type() {
    let failed = try_scope::<(), Box<dyn std::error::Error + Send>>(|scope| {
        scope.launch(suspending!(|| Err(Box::new(std::fmt::Error))));
        scope.launch(|| Err(Box::new(echo(std::fmt::Error).suspend)));
        Ok(())
    })
    .suspend;
    assert!(failed.is_err());
}

#[test]
#[suspend(blocking)]
fn a_borrow_ends_with_the_closure_that_took_it() {
    let (sender, mut inbox) = tokio::sync::mpsc::unbounded_channel();
    sender.send(7).unwrap();
    let next = inbox.recv();
    let first = non_cancellable(move || next.await).suspend;
    assert_eq!((first, inbox.try_recv().ok()), (Some(7), None));
}
