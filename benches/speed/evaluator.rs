//! A recursive evaluator. The tree uses the same few operators however many the evaluator knows, so
//! the two rows differ only in arms that are never taken.

use std::hint::black_box;
use std::time::Instant;

use suspend_runtime::prelude::*;

use crate::harness::{Sample, Target, Workload};
use crate::peers::{self, block_on};

const HEIGHT: u32 = 12;
const NODES: u64 = (2 << HEIGHT) - 1;

macro_rules! evaluator {
    ($module:ident $name:literal: $($operator:ident $method:ident,)*) => {
        mod $module {
            use super::*;

            #[allow(dead_code)]
            enum Expr {
                Number(i64),
                Pause,
                $($operator(Box<Expr>, Box<Expr>),)*
            }

            fn tree(height: u32) -> Box<Expr> {
                Box::new(match height {
                    0 => Expr::Number(1),
                    _ => Expr::Add(tree(height - 1), tree(height - 1)),
                })
            }

            #[suspend]
            fn evaluate(expr: &Expr) -> Result<i64, String> {
                match expr {
                    Expr::Number(value) => Ok(*value),
                    Expr::Pause => {
                        yield_now().suspend;
                        Ok(0)
                    }
                    $(Expr::$operator(left, right) => {
                        let left = evaluate(left).suspend?;
                        let right = evaluate(right).suspend?;
                        left.$method(right).ok_or_else(|| "overflow".to_owned())
                    })*
                }
            }

            async fn async_evaluate(expr: &Expr) -> Result<i64, String> {
                match expr {
                    Expr::Number(value) => Ok(*value),
                    Expr::Pause => {
                        peers::yield_now().await;
                        Ok(0)
                    }
                    $(Expr::$operator(left, right) => {
                        let left = Box::pin(async_evaluate(left)).await?;
                        let right = Box::pin(async_evaluate(right)).await?;
                        left.$method(right).ok_or_else(|| "overflow".to_owned())
                    })*
                }
            }

            pub fn workload() -> Workload {
                #[suspend(blocking)]
                fn ours(tree: &Expr) -> Sample {
                    let start = Instant::now();
                    let value = evaluate(black_box(tree)).suspend;
                    Sample::since(start, NODES, value.unwrap() as u64)
                }
                fn theirs(tree: &Expr) -> Sample {
                    let start = Instant::now();
                    let value = block_on(async_evaluate(black_box(tree)));
                    Sample::since(start, NODES, value.unwrap() as u64)
                }
                let (our_tree, their_tree) = (tree(HEIGHT), tree(HEIGHT));
                let target = if cfg!(debug_assertions) { Target::Speed(0.5) } else { Target::None };
                Workload::new($name, move || ours(&our_tree))
                    .peer("`Box::pin`", move || theirs(&their_tree))
                    .target(target)
            }
        }
    };
}

evaluator!(small "evaluator of 3 arms, per node": Add checked_add,);
evaluator! { large "evaluator of 16 arms, per node":
    Sub checked_sub, Mul checked_mul, Div checked_div, Rem checked_rem,
    DivEuclid checked_div_euclid, RemEuclid checked_rem_euclid, Add checked_add,
    Plus checked_add, Minus checked_sub, Times checked_mul, Over checked_div, Modulo checked_rem,
    Quotient checked_div_euclid, Residue checked_rem_euclid,
}

pub fn workloads() -> Vec<Workload> {
    vec![small::workload(), large::workload()]
}
