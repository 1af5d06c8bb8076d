//! The macro's own model of a body: names are resolved, and every operand says how it is used.

mod build;
pub mod pattern;
mod place;
pub mod template;
mod walk;

use std::collections::HashSet;

use proc_macro2::{Ident, Span, TokenStream};
use syn::{Lifetime, Member};

pub use pattern::{Binding, Pattern};
pub use place::{Projection, overlap, without_derefs};
pub use template::Template;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VarId(pub usize);

/// Identifies an expression of the source. Generated ones all have the default.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ExprId(pub usize);

/// A loop or a labelled block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TargetId(pub usize);

/// A local variable or a parameter. Ids grow in the order of declaration.
#[derive(Clone)]
pub struct Var {
    pub ident: Ident,
    /// Declared `mut`, or without a value.
    pub mutable: bool,
    /// Declared without a value.
    pub deferred: bool,
    pub class: Class,
    /// It is assigned somewhere, or a part of it is.
    pub is_assigned: bool,
    /// Its declaration leaves some of its type to be inferred from later code.
    pub inferred_late: bool,
    /// Its declared type has no lock guard in it.
    pub has_no_guard: bool,
    /// The normaliser made it for a guard that suspends: a reference or a `ManuallyDrop`, so it needs no drop.
    pub is_view: bool,
}

/// What the syntax of a declaration suggests of the variable's type.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Unknown,
    Scalar,
    /// `&T`
    Shared,
    /// `&mut T`
    Unique,
    /// A tuple or a struct that is held by value.
    Record,
    Boxed,
    /// Declared as a `Suspending` that can be called only once.
    CalledOnce,
    /// An `Arc` or another standard pointer, or a clone, which is often one.
    Pointer,
    /// The result of a method named `spawn`, taken for a `Deferred`.
    Spawned,
    /// Initialised with a path, such as the name of a function.
    Named,
}

impl Var {
    pub fn new(ident: Ident, mutable: bool, class: Class) -> Self {
        Self {
            ident,
            mutable,
            deferred: false,
            class,
            is_assigned: false,
            inferred_late: false,
            has_no_guard: false,
            is_view: false,
        }
    }

    pub fn is_self(&self) -> bool {
        self.ident == "self"
    }

    pub fn is_reference(&self) -> bool {
        matches!(self.class, Class::Shared | Class::Unique)
    }

    /// Nothing can be moved out of it, and it has no destructor.
    pub fn owns_nothing(&self) -> bool {
        self.is_reference() || self.class == Class::Scalar
    }
}

/// Everything that one invocation of the macro transforms.
pub struct Unit {
    pub vars: Vec<Var>,
    /// Items that the shadow and the machine share.
    pub hoisted: TokenStream,
    /// Every identifier in the input, which generated names have to avoid.
    pub words: HashSet<String>,
    /// The names that somewhere in the input mean something other than a local of the body.
    pub foreign: HashSet<String>,
    /// The first unused number for an `ExprId` or a `TargetId`.
    pub next_id: usize,
    pub body: Body,
}

/// The body of a function or of a suspending closure.
#[derive(Clone)]
pub struct Body {
    pub params: Vec<Param>,
    pub value: Expr,
    /// Variables with this id or a higher one are declared in the body.
    pub first_var: VarId,
}

#[derive(Clone)]
pub struct Param {
    pub attrs: TokenStream,
    pub pattern: Pattern,
    pub ty: Option<TokenStream>,
}

#[derive(Clone)]
pub struct Expr {
    pub id: ExprId,
    pub attrs: TokenStream,
    /// The span of the keyword, operator or delimiter.
    pub span: Span,
    /// It contains a suspension point, outside any closure.
    pub suspends: bool,
    pub kind: ExprKind,
}

#[derive(Clone)]
pub enum ExprKind {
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
    Block(Box<Block>),
    Jump(Jump),
    /// A plain closure or an `async` block.
    Closure(Box<Closure>),
    /// A closure that suspends, with or without `suspending!`.
    Suspending(Box<Suspending>),
    Macro(Box<Macro>),
    /// An expression whose temporaries end with it, such as a `println!`.
    Scoped(Box<Expr>),
    /// Only in a normal form.
    Op(Box<crate::normal::Op>),
}

