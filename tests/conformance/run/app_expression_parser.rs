//! A recursive-descent calculator that suspends on every token it reads.
//! edition: 2024

use std::iter::Peekable;
use std::str::Chars;
use suspend_runtime::{suspend, yield_now};

#[derive(Debug)]
enum Expr {
    Number(i64),
    Negate(Box<Expr>),
    Binary(Box<Expr>, char, Box<Expr>),
}

struct Parser<'a> {
    chars: Peekable<Chars<'a>>,
}

impl Parser<'_> {
    #[suspend]
    fn peek(&mut self) -> Option<char> {
        while self.chars.next_if(|c| c.is_whitespace()).is_some() {}
        yield_now().suspend;
        self.chars.peek().copied()
    }

    #[suspend]
    fn binary(&mut self, level: usize) -> Result<Expr, String> {
        let Some(operators) = ["+-", "*/"].get(level) else {
            return self.atom().suspend;
        };
        let mut left = self.binary(level + 1).suspend?;
        while let Some(op) = self.peek().suspend
            && operators.contains(op)
        {
            self.chars.next();
            left = Expr::Binary(
                Box::new(left),
                op,
                Box::new(self.binary(level + 1).suspend?),
            );
        }
        Ok(left)
    }

    #[suspend]
    fn atom(&mut self) -> Result<Expr, String> {
        match self.peek().suspend.ok_or("unexpected end")? {
            '-' => {
                self.chars.next();
                Ok(Expr::Negate(Box::new(self.atom().suspend?)))
            }
            '(' => {
                self.chars.next();
                let inner = self.binary(0).suspend?;
                if self.peek().suspend != Some(')') {
                    return Err("missing )".into());
                }
                self.chars.next();
                Ok(inner)
            }
            '0'..='9' => {
                let mut digits = String::new();
                while let Some(digit) = self.chars.next_if(char::is_ascii_digit) {
                    digits.push(digit);
                    yield_now().suspend;
                }
                digits.parse().map(Expr::Number).map_err(|e| format!("{e}"))
            }
            other => Err(format!("unexpected {other:?}")),
        }
    }
}

#[suspend]
fn evaluate(expr: &Expr) -> Result<i64, String> {
    Ok(match expr {
        Expr::Number(n) => *n,
        Expr::Negate(inner) => -evaluate(inner).suspend?,
        Expr::Binary(left, op, right) => {
            let (a, b) = (evaluate(left).suspend?, evaluate(right).suspend?);
            match op {
                '+' => a + b,
                '-' => a - b,
                '*' => a * b,
                _ => a.checked_div(b).ok_or("division by zero")?,
            }
        }
    })
}

#[suspend]
fn calculate(text: &str) -> Result<i64, String> {
    let mut parser = Parser {
        chars: text.chars().peekable(),
    };
    let expr = parser.binary(0).suspend?;
    if let Some(extra) = parser.peek().suspend {
        return Err(format!("trailing {extra:?}"));
    }
    evaluate(&expr).suspend
}

#[suspend(blocking)]
fn main() {
    for text in [
        "1 + 2 * 3",
        "-(4 - 10) / 2",
        "7 / (3 - 3)",
        "(1",
        "2 2",
        "3 + ?",
        "",
    ] {
        match calculate(text).suspend {
            Ok(value) => println!("{text} = {value}"),
            Err(error) => println!("{text}: {error}"),
        }
    }
}
