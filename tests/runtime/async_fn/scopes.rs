//! Scopes in an `async fn`, and a future that is leaked under them.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread;

use futures::executor::block_on;
use suspend_runtime::prelude::*;

use super::{echo, poll_once, sendable, started};
use crate::support::{Log, ms, panic_of, quiet_panic};

#[suspend]
pub async fn lengths(words: &[String; 3]) -> [usize; 3] {
    let here = thread::current().id();
    coroutine_scope(|scope| {
        let near = scope.spawn(|| echo(&words[0]).suspend.len());
        let parallel = scope.with(Dispatchers::Default).spawn(move || {
            delay(ms(1)).suspend;
            assert_ne!(thread::current().id(), here);
            words[1].len()
        });
        let blocking = with_context(Dispatchers::Io, || words[2].len()).suspend;
        [near.wait().suspend, parallel.wait().suspend, blocking]
    })
    .suspend
}

#[test]
fn children_borrow_on_every_dispatcher() {
    let words = ["a", "bb", "ccc"].map(String::from);
    assert_eq!(block_on(sendable(lengths(&words))), [1, 2, 3]);
}

#[suspend(local)]
async fn counts(count: &Cell<u8>) {
    coroutine_scope(|scope| {
        for _ in 0..3 {
            scope
                .local()
                .launch(|| count.set(echo(1).suspend + count.get()));
        }
    })
    .suspend
}

#[test]
fn local_children_share_a_cell() {
    let count = Cell::new(0);
    block_on(counts(&count));
    assert_eq!(count.get(), 3);
}

#[suspend]
async fn one_child_fails(log: &Log) {
    coroutine_scope(|scope| {
        let _guard = log.on_drop("block");
        scope
            .with(Dispatchers::Default)
            .launch(|| quiet_panic("child"));
        await_cancellation().suspend
    })
    .suspend
}

#[test]
fn the_panic_of_a_child_comes_out_of_the_poll() {
    let log = Log::default();
    assert_eq!(panic_of(|| block_on(one_child_fails(&log))), "child");
    assert_eq!(log.take(), ["block"]);
}

#[suspend]
pub async fn receives(numbers: mpsc::Receiver<u8>) -> u8 {
    with_context(Dispatchers::Io, move || numbers.recv().unwrap()).suspend
}

#[test]
fn a_poll_that_borrows_nothing_does_not_wait_for_another_thread() {
    let (sender, numbers) = mpsc::channel();
    let future = started(receives(numbers), 2);
    sender.send(7).unwrap();
    assert_eq!(block_on(future), 7);
}

#[test]
fn a_new_waker_at_each_poll_is_not_woken_for_nothing() {
    struct Count(Arc<AtomicUsize>);
    impl Wake for Count {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, SeqCst);
        }
    }
    let ((sender, numbers), wakes) = (mpsc::channel(), Arc::new(AtomicUsize::new(0)));
    let mut future = Box::pin(receives(numbers));
    for _ in 0..3 {
        let waker = Waker::from(Arc::new(Count(wakes.clone())));
        assert!((future.as_mut().poll(&mut Context::from_waker(&waker))).is_pending());
    }
    assert_eq!(wakes.load(SeqCst), 0);
    sender.send(7).unwrap();
    assert_eq!(block_on(future), 7);
}

#[suspend]
async fn keeps_counting(count: &AtomicUsize) {
    let step = || loop {
        count.fetch_add(1, SeqCst);
        delay(ms(1)).suspend;
    };
    coroutine_scope(|scope| {
        scope.launch(|| step().suspend);
        scope.with(Dispatchers::Default).launch(|| step().suspend);
        with_context(Dispatchers::Io, || step().suspend).suspend
    })
    .suspend
}

/// Under Miri, this shows that nothing reads the count once it is freed.
#[test]
fn the_children_of_a_leaked_future_never_run_again() {
    if crate::support::in_own_process().is_some() {
        return;
    }
    let count = Box::new(AtomicUsize::new(0));
    let mut future = Box::pin(keeps_counting(&count));
    while count.load(SeqCst) < 6 {
        assert!(poll_once(&mut future).is_pending());
    }
    std::mem::forget(future);
    let last = count.load(SeqCst);
    thread::sleep(ms(20));
    assert_eq!(count.load(SeqCst), last);
    drop(count);
    run_blocking(suspending!(|| delay(ms(20)).suspend));
}

#[test]
#[cfg_attr(miri, ignore = "it needs a process of its own")]
fn a_poll_that_its_child_keeps_waiting_is_reported() {
    #[suspend]
    async fn receive(reports: &std::sync::Mutex<mpsc::Receiver<String>>) -> String {
        with_context(Dispatchers::Io, || reports.lock().unwrap().recv().unwrap()).suspend
    }
    if crate::support::in_own_process().is_none() {
        let (sender, reports) = mpsc::channel();
        suspend_runtime::set_report_hook(move |message| sender.send(message.to_string()).unwrap());
        assert!(block_on(receive(&reports.into())).contains("only owned arguments"));
    }
}

