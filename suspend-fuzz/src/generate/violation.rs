//! Mutations: statements that break a rule of ownership, put anywhere in a valid function.
//!
//! They are all well typed, because rustc does not check the borrows of a function that is not.
//! Each combines one way to borrow, move or write a place with another, and may suspend in between.

use super::expr::{borrow_operator, referent};
use super::place::Place;
use super::user_macro::{DISCARD, LEND, LEND_MUT, SET};
use super::{Generator, Rule};
use crate::tree::{Node, Role};
use crate::ty::Access::{Move, Read, Write};
use crate::ty::{Access, Ty};

const VIOLATIONS: &[Rule] = &[
    ("", 6, |g, _| g.stale_use()),
    ("", 4, |g, _| g.use_after_move()),
    ("", 2, |g, _| g.move_in_loop()),
    ("", 2, |g, _| g.move_out_of_reference()),
    ("", 8, |g, _| g.conflict()),
    ("", 4, |g, _| g.write_to_immutable()),
    ("", 5, |g, _| g.borrow_outlives_local()),
    ("", 2, |g, _| g.borrow_outlives_temporary()),
    ("", 2, |g, _| g.return_local_borrow()),
    ("", 1, |g, _| g.dropped_before_borrower()),
    ("", 1, |g, _| g.maybe_uninitialised()),
    ("packed", 2, |g, _| g.unaligned_borrow()),
];

/// An expression whose value holds a borrow, and the statement that uses it as the variable `held`.
struct Borrow {
    value: String,
    usage: String,
}

