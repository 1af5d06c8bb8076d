use std::cell::Cell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use suspend_runtime::intrinsics::*;
use suspend_runtime::{CoroutineId, DeepRecursiveScope};

use super::*;

pub const TRACES: &str = include_str!("traces/continuations.out");
const EMPTY: CoroutineContext = CoroutineContext::EMPTY;

thread_local! {
    static SAVED: Cell<Option<Continuation<u32>>> = const { Cell::new(None) };
}

#[suspend]
fn save() -> u32 {
    suspend_coroutine(|continuation| SAVED.set(Some(continuation))).suspend
}

fn saved() -> Continuation<u32> {
    SAVED.take().unwrap()
}

#[test]
fn sentinel_fast_path() {
    #[suspend]
    fn read(ready: bool) -> u32 {
        suspend_coroutine_unintercepted_or_return(|continuation| {
            if ready {
                return Return::Value(7);
            }
            SAVED.set(Some(continuation));
            Return::Suspended
        })
        .suspend
    }
    for ready in [true, false] {
        let body = suspending!(move || read(ready).suspend + 1);
        match start_coroutine_unintercepted_or_return(EMPTY, body, report) {
            Return::Value(value) => say(format!("ready={ready} returned {value}")),
            Return::Suspended => say(format!("ready={ready} returned the sentinel")),
        }
    }
    saved().resume(20);
    same_trace!();
}

#[test]
fn resume_inside_block() {
    let pump = named_pump("pump");
    let body = suspending!(|| {
        let value = suspend_coroutine(|continuation| {
            say("before resume");
            continuation.resume(5);
            say("after resume");
        })
        .suspend;
        say(format!("got {value}"));
    });
    start_coroutine(pump.context(), body, report);
    pump.drain();
    same_trace!();
}

#[test]
fn create_versus_start() {
    let body = || {
        suspending!(|| {
            say("body");
            1
        })
    };
    let start = create_coroutine(EMPTY, body(), report).shared();
    say("created");
    start.resume(());
    attempt_plain("second resume", || start.resume(()));
    start_coroutine(EMPTY, body(), report);
    say("started");
    same_trace!("threw IllegalStateException" => "ok false");
}

#[test]
fn double_resume() {
    start_coroutine(EMPTY, suspending!(|| save().suspend), report);
    let continuation = saved().shared();
    attempt_plain("first", || assert!(continuation.resume(1)));
    attempt_plain("second", || continuation.resume(2));
    same_trace!("threw IllegalStateException" => "ok false");
}

#[test]
fn runner_as_context_element() {
    #[derive(Clone, Debug, Default)]
    struct Turns(Arc<Mutex<VecDeque<Continuation<()>>>>);
    context_element!(Turns);

    #[suspend]
    fn pass() {
        suspend_coroutine(|continuation| {
            let context = continuation.context();
            context
                .get::<Turns>()
                .unwrap()
                .0
                .lock()
                .unwrap()
                .push_back(continuation);
        })
        .suspend
    }

    let turns = Turns::default();
    for (name, steps) in [("x", 3), ("y", 1)] {
        let body = suspending!(move || {
            for step in 0..steps {
                say(format!("{name}{step}"));
                pass().suspend;
            }
            name
        });
        turns
            .0
            .lock()
            .unwrap()
            .push_back(create_coroutine(turns.clone(), body, report));
    }
    let next = || turns.0.lock().unwrap().pop_front();
    while let Some(continuation) = next() {
        continuation.resume(());
    }
    same_trace!();
}

#[cfg_attr(miri, ignore = "too slow")]
#[test]
fn resume_unrolls_deep_chain() {
    thread_local! {
        static DEPTHS: RefCell<HashSet<usize>> = RefCell::default();
    }

    #[inline(never)]
    fn note_depth() {
        let marker = std::hint::black_box(0_u8);
        DEPTHS.with_borrow_mut(|depths| depths.insert((&raw const marker).addr()));
    }

    #[suspend]
    fn descend(n: u32) -> u32 {
        save().suspend;
        if n == 0 {
            return 0;
        }
        let below = descend(n - 1).suspend;
        if n % 10_000 == 1 {
            note_depth();
        }
        below + 1
    }

    start_coroutine(EMPTY, suspending!(|| descend(100_000).suspend), report);
    while let Some(continuation) = SAVED.take() {
        continuation.resume(0);
    }
    say(format!(
        "distinct stack depths on the way up: {}",
        DEPTHS.take().len()
    ));
    same_trace!();
}

