use std::cell::Cell;
use std::time::Duration;

use suspend_runtime::prelude::*;
use suspend_runtime::{DeepRecursiveScope, Sequence};

#[suspend]
fn child_borrows_a_local_of_the_block() {
    coroutine_scope(suspending!(|scope| {
        let text = String::new();
        let text = &text; // error: does not live long enough
        scope.launch(suspending!(move || println!("{text}")));
    }))
    .suspend;
}

fn child_borrows_a_capture_of_the_block(text: String) {
    open(suspending!(move |scope| _ = scope.local().launch(suspending!(|| println!("{text}"))))); // error: '1
}

fn open<'env>(_: Suspending<impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>)>) {}

#[suspend]
fn fallible_child_borrows_a_local_of_the_block() -> Result<(), ()> {
    try_scope(suspending!(|scope| {
        let text = String::new();
        let text = &text; // error: does not live long enough
        scope.launch(suspending!(move || Ok(println!("{text}"))));
        Ok(())
    }))
    .suspend
}

fn grandchild_borrows_a_local_of_a_child<'scope>(scope: &'scope Scope<'scope, '_>) {
    scope.launch(suspending!(move || {
        let text = String::new();
        let text = &text; // error: does not live long enough
        scope.launch(suspending!(move || println!("{text}")));
    }));
}

#[suspend]
fn launcher_is_returned() {
    coroutine_scope(suspending!(|scope| scope.with(Dispatchers::Io))).suspend; // error: lifetime
}

#[suspend]
fn launcher_is_stored() {
    let kept = Cell::new(None);
    coroutine_scope(suspending!(|scope| kept.set(Some(Launcher::clone(scope))))).suspend; // error: E0521
}

#[suspend]
fn launcher_leaves_in_a_deferred() {
    coroutine_scope(suspending!(|scope| scope.spawn(suspending!(move || scope)))).suspend; // error: lifetime
}

#[suspend]
fn launcher_leaves_in_an_error() {
    let _ = try_scope(suspending!(|scope| Err::<(), _>(scope.job().clone()))).suspend;
    let _ = try_scope(suspending!(|scope| Ok::<_, ()>(scope))).suspend; // error: lifetime
}

fn launcher_leaves_in_a_handler(scope: Launcher<'_>, job: Job) {
    job.invoke_on_completion(move |_| drop(scope)); // error: E0521
}

fn launcher_leaves_in_a_future(scope: Launcher<'_>) {
    std::mem::forget(to_local_future(suspending!(move || drop(scope)))); // error: E0521
}

fn launcher_is_shortened<'short>(scope: Launcher<'static>) -> Launcher<'short> {
    scope // error: lifetime
}

fn scope_is_shortened<'a, 'short, 'long>(scope: &'a Scope<'long, 'static>) -> &'a Scope<'short, 'static> {
    scope // error: lifetime
}

fn try_scope_is_shortened<'short, 'long>(scope: TryScope<'long, 'static, ()>) -> TryScope<'short, 'static, ()> {
    scope // error: lifetime
}

fn global_child_borrows(text: &str) {
    GlobalScope.launch(suspending!(move || println!("{text}"))); // error: E0521
}

fn owned_child_borrows(scope: &CoroutineScope, text: &str) {
    scope.local().launch(suspending!(move || println!("{text}"))); // error: E0521
}

fn plain_coroutine_borrows(text: &str) {
    start_local_coroutine(CoroutineContext::EMPTY, suspending!(move || text.len()), drop); // error: E0521
}

fn completion_borrows(text: &str) {
    start_coroutine(CoroutineContext::EMPTY, suspending!(|| ()), move |_| println!("{text}")); // error: E0521
}

fn future_borrows(text: &str) {
    std::mem::forget(to_future(Dispatchers::Io, suspending!(move || text.len()))); // error: E0521
}

fn hook_borrows(continuation: CancellableContinuation<()>, text: &str) {
    continuation.invoke_on_cancellation(move |_| println!("{text}")); // error: E0521
}

#[suspend]
fn deferred_outlives_what_its_value_borrows() {
    let _value;
    let text = String::new();
    let text = &text; // error: does not live long enough
    _value = coroutine_scope(suspending!(move |scope| scope.spawn(suspending!(move || text)))).suspend;
}

#[suspend]
fn value_borrows_a_local_of_the_block() {
    let _ = with_timeout(Duration::MAX, suspending!(|| String::new().as_str())).suspend; // error: E0515
}

fn resume_with_a_dying_local(continuation: Continuation<&'static str>) {
    let text = String::new();
    continuation.resume(&text); // error: does not live long enough
}

fn cancellable_resume_with_a_dying_local(continuation: CancellableContinuation<&'static str>) {
    let text = String::new();
    continuation.shared().resume(&text); // error: does not live long enough
}

fn complete_with_a_dying_local(value: CompletableDeferred<&'static str>) {
    let text = String::new();
    value.clone().complete(&text); // error: does not live long enough
}

fn yield_a_local() -> Vec<&'static str> {
    sequence(suspending!(|out| {
        let text = String::new();
        out.yield_value(text.as_str()).suspend; // error: does not live long enough
    }))
    .collect()
}

fn sequence_outlives_what_it_borrows(text: &str) -> Sequence<'static, char> {
    sequence(suspending!(move |out| out.yield_all(text.chars()).suspend)) // error: lifetime
}

fn sequence_yields_its_own_scope() {
    sequence(suspending!(|out| out.yield_value(Box::new(out) as Box<dyn std::fmt::Debug>).suspend)).count(); // error: E0521
}

fn recursion_takes_shorter_arguments<'a, 'short>(this: &'a DeepRecursiveScope<'a, &'static str, ()>) -> &'a DeepRecursiveScope<'a, &'short str, ()> {
    this // error: lifetime
}
