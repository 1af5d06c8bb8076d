//! The program of `on_suspend.rs`, on tokio.

use std::time::Duration;

use tokio::time::{sleep, timeout};

async fn ask(source: u64) -> Option<String> {
    let answer = async {
        sleep(Duration::from_millis(source.pow(4))).await;
        format!("answer {source}")
    };
    timeout(Duration::from_millis(500), answer).await.ok()
}

#[tokio::main]
async fn main() {
    let children = [1, 2, 10].map(|source| tokio::spawn(ask(source)));
    for child in children {
        println!("{:?}", child.await.unwrap());
    }
}
