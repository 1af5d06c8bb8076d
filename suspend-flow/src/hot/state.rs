//! A hot flow that holds one value.

use std::fmt;
use std::ops::Deref;

use suspend_runtime::suspend;

use super::{MutableSharedFlow, SharedFlow, Subscription};
use crate::{Capacity, Collector, Flow, TransformOps};

/// The side of a [`MutableStateFlow`] that can only read, or what
/// [`state_in`](crate::ShareOps::state_in) returns. A reference to it is a [`Flow`].
///
/// That flow emits the current value, and then each change. A slow collector gets only the latest, and
/// never the same value twice in a row. It ends when nothing can set the value any more.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let progress = MutableStateFlow::new(0);
/// let seen = progress.as_state_flow();
/// GlobalScope.launch(move || (1..=100).for_each(|percent| progress.set(percent)));
/// assert_eq!(seen.last().suspend, Some(100));
/// # }
/// ```
pub struct StateFlow<T>(pub(super) SharedFlow<T>);

impl<T: Clone + PartialEq> StateFlow<T> {
    /// A clone of the current value.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(MutableStateFlow::new(7).value(), 7);
    /// # }
    /// ```
    pub fn value(&self) -> T {
        self.numbered().0
    }

    fn numbered(&self) -> (T, u64) {
        self.0
            .broadcast
            .latest()
            .expect("a state has a value from the start")
    }

    /// A subscriber that asks for each value, as in a `select!` loop. If the state changes and changes
    /// back between two calls, it gets the same value again.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let state = MutableStateFlow::new(1);
    /// let mut changes = state.subscribe();
    /// assert_eq!(changes.recv().suspend, Some(1));
    /// state.set(2);
    /// assert_eq!(changes.recv().suspend, Some(2));
    /// # }
    /// ```
    pub fn subscribe(&self) -> Subscription<T> {
        self.0.subscribe()
    }

    /// A flow that owns this handle, and so borrows nothing.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let values = MutableStateFlow::new(7).as_state_flow().into_flow();
    /// assert_eq!(values.into_vec().suspend, [7]);
    /// # }
    /// ```
    pub fn into_flow(self) -> impl Flow<Item = T> {
        self.0.into_flow().distinct_until_changed()
    }
}

impl<T: Clone + PartialEq> Flow for &StateFlow<T> {
    type Item = T;

    #[suspend]
    fn collect_into<C: Collector<T>>(&mut self, collector: C) {
        let mut changes = TransformOps::distinct_until_changed(&self.0);
        changes.collect_into(collector).suspend;
    }
}

/// A value that any code can set, and coroutines can follow. Clones share it. It dereferences to a
/// [`StateFlow`].
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let ready = MutableStateFlow::new(false);
/// coroutine_scope(|scope| {
///     scope.launch(|| ready.set(true));
///     ready.filter(|&it| it).first().suspend;
/// })
/// .suspend;
/// # }
/// ```
pub struct MutableStateFlow<T> {
    state: StateFlow<T>,
    /// Ends the flow when the last clone is dropped.
    pub(super) emitter: MutableSharedFlow<T>,
}

impl<T: Clone + PartialEq> MutableStateFlow<T> {
    /// A state with this value.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(MutableStateFlow::new("idle").first().suspend, Some("idle"));
    /// # }
    /// ```
    pub fn new(value: T) -> Self {
        let emitter = MutableSharedFlow::new(1, Capacity::DropOldest(0));
        emitter.broadcast.replace_latest(value, None);
        Self {
            state: StateFlow(emitter.as_shared_flow()),
            emitter,
        }
    }

    /// Replaces the value, unless the new one equals it. It never waits for a collector.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let state = MutableStateFlow::new(1);
    /// state.set(2);
    /// assert_eq!(state.value(), 2);
    /// # }
    /// ```
    pub fn set(&self, value: T) {
        self.emitter.broadcast.replace_latest(value, None);
    }

    /// Replaces the value with what `change` makes of it, atomically. No lock is held during the call,
    /// which is repeated if somebody else has set the value meanwhile.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let visits = MutableStateFlow::new(41);
    /// visits.update(|n| n + 1);
    /// assert_eq!(visits.value(), 42);
    /// # }
    /// ```
    pub fn update(&self, mut change: impl FnMut(T) -> T) {
        loop {
            let (value, number) = self.numbered();
            if self
                .emitter
                .broadcast
                .replace_latest(change(value), Some(number))
            {
                return;
            }
        }
    }

    /// A handle that cannot set the value, and does not keep the flow from ending.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let last_word = MutableStateFlow::new(7).as_state_flow();
    /// assert_eq!(last_word.into_vec().suspend, [7]);
    /// # }
    /// ```
    pub fn as_state_flow(&self) -> StateFlow<T> {
        self.state.clone()
    }
}

impl<T: Clone + PartialEq> Flow for &MutableStateFlow<T> {
    type Item = T;

    #[suspend]
    fn collect_into<C: Collector<T>>(&mut self, collector: C) {
        let mut state = &self.state;
        state.collect_into(collector).suspend;
    }
}

impl<T> Deref for MutableStateFlow<T> {
    type Target = StateFlow<T>;

    fn deref(&self) -> &StateFlow<T> {
        &self.state
    }
}

impl<T: Clone + PartialEq + Default> Default for MutableStateFlow<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Clone for StateFlow<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Clone for MutableStateFlow<T> {
    fn clone(&self) -> Self {
        Self {
            state: self.state.clone(),
            emitter: self.emitter.clone(),
        }
    }
}

impl<T: Clone + PartialEq + fmt::Debug> fmt::Debug for StateFlow<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StateFlow").field(&self.value()).finish()
    }
}

impl<T: Clone + PartialEq + fmt::Debug> fmt::Debug for MutableStateFlow<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MutableStateFlow")
            .field(&self.value())
            .finish()
    }
}
