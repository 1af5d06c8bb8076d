//! `impl Trait` in results.

use std::fmt::Display;

use suspend_runtime::prelude::*;

use crate::echo;

#[suspend]
fn prefixer(prefix: &str) -> impl Fn(&str) -> String {
    let prefix = echo(prefix).suspend.to_uppercase();
    yield_now().suspend;
    move |text| format!("{prefix}{text}")
}

#[suspend]
fn counter() -> impl FnMut() -> u32 {
    let mut count = echo(10).suspend;
    move || {
        count += 1;
        count
    }
}

#[suspend]
fn long_words(text: &str) -> impl Iterator<Item = &str> {
    let least = echo(3).suspend;
    text.split(' ').filter(move |word| word.len() >= least)
}

#[suspend]
fn forwarded(text: &str) -> impl Iterator<Item = &str> {
    long_words(text).suspend
}

#[suspend]
fn parsed(text: &str) -> Result<impl Display, std::num::ParseIntError> {
    let number: u8 = echo(text).suspend.parse()?;
    if number == 0 {
        return Ok(1);
    }
    Ok(echo(number).suspend)
}

#[suspend]
fn owned() -> impl Display {
    echo(String::from("owned")).suspend
}

#[suspend(test)]
fn an_opaque_result_allows_an_unknown_macro() {
    #[suspend]
    fn digits(count: u8) -> impl Iterator<Item = u8> {
        log::info!("{count} digits");
        0..echo(count).suspend
    }
    assert!(digits(2).suspend.eq([0, 1]));
}

#[test]
#[suspend(blocking)]
fn closures() {
    let prefix = prefixer("re").suspend;
    let mut count = counter().suspend;
    assert_eq!(prefix("sume"), "REsume");
    assert_eq!((count(), echo(count()).suspend), (11, 12));
}

#[test]
#[suspend(blocking)]
fn iterators_that_borrow_an_argument() {
    let text = String::from("a label is a number");
    let mut words: Vec<_> = long_words(&text).suspend.collect();
    for word in forwarded(&text).suspend {
        words.push(echo(word).suspend);
    }
    assert_eq!(words, ["label", "number", "label", "number"]);
}

#[test]
#[suspend(blocking)]
fn inside_a_result() {
    assert_eq!(parsed("7").suspend.unwrap().to_string(), "7");
    assert_eq!(parsed("0").suspend.unwrap().to_string(), "1");
    assert!(parsed("x").suspend.is_err());
}

#[test]
fn the_result_of_a_function_outlives_the_call_and_shows_its_auto_traits() {
    let value = run_blocking(suspending!(owned()));
    let thread = std::thread::spawn(move || value.to_string());
    assert_eq!(thread.join().unwrap(), "owned");
}
