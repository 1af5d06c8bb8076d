//! Waiting for channels, callbacks and time limits, on one thread.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use suspend_runtime::prelude::*;
use tokio::sync::{mpsc, oneshot};

use crate::harness::{Sample, Target, Workload};
use crate::peers::{self, on_local_set, on_tokio};
use crate::tasks::HOUR;

const WAITS: u64 = 10_000;

fn channel() -> Workload {
    #[suspend(blocking)]
    fn ours() -> Sample {
        let (ask, mut questions) = mpsc::channel(1);
        let (answer, mut answers) = mpsc::channel(1);
        coroutine_scope(suspending!(move |scope| {
            scope.launch(suspending!(move || {
                while let Some(n) = questions.recv().await {
                    answer.send(n + 1).await.unwrap();
                }
            }));
            let (start, mut value) = (Instant::now(), 0_u64);
            for _ in 0..WAITS {
                ask.send(value).await.unwrap();
                value = answers.recv().await.unwrap();
            }
            drop(ask);
            Sample::since(start, WAITS, value)
        }))
        .suspend
    }
    async fn theirs() -> Sample {
        let (ask, mut questions) = mpsc::channel(1);
        let (answer, mut answers) = mpsc::channel(1);
        tokio::spawn(async move {
            while let Some(n) = questions.recv().await {
                answer.send(n + 1).await.unwrap();
            }
        });
        let (start, mut value) = (Instant::now(), 0_u64);
        for _ in 0..WAITS {
            ask.send(value).await.unwrap();
            value = answers.recv().await.unwrap();
        }
        Sample::since(start, WAITS, value)
    }
    Workload::new("tokio `mpsc` round trip", ours)
        .peer("tokio", || on_tokio(theirs()))
        .target(Target::Speed(1.3))
}

type Callback = Box<dyn FnOnce(u64)>;

/// A callback API that another coroutine serves.
#[derive(Default)]
struct Device(Cell<Option<Callback>>);

impl Device {
    fn read(&self, callback: impl FnOnce(u64) + 'static) {
        self.0.set(Some(Box::new(callback)));
    }

    fn serve(&self) {
        if let Some(callback) = self.0.take() {
            callback(3);
        }
    }
}

fn callback() -> Workload {
    #[suspend(blocking)]
    fn ours() -> Sample {
        let device = Device::default();
        coroutine_scope(suspending!(|scope| {
            let server = scope.local().launch(suspending!(|| loop {
                device.serve();
                yield_now().suspend;
            }));
            let (start, mut total) = (Instant::now(), 0);
            for _ in 0..WAITS {
                total += suspend_cancellable_coroutine(|continuation| {
                    device.read(|value| continuation.resume(value));
                })
                .suspend;
            }
            server.cancel();
            Sample::since(start, WAITS, total)
        }))
        .suspend
    }
    async fn theirs() -> Sample {
        let device = Rc::new(Device::default());
        let served = device.clone();
        tokio::task::spawn_local(async move {
            loop {
                served.serve();
                peers::yield_now().await;
            }
        });
        let (start, mut total) = (Instant::now(), 0);
        for _ in 0..WAITS {
            let (sender, receiver) = oneshot::channel();
            device.read(|value| _ = sender.send(value));
            total += receiver.await.unwrap();
        }
        Sample::since(start, WAITS, total)
    }
    Workload::new("cancellable callback adapter", ours)
        .peer("tokio `oneshot`", || on_local_set(theirs()))
}

fn timeout(name: &str, yields: bool) -> Workload {
    #[suspend(blocking)]
    fn ours(yields: bool) -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for n in 0..WAITS {
            let block = suspending!(move || {
                if yields {
                    yield_now().suspend;
                }
                n
            });
            total += with_timeout(HOUR, block).suspend.unwrap();
        }
        Sample::since(start, WAITS, total)
    }
    async fn theirs(yields: bool) -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for n in 0..WAITS {
            let block = async move {
                if yields {
                    peers::yield_now().await;
                }
                n
            };
            total += tokio::time::timeout(HOUR, block).await.unwrap();
        }
        Sample::since(start, WAITS, total)
    }
    Workload::new(name, move || ours(yields)).peer("tokio", move || on_tokio(theirs(yields)))
}

pub fn workloads() -> Vec<Workload> {
    vec![
        channel(),
        callback(),
        timeout("timeout around a yield", true),
        timeout("timeout around a block that is ready", false),
    ]
}
