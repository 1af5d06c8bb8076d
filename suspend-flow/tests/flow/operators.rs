//! What Kotlin's scenarios do not show of the operators: limits, early ends and failures.

use std::cell::{Cell, RefCell};

use suspend_flow::prelude::*;
use suspend_flow::{BoxFlow, LocalBoxFlow, from_iter};
use suspend_runtime::{intrinsics::catching_any, prelude::*, virtual_time};

use crate::{boom, ms};

/// Counts from 1, one each millisecond, and then cleans up for a second.
fn ticks(is_clean: &Cell<bool>) -> impl Flow<Item = u64> {
    flow_of(1..)
        .on_each_suspending(suspending!(|_| delay(ms(1)).suspend))
        .on_completion_suspending(suspending!(move |_| {
            delay(ms(1000)).suspend;
            is_clean.set(true);
        }))
}

/// The flow below each operator that starts coroutines.
fn below_each<'a>(source: &dyn Fn() -> LocalBoxFlow<'a, u64>) -> [LocalBoxFlow<'a, u64>; 13] {
    [
        source().buffer(2).boxed_local(),
        source().conflate().boxed_local(),
        source().map_concurrent(2, suspending!(|n| n)).boxed_local(),
        source().map_unordered(2, suspending!(|n| n)).boxed_local(),
        source().flat_map_merge(2, |n| flow_of([n])).boxed_local(),
        source().flat_map_latest(|n| flow_of([n])).boxed_local(),
        source().merge(flow_of([])).boxed_local(),
        source().zip(flow_of(1..), |n, _| n).boxed_local(),
        flow_of(1..).zip(source(), |_, n| n).boxed_local(),
        source().combine(flow_of([0]), |&n, _| n).boxed_local(),
        source().debounce(ms(0)).boxed_local(),
        source().sample(ms(1)).boxed_local(),
        source().timeout(ms(5000)).map(Result::unwrap).boxed_local(),
    ]
}

#[test]
fn an_early_end_waits_for_the_cleanup_above_each_operator() {
    let is_clean = &Cell::new(false);
    for numbers in below_each(&|| ticks(is_clean).boxed_local()) {
        let firsts = run_test(suspending!(move || numbers.take(2).into_vec().suspend));
        assert_eq!((firsts.len(), is_clean.take()), (2, true));
    }
}

#[test]
fn a_panic_above_each_operator_reaches_the_collector() {
    let is_clean = &Cell::new(false);
    let failing = || {
        ticks(is_clean).on_each(|&n| {
            if n == 3 {
                boom()
            }
        })
    };
    for numbers in below_each(&|| failing().boxed_local()) {
        let count = suspending!(move || numbers.count().suspend);
        let result = run_test(suspending!(move || catching(count).suspend));
        assert_eq!(
            (result.unwrap_err().message(), is_clean.take()),
            ("boom", true)
        );
    }
}

#[test]
fn a_cancellation_above_each_operator_is_not_taken_for_the_end() {
    let stop = || suspending!(|_| or_fail(Err::<u64, _>(Failure::cancellation("stop"))).suspend);
    let inner = || flow_of([1]).map_suspending(stop());
    let of_children = [
        flow_of([1]).map_concurrent(2, stop()).boxed_local(),
        flow_of([1]).map_unordered(2, stop()).boxed_local(),
        flow_of([1]).flat_map_merge(2, |_| inner()).boxed_local(),
        flow_of([1]).flat_map_latest(|_| inner()).boxed_local(),
    ];
    for (index, numbers) in below_each(&|| inner().boxed_local())
        .into_iter()
        .chain(of_children)
        .enumerate()
    {
        let count = suspending!(move || numbers.count().suspend);
        let result = run_test(suspending!(move || {
            suspend_runtime::intrinsics::catching_any(count).suspend
        }));
        assert!(
            result.is_err_and(|it| it.message() == "stop"),
            "flow {index}"
        );
    }
}

#[suspend(test)]
fn each_take_stops_only_its_own_source() {
    let pairs = flow_of(1..).flat_map_concat(|n| flow_of(n * 10..).take(2));
    assert_eq!(pairs.take(5).into_vec().suspend, [10, 11, 20, 21, 30]);
    assert_eq!(
        flow_of(1..)
            .on_start(|| unreachable!())
            .take(0)
            .count()
            .suspend,
        0
    );
}

#[suspend(test)]
fn a_panic_in_the_cleanup_of_an_early_end_is_not_swallowed() {
    let numbers = flow_of(1..).on_completion(|_| boom());
    assert!(catching(move || numbers.first().suspend).suspend.is_err());
}

