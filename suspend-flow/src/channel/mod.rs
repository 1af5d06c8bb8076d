//! Channels with any number of senders and receivers.

mod error;
mod receiver;
mod sender;
mod state;

use std::sync::Arc;

pub use error::{SendError, TryRecvError, TrySendError};
pub use receiver::Receiver;
pub use sender::Sender;
use suspend_runtime::intrinsics::catching_any;
use suspend_runtime::{Launcher, Suspending, or_fail, suspend, suspending};

use crate::Capacity;

/// Makes a channel. Both ends can be cloned, and work in coroutines, in `async` code and in plain code.
///
/// # Panics
///
/// If the capacity is one that drops values, with a size of zero.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let (sender, receiver) = channel(16);
/// GlobalScope.launch(move || {
///     for n in 1..=100 {
///         sender.send(n).suspend.unwrap();
///     }
/// });
/// let mut sum = 0;
/// while let Some(n) = receiver.recv().suspend {
///     sum += n;
/// }
/// assert_eq!(sum, 5050);
/// # }
/// ```
#[track_caller]
pub fn channel<T>(capacity: impl Into<Capacity>) -> (Sender<T>, Receiver<T>) {
    let channel = Arc::new(state::Channel::new(capacity.into()));
    (Sender(channel.clone()), Receiver(channel))
}

/// Launches `body` in `scope`, and returns the receiver of what it sends.
///
/// The channel closes when the body ends, unless the body has given a clone of the sender away. Dropping the
/// last receiver cancels the body. If the body panics, so does a receiver that has drained the channel, so it
/// cannot mistake some of the values for all of them.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// coroutine_scope(|scope| {
///     let squares = produce(scope, 0, |sender| {
///         for n in 1_u64.. {
///             _ = sender.send(n * n).suspend;
///         }
///     });
///     assert_eq!(squares.into_flow().take(3).into_vec().suspend, [1, 4, 9]);
/// })
/// .suspend;
/// # }
/// ```
#[track_caller]
pub fn produce<'scope, T: Send + 'scope>(
    scope: &Launcher<'scope>,
    capacity: impl Into<Capacity>,
    body: Suspending<impl FnOnce(&Sender<T>) + Send + 'scope>,
) -> Receiver<T> {
    let (sender, receiver) = channel(capacity);
    let job = scope.launch(suspending!(move || run_producer(sender, body).suspend));
    receiver.0.producer.get_or_init(|| job);
    receiver
}

#[suspend]
fn run_producer<T>(sender: Sender<T>, body: Suspending<impl FnOnce(&Sender<T>)>) {
    let lent = &sender;
    let result = catching_any(move || body.call_once((lent,)).suspend).suspend;
    if let Some(panic) = result.as_ref().err().filter(|it| it.is_panic()) {
        sender.close_with(panic);
    }
    or_fail(result).suspend
}
