//! Blocking calls inside coroutines complete, or fail with the cause.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};

use suspend_runtime::prelude::*;

use crate::support::*;

fn in_real_scope<'env>(block: Suspending<impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>)>) {
    run_blocking(suspending!(move || coroutine_scope(block).suspend))
}

const SIBLINGS: usize = if cfg!(miri) { 20 } else { 5_000 };

fn on_a_thread<T: Send>(code: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|threads| threads.spawn(code).join().unwrap())
}

#[test]
fn siblings_that_block_do_not_nest_until_the_stack_overflows() {
    let ended = AtomicUsize::new(0);
    on_a_thread(|| {
        in_real_scope(suspending!(|scope| for _ in 0..SIBLINGS {
            scope.launch(|| {
                run_blocking(|| yield_now().suspend);
                ended.fetch_add(1, SeqCst);
            });
        }))
    });
    assert_eq!(ended.into_inner(), SIBLINGS);
}

#[test]
#[cfg_attr(miri, ignore = "it measures the native stack")]
fn siblings_that_block_on_the_last_of_them_fail_with_the_cause() {
    let gate = CompletableJob::new();
    let siblings = || {
        in_real_scope(suspending!(|scope| {
            for _ in 0..SIBLINGS {
                scope.launch(|| {
                    run_blocking(|| _ = with_timeout(ms(1_500), || gate.join().suspend).suspend)
                });
            }
            scope.launch(|| _ = gate.complete());
        }))
    };
    let message = on_a_thread(|| panic_of(siblings));
    assert!(message.contains("blocking calls are nested"), "{message}");
}

#[test]
fn a_blocking_call_in_a_panic_poisons_no_bystanders_mutex() {
    struct Flush;
    impl Drop for Flush {
        fn drop(&mut self) {
            run_blocking(suspending!(|| delay(ms(5)).suspend))
        }
    }
    #[suspend]
    #[expect(
        deprecated,
        reason = "the guard is held across a suspension on purpose"
    )]
    fn bystander(mutex: &Mutex<()>) {
        let _guard = mutex.lock().unwrap();
        delay(ms(1)).suspend;
    }
    let mutex = Mutex::new(());
    in_real_scope(suspending!(|scope| {
        scope.local().launch(|| bystander(&mutex).suspend);
        yield_now().suspend;
        let failing = || {
            let _flush = Flush;
            quiet_panic("on purpose")
        };
        assert!(catching(failing).suspend.is_err());
    }));
    assert!(!mutex.is_poisoned());
}

#[test]
fn a_blocking_call_can_use_the_dispatcher_that_it_fills() {
    let pool = Dispatcher::pool("full", 2);
    let views = [
        pool.limited_parallelism(1),
        Dispatchers::Io
            .limited_parallelism(2)
            .limited_parallelism(1),
    ];
    let others = [
        pool,
        Dispatcher::thread("one"),
        Dispatcher::elastic("one", 1),
    ];
    for dispatcher in views.into_iter().chain(others) {
        let (dispatcher, sum) = (&dispatcher, &AtomicUsize::new(0));
        let add = move || sum.fetch_add(1, SeqCst);
        in_real_scope(suspending!(|scope| for _ in 0..6 {
            let again = move || with_context(dispatcher.clone(), add).suspend;
            scope
                .with(dispatcher.clone())
                .launch(move || _ = run_blocking(again));
        }));
        assert_eq!(sum.load(SeqCst), 6, "{dispatcher:?}");
    }
}

#[test]
fn an_elastic_pool_at_its_limit_starts_a_coroutine_among_those_that_yield() {
    let done = AtomicBool::new(false);
    in_real_scope(suspending!(|scope| {
        let disk = scope.with(Dispatcher::elastic("disk", 1));
        disk.launch(|| {
            while !done.load(SeqCst) {
                yield_now().suspend;
            }
        });
        disk.launch(|| done.store(true, SeqCst));
    }));
    assert!(done.into_inner());
}

#[test]
fn a_blocking_call_on_a_shared_elastic_thread_holds_up_no_other_coroutine() {
    let (go, started) = (&CompletableJob::new(), &AtomicUsize::new(0));
    in_real_scope(suspending!(|scope| {
        let (disk, (sender, receiver)) =
            (scope.with(Dispatcher::elastic("disk", 3)), mpsc::channel());
        for sender in vec![sender; 3] {
            disk.launch(move || {
                started.fetch_add(1, SeqCst);
                go.join().suspend;
                sender.send(()).unwrap();
            });
        }
        while started.load(SeqCst) < 3 {
            delay(ms(1)).suspend;
        }
        disk.launch(move || {
            go.complete();
            assert_eq!(receiver.iter().count(), 3);
        });
    }));
}
