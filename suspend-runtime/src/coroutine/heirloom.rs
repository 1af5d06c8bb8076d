//! Passing a context from one child to the next, without counting it down and up again.

use std::cell::{Cell, RefCell};

use super::home::Here;
use super::{Coroutine, CoroutineId};
use crate::CoroutineContext;

const MOST_KEPT: usize = 4096;

/// Clones of the context of one resident, which that outlives. So no element is dropped later for
/// being here, and none is dropped from here.
#[derive(Default)]
pub(super) struct Heirloom {
    owner: Cell<Option<CoroutineId>>,
    /// The address of the context, which is zero without an owner.
    context: Cell<usize>,
    clones: RefCell<Vec<CoroutineContext>>,
}

impl Heirloom {
    #[inline]
    fn holds(&self, context: &CoroutineContext) -> bool {
        self.context.get() == context.address()
    }

    #[cold]
    fn change_to(&self, owner: Option<&Coroutine>) {
        self.clones.borrow_mut().clear();
        self.owner.set(owner.map(Coroutine::id));
        self.context
            .set(owner.map_or(0, |owner| owner.context.address()));
    }

    /// Called when a resident ends.
    #[inline]
    pub fn disown(&self, resident: &Coroutine) {
        if self.owner.get() == Some(resident.id()) {
            self.change_to(None);
        }
    }
}

impl Coroutine {
    /// A clone of the context, for a child.
    #[cfg(feature = "jobs")]
    #[inline]
    pub fn bequeath_context(&self) -> CoroutineContext {
        if self.home.is_here() {
            let here = Here::get();
            let heirloom = here.heirloom();
            if !heirloom.holds(&self.context) {
                heirloom.change_to(Some(self));
            } else if let Some(context) = heirloom.clones.borrow_mut().pop() {
                return context;
            }
        }
        self.context.clone()
    }
}

/// Drops a context that may have been bequeathed, or keeps it for the next child.
#[inline]
pub(crate) fn hand_back(context: CoroutineContext) {
    if !context.is_empty()
        && let Some(here) = Here::if_any()
        && here.heirloom().holds(&context)
        && let mut clones = here.heirloom().clones.borrow_mut()
        && clones.len() < MOST_KEPT
    {
        clones.push(context);
    }
}
