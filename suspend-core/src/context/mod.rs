//! The immutable, type-indexed set that every coroutine carries.

mod element;

use alloc::sync::Arc;
use core::any::{Any, TypeId};
use core::fmt;
use core::ops::Add;

use smallvec::{SmallVec, smallvec};

pub use element::{AnyElement, Element, comparison};

/// An immutable set of [`Element`]s with at most one for each key. A clone is a reference count.
///
/// `+` is associative, and its right side wins. Elements fold in the order in which they were
/// added, except that the interceptor is always last. Equality ignores the order.
///
/// ```
/// # use suspend_runtime::{CoroutineContext, context_element};
/// #[derive(Debug, PartialEq)]
/// struct Retries(u32);
/// context_element!(Retries);
///
/// let context = CoroutineContext::EMPTY + Retries(1) + Retries(3);
/// assert_eq!(context.get(), Some(&Retries(3)));
/// assert_eq!(context.minus_key::<Retries>(), CoroutineContext::EMPTY);
/// ```
#[derive(Clone, Default)]
pub struct CoroutineContext(Option<Arc<Entries>>);

type Entries = SmallVec<[ContextEntry; 3]>;

#[derive(Clone)]
struct ContextEntry {
    key: TypeId,
    folds_last: bool,
    follows_thread: bool,
    element: Arc<dyn AnyElement>,
}

impl CoroutineContext {
    /// The context without elements, which is the identity of `+`.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// assert_eq!(CoroutineContext::EMPTY + Dispatchers::Io, Dispatchers::Io.into());
    /// ```
    pub const EMPTY: Self = Self(None);

    fn of(entries: Entries) -> Self {
        Self((!entries.is_empty()).then(|| Arc::new(entries)))
    }

    #[inline]
    fn entries(&self) -> &[ContextEntry] {
        self.0.as_deref().map_or(&[], |entries| entries)
    }

    #[inline]
    fn find(&self, key: TypeId) -> Option<&ContextEntry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    /// The element of type `E`.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let context = Dispatchers::Io + CoroutineName::new("upload");
    /// assert_eq!(context.get::<CoroutineName>().unwrap().as_str(), "upload");
    /// assert!(context.get::<Job>().is_none());
    /// ```
    #[inline]
    pub fn get<E: Element>(&self) -> Option<&E> {
        self.find(TypeId::of::<E::Key>())?.element.downcast_ref()
    }

    /// The element with the key `K`, whatever its type.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let context = CoroutineContext::from(Dispatchers::Io);
    /// assert!(context.get_by_key::<dyn ContinuationInterceptor>().is_some());
    /// ```
    #[inline]
    pub fn get_by_key<K: ?Sized + 'static>(&self) -> Option<&K> {
        self.find(TypeId::of::<K>())?.element.by_key()
    }

    /// This context without the element whose key or type is `K`.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let context = Dispatchers::Io + CoroutineName::new("upload");
    /// assert_eq!(context.minus_key::<CoroutineName>(), Dispatchers::Io.into());
    /// ```
    #[must_use]
    pub fn minus_key<K: ?Sized + 'static>(&self) -> Self {
        let key = TypeId::of::<K>();
        let stays = |entry: &ContextEntry| {
            entry.key != key && (&*entry.element as &dyn Any).type_id() != key
        };
        if self.entries().iter().all(stays) {
            return self.clone();
        }
        Self::of(
            self.entries()
                .iter()
                .filter(|entry| stays(entry))
                .cloned()
                .collect(),
        )
    }

    /// The elements, in fold order.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// assert_eq!((Dispatchers::Io + CoroutineName::new("upload")).iter().len(), 2);
    /// ```
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &dyn AnyElement> + DoubleEndedIterator {
        self.entries().iter().map(|entry| &*entry.element)
    }

    /// Accumulates a value over the elements.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let context = Dispatchers::Io + CoroutineName::new("upload");
    /// let text = context.fold(String::new(), |text, element| format!("{text}{element:?};"));
    /// assert_eq!(text, r#"CoroutineName("upload");Io;"#);
    /// ```
    pub fn fold<R>(&self, initial: R, operation: impl FnMut(R, &dyn AnyElement) -> R) -> R {
        self.iter().fold(initial, operation)
    }

    /// Whether there are no elements.
    ///
    /// ```
    /// # use suspend_runtime::CoroutineContext;
    /// assert!(CoroutineContext::EMPTY.is_empty());
    /// ```
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether both are the same object, as a context and its clones are. An operation that
    /// changes nothing returns such a clone.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let context = CoroutineContext::from(Dispatchers::Io);
    /// assert!(context.ptr_eq(&context.minus_key::<Job>()));
    /// ```
    #[inline]
    pub fn ptr_eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }

    /// Zero for the empty context.
    #[inline]
    fn address(&self) -> usize {
        (self.0.as_ref()).map_or(0, |entries| Arc::as_ptr(entries).addr())
    }

    #[inline]
    pub(crate) fn has_key<K: ?Sized + 'static>(&self) -> bool {
        self.find(TypeId::of::<K>()).is_some()
    }

    #[inline]
    pub(crate) fn follows_thread(&self) -> bool {
        self.entries().iter().any(|entry| entry.follows_thread)
    }

    fn plus(&self, mut right: Self) -> Self {
        if self.is_empty() {
            return right;
        }
        if right.is_empty() {
            return self.clone();
        }
        // The right side often has no other owner, and then the sum reuses its allocation.
        let entries = Arc::make_mut(right.0.get_or_insert_default());
        let mut front = 0;
        for entry in self.entries() {
            if entries.iter().all(|other| other.key != entry.key) {
                let place = if entry.folds_last {
                    entries.len()
                } else {
                    front
                };
                entries.insert(place, entry.clone());
                front += usize::from(!entry.folds_last);
            }
        }
        right
    }
}

impl<E: Element> From<E> for CoroutineContext {
    fn from(element: E) -> Self {
        Self::of(smallvec![ContextEntry {
            key: TypeId::of::<E::Key>(),
            folds_last: E::FOLDS_LAST,
            follows_thread: E::FOLLOWS_THREAD,
            element: Arc::new(element),
        }])
    }
}

impl From<&CoroutineContext> for CoroutineContext {
    fn from(context: &CoroutineContext) -> Self {
        context.clone()
    }
}

impl<Right: Into<CoroutineContext>> Add<Right> for &CoroutineContext {
    type Output = CoroutineContext;

    fn add(self, right: Right) -> CoroutineContext {
        self.plus(right.into())
    }
}

impl<Right: Into<CoroutineContext>> Add<Right> for CoroutineContext {
    type Output = Self;

    fn add(self, right: Right) -> Self {
        &self + right
    }
}

impl PartialEq for CoroutineContext {
    fn eq(&self, other: &Self) -> bool {
        let in_other = |entry: &ContextEntry| {
            (other.find(entry.key)).is_some_and(|found| entry.element.equals(&*found.element))
        };
        self.entries().len() == other.entries().len() && self.entries().iter().all(in_other)
    }
}

impl fmt::Debug for CoroutineContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
