//! An `Rc` cannot reach another thread in a closure, or come back from one as its value.

use std::rc::Rc;

use suspend_runtime::prelude::*;

fn captured(scope: &Launcher<'static>, shared: Rc<u8>) {
    scope.launch(suspending!(move || drop(shared)));
}

fn borrowed<'scope>(scope: &Launcher<'scope>, shared: &'scope Rc<u8>) {
    scope.launch(suspending!(move || drop(shared.clone())));
}

fn returned(scope: &Launcher<'static>) {
    scope.spawn(suspending!(|| Rc::new(1)));
}

fn started(shared: Rc<u8>) {
    start_coroutine(Dispatchers::Default, suspending!(move || drop(shared)), drop);
}

fn in_the_completion(shared: Rc<u8>) {
    start_coroutine(Dispatchers::Default, suspending!(|| ()), move |_| drop(shared));
}

fn main() {}