/// An expression that names no local.
#[derive(Clone, Copy, PartialEq)]
pub enum Atom {
    /// A literal, or a macro such as `line!`.
    Literal,
    /// A `const` block, or `CamelCase` for a unit struct or variant.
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
    /// A receiver that the name of its method suggests is moved.
    Consumed,
    /// Matched against a pattern, or the base of a struct literal: any parts may be moved.
    Matched,
}

/// An expression that evaluates its operands in order, and then does something with them.
#[derive(Clone)]
pub struct Operation {
    pub template: Template,
    pub operands: Vec<(Use, Expr)>,
    /// Variables that a format string names. They fill one more hole as named arguments.
    pub implicit: Vec<(Ident, Expr)>,
    pub form: Form,
}

#[derive(Clone)]
pub enum Form {
    Plain,
    /// A unary or binary operator.
    Operator,
    /// A tuple or an array. In a `let`, it extends the temporaries that it borrows.
    Aggregate,
    /// A cast or a range. Like an aggregate, it extends the temporaries that it borrows.
    Wrapper,
    /// `==`, `<` and the like.
    Comparison,
    /// `[value; length]`
    Repeat,
    /// A struct literal: its path and fields. A further operand is its base.
    Struct(TokenStream, Vec<Member>),
    /// `&place` or `&mut place`
    Borrow,
    RawBorrow,
    /// `pin!`
    Pin,
    /// `?`
    Try,
    /// `panic!` and its kin.
    Panic,
    /// `assert_eq!` or `assert_ne!`. The operands after the second are evaluated only to panic.
    AssertCompare,
    /// `bail!(error)`
    Bail,
    /// `format_args!`, whose value borrows its operands.
    FormatArgs,
    /// A logging macro in a pinned `async` block, and a tuple of its arguments, evaluated only if it logs.
    Logging,
}

#[derive(Clone)]
pub struct Call {
    pub callee: Callee,
    pub args: Vec<Expr>,
    /// The span of `suspend` in `.suspend`.
    pub marker: Option<Span>,
}

#[derive(Clone)]
pub enum Callee {
    Function(Expr),
    /// A capitalised path, taken to be a tuple struct or variant.
    Constructor(Expr),
    Method(Expr, Method),
    /// A `Suspending`.
    Closure(Expr),
    /// Only in a normal form: a method that is already bound to its receiver, by an `Op::Receiver`.
    Bound(Expr),
}

#[derive(Clone)]
pub struct Method {
    pub name: Ident,
    pub turbofish: Option<syn::AngleBracketedGenericArguments>,
}

#[derive(Clone)]
pub struct If {
    pub condition: Expr,
    pub then: Block,
    pub otherwise: Option<Expr>,
}

#[derive(Clone)]
pub struct Match {
    pub scrutinee: Expr,
    pub braces: Span,
    pub arms: Vec<Arm>,
}

#[derive(Clone)]
pub struct Arm {
    pub attrs: TokenStream,
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone)]
pub struct Loop {
    pub target: TargetId,
    pub label: Option<Lifetime>,
    pub head: LoopHead,
    pub body: Block,
    /// Variables with this id or a higher one are declared in the loop.
    pub first_var: VarId,
}

#[derive(Clone)]
pub enum LoopHead {
    Forever,
    While(Expr),
    For(Pattern, Expr),
}

