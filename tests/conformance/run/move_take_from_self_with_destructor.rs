//! A method called on a field of a by-value `self` with a destructor only borrows it.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, pause};

struct Session { socket: Option<Noisy> }

impl Drop for Session {
    fn drop(&mut self) { println!("drop session, open: {}", self.socket.is_some()); }
}

impl Session {
    #[suspend]
    fn into_socket(mut self) -> Option<Noisy> {
        yield_now().suspend;
        self.socket.take()
    }

    #[suspend]
    fn close(mut self) {
        yield_now().suspend;
        if let Some(socket) = self.socket.take() {
            pause(socket.0).suspend;
        }
        pause("closed").suspend;
    }
}

#[suspend(blocking)]
fn main() {
    let socket = Session { socket: Some(Noisy("socket")) }.into_socket().suspend;
    Session { socket }.close().suspend;
}
