//! The load on a service: several clients on one thread, each of which makes one request after another.

use std::time::{Duration, Instant};

use suspend_runtime::prelude::*;
use tokio::task::JoinHandle;

use crate::harness::Sample;

const CLIENTS: u64 = 16;
const REQUESTS: u64 = 500;
/// The limit of a request, which none reaches.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Times `serve`, which is given the number of each request.
#[suspend(blocking)]
pub fn load(serve: Suspending<impl Fn(u64) -> u64 + Sync>) -> Sample {
    let (start, serve) = (Instant::now(), &serve);
    let total = coroutine_scope(|scope| {
        let mut clients = Vec::new();
        for client in 0..CLIENTS {
            clients.push(scope.spawn(move || {
                let mut total = 0;
                for request in 0..REQUESTS {
                    total += serve(client * REQUESTS + request).suspend;
                }
                total
            }));
        }
        wait_all(clients).suspend.into_iter().sum()
    })
    .suspend;
    Sample::since(start, CLIENTS * REQUESTS, total)
}

async fn client<F: Future<Output = u64>>(client: u64, serve: impl Fn(u64) -> F) -> u64 {
    let mut total = 0;
    for request in 0..REQUESTS {
        total += serve(client * REQUESTS + request).await;
    }
    total
}

async fn async_load(spawn_client: impl Fn(u64) -> JoinHandle<u64>) -> Sample {
    let (start, mut total) = (Instant::now(), 0);
    for client in Vec::from_iter((0..CLIENTS).map(spawn_client)) {
        total += client.await.unwrap();
    }
    Sample::since(start, CLIENTS * REQUESTS, total)
}

/// As [`load`], with a task for each client.
pub fn load_on_tokio<F: Future<Output = u64> + Send + 'static>(
    serve: impl Fn(u64) -> F + Copy + Send + 'static,
) -> Sample {
    crate::peers::on_tokio(async_load(move |n| tokio::spawn(client(n, serve))))
}

/// The same in a `LocalSet`.
pub fn load_on_local_set<F: Future<Output = u64> + 'static>(
    serve: impl Fn(u64) -> F + Copy + 'static,
) -> Sample {
    crate::peers::on_local_set(async_load(move |n| {
        tokio::task::spawn_local(client(n, serve))
    }))
}
