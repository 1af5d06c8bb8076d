//! Where suspensions may be written, and how many.
//!
//! A body full of suspensions keeps nearly every local in its frame, which hides mistakes about
//! which locals belong there. So some cases are sparse: each body has one or two suspensions.

use super::Generator;

/// The suspensions that the body being written may still have.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Suspensions {
    /// The body is that of a plain function or closure.
    #[default]
    Forbidden,
    Unlimited,
    /// At most `left` more. One in `spacing` of the chances to write one is taken.
    Few {
        left: u32,
        spacing: u32,
    },
}

impl Generator<'_> {
    /// The allowance of a suspending body with about `size` statements and compound expressions.
    pub fn allowance(&mut self, size: i32) -> Suspensions {
        if !self.sparse {
            return Suspensions::Unlimited;
        }
        Suspensions::Few {
            left: self.rng.u32(1..=2),
            spacing: size.max(2).unsigned_abs(),
        }
    }

    /// Whether to write a suspension here. If so, it is counted against the allowance.
    pub fn claim_suspension(&mut self) -> bool {
        let passed_over = match self.at.body.suspensions {
            Suspensions::Few { spacing, .. } => self.rng.u32(..spacing) > 0,
            _ => false,
        };
        !passed_over && self.claim_any_suspension()
    }

    /// As [`claim_suspension`](Self::claim_suspension), but takes every chance that is allowed.
    pub fn claim_any_suspension(&mut self) -> bool {
        match &mut self.at.body.suspensions {
            Suspensions::Forbidden | Suspensions::Few { left: 0, .. } => false,
            Suspensions::Unlimited => true,
            Suspensions::Few { left, .. } => {
                *left -= 1;
                true
            }
        }
    }

    pub fn suspends_here(&mut self, percent: u32) -> bool {
        self.chance(percent) && self.claim_suspension()
    }

    /// One of `calls`, whose text `template` gives. It has a marker only if that is allowed.
    pub fn pick_call<T: Clone>(
        &mut self,
        mut calls: Vec<T>,
        template: fn(&T) -> &str,
    ) -> Option<T> {
        let suspends = |call: &T| template(call).contains(".suspend");
        let call = self.rng.choice(&calls)?.clone();
        if !suspends(&call) || self.claim_suspension() {
            return Some(call);
        }
        calls.retain(|call| !suspends(call));
        self.rng.choice(calls)
    }
}
