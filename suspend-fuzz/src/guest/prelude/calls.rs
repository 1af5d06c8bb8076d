// The suspending functions that generated code calls, and the futures that it awaits.

/// The call that starts a case.
pub trait Entry {
    #[suspend]
    fn enter(&self);
}

/// Runs a case in a coroutine. It is not generic, so that the code for that is compiled only once.
///
/// The plain build is never cancelled, and loses each line that names the runtime.
#[suspend(blocking)]
pub fn start(entry: &dyn Entry) {
    let context = suspend_runtime::coroutine_context().suspend;
    let job = context.get::<suspend_runtime::Job>().unwrap().clone();
    let cause = suspend_runtime::Failure::cancellation("injected");
    on_cancel(move || suspend_runtime::Job::cancel_with(&job, cause));
    entry.enter().suspend;
}

#[suspend]
pub fn pause() {
    let (point, suspends) = reach_point();
    if suspends {
        yield_now().suspend;
    }
    leave_point(point);
}

#[suspend]
pub fn echo<T>(value: T) -> T {
    pause().suspend;
    value
}

#[suspend]
pub fn consume<T>(_value: T) {
    pause().suspend;
}

#[suspend]
pub fn make(value: u32) -> Noisy {
    echo(noisy(value)).suspend
}

#[suspend]
pub fn read(source: &Noisy) -> u32 {
    pause().suspend;
    source.peek()
}

#[suspend]
pub fn alter(target: &mut Noisy, amount: u32) {
    pause().suspend;
    target.bump(amount);
}

#[suspend]
pub fn either<'a>(left: &'a Noisy, right: &'a Noisy) -> &'a Noisy {
    if slow_flip().suspend { left } else { right }
}

#[suspend]
pub fn apply<R, F: FnOnce(u32) -> R>(function: F, argument: u32) -> R {
    pause().suspend;
    function(argument)
}

#[suspend]
pub fn slow_flip() -> bool {
    pause().suspend;
    flip()
}

#[suspend]
pub fn slow_index(number: u32) -> usize {
    pause().suspend;
    index(number)
}

#[suspend]
pub fn slow_check<T>(value: T) -> Result<T, Noisy> {
    pause().suspend;
    check(value)
}

#[suspend]
pub fn call_once<R>(argument: u32, op: Suspending<impl FnOnce(u32) -> R>) -> R {
    op(argument).suspend
}

#[suspend]
pub fn call_later<R>(argument: u32, op: Suspending<impl FnOnce(u32) -> R>) -> R {
    pause().suspend;
    op(argument).suspend
}

#[suspend]
pub fn call_twice<R>(argument: u32, mut op: Suspending<impl FnMut(u32) -> R>) -> R {
    op(argument).suspend;
    op(argument + 1).suspend
}

#[suspend]
pub fn call_mut<R>(argument: u32, op: &mut Suspending<impl FnMut(u32) -> R>) -> R {
    op(argument).suspend
}

#[suspend]
pub fn call_ref<R>(argument: u32, op: &Suspending<impl Fn(u32) -> R>) -> R {
    op(argument).suspend
}

#[suspend(blocking)]
pub fn block_once<R>(argument: u32, op: Suspending<impl FnOnce(u32) -> R>) -> R {
    let _blocking = start_blocking();
    op(argument).suspend
}

#[suspend(blocking)]
pub fn block_mut<R>(argument: u32, op: &mut Suspending<impl FnMut(u32) -> R>) -> R {
    let _blocking = start_blocking();
    op(argument).suspend
}

#[suspend(blocking)]
pub fn block_ref<R>(argument: u32, op: &Suspending<impl Fn(u32) -> R>) -> R {
    let _blocking = start_blocking();
    op(argument).suspend
}

/// A future that is a suspension point. It must not move once it has been polled.
#[derive(Debug)]
pub struct Later<T> {
    value: Option<T>,
    /// The number of the point, and the future's address there.
    waiting: Option<(u32, usize)>,
    _witness: Token,
}

pub fn later<T>(value: T) -> Later<T> {
    Later {
        value: Some(value),
        waiting: None,
        _witness: Token,
    }
}

impl<T: Unpin> std::future::Future for Later<T> {
    type Output = T;
    fn poll(
        mut self: std::pin::Pin<&mut Self>,
        task: &mut std::task::Context<'_>,
    ) -> std::task::Poll<T> {
        let address = (&raw const *self).addr();
        if self.waiting.is_none() {
            let (point, suspends) = reach_point();
            self.waiting = Some((point, address));
            if suspends {
                task.waker().wake_by_ref();
                return std::task::Poll::Pending;
            }
        }
        let (point, pinned_at) = self.waiting.unwrap();
        assert!(address == pinned_at, "the future has moved");
        leave_point(point);
        std::task::Poll::Ready(self.value.take().unwrap())
    }
}

pub async fn fetch(source: &Noisy) -> u32 {
    later(()).await;
    source.peek()
}

/// What the plain build does in place of awaiting.
pub trait Block: std::future::Future + Sized {
    fn block(self) -> Self::Output {
        let mut future = std::pin::pin!(self);
        let mut task = std::task::Context::from_waker(std::task::Waker::noop());
        loop {
            if let std::task::Poll::Ready(value) = future.as_mut().poll(&mut task) {
                return value;
            }
        }
    }
}

impl<F: std::future::Future> Block for F {}
