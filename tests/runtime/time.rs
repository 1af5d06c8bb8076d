//! Timeouts keep values and always fire, and a coroutine that never has to wait still takes turns.

use std::cell::Cell;
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use futures::channel::oneshot;
use suspend_runtime::prelude::*;
use suspend_runtime::{delay_until, interval, now, virtual_time, with_deadline};

use crate::support::*;

/// Returns a value once the timeout around it has passed.
#[suspend]
fn late() -> u8 {
    yield_now().suspend;
    while is_active().suspend {
        thread::yield_now();
    }
    7
}

#[test]
#[suspend(blocking)]
fn a_value_that_comes_as_the_timeout_passes_is_kept_through_every_kind_of_block() {
    let limit = ms(if cfg!(miri) { 5_000 } else { 200 });
    assert_eq!(with_timeout(limit, || late().suspend).suspend, Ok(7));
    let moved = || with_context(Dispatchers::Io, || late().suspend).suspend;
    assert_eq!(with_timeout(limit, moved).suspend, Ok(7));
    let scoped = || coroutine_scope(|_| late().suspend).suspend;
    assert_eq!(
        with_timeout(limit, || with_timeout(ms(600_000), scoped).suspend).suspend,
        Ok(Ok(7))
    );
}

#[suspend(test)]
fn a_scope_whose_child_was_cut_short_has_timed_out() {
    let block = || coroutine_scope(|scope| _ = scope.launch(|| delay(ms(20)).suspend)).suspend;
    assert_eq!(with_timeout(ms(10), block).suspend, Err(Timeout));
}

#[test]
fn a_timeout_ends_a_busy_block_on_every_dispatcher() {
    #[suspend]
    fn busy(way: u8) {
        let done = CompletableDeferred::new();
        done.complete(());
        loop {
            match way {
                0 => ensure_active().suspend,
                1 => yield_now().suspend,
                2 => std::future::ready(()).await,
                _ => done.join().suspend,
            }
        }
    }
    let pump = Pump::new();
    let dispatchers = [
        Dispatchers::Default,
        Dispatchers::Io,
        Dispatchers::Unconfined,
    ]
    .map(CoroutineContext::from);
    for way in 0..4 {
        for context in dispatchers.iter().chain([&CoroutineContext::EMPTY]) {
            let block = suspending!(|| with_context(context, || busy(way).suspend).suspend);
            assert_eq!(
                run_blocking(suspending!(move || with_timeout(ms(2), block).suspend)),
                Err(Timeout)
            );
        }
        let limited = GlobalScope
            .with(pump.clone())
            .spawn(suspending!(move || with_timeout(ms(2), || busy(way)
                .suspend)
            .suspend));
        while !limited.is_completed() {
            pump.drain();
        }
        assert_eq!(limited.get(), Some(&Err(Timeout)));
    }
}

#[suspend(test)]
fn a_coroutine_whose_waits_are_always_ready_lets_a_sibling_run() {
    for way in 0..6 {
        let has_run = Cell::new(false);
        let done = CompletableDeferred::new();
        done.complete(());
        coroutine_scope(|scope| {
            scope.local().launch(|| has_run.set(true));
            while !has_run.get() {
                match way {
                    0 => std::future::ready(()).await,
                    1 => done.join().suspend,
                    2 => *done.wait().suspend,
                    3 => delay(ms(0)).suspend,
                    4 => suspend_cancellable_coroutine(|it| it.resume(())).suspend,
                    _ => with_timeout(ms(1), || std::future::ready(()).await)
                        .suspend
                        .unwrap(),
                }
            }
        })
        .suspend;
        assert!(has_run.get());
    }
}

#[test]
#[suspend(blocking)]
fn a_slow_hook_holds_up_no_other_timeout() {
    let ((in_hook, is_in_hook), (release, released)) = (oneshot::channel(), mpsc::channel::<()>());
    coroutine_scope(move |scope| {
        scope.launch(move || {
            let slow = move || {
                suspend_cancellable_coroutine(move |continuation: CancellableContinuation<()>| {
                    continuation.cancellation_hooks().add(move |_| {
                        in_hook.send(()).unwrap();
                        let _ = (released.recv(), continuation);
                    })
                })
                .suspend
            };
            assert_eq!(with_timeout(ms(100), slow).suspend, Err(Timeout));
        });
        let _ = is_in_hook.await;
        assert!(
            with_timeout(ms(1), || await_cancellation().suspend)
                .suspend
                .is_err()
        );
        drop(release);
    })
    .suspend;
}

#[suspend(test)]
fn deadlines_and_intervals_follow_virtual_time() {
    let start = now();
    delay_until(start + ms(10)).suspend;
    assert_eq!(
        with_deadline(start + ms(15), || delay(ms(10)).suspend).suspend,
        Err(Timeout)
    );
    let mut ticks = interval(ms(10));
    assert_eq!(ticks.tick().suspend, start + ms(15));
    // A tick that is cancelled is left to the next call, and those that were missed are skipped.
    assert!(
        with_timeout(ms(1), || ticks.tick().suspend)
            .suspend
            .is_err()
    );
    delay(ms(32)).suspend;
    assert_eq!(
        [ticks.tick().suspend, ticks.tick().suspend],
        [start + ms(25), start + ms(55)]
    );
    assert_eq!(virtual_time(), ms(55));
}