#[test]
fn failure_climbs_resumed_chain() {
    #[suspend]
    fn inner() {
        let _finally = Finally("finally inner");
        save().suspend;
        say("unreachable");
    }

    #[suspend]
    fn middle() {
        let _finally = Finally("finally middle");
        if let Err(failure) = catching(suspending!(|| inner().suspend)).suspend {
            say(format!("middle caught {}", show(&failure)));
            boom("second");
        }
    }

    let body = suspending!(|| {
        let _finally = Finally("finally outer");
        middle().suspend;
    });
    start_coroutine(EMPTY, body, report);
    attempt_plain("resumer", || {
        saved().resume_with(Err(Failure::new("Boom(first)")))
    });
    same_trace!();
}

#[test]
fn completion_throws_at_resumer() {
    start_coroutine(EMPTY, suspending!(|| save().suspend), |_| {
        boom("completion")
    });
    attempt_plain("resumer", || saved().resume(0));
    same_trace!();
}

#[test]
fn custom_interceptor() {
    #[derive(Debug, Default)]
    struct Numbering(Mutex<HashMap<CoroutineId, usize>>);

    impl ContinuationInterceptor for Numbering {
        fn intercept(&self, resumption: Resumption) {
            let mut numbers = self.0.lock().unwrap();
            let next = numbers.len() + 1;
            let number = *numbers.entry(resumption.coroutine()).or_insert_with(|| {
                say(format!("wrap #{next}"));
                next
            });
            drop(numbers);
            say(format!("resume via #{number}"));
            resumption.run();
        }

        fn release(&self, coroutine: CoroutineId) {
            say(format!("release #{}", self.0.lock().unwrap()[&coroutine]));
        }
    }

    #[suspend]
    fn callee() {
        save().suspend;
        save().suspend;
        say("callee ends");
    }

    let body = suspending!(|| {
        callee().suspend;
        say("back in caller");
        save().suspend;
        say("caller ends");
    });
    start_coroutine(Numbering::default(), body, report);
    for _ in 0..3 {
        saved().resume(0);
    }
    same_trace!(
        "wrap #2\nresume via #2\nresume via #2\n" => "resume via #1\nresume via #1\n",
        "release #2\n" => "",
    );
}

#[test]
fn sequence_is_lazy() {
    let numbers = || {
        sequence(suspending!(|out| {
            let _finally = Finally("finally");
            say("make 1");
            out.yield_value(1).suspend;
            say("make 2");
            out.yield_value(2).suspend;
        }))
    };
    let mut cursor = numbers().peekable();
    say("iterator made");
    say(format!(
        "hasNext {} {}",
        cursor.peek().is_some(),
        cursor.peek().is_some()
    ));
    say(format!("next {}", cursor.next().unwrap()));
    say(format!(
        "take(1) {:?}",
        numbers().take(1).collect::<Vec<_>>()
    ));
    say(format!("all {:?}", numbers().collect::<Vec<_>>()));
    same_trace!("take(1)" => "finally\ntake(1)");
}

#[cfg_attr(miri, ignore = "too slow")]
#[test]
fn deep_recursion() {
    let sum = suspending!(|this: &DeepRecursiveScope<u64, u64>, n: u64| {
        if n == 0 {
            0
        } else {
            n + this.call(n - 1).suspend
        }
    });
    say(deep_recursive(500_000, sum));
    attempt_plain("fall", || {
        deep_recursive(
            2,
            suspending!(|this, n: u32| {
                let _finally = Finally(format!("leave {n}"));
                if n == 0 {
                    boom("bottom")
                } else {
                    this.call(n - 1).suspend
                }
            }),
        )
    });
    same_trace!();
}
