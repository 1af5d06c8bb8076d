//! Sequences and deep recursion.

use std::cell::Cell;
use std::sync::Mutex;

use suspend_runtime::prelude::*;

use crate::support::*;

#[test]
fn a_sequence_borrows_and_yields_borrows() {
    let text = String::from("one two three");
    let mut visited = 0;
    let words = sequence(suspending!(|out| {
        for word in text.split(' ') {
            visited += 1;
            out.yield_value(word).suspend;
        }
    }));
    assert!(words.take(2).eq(["one", "two"]));
    assert_eq!(visited, 2);
}

#[test]
fn nested_calls_yield_in_order() {
    #[suspend]
    fn walk(out: &SequenceScope<u32>, low: u32, high: u32) {
        if low < high {
            let middle = low.midpoint(high);
            walk(out, low, middle).suspend;
            out.yield_value(middle).suspend;
            walk(out, middle + 1, high).suspend;
        }
    }
    assert!(sequence(suspending!(|out| walk(out, 0, many(1000)).suspend)).eq(0..many(1000)));
}

#[test]
fn yield_all_is_lazy_and_takes_other_sequences() {
    let pulled = Cell::new(0);
    let mut numbers = sequence(suspending!(|out| {
        out.yield_all([]).suspend;
        out.yield_all(sequence(suspending!(|inner| inner
            .yield_all([7, 8])
            .suspend)))
            .suspend;
        out.yield_all((0..).inspect(|_| pulled.set(pulled.get() + 1)))
            .suspend;
    }));
    assert!(numbers.by_ref().take(4).eq([7, 8, 0, 1]));
    assert_eq!(pulled.get(), 2);
}

#[test]
fn dropping_a_sequence_drops_what_it_holds_innermost_first() {
    let log = Log::default();
    for (taken, expected) in [
        (0, &["capture"][..]),
        (1, &["local", "capture"]),
        (2, &["iterator", "local", "capture"]),
    ] {
        let (capture, log) = (log.on_drop("capture"), &log);
        let mut numbers = sequence(suspending!(move |out| {
            let _capture = &capture;
            let _local = log.on_drop("local");
            out.yield_value(0).suspend;
            let guard = log.on_drop("iterator");
            out.yield_all((1..).inspect(move |_| _ = &guard)).suspend;
        }));
        assert_eq!(numbers.by_ref().take(taken).count(), taken);
        drop(numbers);
        assert_eq!(log.take(), expected);
    }
}

#[test]
fn dropping_a_sequence_poisons_nothing() {
    let mutex = Mutex::new(1);
    let mut numbers = sequence(suspending!(|out| {
        #[allow(deprecated, reason = "the test is about a guard that is held")]
        let guard = Box::new(mutex.lock().unwrap());
        out.yield_value(**guard).suspend;
    }));
    assert_eq!(numbers.next(), Some(1));
    drop(numbers);
    assert!(mutex.try_lock().is_ok());
}

#[test]
fn a_panic_comes_out_of_next_and_ends_the_sequence() {
    let mut numbers = sequence(suspending!(|out| {
        out.yield_value(1).suspend;
        quiet_panic("in the block");
    }));
    assert_eq!(numbers.next(), Some(1));
    assert_eq!(panic_of(|| numbers.next()), "in the block");
    assert_eq!(numbers.next(), None);
}

#[test]
fn any_other_suspension_in_a_sequence_is_refused() {
    #[suspend]
    fn suspend_otherwise(how: u8) {
        match how {
            0 => yield_now().suspend,
            1 => delay(ms(1)).suspend,
            2 => suspend_coroutine(|_| unreachable!()).suspend,
            3 => async {}.await,
            4 => coroutine_scope(suspending!(|_| unreachable!())).suspend,
            5 => with_context(Dispatchers::Default, suspending!(|| unreachable!())).suspend,
            _ => CompletableJob::new().join().suspend,
        }
    }
    for how in 0..7 {
        let mut numbers = sequence::<u8>(suspending!(|_| suspend_otherwise(how).suspend));
        assert!(
            panic_of(|| numbers.next()).contains("may suspend only in its own"),
            "{how}"
        );
    }
}

