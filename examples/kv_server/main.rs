//! A key-value server that speaks enough RESP for `redis-cli` and `redis-benchmark`.
//!
//! ```sh
//! cargo run --release --features ecosystem --example kv_server -- [PORT] [IDLE_MILLISECONDS]
//! ```
//!
//! Each connection is a supervised child that borrows the store. Ctrl-C cancels them all, and each
//! says goodbye to its client before the server ends.

mod protocol;

use std::io;
use std::time::Duration;

use suspend_runtime::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use protocol::Store;

#[suspend]
fn answer_requests(socket: &mut TcpStream, store: &Store, idle: Duration) -> io::Result<()> {
    let (mut input, mut output) = (Vec::with_capacity(4096), Vec::new());
    loop {
        let read = || socket.read_buf(&mut input).await;
        if with_timeout(idle, read).suspend?? == 0 {
            return Ok(());
        }
        store.answer(&mut input, &mut output)?;
        socket.write_all(&output).await?;
        output.clear();
    }
}

#[suspend]
fn serve(socket: TcpStream, store: &Store, idle: Duration) -> io::Result<()> {
    socket.set_nodelay(true)?;
    with_resource(
        socket,
        |socket| answer_requests(socket, store, idle).suspend,
        |mut socket, failure| {
            if failure.is_some() {
                let goodbye = || socket.write_all(b"-ERR shutting down\r\n").await;
                let _ = with_timeout(Duration::from_secs(1), goodbye).suspend;
            }
        },
    )
    .suspend
}

#[suspend]
fn accept_all<'scope>(
    listener: &TcpListener,
    connections: Launcher<'scope>,
    store: &'scope Store,
    idle: Duration,
) {
    loop {
        match listener.accept().await {
            Ok((socket, peer)) => {
                connections.launch(move || {
                    if let Err(error) = serve(socket, store, idle).suspend {
                        eprintln!("{peer}: {error}");
                    }
                });
            }
            Err(error) => {
                eprintln!("cannot accept: {error}");
                delay(Duration::from_millis(100)).suspend;
            }
        }
    }
}

fn argument<T: std::str::FromStr>(index: usize, default: T) -> io::Result<T> {
    let parse = |text: String| {
        text.parse()
            .map_err(|_| io::Error::other(format!("bad number: {text}")))
    };
    std::env::args().nth(index).map_or(Ok(default), parse)
}

#[suspend(blocking)]
fn main() -> io::Result<()> {
    let (port, idle) = (
        argument(1, 6379)?,
        Duration::from_millis(argument(2, 60_000)?),
    );
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(([127, 0, 0, 1], port).into())?;
    let listener = socket.listen(1024)?;
    let store = Store::default();

    supervisor_scope(|scope| {
        let connections = scope.with(Dispatchers::Default);
        scope.launch(|| {
            println!("listening on {}", listener.local_addr().unwrap());
            accept_all(&listener, connections, &store, idle).suspend
        });
        let interrupted = tokio::signal::ctrl_c().await;
        scope.job().cancel_children();
        interrupted
    })
    .suspend?;

    println!("stopped with {} key(s)", store.len());
    Ok(())
}
