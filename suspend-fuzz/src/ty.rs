//! The types of generated code. The named ones are defined in `guest/prelude/`.

use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Unit,
    Bool,
    Int,
    Text,
    /// Logs its creation, uses and drop.
    Noisy,
    /// Has no size, and logs its drop.
    Token,
    /// Is `Copy`, and has a `&mut self` method.
    Tally,
    /// A struct that can be moved field by field.
    Pair,
    /// The `Self` of a generated method.
    Host,
    /// An enum with every kind of variant.
    Shape,
    /// Borrows a `Noisy` until it is dropped.
    Guard,
    /// A struct whose fields are unaligned, so that they can be moved and assigned but not borrowed.
    Packed,
    /// The type parameter of a generic function, which implements `Probe`.
    Parameter,
    /// `dyn Probe`, which is only ever behind a pointer.
    Dyn,
    Tuple(Vec<Ty>),
    /// Two elements.
    Array(Arc<Ty>),
    Vec(Arc<Ty>),
    Option(Arc<Ty>),
    Result(Arc<Ty>, Arc<Ty>),
    Box(Arc<Ty>),
    /// A future.
    Later(Arc<Ty>),
    Ref(Arc<Ty>),
    Mut(Arc<Ty>),
    /// Takes a `u32`. `call` is what a call does to it, and `owns` whether it has drop glue.
    Closure {
        suspends: bool,
        call: Access,
        owns: bool,
        result: Arc<Ty>,
    },
}

/// What a use does to a place, from weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
    Move,
}

/// One way to build a value and to match it: a struct, a tuple, an array or a variant.
#[derive(Clone)]
pub struct Constructor {
    pub name: &'static str,
    pub brackets: [&'static str; 2],
    pub fields: Vec<(&'static str, Ty)>,
}

impl Constructor {
    fn positional<'a>(name: &'static str, types: impl IntoIterator<Item = &'a Ty>) -> Self {
        let fields: Vec<_> = ["0", "1", "2"]
            .into_iter()
            .zip(types.into_iter().cloned())
            .collect();
        let brackets = if fields.is_empty() {
            ["", ""]
        } else {
            ["(", ")"]
        };
        Self {
            name,
            brackets,
            fields,
        }
    }

    fn named(name: &'static str, fields: &[(&'static str, Ty)]) -> Self {
        Self {
            name,
            brackets: [" { ", " }"],
            fields: fields.to_vec(),
        }
    }

    pub fn has_names(&self) -> bool {
        self.brackets[0].contains('{')
    }

    /// The text of one field, given that of its value or pattern.
    pub fn field(&self, name: &str, value: &str) -> String {
        if self.has_names() && name != value {
            format!("{name}: {value}")
        } else {
            value.to_owned()
        }
    }

    /// The text of a pattern, given that of its fields.
    pub fn pattern(&self, fields: &[String]) -> String {
        let [open, close] = self.brackets;
        format!("{}{open}{}{close}", self.name, fields.join(", "))
    }

    /// The text of a value of type `ty`, with the type arguments that its fields leave open.
    pub fn value(&self, ty: &Ty, fields: &[String]) -> String {
        let arguments = match (self.name, ty) {
            ("None", Ty::Option(item)) => format!("::<{item}>"),
            ("Ok", Ty::Result(_, error)) => format!("::<_, {error}>"),
            ("Err", Ty::Result(value, _)) => format!("::<{value}, _>"),
            _ => String::new(),
        };
        let mut text = self.pattern(fields);
        text.insert_str(self.name.len(), &arguments);
        text
    }
}

impl Ty {
    /// This type inside another: `Ty::Noisy.inside(Ty::Vec)`.
    pub fn inside(&self, outer: fn(Arc<Ty>) -> Ty) -> Ty {
        outer(Arc::new(self.clone()))
    }

    pub fn reference(&self, access: Access) -> Ty {
        self.inside(if access == Access::Read {
            Ty::Ref
        } else {
            Ty::Mut
        })
    }

    /// `Result<Self, Noisy>`.
    pub fn fallible(&self) -> Ty {
        Ty::Result(Arc::new(self.clone()), Arc::new(Ty::Noisy))
    }

