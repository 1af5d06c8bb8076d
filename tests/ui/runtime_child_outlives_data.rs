//! Children borrow from outside their scope's block only, and a scope cannot leave that block.

use suspend_runtime::prelude::*;

#[suspend]
fn local_of_the_block() {
    coroutine_scope(suspending!(|scope| {
        let text = String::from("gone");
        let text = &text;
        scope.launch(suspending!(move || println!("{text}")));
    }))
    .suspend;
}

#[suspend]
fn escaping_launcher() {
    let _launcher = coroutine_scope(suspending!(|scope| scope.with(Dispatchers::Io))).suspend;
}

fn detached(text: &str) {
    GlobalScope.launch(suspending!(move || println!("{text}")));
}

fn main() {}
