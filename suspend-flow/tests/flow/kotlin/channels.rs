//! Channels, `select!`, and the locks of `tokio::sync`.

use suspend_flow::TrySendError;
use suspend_flow::prelude::*;
use suspend_runtime::select;
use tokio::sync::{Mutex, Semaphore};

use super::*;

pub const TRACES: &str = include_str!("traces/channels.out");

#[suspend]
fn count_to_a_slow_receiver(capacity: usize, last: u8) {
    let (sender, receiver) = channel(capacity);
    coroutine_scope(|scope| {
        scope.launch(|| {
            for n in 1..=last {
                sender.send(n).suspend.unwrap();
                at(format!("sent {n}"));
            }
            sender.close();
        });
        pause(10).suspend;
        while let Some(n) = receiver.recv().suspend {
            at(format!("got {n}"));
            pause(10).suspend;
        }
    })
    .suspend;
}

#[suspend(test)]
fn rendezvous() {
    count_to_a_slow_receiver(0, 3).suspend;
    at("closed");
    same_trace!(
        "got 1\n10 ms: sent 1" => "sent 1\n10 ms: got 1",
        "got 2\n20 ms: sent 2" => "sent 2\n20 ms: got 2",
        "got 3\n30 ms: sent 3" => "sent 3\n30 ms: got 3",
    );
}

#[suspend(test)]
fn buffered() {
    count_to_a_slow_receiver(2, 5).suspend;
    same_trace!();
}

#[suspend(test)]
fn overflow_policies() {
    for (name, policy) in [
        ("DROP_OLDEST", Capacity::DropOldest(2)),
        ("DROP_LATEST", Capacity::DropLatest(2)),
    ] {
        let (sender, receiver) = channel(policy);
        for n in 1..=5 {
            sender.send(n).suspend.unwrap();
        }
        sender.close();
        say(format!(
            "{name} {:?}",
            receiver.into_flow().into_vec().suspend
        ));
    }
    let (sender, receiver) = channel(Capacity::Conflated);
    for n in 1..=5 {
        sender.send(n).suspend.unwrap();
    }
    let latest = receiver.recv().suspend.unwrap();
    say(format!(
        "conflated {latest} then empty={}",
        receiver.try_recv().is_err()
    ));
    same_trace!();
}

#[suspend(test)]
fn close_drains() {
    let (sender, receiver) = channel(1);
    sender.send(1).suspend.unwrap();
    coroutine_scope(|scope| {
        scope.launch(|| {
            sender.send(2).suspend.unwrap();
            say("waiting send went through");
        });
        yield_now().suspend;
        sender.close();
        let is_refused = sender.try_send(3) == Err(TrySendError::Closed(3));
        say(format!("send after close refused={is_refused}"));
        say(format!("{:?}", receiver.into_flow().into_vec().suspend));
    })
    .suspend;
    same_trace!("[1, 2]\nwaiting send went through" => "waiting send went through\n[1, 2]");
}

#[suspend(test)]
fn receivers_are_fair() {
    let (sender, receiver) = channel(0);
    coroutine_scope(|scope| {
        for name in ["a", "b", "c"] {
            let receiver = &receiver;
            scope.launch(move || {
                while let Some(n) = receiver.recv().suspend {
                    say(format!("{name} got {n}"));
                }
            });
        }
        for n in 1..=7 {
            pause(1).suspend;
            sender.send(n).suspend.unwrap();
        }
        pause(1).suspend;
        sender.close();
    })
    .suspend;
    same_trace!();
}

/// Its destructor stands for `onUndeliveredElement`.
struct Parcel(u8);

