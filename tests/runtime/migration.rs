//! On a pool, an idle thread takes a coroutine that holds only what is `Send`, and no other.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Mutex, mpsc};
use std::thread::{self, ThreadId};

use suspend_runtime::debug::{Held, dump};
use suspend_runtime::join;
use suspend_runtime::prelude::*;

use crate::support::*;

fn here() -> ThreadId {
    thread::current().id()
}

/// Suspends, is resumed while a neighbour blocks this thread, and returns whether it has changed thread.
/// The neighbour gives up after a while, which lets one that cannot move continue.
#[suspend]
fn moves_when_its_thread_is_blocked() -> bool {
    let (before, (has_continued, wait)) = (here(), mpsc::channel::<()>());
    let pool = coroutine_context().suspend.minus_key::<Job>();
    suspend_coroutine(|continuation| {
        // It is local, so that it runs on this thread, and `Send`, so that it pins nobody.
        GlobalScope.with(pool).local().launch(move || {
            continuation.resume(());
            let _ = wait.recv_timeout(ms(if cfg!(miri) { 5_000 } else { 300 }));
        });
    })
    .suspend;
    drop(has_continued);
    here() != before
}

fn on_a_pool<T: Send>(block: impl suspend_runtime::Block<T> + Send) -> T {
    let pool = Dispatcher::pool("pair", 2);
    run_blocking(suspending!(move || with_context(pool, block).suspend))
}

/// A loaded machine may not run the idle thread in time, so this tries again.
#[suspend]
fn can_move() -> bool {
    for _ in 0..5 {
        if moves_when_its_thread_is_blocked().suspend {
            return true;
        }
    }
    false
}

#[test]
fn a_coroutine_whose_frames_are_send_moves_also_inside_blocks_and_branches() {
    #[suspend]
    fn fallible() -> Result<u8, Box<dyn std::error::Error>> {
        yield_now().suspend;
        Ok(1)
    }
    assert!(on_a_pool(suspending!(|| {
        let (text, dropped) = (String::from("kept"), Rc::new(1));
        yield_now().suspend;
        drop(dropped);
        let number = fallible().suspend.unwrap();
        let in_timeout = with_timeout(ms(60_000), || can_move().suspend)
            .suspend
            .unwrap();
        let in_scope = coroutine_scope(|_| catching(|| can_move().suspend).suspend)
            .suspend
            .unwrap();
        let (in_branch, ()) = join!(can_move().suspend, yield_now().suspend);
        can_move().suspend
            && in_timeout
            && in_scope
            && in_branch
            && text.len() + usize::from(number) == 5
    })));
}

#[test]
fn what_a_pattern_has_only_copied_still_holds_its_coroutine() {
    #[suspend]
    fn moves_with_the_rest() -> bool {
        let pair = (String::from("moved"), std::ptr::null::<u8>());
        yield_now().suspend;
        {
            let (_text, _copy) = pair;
        }
        moves_when_its_thread_is_blocked().suspend && pair.1.is_null()
    }
    assert!(!on_a_pool(suspending!(|| moves_with_the_rest().suspend)));
}

#[test]
fn an_rc_never_changes_thread_at_any_depth_or_in_a_branch() {
    #[suspend]
    fn below(depth: u8) -> bool {
        match depth {
            0 => moves_when_its_thread_is_blocked().suspend,
            _ => below(depth - 1).suspend | (depth == u8::MAX),
        }
    }
    on_a_pool(suspending!(|| {
        {
            let shared = Rc::new(1);
            assert!(!below(5).suspend && *shared == 1);
        }
        let holder = || {
            let shared = Rc::new(here());
            delay(ms(400)).suspend;
            assert_eq!(*shared, here());
        };
        join!(holder().suspend, moves_when_its_thread_is_blocked().suspend);
    }));
}

#[test]
#[expect(
    deprecated,
    reason = "the guard is held across a suspension on purpose"
)]
fn a_mutex_guard_never_changes_thread() {
    let mutex = Mutex::new(0);
    on_a_pool(suspending!(|| {
        let mut guard = mutex.lock().unwrap();
        assert!(!moves_when_its_thread_is_blocked().suspend);
        *guard += 1;
    }));
}

#[test]
fn the_owner_of_a_cell_stays_while_a_local_child_borrows_it() {
    on_a_pool(suspending!(|| {
        let mut cell = Cell::new(0);
        // A `&mut Cell` is `Send`, so only the loan keeps this block here.
        let unique = &mut cell;
        coroutine_scope(move |scope| {
            lend(scope, unique);
            assert!(!moves_when_its_thread_is_blocked().suspend);
        })
        .suspend;
        assert!(cell.get() == 1 && can_move().suspend);
    }));

    fn lend<'scope>(scope: &Launcher<'scope>, cell: &'scope Cell<u8>) {
        scope.local().launch(suspending!(move || {
            let home = here();
            assert!(!moves_when_its_thread_is_blocked().suspend);
            cell.set(u8::from(home == here()));
        }));
    }
}

