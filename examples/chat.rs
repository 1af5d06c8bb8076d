//! A chat server. A client sends `SAY text` or `WHO`, and hears what everybody says.
//!
//! ```sh
//! cargo run --features ecosystem --example chat -- [PORT]
//! ```
//!
//! Each connection waits for its client and for the room in one `select!`. A line or a message leaves
//! its source only for the branch that wins, so none is lost however busy both are.

use std::io;
use std::time::Duration;

use suspend_flow::prelude::*;
use suspend_runtime::{prelude::*, select};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

/// A client that is this many messages behind misses the oldest, and so never holds up the room.
const BACKLOG: usize = 10_000;

type Room = MutableSharedFlow<String>;

#[suspend]
fn answer(command: &str, id: u64, room: &Room) -> String {
    match command.split_once(' ') {
        Some(("SAY", text)) => {
            room.emit(format!("FROM {id} {text}\n")).suspend;
            "OK\n".into()
        }
        None if command == "WHO" => format!("ONLINE {}\n", room.subscription_count()),
        _ => "ERR unknown command\n".into(),
    }
}

#[suspend]
fn serve(socket: TcpStream, id: u64, room: &Room) -> io::Result<()> {
    let (input, mut output) = socket.into_split();
    let (mut lines, mut messages) = (BufReader::new(input).lines(), room.subscribe());
    loop {
        let reply = select! {
            line = lines.next_line().await => match line? {
                Some(command) => answer(&command, id, room).suspend,
                None => return Ok(()),
            },
            Some(message) = messages.recv().suspend => message,
        };
        output.write_all(reply.as_bytes()).await?;
    }
}

#[suspend(blocking)]
fn main() -> io::Result<()> {
    let port = std::env::args().nth(1).unwrap_or("7878".into());
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    println!("listening on {}", listener.local_addr()?);
    let room = &Room::new(0, Capacity::DropOldest(BACKLOG));
    supervisor_scope(|scope| {
        for id in 1.. {
            // An error here, such as a lack of file descriptors, concerns one client only.
            let accepted = listener.accept().await;
            let Ok((socket, peer)) = accepted.inspect_err(|error| eprintln!("{error}")) else {
                delay(Duration::from_millis(100)).suspend;
                continue;
            };
            scope.with(Dispatchers::Default).launch(move || {
                if let Err(error) = serve(socket, id, room).suspend {
                    eprintln!("{peer}: {error}");
                }
            });
        }
    })
    .suspend;
    Ok(())
}
