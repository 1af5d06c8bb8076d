//! The children of a job, linked through their own nodes.
//!
//! A [`Member`] is an uncounted pointer, so the ring must keep no copy of one that has been removed.

use std::cell::Cell;

use super::Job;
use super::node::Member;
use crate::flag;

/// A member's neighbours in the ring.
pub(super) struct Links {
    previous: Cell<Member>,
    next: Cell<Member>,
}

impl Links {
    /// `placeholder` is never visited: joining a ring replaces it.
    #[inline]
    pub fn new(placeholder: Member) -> Self {
        Self {
            previous: Cell::new(placeholder),
            next: Cell::new(placeholder),
        }
    }
}

/// A ring of jobs in the order in which they were attached.
#[derive(Default)]
pub(super) struct Children {
    first: Option<Member>,
    /// The first and the last of the children that a cancellation has yet to reach.
    unvisited: Option<(Member, Member)>,
}

impl Children {
    pub const NONE: Self = Self {
        first: None,
        unvisited: None,
    };

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    #[inline]
    pub fn push(&mut self, this: Member) {
        let first = *self.first.get_or_insert(this);
        this.visit(|_, links| {
            links.previous.set(this);
            let last = first.visit(|_, first| first.previous.replace(this));
            links.previous.set(last);
            links.next.set(first);
            last.visit(|_, last| last.next.set(this));
        });
    }

    #[inline]
    pub fn remove(&mut self, this: Member) {
        let (previous, next) = this.visit(|_, links| (links.previous.get(), links.next.get()));
        if self.first == Some(this) {
            self.first = (next != this).then_some(next);
        }
        self.unvisited = match self.unvisited {
            Some((from, to)) if from == this => (to != this).then_some((next, to)),
            Some((from, to)) if to == this => Some((from, previous)),
            range => range,
        };
        previous.visit(|_, links| links.next.set(next));
        next.visit(|_, links| links.previous.set(previous));
    }

    pub fn for_each(&self, mut visit: impl FnMut(&Job)) {
        let mut cursor = self.first;
        while let Some(child) = cursor {
            let next = child.visit(|child, links| (visit(child), links.next.get()).1);
            cursor = Some(next).filter(|next| Some(*next) != self.first);
        }
    }

    /// Has `visit_some` go through the present children. The lock may be released between its calls.
    pub fn begin_visit(&mut self) {
        self.unvisited = (self.first).map(|first| (first, first.visit(|_, it| it.previous.get())));
    }

    /// Visits up to `count` more children. Returns whether any is left.
    #[inline]
    pub fn visit_some(&mut self, count: usize, mut visit: impl FnMut(&Job)) -> bool {
        for _ in 0..count {
            let Some((child, last)) = self.unvisited else {
                break;
            };
            let next = child.visit(|child, links| (visit(child), links.next.get()).1);
            self.unvisited = (child != last).then_some((next, last));
        }
        self.unvisited.is_some()
    }

    /// Whether every child is a lazy job that has not started, or the tether of one. The ring is rotated to the
    /// first child that is not, so that asking again is cheap.
    #[inline]
    pub fn are_all_lazy(&mut self) -> bool {
        let start = self.first;
        while let Some(child) = self.first {
            let next = child
                .visit(|child, links| child.tethered().has(flag::LAZY).then(|| links.next.get()));
            let Some(next) = next else { return false };
            self.first = Some(next);
            if self.first == start {
                break;
            }
        }
        true
    }
}
