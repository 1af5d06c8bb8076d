//! `select!`, `join!`, `try_join!` and their forms for collections.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::thread;

use futures::StreamExt;
use futures::channel::{mpsc, oneshot};
use suspend_runtime::prelude::*;
use suspend_runtime::{join, join_all, select, select_all, try_join, try_join_all, virtual_time};

use crate::support::*;

#[suspend]
fn after<T>(time: u64, value: T) -> T {
    delay(ms(time)).suspend;
    value
}

/// Waits until it is cancelled, and then takes 5 ms to add `event`.
#[suspend]
fn loser(log: &Log, event: &str) {
    try_finally(
        || await_cancellation().suspend,
        |_| log.add(after(5, event).suspend),
    )
    .suspend
}

#[suspend(test)]
fn a_join_borrows_needs_no_send_and_gives_values_of_different_types() {
    let (shared, mut text) = (Rc::new(Cell::new(0)), String::from("a"));
    let values = join!(
        shared.set(after(3, 1).suspend),
        text.push(after(2, 'b').suspend),
        after(1, shared.clone()).suspend,
        std::future::ready(4).await,
    );
    assert_eq!((values.2.get(), values.3, &*text), (1, 4, "ab"));
    assert_eq!(virtual_time(), ms(3));
}

#[suspend(test)]
fn branches_are_no_children_of_the_callers_job() {
    let job = coroutine_element::<Job>().suspend.unwrap();
    let (_, children) = join!(yield_now().suspend, job.children().len());
    assert_eq!(children, 0);
}

#[suspend(test)]
fn the_first_error_cancels_the_rest_and_waits_for_their_cleanup() {
    let log = Log::default();
    let result = try_join!(
        Ok(loser(&log, "cleaned").suspend),
        after(1, Err::<(), _>("first")).suspend,
        non_cancellable(|| after(2, Err::<u8, _>("second")).suspend).suspend,
    );
    assert_eq!((result, log.take()), (Err("first"), vec!["cleaned".into()]));
}

#[suspend(test)]
fn a_panic_in_a_branch_comes_out_after_the_others_have_ended() {
    let log = Log::default();
    let both = || {
        join!(
            loser(&log, "cleaned").suspend,
            quiet_panic(after(1, "broken").suspend)
        )
    };
    assert_eq!(catching(both).suspend.unwrap_err().message(), "broken");
    assert_eq!(log.take(), ["cleaned"]);
}

#[suspend(test)]
fn cancelling_the_caller_cancels_each_branch() {
    let log = Log::default();
    let both = || join!(loser(&log, "left").suspend, loser(&log, "right").suspend);
    assert_eq!(with_timeout(ms(10), both).suspend, Err(Timeout));
    assert_eq!((log.take().len(), virtual_time()), (2, ms(15)));
}

#[test]
#[suspend(blocking)]
fn a_timeout_ends_a_branch_that_only_computes_also_inside_its_own_block() {
    #[suspend]
    fn compute() {
        loop {
            ensure_active().suspend;
        }
    }
    assert!(
        with_timeout(ms(5), || join!(compute().suspend))
            .suspend
            .is_err()
    );
    let nested = || join!(coroutine_scope(|_| compute().suspend).suspend);
    assert!(with_timeout(ms(5), nested).suspend.is_err());
}

#[suspend(test)]
fn a_handler_runs_after_the_losers_cleanup_and_may_use_what_it_borrowed() {
    let (log, mut seen) = (Log::default(), Vec::new());
    let value = select! {
        () = { seen.push("started"); loser(&log, "cleaned").suspend } => unreachable!(),
        word = after(1, "won").suspend => {
            seen.push(after(1, word).suspend);
            log.take()
        }
    };
    assert_eq!(
        (value, seen),
        (vec!["cleaned".into()], vec!["started", "won"])
    );
}

#[test]
fn a_handler_may_break_continue_and_return() {
    #[suspend]
    fn sum(mut numbers: mpsc::UnboundedReceiver<u32>) -> Result<u32, String> {
        let mut total = 0;
        loop {
            select! {
                Some(number) = numbers.next().await => match number {
                    0 => continue,
                    100.. => Err(format!("{number} is too large"))?,
                    _ => total += number,
                },
                () = delay(ms(5)).suspend, if total > 0 => break,
                else => return Ok(0),
            }
        }
        Ok(total)
    }
    let sum_of = |numbers: &[u32]| {
        let (sender, receiver) = mpsc::unbounded();
        numbers
            .iter()
            .for_each(|&it| sender.unbounded_send(it).unwrap());
        drop(sender);
        run_test(suspending!(move || sum(receiver).suspend))
    };
    assert_eq!([sum_of(&[]), sum_of(&[1, 0, 2])], [Ok(0), Ok(3)]);
    assert_eq!(sum_of(&[1, 200]), Err("200 is too large".into()));
}

