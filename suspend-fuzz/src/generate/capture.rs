//! The body of a closure or an `async` block, and what it captures.

use std::mem;

use super::pattern::{Cover, Scrutinee};
use super::place::{DEREF, Place, overlap};
use super::suspension::Suspensions;
use super::{Body, Generator};
use crate::tree::Node;
use crate::ty::{Access, Ty};

/// A place that a closure's body uses, and how.
pub type Use = (Place, Access);

/// Which kind of closure to write.
#[derive(Clone, Copy, PartialEq)]
pub enum ClosureKind {
    Plain,
    Suspending,
    /// A suspending closure that is called once, before anything can panic. It may own several
    /// values that log their drop, which it first moves into locals to give them an order.
    CalledAtOnce,
}

pub struct Closure {
    kind: ClosureKind,
    /// Whether it is written with `move`.
    pub moves: bool,
    parameter: String,
    /// The result type with its arrow, or nothing.
    result: String,
    pub body: Node,
    /// What the body does to the places outside it.
    pub uses: Vec<Use>,
    /// What a call does to the closure.
    pub call: Access,
    /// Whether it captures something that needs dropping.
    pub owns: bool,
}

impl Closure {
    pub fn keyword(&self) -> &'static str {
        if self.moves { "move " } else { "" }
    }

    /// The closure expression, with `annotation` after its parameter.
    pub fn node(self, annotation: &str) -> Node {
        let (keyword, parameter, result) = (self.keyword(), &self.parameter, &self.result);
        let closure = format!("{keyword}|{parameter}{annotation}|{result} $e");
        match self.kind {
            ClosureKind::Plain => Node::new(closure, [self.body]),
            _ => Node::new(format!("suspending!({closure})"), [self.body]),
        }
    }
}