#[test]
fn a_loan_that_a_block_makes_to_an_outer_scope_holds_its_caller_too() {
    let cell = &mut Cell::new(0);
    on_a_pool(suspending!(move || {
        coroutine_scope(move |scope| {
            non_cancellable(move || {
                yield_now().suspend;
                let shared = &*cell;
                scope.local().launch(move || shared.set(1));
            })
            .suspend;
            assert!(!moves_when_its_thread_is_blocked().suspend);
        })
        .suspend
    }));
}

#[test]
fn a_block_that_borrows_a_cell_or_returns_an_rc_stays_with_its_caller() {
    on_a_pool(suspending!(|| {
        let cell = Cell::new(false);
        non_cancellable(|| cell.set(moves_when_its_thread_is_blocked().suspend)).suspend;
        let (moved, made_on) = *non_cancellable(|| {
            let moved = moves_when_its_thread_is_blocked().suspend;
            Rc::new((moved, here()))
        })
        .suspend;
        assert!(!cell.get() && !moved && made_on == here());
    }));
}

#[test]
fn a_closure_that_is_called_through_a_reference_which_is_not_send_holds_its_caller() {
    thread_local! {
        static SHARED: &'static Suspending<dyn Fn() -> bool + Send> = {
            let calls = Cell::new(0);
            let closure = suspending!(move || {
                calls.set(calls.get() + 1);
                moves_when_its_thread_is_blocked().suspend
            });
            let closure: Suspending<dyn Fn() -> bool + Send> = suspending_dyn!(closure);
            Box::leak(Box::new(closure))
        };
    }
    if in_own_process().is_none() {
        assert!(!on_a_pool(
            suspending!(|| (SHARED.with(|it| *it))().suspend)
        ));
    }
}

#[test]
fn a_pinned_pool_moves_nothing() {
    let pool = Dispatcher::pinned_pool("pinned", 2);
    let block = suspending!(|| moves_when_its_thread_is_blocked().suspend);
    assert!(!run_blocking(suspending!(move || with_context(
        pool, block
    )
    .suspend)));
}

#[test]
fn a_dump_names_the_function_that_holds_a_coroutine() {
    #[suspend]
    fn holds_an_rc() {
        let _shared = Rc::new(1);
        await_cancellation().suspend
    }
    let scope = CoroutineScope::new(Dispatcher::pool("pair", 2));
    scope.launch(suspending!(|| await_cancellation().suspend));
    scope.launch(suspending!(|| holds_an_rc().suspend));
    let is_settled =
        |dump: &suspend_runtime::debug::Dump| dump.jobs()[1..].iter().all(|it| it.stack.is_some());
    let dump = std::iter::repeat_with(|| (thread::yield_now(), dump(scope.job())).1)
        .find(is_settled)
        .unwrap();
    assert!(dump.jobs()[1].held.is_none());
    assert!(
        matches!(dump.jobs()[2].held, Some(Held::By(frame)) if frame.function().ends_with("holds_an_rc"))
    );
    assert!(dump.to_string().contains("held to its thread by"));
    run_blocking(suspending!(|| scope.job().cancel_and_join().suspend));
}

fn lend_a_cell<'scope>(outer: &Launcher<'scope>, cell: &'scope Cell<u8>) {
    outer.local().launch(move || cell.set(1));
}

#[test]
fn a_loan_that_a_local_child_passes_on_to_an_outer_scope_holds_the_owner() {
    for has_own_parent in [false, true] {
        let cell = &mut Cell::new(0);
        on_a_pool(suspending!(move || {
            coroutine_scope(move |outer| {
                {
                    let shared = &*cell;
                    coroutine_scope(move |inner| {
                        let parent = match has_own_parent {
                            true => CompletableJob::new().into(),
                            false => CoroutineContext::EMPTY,
                        };
                        let inner = inner.with(parent);
                        inner.local().launch(move || lend_a_cell(outer, shared));
                    })
                    .suspend;
                }
                assert!(!moves_when_its_thread_is_blocked().suspend);
            })
            .suspend
        }));
    }
}

#[test]
fn a_loan_from_inside_a_future_that_is_dropped_holds_whoever_has_polled_it() {
    let cell = &mut Cell::new(0);
    on_a_pool(suspending!(move || {
        coroutine_scope(move |outer| {
            {
                let shared = &*cell;
                let lending = suspend_runtime::run_local_async(move || {
                    lend_a_cell(outer, shared);
                    await_cancellation().suspend
                });
                assert_eq!(futures::FutureExt::now_or_never(lending), None::<()>);
            }
            assert!(!moves_when_its_thread_is_blocked().suspend);
        })
        .suspend
    }));
}

#[test]
fn an_undispatched_child_of_any_pool_needs_an_event_loop() {
    let views = [Dispatchers::Default, Dispatchers::Io].map(|it| it.limited_parallelism(1));
    for dispatcher in views.into_iter().chain([Dispatcher::elastic("elastic", 1)]) {
        let launcher = GlobalScope
            .with(dispatcher)
            .start(CoroutineStart::Undispatched);
        assert!(panic_of(|| launcher.launch(|| ())).contains("running no event loop"));
    }
}
