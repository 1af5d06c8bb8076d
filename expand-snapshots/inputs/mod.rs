//! One input for each lowering. They are modules, so that each is known to compile.

#![allow(dead_code)]

mod awaiting;
mod borrowed_local;
mod branches;
mod conditional;
mod early_exit;
mod items;
mod loops;
mod macros;
mod methods;
mod no_suspension;
mod operands;
mod partial_move;
mod patterns;
mod plain_closure;
mod receiver_move;
mod suspending_closure;
mod tail_call;
mod three_calls;
