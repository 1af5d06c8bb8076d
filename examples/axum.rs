//! An axum handler whose work is done by coroutines.
//!
//! ```sh
//! cargo run --features ecosystem --example axum -- [PORT]
//! curl --data 'one two three' http://127.0.0.1:3000/words
//! ```

use axum::{Router, routing::post};
use suspend_runtime::prelude::*;

/// Counts the lines in parallel. The children borrow the text, which `tokio::spawn` cannot allow.
#[suspend]
fn count_words(text: &str) -> usize {
    coroutine_scope(|scope| {
        let count = |line| scope.spawn(move || str::split_whitespace(line).count());
        wait_all(text.lines().map(count)).suspend.into_iter().sum()
    })
    .suspend
}

/// If the client goes away, axum drops this future, and that cancels the coroutines.
async fn words(text: String) -> String {
    let count = to_future(
        Dispatchers::Default,
        suspending!(move || count_words(&text).suspend),
    );
    format!("{} words\n", count.await)
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let port = std::env::args().nth(1).unwrap_or("3000".into());
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    println!("listening on {}", listener.local_addr()?);
    axum::serve(listener, Router::new().route("/words", post(words))).await
}