#[test]
fn another_coroutine_cannot_yield_to_a_sequence() {
    let mut numbers = sequence(suspending!(|out| run_blocking(suspending!(|| out
        .yield_value(1)
        .suspend))));
    assert!(panic_of(|| numbers.next()).contains("only the block of a sequence"));
}

#[test]
#[suspend(blocking)]
fn a_sequence_can_be_read_across_suspensions() {
    let mut sum = 0;
    for number in sequence(suspending!(|out| out.yield_all(1..=4).suspend)) {
        yield_now().suspend;
        sum += number;
    }
    assert_eq!(sum, 10);
}

#[test]
fn a_million_levels_fit_a_small_stack() {
    let depth = on_small_stack(|| {
        deep_recursive(
            many(1_000_000),
            suspending!(|this, n| if n == 0 {
                0_u32
            } else {
                this.call(n - 1).suspend + 1
            }),
        )
    });
    assert_eq!(depth, many(1_000_000));
}

#[test]
fn deep_recursion_takes_borrows_and_branches() {
    let numbers: Vec<u64> = (1..=many(1000).into()).collect();
    let sum = deep_recursive(
        &numbers[..],
        suspending!(|this, numbers: &[u64]| match numbers {
            [only] => *only,
            _ => {
                let (left, right) = numbers.split_at(numbers.len() / 2);
                this.call(left).suspend + this.call(right).suspend
            }
        }),
    );
    assert_eq!(sum, numbers.iter().sum::<u64>());
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn a_panic_at_the_bottom_of_a_deep_recursion_drops_every_level() {
    let census = Census::default();
    let message = on_small_stack(|| {
        panic_of(|| {
            deep_recursive(
                100_000_u32,
                suspending!(|this, n| {
                    let _level = census.value();
                    if n == 0 {
                        quiet_panic("bottom")
                    } else {
                        this.call(n - 1).suspend
                    }
                }),
            )
        })
    });
    assert_eq!((&*message, census.alive()), ("bottom", 0));
}

#[test]
fn a_generator_can_be_returned_from_any_function() {
    fn twice<T: Clone>(value: T) -> impl Iterator<Item = T> {
        generator(suspending!(move |out| {
            out.yield_value(value.clone()).suspend;
            out.yield_value(value).suspend;
        }))
    }
    fn matching(text: &str, letters: &[char]) -> impl Iterator<Item = usize> + Send {
        suspend_runtime::send_generator(suspending!(move |out| {
            for (index, _) in text.match_indices(letters) {
                out.yield_value(index).suspend;
            }
        }))
    }
    assert!(twice(&String::from("a")).eq(["a", "a"]));
    assert!(matching(&String::from("abcab"), &['a', 'c']).eq([0, 2, 3]));
}

#[test]
fn two_deep_recursions_call_each_other() {
    #[suspend]
    fn list(depth: u32) -> u64 {
        deep_call(|| item(u64::from(depth)).suspend).suspend.0 + 1
    }
    #[suspend]
    fn item(depth: u64) -> (u64,) {
        match depth {
            0 => (0,),
            _ => (list(depth as u32 - 1).suspend + 1,),
        }
    }
    let depth = if cfg!(miri) { 20 } else { 200_000 };
    let counts = on_small_stack(|| {
        [
            deep_recursive(depth, suspending!(|_, depth| list(depth).suspend)),
            run_blocking(suspending!(|| list(depth).suspend)),
        ]
    });
    assert_eq!(counts, [2 * u64::from(depth) + 1; 2]);
}

#[test]
fn a_deep_recursion_may_pass_through_blocks() {
    #[suspend]
    fn depth(n: u32) -> u32 {
        let rest = || deep_call(|| depth(n - 1).suspend).suspend + 1;
        match n % 3 {
            _ if n == 0 => 0,
            0 => coroutine_scope(|_| rest().suspend).suspend,
            1 => with_timeout(ms(600_000), || rest().suspend)
                .suspend
                .unwrap(),
            _ => non_cancellable(|| rest().suspend).suspend,
        }
    }
    let levels = many(30_000);
    assert_eq!(run_test(suspending!(|| depth(levels).suspend)), levels);
}
