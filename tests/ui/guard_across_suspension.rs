#![deny(deprecated)]

use std::sync::{Mutex, RwLock};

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

fn main() {}
