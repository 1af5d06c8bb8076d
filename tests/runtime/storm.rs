//! Seeded random job trees across threads, with cancels, panics, timeouts and foreign resumes.
//! Every coroutine must end once, every value drop once, every message that is sent to a timed
//! receive or a `select!` arrive, and a coroutine that holds an `Rc` stay on its thread.

use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures::StreamExt;
use futures::channel::oneshot;
use suspend_runtime::debug::dump;
use suspend_runtime::intrinsics::catching_any;
use suspend_runtime::prelude::*;
use suspend_runtime::{join, select};

use crate::support::*;

type Errand = Box<dyn FnOnce() + Send>;

struct World {
    census: Census,
    /// Jobs that were launched and have not completed.
    open: Census,
    operations: AtomicUsize,
    /// How often a coroutine has continued on another thread.
    moves: AtomicUsize,
    dispatchers: Vec<CoroutineContext>,
    elsewhere: mpsc::Sender<Errand>,
}

#[suspend]
fn wait_somehow(world: &World, random: &mut Rng) {
    let value = world.census.value();
    let elsewhere = |errand: Errand| world.elsewhere.send(errand).unwrap();
    match random.u8(..24) {
        0 => delay(Duration::from_micros(1)).suspend,
        1 => quiet_panic("storm"),
        2 | 3 => drop(suspend_coroutine(|it| elsewhere(Box::new(|| it.resume(value)))).suspend),
        4..8 => {
            let hook = world.census.value();
            suspend_cancellable_coroutine(|it| {
                it.invoke_on_cancellation(|_| drop(hook));
                elsewhere(Box::new(|| it.resume(value)));
            })
            .suspend;
        }
        8 => drop(
            suspend_cancellable_coroutine::<Counted>(|it| elsewhere(Box::new(|| drop(it)))).suspend,
        ),
        9 => {
            let job = coroutine_context().suspend.get::<Job>().unwrap().clone();
            elsewhere(Box::new(move || job.cancel()));
            await_cancellation().suspend;
        }
        10 => {
            let job = coroutine_element::<Job>().suspend.unwrap();
            elsewhere(Box::new(move || drop(dump(&job.parent().unwrap_or(job)))));
            yield_now().suspend;
        }
        11 => {
            let (sender, receiver) = oneshot::channel();
            elsewhere(Box::new(|| drop(sender.send(value))));
            receiver.await.unwrap();
        }
        12..15 => receive_each_message(world, random).suspend,
        15 => {
            let thread = Rc::new(thread::current().id());
            suspend_coroutine(|it| elsewhere(Box::new(|| it.resume(())))).suspend;
            yield_now().suspend;
            assert_eq!(thread::current().id(), *thread);
        }
        _ => {
            let thread = thread::current().id();
            yield_now().suspend;
            world
                .moves
                .fetch_add(usize::from(thread::current().id() != thread), SeqCst);
        }
    }
}

