//! The coroutines that a thread may end under, and what becomes of them if it does.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::home::Here;
use super::{Coroutine, CoroutineRef, Current, Resumption, state};
use crate::failure::contain;

/// A cleanup may suspend this often without any coroutine ending, before the thread gives up.
const PATIENCE: usize = 64;

/// The residents of a thread that it does not wait for. None is counted: each is here until its end.
#[derive(Default)]
pub(super) struct Strays(RefCell<BTreeSet<NonNull<Coroutine>>>);

// SAFETY: the pointers are followed only through `Here`, and dropping the set does not follow them.
unsafe impl Send for Strays {}

impl Strays {
    #[cold]
    pub fn insert(&self, coroutine: Current<'_>) {
        self.0.borrow_mut().insert(coroutine.0);
    }

    #[cold]
    pub fn remove(&self, coroutine: Current<'_>) {
        self.0.borrow_mut().remove(&coroutine.0);
    }

    /// Has the wait of each fail, so that it drops its locals and ends. That does not happen to one
    /// whose resumption is kept elsewhere, or that lends to code on another thread.
    pub fn evict(&self, here: Here) {
        let mut patience = PATIENCE;
        while let residents @ 1.. = here.residents()
            && patience > 0
        {
            self.mark(here);
            here.collect_mail();
            for _ in 0..here.ready_count() {
                contain(|| _ = here.pop().map(Resumption::run));
            }
            patience = if here.residents() < residents {
                PATIENCE
            } else {
                patience - 1
            };
        }
    }

    /// It runs no coroutine, so none joins or leaves the set meanwhile.
    fn mark(&self, here: Here) {
        for &stray in self.0.borrow().iter() {
            // SAFETY: a coroutine that has not ended is alive, and this reference is not dropped.
            let stray = ManuallyDrop::new(unsafe { CoroutineRef::from_raw(stray) });
            stray.state.set(state::ORPHANED);
            if let Some(resumption) = stray.unpark() {
                here.push_quietly(resumption);
            }
        }
    }
}