#[suspend(test)]
fn a_second_collection_starts_afresh() {
    let numbers = flow_of([1, 1, 2, 2, 3]).distinct_until_changed().drop(1);
    let mut chunks = numbers.scan(2, |sum, n| sum + n).chunked(2);
    for _ in 0..2 {
        assert_eq!(chunks.by_ref().into_vec().suspend, [vec![2, 4], vec![7]]);
    }
}

#[suspend(test)]
fn a_concurrent_map_keeps_to_its_limit() {
    let (running, most) = (&Cell::new(0), &Cell::new(0));
    let work = move || {
        suspending!(move |n: u64| {
            running.set(running.get() + 1);
            most.set(most.get().max(running.get()));
            delay(ms(10 + n % 3)).suspend;
            running.set(running.get() - 1);
            n
        })
    };
    let ordered = flow_of(0..30).map_concurrent(4, work()).into_vec().suspend;
    assert_eq!((ordered, most.take()), (Vec::from_iter(0..30), 4));
    let mut unordered = flow_of(0..30).map_unordered(4, work()).into_vec().suspend;
    assert!(!unordered.is_sorted());
    unordered.sort_unstable();
    assert_eq!((unordered, most.take()), (Vec::from_iter(0..30), 4));
}

#[suspend(test)]
fn a_timeout_does_not_count_the_time_of_the_collector() {
    let numbers = flow_of(1..4)
        .timeout(ms(10))
        .on_each_suspending(|_| delay(ms(100)).suspend);
    assert_eq!(numbers.try_into_vec().suspend, Ok(vec![1, 2, 3]));
    assert_eq!(virtual_time(), ms(300));
}

#[suspend(test)]
fn a_retry_that_is_refused_ends_with_the_error() {
    let asked = RefCell::new(Vec::new());
    let results = from_iter([Err("busy"), Ok(1), Err("gone"), Ok(2)]).retry(9, |&error| {
        asked.borrow_mut().push(error);
        error == "busy"
    });
    assert_eq!(results.into_vec().suspend, [Ok(1), Err("gone")]);
    assert_eq!(asked.take(), ["busy", "gone"]);
}

#[suspend(test)]
fn a_boxed_flow_can_be_recursive() {
    fn down_from(n: u8) -> BoxFlow<'static, u8> {
        let rest = flow_of(n.checked_sub(1)).flat_map_concat(down_from);
        rest.on_start_suspending(suspending!(move |out| out.emit(n).suspend))
            .boxed()
    }
    assert_eq!(down_from(3).into_vec().suspend, [3, 2, 1, 0]);
}

#[test]
fn a_chain_of_operators_allocates_nothing() {
    #[suspend]
    fn sum() -> u64 {
        let numbers = flow(|out| {
            for n in 0.. {
                yield_now().suspend;
                out.emit(n).suspend;
            }
        });
        let chain = numbers
            .map(|n| n * 3)
            .filter(|n| n % 2 == 0)
            .drop(1)
            .take(100);
        chain.fold(0, |sum, n| sum + n).suspend
    }
    // The first call fills the free lists of frames.
    let count = |calls| {
        let run = suspending!(move || for _ in 0..calls {
            assert_eq!(sum().suspend, 30300);
        });
        // An event loop would take turns at tokio's driver, which allocates.
        let is_done = std::rc::Rc::new(Cell::new(false));
        let done = is_done.clone();
        let finish = move |result: Result<(), Failure>| done.set(result.is_ok());
        let start = || start_local_coroutine(CoroutineContext::EMPTY, run, finish);
        let count = allocation_counter::measure(start).count_total;
        assert!(is_done.get());
        count
    };
    count(2);
    assert_eq!(count(20), count(1));
}

#[test]
fn a_cleanup_may_emit_after_an_early_end_below_each_operator() {
    let is_clean = &Cell::new(false);
    let talkative = || {
        flow(suspending!(move |out| with_resource(
            out,
            |out| out.emit_all(ticks(&Cell::new(false))).suspend,
            |out, _| {
                let _ended = catching_any(|| out.emit_all(flow_of(1..=200)).suspend).suspend;
                is_clean.set(true);
            },
        )
        .suspend))
    };
    for numbers in below_each(&|| talkative().boxed_local()) {
        let firsts = run_test(suspending!(move || numbers.take(2).into_vec().suspend));
        assert_eq!((firsts.len(), is_clean.take()), (2, true));
    }
}

#[suspend(test)]
fn a_timeout_keeps_a_value_that_is_emitted_as_it_cancels_the_flow() {
    let late = flow(|out| {
        non_cancellable(|| delay(ms(20)).suspend).suspend;
        out.emit(7).suspend;
        unreachable!("it is cancelled");
    });
    assert_eq!(
        late.timeout(ms(10)).into_vec().suspend,
        [Ok(7), Err(Timeout)]
    );
}
