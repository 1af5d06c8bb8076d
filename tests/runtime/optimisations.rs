//! What the runtime does to save time and memory must not show.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, mpsc};
use std::thread;

use suspend_runtime::prelude::*;

use crate::support::*;

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn many_alarms_with_one_deadline_ring_in_order_around_cancelled_ones() {
    let woken = RefCell::new(Vec::new());
    let is_kept = |index: &usize| !index.is_multiple_of(7) && !(200..600).contains(index);
    in_scope(suspending!(|scope| {
        let sleeper = |index| {
            let woken = &woken;
            scope.local().launch(suspending!(move || {
                delay(ms(if index % 2 == 0 { 10 } else { 20 })).suspend;
                woken.borrow_mut().push(index);
            }))
        };
        let sleepers = Vec::from_iter((0..2_000).map(sleeper));
        yield_now().suspend;
        for (index, job) in sleepers.iter().enumerate() {
            (!is_kept(&index)).then(|| job.cancel());
        }
    }));
    let expected = (0..2_000).step_by(2).chain((1..2_000).step_by(2));
    assert_eq!(woken.take(), Vec::from_iter(expected.filter(is_kept)));
}

#[test]
#[suspend(blocking)]
fn a_busy_worker_times_out_after_a_later_alarm_has_been_set() {
    let block = suspending!(|| {
        with_timeout(ms(3_600_000), suspending!(|| ())).suspend?;
        let busy = suspending!(|| while is_active().suspend {});
        with_timeout(ms(5), busy).suspend
    });
    assert_eq!(with_context(Dispatchers::Default, block).suspend, Ok(()));
}

#[test]
fn an_element_is_dropped_with_its_block_however_many_children_had_it() {
    #[derive(Debug)]
    struct Counted(#[expect(dead_code)] Arc<()>);
    context_element!(Counted);

    let count = Arc::new(());
    let spawn_all = suspending!(|| {
        coroutine_scope(suspending!(|scope| {
            for _ in 0..many(100) {
                scope.spawn(suspending!(|| ())).wait().suspend;
            }
        }))
        .suspend
    });
    run_blocking(suspending!(|| {
        with_context(Counted(count.clone()), spawn_all).suspend;
        assert_eq!(Arc::strong_count(&count), 1);
    }));
}

#[test]
fn a_coroutine_keeps_captures_of_every_size() {
    fn sum_in_a_child<const BYTES: usize>() {
        let (bytes, sum) = ([3_u8; BYTES], Cell::new(0));
        let add = suspending!(move || {
            yield_now().suspend;
            bytes.into_iter().map(usize::from).sum()
        });
        in_scope(suspending!(|scope| sum.set(scope.spawn(add).wait().suspend)));
        assert_eq!(sum.get(), 3 * BYTES);
    }
    macro_rules! sizes {
        ($($bytes:literal)*) => { $(sum_in_a_child::<$bytes>();)* };
    }
    sizes!(0 7 8 15 16 17 40 100);
}

#[test]
#[suspend(blocking)]
fn an_idle_worker_starts_what_its_blocked_colleague_has_made() {
    let block = suspending!(|| {
        coroutine_scope(suspending!(|scope| {
            for _ in 0..many(10_000) {
                scope.launch(suspending!(|| ()));
            }
            let (sender, receiver) = mpsc::channel();
            scope.launch(suspending!(move || sender
                .send(thread::current().id())
                .unwrap()));
            assert_ne!(receiver.recv().unwrap(), thread::current().id());
        }))
        .suspend
    });
    with_context(Dispatcher::pool("pair", 2), block).suspend;
}
