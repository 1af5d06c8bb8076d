//! A scheduler made by hand, as a context element. It needs only the small runtime.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use suspend_runtime::{
    Continuation, Suspending, context_element, create_local_coroutine, suspend, suspend_coroutine,
    suspending,
};

type Condition = Box<dyn Fn() -> bool + Send>;
type Waiting = VecDeque<(Condition, Continuation<()>)>;

/// The suspended coroutines, each with the condition under which it continues.
#[derive(Clone, Default)]
struct Runner(Arc<Mutex<Waiting>>);
context_element!(Runner);

impl Runner {
    fn add(&self, condition: Condition, continuation: Continuation<()>) {
        self.0.lock().unwrap().push_back((condition, continuation));
    }

    fn launch(&self, name: &'static str, body: Suspending<impl FnOnce() + 'static>) {
        let start = create_local_coroutine(self.clone(), body, move |result| match result {
            Ok(()) => println!("{name} is done"),
            Err(failure) => println!("{name} failed: {failure}"),
        });
        self.add(Box::new(|| true), start);
    }

    fn next_ready(&self) -> Option<Continuation<()>> {
        let mut waiting = self.0.lock().unwrap();
        let index = waiting.iter().position(|(condition, _)| condition())?;
        waiting.remove(index).map(|(_, continuation)| continuation)
    }

    fn run(&self) {
        while let Some(continuation) = self.next_ready() {
            continuation.resume(());
        }
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Runner")
    }
}

/// Finds the runner through the continuation, so that no caller has to pass it along.
#[suspend]
fn wait_until(condition: impl Fn() -> bool + Send + 'static) {
    suspend_coroutine(|continuation| {
        let context = continuation.context();
        let runner: &Runner = context.get().expect("not started by a runner");
        runner.add(Box::new(condition), continuation);
    })
    .suspend
}

#[suspend]
fn pass() {
    wait_until(|| true).suspend
}

static LOAVES: AtomicU32 = AtomicU32::new(0);

fn main() {
    let runner = Runner::default();
    let served = Rc::new(Cell::new(0));
    for (name, wanted) in [("family", 3), ("student", 1)] {
        let served = served.clone();
        let customer = suspending!(move || {
            println!("{name} wants {wanted}");
            wait_until(move || LOAVES.load(Relaxed) >= wanted).suspend;
            LOAVES.fetch_sub(wanted, Relaxed);
            served.set(served.get() + 1);
        });
        runner.launch(name, customer);
    }
    let baker = suspending!(|| {
        for loaf in 1..=4 {
            println!("baker makes loaf {loaf}");
            LOAVES.fetch_add(1, Relaxed);
            pass().suspend;
        }
    });
    runner.launch("baker", baker);
    runner.run();
    println!("{} served", served.get());
}
