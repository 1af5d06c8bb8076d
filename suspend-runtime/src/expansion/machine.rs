//! Runs a label switch in a frame: first as a call, then from the resume loop.

use std::marker::PhantomData;
use std::mem::{self, MaybeUninit, needs_drop};
use std::panic::Location;
use std::ptr::NonNull;

use super::exit::{Exit, Returns, Step};
use super::layout::{Layout, Params};
use super::place::Place;
use crate::closure::{Callable, Takes};
use crate::frame::{Cont, FrameVTable, Header, Outcome, Stack, pool};

/// What the arms of a switch know of their frame.
///
/// `'k` outlasts the switch, so a callee can be lent slots but nothing on the native stack.
pub struct Frame<'k, R, W> {
    stack: NonNull<Stack>,
    header: *mut Header,
    value: *mut R,
    _types: PhantomData<fn(&'k (), R, W) -> (&'k (), R, W)>,
}

impl<'k, R, W: Exit<R>> Frame<'k, R, W> {
    /// The hidden argument for a callee.
    #[inline(always)]
    pub fn cont<'c: 'k, Args>(&self) -> Cont<'c, Args> {
        // SAFETY: the frame is running, and the callee's outcome goes to `call`. The shadow proves
        // that what the callee borrows from the frame stays valid until it finishes.
        unsafe { Cont::new(self.stack) }
    }

    /// Calls a suspending closure where it is.
    #[inline(always)]
    pub fn call_closure<S: Takes<A> + ?Sized, A: 'k>(
        &self,
        closure: &'k Callable<S>,
        args: A,
    ) -> Outcome<'k, S::Output> {
        // SAFETY: the shadow makes the same call on an `S`, and borrows it for as long.
        unsafe { closure.call(args, self.cont::<()>()) }
    }

    #[inline(always)]
    pub fn goto(&self, label: u32) -> W {
        W::step(Step(label))
    }

    /// Continues at `label` with the callee's value in `result`, now or when it is resumed.
    #[inline(always)]
    #[track_caller]
    pub fn call<T>(&self, label: u32, result: Place<T>, outcome: Outcome<'_, T>) -> W {
        W::step(self.receive(label, result, outcome, Step::SUSPENDED))
    }

    /// As `call`, where the arm at `label` does nothing but return the result.
    #[inline(always)]
    #[track_caller]
    pub fn tail_call<T>(&self, label: u32, result: Place<T>, outcome: Outcome<'_, T>) -> W {
        // A result of another type has yet to be coerced, which takes this frame.
        let suspended = if typeid::of::<T>() == typeid::of::<R>() {
            Step::SUSPENDED_IN_TAIL
        } else {
            Step::SUSPENDED
        };
        W::step(self.receive(label, result, outcome, suspended))
    }

    #[inline(always)]
    #[track_caller]
    fn receive<T>(
        &self,
        label: u32,
        result: Place<T>,
        outcome: Outcome<'_, T>,
        suspended: Step,
    ) -> Step {
        let Some(value) = outcome.into_value() else {
            std::hint::cold_path();
            // SAFETY: the header and the slot are parts of the running frame.
            unsafe {
                (*self.header).label = label;
                (*self.header).result = result.value.byte_offset_from(self.header) as u32;
                (&raw mut (*self.header).site).write(Location::caller());
            }
            return suspended;
        };
        // SAFETY: the slot is empty. The next arm raises its flag.
        unsafe { result.value.write(value) };
        Step(label)
    }

    /// Returns `value`, after the live slots are dropped.
    #[inline(always)]
    pub fn ready(&self, value: R) -> W {
        // SAFETY: `Machine::run` provides the place, and reads it once.
        unsafe { self.value.write(value) };
        W::step(Step::CLEAN_UP)
    }

    #[inline(always)]
    pub fn finished(&self) -> W {
        W::step(Step::FINISHED)
    }
}

/// How many numbered arms a switch has.
pub struct Labels<const ARMS: u32>;

/// A frame in memory.
#[repr(C)]
struct Machine<'k, const ARMS: u32, P: Params, L: Layout, R, W, F> {
    header: Header,
    body: Body<P, L, F>,
    _types: PhantomData<Frame<'k, R, W>>,
}

struct Body<P: Params, L: Layout, F> {
    switch: F,
    params: P,
    locals: L::Values,
    flags: (P::Flags, L::Flags),
}

/// Runs a function of a frame when dropped, which happens only if the frame unwinds.
struct OnUnwind<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnUnwind<F> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0();
    }
}

