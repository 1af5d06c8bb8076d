//! A small, cautious borrow checker, run as the code is written.
//!
//! An expression leaves the loans that its value holds on the `held` stack, where they forbid
//! conflicting accesses until the value is consumed or a variable takes them over. An access that
//! conflicts with a variable's loan retires that variable, which is how non-lexical lifetimes look
//! to someone writing forwards. A method returns `None` where rustc might object.

use super::place::{Path, Place, overlap};
use crate::ty::{Access, Ty};

/// What a loan points into.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Variable(usize),
    /// A temporary that ends with the statement.
    Temporary,
    /// A temporary that ends with the variable of this index.
    Extended(usize),
}

#[derive(Clone, PartialEq)]
pub struct Loan {
    pub owner: Owner,
    path: Path,
    unique: bool,
    /// It passes through a reference, so it may outlive its owner.
    indirect: bool,
    /// A temporary with a destructor may hold it, until the end of the statement.
    lingers: bool,
}

impl Loan {
    pub fn of(place: &Place, access: Access) -> Self {
        Self {
            owner: Owner::Variable(place.variable),
            path: place.path.clone(),
            unique: access != Access::Read,
            indirect: place.indirect,
            lingers: false,
        }
    }

    /// A shared loan of the whole of `owner`.
    pub fn of_whole(owner: Owner) -> Self {
        Self {
            owner,
            path: Path::new(),
            unique: false,
            indirect: false,
            lingers: false,
        }
    }

    fn forbids(&self, place: &Place, access: Access) -> bool {
        self.owner == Owner::Variable(place.variable)
            && overlap(&self.path, &place.path)
            && (self.unique || access != Access::Read)
    }

    fn is_inside(&self, scope: Mark) -> bool {
        matches!(self.owner, Owner::Variable(at) | Owner::Extended(at) if at >= scope.variables)
    }

    fn dangles_outside(&self, scope: Mark) -> bool {
        self.is_inside(scope) && !self.indirect
    }
}

#[derive(Clone, PartialEq)]
pub struct Variable {
    pub name: String,
    pub ty: Ty,
    pub mutable: bool,
    pub loans: Vec<Loan>,
    /// The parts that may be uninitialised.
    moved: Vec<Path>,
}

impl Variable {
    pub fn new(name: String, ty: Ty, mutable: bool, loans: Vec<Loan>) -> Self {
        Self {
            name,
            ty,
            mutable,
            loans,
            moved: Vec::new(),
        }
    }

    /// Makes it unusable until it is assigned.
    pub fn retire(&mut self) {
        self.moved = vec![Path::new()];
        self.loans.clear();
    }
}

/// The heights of the two stacks of a [`Flow`], where a scope or an expression begins.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub variables: usize,
    held: usize,
}

/// What is initialised and what is borrowed, at one point of the function.
#[derive(Clone, Default)]
pub struct Flow {
    pub variables: Vec<Variable>,
    pub held: Vec<Loan>,
}

impl Flow {
    pub fn mark(&self) -> Mark {
        Mark {
            variables: self.variables.len(),
            held: self.held.len(),
        }
    }

    pub fn is_initialised(&self, place: &Place) -> bool {
        let moved = &self.variables[place.variable].moved;
        !moved.iter().any(|path| overlap(path, &place.path))
    }

    pub fn permits(&self, place: &Place, access: Access) -> bool {
        let allowed = match access {
            Access::Read => true,
            Access::Write => place.writable,
            Access::Move => place.movable,
        };
        allowed && self.is_initialised(place) && self.is_free(place, access)
    }

    /// Whether no loan that has to go on forbids the access.
    fn is_free(&self, place: &Place, access: Access) -> bool {
        let lasting = self
            .variables
            .iter()
            .filter(|other| other.ty.borrows_until_dropped());
        let mut loans = lasting.flat_map(|other| &other.loans).chain(&self.held);
        !loans.any(|loan| loan.forbids(place, access))
    }

    fn retire_borrowers(&mut self, ended: impl Fn(&Loan) -> bool) {
        for variable in &mut self.variables {
            if variable.loans.iter().any(&ended) {
                variable.retire();
            }
        }
    }

