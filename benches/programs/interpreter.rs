//! A tree-walking interpreter, which yields after every 1,000 nodes.

use std::hint::black_box;
use std::rc::Rc;
use std::time::Instant;

use suspend_runtime::prelude::*;

use crate::harness::{Sample, Target, Workload};
use crate::peers::{self, on_local_set};

const NODES_PER_TURN: u64 = 1_000;

#[derive(Clone, Debug)]
enum Value {
    Nil,
    Bool(bool),
    Int(i64),
    Text(Rc<str>),
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Add,
    Subtract,
    Less,
}

enum Expr {
    Literal(Value),
    /// A variable of the current function, by its position.
    Get(usize),
    Set(usize, Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    If(Box<[Expr; 3]>),
    While(Box<[Expr; 2]>),
    Block(Vec<Expr>),
    /// A function, by its position, and its arguments.
    Call(usize, Vec<Expr>),
}

impl Value {
    fn is_true(&self) -> Result<bool, String> {
        match self {
            Self::Bool(value) => Ok(*value),
            other => Err(format!("{other:?} is not a condition")),
        }
    }
}

fn apply(operator: Operator, left: Value, right: Value) -> Result<Value, String> {
    match (operator, left, right) {
        (Operator::Add, Value::Int(a), Value::Int(b)) => Ok(Value::Int(a + b)),
        (Operator::Add, Value::Text(a), Value::Int(b)) => Ok(Value::Int(a.len() as i64 + b)),
        (Operator::Subtract, Value::Int(a), Value::Int(b)) => Ok(Value::Int(a - b)),
        (Operator::Less, Value::Int(a), Value::Int(b)) => Ok(Value::Bool(a < b)),
        (_, left, right) => Err(format!("cannot {operator:?} {left:?} and {right:?}")),
    }
}

struct Interpreter<'a> {
    functions: &'a [Expr],
    variables: Vec<Value>,
    /// Where the variables of the current function start.
    base: usize,
    nodes: u64,
}

impl<'a> Interpreter<'a> {
    fn new(functions: &'a [Expr]) -> Self {
        Self {
            functions,
            variables: vec![Value::Nil; 2],
            base: 0,
            nodes: 0,
        }
    }

    #[suspend]
    fn evaluate(&mut self, expr: &Expr) -> Result<Value, String> {
        self.nodes += 1;
        if self.nodes.is_multiple_of(NODES_PER_TURN) {
            yield_now().suspend;
        }
        match expr {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Get(variable) => Ok(self.variables[self.base + variable].clone()),
            Expr::Set(variable, value) => {
                let value = self.evaluate(value).suspend?;
                self.variables[self.base + variable] = value;
                Ok(Value::Nil)
            }
            Expr::Binary(operator, operands) => {
                let left = self.evaluate(&operands[0]).suspend?;
                let right = self.evaluate(&operands[1]).suspend?;
                apply(*operator, left, right)
            }
            Expr::If(parts) => {
                let taken = self.evaluate(&parts[0]).suspend?.is_true()?;
                self.evaluate(&parts[if taken { 1 } else { 2 }]).suspend
            }
            Expr::While(parts) => {
                while self.evaluate(&parts[0]).suspend?.is_true()? {
                    self.evaluate(&parts[1]).suspend?;
                }
                Ok(Value::Nil)
            }
            Expr::Block(statements) => {
                let mut last = Value::Nil;
                for statement in statements {
                    last = self.evaluate(statement).suspend?;
                }
                Ok(last)
            }
            Expr::Call(function, arguments) => {
                let base = self.variables.len();
                for argument in arguments {
                    let value = self.evaluate(argument).suspend?;
                    self.variables.push(value);
                }
                let caller = std::mem::replace(&mut self.base, base);
                let result = self.evaluate(&self.functions[*function]).suspend;
                self.base = caller;
                self.variables.truncate(base);
                result
            }
        }
    }