#[test]
fn a_select_whose_handlers_all_leave_needs_no_type() {
    #[suspend]
    fn first() -> u8 {
        select! {
            () = delay(ms(2)).suspend => return 2,
            () = delay(ms(1)).suspend => return 1,
        };
    }
    assert_eq!(run_test(suspending!(|| first().suspend)), 1);
}

#[suspend(test)]
fn of_two_channels_that_are_both_ready_one_keeps_its_message_also_under_a_timeout() {
    let ((to_left, mut left), (to_right, mut right)) = (mpsc::unbounded(), mpsc::unbounded());
    let mut received = Vec::new();
    coroutine_scope(|scope| {
        scope.launch(|| {
            for number in 0..many(100) {
                delay(ms(1)).suspend;
                to_left.unbounded_send(number).unwrap();
                to_right.unbounded_send(many(100) + number).unwrap();
            }
        });
        for _ in 0..2 * many(100) {
            let before = received.len();
            select! {
                number = left.next().await => received.extend(number),
                number = with_timeout(ms(50), || right.next().await).suspend => received.extend(number.unwrap()),
            }
            assert_eq!(received.len(), before + 1);
        }
    })
    .suspend;
    received.sort();
    assert!(received.into_iter().eq(0..2 * many(100)));
}

#[suspend(test)]
#[cfg_attr(miri, ignore = "too slow")]
fn the_order_varies_unless_it_is_biased() {
    let mut wins = [0; 4];
    for _ in 0..100 {
        select! { () = ensure_active().suspend => wins[0] += 1, () = ensure_active().suspend => wins[1] += 1 }
        select! { biased; () = ensure_active().suspend => wins[2] += 1, () = ensure_active().suspend => wins[3] += 1 }
    }
    assert!(wins[0] > 20 && wins[1] > 20 && wins[2] == 100, "{wins:?}");
}

#[test]
#[suspend(blocking)]
fn a_branch_that_finishes_although_it_lost_has_its_handler_run() {
    let ((started, has_started), mut handled) = (oneshot::channel(), Vec::new());
    let read = suspending!(move || {
        started.send(()).unwrap();
        thread::sleep(ms(20));
        "read"
    });
    select! {
        text = with_context(Dispatchers::Io, read).suspend => handled.push(text),
        _ = has_started.await => handled.push("started"),
    }
    assert_eq!(handled, ["read", "started"]);
}

#[test]
fn a_select_without_a_branch_or_an_else_panics() {
    let nothing = suspending!(|| select! { Some(()) = after(1, None).suspend => () });
    assert!(panic_of(|| run_test(nothing)).contains("every branch"));
}

#[suspend(test)]
fn a_collection_keeps_to_its_limit_and_the_order_of_its_items() {
    let (running, most) = (Cell::new(0), Cell::new(0));
    let doubled = join_all(0..100, 16, |number: u64| {
        running.set(running.get() + 1);
        most.set(most.get().max(running.get()));
        delay(ms(100 - number)).suspend;
        running.set(running.get() - 1);
        number * 2
    })
    .suspend;
    assert!(doubled.into_iter().eq((0..200).step_by(2)) && most.get() == 16);
    assert!(join_all(0..0, 1, |number: u8| number).suspend.is_empty());
}

#[suspend(test)]
fn an_error_keeps_the_rest_of_a_collection_from_starting() {
    let started = RefCell::new(Vec::new());
    let result = try_join_all(0..100, 2, |number: u64| {
        started.borrow_mut().push(number);
        after(1 + number, if number == 1 { Err(number) } else { Ok(()) }).suspend
    })
    .suspend;
    assert_eq!((result, started.take()), (Err(1), vec![0, 1, 2]));
}

#[suspend(test)]
fn select_all_returns_the_values_of_those_that_could_not_be_cancelled() {
    let finished = select_all([3, 1, 2], usize::MAX, |time: u64| match time {
        3 => non_cancellable(|| after(time, time).suspend).suspend,
        _ => after(time, time).suspend,
    })
    .suspend;
    assert_eq!(finished, [(1, 1), (0, 3)]);
}

#[suspend(test)]
fn an_iterator_that_panics_cancels_the_calls_that_have_started() {
    let log = Log::default();
    let items = ["first", "second"]
        .into_iter()
        .inspect(|it| _ = (*it == "second").then(|| quiet_panic("items")));
    let failure =
        catching(|| join_all(items, 2, |it: &str| loser(&log, it).suspend).suspend).suspend;
    assert_eq!(failure.unwrap_err().message(), "items");
    assert_eq!(log.take(), ["first"]);
}

