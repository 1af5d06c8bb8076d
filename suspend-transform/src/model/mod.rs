//! The macro's own model of a body: names are resolved, and every operand says how it is used.

mod pattern;
mod template;
mod walk;

use std::collections::HashSet;

use proc_macro2::{Ident, Span, TokenStream};
use syn::{Lifetime, Member};

pub use pattern::{Binding, Pattern, PatternStep};
pub use template::Template;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VarId(pub usize);

impl VarId {
    /// A macro that borrows the variable, also where its name has been shadowed.
    pub fn borrowing_macro(self) -> Ident {
        crate::tokens::hygienic(&format!("__suspend_borrow_{}", self.0))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ExprId(pub usize);

/// A loop or a labelled block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TargetId(pub usize);

/// A local variable or a parameter. Ids grow in the order of declaration.
pub struct Var {
    pub ident: Ident,
    /// Declared `mut`, or without a value.
    pub mutable: bool,
    /// Declared without a value.
    pub deferred: bool,
    pub class: Class,
    /// For each assignment to it or to a part of it, the fields that lead there.
    pub assigned: Vec<Vec<Member>>,
    /// For each assignment of the form `*place = ..`, the fields that lead to that place.
    pub refilled: Vec<Vec<Step>>,
}

/// What the syntax of a declaration reveals of the variable's type.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Unknown,
    Scalar,
    Reference,
    /// Declared as a `Suspending` that can be called only once.
    CalledOnce,
    /// Initialised with a plain closure.
    Closure,
    /// Initialised with a path, such as the name of a function.
    Named,
}

impl Var {
    pub fn is_self(&self) -> bool {
        self.ident == "self"
    }

    /// An assignment to it may have an old value to drop.
    pub fn is_replaceable(&self) -> bool {
        self.mutable && !self.owns_nothing()
    }

