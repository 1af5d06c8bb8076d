//! The edges of a channel: who is woken, what is refused, and what becomes of a value.

use std::rc::Rc;

use futures::StreamExt;
use suspend_flow::prelude::*;
use suspend_flow::{SendError, TryRecvError};
use suspend_runtime::{join, prelude::*};

use crate::{boom, ms};

#[suspend(test)]
fn a_receiver_that_is_cancelled_after_its_wake_leaves_the_value_to_the_next() {
    let (sender, receiver) = channel(0);
    coroutine_scope(|scope| {
        let first = scope.launch(|| panic!("got {:?}", receiver.recv().suspend));
        let second = scope.spawn(|| receiver.recv().suspend);
        yield_now().suspend;
        sender.try_send(7).unwrap();
        assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
        first.cancel();
        assert_eq!(second.wait().suspend, Some(7));
    })
    .suspend;
}

#[suspend(test)]
fn senders_are_served_in_order_past_one_that_is_cancelled_after_its_wake() {
    let (sender, receiver) = channel(1);
    sender.try_send(0).unwrap();
    coroutine_scope(|scope| {
        let mut jobs = Vec::new();
        for n in 1..=3 {
            let sender = &sender;
            jobs.push(scope.launch(move || sender.send(n).suspend.unwrap()));
        }
        yield_now().suspend;
        assert_eq!(receiver.try_recv(), Ok(0));
        assert!(sender.try_send(9).is_err());
        jobs[0].cancel();
        assert_eq!(
            [receiver.recv().suspend, receiver.recv().suspend],
            [Some(2), Some(3)]
        );
    })
    .suspend;
}

#[suspend(test)]
fn a_closed_channel_ends_when_its_last_waiting_sender_gives_up() {
    let (sender, receiver) = channel(0);
    coroutine_scope(|scope| {
        let sending = scope.launch(|| sender.send(1).suspend.unwrap());
        yield_now().suspend;
        sender.close();
        sending.cancel();
        assert_eq!(receiver.recv().suspend, None);
    })
    .suspend;
}

#[suspend(test)]
fn the_last_receiver_drops_the_buffer_and_hands_waiting_values_back() {
    let (sender, receiver) = channel(1);
    let buffered = Rc::new(1);
    sender.try_send(buffered.clone()).unwrap();
    coroutine_scope(|scope| {
        let waiting = scope.spawn_local(|| sender.send(Rc::new(2)).suspend);
        yield_now().suspend;
        drop(receiver);
        assert_eq!(waiting.wait().suspend, Err(SendError(Rc::new(2))));
    })
    .suspend;
    assert_eq!(Rc::strong_count(&buffered), 1);
}

#[suspend(test)]
fn polling_a_rendezvous_channel_gets_the_value_of_a_waiting_sender() {
    let (sender, receiver) = channel(0);
    coroutine_scope(|scope| {
        scope.launch(|| sender.send(1).suspend.unwrap());
        delay(ms(1)).suspend;
        assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
        delay(ms(1)).suspend;
        assert_eq!(receiver.try_recv(), Ok(1));
        assert!(sender.try_send(2).is_err());
    })
    .suspend;
}

#[suspend(test)]
fn the_panic_of_a_producer_follows_its_values() {
    supervisor_scope(|scope| {
        let quiet = scope.with(CoroutineExceptionHandler::new(|_, _| ()));
        let numbers = produce(&quiet, 4, |sender| {
            sender.send(1).suspend.unwrap();
            boom();
        });
        assert_eq!(numbers.recv().suspend, Some(1));
        let failure = catching(|| numbers.recv().suspend).suspend.unwrap_err();
        assert_eq!(failure.message(), "boom");
    })
    .suspend;
}

#[test]
fn a_displaced_value_may_use_its_channel_in_its_destructor() {
    struct Reply(suspend_flow::Sender<Reply>);
    impl Drop for Reply {
        fn drop(&mut self) {
            self.0.is_closed();
        }
    }
    let (sender, receiver) = channel(Capacity::Conflated);
    (0..3).for_each(|_| sender.try_send(Reply(sender.clone())).unwrap());
    assert_eq!(receiver.len(), 1);
}

