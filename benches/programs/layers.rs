//! A request passes five layers that are known statically. Two of them lend a local to the next,
//! and the last yields once.

use std::hint::black_box;

use suspend_runtime::prelude::*;

use crate::clients::{load, load_on_local_set, load_on_tokio};
use crate::harness::{Target, Workload};

static PATHS: [&str; 3] = ["/orders", "/orders/open", "/profile"];

struct Request {
    user: u64,
    path: &'static str,
}

impl Request {
    fn new(number: u64) -> Self {
        let path = black_box(&PATHS)[number as usize % PATHS.len()];
        Self { user: number, path }
    }
}

struct Session {
    user: u64,
    level: u64,
}

struct Query {
    table: u64,
    key: u64,
    limit: u64,
}

struct Response {
    status: u16,
    length: u64,
}

enum Refusal {
    Forbidden,
    NotFound,
}

fn outcome(result: Result<Response, Refusal>) -> u64 {
    match result {
        Ok(response) => u64::from(response.status) + response.length,
        Err(Refusal::Forbidden) => 403,
        Err(Refusal::NotFound) => 404,
    }
}

mod ours {
    use super::*;

    #[suspend]
    pub fn serve(number: u64) -> u64 {
        outcome(authenticate(Request::new(number)).suspend)
    }

    #[suspend]
    fn authenticate(request: Request) -> Result<Response, Refusal> {
        if request.user % 101 == 100 {
            return Err(Refusal::Forbidden);
        }
        let session = Session {
            user: request.user,
            level: request.user % 4,
        };
        route(&session, request.path).suspend
    }

    #[suspend]
    fn route(session: &Session, path: &str) -> Result<Response, Refusal> {
        let table = if path.starts_with("/orders") { 1 } else { 2 };
        let length = handle(session, table).suspend?;
        Ok(Response {
            status: 200,
            length: length + path.len() as u64,
        })
    }

    #[suspend]
    fn handle(session: &Session, table: u64) -> Result<u64, Refusal> {
        let query = Query {
            table,
            key: session.user,
            limit: 10 + session.level,
        };
        let rows = fetch(&query).suspend.ok_or(Refusal::NotFound)?;
        Ok(rows * 64 + query.table)
    }

    #[suspend]
    fn fetch(query: &Query) -> Option<u64> {
        yield_now().suspend;
        (query.key % 53 != 52).then(|| (query.key ^ query.table).min(query.limit))
    }
}

mod theirs {
    use super::*;
    use crate::peers::yield_now;

    pub async fn serve(number: u64) -> u64 {
        outcome(authenticate(Request::new(number)).await)
    }

    async fn authenticate(request: Request) -> Result<Response, Refusal> {
        if request.user % 101 == 100 {
            return Err(Refusal::Forbidden);
        }
        let session = Session {
            user: request.user,
            level: request.user % 4,
        };
        route(&session, request.path).await
    }

    async fn route(session: &Session, path: &str) -> Result<Response, Refusal> {
        let table = if path.starts_with("/orders") { 1 } else { 2 };
        let length = handle(session, table).await?;
        Ok(Response {
            status: 200,
            length: length + path.len() as u64,
        })
    }

    async fn handle(session: &Session, table: u64) -> Result<u64, Refusal> {
        let query = Query {
            table,
            key: session.user,
            limit: 10 + session.level,
        };
        let rows = fetch(&query).await.ok_or(Refusal::NotFound)?;
        Ok(rows * 64 + query.table)
    }

    async fn fetch(query: &Query) -> Option<u64> {
        yield_now().await;
        (query.key % 53 != 52).then(|| (query.key ^ query.table).min(query.limit))
    }
}

pub fn workload() -> Workload {
    let ours = || load(suspending!(|number| ours::serve(number).suspend));
    Workload::new("five layers and a yield, per request", ours)
        .peer("tokio", || load_on_tokio(theirs::serve))
        .peer("tokio `LocalSet`", || load_on_local_set(theirs::serve))
        .target(Target::Speed(1.5))
}
