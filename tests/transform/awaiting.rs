//! `.await` and `pin!`.

use std::marker::PhantomPinned;
use std::pin::{Pin, pin};
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::{Context, Poll, Waker};
use std::thread;

use suspend_runtime::prelude::*;

use crate::echo;
use crate::support::Log;

/// Not a future itself.
struct Request(Sender<Waker>, Receiver<u8>);

/// Checks that it has not moved since its first poll.
struct Reply {
    request: Request,
    address: std::cell::Cell<Option<*const Self>>,
    _pinned: PhantomPinned,
}

impl IntoFuture for Request {
    type Output = u8;
    type IntoFuture = Reply;

    fn into_future(self) -> Reply {
        Reply {
            request: self,
            address: None.into(),
            _pinned: PhantomPinned,
        }
    }
}

impl Future for Reply {
    type Output = u8;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<u8> {
        let Request(wakers, answers) = &self.request;
        match self.address.replace(Some(&*self)) {
            Some(first) => assert!(std::ptr::eq(first, &*self)),
            None => {
                wakers.send(context.waker().clone()).unwrap();
                return Poll::Pending;
            }
        }
        Poll::Ready(answers.try_recv().expect("polled without a wake"))
    }
}

#[test]
#[suspend(blocking)]
fn an_into_future_stays_pinned_and_is_woken_from_another_thread() {
    let (wakers, waiting) = mpsc::channel::<Waker>();
    let (answer, answers) = mpsc::channel();
    let server = thread::spawn(move || {
        let waker = waiting.recv().unwrap();
        answer.send(42).unwrap();
        waker.wake();
    });
    let home = thread::current().id();
    assert_eq!(Request(wakers, answers).await, 42);
    assert_eq!(thread::current().id(), home);
    server.join().unwrap();
}

#[test]
#[suspend(blocking)]
fn futures_borrow_and_take_locals() {
    async fn append(to: &mut String, tail: &str) {
        futures::future::ready(()).await;
        to.push_str(tail);
    }
    let mut text = String::from("a");
    append(&mut text, echo("b").suspend).await;
    async { text.push('c') }.await;
    let taken = async move { text + "d" };
    yield_now().suspend;
    assert_eq!(taken.await, "abcd");
}

#[test]
#[suspend(blocking)]
fn a_pinned_value_keeps_its_address_and_drops_with_its_scope() {
    let log = Log::default();
    {
        let pinned = pin!((log.on_drop("dropped"), PhantomPinned));
        let address = std::ptr::from_ref(&*pinned);
        yield_now().suspend;
        assert!(std::ptr::eq(address, &*pinned));
        log.add("end of scope");
    }
    assert_eq!(log.take(), ["end of scope", "dropped"]);
}

#[test]
#[suspend(blocking)]
fn pinning_statements() {
    let (first, second) = (async { 1 }, async { 2 });
    tokio::pin!(first);
    futures::pin_mut!(second);
    yield_now().suspend;
    assert_eq!((&mut first).await + second.as_mut().await, 3);
}

#[test]
#[suspend(blocking)]
fn a_stream_macro_takes_the_locals_that_it_names() {
    let mut words = echo(vec!["a", "b"]).suspend;
    let suffix = String::from("!");
    echo(()).suspend;
    let mut stream = Box::pin(async_stream::stream! {
        while let Some(word) = async { words.pop() }.await {
            yield format!("{word}{}", suffix);
        }
    });
    let mut seen = Vec::new();
    while let Some(word) = futures::StreamExt::next(&mut stream).await {
        seen.push(word);
    }
    assert_eq!(seen, ["b!", "a!"]);
}