    async fn async_evaluate(&mut self, expr: &Expr) -> Result<Value, String> {
        self.nodes += 1;
        if self.nodes.is_multiple_of(NODES_PER_TURN) {
            peers::yield_now().await;
        }
        match expr {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Get(variable) => Ok(self.variables[self.base + variable].clone()),
            Expr::Set(variable, value) => {
                let value = Box::pin(self.async_evaluate(value)).await?;
                self.variables[self.base + variable] = value;
                Ok(Value::Nil)
            }
            Expr::Binary(operator, operands) => {
                let left = Box::pin(self.async_evaluate(&operands[0])).await?;
                let right = Box::pin(self.async_evaluate(&operands[1])).await?;
                apply(*operator, left, right)
            }
            Expr::If(parts) => {
                let taken = Box::pin(self.async_evaluate(&parts[0])).await?.is_true()?;
                Box::pin(self.async_evaluate(&parts[if taken { 1 } else { 2 }])).await
            }
            Expr::While(parts) => {
                while Box::pin(self.async_evaluate(&parts[0])).await?.is_true()? {
                    Box::pin(self.async_evaluate(&parts[1])).await?;
                }
                Ok(Value::Nil)
            }
            Expr::Block(statements) => {
                let mut last = Value::Nil;
                for statement in statements {
                    last = Box::pin(self.async_evaluate(statement)).await?;
                }
                Ok(last)
            }
            Expr::Call(function, arguments) => {
                let base = self.variables.len();
                for argument in arguments {
                    let value = Box::pin(self.async_evaluate(argument)).await?;
                    self.variables.push(value);
                }
                let caller = std::mem::replace(&mut self.base, base);
                let result = Box::pin(self.async_evaluate(&self.functions[*function])).await;
                self.base = caller;
                self.variables.truncate(base);
                result
            }
        }
    }

    fn sample(&self, start: Instant, result: Result<Value, String>) -> Sample {
        match result {
            Ok(Value::Int(value)) => Sample::since(start, self.nodes, value as u64 + self.nodes),
            other => panic!("the script gave {other:?}"),
        }
    }
}

/// The functions of this script, of which `main` is the first:
///
/// ```text
/// main():  n = 0; total = 0; while n < 16 { total = total + ("fib" + fib(n)); n = n + 1 }; total
/// fib(n):  if n < 2 { n } else { fib(n - 1) + fib(n - 2) }
/// ```
fn script() -> Vec<Expr> {
    use Operator::{Add, Less, Subtract};
    let (n, total) = (0, 1);
    let int = |value| Expr::Literal(Value::Int(value));
    let binary = |left, operator, right| Expr::Binary(operator, Box::new([left, right]));
    let set = |variable, value| Expr::Set(variable, Box::new(value));
    let fib = |argument| Expr::Call(1, vec![argument]);
    let term = binary(
        Expr::Literal(Value::Text("fib".into())),
        Add,
        fib(Expr::Get(n)),
    );
    let step = Expr::Block(vec![
        set(total, binary(Expr::Get(total), Add, term)),
        set(n, binary(Expr::Get(n), Add, int(1))),
    ]);
    let main = Expr::Block(vec![
        set(n, int(0)),
        set(total, int(0)),
        Expr::While(Box::new([binary(Expr::Get(n), Less, int(16)), step])),
        Expr::Get(total),
    ]);
    let earlier = |by| fib(binary(Expr::Get(n), Subtract, int(by)));
    let sum = binary(earlier(1), Add, earlier(2));
    let fib = Expr::If(Box::new([
        binary(Expr::Get(n), Less, int(2)),
        Expr::Get(n),
        sum,
    ]));
    black_box(vec![main, fib])
}

#[suspend(blocking)]
fn ours() -> Sample {
    let functions = script();
    let (start, mut interpreter) = (Instant::now(), Interpreter::new(&functions));
    let result = interpreter.evaluate(&functions[0]).suspend;
    interpreter.sample(start, result)
}

async fn theirs() -> Sample {
    let functions = script();
    let (start, mut interpreter) = (Instant::now(), Interpreter::new(&functions));
    let result = interpreter.async_evaluate(&functions[0]).await;
    interpreter.sample(start, result)
}

pub fn workload() -> Workload {
    Workload::new("interpreter, per node", ours)
        .peer("`Box::pin`", || on_local_set(theirs()))
        .target(Target::Speed(2.0))
}