    /// Whether `test` holds of this type or of one that it is made from.
    fn mentions(&self, test: fn(&Ty) -> bool) -> bool {
        test(self)
            || match self {
                Ty::Tuple(items) => items.iter().any(|item| item.mentions(test)),
                Ty::Result(value, error) => value.mentions(test) || error.mentions(test),
                Ty::Array(item)
                | Ty::Vec(item)
                | Ty::Option(item)
                | Ty::Box(item)
                | Ty::Later(item)
                | Ty::Ref(item)
                | Ty::Mut(item) => item.mentions(test),
                _ => false,
            }
    }

    pub fn is_generic(&self) -> bool {
        self.mentions(|ty| *ty == Ty::Parameter)
    }

    /// This type with `argument` in place of the type parameter.
    pub fn instantiate(&self, argument: &Ty) -> Ty {
        let inner = |item: &Ty| Arc::new(item.instantiate(argument));
        match self {
            Ty::Parameter => argument.clone(),
            Ty::Tuple(items) => {
                Ty::Tuple(items.iter().map(|it| it.instantiate(argument)).collect())
            }
            Ty::Result(value, error) => Ty::Result(inner(value), inner(error)),
            Ty::Array(item) => Ty::Array(inner(item)),
            Ty::Vec(item) => Ty::Vec(inner(item)),
            Ty::Option(item) => Ty::Option(inner(item)),
            Ty::Box(item) => Ty::Box(inner(item)),
            Ty::Later(item) => Ty::Later(inner(item)),
            Ty::Ref(item) => Ty::Ref(inner(item)),
            Ty::Mut(item) => Ty::Mut(inner(item)),
            _ => self.clone(),
        }
    }

    /// Whether dropping a value may add to the trace.
    pub fn logs_drop(&self) -> bool {
        match self {
            Ty::Unit | Ty::Bool | Ty::Int | Ty::Text | Ty::Tally | Ty::Ref(_) | Ty::Mut(_) => false,
            Ty::Tuple(items) => items.iter().any(Ty::logs_drop),
            Ty::Array(item) | Ty::Vec(item) | Ty::Option(item) | Ty::Box(item) => item.logs_drop(),
            Ty::Closure { owns, .. } => *owns,
            _ => true,
        }
    }

    pub fn is_copy(&self) -> bool {
        match self {
            Ty::Unit | Ty::Bool | Ty::Int | Ty::Tally | Ty::Ref(_) => true,
            Ty::Tuple(items) => items.iter().all(Ty::is_copy),
            Ty::Array(item) | Ty::Option(item) => item.is_copy(),
            _ => false,
        }
    }

    /// Whether a value may hold a borrow.
    pub fn borrows(&self) -> bool {
        self.mentions(|ty| matches!(ty, Ty::Ref(_) | Ty::Mut(_) | Ty::Guard | Ty::Closure { .. }))
    }

    /// Whether its borrows last until it is dropped, and not just until its last use.
    pub fn borrows_until_dropped(&self) -> bool {
        matches!(self, Ty::Guard | Ty::Closure { owns: true, .. })
    }

    /// Whether an expression of this type can be written anywhere, and printed with `{:?}`.
    pub fn is_ordinary(&self) -> bool {
        !self.mentions(|ty| matches!(ty, Ty::Host | Ty::Dyn | Ty::Closure { .. }))
    }

    /// Whether it is ordinary and borrows nothing.
    pub fn is_data(&self) -> bool {
        self.is_ordinary() && !self.borrows()
    }

    pub fn is_enum(&self) -> bool {
        matches!(self, Ty::Shape | Ty::Option(_) | Ty::Result(..))
    }

    /// The element type of an array or a vector.
    pub fn element(&self) -> Option<&Ty> {
        match self {
            Ty::Array(item) | Ty::Vec(item) => Some(item),
            _ => None,
        }
    }

    /// What a reference or a box points to.
    pub fn pointee(&self) -> Option<&Ty> {
        match self {
            Ty::Ref(target) | Ty::Mut(target) | Ty::Box(target) => Some(target),
            _ => None,
        }
    }