    /// Uses a place. The loans of its variable are then held.
    pub fn access(&mut self, place: &Place, access: Access) -> Option<()> {
        self.permits(place, access).then_some(())?;
        self.retire_borrowers(|loan| loan.forbids(place, access));
        let variable = &mut self.variables[place.variable];
        self.held.extend(variable.loans.iter().cloned());
        match access {
            Access::Move if place.path.is_empty() => variable.retire(),
            Access::Move => variable.moved.push(place.path.clone()),
            Access::Read | Access::Write => {}
        }
        Some(())
    }

    /// Gives a place a value, whether or not it has one.
    pub fn assign(&mut self, place: &Place) -> Option<()> {
        let encloses = |path: &Path| path.len() < place.path.len() && place.path.starts_with(path);
        let orphaned = self.variables[place.variable].moved.iter().any(encloses);
        (place.writable && !orphaned && self.is_free(place, Access::Write)).then_some(())?;
        self.retire_borrowers(|loan| loan.forbids(place, Access::Write));
        self.variables[place.variable]
            .moved
            .retain(|path| !path.starts_with(&place.path));
        Some(())
    }

    /// The loans taken since `mark`, as a variable would hold them.
    pub fn loans_since(&self, mark: Mark) -> Vec<Loan> {
        let settled = |loan: &Loan| Loan {
            lingers: false,
            ..loan.clone()
        };
        self.held[mark.held..].iter().map(settled).collect()
    }

    /// Makes the loans taken since `mark` last until the end of the statement.
    pub fn prolong(&mut self, mark: Mark) {
        self.held[mark.held..]
            .iter_mut()
            .for_each(|loan| loan.lingers = true);
    }

    /// Ends the loans of values that have been consumed since `mark`.
    pub fn release(&mut self, mark: Mark) {
        let recent = self.held.split_off(mark.held);
        self.held
            .extend(recent.into_iter().filter(|loan| loan.lingers));
    }

    /// Ends every loan taken since `mark`.
    pub fn drop_temporaries(&mut self, mark: Mark) {
        self.held.truncate(mark.held);
    }

    /// Whether a value that holds the loans taken since `value` is valid outside `scope`.
    pub fn may_escape(&self, value: Mark, scope: Mark) -> bool {
        let dangles = |loan: &Loan| loan.owner == Owner::Temporary || loan.dangles_outside(scope);
        !self.held[value.held..].iter().any(dangles)
    }

    /// Ends a scope that yields a value of type `ty`.
    pub fn close(&mut self, scope: Mark, ty: &Ty) -> Option<()> {
        let dangles = self.held.iter().any(|loan| loan.dangles_outside(scope));
        (!dangles && (!ty.borrows() || self.may_escape(scope, scope))).then_some(())?;
        *self = self.outside(scope);
        Some(())
    }

    /// The state after a jump out of `scope`.
    pub fn outside(&self, scope: Mark) -> Flow {
        let mut flow = self.clone();
        flow.variables.truncate(scope.variables);
        flow.retire_borrowers(|loan| loan.dangles_outside(scope));
        let lists = flow
            .variables
            .iter_mut()
            .map(|variable| &mut variable.loans);
        for loans in lists.chain([&mut flow.held]) {
            loans.retain(|loan| !loan.is_inside(scope));
        }
        flow
    }

    /// Accounts for another path that reaches this point.
    pub fn merge(&mut self, other: &Flow) {
        for (ours, theirs) in self.variables.iter_mut().zip(&other.variables) {
            unite(&mut ours.moved, &theirs.moved);
            unite(&mut ours.loans, &theirs.loans);
        }
        let shared = self
            .held
            .iter()
            .zip(&other.held)
            .take_while(|(a, b)| a == b)
            .count();
        self.held.extend_from_slice(&other.held[shared..]);
    }

    /// Whether code written for the state `entry` is also right in this one, as a loop needs.
    pub fn can_repeat(&self, entry: &Flow) -> bool {
        let here = self.outside(entry.mark());
        here.variables
            .iter()
            .zip(&entry.variables)
            .all(|(now, then)| {
                let was_moved = |path: &Path| then.moved.iter().any(|old| path.starts_with(old));
                now.moved.iter().all(was_moved)
                    && now.loans.iter().all(|loan| then.loans.contains(loan))
            })
    }
}

fn unite<T: Clone + PartialEq>(ours: &mut Vec<T>, theirs: &[T]) {
    for item in theirs {
        if !ours.contains(item) {
            ours.push(item.clone());
        }
    }
}
