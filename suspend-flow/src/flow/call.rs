//! One way to call a plain or a suspending closure, so that each operator is written once.
//!
//! The public methods still come in pairs. rustc infers the types of a closure's parameters only from
//! a bound such as `FnMut(T)`, and not from one of these traits.

use suspend_runtime::{Suspending, suspend};

use super::Collector;

/// A closure that does not suspend. It is called statically, and can be inlined.
pub(super) struct Plain<F>(pub F);

/// A closure that takes an `A`.
pub(super) trait Invoke<A, R> {
    #[suspend]
    fn invoke(&mut self, argument: A) -> R;
}

impl<A, R, F: FnMut(A) -> R> Invoke<A, R> for Plain<F> {
    #[suspend]
    #[inline]
    fn invoke(&mut self, argument: A) -> R {
        (self.0)(argument)
    }
}

impl<A, R, S: FnMut(A) -> R> Invoke<A, R> for Suspending<S> {
    #[suspend]
    #[inline]
    fn invoke(&mut self, argument: A) -> R {
        self(argument).suspend
    }
}

/// A closure that borrows a `T`.
pub(super) trait Inspect<T, R> {
    /// Gives the value back, so that a caller of a plain closure has no borrowed local. A borrowed local
    /// would put the caller's frame on the heap.
    #[suspend]
    fn look_at(&mut self, value: T) -> (T, R);
}

impl<T, R, F: FnMut(&T) -> R> Inspect<T, R> for Plain<F> {
    #[suspend]
    #[inline]
    fn look_at(&mut self, value: T) -> (T, R) {
        let result = (self.0)(&value);
        (value, result)
    }
}

impl<T, R, S: FnMut(&T) -> R> Inspect<T, R> for Suspending<S> {
    #[suspend]
    fn look_at(&mut self, value: T) -> (T, R) {
        let result = self(&value).suspend;
        (value, result)
    }
}

/// A closure as a collector.
pub(super) struct Each<F>(pub F);

impl<T, F: Invoke<T, ()>> Collector<T> for Each<F> {
    #[suspend]
    #[inline]
    fn emit(&mut self, value: T) {
        self.0.invoke(value).suspend
    }
}
