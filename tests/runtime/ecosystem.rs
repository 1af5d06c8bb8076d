//! The features `tokio`, `stream` and `tracing`.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use futures::StreamExt;
use futures::executor::block_on;
use suspend_runtime::prelude::*;
use suspend_runtime::{next_item, to_stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata};

use crate::support::*;

#[suspend]
fn use_tokio() -> std::io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let echoed = try_scope(suspending!(|scope| {
        scope.launch(suspending!(|| {
            let (mut socket, _) = listener.accept().await?;
            let byte = socket.read_u8().await?;
            socket.write_u8(byte + 1).await
        }));
        let mut socket = TcpStream::connect(address).await?;
        tokio::time::sleep(ms(1)).await;
        socket.write_u8(41).await?;
        socket.read_u8().await
    }))
    .suspend?;
    assert_eq!(echoed, 42);
    assert!(
        tokio::fs::read_to_string(env!("CARGO_MANIFEST_PATH"))
            .await?
            .contains("[package]")
    );
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    tokio::spawn(async move { sender.send(7).await });
    assert_eq!(receiver.recv().await, Some(7));
    Ok(())
}

#[test]
#[suspend(blocking)]
fn tokios_sockets_files_timers_and_channels_work_on_every_dispatcher() {
    use_tokio().suspend.unwrap();
    for dispatcher in [
        Dispatcher::new(Dispatchers::Default),
        Dispatcher::new(Dispatchers::Io),
        Dispatcher::thread("own"),
    ] {
        with_context(dispatcher, suspending!(|| use_tokio().suspend))
            .suspend
            .unwrap();
    }
    run_blocking(suspending!(|| use_tokio().suspend)).unwrap();
}

#[test]
fn yields_do_not_starve_tokios_drivers() {
    let done = AtomicBool::new(false);
    in_scope(suspending!(|scope| {
        scope.launch(suspending!(|| {
            while !done.load(SeqCst) {
                yield_now().suspend;
            }
        }));
        use_tokio().suspend.unwrap();
        done.store(true, SeqCst);
    }));
}

#[test]
fn coroutines_run_inside_a_tokio_application() {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        tokio::spawn(to_future(
            Dispatchers::Default,
            suspending!(|| use_tokio().suspend),
        ))
        .await
        .unwrap()
        .unwrap();
        to_local_future(suspending!(|| use_tokio().suspend))
            .await
            .unwrap();
        let blocking =
            tokio::task::spawn_blocking(|| run_blocking(suspending!(|| use_tokio().suspend)));
        blocking.await.unwrap().unwrap();
    });
}

#[test]
fn a_producer_never_runs_ahead_and_is_cancelled_with_its_stream() {
    let log = Log::default();
    let events = log.clone();
    run_test(suspending!(|| {
        let here = coroutine_context().suspend;
        let mut numbers = to_stream(
            here,
            suspending!(move |mut out| {
                let _guard = events.on_drop("stopped");
                for number in 0.. {
                    delay(ms(1)).suspend;
                    events.add(number);
                    out.emit(number).suspend;
                }
            }),
        );
        for expected in 0..2 {
            delay(ms(50)).suspend;
            assert!(log.take().is_empty());
            assert_eq!(next_item(&mut numbers).suspend, Some(expected));
            assert_eq!(log.take(), [expected.to_string()]);
        }
    }));
    assert_eq!(log.take(), ["stopped"]);
}

#[test]
fn a_stream_crosses_threads_ends_and_passes_on_a_panic() {
    let count_to = |limit: u32, panics: bool| {
        to_stream(
            Dispatchers::Default,
            suspending!(move |mut out| {
                for number in 0..limit {
                    out.emit(number).suspend;
                }
                if panics {
                    quiet_panic("producer");
                }
            }),
        )
    };
    let mut numbers = count_to(500, false);
    assert!(
        block_on(numbers.by_ref().collect::<Vec<_>>())
            .into_iter()
            .eq(0..500)
    );
    assert_eq!(block_on(numbers.next()), None);
    assert_eq!(panic_of(|| block_on(count_to(1, true).count())), "producer");
}