#[suspend(test)]
fn virtual_time_does_not_time_out_a_wait_that_is_really_in_progress() {
    let read = || with_context(Dispatchers::Io, || thread::sleep(ms(30))).suspend;
    assert_eq!(with_timeout(ms(60_000), read).suspend, Ok(()));
    let (sender, receiver) = oneshot::channel();
    let sending = thread::spawn(|| (thread::sleep(ms(30)), sender.send(7)));
    assert_eq!(
        with_timeout(ms(60_000), || receiver.await).suspend,
        Ok(Ok(7))
    );
    assert!(sending.join().is_ok() && virtual_time().is_zero());
}

#[suspend(test)]
fn virtual_time_still_ends_waits_that_nothing_will() {
    let start = Instant::now();
    for _ in 0..20 {
        assert!(
            with_timeout(ms(3_600_000), || std::future::pending::<()>().await)
                .suspend
                .is_err()
        );
    }
    assert!(virtual_time() == ms(72_000_000) && start.elapsed() < ms(3_600_000));
}

#[suspend]
fn slow_to_stop() {
    try_finally(|| await_cancellation().suspend, |_| delay(ms(10)).suspend).suspend
}

#[suspend]
fn after<T>(milliseconds: u64, value: T) -> T {
    delay(ms(milliseconds)).suspend;
    value
}

/// Has 7 after a millisecond, and then waits ten for what it has given up.
#[suspend]
fn early_value_and_late_end(way: u8) -> u8 {
    use suspend_runtime::{select, select_all};
    #[suspend]
    fn either(index: u8) -> u8 {
        match index {
            0 => after(1, 7).suspend,
            _ => (slow_to_stop().suspend, 0).1,
        }
    }
    match way {
        0 => select! { value = either(0).suspend => value, value = either(1).suspend => value },
        1 => select_all(0..2, 2, |it| either(it).suspend).suspend[0].1,
        2 => {
            coroutine_scope(|scope| {
                race([0, 1].map(|it| scope.spawn(suspending!(move || either(it).suspend)))).suspend
            })
            .suspend
        }
        _ => {
            coroutine_scope(|scope| {
                let helper = scope.launch(|| slow_to_stop().suspend);
                let value = after(1, 7).suspend;
                match way {
                    3 => helper.cancel(),
                    _ => scope.job().cancel_children(),
                }
                value
            })
            .suspend
        }
    }
}

#[suspend(test)]
fn a_value_is_kept_although_what_its_block_gave_up_ends_after_the_timeout() {
    for way in 0..5 {
        let block = || early_value_and_late_end(way).suspend;
        assert_eq!(with_timeout(ms(5), block).suspend, Ok(7), "{way}");
        let mut handled = None;
        suspend_runtime::select! {
            value = early_value_and_late_end(way).suspend => handled = Some(value),
            () = delay(ms(5)).suspend => {}
        }
        assert_eq!(handled, Some(7), "{way}");
    }
}

#[suspend(test)]
fn a_child_may_be_given_up_after_the_timeout_has_ended_it() {
    for way in 0..3 {
        let block = || {
            coroutine_scope(|scope| {
                let helper = scope.launch(|| await_cancellation().suspend);
                let value = non_cancellable(|| after(10, 7).suspend).suspend;
                assert!(helper.is_completed());
                match way {
                    0 => helper.cancel(),
                    1 => scope.job().cancel_children(),
                    _ => {}
                }
                value
            })
            .suspend
        };
        let expected = if way < 2 { Ok(7) } else { Err(Timeout) };
        assert_eq!(with_timeout(ms(5), block).suspend, expected);
    }
}

#[suspend(test)]
fn a_collection_that_finishes_late_is_kept_whatever_its_limit() {
    for limit in 2..4 {
        let late = |item: u8| non_cancellable(|| after(10, item).suspend).suspend;
        let all = || suspend_runtime::join_all([1, 2], limit, late).suspend;
        assert_eq!(with_timeout(ms(5), all).suspend, Ok(vec![1, 2]));
    }
}

#[test]
#[suspend(blocking)]
fn a_timeout_ends_a_loop_whose_delays_are_always_over() {
    let (start, mut ticks) = (now(), interval(std::time::Duration::from_nanos(1)));
    for kind in 0..3 {
        let result = with_timeout(ms(2), || {
            loop {
                match kind {
                    0 => delay(ms(0)).suspend,
                    1 => delay_until(start).suspend,
                    _ => _ = ticks.tick().suspend,
                }
            }
        })
        .suspend;
        assert_eq!(result, Err::<(), _>(Timeout));
    }
}

#[suspend(test)]
fn a_deadline_that_has_passed_is_cancellable_and_leaves_its_tick() {
    let (start, log, mut ticks) = (now(), Log::default(), interval(ms(10)));
    for is_tick in [false, true] {
        coroutine_scope(|scope| {
            scope.launch(|| {
                coroutine_context().suspend.get::<Job>().unwrap().cancel();
                match is_tick {
                    true => _ = ticks.tick().suspend,
                    false => delay_until(start).suspend,
                }
                log.add("ran on");
            });
        })
        .suspend;
    }
    assert!(log.take().is_empty());
    assert_eq!(ticks.tick().suspend, start);
}