/// Receives under timeouts or in selects, while anybody may cancel. Each message is received or stays.
#[suspend]
fn receive_each_message(world: &World, random: &mut Rng) {
    const MESSAGES: u8 = 3;
    let (sender, mut inbox) = futures::channel::mpsc::unbounded();
    let (done, has_sent) = oneshot::channel();
    let send = move || {
        (0..MESSAGES).for_each(|message| sender.unbounded_send(message).unwrap());
        done.send(()).unwrap();
    };
    let (mut received, way) = (Vec::new(), random.u8(..4));
    // The timer's tick is a millisecond, so a sender that is that late races it.
    let (late, dispatcher) = (random.bool(), random.choice(&world.dispatchers).unwrap());
    GlobalScope.launch(move || {
        delay(Duration::from_micros(late.into())).suspend;
        send();
    });
    let receive = || {
        let (mut yields, mut limit) = (0, Duration::from_micros(1));
        while received.len() < MESSAGES.into() {
            // Under Miri a tick is too short for any receive.
            limit = Duration::from_secs(1).min(limit * if cfg!(miri) { 16 } else { 1 });
            match way {
                0 => received.extend(
                    with_timeout(limit, || inbox.next().await)
                        .suspend
                        .ok()
                        .flatten(),
                ),
                1 => select! {
                    message = with_timeout(limit, || inbox.next().await).suspend => received.extend(message.ok().flatten()),
                    () = yield_now().suspend, if yields < 4 => yields += 1,
                    () = delay(limit).suspend => {}
                },
                2 => {
                    let elsewhere =
                        || with_context(dispatcher, || await_cancellation().suspend).suspend;
                    let either = || {
                        select! {
                            message = inbox.next().await => message,
                            never = elsewhere().suspend => never,
                        }
                    };
                    received.extend(with_timeout(limit, either).suspend.ok().flatten());
                }
                _ => {
                    // An ordinary cancellation drops the value of `with_context`, so none may come.
                    let moved = || with_context(dispatcher, || inbox.next().await).suspend;
                    let limited = || with_timeout(limit, moved).suspend;
                    received.extend(non_cancellable(limited).suspend.ok().flatten());
                    ensure_active().suspend;
                }
            }
        }
    };
    let result = catching_any(receive).suspend;
    non_cancellable(|| has_sent.await.unwrap()).suspend;
    received.extend(std::iter::from_fn(|| inbox.try_recv().ok()));
    assert!(
        received.iter().copied().eq(0..MESSAGES),
        "lost: {received:?}"
    );
    or_fail(result).suspend
}

#[suspend]
fn have_children<'s>(
    world: &'s World,
    scope: &Launcher<'s>,
    lent: &'s [u64],
    random: &mut Rng,
    depth: u8,
) {
    use CoroutineStart::*;
    // Children with another parent may still borrow from the scope.
    let foster = CompletableJob::new();
    let scope = &match random.u8(..6) {
        0 => scope.with(&foster),
        _ => scope.clone(),
    };
    let mut children = Vec::new();
    for _ in 0..random.u8(1..5) {
        let start = [Default, Default, Lazy, Atomic, Undispatched][random.usize(..5)];
        let launcher = scope
            .with(random.choice(&world.dispatchers).unwrap())
            .start(start);
        let (seed, capture, open) = (random.u64(..), world.census.value(), world.open.value());
        let body = suspending!(move || {
            let value = act(world, seed, depth).suspend;
            assert_eq!(lent.iter().sum::<u64>(), 6);
            (value, capture)
        });
        let child = if random.u8(..4) == 0 {
            launcher.local().spawn(body)
        } else {
            launcher.spawn(body)
        };
        child.invoke_on_completion(move |_| drop(open));
        children.push(child);
    }
    (world
        .elsewhere
        .send(Box::new(move || _ = foster.complete())))
    .unwrap();
    match random.u8(..6) {
        0 => drop(wait_all(children).suspend),
        1 => drop(race(children).suspend),
        _ => {
            for child in children {
                match random.u8(..5) {
                    0 => child.cancel(),
                    1 => child.join().suspend,
                    2 => drop(child.try_wait().suspend),
                    _ => wait_somehow(world, random).suspend,
                }
            }
        }
    }
}