impl<'k, const ARMS: u32, P, L, R, W, F> Machine<'k, ARMS, P, L, R, W, F>
where
    P: Params,
    L: Layout,
    W: Exit<R>,
    F: FnMut(u32, Frame<'k, R, W>, P::Places, L) -> W,
{
    const NEEDS_DROP: bool = needs_drop::<P>() || L::NEEDS_DROP;

    #[inline(always)]
    unsafe fn init(this: *mut Self, params: P, switch: F) {
        const {
            assert!(
                size_of::<Self>() <= u32::MAX as usize,
                "a frame is limited to 4 GiB"
            );
        }
        // SAFETY: `this` has room for a frame, and the flags of locals are `bool`s.
        unsafe {
            let body = &raw mut (*this).body;
            (&raw mut (*body).switch).write(switch);
            (&raw mut (*body).params).write(params);
            (&raw mut (*body).flags).write((P::LIVE, mem::zeroed()));
        }
    }

    /// Runs one arm.
    #[inline(always)]
    unsafe fn step(this: *mut Self, stack: NonNull<Stack>, step: Step, value: *mut R) -> Step {
        let frame = Frame {
            stack,
            header: this as *mut Header,
            value,
            _types: PhantomData,
        };
        // SAFETY: the frame is initialised, and only this call is running it.
        unsafe {
            let body = &raw mut (*this).body;
            let params = P::at(
                &raw mut (*body).params,
                &raw mut (*body).flags.0 as *mut bool,
            );
            let locals = L::at(
                &raw mut (*body).locals,
                &raw mut (*body).flags.1 as *mut bool,
            );
            match ((*body).switch)(step.0, frame, params, locals).split() {
                Ok(next) => next,
                Err(early) => {
                    value.write(early);
                    Step::CLEAN_UP
                }
            }
        }
    }

    /// Runs arms until the function suspends, or has finished and left its result in `value`. If
    /// it unwinds, its slots are dropped and then `unwound` is called.
    #[inline(always)]
    unsafe fn run(
        this: *mut Self,
        stack: NonNull<Stack>,
        mut step: Step,
        value: *mut R,
        unwound: impl Fn(),
    ) -> Step {
        let guard = OnUnwind(
            #[inline(always)]
            || {
                // SAFETY: the stack is running this frame, which is never entered again.
                unsafe {
                    stack.as_ref().check_nothing_is_abandoned();
                    if const { Self::NEEDS_DROP } {
                        Self::clean_up(this, stack);
                    }
                }
                unwound();
            },
        );
        macro_rules! try_each {
            ($($label:literal)*) => {$(
                if const { $label < ARMS } && step.0 == $label {
                    // SAFETY: the label is one that the switch gave.
                    step = unsafe { Self::step(this, stack, Step($label), value) };
                }
            )*};
        }
        if const { ARMS <= 32 && !cfg!(debug_assertions) } {
            // With each label a constant, the optimiser turns `goto` into a plain jump.
            loop {
                try_each!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
                if step.0 >= ARMS {
                    break;
                }
            }
            if step == Step::CLEAN_UP {
                // SAFETY: as above.
                step = unsafe { Self::step(this, stack, Step::CLEAN_UP, value) };
            }
        } else {
            while step.0 <= Step::CLEAN_UP.0 {
                // SAFETY: as above.
                step = unsafe { Self::step(this, stack, step, value) };
            }
        }
        mem::forget(guard);
        step
    }

    /// Drops the live slots. Doing so again, after a destructor panicked, drops the rest.
    #[cold]
    #[inline(never)]
    unsafe fn clean_up(this: *mut Self, stack: NonNull<Stack>) {
        // SAFETY: the last arm gives no result, so it needs no place for one.
        unsafe { Self::step(this, stack, Step::CLEAN_UP, std::ptr::dangling_mut()) };
    }

    /// Whether a frame that lends nothing can leave its callee in its place.
    #[inline(always)]
    unsafe fn is_spent(this: *mut Self, step: Step) -> bool {
        // SAFETY: the flags are initialised `bool`s, without padding.
        let flags = unsafe {
            let flags = &raw const (*this).body.flags;
            std::slice::from_raw_parts(flags.cast::<bool>(), size_of_val(&*flags))
        };
        step == Step::SUSPENDED_IN_TAIL && (!Self::NEEDS_DROP || flags.iter().all(|live| !live))
    }

    /// Puts a frame that has just suspended for the first time on the stack.
    #[inline(always)]
    unsafe fn link<const MOVABLE: bool>(this: *mut Self, stack: NonNull<Stack>) {
        let vtable = &const {
            FrameVTable {
                resume: Self::resume::<MOVABLE>,
                catch: None,
                discard: Self::discard,
                name: std::any::type_name::<F>,
            }
        };
        // SAFETY: the frame is from the pool, and its callee has just returned the sentinel.
        unsafe {
            (&raw mut (*this).header.vtable).write(vtable);
            stack.as_ref().link(this as *mut Header);
        }
    }

    /// Takes the frame off the stack and frees it.
    #[inline(always)]
    unsafe fn pop(this: *mut Self, stack: NonNull<Stack>) {
        // SAFETY: the frame is the top one, and its slots are gone.
        unsafe {
            stack.as_ref().set_top((*this).header.parent);
            pool::free(this);
        }
    }

    unsafe fn resume<const MOVABLE: bool>(header: *mut Header, stack: NonNull<Stack>) -> bool {
        let this = header as *mut Self;
        let mut value = MaybeUninit::<R>::uninit();
        // SAFETY: this is the top frame, with its callee's result in place. Its caller's frame
        // waits for an `R`.
        unsafe {
            let label = Step((*header).label);
            let step = Self::run(this, stack, label, value.as_mut_ptr(), || {
                Self::pop(this, stack)
            });
            if step == Step::FINISHED {
                Self::pop(this, stack);
                stack.as_ref().deliver(value.assume_init());
                return true;
            }
            if MOVABLE && Self::is_spent(this, step) {
                stack.as_ref().relink((*header).parent);
                pool::free(this);
            } else {
                stack.as_ref().relink(header);
            }
        }
        false
    }

    unsafe fn discard(header: *mut Header, stack: NonNull<Stack>) {
        let this = header as *mut Self;
        // SAFETY: this is the top frame, and it is not entered again.
        unsafe {
            if const { Self::NEEDS_DROP } {
                let rest = OnUnwind(|| {
                    Self::clean_up(this, stack);
                    Self::pop(this, stack);
                });
                Self::clean_up(this, stack);
                mem::forget(rest);
            }
            Self::pop(this, stack);
        }
    }
}

/// Calls a function. `None` is the sentinel. A `MOVABLE` frame starts on the native stack.
///
/// # Safety
///
/// `stack` is running, `switch` is generated code that its shadow vouches for and that needs no
/// dropping, and `params` stay valid until the call has finished. If the frame is `MOVABLE`, nothing
/// points into it when it suspends.
#[inline(always)]
pub(super) unsafe fn enter<'k, const MOVABLE: bool, const ARMS: u32, P, L, R, W, F>(
    stack: NonNull<Stack>,
    params: P,
    switch: F,
) -> Option<R>
where
    P: Params,
    L: Layout,
    W: Exit<R>,
    F: FnMut(u32, Frame<'k, R, W>, P::Places, L) -> W,
{
    let mut native = MaybeUninit::<Machine<'k, ARMS, P, L, R, W, F>>::uninit();
    let mut value = MaybeUninit::<R>::uninit();
    let this = if MOVABLE {
        native.as_mut_ptr()
    } else {
        pool::allocate()
    };
    // SAFETY: the frame is initialised before it runs, and freed once: here if it ends, and by the
    // stack after it is linked. `value` is written before a switch finishes.
    unsafe {
        let free = || {
            if !MOVABLE {
                pool::free(this);
            }
        };
        Machine::init(this, params, switch);
        let step = Machine::run(this, stack, Step(0), value.as_mut_ptr(), free);
        if step == Step::FINISHED {
            free();
            return Some(value.assume_init());
        }
        std::hint::cold_path();
        if !MOVABLE {
            Machine::link::<false>(this, stack);
        } else if !Machine::is_spent(this, step) {
            let moved = pool::allocate::<MaybeUninit<_>>();
            moved.write(native);
            Machine::link::<true>((*moved).as_mut_ptr(), stack);
        }
    }
    None
}

/// A call of a `#[suspend]` function, about to begin.
pub struct Call<'c, X, P> {
    cont: Cont<'c, X>,
    params: P,
}

