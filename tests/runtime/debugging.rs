//! Logical stacks, dumps and probes.

use std::sync::mpsc;

use suspend_runtime::debug::*;
use suspend_runtime::prelude::*;

use crate::support::*;

const INNER_LINE: u32 = line!() + 3;
#[suspend]
fn inner(panics: bool) -> u8 {
    delay(ms(if panics { 1 } else { u64::MAX })).suspend;
    quiet_panic("broken");
    1
}

const OUTER_LINE: u32 = line!() + 3;
#[suspend]
fn outer(panics: bool) -> u8 {
    inner(panics).suspend + 1
}

fn summary(frames: &[StackFrame]) -> Vec<(&str, u32)> {
    frames
        .iter()
        .map(|frame| (frame.function(), frame.location().line()))
        .collect()
}

#[test]
fn a_coroutine_reads_its_own_logical_stack() {
    #[suspend]
    fn look<T>(_: T) -> Vec<StackFrame> {
        logical_stack().suspend.clone()
    }
    let line = line!();
    let frames = run_blocking(suspending!(|| look(0_u8).suspend.clone()));
    let this = "runtime::debugging::a_coroutine_reads_its_own_logical_stack";
    assert_eq!(
        summary(&frames),
        [(&*format!("{this}::look<u8>"), line - 2), (this, line + 1)]
    );
    assert_eq!(frames[0].location().file(), file!());
}

#[test]
fn a_panic_report_shows_the_logical_stack_and_the_name() {
    let log = Log::default();
    let events = log.clone();
    let handler =
        CoroutineExceptionHandler::new(move |_, failure| events.add(format!("{failure:#}")));
    run_test(suspending!(move || {
        supervisor_scope(suspending!(move |scope| {
            scope
                .with(handler + CoroutineName::new("importer"))
                .spawn(suspending!(|| outer(true).suspend));
        }))
        .suspend
    }));
    let report = log.take().remove(0);
    let lines: Vec<_> = report.lines().map(str::trim).collect();
    assert_eq!(lines[0], "broken");
    assert!(
        lines[1].starts_with(&format!(
            "at runtime::debugging::outer ({}:{OUTER_LINE}:",
            file!()
        )),
        "{report}"
    );
    assert!(
        lines
            .last()
            .unwrap()
            .starts_with(&format!("in coroutine 'importer', started at {}", file!()))
    );
}

#[test]
fn a_panic_that_leaves_a_blocking_function_prints_the_suspended_callers() {
    #[suspend(blocking)]
    fn start() -> u8 {
        outer(true).suspend + 1
    }
    let Some(stderr) = in_own_process() else {
        assert_eq!(panic_of(start), "broken");
        panic_of(|| run_blocking(suspending!(|| quiet_panic("without callers"))));
        return;
    };
    let caller = format!("at runtime::debugging::outer ({}:{OUTER_LINE}:", file!());
    assert_eq!(stderr.matches(&caller).count(), 1, "{stderr}");
    assert!(stderr.contains("callers::start ("), "{stderr}");
    assert!(!stderr.contains("without callers"), "{stderr}");
}

