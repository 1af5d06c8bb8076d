//! A block or a branch joins the job tree only when it has to, which must not show.

use std::cell::Cell;
use std::future::{poll_fn, ready};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread;

use suspend_runtime::prelude::*;
use suspend_runtime::{join, select};

use crate::support::*;

#[derive(Clone, Debug)]
struct Tag(#[expect(dead_code)] Arc<()>);
context_element!(Tag);

#[suspend]
fn own_job() -> Job {
    coroutine_element().suspend.unwrap()
}

#[test]
#[suspend(blocking)]
fn a_timeout_ends_a_block_that_never_suspends() {
    let waits = || loop {
        thread::sleep(ms(1));
        ready(()).await;
    };
    let in_blocks = || loop {
        with_local_context(CoroutineName::new("step"), || ()).suspend;
    };
    let in_branches = || loop {
        join!(ready(()).await, ready(()).await);
    };
    let asks_its_job = || {
        let job = own_job().suspend;
        while job.is_active() {
            thread::yield_now();
        }
        ensure_active().suspend;
    };
    assert_eq!(with_timeout(ms(2), waits).suspend, Err::<(), _>(Timeout));
    assert_eq!(
        with_timeout(ms(2), in_blocks).suspend,
        Err::<(), _>(Timeout)
    );
    assert_eq!(
        with_timeout(ms(2), in_branches).suspend,
        Err::<(), _>(Timeout)
    );
    assert_eq!(with_timeout(ms(2), asks_its_job).suspend, Err(Timeout));
}

#[test]
#[suspend(blocking)]
fn the_time_before_the_first_suspension_counts() {
    for way in 0..4 {
        let late = || {
            thread::sleep(ms(10));
            match way {
                0 => ensure_active().suspend,
                1 => yield_now().suspend,
                2 => std::future::pending().await,
                _ => {
                    ready(()).await;
                    ready(()).await;
                }
            }
        };
        assert_eq!(with_timeout(ms(2), late).suspend, Err(Timeout), "{way}");
    }
}

#[test]
#[suspend(blocking)]
fn a_timeout_runs_the_hook_of_a_block_that_is_blocked() {
    let blocked = || {
        suspend_cancellable_coroutine::<()>(|continuation| {
            let (sender, receiver) = mpsc::channel();
            continuation.invoke_on_cancellation(move |_| sender.send(()).unwrap());
            receiver.recv().unwrap();
        })
        .suspend
    };
    assert_eq!(with_timeout(ms(2), blocked).suspend, Err(Timeout));
}

#[suspend(test)]
fn a_running_block_is_a_child_of_its_caller() {
    let caller = own_job().suspend;
    let count = || caller.children().len();
    assert_eq!(with_timeout(ms(5), count).suspend, Ok(1));
    let parent = with_context(CoroutineName::new("a"), || own_job().suspend.parent()).suspend;
    assert_eq!(parent.as_ref(), Some(&caller));
    let cancelled = || {
        caller.cancel_children();
        is_active().suspend
    };
    assert_eq!(with_timeout(ms(5), cancelled).suspend, Ok(false));
}

#[suspend(test)]
fn a_block_sees_the_cancellation_of_its_caller_and_loses_its_value() {
    let log = Log::default();
    coroutine_scope(|scope| {
        scope.launch(|| {
            let caller = own_job().suspend;
            with_context(CoroutineName::new("a"), || caller.cancel()).suspend;
            log.add("went on");
        });
        scope.launch(|| {
            let caller = own_job().suspend;
            let block = || {
                caller.cancel();
                ready(()).await;
                log.add("waited");
            };
            _ = with_timeout(ms(5), block).suspend;
        });
    })
    .suspend;
    assert_eq!(log.take(), [""; 0]);
}

#[suspend]
fn waker() -> Waker {
    poll_fn(|context| Poll::Ready(context.waker().clone())).await
}

#[test]
fn a_job_or_a_waker_keeps_its_context_after_its_lender_has_ended() {
    let count = Arc::new(());
    let keep = suspending!(|| {
        let of_block = with_timeout(ms(1000), || waker().suspend).suspend.unwrap();
        let (of_branch, ()) = join!(waker().suspend, yield_now().suspend);
        let child = coroutine_scope(|scope| scope.launch(|| ())).suspend;
        (of_block, of_branch, child)
    });
    let tagged = suspending!(|| with_local_context(Tag(count.clone()), keep).suspend);
    let (of_block, of_branch, child) = run_test(tagged);
    of_block.wake();
    of_branch.wake();
    assert_eq!(Arc::strong_count(&count), 2);
    assert!(
        suspend_runtime::debug::dump(&child).jobs()[0]
            .name
            .is_none()
    );
    drop(child);
    assert_eq!(Arc::strong_count(&count), 1);
}

#[suspend(test)]
fn a_capture_that_panics_in_its_drop_fails_a_block_that_has_returned() {
    let (bomb, census) = (Bomb, Census::default());
    let lent = &census;
    let block = suspending!(move || {
        let _keep = &bomb;
        lent.value()
    });
    let result = catching(|| with_timeout(ms(5), block).suspend).suspend;
    assert!(result.is_err() && census.alive() == 0);
}

#[test]
#[suspend(blocking)]
fn a_loop_of_selects_that_are_always_ready_lets_others_run() {
    for branches in 2..4 {
        let has_run = Cell::new(false);
        coroutine_scope(|scope| {
            scope.local().launch(|| has_run.set(true));
            for _ in 0..200 {
                select! {
                    biased;
                    () = ready(()).await => {}
                    () = ready(()).await, if branches > 2 => {}
                    () = ensure_active().suspend => {}
                }
            }
            assert!(has_run.get());
        })
        .suspend;
    }
}

#[suspend(test)]
fn a_block_that_loops_for_ever_around_a_macro_needs_no_type() {
    macro_rules! unknown {
        () => {
            std::hint::black_box(())
        };
    }
    let endless = || loop {
        unknown!();
        select! { () = delay(ms(1)).suspend => {} }
    };
    assert!(with_timeout(ms(5), endless).suspend.is_err());
}

#[suspend(test)]
fn a_block_that_only_a_question_mark_leaves_gets_its_type_from_its_caller() {
    #[suspend]
    fn count_down(mut left: u8) -> Option<u8> {
        supervisor_scope(|_| {
            loop {
                yield_now().suspend;
                left = left.checked_sub(1)?;
            }
        })
        .suspend
    }
    assert_eq!(count_down(3).suspend, None);
}