/// # Safety
///
/// The call is completed with a switch that the macro generated, beside its shadow.
#[inline(always)]
pub unsafe fn call<'c, X, P: 'c>(cont: Cont<'c, X>, params: P) -> Call<'c, X, P> {
    Call { cont, params }
}

/// # Safety
///
/// As for [`call`], and `cont` is from `block_on`, which returns only when the call has finished.
#[inline(always)]
pub unsafe fn blocking_call<X, P>(cont: Cont<'_, X>, params: P) -> Call<'_, X, P> {
    Call { cont, params }
}

macro_rules! placements {
    ($($(#[$doc:meta])* $name:ident = $movable:literal)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<'k, const ARMS: u32, L: Layout, R, W: Exit<R>>(
            self,
            _: Labels<ARMS>,
            _: Returns<R, W>,
            switch: impl FnMut(u32, Frame<'k, R, W>, P::Places, L) -> W,
        ) -> Outcome<'c, R> {
            // SAFETY: by the contract of `call`. The outermost frame linked finishes with an `R`.
            unsafe {
                match enter::<$movable, ARMS, P, L, R, W, _>(self.cont.stack(), self.params, switch) {
                    Some(value) => self.cont.ready(value),
                    None => self.cont.propagate(),
                }
            }
        }
    )*};
}

impl<'c, X, P: Params> Call<'c, X, P> {
    placements! {
        /// Runs in a frame that stays on the native stack until it suspends.
        on_stack = true
        /// Runs in a frame from the pool, because its slots are borrowed across a suspension.
        pinned = false
    }
}

/// Runs the body of a function that has no suspension point.
#[inline(always)]
pub fn ready<'c, X, P, R, W>(
    cont: Cont<'c, X>,
    _: Returns<R, W>,
    params: P,
    body: impl FnOnce(P) -> R,
) -> Outcome<'c, R> {
    cont.ready(body(params))
}
