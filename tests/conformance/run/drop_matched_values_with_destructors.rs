//! A value with a destructor is dropped in its turn after a pattern has copied its fields.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo, note};

enum Ticket { Ok(u8), Err(u8) }

impl Drop for Ticket {
    fn drop(&mut self) { println!("drop ticket"); }
}

#[suspend(blocking)]
fn main() {
    match note("issue", Ticket::Ok(1)) {
        Ticket::Ok(number) => println!("{}", echo(number).suspend),
        Ticket::Err(_) => {}
    }
    let both = (Noisy("copied from"), Noisy("moved"));
    yield_now().suspend;
    let (Noisy(name), moved) = both;
    yield_now().suspend;
    println!("{name} {}", moved.0);
}