#[derive(Clone)]
pub struct Jump {
    pub kind: JumpKind,
    pub label: Option<Lifetime>,
    pub value: Option<Box<Expr>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum JumpKind {
    Break(TargetId),
    Continue(TargetId),
    Return,
}

#[derive(Clone)]
pub struct Closure {
    /// The tokens before the body. `None` if the body is a macro that makes the closure, such as `stream!`.
    pub head: Option<TokenStream>,
    pub has_untyped_params: bool,
    /// It is an `async` block, or looks like an argument that is called once.
    pub runs_once: bool,
    pub is_move: bool,
    pub body: Expr,
    /// Variables with this id or a higher one are declared in the closure.
    pub first_var: VarId,
}

#[derive(Clone)]
pub struct Suspending {
    /// The macro's path.
    pub path: Option<syn::Path>,
    /// It is written without `suspending!`.
    pub is_bare: bool,
    pub is_move: bool,
    /// The variables of which a bare `move` closure takes only fields. The normaliser fills it in.
    pub taken_by_field: Vec<VarId>,
    pub output: Option<TokenStream>,
    pub body: Body,
}

/// A call of a macro.
#[derive(Clone)]
pub struct Macro {
    pub call: syn::Macro,
    /// The locals that its tokens may name.
    pub mentions: Vec<Mention>,
    /// The locals named by those `macro_rules!` of the body that this call may expand to.
    pub hidden: Vec<VarId>,
    /// Its name says that it is `panic!` or one of its kin.
    pub diverges: bool,
    /// It may hide a `return` or a `?`.
    pub may_return: bool,
    /// Its name says that it hides no `break`, keeps no address and leaves no temporary behind.
    pub self_contained: bool,
    /// The expression that the macro's name suggests it stands for, and how rustc can confirm the guess.
    pub meaning: Option<(Expr, Confirmation)>,
    /// The normaliser has changed the meaning, so the tokens no longer stand for it.
    pub is_rewritten: bool,
    /// For a statement, the slots that later statements use and that it could declare again. The normaliser
    /// fills it in.
    pub may_redeclare: Vec<Ident>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Confirmation {
    /// No check: the meaning still calls the macro, and only its name says how it uses its arguments.
    None,
    /// The macro is the standard one.
    Standard,
    /// It is no `macro_rules!` of the user's. An imported one, such as the `assert_eq!` of
    /// pretty_assertions, is taken to use its arguments as the standard one does.
    NotRedefined,
    /// As `NotRedefined`, for a name that the standard library does not have.
    Imported,
    /// It is imported, and takes a `target:` as the macros of `log` and `tracing` do.
    Logs,
    /// It is imported, evaluates its condition once, and its message only to return.
    Ensures,
    /// It awaits this many futures.
    Joins(usize),
    /// It moves a future that is given by name, as tokio's `select!` does.
    SelectMoves,
    /// It borrows a future that is given by name, as the `select!` of `futures` does.
    SelectBorrows,
    /// As a statement, it shadows a variable with a `Pin` of it.
    Pins,
}

#[derive(Clone)]
pub struct Mention {
    pub var: VarId,
    /// The fields that follow the name.
    pub fields: Vec<Member>,
    /// It is followed by `=` or `:`, so it is more likely a label than a use.
    pub labels: bool,
}

#[derive(Clone)]
pub struct Block {
    pub label: Option<(Lifetime, TargetId)>,
    pub is_unsafe: bool,
    pub braces: Span,
    pub stmts: Vec<Stmt>,
    pub tail: Option<Box<Expr>>,
    /// The slots that it uses, if one of its macros could hide them with an item. The normaliser fills it in.
    pub may_hide: Vec<Ident>,
}

#[derive(Clone)]
pub enum Stmt {
    Let(Box<Let>),
    /// An expression, and the semicolon that follows it.
    Expr(Expr, Option<Span>),
    Item(Item),
}

#[derive(Clone)]
pub struct Let {
    pub attrs: TokenStream,
    pub span: Span,
    pub semi: Span,
    pub pattern: Pattern,
    pub ty: Option<TokenStream>,
    pub init: Option<Expr>,
    pub otherwise: Option<Expr>,
    /// An outer `let` declares the same bindings again, so their lints are reported there and not here.
    pub is_repeated: bool,
}

#[derive(Clone)]
pub struct Item {
    pub tokens: TokenStream,
    pub kind: ItemKind,
}

#[derive(Clone, PartialEq)]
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
    pub fn is_empty(&self) -> bool {
        self.stmts.is_empty() && self.tail.is_none()
    }

    pub fn has_let_else(&self) -> bool {
        (self.stmts.iter()).any(|it| matches!(it, Stmt::Let(it) if it.otherwise.is_some()))
    }

    pub fn suspends(&self) -> bool {
        self.tail.as_ref().is_some_and(|e| e.suspends) || self.stmts.iter().any(Stmt::suspends)
    }
}
