//! The algebra of contexts, and how children inherit them.

use suspend_runtime::prelude::*;

#[derive(Debug, PartialEq)]
struct User(&'static str);
context_element!(User);

/// Any suspending function can read the context, however deep in the calls it is.
#[suspend]
fn log(message: &str) {
    let context = coroutine_context().suspend;
    let user = context.get::<User>().map_or("nobody", |user| user.0);
    let name = context
        .get::<CoroutineName>()
        .map_or("main", CoroutineName::as_str);
    println!("[{name}, for {user}] {message}");
}

#[suspend(blocking)]
fn main() {
    let base = Dispatchers::Default + User("ada") + CoroutineName::new("base");
    println!("the dispatcher folds last: {base:?}");
    println!(
        "the right side wins: {:?}",
        &base + Dispatchers::Io + User("grace")
    );
    println!("so this adds nothing: {:?}", Dispatchers::Io + &base);
    println!("without a key: {:?}", base.minus_key::<User>());
    let reordered = CoroutineName::new("base") + User("ada") + Dispatchers::Default;
    println!("equal in any order: {}", base == reordered);
    println!("elements: {}", base.fold(0, |count, _| count + 1));

    log("outside").suspend;
    let request = || {
        log("inside").suspend;
        coroutine_scope(|scope| {
            let child = scope.with(CoroutineName::new("child"));
            child.launch(|| log("inherits the user").suspend);
        })
        .suspend;
    };
    with_context(base, request).suspend;
    log("outside again").suspend;
}
