//! Kotlin's channels and flows, for the coroutines of [`suspend_runtime`].
//!
//! ```
//! use suspend_flow::prelude::*;
//! use suspend_runtime::prelude::*;
//!
//! #[suspend(blocking)]
//! fn main() {
//!     let numbers = flow(|out| {
//!         for n in 1.. {
//!             out.emit(n).suspend;
//!         }
//!     });
//!     let squares = numbers.filter(|n| n % 2 == 1).map(|n| n * n).take(3);
//!     assert_eq!(squares.into_vec().suspend, [1, 9, 25]);
//! }
//! ```
//!
//! | For | See |
//! |---|---|
//! | Passing values between coroutines, tasks and threads | [`channel`], [`produce`] |
//! | A cold flow, which runs anew for each collector | [`Flow`], [`flow`], [`channel_flow`] |
//! | Its operators | [`TransformOps`], [`LifecycleOps`], [`ConcurrentOps`], [`CombineOps`], [`TimeOps`] |
//! | Running it | [`CollectOps`], [`ConvertOps`], [`ShareOps`] |
//! | A hot flow, which all collectors share | [`MutableStateFlow`], [`MutableSharedFlow`] |

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod capacity;
mod channel;
mod flow;
mod hot;
mod waiters;

pub use capacity::Capacity;
pub use channel::{Receiver, SendError, Sender, TryRecvError, TrySendError, channel, produce};
pub use flow::{
    BoxFlow, CollectOps, Collector, CombineOps, ConcurrentOps, ConvertOps, Emitter, Flow,
    LifecycleOps, LocalBoxFlow, TimeOps, TransformOps, callback_flow, channel_flow, flow, flow_of,
    from_iter, from_stream,
};
pub use hot::{
    MutableSharedFlow, MutableStateFlow, ShareOps, SharedFlow, SharingStarted, StateFlow,
    Subscription,
};

/// The names that most programs use, and the traits that give a flow its operators.
pub mod prelude {
    pub use crate::{
        Capacity, CollectOps, CombineOps, ConcurrentOps, ConvertOps, Flow, LifecycleOps,
        MutableSharedFlow, MutableStateFlow, ShareOps, SharedFlow, SharingStarted, StateFlow,
        TimeOps, TransformOps, callback_flow, channel, channel_flow, flow, flow_of, from_iter,
        from_stream, produce,
    };
}
