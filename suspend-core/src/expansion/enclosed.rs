//! The call of a macro, enclosed in an `async` block so that it can stop in the middle.
//!
//! The block and the frame around it exchange one value through a [`Mailbox`]. A macro that awaits
//! hands its value out, and a logging macro is handed its arguments.

use core::future::{Pending, pending, poll_fn};
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

use spin::mutex::{SpinMutex as Mutex, SpinMutexGuard as MutexGuard};

use super::place::PinnedWith;

/// The lock only keeps the block `Send`.
pub struct Mailbox<T>(Mutex<Option<T>>);

/// A reference to a mailbox, for the block or for the frame. It is not `Copy`, so a block without `move`
/// takes it by value.
pub struct MailboxRef<'a, T>(&'a Mailbox<T>);

/// A block `F`, which is pinned, with its mailbox.
pub type Enclosed<'a, T, F> = PinnedWith<F, &'a Mailbox<T>>;

impl<T> Mailbox<T> {
    fn open(&self) -> MutexGuard<'_, Option<T>> {
        self.0.lock()
    }
}

#[inline]
pub fn mailbox<T>() -> Mailbox<T> {
    Mailbox(Mutex::new(None))
}

#[inline]
pub fn ends<T>(mailbox: &Mailbox<T>) -> (MailboxRef<'_, T>, MailboxRef<'_, T>) {
    (MailboxRef(mailbox), MailboxRef(mailbox))
}

#[inline]
pub fn enclosed<T, F: Future>(
    MailboxRef(mailbox): MailboxRef<'_, T>,
    block: F,
) -> Enclosed<'_, T, F> {
    PinnedWith::new(block, mailbox)
}

/// Hands out the macro's value and stops for good. The macro's temporaries then live until the block
/// is dropped, with the statement that it is in. So the block finishes only by a `return` or a `?`.
#[inline]
pub fn hand_out<T, R>(end: MailboxRef<'_, T>, value: T) -> Pending<R> {
    *end.0.open() = Some(value);
    pending()
}

/// Gives the macro's value, or else what the macro returns from the function.
impl<T, F: Future> Future for Enclosed<'_, T, F> {
    type Output = Result<T, F::Output>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (mailbox, block) = self.parts();
        match block.poll(context) {
            Poll::Ready(returned) => Poll::Ready(Err(returned)),
            Poll::Pending => {
                (mailbox.open().take()).map_or(Poll::Pending, |it| Poll::Ready(Ok(it)))
            }
        }
    }
}

/// The output of a logging macro's block, with which no hidden `return` can agree.
pub struct Logged(());

#[inline]
pub fn logged<T>((): (), _: MailboxRef<'_, T>) -> Logged {
    Logged(())
}

/// Waits until the frame has evaluated the arguments, and gives a tuple of borrows of them.
#[inline]
pub fn arguments<'a, T: Copy>(end: &MailboxRef<'a, T>) -> impl Future<Output = T> + use<'a, T> {
    let mailbox = end.0;
    poll_fn(move |_| mailbox.open().map_or(Poll::Pending, Poll::Ready))
}

/// Tells rustc that an argument is `Sized` before it knows its type, so that a borrow of it can
/// become a `&dyn Trait`.
#[inline]
pub fn sized<T>(argument: &T) -> &T {
    argument
}

type Logging<'a, 'b, T, F> = Pin<&'a mut Enclosed<'b, T, F>>;

/// Runs a logging macro until it is done, or evaluates an argument.
#[inline]
pub fn needs_arguments<T, F: Future<Output = Logged>>(call: &mut Logging<'_, '_, T, F>) -> bool {
    let mut context = Context::from_waker(Waker::noop());
    call.as_mut().parts().1.poll(&mut context).is_pending()
}

#[inline]
#[track_caller]
pub fn hand_in<T, F: Future<Output = Logged>>(arguments: T, call: &mut Logging<'_, '_, T, F>) {
    *call.as_mut().parts().0.open() = Some(arguments);
    assert!(
        !needs_arguments(call),
        "a logging macro has an `.await` of its own: bind its suspending arguments with `let` first"
    );
}
