//! Whole functions, and the case that holds them.

use std::mem;
use std::sync::Arc;

use super::call::Signature;
use super::flow::{Flow, Mark, Variable};
use super::pattern::{Cover, Scrutinee};
use super::suspension::Suspensions;
use super::{Body, Generator, item_nodes};
use crate::tree::{Node, Role};
use crate::ty::{Access, Ty};

impl Generator<'_> {
    pub fn case(&mut self) -> Option<Node> {
        let mut items = Vec::new();
        let mut size = self.grammar.size;
        if self.chance(30) {
            let (callee, item) = self.function("callee", None, size / 4)?;
            size -= size / 4;
            items.push(item.with_role(Role::Optional));
            self.callee = Some(callee);
        }
        let receiver = self
            .chance(20)
            .then(|| self.pick(&[Access::Read, Access::Write, Access::Move]));
        let (subject, item) = self.function("subject", receiver, size)?;
        let text = item.to_string();
        let signs = [".suspend", ".await", "suspending!"];
        signs.iter().any(|sign| text.contains(sign)).then_some(())?;
        items.push(item);

        // The arguments are as plain as they can be, and do not suspend.
        (self.at.flow, self.at.fuel, self.at.body) = (Flow::default(), 0, Body::default());
        self.at.generic = false;
        let call = self.call(&subject)?;
        (self.at.mutated == self.grammar.mutate).then_some(())?;
        items.push(Node::new(
            "struct Case;\n\nimpl Entry for Case {\n#[suspend]\nfn enter(&self) {\nshow(&$e);\n}\n}\n\n\
             pub fn run() {\nstart(&Case);\n}",
            [call],
        ));
        let mut definitions = mem::take(&mut self.at.module_items);
        definitions.append(&mut self.at.local_items);
        Some(Node::join(
            [item_nodes(definitions), items].concat(),
            "\n\n",
        ))
    }

    fn function(
        &mut self,
        name: &'static str,
        receiver: Option<Access>,
        size: i32,
    ) -> Option<(Signature, Node)> {
        self.at.generic = self.sometimes("generic", 20);
        let suspends =
            !(self.grammar.allows("suspending-closure") && self.sometimes("plain-function", 10));
        let types: Vec<_> = (0..self.rng.usize(..4))
            .map(|_| self.parameter_type())
            .collect();
        let result = self.result_type(&types);
        // Elision would tie the result to `self`, or find several candidates.
        let references =
            types.iter().filter(|ty| ty.borrows()).count() + usize::from(receiver.is_some());
        let named_lifetime = result.borrows() && references > 1;
        let ampersand = if named_lifetime { "&'a " } else { "&" };
        let spell = |ty: &Ty| ty.to_string().replace('&', ampersand);

        self.at.flow = Flow::default();
        self.at.body = Body {
            returns: Some(result.clone()),
            suspensions: match suspends {
                true => self.allowance(size),
                false => Suspensions::Forbidden,
            },
            is_closure: false,
            in_plain_code: !suspends,
        };
        let receiver_text =
            receiver.map(|access| self.declare_self(access).replace('&', ampersand));
        let mut declarations = Vec::from_iter(receiver_text.map(Node::text));
        let mut parameters = Vec::new();
        for ty in types {
            let pattern = self.parameter_pattern(&ty)?;
            let link = self.number();
            declarations.push(
                Node::text(format!("{pattern}: {}, ", spell(&ty))).with_role(Role::Linked(link)),
            );
            parameters.push((ty, link));
        }

        let link = Role::Linked(self.number());
        let arrow = if result == Ty::Unit {
            String::new()
        } else {
            format!(" -> {}", spell(&result))
        };
        let body = self.body(&result, size, &link)?;
        self.at.flow.close(Mark::default(), &result)?;
        let generics = match (named_lifetime, self.at.generic) {
            (true, true) => "<'a, T: Probe>",
            (true, false) => "<'a>",
            (false, true) => "<T: Probe>",
            (false, false) => "",
        };
        let attribute = if suspends { "#[suspend]\n" } else { "" };
        let parts = [
            Node::join(declarations, ""),
            Node::text(arrow).with_role(link),
            body,
        ];
        let mut item = Node::new(format!("{attribute}fn {name}{generics}($e)$e $e"), parts);
        if receiver.is_some() {
            item = Node::new(
                "struct Host { item: Noisy, pair: Pair }\n\nimpl Host {\n$e\n}",
                [item],
            );
        }
        let mut signature = Signature {
            name: name.to_owned(),
            suspends,
            receiver,
            parameters,
            result,
        };
        if self.at.generic {
            self.instantiate(&mut signature);
        }
        Some((signature, item))
    }

    /// Chooses the type argument that the callers of a generic function give it.
    fn instantiate(&mut self, signature: &mut Signature) {
        let argument = self.pick(&[Ty::Noisy, Ty::Noisy, Ty::Tally, Ty::Pair]);
        let inferred = signature
            .parameters
            .iter()
            .any(|(ty, _)| *ty == Ty::Parameter);
        if !inferred {
            signature.name += &format!("::<{argument}>");
        }
        let parameters = signature.parameters.iter_mut().map(|(ty, _)| ty);
        for ty in parameters.chain([&mut signature.result]) {
            *ty = ty.instantiate(&argument);
        }
    }

    fn parameter_type(&mut self) -> Ty {
        let ty = self.data_type();
        if self.chance(35) {
            ty.reference(self.borrow_kind())
        } else {
            ty
        }
    }

    fn result_type(&mut self, parameters: &[Ty]) -> Ty {
        let value = self.simple_type();
        match (
            self.rng.u32(..10),
            parameters.iter().find(|ty| ty.borrows()),
        ) {
            (0..2, _) => Ty::Unit,
            (2..4, _) => value.fallible(),
            // `?` has to convert the error.
            (4, _) => Ty::Result(Arc::new(value), Arc::new(Ty::Noisy.inside(Ty::Box))),
            (5, _) => value.inside(Ty::Option),
            (6..8, Some(reference)) => reference.clone(),
            _ => value,
        }
    }

    fn declare_self(&mut self, access: Access) -> &'static str {
        let mutable = access == Access::Move && self.chance(60);
        let (text, ty) = match access {
            Access::Read => ("&self, ", Ty::Host.reference(access)),
            Access::Write => ("&mut self, ", Ty::Host.reference(access)),
            Access::Move => (if mutable { "mut self, " } else { "self, " }, Ty::Host),
        };
        self.at
            .flow
            .variables
            .push(Variable::new("self".to_owned(), ty, mutable, Vec::new()));
        text
    }

    fn parameter_pattern(&mut self, ty: &Ty) -> Option<String> {
        // Parameters may not shadow each other, so the pattern is written with none in sight.
        let earlier = mem::take(&mut self.at.flow.variables);
        let value = Scrutinee::fresh(ty);
        let pattern = if self.chance(35) {
            self.pattern(&value, Cover::All)
        } else {
            self.name_pattern(&value)
        };
        let added = mem::replace(&mut self.at.flow.variables, earlier);
        let variables = &mut self.at.flow.variables;
        added
            .iter()
            .all(|new| variables.iter().all(|old| old.name != new.name))
            .then_some(())?;
        variables.extend(added);
        pattern
    }

    /// Declares locals until there are enough that have not been moved for a statement to use.
    fn restock(&mut self) -> Option<Vec<Node>> {
        let mut statements = Vec::new();
        loop {
            let mut usable = self.places();
            usable.retain(|place| self.at.flow.permits(place, Access::Move));
            let ty = if usable.iter().filter(|place| place.ty == Ty::Noisy).count() < 2 {
                self.pick(&[Ty::Noisy, Ty::Noisy, Ty::Pair, Ty::Pair.inside(Ty::Box)])
            } else if usable
                .iter()
                .all(|place| matches!(place.ty, Ty::Noisy | Ty::Int | Ty::Pair))
            {
                self.data_type()
            } else {
                return Some(statements);
            };
            self.at.fuel = 0;
            let floor = self.at.flow.variables.len();
            statements.push(self.above(floor, |this| {
                this.statement_with(|this| this.let_name(&ty, Self::value))
            })?);
            (statements.len() < 8).then_some(())?;
        }
    }

    /// Statements that share `size` between them, some last uses, and the tail.
    fn body(&mut self, result: &Ty, size: i32, tail_link: &Role) -> Option<Node> {
        self.block_with(result, |this| {
            let mut parts = Vec::new();
            let mut left = size;
            while left > 0 {
                parts.extend(this.restock()?);
                let share = this.rng.i32(2..=9).min(left);
                this.at.fuel = share;
                parts.push(this.statement()?);
                left -= (share - this.at.fuel).max(1);
            }
            this.at.fuel = 0;
            for last in [Self::pause, Self::use_variable, Self::use_variable] {
                if this.chance(60) {
                    parts.extend(this.attempt(|this| this.statement_with(last)));
                }
            }
            if *result != Ty::Unit || this.chance(30) {
                this.at.fuel = this.rng.i32(0..=3);
                parts.push(this.expr(result)?.with_role(tail_link.clone()));
            }
            let items = item_nodes(mem::take(&mut this.at.local_items));
            Some([items, parts].concat())
        })
    }
}