    /// Nothing can be moved out of it, and it has no destructor.
    pub fn owns_nothing(&self) -> bool {
        matches!(self.class, Class::Scalar | Class::Reference)
    }
}

/// Everything that one invocation of the macro transforms.
pub struct Unit {
    pub vars: Vec<Var>,
    /// Items that the shadow and the machine share.
    pub hoisted: TokenStream,
    /// Every identifier in the input, which generated names have to avoid.
    pub words: HashSet<String>,
    pub body: Body,
}

/// The body of a function or of a suspending closure.
pub struct Body {
    pub params: Vec<Param>,
    pub value: Expr,
    /// The variables from this one on are the body's own.
    pub first_var: VarId,
}

pub struct Param {
    pub pattern: Pattern,
    pub ty: Option<TokenStream>,
}

pub struct Expr {
    pub id: ExprId,
    pub attrs: TokenStream,
    /// The span of the keyword, operator or delimiter.
    pub span: Span,
    /// It contains a suspension point, outside any closure.
    pub suspends: bool,
    pub kind: Kind,
}

pub enum Kind {
    Atom(TokenStream, Atom),
    Local(VarId, Ident),
    Paren(Box<Expr>),
    Field(Box<Expr>, Member),
    Deref(Box<Expr>),
    Index(Box<Expr>, Box<Expr>),
    Operation(Operation),
    Call(Box<Call>),
    Await(Box<Expr>),
    Assign(Box<Expr>, Box<Expr>),
    /// `place op= value`
    Compound(Box<Expr>, TokenStream, Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    /// `let` in a condition.
    Let(Pattern, Box<Expr>),
    If(Box<If>),
    Match(Box<Match>),
    Loop(Box<Loop>),
    Block(Box<BlockExpr>),
    Jump(Jump),
    /// A plain closure or an `async` block.
    Closure(Box<Closure>),
    /// `suspending!(..)`
    Suspending(Box<Suspending>),
    Macro(Opaque),
    /// An expression whose temporaries end with it, such as a `println!`.
    Scoped(Box<Expr>),
    /// Tokens as written, and what they stand for.
    Sugar(TokenStream, Box<Expr>),
}

/// An expression that names no local.
#[derive(Clone, Copy, PartialEq)]
pub enum Atom {
    /// A literal, a `const` block, or a macro such as `line!`.
    Literal,
    /// `CamelCase`: a unit struct or variant.
    Constructor,
    /// A function, constant or static.
    Item,
}

/// How an expression is used by the one around it.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// Moved or copied.
    Value,
    /// Borrowed for one operation that cannot keep the borrow, such as a comparison.
    Inspect,
    Shared,
    Unique,
    /// Assigned, or the left side of a compound assignment.
    Write,
    /// A receiver or a callee: moved or borrowed, depending on types.
    Receiver,
    /// Matched against a pattern, or the base of a struct literal: any parts may be moved.
    Matched,
}

/// An expression that evaluates its operands in order, and then does something with them.
pub struct Operation {
    pub template: Template,
    pub operands: Vec<(Use, Expr)>,
    /// Variables that a format string names. They fill one more hole as named arguments.
    pub implicit: Option<Vec<Expr>>,
    pub form: Form,
}

#[derive(Clone)]
pub enum Form {
    Plain,
    /// A unary or binary operator.
    Operator,
    /// A tuple or a cast. In a `let`, it extends the temporaries that it borrows, as an array does.
    Aggregate,
    Array,
    /// `[value; length]`
    Repeat,
    /// A struct literal: its path and fields. A further operand is its base.
    Struct(TokenStream, Vec<Member>),
    Borrow,
    /// `pin!`
    Pin,
    /// `?`
    Try,
    /// `panic!` and its kin.
    Panic,
    /// `assert_eq!` or `assert_ne!`. The operands after the second are evaluated only to panic.
    Compare,
    /// `bail!(error)`
    Bail,
    /// `format_args!`, whose value borrows its operands.
    FormatArgs,
}

pub struct Call {
    pub callee: Callee,
    pub args: Vec<Expr>,
    /// The span of `suspend` in `.suspend`.
    pub marker: Option<Span>,
}

pub enum Callee {
    Function(Expr),
    /// A capitalised path, taken to be a tuple struct or variant.
    Constructor(Expr),
    /// The receiver, and `.name::<..>`.
    Method(Expr, TokenStream),
    /// A `Suspending`.
    Closure(Expr),
}

impl Callee {
    pub fn expr(&self) -> &Expr {
        match self {
            Self::Function(e) | Self::Constructor(e) | Self::Method(e, _) | Self::Closure(e) => e,
        }
    }
}

pub struct If {
    pub condition: Expr,
    pub then: Block,
    pub otherwise: Option<Expr>,
}

pub struct Match {
    pub scrutinee: Expr,
    pub braces: Span,
    pub arms: Vec<Arm>,
}

pub struct Arm {
    pub attrs: TokenStream,
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

pub struct Loop {
    pub target: TargetId,
    pub label: Option<Lifetime>,
    pub head: Head,
    pub body: Block,
    /// The variables from this one on are declared in the loop.
    pub first_var: VarId,
}

#[expect(clippy::large_enum_variant, reason = "a loop is boxed as a whole")]
pub enum Head {
    Forever,
    While(Expr),
    For(Pattern, Expr),
}

pub struct BlockExpr {
    pub label: Option<(Lifetime, TargetId)>,
    pub is_unsafe: bool,
    pub block: Block,
}

pub struct Jump {
    pub kind: JumpKind,
    /// The keyword and the label.
    pub tokens: TokenStream,
    pub value: Option<Box<Expr>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum JumpKind {
    Break(TargetId),
    Continue(TargetId),
    Return,
}

pub struct Closure {
    /// Everything before the body.
    pub head: TokenStream,
    pub has_params: bool,
    pub is_move: bool,
    pub body: Expr,
    /// The variables from this one on are the closure's own.
    pub first_var: VarId,
}

pub struct Suspending {
    /// The macro's path, and the whole call.
    pub path: TokenStream,
    pub written: TokenStream,
    pub is_move: bool,
    pub output: Option<TokenStream>,
    pub body: Body,
}

/// A macro whose meaning is unknown.
pub struct Opaque {
    pub tokens: TokenStream,
    /// The locals that its tokens may name.
    pub mentions: Vec<Mention>,
    /// It is `panic!` or one of its kin.
    pub diverges: bool,
    /// It is known to leave no temporary behind.
    pub self_contained: bool,
    /// The locals named by the macros of the body that it may expand to.
    pub hidden: Vec<VarId>,
}

#[derive(Clone)]
pub struct Mention {
    pub var: VarId,
    /// The fields that follow the name.
    pub fields: Vec<Member>,
    /// It is in or after a format string, or the value of a logged field, where a local may be
    /// renamed without a trace.
    pub formatted: bool,
    /// It is followed by `=` or `:`, so it is more likely a label than a use.
    pub labels: bool,
    /// It is an argument by itself, or follows `&mut`, or an assignment operator follows it.
    pub may_change: bool,
    /// A method is called on it.
    pub is_receiver: bool,
}

pub struct Block {
    pub braces: Span,
    pub stmts: Vec<Stmt>,
    pub tail: Option<Box<Expr>>,
}

#[expect(clippy::large_enum_variant, reason = "most statements are expressions")]
pub enum Stmt {
    Let(Box<Let>),
    /// An expression, and the semicolon that follows it.
    Expr(Expr, Option<Span>),
    Item(Item),
}

pub struct Let {
    pub attrs: TokenStream,
    pub span: Span,
    pub semi: Span,
    pub pattern: Pattern,
    pub ty: Option<TokenStream>,
    pub init: Option<Expr>,
    pub otherwise: Option<Expr>,
}

pub struct Item {
    pub tokens: TokenStream,
    pub kind: ItemKind,
}

pub enum ItemKind {
    /// It means the same however often it is repeated: a `use`, say.
    Repeatable,
    /// A type, a static or an impl.
    Singular,
    /// `macro_rules!`, and the locals that it names.
    Macro(Vec<VarId>),
}

impl Stmt {
    pub fn suspends(&self) -> bool {
        match self {
            Self::Let(it) => it.init.iter().chain(&it.otherwise).any(|e| e.suspends),
            Self::Expr(e, _) => e.suspends,
            Self::Item(_) => false,
        }
    }
}

impl Block {
    pub fn suspends(&self) -> bool {
        self.tail.as_ref().is_some_and(|e| e.suspends) || self.stmts.iter().any(Stmt::suspends)
    }
}

/// One step from a place to a part of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Step {
    Field(String),
    Deref,
    /// An index: what follows cannot be moved.
    Element,
}

impl Step {
    pub fn field(member: &Member) -> Self {
        Self::Field(match member {
            Member::Named(ident) => crate::tokens::name_of(ident),
            Member::Unnamed(index) => index.index.to_string(),
        })
    }
}

/// `b.f` and `(*b).f` are one place.
pub fn without_derefs(mut path: Vec<Step>) -> Vec<Step> {
    path.retain(|step| *step != Step::Deref);
    path
}

/// Whether one path leads through the other.
pub fn overlap(a: &[Step], b: &[Step]) -> bool {
    a.iter().zip(b).all(|(a, b)| a == b)
}

impl Expr {
    pub fn without_parens(&self) -> &Expr {
        match &self.kind {
            Kind::Paren(inner) => inner.without_parens(),
            _ => self,
        }
    }

