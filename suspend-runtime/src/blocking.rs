//! Runs one coroutine on the calling thread.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use crate::frame::{FrameVTable, Header, Stack, pool};
use crate::{Cont, Failure, Outcome, Suspending};

#[repr(C)]
struct Coroutine {
    stack: Stack,
    waker: Waker,
    parks: Cell<bool>,
    sleeps: Cell<Duration>,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

#[repr(C)]
struct Root<T> {
    header: Header,
    ended: Option<Result<(), Failure>>,
    value: std::mem::MaybeUninit<T>,
}

#[track_caller]
fn header(vtable: &'static FrameVTable, result: usize) -> Header {
    Header {
        vtable,
        parent: ptr::null_mut(),
        site: Location::caller(),
        label: 0,
        result: result as u32,
    }
}

fn coroutine<'c>(cont: &Cont<'c, impl Sized>) -> &'c Coroutine {
    // SAFETY: every stack is the first field of a coroutine.
    unsafe { cont.stack().cast().as_ref() }
}

/// Runs `body` to its end on this thread.
pub fn block_on<T>(body: impl for<'c> FnOnce(Cont<'c, ()>) -> Outcome<'c, T>) -> T {
    unsafe fn end<T>(root: *mut Header, ended: Result<(), Failure>) -> bool {
        // SAFETY: the header starts a `Root<T>`.
        unsafe { (*root.cast::<Root<T>>()).ended = Some(ended) };
        false
    }
    let vtable = &const {
        FrameVTable {
            // SAFETY: the table is used for a `Root<T>` only.
            resume: |root, _| unsafe { end::<T>(root, Ok(())) },
            // SAFETY: as above.
            catch: Some(|root, _, failure| unsafe { end::<T>(root, Err(failure)) }),
            discard: |_, _| unreachable!(),
            name: || "run_blocking",
        }
    };
    let this = Coroutine {
        stack: Stack::new(),
        waker: Arc::new(Unpark(thread::current())).into(),
        parks: Cell::new(false),
        sleeps: Cell::default(),
    };
    let stack = NonNull::from(&this).cast::<Stack>();
    let mut root = Root::<T> {
        header: header(vtable, std::mem::offset_of!(Root<T>, value)),
        ended: None,
        value: std::mem::MaybeUninit::uninit(),
    };
    let root = &raw mut root;
    // SAFETY: this function does not return before the coroutine has ended.
    unsafe {
        match panic::catch_unwind(AssertUnwindSafe(|| body(Cont::new(stack)).into_value())) {
            Ok(Some(value)) => return value,
            Ok(None) => this.stack.relink(root.cast()),
            Err(payload) => {
                this.stack.check_nothing_is_abandoned();
                panic::resume_unwind(payload)
            }
        }
        loop {
            thread::sleep(this.sleeps.take());
            if this.parks.take() {
                thread::park();
            }
            Stack::resume(stack, None);
            match (*root).ended.take() {
                Some(Ok(())) => return (*root).value.assume_init_read(),
                Some(Err(failure)) => panic::resume_unwind(failure.0),
                None => {}
            }
        }
    }
}

/// Runs a suspending closure to its end on this thread.
pub fn run_blocking<T>(body: Suspending<impl FnOnce() -> T>) -> T {
    // SAFETY: the closure is called once, and stays here until the call has finished.
    block_on(|cont| unsafe { body.__call.call((), cont) })
}

/// Suspends and continues.
pub fn yield_now<'c>(cont: Cont<'c, ()>) -> Outcome<'c, ()> {
    // SAFETY: `block_on` resumes with `()`.
    unsafe { cont.suspend() }
}

/// Suspends for `duration`.
pub fn delay<'c>(duration: Duration, cont: Cont<'c, (Duration,)>) -> Outcome<'c, ()> {
    coroutine(&cont).sleeps.set(duration);
    // SAFETY: `block_on` resumes with `()`.
    unsafe { cont.suspend() }
}

#[repr(C)]
struct Await<F> {
    header: Header,
    future: *mut F,
}

/// Suspends until `future` is ready.
pub fn await_future<'c, F: Future>(
    mut future: Pin<&'c mut F>,
    cont: Cont<'c, ()>,
) -> Outcome<'c, F::Output> {
    unsafe fn discard<F>(frame: *mut Header, stack: NonNull<Stack>) {
        // SAFETY: the frame is the top, and came from the pool.
        unsafe {
            stack.as_ref().set_top((*frame).parent);
            pool::free(frame.cast::<Await<F>>());
        }
    }
    unsafe fn resume<F: Future>(frame: *mut Header, stack: NonNull<Stack>) -> bool {
        // SAFETY: the frame is the top, and the future is pinned in its caller.
        unsafe {
            let this = stack.cast::<Coroutine>().as_ref();
            let future = Pin::new_unchecked(&mut *(*frame.cast::<Await<F>>()).future);
            let Poll::Ready(value) = future.poll(&mut Context::from_waker(&this.waker)) else {
                this.parks.set(true);
                return false;
            };
            discard::<F>(frame, stack);
            this.stack.deliver(value);
            true
        }
    }
    let this = coroutine(&cont);
    if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&this.waker)) {
        return cont.ready(value);
    }
    this.parks.set(true);
    let vtable = &const {
        FrameVTable {
            resume: resume::<F>,
            catch: None,
            discard: discard::<F>,
            name: || "await",
        }
    };
    let frame = pool::allocate::<Await<F>>();
    // SAFETY: the frame finishes with the future's output, and never moves the future.
    unsafe {
        frame.write(Await {
            header: header(vtable, 0),
            future: future.get_unchecked_mut(),
        });
        let outcome = cont.suspend();
        this.stack.link(frame.cast());
        outcome
    }
}
