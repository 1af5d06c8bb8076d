//! Frames that an optimised build keeps in registers, and switches whose jumps it makes direct.

use std::ptr;

use suspend_runtime::prelude::*;

use crate::echo;
use crate::support::{Bomb, Census, Log, panic_of};

/// Has a suspension point, and never takes it.
#[suspend]
fn at_once<T>(value: T) -> T {
    if std::hint::black_box(false) {
        yield_now().suspend;
    }
    value
}

#[test]
fn a_frame_that_has_never_suspended_unwinds_in_order() {
    #[suspend]
    fn run(log: &Log) {
        let _first = at_once(log.on_drop("first")).suspend;
        let mut _second = at_once(log.on_drop("replaced")).suspend;
        _second = at_once(log.on_drop("second")).suspend;
        let moved = at_once(log.on_drop("moved")).suspend;
        drop(at_once(moved).suspend);
        at_once(Bomb).suspend;
        yield_now().suspend;
    }
    let log = Log::default();
    let message = panic_of(|| run_blocking(suspending!(|| run(&log).suspend)));
    assert_eq!(message, "destructor");
    assert_eq!(log.take(), ["replaced", "moved", "second", "first"]);
}

#[test]
fn a_destructor_that_panics_at_a_return_leaves_no_slot_behind() {
    #[suspend]
    fn run(census: &Census) {
        let _before = at_once(census.value()).suspend;
        let _bomb = at_once(Bomb).suspend;
        let _after = at_once(census.value()).suspend;
        at_once(()).suspend;
    }
    let census = Census::default();
    let message = panic_of(|| run_blocking(suspending!(|| run(&census).suspend)));
    assert_eq!((&*message, census.alive()), ("destructor", 0));
}

#[test]
fn a_local_that_is_lent_after_the_last_suspension_is_dropped_where_it_is() {
    struct Anchored<'a>(&'a Log, *const Self);
    impl Anchored<'_> {
        fn anchor(&mut self) {
            self.1 = self;
        }
    }
    impl Drop for Anchored<'_> {
        fn drop(&mut self) {
            let has_moved = !ptr::eq(self.1, self);
            self.0.add(if has_moved { "moved" } else { "in place" });
        }
    }
    #[suspend]
    fn run(log: &Log, panics: bool) {
        let mut local = Anchored(log, ptr::dangling());
        // Once it has been written in place, the local stays in its slot to the end.
        local.1 = ptr::null();
        at_once(()).suspend;
        local.anchor();
        assert!(!panics);
    }
    let log = Log::default();
    run_blocking(suspending!(|| run(&log, false).suspend));
    panic_of(|| run_blocking(suspending!(|| run(&log, true).suspend)));
    assert_eq!(log.take(), ["in place", "in place"]);
}

#[test]
fn jumps_arrive_on_either_side_of_the_limit_of_direct_ones() {
    macro_rules! sum_of {
        ($($term:literal)*) => {{
            #[suspend]
            fn run() -> Option<u32> {
                let mut sum = 0;
                for turn in 0..3 {
                    $(if turn != $term % 3 {
                        sum += echo(Some($term)).suspend?;
                    })*
                }
                Some(sum)
            }
            assert_eq!(run_blocking(suspending!(|| run().suspend)), Some(0 $(+ 2 * $term)*));
        }};
    }
    sum_of!(1 2 3 4 5 6 7 8 9 10 11 12);
    sum_of!(1 2 3 4 5 6 7 8 9 10 11 12 13 14);
    sum_of!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    sum_of!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
}

#[test]
fn what_a_pattern_binds_through_a_shared_reference_does_not_pin_the_frame() {
    let is_pinned = |pattern: &str| {
        let source = format!(
            "#[suspend] fn f(tree: &Tree) {{
                if let {pattern} = tree {{ visit(&pair[0]).suspend; visit(&pair[1]).suspend; }}
            }}"
        );
        let expansion = suspend_transform::expand(&source).unwrap();
        expansion.contains("on_heap")
    };
    assert!(!is_pinned("Tree::Node(pair)"));
    assert!(is_pinned("&Tree::Node(pair)"));
    assert!(is_pinned("Tree::Node(mut pair)"));
}

#[test]
#[suspend(blocking)]
fn a_number_keeps_its_address_if_an_unknown_method_has_seen_that() {
    trait Address {
        fn address(&self) -> usize {
            ptr::from_ref(self).addr()
        }
    }
    impl Address for u32 {}

    #[suspend]
    fn stays() -> bool {
        let number = 0_u32;
        let before = number.address();
        yield_now().suspend;
        before == number.address()
    }
    assert!(stays().suspend);
}

#[test]
#[suspend(blocking)]
#[deny(unused_braces)]
#[rustfmt::skip]
fn a_loop_on_one_line_gets_no_warning_about_its_braces() {
    let mut count = 0;
    while at_once(count).suspend < 3 { count += 1 }
    assert_eq!(count, 3);
}