    pub fn constructors(&self) -> Vec<Constructor> {
        use Constructor as C;
        match self {
            Ty::Pair => vec![C::named(
                "Pair",
                &[("a", Ty::Noisy), ("b", Ty::Noisy), ("n", Ty::Int)],
            )],
            Ty::Host => vec![C::named("Host", &[("item", Ty::Noisy), ("pair", Ty::Pair)])],
            Ty::Shape => vec![
                C::positional("Shape::One", [&Ty::Noisy]),
                C::positional("Shape::Two", [&Ty::Noisy, &Ty::Noisy]),
                C::named("Shape::Named", &[("a", Ty::Noisy), ("n", Ty::Int)]),
                C::positional("Shape::Empty", []),
            ],
            Ty::Tuple(items) => vec![C::positional("", items)],
            Ty::Array(item) => vec![C {
                brackets: ["[", "]"],
                ..C::positional("", [&**item; 2])
            }],
            Ty::Option(item) => vec![C::positional("Some", [&**item]), C::positional("None", [])],
            Ty::Result(value, error) => {
                vec![
                    C::positional("Ok", [&**value]),
                    C::positional("Err", [&**error]),
                ]
            }
            _ => Vec::new(),
        }
    }

    /// A short expression of this type that names no local. `number` tells its values apart.
    pub fn literal(&self, number: u32) -> String {
        match self {
            Ty::Unit => "()".to_owned(),
            Ty::Bool => "flip()".to_owned(),
            Ty::Int => format!("{number}u32"),
            Ty::Text => format!("String::from(\"t{number}\")"),
            Ty::Noisy => format!("noisy({number})"),
            Ty::Token => "Token".to_owned(),
            Ty::Tally => format!("Tally({number})"),
            Ty::Guard => format!("noisy({number}).guard()"),
            Ty::Packed => format!("packed({number})"),
            Ty::Parameter => format!("T::create({number})"),
            Ty::Dyn => Ty::Noisy.literal(number),
            Ty::Vec(item) => format!("vec![{0}, {0}]", item.literal(number)),
            Ty::Box(item) => format!("Box::new({})", item.literal(number)),
            Ty::Later(item) => format!("later({})", item.literal(number)),
            Ty::Ref(item) => format!("&{}", item.literal(number)),
            Ty::Mut(item) => format!("&mut {}", item.literal(number)),
            Ty::Closure { result, .. } => format!("|_: u32| {}", result.literal(number)),
            _ => {
                let first = &self.constructors()[0];
                let field = |(name, ty): &(&str, Ty)| first.field(name, &ty.literal(number));
                first.value(self, &first.fields.iter().map(field).collect::<Vec<_>>())
            }
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ty::Unit => write!(out, "()"),
            Ty::Bool => write!(out, "bool"),
            Ty::Int => write!(out, "u32"),
            Ty::Text => write!(out, "String"),
            Ty::Noisy | Ty::Token | Ty::Tally | Ty::Pair | Ty::Host | Ty::Shape | Ty::Packed => {
                write!(out, "{self:?}")
            }
            Ty::Parameter => write!(out, "T"),
            Ty::Dyn => write!(out, "dyn Probe"),
            Ty::Guard => write!(out, "Guard<'_>"),
            Ty::Tuple(items) => {
                let items: Vec<_> = items.iter().map(Ty::to_string).collect();
                write!(out, "({})", items.join(", "))
            }
            Ty::Array(item) => write!(out, "[{item}; 2]"),
            Ty::Vec(item) => write!(out, "Vec<{item}>"),
            Ty::Option(item) => write!(out, "Option<{item}>"),
            Ty::Result(value, error) => write!(out, "Result<{value}, {error}>"),
            Ty::Box(item) => write!(out, "Box<{item}>"),
            Ty::Later(item) => write!(out, "Later<{item}>"),
            Ty::Ref(item) => write!(out, "&{item}"),
            Ty::Mut(item) => write!(out, "&mut {item}"),
            Ty::Closure { .. } => write!(out, "_"),
        }
    }
}
