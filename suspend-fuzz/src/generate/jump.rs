//! `break`, `continue`, `return` and `?`.

use super::Generator;
use super::branch::Join;
use super::flow::{Flow, Mark};
use crate::tree::{Node, Role};
use crate::ty::Ty;

/// A loop or a labelled block.
#[derive(Clone)]
pub struct Target {
    label: String,
    label_used: bool,
    scope: Mark,
    /// The type that `break` gives it.
    ty: Ty,
    /// For a loop, the state that the next round relies on.
    entry: Option<Flow>,
    /// This is the body of a loop, past the test that ends it. Only here is `continue` safe.
    pub in_body: bool,
    pub breaks: Join,
}

impl Target {
    /// What goes before the loop or the block.
    pub fn prefix(&self) -> String {
        if self.label_used {
            format!("{}: ", self.label)
        } else {
            String::new()
        }
    }
}

impl Generator<'_> {
    pub fn push_target(&mut self, ty: &Ty, entry: Option<Flow>) {
        let label = format!("'l{}", self.number());
        self.at.targets.push(Target {
            label,
            label_used: false,
            scope: self.at.flow.mark(),
            ty: ty.clone(),
            in_body: false,
            entry,
            breaks: Join::default(),
        });
    }

    pub fn labelled_block(&mut self, ty: &Ty) -> Option<Node> {
        ty.is_data().then_some(())?;
        self.push_target(ty, None);
        let index = self.at.targets.len() - 1;
        let block = self.block_with(ty, |this| {
            let mut parts = this.statements(0)?;
            parts.push(this.statement_with(|this| this.exit_if(|this| this.break_block(index)))?);
            parts.extend(this.statements(0)?);
            parts.extend(if *ty == Ty::Unit {
                None
            } else {
                Some(this.expr(ty)?)
            });
            Some(parts)
        })?;
        let target = self.at.targets.pop()?;
        self.at.flow.merge(target.breaks.0.as_ref()?);
        Some(Node::new(target.prefix() + "$e", [block]))
    }

    /// `if condition { .. }`, where `exit` writes a block that jumps away.
    pub fn exit_if(&mut self, exit: impl FnOnce(&mut Self) -> Option<Node>) -> Option<Node> {
        let condition = self.condition()?;
        Some(Node::new("if $c $e", [condition, exit(self)?]))
    }

    /// A block that ends in a jump. The state afterwards is that of the path that skips it.
    pub fn exit_block(&mut self) -> Option<Node> {
        if self.at.targets.is_empty() || self.chance(15) {
            return self.diverge(0, Self::return_value);
        }
        let index = self.rng.usize(..self.at.targets.len());
        if !self.at.targets[index].in_body || self.chance(50) {
            return self.break_block(index);
        }
        self.diverge(self.at.floor, |this| {
            this.at
                .flow
                .can_repeat(this.at.targets[index].entry.as_ref()?)
                .then_some(())?;
            Some(Node::text(format!("continue{}", this.label(index))))
        })
    }

    /// A block that ends in a `break` to the target at `index`.
    pub fn break_block(&mut self, index: usize) -> Option<Node> {
        let outer_loop = self.at.targets[..index]
            .iter()
            .rfind(|target| target.entry.is_some());
        self.diverge(
            outer_loop.map_or(0, |target| target.scope.variables),
            |this| {
                let Target { ty, scope, .. } = this.at.targets[index].clone();
                let jump = format!("break{}", this.label(index));
                let node = if ty == Ty::Unit {
                    Node::text(jump)
                } else {
                    Node::new(jump + " $s", [this.expr(&ty)?])
                };
                let mut flow = this.at.flow.outside(scope);
                flow.drop_temporaries(scope);
                this.at.targets[index].breaks.add(flow);
                Some(node)
            },
        )
    }

    fn diverge(
        &mut self,
        floor: usize,
        jump: impl FnOnce(&mut Self) -> Option<Node>,
    ) -> Option<Node> {
        let skipped = self.at.flow.clone();
        let mut parts = self.above(floor, |this| {
            let mut parts = if this.chance(50) {
                this.statements(0)?
            } else {
                Vec::new()
            };
            parts.push(jump(this)?);
            Some(parts)
        })?;
        self.at.flow = skipped;
        let jump = parts.pop()?;
        parts.push(Node::new("$e;", [jump]).with_role(Role::Statement));
        Some(Node::new("{\n$e\n}", [Node::join(parts, "\n")]))
    }

    /// The label for a jump to the target at `index`, if it needs one.
    fn label(&mut self, index: usize) -> String {
        let innermost = index + 1 == self.at.targets.len();
        if innermost && self.at.targets[index].in_body && self.chance(80) {
            return String::new();
        }
        self.at.targets[index].label_used = true;
        format!(" {}", self.at.targets[index].label)
    }

    fn return_value(&mut self) -> Option<Node> {
        let ty = self.at.body.returns.clone()?;
        if ty == Ty::Unit {
            return Some(Node::text("return"));
        }
        let start = self.at.flow.mark();
        let value = self.expr(&ty)?;
        (!ty.borrows() || self.at.flow.may_escape(start, Mark::default())).then_some(())?;
        Some(Node::new("return $e", [value]))
    }

    pub fn question_mark(&mut self, ty: &Ty) -> Option<Node> {
        ty.is_data().then_some(())?;
        let (carrier, likely) = match self.at.body.returns.clone()? {
            Ty::Option(_) => (ty.inside(Ty::Option), "check($e).ok()?"),
            Ty::Result(..) if self.suspends_here(50) => {
                return Some(Node::new("slow_check($e).suspend?", [self.expr(ty)?]));
            }
            Ty::Result(..) => (ty.fallible(), "check($e)?"),
            _ => return None,
        };
        Some(match self.chance(50) {
            true => Node::new(likely, [self.expr(ty)?]),
            false => Node::new("$o?", [self.expr(&carrier)?]),
        })
    }
}
