//! A crate for rustdoc.

use std::fmt::Display;

use suspend_runtime::prelude::*;

/// Reads a line.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// assert_eq!(run_blocking(suspending!(|| documented::line(" a").suspend)), "a");
/// ```
#[suspend]
pub fn line(text: &str) -> &str {
    yield_now().suspend;
    text.trim()
}

#[suspend]
pub fn digits(#[cfg(test)] _: u8, skipped: impl Display) -> impl Iterator<Item = u8> + Send {
    //! Documented from inside.
    line("").suspend;
    skipped.to_string().into_bytes().into_iter()
}

/// Calls the signature that only the compiler sees.
pub fn sent() -> impl Send {
    run_blocking(suspending!(|| digits(1).suspend.count()))
}

/// Does not suspend.
#[suspend(blocking)]
pub fn plain(count: u8) -> u8 {
    count
}

pub trait Sink {
    /// Takes bytes.
    #[suspend]
    fn put(&mut self, bytes: &[u8]);

    #[suspend]
    fn flush(&mut self) -> bool {
        self.put(&[]).suspend;
        true
    }

    #[suspend]
    fn each<'a, T: ?Sized + 'a, const N: usize>(
        &'a mut self,
        items: &'a [(&T,); N],
        visit: Suspending<impl for<'b> FnMut(&'b T) -> std::io::Result<()>>,
    ) -> Box<dyn Iterator<Item = Vec<u8>> + 'a>
    where
        Self: Sized;
}

pub struct Reader(pub Box<dyn Sink>, pub Box<dyn upstream::Source>);

impl Reader {
    #[suspend]
    pub fn byte(&mut self) -> Option<u8> {
        self.1.next("").suspend
    }
}

impl upstream::Source for Reader {
    #[suspend]
    fn next(&mut self, prompt: &str) -> Option<u8> {
        line(prompt).suspend;
        self.byte().suspend
    }
}

/// Is awaited.
#[suspend]
pub async fn fetch(key: &str, (_, size): (u8, usize)) -> usize {
    line(key).suspend.len() + size
}

#[suspend]
pub async fn opaque() -> impl Display {
    line("").suspend
}

pub trait Service {
    fn call(&self) -> impl Future<Output = usize> + Send;
    fn show(&self) -> impl Future<Output = String> + Send;
}

impl Service for u8 {
    #[suspend]
    async fn call(&self) -> usize {
        line("").suspend.len() + fetch("", (0, 0)).await
    }

    async fn show(&self) -> String {
        fetch("", (0, 0)).await;
        opaque().await.to_string()
    }
}
