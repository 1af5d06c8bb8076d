//! Continuations and `Deferred`s are `Send` only if their value is.

use std::rc::Rc;
use std::thread;

use suspend_runtime::prelude::*;

fn resumed(continuation: Continuation<Rc<u8>>) {
    thread::spawn(move || continuation.resume(Rc::new(1)));
}

fn taken(value: Deferred<Rc<u8>>) {
    thread::spawn(move || drop(value));
}

fn main() {}
