//! In traits, with and without `#[async_trait]`.

use std::cell::Cell;
use std::rc::Rc;

use async_trait::async_trait;
use futures::executor::block_on;
use suspend_runtime::prelude::*;

use super::{echo, sendable};
use crate::support::{Log, OnDrop};

struct Names(Vec<String>);

trait Native {
    #[suspend]
    async fn first(&self) -> &str;

    fn count(&self, prefix: &str) -> impl Future<Output = usize> + Send;

    #[suspend]
    async fn shouted(&self) -> String {
        echo(self.first().await).suspend.to_uppercase()
    }
}

impl Native for Names {
    #[suspend]
    async fn first(&self) -> &str {
        &echo(self).suspend.0[0]
    }

    #[suspend]
    async fn count(&self, prefix: &str) -> usize {
        yield_now().suspend;
        self.0.iter().filter(|it| it.starts_with(prefix)).count()
    }
}

#[test]
fn a_trait_declares_provides_and_promises_send() {
    fn count(names: &impl Native) -> usize {
        block_on(sendable(names.count("a")))
    }
    let names = Names(vec!["ada".into(), "bob".into()]);
    assert_eq!(block_on(sendable(names.shouted())), "ADA");
    assert_eq!(count(&names), 1);
}

#[async_trait]
trait Boxed: Sync {
    #[suspend]
    async fn get(&self, index: &str) -> Result<&str, std::num::ParseIntError>;

    async fn put(&mut self, pair: (String, OnDrop), unused: OnDrop);

    #[suspend]
    async fn length(&self, index: &str) -> Option<usize> {
        let name = self.get(index).await.ok()?;
        Some(echo(name).suspend.len())
    }
}

#[async_trait]
impl Boxed for Names {
    #[suspend]
    async fn get(&self, index: &str) -> Result<&str, std::num::ParseIntError> {
        let index: usize = index.parse()?;
        Ok(&self.0[echo(index).suspend])
    }

    #[suspend]
    async fn put(&mut self, (name, _second): (String, OnDrop), _: OnDrop) {
        if name.is_empty() {
            return;
        }
        self.0.push(echo(name).suspend);
    }
}

#[test]
fn async_trait_gives_a_boxed_future_that_is_send() {
    let (log, names): (_, &mut dyn Boxed) = (Log::default(), &mut Names(Vec::new()));
    block_on(names.put(("ada".into(), log.on_drop("second")), log.on_drop("first")));
    assert_eq!(log.take(), ["first", "second"]);
    assert_eq!(block_on(names.get("0")), Ok("ada"));
    assert_eq!(block_on(names.length("0")), Some(3));
    assert_eq!(block_on(names.length("none")), None);
}

#[async_trait(?Send)]
trait Unsent {
    async fn bump(&self) -> u8;
}

#[async_trait(?Send)]
impl Unsent for u8 {
    #[suspend]
    async fn bump(&self) -> u8 {
        let count = Rc::new(Cell::new(*self));
        count.set(echo(count.get()).suspend + 1);
        count.get()
    }
}

#[test]
fn async_trait_without_send_may_hold_anything() {
    assert_eq!(block_on((&1_u8 as &dyn Unsent).bump()), 2);
}
