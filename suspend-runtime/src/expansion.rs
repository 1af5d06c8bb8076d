//! What generated code calls, under the name `__rt`: that of `suspend-core`, and what needs jobs.

pub use suspend_core::expansion::*;

#[cfg(feature = "jobs")]
pub use with_jobs::*;

#[cfg(feature = "jobs")]
mod with_jobs {
    use suspend_core::expansion::PureDeref;

    pub use crate::branches::fixed::{
        Finished, Handled, branch, join, select, timer_branch, try_join,
    };
    pub use crate::future::awaiting::{await_future, await_unless_ready};
    pub use crate::future::polled::{borrowing_future, owning_future};
    pub use crate::scope::borrowing::block_on;
    use crate::{
        CompletableDeferred, CompletableJob, Cont, CoroutineScope, Deferred, GlobalScope, Outcome,
        Scope,
    };

    /// What `#[suspend(test)]` expands to.
    #[track_caller]
    pub fn block_on_test<'c, T>(body: impl FnOnce(Cont<'c>) -> Outcome<'c, T>) -> T {
        let _time = crate::scope::start_virtual_time();
        block_on(body)
    }

    // Their `deref` has no effect, so an expansion may delay it past the arguments of a method call.
    impl PureDeref for CompletableJob {}
    impl<T> PureDeref for CompletableDeferred<T> {}
    impl<T> PureDeref for Deferred<T> {}
    impl PureDeref for CoroutineScope {}
    impl PureDeref for GlobalScope {}
    impl PureDeref for Scope<'_, '_> {}
}