#[test]
#[suspend(blocking)]
fn a_poll_lends_its_permit_to_the_children_that_it_waits_for() {
    #[suspend]
    async fn query(database: &Dispatcher, depth: u8) -> u8 {
        let nested = || match depth {
            0 => coroutine_scope(|_| with_timeout(ms(60_000), || echo(1).suspend).suspend)
                .suspend
                .unwrap(),
            _ => Box::pin(query(database, depth - 1)).await + 1,
        };
        match depth {
            4 => with_context(Dispatchers::Unconfined, nested).suspend,
            3 => nested().suspend,
            2 => with_context(Dispatchers::Default, nested).suspend,
            _ => with_context(database.clone(), nested).suspend,
        }
    }
    for (limit, depth) in [(1, 0), (1, 1), (1, 3), (1, 4), (2, 0)] {
        let database = Dispatchers::Io.limited_parallelism(limit);
        coroutine_scope(|scope| {
            for _ in 0..3 {
                let check = || assert_eq!(query(&database, depth).await, depth + 1);
                scope.with(database.clone()).launch(move || match depth {
                    4 => with_context(Dispatchers::Unconfined, check).suspend,
                    _ => check().suspend,
                });
            }
        })
        .suspend;
    }
}

#[test]
fn an_unconfined_child_starts_in_place_and_continues_in_the_polls() {
    #[suspend]
    fn holds_an_rc(log: &Log) {
        coroutine_scope(|scope| {
            scope.with(Dispatchers::Unconfined).launch(|| {
                let event = std::rc::Rc::new("continued");
                log.add("started");
                delay(ms(1)).suspend;
                log.add(event);
            });
            log.add("launched");
        })
        .suspend;
    }
    #[suspend(local)]
    async fn local(log: &Log) {
        holds_an_rc(log).suspend;
    }
    #[suspend]
    async fn send(log: Log) {
        holds_an_rc(&log).suspend;
    }
    let log = Log::default();
    block_on(local(&log));
    assert_eq!(log.take(), ["started", "launched", "continued"]);
    assert!(panic_of(|| block_on(send(log))).contains("holds a value that is not `Send`"));
}

#[test]
#[suspend(blocking)]
fn a_poll_lends_its_permit_to_another_that_its_thread_begins_meanwhile() {
    #[suspend]
    async fn on(dispatcher: Dispatcher, work: &(dyn Fn() + Sync)) {
        with_context(dispatcher, || work()).suspend;
    }
    let thread = Dispatcher::thread("one");
    let (limited, (ran, has_run)) = (thread.limited_parallelism(1), mpsc::channel());
    let has_run = std::sync::Mutex::new(has_run);
    coroutine_scope(|scope| {
        let wait = || has_run.lock().unwrap().recv().unwrap();
        let io = Dispatcher::new(Dispatchers::Io);
        scope
            .with(limited.clone())
            .launch(move || on(io, &wait).await);
        scope
            .with(thread)
            .launch(|| on(limited.clone(), &|| ran.send(()).unwrap()).await);
    })
    .suspend;
}

#[test]
#[suspend(blocking)]
fn nested_polls_share_the_permit_that_they_are_lent() {
    #[suspend]
    fn exclusively(inside: &AtomicUsize) {
        assert_eq!(inside.fetch_add(1, SeqCst), 0);
        thread::sleep(ms(5));
        inside.fetch_sub(1, SeqCst);
    }
    #[suspend]
    async fn inner(limited: &Dispatcher, inside: &AtomicUsize) {
        with_context(limited.clone(), || exclusively(inside).suspend).suspend;
    }
    #[suspend]
    async fn outer(limited: &Dispatcher, inside: &AtomicUsize) {
        coroutine_scope(|scope| {
            scope
                .with(limited.clone())
                .launch(|| exclusively(inside).suspend);
            yield_now().suspend;
            inner(limited, inside).await;
        })
        .suspend;
    }
    let (limited, inside) = (Dispatchers::Io.limited_parallelism(1), AtomicUsize::new(0));
    with_context(limited.clone(), || outer(&limited, &inside).await).suspend;
}

#[test]
fn an_undispatched_child_of_another_dispatcher_cannot_stay_on_the_polling_thread() {
    #[suspend]
    fn launch(dispatcher: Dispatchers) {
        coroutine_scope(|scope| {
            let launcher = scope.with(dispatcher).start(CoroutineStart::Undispatched);
            launcher.launch(|| delay(ms(1)).suspend);
        })
        .suspend;
    }
    #[suspend]
    async fn borrowing(dispatcher: &Dispatchers) {
        launch(*dispatcher).suspend;
    }
    #[suspend]
    async fn owning(dispatcher: Dispatchers) {
        launch(dispatcher).suspend;
    }
    for dispatcher in [Dispatchers::Default, Dispatchers::Io] {
        assert!(panic_of(|| block_on(borrowing(&dispatcher))).contains("no event loop"));
        assert!(panic_of(|| block_on(owning(dispatcher))).contains("no event loop"));
    }
}