    /// The expression at the bottom of a chain of fields, dereferences and indices, and that chain.
    pub fn root(&self) -> (&Expr, Vec<Step>) {
        let (mut root, mut path) = (self, Vec::new());
        loop {
            let (base, step) = match &root.kind {
                Kind::Paren(base) => (base, None),
                Kind::Field(base, member) => (base, Some(Step::field(member))),
                Kind::Deref(base) => (base, Some(Step::Deref)),
                Kind::Index(base, _) => (base, Some(Step::Element)),
                _ => break,
            };
            root = base;
            path.extend(step);
        }
        path.reverse();
        (root, path)
    }

    /// The variable and the path, if this is a place in a local.
    pub fn local_place(&self) -> Option<(VarId, Vec<Step>)> {
        match self.root() {
            (
                Expr {
                    kind: Kind::Local(var, _),
                    ..
                },
                path,
            ) => Some((*var, path)),
            _ => None,
        }
    }

    pub fn is_place(&self) -> bool {
        matches!(
            self.without_parens().kind,
            Kind::Local(..) | Kind::Field(..) | Kind::Deref(_) | Kind::Index(..)
        )
    }

    /// It certainly never produces a value.
    pub fn diverges(&self) -> bool {
        match &self.kind {
            Kind::Paren(inner) | Kind::Scoped(inner) => inner.diverges(),
            Kind::Jump(_) => true,
            Kind::Operation(it) => matches!(it.form, Form::Panic),
            Kind::Macro(it) => it.diverges,
            _ => false,
        }
    }
}
