//! A bank of actors. Each account has a mailbox, and would close after a time without messages.
//! Tellers move money: they ask one account for it, wait for the answer, and give it to another.

use std::time::Instant;

use suspend_runtime::prelude::*;
use tokio::sync::oneshot;

use crate::clients::PATIENCE;
use crate::harness::{Sample, Workload};
use crate::peers::on_tokio;

const MAILBOX: usize = 8;
/// More than the tellers take out, so that the final balances do not depend on their order.
const OPENING_BALANCE: u64 = 1_000_000;

#[derive(Clone, Copy)]
struct Size {
    accounts: usize,
    tellers: usize,
    transfers_each: usize,
}

impl Size {
    /// The account that pays, the one that is paid, and the amount.
    fn transfer(self, teller: usize, number: usize) -> (usize, usize, u64) {
        let draw = (teller * self.transfers_each + number) * 7919;
        (
            draw % self.accounts,
            draw / 13 % self.accounts,
            draw as u64 % 100,
        )
    }

    fn sample(self, start: Instant, balances: Vec<u64>) -> Sample {
        let digest = (balances.iter()).fold(0_u64, |digest, it| digest.rotate_left(1) ^ it);
        Sample::since(start, (self.tellers * self.transfers_each) as u64, digest)
    }
}

#[derive(Debug)]
enum Message {
    Withdraw(u64, oneshot::Sender<bool>),
    Deposit(u64),
}

fn handle(message: Message, balance: &mut u64) {
    match message {
        Message::Withdraw(amount, reply) => {
            let is_covered = amount <= *balance;
            if is_covered {
                *balance -= amount;
            }
            reply.send(is_covered).unwrap();
        }
        Message::Deposit(amount) => *balance += amount,
    }
}

mod ours {
    use suspend_flow::{Receiver, Sender, channel};

    use super::*;

    #[suspend]
    fn account(mailbox: Receiver<Message>) -> u64 {
        let mut balance = OPENING_BALANCE;
        while let Ok(Some(message)) = with_timeout(PATIENCE, || mailbox.recv().suspend).suspend {
            handle(message, &mut balance);
        }
        balance
    }

    #[suspend]
    fn teller(size: Size, teller: usize, accounts: &[Sender<Message>]) {
        for number in 0..size.transfers_each {
            let (from, to, amount) = size.transfer(teller, number);
            let (reply, answer) = oneshot::channel();
            accounts[from]
                .send(Message::Withdraw(amount, reply))
                .suspend
                .unwrap();
            if answer.await.unwrap() {
                accounts[to].send(Message::Deposit(amount)).suspend.unwrap();
            }
        }
    }

    #[suspend(blocking)]
    pub fn run(size: Size) -> Sample {
        let start = Instant::now();
        let balances = coroutine_scope(|bank| {
            let (mut accounts, mut balances) = (Vec::new(), Vec::new());
            for _ in 0..size.accounts {
                let (sender, mailbox) = channel(MAILBOX);
                accounts.push(sender);
                balances.push(bank.spawn(move || account(mailbox).suspend));
            }
            let open = accounts.as_slice();
            coroutine_scope(|tellers| {
                for number in 0..size.tellers {
                    tellers.launch(move || teller(size, number, open).suspend);
                }
            })
            .suspend;
            drop(accounts);
            wait_all(balances).suspend
        })
        .suspend;
        size.sample(start, balances)
    }
}

mod theirs {
    use std::sync::Arc;

    use tokio::sync::mpsc::{Receiver, Sender, channel};
    use tokio::task::JoinSet;

    use super::*;

    async fn account(mut mailbox: Receiver<Message>) -> u64 {
        let mut balance = OPENING_BALANCE;
        while let Ok(Some(message)) = tokio::time::timeout(PATIENCE, mailbox.recv()).await {
            handle(message, &mut balance);
        }
        balance
    }

    async fn teller(size: Size, teller: usize, accounts: Arc<Vec<Sender<Message>>>) {
        for number in 0..size.transfers_each {
            let (from, to, amount) = size.transfer(teller, number);
            let (reply, answer) = oneshot::channel();
            accounts[from]
                .send(Message::Withdraw(amount, reply))
                .await
                .unwrap();
            if answer.await.unwrap() {
                accounts[to].send(Message::Deposit(amount)).await.unwrap();
            }
        }
    }

    pub async fn run(size: Size) -> Sample {
        let start = Instant::now();
        let (mut accounts, mut tasks) = (Vec::new(), Vec::new());
        for _ in 0..size.accounts {
            let (sender, mailbox) = channel(MAILBOX);
            accounts.push(sender);
            tasks.push(tokio::spawn(account(mailbox)));
        }
        let accounts = Arc::new(accounts);
        let tellers = (0..size.tellers).map(|number| teller(size, number, accounts.clone()));
        JoinSet::from_iter(tellers).join_all().await;
        drop(accounts);
        let mut balances = Vec::new();
        for task in tasks {
            balances.push(task.await.unwrap());
        }
        size.sample(start, balances)
    }
}

pub fn workloads() -> [Workload; 2] {
    [("10", 10, 4, 250), ("10,000", 10_000, 500, 60)].map(
        |(count, accounts, tellers, transfers_each)| {
            let size = Size {
                accounts,
                tellers,
                transfers_each,
            };
            Workload::new(format!("bank of {count} actors, per transfer"), move || {
                ours::run(size)
            })
            .peer("tokio", move || on_tokio(theirs::run(size)))
        },
    )
}
