//! A recursive interpreter whose scripts have Lua's `create`, `resume`, `yield` and `pcall`.
//!
//! A script's error is a `Failure` that travels without unwinding, so this also runs on wasm.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use suspend_runtime::prelude::*;

pub const SCRIPT: &str = "
    (define count-down (fn (n)
        (if (< 0 n) (+ (yield n) (count-down (- n 1))) 0)))
    (define counter (create count-down))
    (print (resume counter 2) (status counter))
    (print (resume counter 10))
    (print (resume counter 20) (status counter))
    (print (pcall (fn (_) (resume counter 0)) 0))

    (define careful (create (fn (n) (pcall (fn (n) (error (yield n))) n))))
    (print (resume careful 1))
    (print (resume careful 404))

    (define selfish (create (fn (_) (resume selfish 0))))
    (print (pcall (fn (_) (resume selfish 0)) 0))

    (define depth (fn (n) (if (< 0 n) (+ 1 (depth (- n 1))) (yield 0))))
    (define diver (create depth))
    (resume diver 100000)
    (print (resume diver 0))
";

#[derive(Clone)]
enum Value {
    Number(i64),
    Word(Rc<str>),
    List(Rc<[Value]>),
    /// Its parameter, its body, and the variables around it.
    Function(Rc<(Rc<str>, Value, Locals)>),
    Coroutine(Rc<RefCell<Script>>),
}

use Value::*;

type Script = Stepped<'static, Value, Value, Result<Value, Failure>>;
type Locals = HashMap<Rc<str>, Value>;

#[derive(Default)]
struct Machine {
    globals: RefCell<Locals>,
    output: RefCell<String>,
}

/// What one coroutine of a script runs with.
struct Thread<'a> {
    machine: &'a Rc<Machine>,
    co: &'a Yielder<Value, Value>,
}

#[suspend]
fn raise(message: String) -> Value {
    or_fail(Err(Failure::new(message))).suspend
}

impl Thread<'_> {
    #[suspend]
    fn eval(&self, code: &Value, locals: &Locals) -> Value {
        let items = match code {
            List(items) => items,
            Word(name) => {
                let global = self.machine.globals.borrow().get(name).cloned();
                return (locals.get(name).cloned().or(global)).unwrap_or_else(|| code.clone());
            }
            _ => return code.clone(),
        };
        match &items[..] {
            [Word(form), Word(name), value] if &**form == "define" => {
                let value = self.eval(value, locals).suspend;
                self.machine
                    .globals
                    .borrow_mut()
                    .insert(name.clone(), value);
                Number(0)
            }
            [Word(form), List(head), body] if &**form == "fn" && head.len() == 1 => {
                let parameter = head[0].to_string().into();
                Function(Rc::new((parameter, body.clone(), locals.clone())))
            }
            [Word(form), test, yes, no] if &**form == "if" => {
                let is_zero = matches!(self.eval(test, locals).suspend, Number(0));
                self.eval(if is_zero { no } else { yes }, locals).suspend
            }
            _ => {
                let mut values = Vec::new();
                for item in items.iter() {
                    values.push(self.eval(item, locals).suspend);
                }
                self.apply(&values).suspend
            }
        }
    }

    #[suspend]
    fn apply(&self, call: &[Value]) -> Value {
        match call {
            [Word(name), arguments @ ..] => self.builtin(name, arguments).suspend,
            [Function(function), argument] => {
                let (parameter, body, around) = &**function;
                let mut locals = around.clone();
                locals.insert(parameter.clone(), argument.clone());
                // A script's recursion is limited by memory, not by the native stack.
                deep_call(|| self.eval(body, &locals).suspend).suspend
            }
            _ => raise(format!("cannot call {}", List(call.into()))).suspend,
        }
    }

    #[suspend]
    fn builtin(&self, name: &str, arguments: &[Value]) -> Value {
        match (name, arguments) {
            ("+", [Number(a), Number(b)]) => Number(a.wrapping_add(*b)),
            ("-", [Number(a), Number(b)]) => Number(a.wrapping_sub(*b)),
            ("<", [Number(a), Number(b)]) => Number((a < b).into()),
            ("print", _) => {
                *self.machine.output.borrow_mut() += &format!("{}\n", joined(arguments));
                Number(0)
            }
            ("error", [value]) => raise(value.to_string()).suspend,
            ("pcall", _) => match catching(|| self.apply(arguments).suspend).suspend {
                Ok(value) => value,
                Err(failure) => Word(format!("error: {}", failure.message()).into()),
            },
            ("create", [function]) => create(self.machine.clone(), function.clone()),
            ("yield", [value]) => self.co.yield_value(value.clone()).suspend,
            ("resume", [coroutine, input]) => or_fail(resume(coroutine, input.clone())).suspend,
            ("status", [Coroutine(coroutine)]) => Word(status(coroutine).into()),
            _ => raise(format!("cannot call ({name} {})", joined(arguments))).suspend,
        }
    }
}

fn create(machine: Rc<Machine>, function: Value) -> Value {
    let coroutine = Stepped::new(suspending!(move |co, first| {
        let (machine, call) = (&machine, [function, first]);
        catching(|| Thread { machine, co }.apply(&call).suspend).suspend
    }));
    Coroutine(Rc::new(RefCell::new(coroutine)))
}

fn status(coroutine: &RefCell<Script>) -> &'static str {
    match coroutine.try_borrow() {
        Ok(it) if it.is_finished() => "dead",
        Ok(_) => "suspended",
        Err(_) => "running",
    }
}

fn resume(coroutine: &Value, input: Value) -> Result<Value, Failure> {
    let Coroutine(coroutine) = coroutine else {
        return Err(Failure::new(format!("cannot resume {coroutine}")));
    };
    match status(coroutine) {
        "suspended" => match coroutine.borrow_mut().resume(input) {
            Step::Yielded(value) => Ok(value),
            Step::Returned(result) => result,
        },
        other => Err(Failure::new(format!("cannot resume a {other} coroutine"))),
    }
}

fn joined(values: &[Value]) -> String {
    Vec::from_iter(values.iter().map(Value::to_string)).join(" ")
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number(number) => write!(f, "{number}"),
            Word(word) => f.write_str(word),
            List(items) => write!(f, "({})", joined(items)),
            Function(_) => f.write_str("function"),
            Coroutine(_) => f.write_str("coroutine"),
        }
    }
}

/// Reads values up to a closing parenthesis.
fn parse<'a>(tokens: &mut impl Iterator<Item = &'a str>) -> Vec<Value> {
    let next = || match tokens.next()? {
        ")" => None,
        "(" => Some(List(parse(tokens).into())),
        word => Some(word.parse().map_or_else(|_| Word(word.into()), Number)),
    };
    std::iter::from_fn(next).collect()
}

/// Returns what the script prints.
pub fn run(script: &str) -> Result<String, Failure> {
    let machine = Rc::new(Machine::default());
    let spaced = script.replace('(', " ( ").replace(')', " ) ");
    for statement in parse(&mut spaced.split_whitespace()) {
        let function = Function(Rc::new(("_".into(), statement, Locals::new())));
        resume(&create(machine.clone(), function), Number(0))?;
    }
    // A coroutine in a global holds the machine in turn.
    machine.globals.take();
    Ok(machine.output.take())
}

fn main() -> Result<(), Failure> {
    print!("{}", run(SCRIPT)?);
    Ok(())
}
