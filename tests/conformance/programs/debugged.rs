//! Stopped by gdb at each call of `stop`.

use suspend_runtime::prelude::*;

#[inline(never)]
fn stop() {}

#[derive(Clone, Copy)]
struct Point {
    x: u8,
    y: u64,
}

#[suspend]
fn movable(step: u32) -> u32 {
    let mut total = 10 + step;
    stop();
    yield_now().suspend;
    total += step;
    stop();
    yield_now().suspend;
    total + step
}

#[suspend]
fn pinned(point: Point) -> u64 {
    let named = 5u8;
    let this = &point;
    yield_now().suspend;
    stop();
    assert_ne!(format!("{named}"), "");
    yield_now().suspend;
    this.y + u64::from(this.x)
}

#[suspend(blocking)]
fn main() {
    movable(2).suspend;
    pinned(Point { x: 3, y: 4 }).suspend;
    let base = Some(100u16);
    let add = move |extra: u16| {
        let sum = 100 + extra;
        yield_now().suspend;
        stop();
        yield_now().suspend;
        sum + extra + base.unwrap()
    };
    add(7).suspend;
}
