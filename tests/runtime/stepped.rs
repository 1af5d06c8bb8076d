//! Coroutines that are resumed by hand.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::thread;

use suspend_runtime::Step::{Returned, Yielded};
use suspend_runtime::intrinsics::catching_any;
use suspend_runtime::prelude::*;
use suspend_runtime::{SendSequence, SendStepped, Status, send_sequence};

use crate::support::*;

static_assertions::assert_not_impl_any!(Stepped<'static>: Send, Sync);
static_assertions::assert_impl_all!(SendStepped<'static>: Send, Sync);
static_assertions::assert_impl_all!(SendSequence<'static, u8>: Send, Sync);

#[test]
fn values_pass_both_ways_through_recursion_and_dyn() {
    trait Node {
        #[suspend]
        fn fill(&self, co: &Yielder<String, u8>) -> String;
    }
    impl Node for u8 {
        #[suspend]
        fn fill(&self, co: &Yielder<String, u8>) -> String {
            co.yield_value(*self).suspend
        }
    }
    impl Node for (&dyn Node, &dyn Node) {
        #[suspend]
        fn fill(&self, co: &Yielder<String, u8>) -> String {
            self.0.fill(co).suspend + &self.1.fill(co).suspend
        }
    }
    let inner: (&dyn Node, &dyn Node) = (&1, &2);
    let tree: (&dyn Node, &dyn Node) = (&inner, &3);
    let mut filler = Stepped::new(suspending!(
        |co, first: String| first + &tree.fill(co).suspend
    ));
    assert_eq!(filler.status(), Status::New);
    for (input, hole) in [("a", 1), ("b", 2), ("c", 3)] {
        assert_eq!(filler.resume(input.into()), Yielded(hole));
        assert_eq!(filler.status(), Status::Suspended);
    }
    assert_eq!(filler.resume("d".into()), Returned("abcd".into()));
    assert_eq!(filler.status(), Status::Returned);
    assert!(panic_of(|| filler.resume("e".into())).contains("after its end"));
}

#[test]
fn values_may_be_large_and_aligned() {
    #[derive(Debug, PartialEq)]
    #[repr(align(256))]
    struct Wide([u64; 40]);
    let mut echo = Stepped::new(suspending!(|co, first: Wide| co.yield_value(first).suspend));
    assert_eq!(echo.resume(Wide([1; 40])), Yielded(Wide([1; 40])));
    assert_eq!(echo.resume(Wide([2; 40])), Returned(Wide([2; 40])));
}

#[test]
fn each_step_sees_only_its_own_borrow() {
    let mut appender = Stepped::<BorrowedMut<String>, usize>::borrowing(suspending!(|co| {
        for letter in 'a'.. {
            co.with(|text| text.push(letter));
            co.yield_value(co.with(|text| text.len())).suspend;
        }
    }));
    for (start, end) in [("", "a"), ("xy", "xyb"), ("z", "zc")] {
        let mut text = Box::new(String::from(start));
        assert_eq!(appender.resume(&mut text), Yielded(end.len()));
        assert_eq!(*text, end);
    }
}

#[test]
fn a_shared_borrow_can_be_narrowed_for_the_rest_of_its_step() {
    let mut reader = Stepped::<Borrowed<str>, String>::borrowing(suspending!(|co| loop {
        co.with(|text| *text = text.trim());
        co.yield_value(co.with(|text| text.to_owned())).suspend;
    }));
    assert_eq!(reader.resume(&String::from(" a ")), Yielded("a".into()));
    assert_eq!(reader.resume(&String::from("b  ")), Yielded("b".into()));
}

#[test]
fn a_coroutine_lends_its_input_to_one_that_it_resumes() {
    type Script<'a> = Stepped<'a, BorrowedMut<Vec<u8>>>;
    let mut outer = Script::borrowing(suspending!(|co| {
        let offset = Box::new(10);
        let mut inner = Script::borrowing(suspending!(|own| {
            for number in 0.. {
                own.with(|log| log.push(*offset + number));
                assert_eq!(co.try_with(|_| ()), None);
                own.yield_value(()).suspend;
            }
        }));
        loop {
            co.with(|log| inner.resume(log));
            co.with(|log| log.push(0));
            co.yield_value(()).suspend;
        }
    }));
    let mut log = Vec::new();
    outer.resume(&mut log);
    outer.resume(&mut log);
    assert_eq!(log, [10, 0, 11, 0]);
}

#[test]
fn the_input_cannot_be_borrowed_twice_and_survives_a_panic() {
    let mut nested = Stepped::<BorrowedMut<u8>, (), String>::borrowing(suspending!(|co| {
        let twice = catching(|| co.with(|a| co.with(|b| std::mem::swap(a, b)))).suspend;
        co.with(|number| *number += 1);
        twice.unwrap_err().message().to_owned()
    }));
    let mut number = 0;
    assert!(matches!(nested.resume(&mut number), Returned(it) if it.contains("another `with`")));
    assert_eq!(number, 1);
}

#[test]
fn another_thread_does_not_get_the_input() {
    let mut sharer = Stepped::borrowing(suspending!(|co: &Yielder<BorrowedMut<u32>>| {
        let add = || co.try_with(|sum| *sum += 1);
        thread::scope(|scope| {
            let other = scope.spawn(add);
            (add(), other.join().unwrap())
        })
    }));
    let mut sum = 0;
    assert_eq!(sharer.resume(&mut sum), Returned((Some(()), None)));
    assert_eq!(sum, 1);
}

#[test]
fn a_drop_runs_destructors_and_cleanups_without_the_input() {
    let log = Log::default();
    let mut script = Stepped::<BorrowedMut<u8>, OnDrop>::borrowing(suspending!(|co| {
        let _outer = log.on_drop("outer");
        try_finally(
            || {
                let _inner = log.on_drop("inner");
                co.yield_value(log.on_drop("first")).suspend
            },
            |failure| {
                assert!(failure.unwrap().is_cancellation());
                log.add(format_args!("{:?}", co.try_with(|it| *it)));
                co.yield_value(log.on_drop("late")).suspend;
                log.add("after a yield in the cleanup");
            },
        )
        .suspend
    }));
    script.resume(&mut Box::new(1));
    drop(script);
    assert_eq!(log.take(), ["first", "inner", "None", "late", "outer"]);
}

#[test]
fn a_cleanup_may_yield_while_a_panic_is_on_its_way() {
    let mut script = Stepped::new(suspending!(|co, ()| {
        try_finally(|| quiet_panic("late"), |_| co.yield_value(1).suspend).suspend
    }));
    assert_eq!(script.resume(()), Yielded(1));
    assert_eq!(panic_of(|| script.resume(())), "late");
    assert_eq!(script.status(), Status::Failed);
}

#[test]
fn a_value_that_is_returned_during_a_drop_is_dropped() {
    let census = Census::default();
    let mut stubborn = Stepped::new(suspending!(|co, ()| {
        let refused = catching_any(|| co.yield_value(()).suspend).suspend;
        (census.value(), refused)
    }));
    stubborn.resume(());
    drop(stubborn);
    assert_eq!(census.alive(), 0);
}

#[test]
fn a_panic_of_a_cleanup_comes_out_of_the_drop() {
    let mut script = Stepped::new(suspending!(|co, ()| {
        try_finally(|| co.yield_value(()).suspend, |_| quiet_panic("cleanup")).suspend
    }));
    script.resume(());
    assert_eq!(panic_of(|| drop(script)), "cleanup");
}

#[test]
fn a_new_coroutine_is_dropped_without_running() {
    let log = Log::default();
    let guard = log.on_drop("capture");
    let script: Stepped = Stepped::new(suspending!(move |_, ()| must_not_run(guard)));
    drop(script);
    assert_eq!(log.take(), ["capture"]);
}

#[test]
fn catching_stops_a_panic_across_yields() {
    let mut script = Stepped::new(suspending!(|co, _: &str| {
        let caught = catching(|| quiet_panic(co.yield_value(None).suspend)).suspend;
        quiet_panic(co.yield_value(caught.err()).suspend)
    }));
    assert!(matches!(script.resume(""), Yielded(None)));
    assert!(matches!(script.resume("caught"), Yielded(Some(it)) if it.message() == "caught"));
    assert_eq!(panic_of(|| script.resume("raised")), "raised");
    assert!(script.is_finished());
}

#[test]
fn a_yield_from_another_coroutine_panics() {
    let mut outer = Stepped::new(suspending!(|co: &Yielder<u8, u8>, _| {
        let mut inner: Stepped<u8, u8, u8> =
            Stepped::new(suspending!(|_, n| co.yield_value(n).suspend));
        let message = panic_of(|| inner.resume(1));
        co.yield_value(2).suspend;
        message
    }));
    assert_eq!(outer.resume(0), Yielded(2));
    assert!(matches!(outer.resume(0), Returned(it) if it.contains("not another coroutine")));
}

#[test]
fn a_coroutine_that_owns_itself_cannot_resume_itself() {
    let slot = Rc::new(RefCell::new(None::<Stepped<(), (), bool>>));
    let own = slot.clone();
    let script = Stepped::new(suspending!(move |_, ()| own.try_borrow_mut().is_err()));
    let step = slot.borrow_mut().insert(script).resume(());
    assert_eq!(step, Returned(true));
}

#[test]
fn a_leaked_coroutine_is_never_entered_again() {
    static KEPT: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());
    let (log, text) = (Log::default(), String::from("borrowed"));
    let mut script = Box::new(Stepped::new(suspending!(|co, ()| {
        let _guard = log.on_drop("local");
        co.yield_value(text.len()).suspend
    })));
    assert_eq!(script.resume(()), Yielded(8));
    // It stays reachable, so that a leak checker is content.
    KEPT.store(Box::into_raw(script).cast(), Ordering::Relaxed);
    drop(text);
    run_blocking(suspending!(|| yield_now().suspend));
    assert!(log.take().is_empty());
}

#[test]
fn the_send_form_changes_thread_at_each_step() {
    #[suspend]
    fn sum(co: &Yielder<u32, u32>, depth: u32) -> Box<u32> {
        let own = *Rc::new(depth);
        let own = Box::new(own + co.yield_value(depth).suspend);
        if depth == 0 {
            own
        } else {
            Box::new(*own + *sum(co, depth - 1).suspend)
        }
    }
    let mut adder = Stepped::new_send(suspending!(|co, depth| *sum(co, depth).suspend));
    let mut step = |input| thread::scope(|it| it.spawn(|| adder.resume(input)).join().unwrap());
    let steps = [step(1), step(10), step(100)];
    assert_eq!(steps, [Yielded(1), Yielded(0), Returned(111)]);
}

#[test]
fn the_send_form_fails_at_a_yield_that_holds_an_rc() {
    #[suspend]
    fn holder(out: &SequenceScope<Counted>, census: &Census) {
        let _shared = Rc::new(census.value());
        out.yield_value(census.value()).suspend;
    }
    let census = Census::default();
    for earlier in 0..2 {
        let mut values = send_sequence(suspending!(|out| {
            out.yield_all((0..earlier).map(|_| census.value())).suspend;
            holder(out, &census).suspend
        }));
        assert_eq!(values.by_ref().take(earlier).count(), earlier);
        let message = panic_of(|| values.next());
        assert!(message.contains("::holder` at"), "{message}");
        assert_eq!(census.alive(), 0);
        assert!(values.next().is_none());
    }
}

#[test]
fn branches_cannot_start_in_a_stepped_coroutine() {
    let mut script = Stepped::new(suspending!(|co, ()| {
        suspend_runtime::join!(co.yield_value(1).suspend, co.yield_value(2).suspend)
    }));
    assert!(panic_of(|| script.resume(())).contains("may suspend only in its own"));
}
