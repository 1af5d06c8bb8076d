#![deny(warnings)]
#![allow(dead_code)]

use std::sync::{Mutex, MutexGuard, RwLock};

use suspend_runtime::prelude::*;

#[suspend]
fn held(mutex: &Mutex<u8>, lock: &RwLock<u8>) {
    let mut guard = mutex.lock().unwrap();
    yield_now().suspend;
    *guard += 1;
    match *lock.read().unwrap() {
        0 => yield_now().suspend,
        _ => {}
    }
    if let Ok(_guard) = lock.try_write() {
        yield_now().suspend;
    }
}

#[suspend]
fn released(mutex: &Mutex<u8>) {
    let guard = mutex.lock().unwrap();
    drop(guard);
    let copy = *mutex.lock().unwrap();
    yield_now().suspend;
    *mutex.lock().unwrap() = copy;
}

#[suspend]
#[allow(deprecated)]
fn allowed(mutex: &Mutex<u8>) {
    let _guard = mutex.lock().unwrap();
    yield_now().suspend;
}

type Locked<'a> = MutexGuard<'a, u8>;

fn helper(mutex: &Mutex<u8>) -> Locked<'_> {
    mutex.lock().unwrap()
}

#[suspend]
fn acquire(mutex: &Mutex<u8>) -> Option<Locked<'_>> {
    Some(helper(mutex))
}

#[suspend]
fn by_type(mutex: &Mutex<u8>, _parameter: Locked<'_>) {
    let _boxed = Box::new(Some(helper(mutex)));
    let (_part, _count) = (helper(mutex), 1);
    let mut _assigned = None;
    _assigned = Some(helper(mutex));
    if let Some(_bound) = acquire(mutex).suspend {
        yield_now().suspend;
    }
    match *helper(mutex) {
        0 => yield_now().suspend,
        _ => {}
    }
    coroutine_scope(|_| {
        let _in_closure = helper(mutex);
        yield_now().suspend;
    })
    .suspend;
}

#[suspend]
fn released_by_type(mutex: &Mutex<u8>, parameter: Locked<'_>) {
    drop(parameter);
    let unwrapped = acquire(mutex).suspend;
    drop(unwrapped.unwrap());
    let matched = acquire(mutex).suspend;
    if let Some(_guard) = matched {}
    let captured = helper(mutex);
    (|| drop(captured))();
    let _later;
    #[allow(deprecated)]
    let _allowed = helper(mutex);
    yield_now().suspend;
    _later = helper(mutex);
}

fn any<T>() -> T {
    unimplemented!()
}

#[suspend]
#[allow(unreachable_code)]
fn never_inferred() {
    let _never = Box::new(std::convert::identity(|| todo!())());
    yield_now().suspend;
}

#[suspend]
fn inferred_late(text: &str) -> Result<(u8, Vec<u8>), std::num::ParseIntError> {
    let (number, list) = (any(), any());
    let parsed = std::str::FromStr::from_str(text)?;
    let _negated = std::ops::Neg::neg(1);
    let _closure = std::convert::identity(move || text.to_owned());
    yield_now().suspend;
    Ok((u8::max(number, parsed), list))
}

#[suspend]
fn still_unused(mutex: &Mutex<u8>) {
    let unused = mutex.is_poisoned();
    yield_now().suspend;
}

fn alone(mutex: &Mutex<u8>) {
    run_blocking(suspending!(|| {
        let _by_type = helper(mutex);
        let late = any();
        yield_now().suspend;
        let _ = u8::count_ones(late);
    }));
}

trait Convert {
    type Output;
    fn convert(self) -> Self::Output;
}

impl Convert for i32 {
    type Output = Mutex<u8>;
    fn convert(self) -> Mutex<u8> {
        Mutex::new(0)
    }
}

impl Convert for i64 {
    type Output = ();
    fn convert(self) {}
}

#[suspend]
fn known_only_after_fallback() {
    let _declared = Convert::convert(1);
    let _assigned;
    _assigned = Some(Convert::convert(1));
    yield_now().suspend;
}

fn main() {}
