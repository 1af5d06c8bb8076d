//! From the model to a machine.
//!
//! Code without a suspension stays as it was written, with slots in place of the variables that
//! outlive one. Code with a suspension is cut into states. Lowering an expression appends its
//! suspending parts to the states, and returns tokens for the rest, to be evaluated at once:
//!
//! ```text
//! f(a(), b().suspend, c())      0 => { arg.set(a()); frame.call(1, result, b(cont)) }
//!                               1 => f(arg.take(), result.take(), c())
//! ```

mod ambiguous;
mod assign;
mod block;
mod builder;
mod call;
mod captures;
mod closure;
mod expr;
mod extract;
mod flow;
mod macros;
mod matching;
mod natives;
mod operands;
mod place;
mod stand_in;
mod suspending;

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;

use crate::analyse::Liveness;
use crate::machine::*;
use crate::model::*;
use crate::tokens::{code, hygienic, name_of};

/// What the machines of one invocation have in common.
pub struct Shared<'a> {
    pub unit: &'a Unit,
    pub notes: Notes,
    liveness: Liveness,
    /// A suspending closure is an expression in the code around it, so it is emitted at once.
    emit_closure: fn(ClosureParts) -> TokenStream,
    /// How often each stem has been used for a name.
    stems: HashMap<String, usize>,
    /// Macros may name `self` as it is.
    has_own_self: bool,
    /// The unit is a `suspending!` in code that the macro cannot see.
    stands_alone: bool,
    /// The function returns an `impl Trait`.
    returns_opaque: bool,
    refusal: Option<syn::Error>,
}

impl<'a> Shared<'a> {
    pub fn new(unit: &'a Unit, emit_closure: fn(ClosureParts) -> TokenStream) -> Self {
        Self {
            unit,
            emit_closure,
            notes: Notes::default(),
            liveness: Liveness::of(unit),
            stems: HashMap::new(),
            has_own_self: false,
            stands_alone: false,
            returns_opaque: false,
            refusal: None,
        }
    }

    /// Lowers a function. `returns_unit` if it has no declared result, and `returns_declared` if it
    /// has one without `impl Trait`.
    pub fn function(
        &mut self,
        name: &Ident,
        returns_unit: bool,
        returns_declared: bool,
    ) -> syn::Result<Machine> {
        self.returns_opaque = !returns_unit && !returns_declared;
        let body = &self.unit.body;
        let mut lowerer = Lowerer::new(self, returns_unit);
        (lowerer.name, lowerer.returns_declared) = (Some(name.clone()), returns_declared);
        lowerer.body(body);
        let machine = lowerer.machine;
        self.refusal.take().map_or(Ok(machine), Err)
    }

    /// Lowers a `suspending!` that stands alone, to the expression that makes it.
    pub fn closure(&mut self) -> syn::Result<TokenStream> {
        (self.has_own_self, self.stands_alone) = (true, true);
        let closure = &self.unit.body.value;
        let tokens = Lowerer::new(self, false).value(closure, Cx::NATIVE);
        self.refusal.take().map_or(Ok(tokens), Err)
    }
}

/// How generated code reaches a variable. One that has none is a native local.
#[derive(Clone)]
enum Access {
    Slot(SlotId),
    /// Through a handle from which nothing can be moved: its name, and a call that may follow.
    Borrowed(Ident, TokenStream),
    /// Inside a plain closure: the expressions for the variable or for parts of it.
    Captured(Vec<(Vec<Step>, TokenStream)>),
    /// A native local of another name, as `self` is inside a `move` closure.
    Renamed(Ident),
}

/// Why the temporaries of an expression cannot be left on the native stack.
#[derive(Clone, Copy, PartialEq)]
enum Spill {
    No,
    /// Slots have to be dropped before them, as before edition 2024 at the end of a block.
    Order,
    /// A suspension comes before the end of their scope.
    Suspension,
}

