//! The span of the task, and `#[instrument]`.

use std::io;
use std::num::ParseIntError;

use async_trait::async_trait;
use futures::executor::block_on;
use suspend_runtime::prelude::*;
use tracing::{Instrument, info, info_span, instrument};

use super::{echo, sendable};
use crate::support::Log;

impl io::Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.add(String::from_utf8_lossy(line).trim());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The events of `future` in the span `task`, and of one that runs between its polls.
fn events(future: impl Future + Send) -> Vec<String> {
    let log = Log::default();
    let writer = log.clone();
    let format = tracing_subscriber::fmt().without_time().with_level(false);
    let subscriber = format
        .with_target(false)
        .with_writer(move || writer.clone());
    tracing::subscriber::with_default(subscriber.finish(), || {
        let task = future.instrument(info_span!("task"));
        block_on(futures::future::join(task, async { info!("between") }));
    });
    log.take()
}

#[derive(Debug)]
struct Store(u8);

impl Store {
    #[suspend]
    async fn bare(&self) {
        coroutine_scope(|scope| _ = scope.launch(|| info!("child {}", echo(self.0).suspend)))
            .suspend
    }

    #[suspend]
    #[instrument(skip(self), fields(size = key.len()))]
    async fn above(&self, key: &str) -> Option<u8> {
        info!("found {}", echo(self.0).suspend);
        key.parse().ok()
    }

    #[instrument(follows_from = [info_span!("cause")])]
    #[suspend]
    async fn below(&mut self, (key, _): (String, u8)) {
        self.0 = echo(&key).suspend.len() as u8;
        coroutine_scope(|scope| _ = scope.launch(|| info!("child"))).suspend
    }

    #[suspend]
    #[instrument(skip_all, err, ret)]
    async fn reported(&self, key: &str) -> Result<u8, ParseIntError> {
        Ok(echo(key).suspend.parse::<u8>()? + self.0)
    }
}

#[async_trait]
trait Boxed {
    async fn boxed(&self, key: String) -> usize;
}

#[async_trait]
impl Boxed for Store {
    #[suspend]
    #[instrument(skip(self), ret)]
    async fn boxed(&self, key: String) -> usize {
        echo(key).suspend.len() + usize::from(self.0)
    }
}

#[test]
fn the_span_of_the_task_covers_children() {
    assert_eq!(events(Store(1).bare()), ["between", "task: child 1"]);
}

#[test]
fn instrument_goes_above_or_below() {
    assert_eq!(
        events(sendable(Store(1).above("k"))),
        ["between", "task:above{key=\"k\" size=1}: found 1"]
    );
    assert_eq!(
        events(Store(1).below(("k".into(), 0))),
        ["between", "task:below{self=Store(1) key=\"k\"}: child"]
    );
}

#[test]
fn instrument_reports_results() {
    assert_eq!(
        events(Store(1).reported("1")),
        ["between", "task:reported: return=2"]
    );
    assert_eq!(
        events(Store(1).reported("k")),
        [
            "between",
            "task:reported: error=invalid digit found in string"
        ]
    );
    assert_eq!(
        events(Store(1).boxed("k".into())),
        ["between", "task:boxed{key=\"k\"}: return=2"]
    );
}

#[suspend]
#[instrument]
async fn sends_away() {
    let subscriber = tracing::dispatcher::get_default(Clone::clone);
    let log = || tracing::dispatcher::with_default(&subscriber, || info!("away"));
    yield_now().suspend;
    with_context(Dispatchers::Io, log).suspend
}

#[test]
fn the_span_of_a_function_follows_a_child_to_another_dispatcher() {
    assert_eq!(events(sends_away()), ["between", "task:sends_away: away"]);
}
