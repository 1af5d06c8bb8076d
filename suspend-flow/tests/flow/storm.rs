//! Values go through channels under selects, timeouts and cancellation, across threads. Each has to be
//! received once or handed back.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures::FutureExt;
use suspend_flow::prelude::*;
use suspend_flow::{Receiver, Sender};
use suspend_runtime::{prelude::*, select};

const SIDES: usize = 4;

fn values() -> usize {
    let asked = std::env::var("SUSPEND_STORM").map_or(8_000, |it| it.parse().unwrap());
    (asked / 10).max(2_000) / SIDES * SIDES
}

/// What has become of the values.
#[derive(Default)]
struct Ledger {
    received: Mutex<Vec<usize>>,
    handed_back: Mutex<Vec<usize>>,
    interrupted_receives: AtomicUsize,
}

impl Ledger {
    fn receive(&self, value: Option<usize>) {
        self.received.lock().unwrap().extend(value);
    }
}

fn moment() -> Duration {
    Duration::from_micros(fastrand::u64(1..1500))
}

#[suspend]
fn dawdle() {
    for _ in 0..fastrand::u8(..4) {
        yield_now().suspend;
    }
}

/// Runs `work` on the pool, and cancels it at some point.
#[suspend]
fn cancelled_soon(work: impl suspend_runtime::Block<()> + Send) {
    coroutine_scope(move |scope| {
        let job = scope.with(Dispatchers::Default).launch(work);
        dawdle().suspend;
        job.cancel();
    })
    .suspend
}

#[suspend]
fn send_somehow(value: usize, [a, b]: &[Sender<usize>; 2], ledger: &Ledger) {
    let (mut slot, sender) = (Some(value), if fastrand::bool() { a } else { b });
    match fastrand::u8(..5) {
        0 => sender.send_from(&mut slot).suspend.unwrap(),
        1 => _ = with_timeout(moment(), || sender.send_from(&mut slot).suspend).suspend,
        2 => cancelled_soon(|| sender.send_from(&mut slot).suspend.unwrap()).suspend,
        3 => select! {
            _ = a.send(value).suspend => slot = None,
            _ = b.send_async(value).await => slot = None,
            () = dawdle().suspend => {}
        },
        _ => slot = sender.try_send(value).err().map(|_| value),
    }
    ledger.handed_back.lock().unwrap().extend(slot);
}

#[suspend]
fn receive_somehow([a, b]: &[Receiver<usize>; 2], ledger: &Ledger) {
    let receiver = if fastrand::bool() { a } else { b };
    let interrupted = || _ = ledger.interrupted_receives.fetch_add(1, Relaxed);
    match fastrand::u8(..5) {
        0 => match with_timeout(moment(), || receiver.recv().suspend).suspend {
            Ok(value) => ledger.receive(value),
            Err(Timeout) => interrupted(),
        },
        1 => cancelled_soon(|| ledger.receive(receiver.recv().suspend)).suspend,
        2 => select! {
            value = a.recv().suspend => ledger.receive(value),
            value = b.recv_async().await => ledger.receive(value),
            () = dawdle().suspend => interrupted(),
        },
        3 => ledger.receive(receiver.recv_async().now_or_never().flatten()),
        _ => ledger.receive(receiver.try_recv().ok()),
    }
}

#[suspend(blocking)]
fn storm(capacity: Capacity) {
    let ((to_a, a), (to_b, b)) = (channel(capacity), channel(capacity));
    let (senders, receivers, ledger) = (&[to_a, to_b], &[a, b], &Ledger::default());
    coroutine_scope(|scope| {
        for _ in 0..SIDES {
            // These are cancelled wherever they are when the senders have finished.
            scope.with(Dispatchers::Default).launch(|| {
                loop {
                    receive_somehow(receivers, ledger).suspend;
                    yield_now().suspend;
                }
            });
        }
        coroutine_scope(|sending| {
            for side in 0..SIDES {
                let dispatcher = if side % 2 == 0 {
                    Dispatchers::Default
                } else {
                    Dispatchers::Io
                };
                sending.with(dispatcher).launch(move || {
                    for value in (side..values()).step_by(SIDES) {
                        send_somehow(value, senders, ledger).suspend;
                    }
                });
            }
        })
        .suspend;
        scope.job().cancel_children();
    })
    .suspend;
    for receiver in receivers {
        receiver.close();
        ledger
            .received
            .lock()
            .unwrap()
            .extend(receiver.blocking_iter());
    }
    let mut all = ledger.received.lock().unwrap().clone();
    assert!(all.len() > values() / 10 && ledger.interrupted_receives.load(Relaxed) > 0);
    all.extend(ledger.handed_back.lock().unwrap().iter());
    all.sort_unstable();
    assert_eq!(all.len(), values());
    assert!(all.into_iter().eq(0..values()));
}

#[test]
fn through_rendezvous_channels() {
    storm(Capacity::Rendezvous);
}

#[test]
fn through_small_buffers() {
    storm(Capacity::Buffered(1));
    storm(Capacity::Buffered(3));
}

#[test]
fn through_unlimited_channels() {
    storm(Capacity::Unlimited);
}

/// Nothing is interrupted here, so a wake that is lost leaves a thread waiting for ever.
#[test]
fn no_wake_is_lost() {
    for capacity in [0, 1, 7] {
        let (sender, receiver) = channel(capacity);
        let total = AtomicUsize::new(0);
        std::thread::scope(|threads| {
            for side in 0..SIDES {
                let (sender, receiver, total) = (sender.clone(), receiver.clone(), &total);
                let share = (side..values()).step_by(SIDES);
                threads.spawn(move || share.for_each(|n| sender.blocking_send(n).unwrap()));
                threads.spawn(move || {
                    let stream = futures::executor::block_on_stream(receiver.into_stream());
                    total.fetch_add(stream.sum(), Relaxed)
                });
            }
            drop(sender);
        });
        assert_eq!(total.into_inner(), (0..values()).sum());
    }
}

#[test]
#[suspend(blocking)]
fn every_subscriber_gets_every_value_in_order() {
    for capacity in [0, 3] {
        let events = MutableSharedFlow::new(0, capacity);
        coroutine_scope(move |scope| {
            let pool = scope.with(Dispatchers::Default);
            for _ in 0..SIDES {
                let mut subscription = events.subscribe();
                pool.launch(move || {
                    let mut expected = 0;
                    loop {
                        match with_timeout(moment(), || subscription.recv().suspend).suspend {
                            Ok(Some(n)) => assert_eq!(n, expected),
                            Ok(None) => break assert_eq!(expected, values()),
                            Err(Timeout) => continue,
                        }
                        expected += 1;
                    }
                });
            }
            for n in 0..values() {
                while with_timeout(moment(), || events.emit(n).suspend)
                    .suspend
                    .is_err()
                {}
            }
            drop(events);
        })
        .suspend;
    }
}
