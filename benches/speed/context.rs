//! Contexts. The nearest thing in `async` is a task-local, which children do not inherit.

use std::hint::black_box;
use std::time::Instant;

use suspend_runtime::prelude::*;

use crate::harness::{Sample, Workload};
use crate::peers::block_on;

const OPERATIONS: u64 = 10_000;

#[derive(Clone, Debug)]
struct RequestId(u64);
context_element!(RequestId);

tokio::task_local! {
    static REQUEST_ID: u64;
}

#[suspend]
fn request_id() -> u64 {
    coroutine_element::<RequestId>().suspend.unwrap().0
}

fn look_up() -> Workload {
    #[suspend]
    fn repeat() -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for _ in 0..OPERATIONS {
            total += black_box(request_id().suspend);
        }
        Sample::since(start, OPERATIONS, total)
    }
    #[suspend(blocking)]
    fn ours() -> Sample {
        with_context(RequestId(7), suspending!(|| repeat().suspend)).suspend
    }
    let theirs = || {
        block_on(REQUEST_ID.scope(7, async {
            let start = Instant::now();
            let total = (0..OPERATIONS).map(|_| black_box(REQUEST_ID.get())).sum();
            Sample::since(start, OPERATIONS, total)
        }))
    };
    Workload::new("context look-up", ours).peer("tokio `task_local!`", theirs)
}

fn scoped_element() -> Workload {
    #[suspend(blocking)]
    fn ours() -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for n in 0..OPERATIONS {
            total += with_context(RequestId(n), suspending!(|| request_id().suspend)).suspend;
        }
        Sample::since(start, OPERATIONS, total)
    }
    async fn theirs() -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for n in 0..OPERATIONS {
            let block = async { black_box(REQUEST_ID.get()) };
            total += REQUEST_ID.scope(n, block).await;
        }
        Sample::since(start, OPERATIONS, total)
    }
    Workload::new("`with_context` of an element, and a look-up", ours)
        .peer("tokio `task_local!`", || block_on(theirs()))
}

fn whole_context() -> Workload {
    #[suspend(blocking)]
    fn ours() -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for _ in 0..OPERATIONS {
            total += black_box(coroutine_context().suspend).iter().len() as u64;
        }
        Sample::since(start, OPERATIONS, total)
    }
    Workload::new("`coroutine_context()`", ours)
}

fn plus() -> Workload {
    Workload::new("context `+` an element", || {
        let context = Dispatchers::Default + CoroutineName::new("bench");
        let start = Instant::now();
        let sizes = (0..OPERATIONS).map(|n| black_box(&context + RequestId(n)).iter().len());
        Sample::since(start, OPERATIONS, sizes.sum::<usize>() as u64)
    })
}

pub fn workloads() -> Vec<Workload> {
    vec![look_up(), whole_context(), scoped_element(), plus()]
}