/// The surroundings of an expression.
#[derive(Clone, Copy)]
struct Cx {
    /// The scope of its temporaries.
    temps: ScopeId,
    spill: Spill,
    /// It is an extending expression of a `let` in this scope.
    extend: Option<ScopeId>,
}

impl Cx {
    const NATIVE: Self = Self {
        temps: ScopeId(0),
        spill: Spill::No,
        extend: None,
    };

    fn operand(self) -> Self {
        Self {
            extend: None,
            ..self
        }
    }

    fn before_suspension(self, suspends: bool) -> Self {
        if suspends {
            Self {
                spill: Spill::Suspension,
                ..self
            }
        } else {
            self
        }
    }

    /// For a part that has no suspension and is a temporary scope of its own.
    fn terminating(self) -> Self {
        Self {
            extend: self.extend,
            ..Self::NATIVE
        }
    }
}

/// Where the value of an expression goes.
#[derive(Clone, Copy, PartialEq)]
enum Dest {
    /// It is `()`.
    Discard,
    /// A slot whose type is declared.
    Slot(SlotId),
    Return,
    /// The branches of a join, by index.
    Join(usize),
}

/// A loop or a labelled block that has been cut into states.
#[derive(Clone, Copy)]
struct Target {
    dest: Dest,
    exit: Label,
    next: Option<Label>,
}

struct Lowerer<'s, 'a> {
    shared: &'s mut Shared<'a>,
    machine: Machine,
    access: HashMap<VarId, Access>,
    /// Variables in the slots of the machines around this one.
    foreign: HashSet<VarId>,
    /// The handles and flags by name.
    handles: HashMap<String, Ident>,
    targets: HashMap<TargetId, Target>,
    /// The loop that a `break` hidden in a macro would leave, if it is cut into states.
    innermost_loop: Option<TargetId>,
    joins: Vec<flow::Join>,
    scope: ScopeId,
    reachable: bool,
    /// Earlier slots are declared outside the innermost expression that branches.
    first_in_branch: SlotId,
    /// How many slots have been declared.
    ranks: usize,
    /// Slots that something may have kept a pointer to.
    exposed: HashSet<SlotId>,
    /// Slots that may hold the guard of a lock, and the expressions that gave them.
    guards: HashMap<SlotId, ExprId>,
    /// The name of the function, unless this is a closure.
    name: Option<Ident>,
    returns_unit: bool,
    /// The result has a declared type, which the shadow can name.
    returns_declared: bool,
    /// The latest expression that is a temporary scope by itself.
    outermost: Option<ExprId>,
    /// The operands being lowered are that expression's own.
    in_outermost: bool,
    /// The latest initialiser of a `let` without a type.
    unannotated: Option<ExprId>,
    /// The latest closure that is made only after a suspension.
    held_closure: Option<ExprId>,

    /// How many plain closures are around the expression.
    closures: usize,
    /// It is in a closure of generated code, and may name only handles.
    in_stand_in: bool,
    around: block::Surroundings,
    statement: macros::Statement,
}

impl<'s, 'a> Lowerer<'s, 'a> {
    fn new(shared: &'s mut Shared<'a>, returns_unit: bool) -> Self {
        let mut this = Self {
            shared,
            machine: Machine::default(),
            access: HashMap::new(),
            foreign: HashSet::new(),
            handles: HashMap::new(),
            targets: HashMap::new(),
            innermost_loop: None,
            joins: Vec::new(),
            scope: ScopeId(0),
            reachable: true,
            first_in_branch: SlotId(0),
            ranks: 0,
            exposed: HashSet::new(),
            guards: HashMap::new(),
            name: None,
            returns_unit,
            returns_declared: false,
            outermost: None,
            in_outermost: false,
            unannotated: None,
            held_closure: None,

            closures: 0,
            in_stand_in: false,
            around: Default::default(),
            statement: Default::default(),
        };
        this.machine.scopes.push(Scope {
            parent: None,
            depth: 0,
            slots: Vec::new(),
        });
        let first = this.label();
        this.start(first);
        this
    }

