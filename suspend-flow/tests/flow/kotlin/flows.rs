//! Cold and hot flows.

use std::cell::RefCell;

use suspend_flow::Sender;
use suspend_flow::prelude::*;

use super::*;

pub const TRACES: &str = include_str!("traces/flows.out");

/// Emits each value after its pause.
fn paced<T: Clone, const N: usize>(steps: [(u64, T); N]) -> impl Flow<Item = T> {
    flow_of(steps).map_suspending(suspending!(|(wait, value): (u64, T)| {
        pause(wait).suspend;
        value
    }))
}

fn boom(message: &str) {
    std::panic::resume_unwind(Box::new(format!("Boom({message})")));
}

fn say_done(failure: Option<&Failure>) {
    say(format!("done {}", failure.map_or("none", Failure::message)));
}

#[suspend(test)]
fn cold_and_sequential() {
    let source = flow(|out| {
        for n in 1..=3 {
            say(format!("emit {n}"));
            out.emit(n).suspend;
        }
    });
    let doubled = source.map(|n| {
        say(format!("map {n}"));
        n * 2
    });
    let mut numbers = doubled.filter(|&n| n != 4);
    say("built");
    for _ in 0..2 {
        numbers
            .by_ref()
            .collect(|n| say(format!("collect {n}")))
            .suspend;
    }
    same_trace!();
}

#[suspend(test)]
fn early_end() {
    let mut numbers = flow(|out| {
        let _finally = Finally(|| say("cleanup"));
        for n in 1..=9 {
            out.emit(n).suspend;
            say(format!("after {n}"));
        }
    });
    say(format!("{:?}", numbers.by_ref().take(2).into_vec().suspend));
    say(numbers.filter(|&n| n > 1).first().suspend.unwrap());
    same_trace!();
}

#[suspend(test)]
fn catch_is_upstream_only() {
    fn recover(error: &str) -> Option<i8> {
        say(format!("caught {error}"));
        Some(-1)
    }
    let failing = flow_of([Ok(1), Err("Boom(up)")]).catch(recover);
    failing
        .on_completion(say_done)
        .collect(|n| say(format!("got {n}")))
        .suspend;
    let sound = flow_of([Ok(1)]).catch(recover).on_completion(say_done);
    let result = catching(move || sound.collect(|_| boom("down")).suspend).suspend;
    say(format!("collect: threw {}", result.unwrap_err()));
    same_trace!();
}

#[suspend(test)]
fn retry_restarts() {
    let mut round = 0;
    let flaky = flow(|out| {
        round += 1;
        out.emit(Ok(format!("round {round}"))).suspend;
        if round < 3 {
            out.emit(Err(format!("Boom({round})"))).suspend;
        }
    });
    let patient = flaky.retry_suspending(5, |error| {
        at(format!("retry after {error}"));
        pause(10).suspend;
        true
    });
    patient.collect(|it| at(it.unwrap())).suspend;
    same_trace!();
}

#[suspend(test)]
fn flow_on_is_upstream_only() {
    #[suspend]
    fn name() -> CoroutineName {
        coroutine_element::<CoroutineName>().suspend.unwrap()
    }
    with_context(CoroutineName::new("collector"), || {
        flow(|out| out.emit(format!("source in {}", name().suspend)).suspend)
            .flow_on(CoroutineName::new("inner"))
            .map_suspending(|it| format!("{it}, map in {}", name().suspend))
            .flow_on(CoroutineName::new("outer"))
            .collect_suspending(|it| say(format!("{it}, collect in {}", name().suspend)))
            .suspend
    })
    .suspend;
    same_trace!();
}

#[suspend(test)]
fn slow_collector() {
    #[suspend]
    fn slow(way: &str, n: u8) {
        pause(27).suspend;
        at(format!("{way} {n}"));
    }
    let source = || paced([(10, 1), (10, 2), (10, 3), (10, 4)]);
    source()
        .collect_suspending(|n| slow("plain", n).suspend)
        .suspend;
    source()
        .buffer(64)
        .collect_suspending(|n| slow("buffer", n).suspend)
        .suspend;
    source()
        .conflate()
        .collect_suspending(|n| slow("conflate", n).suspend)
        .suspend;
    source()
        .collect_latest(|n| slow("latest", n).suspend)
        .suspend;
    same_trace!();
}

#[suspend(test)]
fn zip_and_combine() {
    let numbers =
        || paced([(30, 1), (30, 2), (30, 3), (30, 4)]).on_completion(|_| at("numbers end"));
    let words = || paced([(43, "a"), (43, "b")]);
    numbers()
        .zip(words(), |n, word| format!("zip {n}{word}"))
        .collect(at)
        .suspend;
    numbers()
        .combine(words(), |n, word| format!("combine {n}{word}"))
        .collect(at)
        .suspend;
    same_trace!();
}

