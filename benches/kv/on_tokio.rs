//! `examples/kv_server` written on tokio, with the same protocol, idle timeout and shutdown, and as
//! many threads: one that accepts, and a worker for each core.

#[path = "../../examples/kv_server/protocol.rs"]
mod protocol;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::timeout;

use protocol::Store;

const IDLE: Duration = Duration::from_secs(60);

async fn answer_requests(socket: &mut TcpStream, store: &Store) -> io::Result<()> {
    let (mut input, mut output) = (Vec::with_capacity(4096), Vec::new());
    while timeout(IDLE, socket.read_buf(&mut input)).await?? > 0 {
        store.answer(&mut input, &mut output)?;
        socket.write_all(&output).await?;
        output.clear();
    }
    Ok(())
}

/// Each connection has a signal of its own, since polling a shared one would take a shared lock.
async fn serve(
    mut socket: TcpStream,
    store: Arc<Store>,
    shutdown: oneshot::Receiver<()>,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    tokio::select! {
        biased;
        result = answer_requests(&mut socket, &store) => return result,
        _ = shutdown => {}
    }
    let goodbye = socket.write_all(b"-ERR shutting down\r\n");
    timeout(Duration::from_secs(1), goodbye).await?
}

#[tokio::main]
async fn main() -> io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(1024)?;
    let store = Arc::new(Store::default());
    let (mut connections, mut signals) = (JoinSet::new(), Vec::new());
    let mut interrupted = std::pin::pin!(tokio::signal::ctrl_c());
    println!("listening on {}", listener.local_addr()?);
    loop {
        let (socket, _) = tokio::select! {
            accepted = listener.accept() => accepted?,
            _ = &mut interrupted => break,
        };
        let (signal, shutdown) = oneshot::channel();
        signals.push(signal);
        connections.spawn(serve(socket, store.clone(), shutdown));
    }
    drop(signals);
    connections.join_all().await;
    println!("stopped with {} key(s)", store.len());
    Ok(())
}