impl Generator<'_> {
    /// Under `--mutate`, now and then the case's one violation, in a block of its own.
    pub fn mutation(&mut self) -> Option<Node> {
        let due = self.grammar.mutate && !self.at.mutated;
        (due && self.rng.i32(0..=self.grammar.size / 2) == 0).then_some(())?;
        // The rest of the function is written as if the violation were not there.
        let (flow, captures) = (self.at.flow.clone(), self.at.captures.len());
        let violation = self.choose(VIOLATIONS, &Ty::Unit)?;
        self.at.captures.truncate(captures);
        (self.at.flow, self.at.mutated) = (flow, true);
        Some(Node::new("{\n$e\n}", [violation]).with_role(Role::Statement))
    }

    /// The statements, some of them with a suspension before them.
    fn spaced(&mut self, statements: impl IntoIterator<Item = String>) -> Option<Node> {
        let mut parts = Vec::new();
        for statement in statements {
            if self.chance(45) && self.claim_any_suspension() {
                parts.push(Node::text("pause().suspend;").with_role(Role::Statement));
            }
            parts.push(Node::text(statement));
        }
        Some(Node::join(parts, "\n"))
    }

    /// The statement that calls the suspending closure `name`, by reference or by value.
    fn call_text(&mut self, name: &str, access: Access) -> String {
        let (how, operator) = match access {
            Move => ("once", ""),
            _ => ("mut", "&mut "),
        };
        match self.claim_any_suspension() {
            true => format!("call_{how}(1, {operator}{name}).suspend;"),
            false => format!("block_{how}(1, {operator}{name});"),
        }
    }

    /// One of the ways to borrow the place `text` until a later statement.
    fn hold(&mut self, text: &str, access: Access) -> Borrow {
        let reference = format!("{}{text}", borrow_operator(access));
        let mut usage = "show(&held);".to_owned();
        let value = if self.sometimes("suspending-closure", 30) {
            let call = self.pick(&[Write, Move]);
            usage = self.call_text("held", call);
            let pause = self.pick(&["", "pause().suspend; "]);
            format!("suspending!(|_: u32| {{ {pause}show(&({reference})); }})")
        } else if self.sometimes("held-closure", 20) {
            usage = "held();".to_owned();
            format!("|| show(&({reference}))")
        } else if self.sometimes("user-macro", 20) {
            let lend = if access == Read { LEND } else { LEND_MUT };
            self.invoke(lend, vec![Node::text(text)]).to_string()
        } else if self.chance(25) && self.claim_any_suspension() {
            format!("echo({reference}).suspend")
        } else {
            self.pick(&[format!("Some({reference})"), reference])
        };
        Borrow { value, usage }
    }

    /// One of the statements that make `access` to the place `text`, which has the type `ty`.
    fn touch(&mut self, text: &str, ty: &Ty, access: Access) -> String {
        let by_macro = self.sometimes("user-macro", 20);
        let (place, literal) = (Node::text(text), Node::text(ty.literal(self.number())));
        let action = match access {
            Read => format!("show(&{text})"),
            Write if by_macro => self.invoke(SET, vec![place, literal]).to_string(),
            Write if self.chance(50) => format!("{text} = {literal}"),
            Write => format!("show(&&mut {text})"),
            Move if by_macro => self.invoke(DISCARD, vec![place]).to_string(),
            Move if self.chance(30) && self.claim_any_suspension() => {
                return format!("consume({text}).suspend;");
            }
            Move => format!("drop({text})"),
        };
        if self.sometimes("suspending-closure", 20) {
            let closure = format!("suspending!(|_: u32| {{ pause().suspend; {action}; }})");
            self.call_text(&closure, Move)
        } else if self.sometimes("held-closure", 10) {
            format!("(|| {action})();")
        } else {
            action + ";"
        }
    }

    /// A place that can be moved, and is not `Copy`.
    fn movable(&mut self) -> Option<Place> {
        self.find(Move, |place| place.ty.is_data() && !place.ty.is_copy())
    }

    /// Reads a place that the function has moved, or whose borrow it has ended.
    fn stale_use(&mut self) -> Option<Node> {
        let mut places = self.places();
        places.retain(|place| place.ty.is_ordinary() && !self.at.flow.is_initialised(place));
        let place = self.rng.choice(places)?;
        let read = self.touch(&place.text, &place.ty, Read);
        self.spaced([read])
    }

    fn use_after_move(&mut self) -> Option<Node> {
        let Place { text, ty, .. } = self.movable()?;
        let second = self.pick(&[Read, Move]);
        let statements = [Move, second].map(|access| self.touch(&text, &ty, access));
        self.spaced(statements)
    }

    fn move_in_loop(&mut self) -> Option<Node> {
        let Place { text, ty, .. } = self.movable()?;
        let moves = self.touch(&text, &ty, Move);
        Some(Node::new("while again() {\n$e\n}", [self.spaced([moves])?]))
    }

    fn move_out_of_reference(&mut self) -> Option<Node> {
        let Place { text, ty, .. } = self.find(Read, |place| {
            place.indirect && place.ty.is_data() && !place.ty.is_copy()
        })?;
        let moves = self.touch(&text, &ty, Move);
        self.spaced([moves])
    }

    /// Uses a place in a way that a live borrow of it forbids.
    fn conflict(&mut self) -> Option<Node> {
        let (borrow, access) = self.pick(&[
            (Read, Write),
            (Read, Move),
            (Write, Read),
            (Write, Write),
            (Write, Move),
        ]);
        let Place { text, ty, .. } = self.find(borrow.max(access), |place| {
            place.ty.is_data()
                && (borrow == Read || place.writable)
                && (access != Move || !place.ty.is_copy())
        })?;
        let Borrow { value, usage } = self.hold(&text, borrow);
        let clash = self.touch(&text, &ty, access);
        self.spaced([format!("let mut held = {value};"), clash, usage])
    }

    fn write_to_immutable(&mut self) -> Option<Node> {
        let Place { text, ty, .. } =
            self.find(Read, |place| !place.writable && place.ty.is_data())?;
        let write = self.touch(&text, &ty, Write);
        self.spaced([write])
    }

    /// A reference or a closure that escapes from the block or the round that owns its target.
    fn borrow_outlives_local(&mut self) -> Option<Node> {
        let literal = self.data_type().literal(self.number());
        let access = self.borrow_kind();
        let Borrow { value, usage } = self.hold("local", access);
        let (before, head, keep, after) = match self.chance(60) {
            true => (
                "let mut held;",
                format!("{{\nlet mut local = {literal};"),
                format!("held = {value};"),
                usage,
            ),
            false => (
                "let mut all = Vec::new();",
                format!("for mut local in [{literal}] {{"),
                format!("all.push({value});"),
                format!("for mut held in all {{ {usage} }}"),
            ),
        };
        self.spaced([before.to_owned(), head, keep, "}".to_owned(), after])
    }

    /// Keeps a reference to a temporary that is neither extended nor promoted.
    fn borrow_outlives_temporary(&mut self) -> Option<Node> {
        let temporary = self.pick(&[
            "&noisy(1)",
            "&Token",
            "&mut 1u32",
            "&Tally(roll(2))",
            "&fixed(1)",
        ]);
        let calls = vec![
            "echo($e).suspend",
            "std::convert::identity($e)",
            "offer($e)",
        ];
        let value = Node::new(self.pick_call(calls, |call| call)?, [Node::text(temporary)]);
        self.spaced([format!("let held = {value};"), "show(&held);".to_owned()])
    }

    fn return_local_borrow(&mut self) -> Option<Node> {
        let result = self.at.body.returns.clone()?;
        let (target, access) = referent(&result)?;
        let local = format!("let mut local = {};", target.literal(self.number()));
        let exit = format!("if flip() {{ return {}local; }}", borrow_operator(access));
        self.spaced([local, exit])
    }

    /// A guard that is declared before its target, and so dropped after it.
    fn dropped_before_borrower(&mut self) -> Option<Node> {
        let statements = [
            "let held;",
            "let local = noisy(1);",
            "held = local.guard();",
        ];
        self.spaced(statements.map(str::to_owned))
    }

    fn maybe_uninitialised(&mut self) -> Option<Node> {
        let ty = self.data_type();
        let initialise = format!("if flip() {{ local = {}; }}", ty.literal(self.number()));
        let read = self.touch("local", &ty, Read);
        self.spaced([format!("let local: {ty};"), initialise, read])
    }

    fn unaligned_borrow(&mut self) -> Option<Node> {
        let packed = self.find(Read, |place| place.ty == Ty::Packed)?;
        let Borrow { value, usage } = self.hold(&format!("{}.a", packed.stem), Read);
        self.spaced([format!("let mut held = {value};"), usage])
    }
}