#[test]
fn branches_nest_and_run_in_a_future_and_on_each_dispatcher() {
    #[suspend]
    fn tree(depth: u32) -> u32 {
        if depth == 0 {
            return with_timeout(ms(60_000), || after(1, 1).suspend)
                .suspend
                .unwrap();
        }
        let (left, right) = join!(tree(depth - 1).suspend, tree(depth - 1).suspend);
        select! { () = yield_now().suspend => left + right, () = await_cancellation().suspend => 0 }
    }
    for dispatcher in [
        Dispatchers::Default,
        Dispatchers::Io,
        Dispatchers::Unconfined,
    ] {
        assert_eq!(
            run_blocking(suspending!(
                || with_context(dispatcher, || tree(3).suspend).suspend
            )),
            8
        );
        let moved = suspending!(|| join!(
            with_context(dispatcher, || tree(2).suspend).suspend,
            tree(2).suspend
        ));
        assert_eq!(
            futures::executor::block_on(suspend_runtime::run_async(moved)),
            (4, 4)
        );
    }
}

#[suspend(test)]
fn blocks_and_loops_are_branches() {
    let (mut first, mut second) = (0, 0);
    join!(
        {
            yield_now().suspend;
            first += 1;
        },
        for step in 1..3 {
            yield_now().suspend;
            second += step;
        }
    );
    let (third,) = join!({
        let sum = first + second;
        with_timeout(ms(1), move || sum).suspend
    });
    assert_eq!((first, second, third), (1, 3, Ok(4)));
}

#[suspend(test)]
fn a_handler_may_end_in_a_suspension_while_the_others_jump() {
    let mut rounds = 0;
    loop {
        select! {
            () = delay(ms(1)).suspend, if rounds < 2 => {
                rounds += 1;
                yield_now().suspend;
            }
            () = delay(ms(2)).suspend, if rounds == 2 => if rounds == 2 {
                rounds += 1;
                yield_now().suspend;
            },
            () = delay(ms(3)).suspend => break,
        }
    }
    assert_eq!(rounds, 3);
}

#[suspend]
fn finishing_late(value: u8) -> u8 {
    non_cancellable(|| after(5, value).suspend).suspend
}

#[suspend(test)]
fn a_delay_gives_way_to_a_branch_that_finishes_late() {
    let value = select! {
        value = finishing_late(7).suspend => Some(value),
        () = delay(ms(1)).suspend => None,
    };
    let other = select! {
        () = delay(ms(1)).suspend => panic!("the timer's handler has run"),
        value = finishing_late(8).suspend => value,
    };
    assert_eq!((value, other), (Some(7), 8));
}

#[suspend(test)]
fn the_dropped_value_of_a_handler_is_reported() {
    if let Some(stderr) = in_own_process() {
        return assert_eq!(stderr.matches("the first handler was dropped").count(), 1);
    }
    for time in [1, 9] {
        let value = select! {
            value = finishing_late(7).suspend => value,
            value = after(time, 8).suspend => value,
        };
        assert_eq!(value, if time == 1 { 8 } else { 7 });
    }
}

#[test]
#[suspend(blocking)]
fn calls_that_never_wait_end_at_a_timeout_and_give_up_the_thread() {
    let endless = || join_all(0_u64.., 2, suspending!(|_| ())).suspend;
    assert_eq!(
        with_timeout(ms(2), || endless().suspend).suspend,
        Err(Timeout)
    );
    select! {
        _ = endless().suspend => unreachable!(),
        () = delay(ms(2)).suspend => (),
    }
    let all = join_all(0..many(1000), 2, suspending!(|n| n)).suspend;
    assert!(all.into_iter().eq(0..many(1000)));
}

#[test]
#[suspend(blocking)]
fn an_inner_select_returns_its_value_at_once_while_another_thread_wakes_the_loser() {
    use std::sync::{Arc, Mutex};
    use std::task::{Poll, Waker};

    #[suspend]
    fn take(taken: &Cell<u32>) {
        yield_now().suspend;
        taken.update(|it| it + 1);
    }
    #[suspend]
    fn inner(taken: &Cell<u32>, waker: &Mutex<Waker>) {
        let never = std::future::poll_fn(|context| {
            waker.lock().unwrap().clone_from(context.waker());
            Poll::<()>::Pending
        });
        select! {
            biased;
            () = take(taken).suspend => (),
            _ = with_timeout(ms(60_000), || never.await).suspend => (),
        }
    }

    let waker = Arc::new(Mutex::new(Waker::noop().clone()));
    let weak = Arc::downgrade(&waker);
    let waking = thread::spawn(move || {
        while let Some(waker) = weak.upgrade().map(|it| it.lock().unwrap().clone()) {
            waker.wake();
        }
    });
    for _ in 0..many(20_000) {
        let taken = Cell::new(0);
        select! {
            biased;
            () = inner(&taken, &waker).suspend => (),
            () = take(&taken).suspend => (),
        }
        assert_eq!(taken.get(), 1);
    }
    drop(waker);
    waking.join().unwrap();
}
