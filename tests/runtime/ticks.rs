//! The dispatcher that its owner drives.

use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use suspend_runtime::prelude::*;
use suspend_runtime::{TickLoop, interval, next_tick, now, select};

use crate::support::*;

#[test]
fn the_order_of_events_does_not_depend_on_the_frame_rate() {
    for frame in [1, 7, 16, 1000] {
        let (mut game, log) = (TickLoop::new(), Log::default());
        for (name, period) in [("slow", 100), ("fast", 70)] {
            let log = log.clone();
            game.scope().launch(suspending!(move || {
                let start = now();
                let _ = with_timeout(ms(250), || {
                    loop {
                        delay(ms(period)).suspend;
                        log.add(format_args!("{name} {:?}", now() - start));
                    }
                })
                .suspend;
            }));
        }
        while game.time() < ms(300) {
            game.tick(ms(frame));
        }
        let expected = "fast 70ms, slow 100ms, fast 140ms, slow 200ms, fast 210ms";
        assert_eq!(log.take().join(", "), expected);
        assert!(game.scope().job().children().is_empty());
    }
}

#[test]
fn delays_and_timeouts_stand_still_during_a_pause() {
    let mut game = TickLoop::new();
    let sleeper = game.scope().launch(suspending!(|| delay(ms(2)).suspend));
    let limited = game.scope().launch(suspending!(|| {
        _ = with_timeout(ms(2), || await_cancellation().suspend).suspend
    }));
    game.tick(ms(1));
    thread::sleep(ms(20));
    game.tick(Duration::ZERO);
    assert!(!sleeper.is_completed() && !limited.is_completed());
    game.tick(ms(1));
    assert!(sleeper.is_completed() && limited.is_completed());
}

#[test]
fn next_tick_returns_once_in_each_tick() {
    let (mut game, (sender, seen)) = (TickLoop::new(), mpsc::channel());
    let job = game.scope().launch(suspending!(move || loop {
        let elapsed = next_tick().suspend;
        sender.send(elapsed).unwrap();
    }));
    for length in [5, 16, 0, 33] {
        game.tick(ms(length));
    }
    assert!(seen.try_iter().eq([ms(5), ms(16), ms(0), ms(33)]));
    job.cancel();
    game.tick(ms(1));
    assert!(job.is_completed() && seen.try_recv().is_err());
}

