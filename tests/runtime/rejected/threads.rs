use std::rc::Rc;
use std::thread;

use suspend_runtime::prelude::*;

fn captured(scope: &Launcher<'static>, shared: Rc<u8>) {
    scope.launch(suspending!(move || drop(shared))); // error: cannot be sent
}

fn borrowed<'scope>(scope: &Launcher<'scope>, shared: &'scope Rc<u8>) {
    scope.launch(suspending!(move || drop(shared.clone()))); // error: cannot be shared
}

fn returned(scope: &Launcher<'static>) {
    scope.spawn(suspending!(|| Rc::new(1))); // error: cannot be sent
}

fn returned_as_an_error(scope: TryScope<'_, '_, Rc<u8>>) {
    scope.launch(suspending!(|| Err(Rc::new(1)))); // error: cannot be sent
}

fn started(shared: Rc<u8>) {
    start_coroutine(Dispatchers::Default, suspending!(move || drop(shared)), drop); // error: cannot be sent
}

fn in_the_completion(shared: Rc<u8>) {
    start_coroutine(Dispatchers::Default, suspending!(|| ()), move |_| drop(shared)); // error: cannot be sent
}

fn in_a_future(shared: Rc<u8>) {
    let _ = to_future(Dispatchers::Default, suspending!(move || drop(shared))); // error: cannot be sent
}

fn in_a_handler(job: Job, shared: Rc<u8>) {
    job.invoke_on_completion(move |_| drop(shared)); // error: cannot be sent
}

fn in_a_hook(continuation: CancellableContinuation<()>, shared: Rc<u8>) {
    continuation.invoke_on_cancellation(move |_| drop(shared)); // error: cannot be sent
}

#[suspend]
fn lent_to_a_block(shared: Rc<u8>) -> u8 {
    with_context(Dispatchers::Default, suspending!(|| *shared.clone())).suspend // error: cannot be shared
}

#[suspend]
fn returned_from_a_block() {
    with_context(Dispatchers::Default, suspending!(|| Rc::new(1))).suspend; // error: cannot be sent
}

fn resumed(continuation: Continuation<Rc<u8>>) {
    thread::spawn(move || continuation.resume(Rc::new(1))); // error: cannot be sent
}

fn taken(value: Deferred<Rc<u8>>) {
    thread::spawn(move || drop(value)); // error: cannot be sent
}
