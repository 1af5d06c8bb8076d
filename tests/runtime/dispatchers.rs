//! Where coroutines run.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex, mpsc};
use std::thread::{self, ThreadId};

use suspend_runtime::prelude::*;

use crate::support::*;

fn here() -> ThreadId {
    thread::current().id()
}

#[test]
fn outside_a_stealing_pool_a_started_coroutine_stays_on_its_thread() {
    in_scope(suspending!(|scope| {
        let pinned = Dispatcher::pinned_pool("pinned", 2);
        let limited = pinned.limited_parallelism(2);
        let dispatchers = [Dispatchers::Io, Dispatchers::Unconfined].map(Dispatcher::new);
        for dispatcher in dispatchers
            .into_iter()
            .chain([pinned, limited])
            .cycle()
            .take(16)
        {
            scope.with(dispatcher).launch(suspending!(|| {
                let home = here();
                yield_now().suspend;
                delay(ms(1)).suspend;
                assert_eq!(here(), home);
                suspend_coroutine(|continuation| drop(thread::spawn(|| continuation.resume(()))))
                    .suspend;
                assert_eq!(here(), home);
                with_context(Dispatchers::Io, suspending!(|| ())).suspend;
                assert_eq!(here(), home);
            }));
        }
    }));
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn a_pinned_pool_spreads_its_coroutines() {
    let (go, counts) = (CompletableJob::new(), Mutex::new(HashMap::<_, u32>::new()));
    let (started, all_started) = (AtomicUsize::new(0), CompletableJob::new());
    in_scope(suspending!(|scope| {
        let pool = scope.with(Dispatcher::pinned_pool("balanced", 4));
        for _ in 0..1000 {
            pool.launch(suspending!(|| {
                if started.fetch_add(1, SeqCst) == 999 {
                    all_started.complete();
                }
                go.join().suspend;
                *counts.lock().unwrap().entry(here()).or_default() += 1;
            }));
        }
        all_started.join().suspend;
        go.complete();
    }));
    let counts = counts.into_inner().unwrap();
    assert!(
        counts.len() == 4 && counts.values().all(|&count| count < 500),
        "{counts:?}"
    );
}

#[test]
fn a_heavy_worker_takes_over_when_the_light_one_is_stuck() {
    let (release, stuck) = mpsc::channel();
    let (is_stuck, go, waiting) = (
        CompletableJob::new(),
        CompletableJob::new(),
        AtomicUsize::new(0),
    );
    let (is_stuck, release) = (&is_stuck, &release);
    in_scope(suspending!(|scope| {
        let pool = scope.with(Dispatcher::pool("uneven", 2));
        pool.launch(suspending!(move || {
            is_stuck.complete();
            stuck.recv().unwrap();
        }));
        is_stuck.join().suspend;
        for _ in 0..many(200) {
            pool.launch(suspending!(|| {
                if waiting.fetch_add(1, SeqCst) + 1 == many(200) as usize {
                    release.send(()).unwrap();
                    go.complete();
                }
                go.join().suspend;
            }));
        }
    }));
    assert_eq!(waiting.into_inner(), many(200) as usize);
}

#[test]
fn yields_starve_neither_timers_nor_other_threads_nor_new_coroutines() {
    #[suspend]
    fn among_yields() {
        let done = AtomicBool::new(false);
        coroutine_scope(suspending!(|scope| {
            for _ in 0..many(100) {
                scope.launch(suspending!(|| {
                    while !done.load(SeqCst) {
                        yield_now().suspend;
                    }
                }));
            }
            delay(ms(2)).suspend;
            with_context(Dispatchers::Io, suspending!(|| thread::sleep(ms(1)))).suspend;
            scope.launch(suspending!(|| done.store(true, SeqCst)));
        }))
        .suspend;
        assert!(done.into_inner());
    }
    run_blocking(suspending!(|| {
        among_yields().suspend;
        with_context(
            Dispatcher::thread("busy"),
            suspending!(|| among_yields().suspend),
        )
        .suspend;
    }));
}

#[cfg(target_os = "linux")]
#[test]
#[cfg_attr(miri, ignore = "it reads `/proc`")]
fn an_idle_thread_is_never_scheduled() {
    let pool = Dispatcher::thread("idle");
    let own_path = suspending!(|| std::fs::canonicalize("/proc/thread-self").unwrap());
    let path = run_blocking(suspending!(|| with_context(pool.clone(), own_path).suspend));
    let activity = || {
        thread::sleep(ms(30));
        let status = std::fs::read_to_string(path.join("status")).unwrap();
        let lines = status
            .lines()
            .filter(|line| line.starts_with("State") || line.contains("ctxt_switches"));
        lines.collect::<String>()
    };
    // It may take any time to fall asleep, but a thread that polls never stays so.
    assert!((0..200).any(|_| {
        let before = activity();
        before.contains("sleeping") && before == activity()
    }));
}

#[test]
fn io_gives_each_blocking_coroutine_a_thread() {
    let meeting = Barrier::new(32);
    let threads = in_scope(suspending!(|scope| {
        let meet = |_| {
            scope
                .with(Dispatchers::Io)
                .spawn(suspending!(|| (meeting.wait(), here()).1))
        };
        wait_all((0..32).map(meet)).suspend
    }));
    assert_eq!(threads.into_iter().collect::<HashSet<_>>().len(), 32);
}

#[test]
fn an_io_thread_belongs_to_its_coroutine_while_that_is_suspended() {
    let (parked, go) = (CompletableJob::new(), CompletableJob::new());
    in_scope(suspending!(|scope| {
        let pool = scope.with(Dispatcher::elastic("owned", 8));
        let owner = pool.spawn(suspending!(|| {
            parked.complete();
            go.join().suspend;
            here()
        }));
        parked.join().suspend;
        let mut others = Vec::new();
        for _ in 0..4 {
            others.push(pool.spawn(suspending!(|| here())).wait().suspend);
        }
        go.complete();
        let owned = owner.wait().suspend;
        assert!(!others.contains(&owned));
    }));
}

#[test]
fn an_elastic_pool_keeps_its_limit_and_does_not_deadlock_at_it() {
    let threads = Mutex::new(HashSet::new());
    let note = || _ = threads.lock().unwrap().insert(here());
    let note = &note;
    in_scope(suspending!(|scope| {
        let pool = scope.with(Dispatcher::elastic("bounded", 3));
        for _ in 0..20 {
            pool.launch(suspending!(move || {
                note();
                coroutine_scope(suspending!(move |scope| drop(
                    scope.launch(suspending!(move || (*note)()))
                )))
                .suspend;
            }));
        }
    }));
    assert!((1..=3).contains(&threads.into_inner().unwrap().len()));
}

#[test]
fn limited_parallelism_bounds_how_many_run() {
    let (running, most, pair) = (AtomicUsize::new(0), AtomicUsize::new(0), Barrier::new(2));
    let (running, most, pair) = (&running, &most, &pair);
    in_scope(suspending!(|scope| {
        let limited = scope.with(Dispatchers::Io.limited_parallelism(2));
        for index in 0..12 {
            limited.launch(suspending!(move || {
                for step in 0..5 {
                    most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
                    if index < 2 && step == 0 {
                        pair.wait();
                    }
                    thread::yield_now();
                    running.fetch_sub(1, SeqCst);
                    yield_now().suspend;
                }
            }));
        }
    }));
    assert_eq!(most.load(SeqCst), 2);
}

#[test]
fn a_dedicated_thread_ends_with_its_last_handle() {
    thread_local! {
        static ALIVE: std::cell::Cell<Option<mpsc::Sender<()>>> = const { std::cell::Cell::new(None) };
    }
    let (sender, ended) = mpsc::channel();
    let block = suspending!(move || ALIVE.set(Some(sender)));
    run_blocking(suspending!(move || with_context(
        Dispatcher::thread("brief"),
        block
    )
    .suspend));
    assert_eq!(ended.recv(), Err(mpsc::RecvError));
}

#[derive(Debug)]
struct Gui(mpsc::Sender<Resumption>);

impl ContinuationInterceptor for Gui {
    fn intercept(&self, resumption: Resumption) {
        self.0.send(resumption).unwrap();
    }
}

#[test]
fn a_users_loop_gets_timers_timeouts_and_other_threads_without_ours() {
    let (sender, events) = mpsc::channel();
    let (home, (finish, finished)) = (here(), mpsc::channel());
    let result = CoroutineScope::new(Gui(sender)).spawn(suspending!(move || {
        delay(ms(1)).suspend;
        let late = with_timeout(ms(1), suspending!(|| await_cancellation().suspend)).suspend;
        let worker = with_context(Dispatchers::Default, suspending!(|| here())).suspend;
        finish.send(()).unwrap();
        (late, worker != home, here() == home)
    }));
    // The job may complete on the worker, so the loop cannot wait for that.
    while finished.try_recv().is_err() {
        events.recv().unwrap().run();
    }
    let result = futures::executor::block_on(result.into_future());
    assert_eq!(result.unwrap(), (Err(Timeout), true, true));
}

#[test]
fn a_resumption_that_is_run_on_the_wrong_thread_goes_home() {
    let (sender, events) = mpsc::channel();
    let wrong = thread::spawn(|| events.into_iter().for_each(Resumption::run));
    let home = std::rc::Rc::new(here());
    in_scope(suspending!(move |scope| {
        scope.with(Gui(sender)).local().launch(suspending!(move || {
            for _ in 0..10 {
                assert_eq!(here(), *home);
                yield_now().suspend;
            }
        }));
    }));
    wrong.join().unwrap();
}

#[test]
fn a_dropped_resumption_fails_its_coroutine() {
    for runs in 0..2 {
        let (pump, log) = (Pump::new(), Log::default());
        let guard = log.on_drop("capture");
        let job = GlobalScope
            .with(log.handler() + pump.clone())
            .launch(suspending!(move || {
                let _guard = guard;
                yield_now().suspend;
                unreachable!()
            }));
        for _ in 0..runs {
            pump.pop().unwrap().run();
        }
        drop(pump.pop());
        assert!(job.is_completed());
        assert_eq!(
            log.take(),
            [
                "capture",
                "the coroutine's dispatcher dropped it without running it"
            ]
        );
    }
}

#[test]
fn a_dropped_resumption_cannot_end_a_scope_before_its_children() {
    let (home, away, log) = (Pump::new(), Pump::new(), Log::default());
    let (there, events) = (away.clone(), log.clone());
    let job = GlobalScope
        .with(log.handler() + home.clone())
        .launch(suspending!(move || {
            let _lent = events.on_drop("lent");
            let child = suspending!(|| non_cancellable(suspending!(|| {
                yield_now().suspend;
                events.add("child");
            }))
            .suspend);
            with_context(there, child).suspend;
        }));
    home.drain();
    away.pop().unwrap().run();
    job.cancel();
    drop(home.pop().unwrap());
    assert!(log.take().is_empty());
    away.drain();
    home.drain();
    assert_eq!(log.take()[..2], ["child", "lent"]);
}

#[test]
fn a_coroutine_sent_to_an_event_loop_that_has_ended_fails() {
    let log = Log::default();
    let context = run_blocking(suspending!(|| coroutine_context().suspend)).minus_key::<Job>();
    let job = GlobalScope
        .with(context + log.handler())
        .launch(suspending!(|| unreachable!()));
    assert!(job.is_completed() && log.take().len() == 1);
}

#[test]
fn an_unconfined_chain_of_joins_keeps_the_stack_flat() {
    on_small_stack(|| {
        let (first, scope) = (
            CompletableJob::new(),
            GlobalScope.with(Dispatchers::Unconfined),
        );
        let follow = |before: Job, _| scope.launch(suspending!(move || before.join().suspend));
        let last = (0..many(20_000)).fold(Job::clone(&first), follow);
        assert!(last.is_active() && first.complete() && last.is_completed());
    });
}

#[test]
fn run_blocking_inside_an_unconfined_coroutine_runs_those_that_wait() {
    let scope = GlobalScope.with(Dispatchers::Unconfined);
    let inner = scope.clone();
    let outer = scope.spawn(suspending!(move || {
        let queued = inner.spawn(suspending!(|| 5));
        run_blocking(suspending!(move || queued.wait().suspend))
    }));
    assert_eq!(outer.get(), Some(&5));
}

#[test]
fn a_limited_view_of_a_dispatcher_that_has_closed_keeps_the_stack_flat() {
    #[derive(Debug)]
    struct Closing(mpsc::Sender<Resumption>);
    impl ContinuationInterceptor for Closing {
        fn intercept(&self, resumption: Resumption) {
            let _ = self.0.send(resumption);
        }
    }

    let ((sender, events), log) = (mpsc::channel(), Log::default());
    let limited = Dispatcher::new(Closing(sender)).limited_parallelism(1);
    let scope = GlobalScope.with(limited + log.handler());
    for _ in 0..many(10_000) {
        scope.launch(suspending!(|| unreachable!()));
    }
    let first = events.recv().unwrap();
    drop(events);
    on_small_stack(|| drop(first));
    assert_eq!(log.take().len(), many(10_000) as usize);
}

#[test]
#[suspend(blocking)]
fn the_caller_of_a_block_continues_within_the_limit_of_its_view() {
    let (running, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let compute = || {
        most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        thread::sleep(ms(2));
        running.fetch_sub(1, SeqCst);
    };
    coroutine_scope(|scope| {
        let view = scope.with(Dispatchers::Io.limited_parallelism(1));
        for _ in 0..4 {
            view.launch(|| {
                _ = with_timeout(ms(60_000), || delay(ms(1)).suspend).suspend;
                compute();
                coroutine_scope(|_| yield_now().suspend).suspend;
                compute();
            });
        }
    })
    .suspend;
    assert_eq!(most.into_inner(), 1);
}
