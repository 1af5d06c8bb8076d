//! Each request reads a cache under a timeout. One read in 16 misses, and waits for the store.

use std::collections::HashMap;

use suspend_runtime::prelude::*;

use crate::clients::{PATIENCE, load, load_on_tokio};
use crate::harness::{Target, Workload};
use crate::peers;

const KEYS: u64 = 1024;

struct Cache(HashMap<u64, u64>);

impl Cache {
    #[suspend]
    fn read(&self, key: u64) -> u64 {
        if let Some(value) = self.0.get(&key) {
            return *value;
        }
        yield_now().suspend;
        key * 3
    }

    #[suspend]
    fn serve(&self, request: u64) -> u64 {
        let read = with_timeout(PATIENCE, || self.read(request % KEYS).suspend).suspend;
        read.unwrap_or(0)
    }

    async fn async_read(&self, key: u64) -> u64 {
        if let Some(value) = self.0.get(&key) {
            return *value;
        }
        peers::yield_now().await;
        key * 3
    }

    async fn async_serve(&self, request: u64) -> u64 {
        let read = tokio::time::timeout(PATIENCE, self.async_read(request % KEYS)).await;
        read.unwrap_or(0)
    }
}

pub fn workload() -> Workload {
    let cached = (0..KEYS).filter(|key| key % 16 != 0);
    let cache: &Cache = Box::leak(Box::new(Cache(cached.map(|key| (key, key * 3)).collect())));
    let ours = move || load(suspending!(|request| cache.serve(request).suspend));
    Workload::new("timeout around a cache read, per request", ours)
        .peer("tokio", move || {
            load_on_tokio(move |request| cache.async_serve(request))
        })
        .target(Target::Speed(1.0))
}
