//! The handles whose `deref` has no effect, so that an expansion may delay it past the arguments of
//! a method call.

use crate::expansion::QuietDeref;
use crate::{CompletableDeferred, CompletableJob, CoroutineScope, Deferred, GlobalScope, Scope};

impl QuietDeref for CompletableJob {}
impl<T> QuietDeref for CompletableDeferred<T> {}
impl<T> QuietDeref for Deferred<T> {}
impl QuietDeref for CoroutineScope {}
impl QuietDeref for GlobalScope {}
impl QuietDeref for Scope<'_, '_> {}
