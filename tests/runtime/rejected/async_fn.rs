use std::cell::Cell;
use std::rc::Rc;

use suspend_runtime::prelude::*;

fn send(_: impl Send) {}

#[suspend]
async fn takes<T>(_value: T) {
    yield_now().suspend;
}

#[suspend(local)]
async fn local() {}

fn sent(count: &Cell<u8>) {
    send(takes(Cell::new(1)));
    send(takes(Rc::new(1))); // error: Send
    send(takes(count)); // error: Sync
    send(local()); // error: Send
}

fn outlives_its_argument() -> impl Future {
    let text = String::new();
    takes(&text) // error: does not live long enough
}

struct Own(String);

impl Own {
    #[suspend]
    async fn another_lifetime(&self, other: &str) -> &str { // error: lifetime may not live long enough
        let kept = other;
        yield_now().suspend;
        kept
    }

    #[suspend]
    async fn a_local(&self) -> &str {
        let text = self.0.clone();
        yield_now().suspend;
        &text // error: cannot return
    }

    #[suspend]
    async fn a_parameter(&self, text: String) -> &str {
        yield_now().suspend;
        &text // error: cannot return
    }
}