#[test]
fn an_interval_and_an_undispatched_start_follow_the_loop() {
    let mut game = TickLoop::new();
    let eager =
        (game.scope().with(Dispatcher::new(game.dispatcher()))).start(CoroutineStart::Undispatched);
    let job = eager.launch(suspending!(|| {
        let mut hours = interval(Duration::from_secs(3600));
        for _ in 0..3 {
            hours.tick().suspend;
        }
    }));
    game.tick(Duration::from_secs(7199));
    assert!(!job.is_completed());
    game.tick(Duration::from_secs(1));
    assert!(job.is_completed());
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn busy_coroutines_do_not_hold_up_a_tick() {
    let mut game = TickLoop::new();
    let jobs = [
        game.scope().launch(suspending!(|| loop {
            yield_now().suspend
        })),
        game.scope().launch(suspending!(|| loop {
            delay(Duration::from_nanos(1)).suspend
        })),
    ];
    game.tick(ms(16));
    assert!(jobs.iter().all(Job::is_active));
    drop(game);
    assert!(jobs.iter().all(Job::is_completed));
}

#[test]
fn work_on_another_thread_comes_back_in_a_tick() {
    let (mut game, owner) = (TickLoop::new(), thread::current().id());
    let job = game.scope().launch(suspending!(move || {
        let other = with_context(Dispatchers::Io, || thread::current().id()).suspend;
        assert!(other != owner && thread::current().id() == owner);
    }));
    while !job.is_completed() {
        game.tick(Duration::ZERO);
        thread::yield_now();
    }
    assert!(!job.is_cancelled());
}

#[test]
fn a_drop_lets_cleanups_finish_and_fails_strangers() {
    let (mut game, log) = (TickLoop::new(), Log::default());
    let own = log.clone();
    game.scope().launch(suspending!(move || {
        try_finally(
            || await_cancellation().suspend,
            |_| {
                delay(Duration::from_secs(60)).suspend;
                next_tick().suspend;
                own.add("saved");
            },
        )
        .suspend
    }));
    let (strangers, guard) = (game.dispatcher(), log.on_drop("stranger"));
    let quiet = CoroutineExceptionHandler::new(|_, _| ());
    let strangers = GlobalScope.with(strangers + quiet);
    let stranger = strangers.launch(suspending!(move || {
        let _guard = guard;
        delay(Duration::MAX).suspend
    }));
    game.tick(ms(1));
    drop(game);
    assert_eq!(log.take(), ["saved", "stranger"]);
    assert!(stranger.is_cancelled() && strangers.launch(|| ()).is_cancelled());
}

#[test]
fn next_tick_panics_on_another_dispatcher() {
    let message = panic_of(|| run_blocking(suspending!(|| next_tick().suspend)));
    assert!(message.contains("needs the dispatcher of a `TickLoop`"));
}

#[test]
fn branches_follow_the_loop() {
    let (mut game, (sender, seen)) = (TickLoop::new(), mpsc::channel());
    game.scope().launch(suspending!(move || loop {
        let first = suspend_runtime::select! {
            () = delay(ms(10)).suspend => "delay",
            _ = next_tick().suspend => "tick",
        };
        sender.send(first).unwrap();
    }));
    for length in [1, 1, 12] {
        game.tick(ms(length));
    }
    assert!(seen.try_iter().eq(["tick", "tick", "delay", "tick"]));
}

#[test]
fn a_select_with_a_timer_misses_no_tick() {
    let (mut game, (sender, seen)) = (TickLoop::new(), mpsc::channel());
    game.scope().launch(suspending!(move || {
        let mut beats = interval(ms(10));
        loop {
            select! {
                elapsed = next_tick().suspend => sender.send(elapsed).unwrap(),
                _ = beats.tick().suspend => (),
            }
        }
    }));
    (0..10).for_each(|_| game.tick(ms(16)));
    assert_eq!(seen.try_iter().sum::<Duration>(), ms(160));
}

#[test]
fn a_drop_waits_for_a_block_on_another_thread() {
    let (mut game, level, (start, started)) = (TickLoop::new(), Rc::new(()), mpsc::channel());
    let held = level.clone();
    let job = game.scope().local().launch(suspending!(move || {
        let _held = held;
        let load = || start.send(()).map(|()| thread::sleep(ms(20)));
        _ = with_context(Dispatchers::Io, load).suspend;
    }));
    game.tick(ms(1));
    started.recv().unwrap();
    drop(game);
    assert_eq!((job.is_completed(), Rc::strong_count(&level)), (true, 1));
}

#[test]
fn a_local_coroutine_continues_after_a_tick_on_another_thread() {
    if let Some(stderr) = in_own_process() {
        let is_reported = stderr.contains("waits for a tick") && !stderr.contains("panicked");
        return assert!(is_reported, "{stderr}");
    }
    let mut game = TickLoop::new();
    let job = game.scope().local().launch(suspending!(|| {
        let _held = Rc::new(());
        delay(ms(2)).suspend;
    }));
    game.tick(ms(1));
    thread::scope(|it| _ = it.spawn(|| game.tick(ms(5))));
    assert!(!job.is_completed());
    game.tick(ms(1));
    assert!(job.is_completed());
}

#[test]
fn a_drop_waits_for_what_a_cleanup_does_on_another_thread() {
    for is_joined in [false, true] {
        let (mut game, log) = (TickLoop::new(), Log::default());
        let own = log.clone();
        let job = game.scope().launch(suspending!(move || {
            try_finally(
                || await_cancellation().suspend,
                |_| {
                    let write = || thread::sleep(ms(20));
                    if is_joined {
                        GlobalScope.launch(write).join().suspend;
                    } else {
                        let save = || with_context(Dispatchers::Io, write).suspend;
                        with_timeout(ms(5), || non_cancellable(save).suspend)
                            .suspend
                            .unwrap();
                    }
                    own.add("saved");
                },
            )
            .suspend
        }));
        game.tick(ms(1));
        drop(game);
        assert!(job.is_completed() && log.take() == ["saved"]);
    }
}

#[test]
fn delays_are_not_rounded() {
    let (mut game, log) = (TickLoop::new(), Log::default());
    let frame = Duration::from_secs(1) / 60;
    for length in [
        frame,
        Duration::from_micros(900),
        Duration::from_micros(100),
    ] {
        let log = log.clone();
        game.scope().launch(suspending!(move || {
            let start = now();
            delay(length).suspend;
            log.add(format_args!("{:?}", now() - start));
        }));
    }
    game.tick(frame);
    assert_eq!(log.take(), ["100µs", "900µs", "16.666666ms"]);
}

#[test]
fn a_coroutine_outlasts_the_threads_that_tick_it() {
    let (mut game, log) = (TickLoop::new(), Log::default());
    let (waiting, yielding) = (log.clone(), log.clone());
    game.scope().launch(suspending!(move || {
        for _ in 0..3 {
            next_tick().suspend;
        }
        waiting.add("waited");
    }));
    // This one is in the loop's queue whenever a thread ends.
    game.scope().launch(suspending!(move || {
        for _ in 0..500 {
            yield_now().suspend;
        }
        yielding.add("yielded");
    }));
    for _ in 0..9 {
        thread::scope(|threads| threads.spawn(|| game.tick(ms(1))).join().unwrap());
    }
    assert_eq!(log.take(), ["waited", "yielded"]);
}
