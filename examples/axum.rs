//! A shop on axum, which asks a warehouse over HTTP. `/order` is written with coroutines, and the rest
//! is ordinary `async` code. Both use one pool of connections, and log in the same spans.
//!
//! ```sh
//! cargo run --features ecosystem --example axum -- [PORT]
//! curl http://127.0.0.1:3000/stock/nails
//! curl --data 'nails glue' http://127.0.0.1:3000/order
//! ```

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use suspend_runtime::prelude::*;
use tokio::net::TcpListener;
use tracing::{info, instrument};

const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct Shop {
    client: Client<HttpConnector, Body>,
    warehouse: SocketAddr,
}

impl Shop {
    #[instrument(skip(self))]
    async fn count(&self, item: &str) -> Result<u32, StatusCode> {
        let address = format!("http://{}/{item}", self.warehouse);
        let address = address.parse().or(Err(StatusCode::BAD_REQUEST))?;
        let response = self.client.get(address).await;
        let body = response.or(Err(StatusCode::BAD_GATEWAY))?.into_body();
        let body = to_bytes(Body::new(body), 16).await;
        let body = body.or(Err(StatusCode::BAD_GATEWAY))?;
        let count = String::from_utf8_lossy(&body).parse();
        count
            .or(Err(StatusCode::NOT_FOUND))
            .inspect(|count| info!(count))
    }

    /// Asks for all the items at once. The children borrow the shop and the text, which `tokio::spawn`
    /// cannot allow.
    #[suspend]
    fn complete_sets(&self, items: &str) -> Result<u32, StatusCode> {
        let counts = coroutine_scope(|scope| {
            let ask = |item| scope.spawn(move || self.count(item).await);
            wait_all(items.split_whitespace().map(ask)).suspend
        })
        .suspend;
        let counts: Vec<_> = counts.into_iter().collect::<Result<_, _>>()?;
        counts.into_iter().min().ok_or(StatusCode::BAD_REQUEST)
    }
}

#[instrument(skip_all)]
async fn stock(State(shop): State<Shop>, Path(item): Path<String>) -> Result<String, StatusCode> {
    Ok(format!("{} in stock\n", shop.count(&item).await?))
}

/// If the client goes away, axum drops this future, and that cancels the coroutines.
#[suspend]
#[instrument(skip(shop))]
async fn order(State(shop): State<Shop>, items: String) -> Result<String, StatusCode> {
    let sets = with_timeout(PATIENCE, || shop.complete_sets(&items).suspend).suspend;
    let sets = sets.or(Err(StatusCode::GATEWAY_TIMEOUT))??;
    info!(sets);
    Ok(format!("{sets} complete set(s)\n"))
}

/// Starts a stand-in for the other service.
async fn start_warehouse() -> io::Result<SocketAddr> {
    let slowly = async || {
        info!("looking for an anvil");
        tokio::time::sleep(PATIENCE / 10).await;
        "1"
    };
    let routes = Router::new()
        .route("/nails", get("500"))
        .route("/glue", get("3"))
        .route("/anvil", get(slowly))
        .route("/unicorn", get(std::future::pending::<()>));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(address)
}

#[tokio::main]
async fn main() -> io::Result<()> {
    let format = tracing_subscriber::fmt().without_time().with_target(false);
    format.init();
    let shop = Shop {
        client: Client::builder(TokioExecutor::new()).build_http(),
        warehouse: start_warehouse().await?,
    };
    let routes = Router::new()
        .route("/stock/{item}", get(stock))
        .route("/order", post(order))
        .with_state(shop);

    let port = std::env::args().nth(1).unwrap_or("3000".into());
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    println!("listening on {}", listener.local_addr()?);
    axum::serve(listener, routes)
        .with_graceful_shutdown(async { _ = tokio::signal::ctrl_c().await })
        .await?;
    println!("stopped");
    Ok(())
}
