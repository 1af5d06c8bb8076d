//! Turns callback APIs into suspending functions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::thread;

use suspend_runtime::intrinsics::{Return, suspend_coroutine_unintercepted_or_return};
use suspend_runtime::prelude::*;

/// A library that answers on another thread, through one of two callbacks.
mod files {
    pub fn read(
        name: &str,
        on_success: impl FnOnce(String) + Send + 'static,
        on_error: impl FnOnce(String) + Send + 'static,
    ) {
        let name = name.to_owned();
        std::thread::spawn(move || match name.as_str() {
            "greeting" => on_success("hello, ".into()),
            "audience" => on_success("callbacks".into()),
            _ => on_error(format!("no file is called {name:?}")),
        });
    }

    pub fn write(text: String, on_done: impl FnOnce(usize) + Send + 'static) {
        std::thread::spawn(move || on_done(text.len()));
    }
}

/// Both callbacks share the continuation. If the library called neither, the coroutine would fail.
#[suspend]
fn read(name: &str) -> Result<String, String> {
    suspend_coroutine(|continuation| {
        let success = continuation.shared();
        let error = success.clone();
        files::read(
            name,
            move |text| _ = success.resume(Ok(text)),
            move |message| _ = error.resume(Err(message)),
        );
    })
    .suspend
}

#[suspend]
fn write(text: String) -> usize {
    suspend_coroutine(|continuation| files::write(text, |length| continuation.resume(length)))
        .suspend
}

/// Three callback operations in a row, with `?` as the error path.
#[suspend]
fn concatenate(first: &str, second: &str) -> Result<usize, String> {
    let text = read(first).suspend? + &read(second).suspend?;
    println!("writing {text:?}");
    Ok(write(text).suspend)
}

#[derive(Default)]
struct SquareCache(RefCell<HashMap<u64, u64>>);

impl SquareCache {
    /// A hit returns a value and a miss the sentinel, so only a miss suspends.
    #[suspend]
    fn get(&self, key: u64) -> u64 {
        let value = suspend_coroutine_unintercepted_or_return(|continuation| {
            if let Some(&value) = self.0.borrow().get(&key) {
                println!("hit for {key}");
                return Return::Value(value);
            }
            println!("miss for {key}");
            thread::spawn(move || continuation.intercepted().resume(key * key));
            Return::Suspended
        })
        .suspend;
        self.0.borrow_mut().insert(key, value);
        value
    }
}

#[suspend(blocking)]
fn main() {
    let cache = SquareCache::default();
    for key in [12, 12, 5] {
        let square = cache.get(key).suspend;
        println!("{key} squared is {square}");
    }
    for second in ["audience", "crowd"] {
        let result = concatenate("greeting", second).suspend;
        println!("{result:?}");
    }
}