/// Logs, for each event, the innermost span that is entered.
#[derive(Default)]
struct Recorder {
    spans: AtomicU64,
    entered: Mutex<Vec<u64>>,
    log: Log,
}

impl tracing::Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(self.spans.fetch_add(1, SeqCst) + 1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, event: &Event<'_>) {
        self.log.add(format!(
            "{} in {:?}",
            event.metadata().target(),
            self.entered.lock().unwrap().last()
        ));
    }
    fn enter(&self, span: &Id) {
        self.entered.lock().unwrap().push(span.into_u64());
    }
    fn exit(&self, span: &Id) {
        assert_eq!(self.entered.lock().unwrap().pop(), Some(span.into_u64()));
    }
}

#[test]
fn a_span_is_entered_at_each_resume_and_inherited() {
    let log = Log::default();
    let _recorder = tracing::subscriber::set_default(Recorder {
        log: log.clone(),
        ..Recorder::default()
    });
    in_scope(suspending!(|scope| {
        scope
            .with(tracing::info_span!("request"))
            .launch(suspending!(|| {
                delay(ms(1)).suspend;
                tracing::info!(target: "parent", "");
                coroutine_scope(suspending!(|scope| {
                    scope.launch(suspending!(|| {
                        delay(ms(2)).suspend;
                        tracing::info!(target: "child", "");
                    }));
                }))
                .suspend;
            }));
        delay(ms(2)).suspend;
        tracing::info!(target: "outside", "");
    }));
    assert_eq!(
        log.take(),
        ["parent in Some(1)", "outside in None", "child in Some(1)"]
    );
}

#[test]
fn run_blocking_nests_inside_another_runtime_inside_run_blocking() {
    let inner = || run_blocking(suspending!(|| delay(ms(1)).suspend));
    let between = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        runtime.block_on(async { (inner(), 7).1 })
    };
    assert_eq!(run_blocking(suspending!(|| between())), 7);
}

#[test]
#[suspend(blocking)]
fn an_argument_suspends_while_a_guard_of_tokio_is_the_receiver() {
    let shared = tokio::sync::Mutex::new((Vec::new(),));
    shared.lock().await.0.push(async { 1 }.await);
    assert_eq!(shared.into_inner().0, [1]);
}

/// Each function compiles only if it gets the warning about a guard.
#[deny(unfulfilled_lint_expectations)]
#[allow(dead_code)]
mod guards {
    use suspend_runtime::prelude::*;

    #[suspend]
    #[expect(deprecated)]
    fn in_a_runtime(handle: &tokio::runtime::Handle) {
        let _entered = tokio::runtime::Handle::enter(handle);
        yield_now().suspend;
    }

    #[suspend]
    #[expect(deprecated)]
    fn in_a_borrowed_span(span: &tracing::Span) {
        let _entered = span.enter();
        yield_now().suspend;
    }

    #[suspend]
    #[expect(deprecated)]
    fn in_an_owned_span(span: Option<tracing::Span>) {
        let _entered = span.map(tracing::Span::entered);
        yield_now().suspend;
    }

    #[suspend]
    #[deny(deprecated)]
    #[tracing::instrument]
    fn out_of_the_span(span: tracing::Span) {
        let entered = span.entered();
        let _span = entered.exit();
        yield_now().suspend;
    }
}

#[test]
fn a_cleanup_may_emit_after_its_stream_was_dropped() {
    let (say, said) = std::sync::mpsc::channel();
    let body = suspending!(move |out: suspend_runtime::Emitter<u8>| with_resource(
        out,
        |out| out.emit(1).suspend,
        |mut out, _| {
            out.emit(2).suspend;
            say.send("clean").unwrap();
        },
    )
    .suspend);
    let first = futures::executor::block_on_stream(to_stream(Dispatchers::Default, body)).next();
    assert_eq!((first, said.recv()), (Some(1), Ok("clean")));
}
