//! Which public types may cross threads. This module is checked by compiling it.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::MutexGuard;

use static_assertions::{assert_impl_all, assert_not_impl_any};
use suspend_runtime::debug::{Dump, Probed, StackFrame};
use suspend_runtime::*;

type Neither = Rc<u8>;
type OnlySend = Cell<u8>;
type OnlySync = MutexGuard<'static, u8>;

macro_rules! assert_each {
    ($assertion:ident $traits:tt: $($type:ty),* $(,)?) => {$(
        assert_each!(@one $assertion $traits $type);
    )*};
    (@one $assertion:ident [$($name:path),*] $type:ty) => {
        $assertion!($type: $($name),*);
    };
}

assert_each!(assert_impl_all [Send, Sync]:
    CancellationHooks, CompletableJob, CoroutineContext, CoroutineScope, Dispatcher,
    DisposableHandle, Dump, Failure, Job, JoinFuture, Launcher<'_>, LocalLauncher<'_, '_>,
    Probed<'_>, Resumption, Scope<'_, '_>, StackFrame,
    Suspending<dyn Fn() + Send + Sync>, Deferred<u8>, CompletableDeferred<u8>,
);

// These only ever move their value.
assert_each!(assert_impl_all [Send, Sync]:
    CancellableContinuation<OnlySend>, Continuation<OnlySend>, SharedContinuation<OnlySend>,
    TryScope<'_, '_, OnlySend>,
);
assert_each!(assert_not_impl_any [Send, Sync]:
    CancellableContinuation<OnlySync>, Continuation<OnlySync>, SharedContinuation<OnlySync>,
    TryScope<'_, '_, OnlySync>,
);

// These own their value, and `Deferred::get` lends it.
assert_each!(assert_impl_all [Send]:
    CoroutineFuture<OnlySend>, Deferred<OnlySend>, WaitFuture<OnlySend>,
    Suspending<dyn Fn() + Send>,
);
assert_each!(assert_not_impl_any [Send]:
    CoroutineFuture<OnlySync>, Deferred<OnlySync>, WaitFuture<OnlySync>,
    Suspending<dyn Fn() + Sync>,
);
assert_each!(assert_not_impl_any [Sync]: Deferred<OnlySend>, Suspending<dyn Fn() + Send>);

// Clones share the value, and any of them may drop it.
assert_each!(assert_not_impl_any [Send, Sync]:
    CompletableDeferred<Neither>, CompletableDeferred<OnlySend>, CompletableDeferred<OnlySync>,
);

// These stand for frames, whose locals are never checked.
assert_each!(assert_not_impl_any [Send, Sync]:
    Cont<'_>, DeepRecursiveScope<'_, u8, u8>, LocalCoroutineFuture<u8>,
);
assert_not_impl_any!(Sequence<'_, u8>: Send);

// Each is a right that is used once.
assert_each!(assert_not_impl_any [Clone]:
    CancellableContinuation<u8>, Cont<'_>, Continuation<u8>, Deferred<u8>, Outcome<'_, u8>,
    Resumption,
);

#[cfg(feature = "ecosystem")]
assert_each!(assert_impl_all [Send]: CoroutineStream<OnlySend>, Emitter<OnlySend>);
#[cfg(feature = "ecosystem")]
assert_each!(assert_not_impl_any [Send, Sync]: CoroutineStream<OnlySync>, Emitter<OnlySync>);
