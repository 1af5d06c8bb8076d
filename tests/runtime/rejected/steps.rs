use std::cell::Cell;
use std::rc::Rc;

use suspend_runtime::prelude::*;

#[suspend]
fn returns_the_input(co: &Yielder<BorrowedMut<u8>>) {
    let number = co.with(|number| number); // error: lifetime may not live long enough
    co.yield_value(()).suspend;
    *number = 1;
}

fn stores_the_input(co: &Yielder<Borrowed<str>>) {
    let mut kept = "";
    co.with(|text| kept = text); // error: E0521
}

fn replaces_the_input_by_a_local(co: &Yielder<Borrowed<str>>) {
    let local = String::new();
    co.with(|text| *text = &local); // error: does not live long enough
}

#[suspend]
fn yields_inside_with(co: &Yielder<BorrowedMut<u8>>) {
    co.with(suspending!(|_| co.yield_value(()).suspend)); // error: E0277
}

fn returns_its_yielder() {
    let _ = Stepped::<(), (), _>::new(suspending!(|co, ()| co)); // error: lifetime may not live long enough
}

fn keeps_an_owned_reference() {
    let mut echo = Stepped::<&str>::new(suspending!(|_, _| ()));
    echo.resume(&String::new()); // error: E0716
    drop(echo);
}

fn outlives_its_maker(text: &str) -> Stepped<'static, (), (), usize> {
    Stepped::new(suspending!(move |_, ()| text.len())) // error: lifetime
}

fn shortens_its_input<'a>(it: Stepped<'a, &'static str>) -> Stepped<'a, &'a str> {
    it // error: lifetime
}

fn shortens_what_it_is_lent<'a>(it: Stepped<'a, BorrowedMut<&'static str>>) -> Stepped<'a, BorrowedMut<&'a str>> {
    it // error: lifetime
}

fn generator_outlives_its_maker() -> impl Iterator<Item = usize> {
    let text = String::new();
    let text = &text; // error: does not live long enough
    generator(suspending!(move |out| out.yield_value(text.len()).suspend))
}

fn local_form_changes_thread(it: Stepped<'static>) {
    std::thread::spawn(move || drop(it)); // error: cannot be sent
}

fn send_form_captures_an_rc(rc: Rc<()>) {
    let _ = Stepped::<(), (), (), true>::new_send(suspending!(move |_, ()| drop(rc))); // error: cannot be sent
}

fn shares_a_cell_with_a_thread(co: &Yielder<Borrowed<Cell<u8>>>) {
    std::thread::scope(|scope| drop(scope.spawn(|| co.with(|cell| cell.set(1))))); // error: cannot be shared
}

fn send_form_shares_a_cell_through_its_values(cell: &mut Cell<u8>) {
    let _ = suspend_runtime::send_sequence::<&Cell<u8>>(suspending!(move |out| out.yield_value({ cell }).suspend)); // error: cannot be sent
}

fn send_form_takes_an_rc() {
    let _ = Stepped::<Rc<()>, (), (), true>::new_send(suspending!(|_, _| ())); // error: E0599
}