#[suspend(test)]
fn a_blocking_call_lets_the_coroutines_of_its_thread_run() {
    let (sender, receiver) = channel(0);
    coroutine_scope(|scope| {
        scope.launch(|| sender.send(7).suspend.unwrap());
        assert_eq!(receiver.blocking_recv(), Some(7));
    })
    .suspend;
}

#[test]
#[should_panic = "needs room for at least one"]
fn a_dropping_channel_needs_room() {
    channel::<u8>(Capacity::DropOldest(0));
}

#[suspend(test)]
fn a_producer_that_a_timeout_has_stopped_fails_its_scope_only_if_its_end_was_read() {
    for (wanted, expected) in [(2, Ok(2)), (10, Err(Timeout))] {
        let count = || {
            coroutine_scope(|scope| {
                let numbers = produce(scope, 1, |sender| {
                    for number in 0..10 {
                        delay(ms(20)).suspend;
                        sender.send(number).suspend.unwrap();
                    }
                });
                non_cancellable(move || {
                    let mut count = 0;
                    while count < wanted && numbers.recv().suspend.is_some() {
                        count += 1
                    }
                    delay(ms(20)).suspend;
                    count
                })
                .suspend
            })
            .suspend
        };
        assert_eq!(with_timeout(ms(50), count).suspend, expected);
    }
}

#[test]
#[suspend(blocking)]
fn a_producer_on_a_pool_ends_by_cancellation_and_never_by_a_refusal() {
    let pool = Dispatcher::pool("producers", 3);
    for _ in 0..if cfg!(miri) { 2 } else { 100 } {
        let drain = || {
            coroutine_scope(|scope| {
                let units = produce(&scope.with(pool.clone()), 1, |sender| {
                    loop {
                        sender.send(()).suspend.unwrap();
                    }
                });
                while units.recv().suspend.is_some() {}
            })
            .suspend
        };
        assert_eq!(with_timeout(ms(1), drain).suspend, Err(Timeout));
    }
}

#[suspend(test)]
fn a_rendezvous_sender_reaches_a_receiver_that_always_gives_up_at_once() {
    let ((sender, receiver), mut got) = (channel(0), Vec::new());
    coroutine_scope(|scope| {
        scope.launch(move || {
            for number in 0..3 {
                sender.send(number).suspend.unwrap();
            }
        });
        for _ in 0..6 {
            yield_now().suspend;
            got.extend(futures::FutureExt::now_or_never(receiver.recv_async()).flatten());
        }
        scope.job().cancel_children();
    })
    .suspend;
    assert_eq!(got, [0, 1, 2]);
}

#[suspend(test)]
fn a_stream_that_is_no_longer_polled_holds_no_value_back() {
    for capacity in [0, 1] {
        let (sender, receiver) = channel(capacity);
        let (mut idle, mut busy) = (
            receiver.clone().into_stream(),
            receiver.clone().into_stream(),
        );
        assert_eq!(
            with_timeout(ms(1), || idle.next().await).suspend,
            Err(Timeout)
        );
        let received = join!(receiver.recv().suspend, sender.send(1).suspend).0;
        let streamed = join!(busy.next().await, sender.send(2).suspend).0;
        sender.send(3).suspend.unwrap();
        assert_eq!([received, streamed, idle.next().await], [1, 2, 3].map(Some));
    }
}

#[suspend(test)]
fn a_stream_takes_turns_with_a_receiver() {
    let (sender, receiver) = channel(0);
    let streaming = receiver.clone().into_stream().collect::<Vec<_>>();
    let send_all = move || {
        for n in 0..4 {
            delay(ms(1)).suspend;
            sender.send(n).suspend.unwrap();
        }
    };
    let (streamed, received) = coroutine_scope(|scope| {
        let streamed = scope.spawn(move || streaming.await);
        let received = scope.spawn(move || receiver.into_flow().into_vec().suspend);
        scope.launch(send_all);
        (streamed.wait().suspend, received.wait().suspend)
    })
    .suspend;
    assert_eq!((streamed, received), (vec![0, 2], vec![1, 3]));
}