#[test]
fn a_dump_shows_the_tree_while_its_thread_is_stuck() {
    let ((is_stuck, stuck), (release, released)) = (mpsc::channel(), mpsc::channel());
    let scope = CoroutineScope::new(Dispatcher::thread("stuck"));
    scope
        .with(CoroutineName::new("sleeper \"one\"\n"))
        .spawn(suspending!(|| outer(false).suspend));
    let lazy = scope.start(CoroutineStart::Lazy).launch(suspending!(|| ()));
    let _nested = CompletableJob::child_of(&lazy);
    scope.launch(suspending!(move || {
        is_stuck.send(()).unwrap();
        released.recv().unwrap();
    }));
    stuck.recv().unwrap();

    let dump = dump(scope.job());
    let shape: Vec<_> = dump
        .jobs()
        .iter()
        .map(|job| (job.depth, job.state, job.stack.is_some()))
        .collect();
    let expected = [
        (0, "active", false),
        (1, "active", true),
        (1, "new", false),
        (2, "active", false),
        (1, "active", false),
    ];
    assert_eq!(shape, expected);
    let frames = [
        ("runtime::debugging::inner", INNER_LINE),
        ("runtime::debugging::outer", OUTER_LINE),
    ];
    assert_eq!(summary(dump.jobs()[1].stack.as_ref().unwrap())[..2], frames);
    assert!(
        dump.to_string()
            .contains("\n    | runtime::debugging::inner (")
    );

    #[cfg(feature = "ecosystem")]
    {
        let json = serde_json::to_value(&dump).unwrap();
        assert_eq!(json[1]["name"], "sleeper \"one\"\n");
        assert_eq!(json[1]["stack"][0]["line"], INNER_LINE);
        assert_eq!(
            (&json[3]["depth"], &json[3]["state"]),
            (&2.into(), &"active".into())
        );
        assert!(json[4]["stack"].is_null() && json[5].is_null());
    }

    release.send(()).unwrap();
    run_blocking(suspending!(|| scope.job().cancel_and_join().suspend));
}

#[test]
fn dumps_race_safely_with_running_coroutines() {
    #[suspend]
    fn churn(depth: u8) -> u8 {
        with_context(Dispatchers::Io, suspending!(|| ())).suspend;
        if depth == 0 {
            0
        } else {
            churn(depth - 1).suspend + 1
        }
    }
    let job = GlobalScope.spawn(suspending!(|| {
        for _ in 0..many(100) {
            assert_eq!(churn(5).suspend, 5);
        }
    }));
    while !job.is_completed() {
        assert!(
            dump(&job).jobs()[0]
                .stack
                .as_ref()
                .is_none_or(|frames| frames.len() <= 7)
        );
        std::thread::yield_now();
    }
    assert!(job.get().is_some());
}

/// Probes are global, so this runs in a process of its own.
#[test]
fn probes_and_tracking() {
    struct Logging(Log);

    impl Probe for Logging {
        fn created(&self, _: Probed<'_>) {
            self.0.add("created");
        }
        fn resumed(&self, _: Probed<'_>) {
            self.0.add("resumed");
        }
        fn suspended(&self, _: Probed<'_>) {
            self.0.add("suspended");
        }
        fn ended(&self, _: Probed<'_>) {
            self.0.add("ended");
        }
    }

    if in_own_process().is_some() {
        return;
    }
    let log = Log::default();
    install_probe(Logging(log.clone()));
    run_blocking(suspending!(|| yield_now().suspend));
    assert_eq!(
        log.take(),
        ["created", "resumed", "suspended", "resumed", "ended"]
    );

    track_coroutines();
    let stray = GlobalScope
        .with(Dispatchers::Unconfined)
        .launch(suspending!(|| await_cancellation().suspend));
    let depths = in_scope(suspending!(|_| dump_all()
        .jobs()
        .iter()
        .map(|job| job.depth)
        .collect::<Vec<_>>()));
    assert_eq!(depths, [0, 0, 1]);
    stray.cancel();
    assert!(dump_all().jobs().is_empty());
}

#[test]
fn a_failure_without_a_parent_or_a_handler_reaches_stderr() {
    let Some(stderr) = in_own_process() else {
        let scope = GlobalScope.with(Dispatchers::Unconfined + CoroutineName::new("orphan"));
        scope.launch(suspending!(
            || or_fail(Err(Failure::new("from a launch"))).suspend
        ));
        scope.spawn(suspending!(|| quiet_panic("from an unread deferred")));
        return;
    };
    assert!(
        stderr.contains("coroutine 'orphan' failed: from a launch"),
        "{stderr}"
    );
    assert!(
        stderr.contains("coroutine 'orphan' failed: from an unread deferred"),
        "{stderr}"
    );
}