#[suspend(test)]
fn flattening() {
    fn inner(n: u8) -> impl Flow<Item = String> {
        paced([(0, format!("{n} first")), (25, format!("{n} second"))])
    }
    let outer = || paced([(10, 1), (10, 2), (10, 3)]);
    outer()
        .flat_map_concat(inner)
        .collect(|it| at(format!("concat {it}")))
        .suspend;
    outer()
        .flat_map_merge(2, inner)
        .collect(|it| at(format!("merge {it}")))
        .suspend;
    outer()
        .flat_map_latest(inner)
        .collect(|it| at(format!("latest {it}")))
        .suspend;
    same_trace!();
}

#[suspend(test)]
fn debounce_and_sample() {
    let keys = || paced([(0, 1), (40, 2), (40, 3), (150, 4), (150, 5), (10, 6)]);
    keys()
        .debounce(ms(100))
        .collect(|n| at(format!("debounce {n}")))
        .suspend;
    keys()
        .sample(ms(100))
        .collect(|n| at(format!("sample {n}")))
        .suspend;
    same_trace!();
}

#[suspend(test)]
fn merge_fails_together() {
    let steady = paced([(10, "a"), (20, "b"), (20, "c")])
        .on_completion(|failure| at(format!("steady ends early={}", failure.is_some())));
    let failing = flow(|_| {
        pause(35).suspend;
        boom("x");
    });
    let result = catching(move || steady.merge(failing).collect(at).suspend).suspend;
    say(format!("merge: threw {}", result.unwrap_err()));
    same_trace!();
}

#[suspend(test)]
fn channel_flow_children() {
    let numbers = channel_flow(64, |sender| {
        coroutine_scope(|scope| {
            for n in (1..=3).rev() {
                scope.launch(move || {
                    pause(10 * n).suspend;
                    sender.send(n).suspend.unwrap();
                });
            }
        })
        .suspend
    });
    numbers.collect(at).suspend;
    at("end");
    same_trace!();
}

#[suspend(test)]
fn callback_flow_unregisters() {
    let listener = &RefCell::new(None::<Sender<u8>>);
    let events = callback_flow(64, |sender| {
        listener.replace(Some(sender));
        at("register");
        || {
            listener.take();
            at("unregister");
        }
    });
    coroutine_scope(move |scope| {
        scope.local().launch(move || {
            for n in 1..=4 {
                pause(10).suspend;
                match &*listener.borrow() {
                    Some(sender) => sender.try_send(n).unwrap(),
                    None => at(format!("nobody hears {n}")),
                }
            }
        });
        at(format!("{:?}", events.take(2).into_vec().suspend));
    })
    .suspend;
    same_trace!();
}

#[suspend(test)]
fn state_flow() {
    let state = MutableStateFlow::new(0);
    coroutine_scope(|scope| {
        let watcher = scope.launch(|| {
            state
                .collect_suspending(|n| {
                    at(format!("sees {n}"));
                    pause(25).suspend;
                })
                .suspend
        });
        for n in [1, 2, 2, 2, 2, 2, 3] {
            pause(11).suspend;
            state.set(n);
        }
        pause(100).suspend;
        watcher.cancel();
    })
    .suspend;
    same_trace!();
}

#[suspend(test)]
fn shared_flow() {
    let events = MutableSharedFlow::new(1, 0);
    events.emit(-1).suspend;
    events.emit(0).suspend;
    coroutine_scope(|scope| {
        let fast = scope.launch(|| events.collect(|n| at(format!("fast {n}"))).suspend);
        let slow = scope.launch(|| {
            pause(1).suspend;
            events
                .collect_suspending(|n| {
                    at(format!("slow {n}"));
                    pause(20).suspend;
                })
                .suspend;
        });
        pause(5).suspend;
        for n in 1..=3 {
            events.emit(n).suspend;
            pause(1).suspend;
        }
        at("emitter done");
        pause(100).suspend;
        fast.cancel();
        slow.cancel();
    })
    .suspend;
    same_trace!();
}

#[suspend(test)]
fn share_while_subscribed() {
    coroutine_scope(|scope| {
        let source = flow(|out| {
            at("source starts");
            let _finally = Finally(|| at("source stops"));
            for n in 1.. {
                pause(10).suspend;
                out.emit(n).suspend;
            }
        });
        let ticks = source.share_in(scope, SharingStarted::WhileSubscribed(ms(15)), 0);
        pause(5).suspend;
        let same = ticks.clone();
        let first =
            scope.launch(move || at(format!("first {:?}", same.take(3).into_vec().suspend)));
        pause(13).suspend;
        at(format!("second {}", ticks.first().suspend.unwrap()));
        first.join().suspend;
        pause(52).suspend;
        at(format!("third {}", ticks.first().suspend.unwrap()));
        pause(1).suspend;
    })
    .suspend;
    same_trace!();
}