impl Generator<'_> {
    pub fn note_capture(&mut self, place: &Place, access: Access) {
        if self.at.body.is_closure {
            self.at.captures.push((place.clone(), access));
        }
    }

    /// Writes a body, and then captures what it used. The closure's loans are left held.
    pub fn closure(
        &mut self,
        kind: ClosureKind,
        parameter: Option<&Ty>,
        result: &Ty,
    ) -> Option<Closure> {
        let mut closure = self.closure_body(kind, parameter, result)?;
        if kind != ClosureKind::Plain {
            self.use_whole_variables(&mut closure)?;
        }
        let captured = self.captured_places(closure.uses.clone())?;
        let is_owned = |(_, access): &&Use| closure.moves || *access == Access::Move;
        let owned: Vec<_> = captured.iter().filter(is_owned).map(|it| &it.0).collect();
        closure.owns = owned.iter().any(|place| !place.ty.is_copy());

        let logged: Vec<_> = owned.into_iter().filter(|it| it.ty.logs_drop()).collect();
        if !drops_in_known_order(&logged, &closure.uses) {
            let can_rebind = |place: &&Place| place.path.is_empty() && place.text != "self";
            (kind == ClosureKind::CalledAtOnce && logged.iter().all(can_rebind)).then_some(())?;
            let rebind = |place: &&Place| format!("let mut {0} = {0};\n", place.text);
            let lets: String = logged.iter().map(rebind).collect();
            closure.body = Node::new(format!("{{\n{lets}$e\n}}"), [closure.body]);
            closure.call = Access::Move;
        }

        for (mut place, access) in captured {
            if closure.moves || access == Access::Move {
                self.access(&place, place.by_value())?;
            } else {
                // Writing through a `&mut` does not need the variable to be `mut`.
                place.writable = true;
                self.borrow(&place, access)?;
            }
        }
        Some(closure)
    }

    /// `suspending!` owns only whole variables. With `move` it takes all of each, so the plain twin
    /// is made to as well. Without, it cannot move a part of one.
    fn use_whole_variables(&self, closure: &mut Closure) -> Option<()> {
        let is_part = |place: &Place| !place.path.is_empty();
        if !closure.moves {
            let moves_part = |(place, access): &Use| *access == Access::Move && is_part(place);
            return (!closure.uses.iter().any(moves_part)).then_some(());
        }
        let is_used = |whole: &Place| {
            closure
                .uses
                .iter()
                .any(|it| it.0.variable == whole.variable)
        };
        let mut wholes = self.places();
        wholes.retain(|place| !is_part(place) && is_used(place));
        let is_covered = |(used, _): &Use| wholes.iter().any(|it| it.variable == used.variable);
        closure.uses.iter().all(is_covered).then_some(())?;
        let mention = |place: &Place| format!("let _ = &{};\n", place.text);
        let mentions: String = wholes.iter().map(mention).collect();
        closure.body = Node::new(format!("{{\n{mentions}$e\n}}"), [closure.body.clone()]);
        closure
            .uses
            .extend(wholes.into_iter().map(|place| (place, Access::Read)));
        Some(())
    }

    /// Writes a closure, and leaves the state outside it as it was.
    fn closure_body(
        &mut self,
        kind: ClosureKind,
        parameter: Option<&Ty>,
        result: &Ty,
    ) -> Option<Closure> {
        let outside = self.at.flow.clone();
        let scope = outside.mark();
        let names_result = kind != ClosureKind::Plain && (result.is_enum() || self.chance(30));
        let inner = Body {
            returns: names_result.then(|| result.clone()),
            suspensions: match kind {
                ClosureKind::Plain => Suspensions::Forbidden,
                _ => self.allowance(self.at.fuel),
            },
            is_closure: true,
            in_plain_code: self.at.body.in_plain_code || kind == ClosureKind::Plain,
        };
        let body_outside = mem::replace(&mut self.at.body, inner);
        let targets = mem::take(&mut self.at.targets);
        let captures = mem::take(&mut self.at.captures);

        let parameter = match parameter {
            Some(ty) => self.pattern(&Scrutinee::fresh(ty), Cover::All)?,
            None => String::new(),
        };
        let body = self.typed(result, |this| {
            this.block_with(result, |this| {
                let mut parts = this.statements(1)?;
                if kind != ClosureKind::Plain {
                    parts.extend(this.pause_and_use(|place| place.variable < scope.variables));
                }
                parts.push(this.expr(result)?);
                Some(parts)
            })
        })?;
        self.at.flow.close(scope, result)?;

        (self.at.flow, self.at.targets, self.at.body) = (outside, targets, body_outside);
        let mut uses = mem::replace(&mut self.at.captures, captures);
        uses.retain(|(place, _)| place.variable < scope.variables);
        let strongest = uses.iter().map(|(_, access)| *access).max();
        Some(Closure {
            kind,
            moves: self.chance(40),
            parameter,
            result: match names_result {
                true => format!(" -> {result}"),
                false => String::new(),
            },
            body,
            uses,
            call: strongest.unwrap_or(Access::Read),
            owns: false,
        })
    }

    /// Disjoint places that cover `uses`, each cut short of any dereference.
    fn captured_places(&self, uses: Vec<Use>) -> Option<Vec<Use>> {
        let places = self.places();
        let mut captured = Vec::new();
        for (used, access) in uses {
            let covers = |place: &&Place| {
                place.variable == used.variable
                    && used.path.starts_with(&place.path)
                    && !place.path.contains(&DEREF)
            };
            captured.push((
                places
                    .iter()
                    .filter(covers)
                    .max_by_key(|place| place.path.len())?
                    .clone(),
                access,
            ));
        }
        captured.sort_by_key(|(place, _)| place.path.len());
        let mut disjoint: Vec<Use> = Vec::new();
        for (place, access) in captured {
            let encloses = |outer: &Place| {
                outer.variable == place.variable && overlap(&outer.path, &place.path)
            };
            match disjoint.iter_mut().find(|(outer, _)| encloses(outer)) {
                Some((_, strongest)) => *strongest = access.max(*strongest),
                None => disjoint.push((place, access)),
            }
        }
        Some(disjoint)
    }
}

/// Rust does not specify the order in which a closure drops its captures, so at most one may log
/// its drop. Each place in `logged` may stand for several captures, one for each part in `uses`.
fn drops_in_known_order(logged: &[&Place], uses: &[Use]) -> bool {
    let [whole] = logged else {
        return logged.is_empty();
    };
    let mut parts = uses.iter().map(|(place, _)| place).filter(|place| {
        place.variable == whole.variable
            && place.path.starts_with(&whole.path)
            && place
                .path
                .get(whole.path.len())
                .is_some_and(|step| *step != DEREF)
            && (place.ty.logs_drop() || place.path.contains(&DEREF))
    });
    let first = parts.next();
    parts.all(|part| first.is_some_and(|first| first.path == part.path))
}
