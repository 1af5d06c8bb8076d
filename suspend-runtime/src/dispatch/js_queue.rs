//! On `wasm32-unknown-unknown`, the queue that stands for the threads of `Default` and `Io`. JavaScript's
//! event loop runs it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use gloo_timers::future::TimeoutFuture;

use crate::Resumption;
use crate::task::thread::here;
use crate::time::Instant;

/// After this long, the host gets a turn for its timers, its input and its painting.
const SLICE_MILLISECONDS: u128 = 8;
/// How many coroutines run between two looks at the clock.
const ROUND: usize = 64;

thread_local! {
    static READY: RefCell<VecDeque<Resumption>> = const { RefCell::new(VecDeque::new()) };
    static IS_SCHEDULED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn submit(resumption: Resumption) {
    READY.with_borrow_mut(|ready| ready.push_back(resumption));
    if !IS_SCHEDULED.replace(true) {
        wasm_bindgen_futures::spawn_local(drain());
    }
}

async fn drain() {
    let mut start = Instant::now();
    loop {
        for _ in 0..ROUND {
            let Some(resumption) = READY.with_borrow_mut(VecDeque::pop_front) else {
                return IS_SCHEDULED.set(false);
            };
            here(|here| here.refill_budget());
            resumption.run();
        }
        if start.elapsed().as_millis() >= SLICE_MILLISECONDS {
            TimeoutFuture::new(0).await;
            start = Instant::now();
        }
    }
}