#[suspend]
fn act(world: &World, seed: u64, depth: u8) -> Counted {
    let mut random = Rng::with_seed(seed);
    let (value, lent) = (world.census.value(), vec![1, 2, 3]);
    let lent = &lent[..];
    for _ in 0..random.u8(1..4) {
        world.operations.fetch_add(1, SeqCst);
        let (seed, below) = (random.u64(..), depth.saturating_sub(1));
        let deeper = suspending!(move || act(world, seed, below).suspend);
        match if depth == 0 { 0 } else { random.u8(..14) } {
            0 | 1 => wait_somehow(world, &mut random).suspend,
            2..5 => {
                coroutine_scope(suspending!(move |scope| {
                    have_children(world, scope, lent, &mut Rng::with_seed(seed), below).suspend
                }))
                .suspend
            }
            5 | 6 => {
                supervisor_scope(suspending!(move |scope| {
                    have_children(world, scope, lent, &mut Rng::with_seed(seed), below).suspend
                }))
                .suspend
            }
            7 => drop(with_timeout(Duration::from_micros(1), deeper).suspend),
            8 | 9 => drop(with_context(random.choice(&world.dispatchers).unwrap(), deeper).suspend),
            11 => drop(join!(
                deeper().suspend,
                wait_somehow(world, &mut random).suspend
            )),
            12 => select! {
                _ = deeper().suspend => {}
                () = wait_somehow(world, &mut random).suspend => {}
            },
            10 => drop(catching(deeper).suspend),
            _ => drop(try_finally(deeper, suspending!(|_| yield_now().suspend)).suspend),
        }
    }
    value
}

/// `SUSPEND_STORM` sets the number of operations.
#[test]
fn every_coroutine_ends_and_every_value_drops() {
    let operations = std::env::var("SUSPEND_STORM")
        .map_or(if cfg!(miri) { 40 } else { 10_000 }, |count| {
            count.parse().unwrap()
        });
    let (elsewhere, errands) = mpsc::channel::<Errand>();
    let helper = std::thread::spawn(|| errands.into_iter().for_each(|errand| errand()));
    let pool = Dispatcher::pool("storm", 3);
    let dispatchers = vec![
        CoroutineContext::EMPTY,
        CoroutineContext::EMPTY,
        Dispatchers::Unconfined.into(),
        Dispatcher::elastic("storm", 4).into(),
        pool.limited_parallelism(2).into(),
        pool.into(),
    ];
    let (census, open) = (Census::default(), Census::default());
    let world = World {
        census: census.clone(),
        open: open.clone(),
        operations: 0.into(),
        moves: 0.into(),
        dispatchers,
        elsewhere,
    };
    let check = |failure: &Failure| {
        let expected = [
            "storm",
            "a continuation was dropped",
            "waited for a `Deferred`",
        ];
        failure.is_cancellation()
            || expected
                .iter()
                .any(|start| failure.message().starts_with(start))
    };
    let surprises = Log::default();
    let log = surprises.clone();
    let note = move |failure: &Failure| {
        for failure in failure
            .suppressed()
            .iter()
            .chain([failure])
            .filter(|failure| !check(failure))
        {
            log.add(failure);
        }
    };
    let (world_ref, note) = (&world, &note);
    in_real_time(suspending!(|scope| {
        let report = note.clone();
        let scope = scope.with(CoroutineExceptionHandler::new(move |_, failure| {
            report(failure)
        }));
        for lane in 0..if cfg!(miri) { 4 } else { 128_u64 } {
            scope.launch(suspending!(move || {
                let mut seeds = Rng::with_seed(lane);
                while world_ref.operations.load(SeqCst) < operations {
                    let seed = seeds.u64(..);
                    let tree = suspending!(move || act(world_ref, seed, 4).suspend);
                    let isolated = suspending!(move || non_cancellable(tree).suspend);
                    if let Err(failure) = catching_any(isolated).suspend {
                        note(&failure);
                    }
                }
            }));
        }
    }));
    assert!(cfg!(miri) || world.moves.load(SeqCst) > 0);
    drop(world);
    helper.join().unwrap();
    assert_eq!(surprises.take(), [""; 0]);
    // The scope of a child with another parent may end before the child's handlers have run.
    let start = Instant::now();
    while open.alive() > 0 && start.elapsed() < Duration::from_secs(30) {
        std::thread::yield_now();
    }
    assert_eq!((census.alive(), open.alive()), (0, 0));
}

fn in_real_time<'env>(block: Suspending<impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>)>) {
    run_blocking(suspending!(move || coroutine_scope(block).suspend))
}