    fn var(&self, var: VarId) -> &'a Var {
        &self.shared.unit.vars[var.0]
    }

    fn is_native(&self, var: VarId) -> bool {
        !self.access.contains_key(&var)
    }

    fn refuse(&mut self, span: Span, message: &str) -> TokenStream {
        self.shared
            .refusal
            .get_or_insert_with(|| syn::Error::new(span, message));
        code!(())
    }

    /// A name that nothing else has: `stem_`, then `stem_2`.
    fn fresh(&mut self, stem: &str, span: Span) -> Ident {
        const RESERVED: [&str; 11] = [
            "anchor", "call", "closure", "cont", "frame", "label", "never", "rest", "shared",
            "this", "unique",
        ];
        let count = self
            .shared
            .stems
            .entry(stem.to_owned())
            .or_insert(usize::from(RESERVED.contains(&stem)));
        loop {
            *count += 1;
            let name = if *count == 1 {
                format!("{stem}_")
            } else {
                format!("{stem}_{count}")
            };
            if !self.shared.unit.words.contains(&name) {
                return Ident::new(&name, span);
            }
        }
    }

    fn fresh_handle(&mut self, stem: &str, span: Span) -> Ident {
        let name = self.fresh(stem, span);
        self.handles.insert(name.to_string(), name.clone());
        name
    }

    /// A slot for a variable, named after it and with its hygiene.
    fn slot_for(&mut self, var: VarId, role: Role) -> SlotId {
        let it = self.var(var);
        let name = self.fresh_handle(&name_of(&it.ident), it.ident.span());
        let slot = self.new_slot(name, role, self.scope);
        self.machine.slots[slot.0].may_drop = !it.owns_nothing();
        self.machine.slots[slot.0].assigned = it.assigned.clone();
        self.access.insert(var, Access::Slot(slot));
        slot
    }

    fn body(&mut self, body: &Body) {
        for param in &body.params {
            match param.pattern.single_binding() {
                Some(var) if self.names_itself_in_macros(var, body) => {
                    let name = self.fresh_handle("self", self.var(var).ident.span());
                    self.access
                        .insert(var, Access::Borrowed(name.clone(), TokenStream::new()));
                    (self.machine.captured_self, self.machine.pinned) = (Some(name), true);
                    self.shared.has_own_self = true;
                }
                Some(var) => drop(self.slot_for(var, Role::Param)),
                None => {
                    let name = self.fresh_handle("param", Span::mixed_site());
                    let slot = self.new_slot(name, Role::Param, self.scope);
                    let place = self.slot_place(slot, self.handle(slot));
                    self.bind_place(&param.pattern, place, self.scope, None);
                }
            }
        }
        let cx = Cx {
            temps: self.scope,
            ..Cx::NATIVE
        };
        self.terminating_into(&body.value, Dest::Return, cx);
    }

    /// Whether `var` is a reference called `self` that a macro has to see under that name.
    fn names_itself_in_macros(&self, var: VarId, body: &Body) -> bool {
        let unformatted = |expr: &Expr| match &expr.kind {
            Kind::Macro(it) => it
                .mentions
                .iter()
                .any(|mention| mention.var == var && !mention.formatted),
            _ => false,
        };
        let it = self.var(var);
        it.is_self() && it.class == Class::Reference && !it.mutable && body.value.any(&unformatted)
    }

    fn handle(&self, slot: SlotId) -> TokenStream {
        self.machine.slots[slot.0].name.to_token_stream()
    }
}

/// `name0`, `name1` and so on.
fn numbered(name: &str, count: usize) -> Vec<Ident> {
    (0..count)
        .map(|index| hygienic(&format!("{name}{index}")))
        .collect()
}