impl Parcel {
    fn open(self) -> u8 {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Parcel {
    fn drop(&mut self) {
        say(format!("dropped {}", self.0));
    }
}

#[suspend(test)]
fn cancelled_waiters() {
    let (sender, receiver) = channel::<Parcel>(0);
    coroutine_scope(|scope| {
        let first = scope.launch(|| {
            say(format!(
                "first got {}",
                receiver.recv().suspend.unwrap().open()
            ))
        });
        scope.launch(|| {
            say(format!(
                "second got {}",
                receiver.recv().suspend.unwrap().open()
            ))
        });
        yield_now().suspend;
        first.cancel_and_join().suspend;
        sender.send(Parcel(1)).suspend.unwrap();
        yield_now().suspend;
        let sending = scope.launch(|| sender.send(Parcel(2)).suspend.unwrap());
        yield_now().suspend;
        sending.cancel_and_join().suspend;
        say(format!("empty={}", receiver.try_recv().is_err()));
    })
    .suspend;
    same_trace!();
}

#[suspend(test)]
fn produce_lifetime() {
    coroutine_scope(|scope| {
        let pair = produce(scope, 0, |sender| {
            sender.send(1).suspend.unwrap();
            sender.send(2).suspend.unwrap();
        });
        say(format!("{:?}", pair.into_flow().into_vec().suspend));
        let endless = produce(scope, 0, |sender| {
            let _finally = Finally(|| say("producer ends"));
            for n in 0.. {
                sender.send(n).suspend.unwrap();
            }
        });
        let (first, second) = (endless.recv().suspend, endless.recv().suspend);
        say(format!("took {} {}", first.unwrap(), second.unwrap()));
        drop(endless);
        yield_now().suspend;
        say("end");
    })
    .suspend;
    same_trace!();
}

#[suspend(test)]
fn mutex_is_fair() {
    let mutex = &Mutex::new(());
    coroutine_scope(|scope| {
        let mut jobs = Vec::new();
        for name in ["a", "b", "c", "d"] {
            jobs.push(scope.launch(move || {
                let _guard = mutex.lock().await;
                at(format!("{name} holds"));
                pause(10).suspend;
            }));
        }
        pause(5).suspend;
        jobs[1].cancel();
        pause(10).suspend;
        at(format!("try_lock={}", mutex.try_lock().is_ok()));
    })
    .suspend;
    same_trace!();
}

#[suspend(test)]
fn semaphore_limits() {
    let semaphore = &Semaphore::new(2);
    coroutine_scope(|scope| {
        let mut jobs = Vec::new();
        for n in 1..=5 {
            jobs.push(scope.launch(move || {
                let _permit = semaphore.acquire().await.unwrap();
                at(format!("{n} starts"));
                pause(20 * n).suspend;
            }));
        }
        pause(30).suspend;
        jobs[1].cancel();
    })
    .suspend;
    at(format!("free={}", semaphore.available_permits()));
    same_trace!();
}

#[suspend(test)]
fn select_is_biased() {
    let ((to_a, a), (to_b, b)) = (channel(2), channel(2));
    for (sender, n) in [(&to_a, 1), (&to_a, 2), (&to_b, 10)] {
        sender.send(n).suspend.unwrap();
    }
    for _ in 0..3 {
        say(select! {
            biased;
            n = a.recv().suspend => format!("a {}", n.unwrap()),
            n = b.recv().suspend => format!("b {}", n.unwrap()),
        });
    }
    same_trace!();
}

#[suspend(test)]
fn select_waits() {
    let (sender, receiver) = channel(0);
    coroutine_scope(|scope| {
        scope.launch(|| {
            pause(30).suspend;
            sender.send(7).suspend.unwrap();
        });
        let slow = scope.spawn(|| {
            pause(70).suspend;
            "value"
        });
        loop {
            select! {
                n = receiver.recv().suspend => at(format!("received {}", n.unwrap())),
                () = slow.join().suspend => break at(format!("awaited {}", slow.get().unwrap())),
                () = pause(25).suspend => at("timeout"),
            }
        }
    })
    .suspend;
    same_trace!();
}

#[suspend(test)]
fn select_sends_once() {
    let ((to_a, a), (to_b, b)) = (channel(0), channel(0));
    coroutine_scope(|scope| {
        scope.launch(|| {
            pause(10).suspend;
            at(format!("b got {}", b.recv().suspend.unwrap()));
            at(format!("a empty={}", a.try_recv().is_err()));
        });
        at(select! {
            _ = to_a.send(1).suspend => "sent to a",
            _ = to_b.send(2).suspend => "sent to b",
        });
    })
    .suspend;
    same_trace!("10 ms: sent to b\n" => "", "10 ms: b got" => "10 ms: sent to b\n10 ms: b got");
}
