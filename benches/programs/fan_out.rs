//! Each request asks three backends at once: two in children of a scope, and one itself.

use suspend_runtime::prelude::*;

use crate::clients::{load, load_on_local_set, load_on_tokio};
use crate::harness::{Target, Workload};
use crate::peers;

#[suspend]
fn ask(backend: u64, user: &u64) -> u64 {
    yield_now().suspend;
    user % backend
}

#[suspend]
fn page(user: u64) -> u64 {
    coroutine_scope(|scope| {
        let orders = scope.spawn(|| ask(7, &user).suspend);
        let offers = scope.spawn(|| ask(11, &user).suspend);
        let profile = ask(13, &user).suspend;
        profile + orders.wait().suspend + offers.wait().suspend
    })
    .suspend
}

async fn async_ask(backend: u64, user: &u64) -> u64 {
    peers::yield_now().await;
    user % backend
}

async fn async_page(user: u64) -> u64 {
    let (orders, offers, profile) = tokio::join!(
        async_ask(7, &user),
        async_ask(11, &user),
        async_ask(13, &user)
    );
    profile + orders + offers
}

pub fn workload() -> Workload {
    let ours = || load(suspending!(|user| page(user).suspend));
    Workload::new("scope with two children, per request", ours)
        .peer("tokio `join!`", || load_on_tokio(async_page))
        .peer("`join!` in a `LocalSet`", || load_on_local_set(async_page))
        .target(Target::Speed(0.4))
}
