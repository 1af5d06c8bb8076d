//! Each mistake with a closure is one error, at the user's tokens.

use suspend_runtime::prelude::*;

#[suspend]
fn open() -> Option<u8> {
    None
}

#[suspend]
fn call_without_a_marker(op: &Suspending<impl Fn()>) {
    op()
}

#[suspend]
fn marker_on_a_plain_closure<F>(op: F)
where
    F: Fn(),
{
    op().suspend
}

#[suspend]
fn question_mark_first() -> Option<u8> {
    Some(open()?.suspend)
}

#[suspend]
fn await_in_an_iterator() -> u8 {
    (0..2).map(|n| async { n }.await).sum()
}

#[suspend]
fn marker_in_a_thread() {
    std::thread::spawn(|| open().suspend);
}

#[suspend]
fn marker_on_a_launch() {
    coroutine_scope(|scope| scope.launch(|| ()).suspend).suspend;
}

fn block_without_bars() {
    run_blocking(suspending! { yield_now().suspend; });
}

fn main() {}
