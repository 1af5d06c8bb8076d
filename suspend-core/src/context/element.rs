//! The members of a context.

use core::any::Any;
use core::fmt::Debug;
use core::ptr;

/// A value that a [`CoroutineContext`](super::CoroutineContext) can hold.
///
/// [`context_element!`](crate::context_element) implements it, together with `+`. A generic type
/// does so by hand:
///
/// ```
/// # use suspend_runtime::{CoroutineContext, Element};
/// #[derive(Debug)]
/// struct Setting<T>(T);
///
/// impl<T: std::fmt::Debug + Send + Sync + 'static> Element for Setting<T> {
///     type Key = Self;
///     fn as_key(&self) -> &Self {
///         self
///     }
/// }
///
/// let context = CoroutineContext::from(Setting(1_u8)) + Setting("two");
/// assert_eq!(context.get::<Setting<u8>>().unwrap().0, 1);
/// ```
pub trait Element: Any + Debug + Send + Sync {
    /// A context holds one element for each key. The key is `Self`, or a trait object that several types
    /// share.
    type Key: ?Sized + 'static;

    #[doc(hidden)]
    const FOLDS_LAST: bool = false;

    /// Whether [`on_resume`](Self::on_resume) and [`on_suspend`](Self::on_suspend) are to be called,
    /// to keep a thread-local in step with the running coroutine.
    const FOLLOWS_THREAD: bool = false;

    /// This element as [`get_by_key`](super::CoroutineContext::get_by_key) returns it.
    fn as_key(&self) -> &Self::Key;

    /// How contexts compare this element. By default it equals only itself.
    fn same_as(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }

    /// Called before a coroutine with this element runs. The two calls nest, as coroutines can.
    fn on_resume(&self) {}

    /// Called when the coroutine has suspended or ended, on the thread that called `on_resume`.
    fn on_suspend(&self) {}
}

/// An element of any type, as [`fold`](super::CoroutineContext::fold) sees it.
///
/// ```
/// # use suspend_runtime::{CoroutineContext, context_element};
/// #[derive(Debug)]
/// struct Depth(u8);
/// context_element!(Depth);
///
/// let context = CoroutineContext::from(Depth(3));
/// let element = context.iter().next().unwrap();
/// assert_eq!(element.downcast_ref::<Depth>().unwrap().0, 3);
/// ```
pub trait AnyElement: sealed::ErasedElement {}

impl<E: Element> AnyElement for E {}

impl dyn AnyElement {
    /// The element, if it is an `E`.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let context = CoroutineContext::from(Dispatchers::Io);
    /// assert_eq!(context.iter().next().unwrap().downcast_ref(), Some(&Dispatchers::Io));
    /// ```
    pub fn downcast_ref<E: Element>(&self) -> Option<&E> {
        (self as &dyn Any).downcast_ref()
    }

    /// The element as its key, if that is `K`.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let context = CoroutineContext::from(Dispatchers::Io);
    /// assert!(context.iter().all(|element| element.by_key::<dyn ContinuationInterceptor>().is_some()));
    /// ```
    #[inline]
    pub fn by_key<K: ?Sized + 'static>(&self) -> Option<&K> {
        let as_key: &AsKey<K> = self.as_key_function().downcast_ref()?;
        as_key(self)
    }
}

/// Gives an element of one type as its key `K`.
type AsKey<K> = fn(&dyn AnyElement) -> Option<&K>;

pub(super) mod sealed {
    use super::*;

    pub trait ErasedElement: Any + Debug + Send + Sync {
        /// An `AsKey` for this element's type.
        fn as_key_function(&self) -> &'static dyn Any;
        fn equals(&self, other: &dyn AnyElement) -> bool;
        fn enter(&self);
        fn exit(&self);
    }

    impl<E: Element> ErasedElement for E {
        fn as_key_function(&self) -> &'static dyn Any {
            &const { (|it| it.downcast_ref().map(E::as_key)) as AsKey<E::Key> }
        }

        fn enter(&self) {
            if E::FOLLOWS_THREAD {
                self.on_resume();
            }
        }

        fn exit(&self) {
            if E::FOLLOWS_THREAD {
                self.on_suspend();
            }
        }

        fn equals(&self, other: &dyn AnyElement) -> bool {
            other
                .downcast_ref()
                .is_some_and(|other| self.same_as(other))
        }
    }
}

/// Makes a type an [`Element`], and lets it stand on the left of `+`.
///
/// The type must be `Debug + Send + Sync`. Contexts compare it with `PartialEq` if it has that, and
/// by identity otherwise. With `key = dyn Trait`, all types with that key replace one another.
///
/// ```
/// # use suspend_runtime::context_element;
/// trait Store {
///     fn url(&self) -> &str;
/// }
///
/// #[derive(Debug)]
/// struct Memory;
/// impl Store for Memory {
///     fn url(&self) -> &str { "memory:" }
/// }
/// context_element!(Memory, key = dyn Store);
///
/// #[derive(Debug, PartialEq)]
/// struct User(&'static str);
/// context_element!(User);
///
/// let context = User("ada") + Memory;
/// assert_eq!(context.get(), Some(&User("ada")));
/// assert_eq!(context.get_by_key::<dyn Store>().unwrap().url(), "memory:");
/// ```
#[macro_export]
macro_rules! context_element {
    ($type:ty) => {
        $crate::context_element!($type, key = Self);
    };
    ($type:ty, key = $key:ty) => {
        impl $crate::Element for $type {
            type Key = $key;

            fn as_key(&self) -> &Self::Key {
                self
            }

            fn same_as(&self, other: &Self) -> bool {
                #[allow(unused_imports)]
                use $crate::__element::{ByIdentity as _, ByValue as _};
                (&$crate::__element::Pair(self, other)).same()
            }
        }

        $crate::__element_plus!($type);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __element_plus {
    ($type:ty) => {
        impl<Right: ::core::convert::Into<$crate::CoroutineContext>> ::core::ops::Add<Right>
            for $type
        {
            type Output = $crate::CoroutineContext;

            fn add(self, right: Right) -> $crate::CoroutineContext {
                $crate::CoroutineContext::from(self) + right
            }
        }
    };
}

/// Lets method resolution choose `PartialEq` where a type has it.
#[doc(hidden)]
pub mod comparison {
    pub struct Pair<'a, T>(pub &'a T, pub &'a T);

    pub trait ByValue {
        fn same(&self) -> bool;
    }

    impl<T: PartialEq> ByValue for Pair<'_, T> {
        fn same(&self) -> bool {
            self.0 == self.1
        }
    }

    pub trait ByIdentity {
        fn same(&self) -> bool;
    }

    impl<T> ByIdentity for &Pair<'_, T> {
        fn same(&self) -> bool {
            core::ptr::eq(self.0, self.1)
        }
    }
}

/// With the feature `tracing`, a span is a context element. It is entered whenever a coroutine with
/// that context runs, and children inherit it.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// with_context(tracing::info_span!("request"), || {
///     yield_now().suspend;
///     tracing::info!("inside the span");
/// })
/// .suspend;
/// # }
/// ```
#[cfg(feature = "tracing")]
impl Element for tracing::Span {
    type Key = Self;

    const FOLLOWS_THREAD: bool = true;

    fn as_key(&self) -> &Self {
        self
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }

    fn on_resume(&self) {
        self.with_subscriber(|(id, subscriber)| subscriber.enter(id));
    }

    fn on_suspend(&self) {
        self.with_subscriber(|(id, subscriber)| subscriber.exit(id));
    }
}
