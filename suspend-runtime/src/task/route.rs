//! Where a coroutine that can continue is sent.

use std::sync::Arc;

use suspend_core::raw::{CoroutineRef, contain, report};

use super::thread::{deferring, here};
use super::{After, Home, Mark, Running, Urgency, host, queue_if_member, run_once, trampoline};
use crate::{ContinuationInterceptor, CoroutineContext, Dispatchers, Resumption, tokio_runtime};

/// What a coroutine's dispatcher does with it. For a built-in dispatcher, the runtime does that without a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Route {
    /// Its interceptor decides, if it has one.
    Intercept,
    /// Once it has started, it is queued on its own thread.
    Home,
    /// Once it has started, it is queued in the pool if it may move, and else on its own thread.
    Pool,
    /// As `Intercept`, where the interceptor is a `TickLoop`, whose clock the coroutine follows.
    Ticked,
    /// It runs only inside the polls of a future.
    Host,
    /// It runs on its dispatcher, but borrows from a future, and so runs only while the future is being polled.
    Gated,
}

/// What a new coroutine inherits of where its parent runs.
#[derive(Clone)]
pub(crate) struct Placement {
    pub route: Route,
    pub is_awaited: bool,
    /// The future, for the routes `Host` and `Gated`.
    pub host: Option<Arc<Home>>,
}

impl Placement {
    /// The placement of a job without a body.
    pub const NOWHERE: Self = Self {
        route: Route::Intercept,
        is_awaited: false,
        host: None,
    };

    /// The placement of a coroutine with this context, for which no blocking call waits.
    pub fn by(context: &CoroutineContext) -> Self {
        let known = |code| {
            [Route::Home, Route::Pool, Route::Ticked]
                .into_iter()
                .find(|&route| route as u8 == code)
        };
        let route = context.interceptor().and_then(|it| known(it.route()));
        Self {
            route: route.unwrap_or(Route::Intercept),
            is_awaited: false,
            host: None,
        }
    }

    /// The placement of a running coroutine.
    #[inline]
    pub fn of(this: Running<'_>) -> Self {
        let host = match this.task().route {
            Route::Host | Route::Gated => Some(host::home_of(this)),
            _ => None,
        };
        Self {
            route: this.task().route,
            is_awaited: this.task().has(Mark::Awaited),
            host,
        }
    }

    /// `context + elements`, with the placement that goes with it, and whether the dispatcher changes.
    pub fn adding(
        &self,
        context: &CoroutineContext,
        elements: CoroutineContext,
    ) -> (CoroutineContext, Self, bool) {
        let identity = |context: &CoroutineContext| context.interceptor().map(|it| it.identity());
        let moves = identity(&elements).is_some_and(|new| Some(new) != identity(context));
        let sum = context + elements;
        let placement = match self.host.as_ref().filter(|host| host::borrows(host)) {
            _ if !moves => self.clone(),
            // The polling thread has no event loop, to which a value that is not `Send` could come back.
            _ if self.host.is_some() && is_unconfined(&sum) => Self {
                route: Route::Host,
                ..self.clone()
            },
            Some(host) => Self {
                route: Route::Gated,
                is_awaited: false,
                host: Some(host.clone()),
            },
            None => Self::by(&sum),
        };
        let sum = match (&placement.host, placement.route) {
            (Some(host), Route::Gated) => sum + host::BorrowsFromFuture(host.clone()),
            _ => sum,
        };
        (sum, placement, moves)
    }
}

fn is_unconfined(context: &CoroutineContext) -> bool {
    (context.interceptor()).is_some_and(|it| it.identity() == Dispatchers::Unconfined.identity())
}

/// Has the coroutine look at its wait again. It never unwinds.
#[inline]
pub(crate) fn wake(coroutine: &CoroutineRef) {
    if let Some(resumption) = coroutine.unpark() {
        contain(|| dispatch(resumption, Urgency::Wake));
    }
}

/// As [`wake`], but no coroutine runs before this returns.
#[inline]
pub(crate) fn wake_deferred(coroutine: &CoroutineRef) {
    deferring(true, || wake(coroutine));
}

/// Sends a coroutine to where its dispatcher would.
#[inline]
pub(crate) fn dispatch(resumption: Resumption, urgency: Urgency) {
    let Err(mut resumption) = queue_if_member(resumption) else {
        return;
    };
    let Some(this) = Running::behind(&mut resumption) else {
        return resumption.dispatch();
    };
    let home = this.home_address();
    match this.task().route {
        Route::Home if home != 0 && here(|here| here.is_home(home)) => {
            here(|here| here.push(resumption))
        }
        Route::Home if home != 0 => post(resumption),
        Route::Pool if home != 0 => {
            _ = to_own_thread_or_pool(resumption, urgency).map(Resumption::intercept)
        }
        Route::Host
            if urgency == Urgency::Launch
                && is_unconfined(&this.coroutine.context)
                && host::is_active(home) =>
        {
            resumption.intercept()
        }
        Route::Host | Route::Gated => host::home_of(this).mailbox.post(resumption),
        _ => resumption.intercept(),
    }
}

/// Queues a coroutine that has started on a built-in dispatcher. Gives back one that has yet to start there.
pub(crate) fn to_own_thread_or_pool(
    mut resumption: Resumption,
    urgency: Urgency,
) -> Option<Resumption> {
    let Some(this) = Running::behind(&mut resumption).filter(|it| it.home_address() != 0) else {
        return Some(resumption);
    };
    let is_in_pool = this.with_home(|home| home.is_some_and(|home| home.pool.is_some()));
    // A coroutine of a pool that was started on another thread goes to the pool now.
    if !is_in_pool && this.task().route == Route::Pool && this.leave_home() {
        return Some(resumption);
    }
    let is_here = here(|here| here.is_home(this.home_address()));
    match is_in_pool && this.check_movable().is_ok() {
        true if is_here => here(|here| here.push_to_pool(resumption, urgency)),
        true => match this.with_home(|home| home?.pool.clone()) {
            Some(pool) => pool.push(resumption, urgency),
            None => unreachable!("its home is in a pool"),
        },
        false if is_here => here(|here| here.push(resumption)),
        false => post(resumption),
    }
    None
}

/// Queues a coroutine on its own thread, or on this one if it has none.
#[inline]
pub(crate) fn to_own_thread(mut resumption: Resumption) {
    let home = Running::behind(&mut resumption).map_or(0, Running::home_address);
    match home == 0 || here(|here| here.is_home(home)) {
        true => here(|here| here.push(resumption)),
        false => post(resumption),
    }
}

/// Posts a coroutine to the thread that is its home. Gives it back if no event loop is running there.
fn offer(mut resumption: Resumption) -> Result<(), Resumption> {
    let this = Running::expect(resumption.current());
    match this.with_home(|home| Some(home?.mailbox.clone())) {
        Some(mailbox) => mailbox.offer(resumption).map(drop),
        None => Err(resumption),
    }
}

#[inline(never)]
fn post(resumption: Resumption) {
    if let Err(resumption) = offer(resumption) {
        wait_for_a_loop(resumption);
    }
}

/// Leaves a coroutine to its thread's next event loop, and says so.
#[cold]
fn wait_for_a_loop(mut resumption: Resumption) {
    let this = Running::expect(resumption.current());
    let (site, route) = (this.coroutine.site, this.task().route);
    let mailbox = this.with_home(|home| Some(home?.mailbox.clone()));
    mailbox.expect("it has a thread").post(resumption);
    if route == Route::Ticked {
        return report(format_args!(
            "the coroutine started at {site} can continue only on its own thread, and waits for a tick \
             or an event loop there"
        ));
    }
    let message = format_args!(
        "the coroutine started at {site} can continue only on its own thread, which is not running \
         an event loop. Resume it there, or start it inside `run_blocking` or on a dispatcher"
    );
    match here(|here| here.defers()) {
        true => report(message),
        false => panic!("{message}"),
    }
}

/// Implements `Resumption::run`.
pub(crate) fn run(resumption: Resumption) {
    if here(|here| here.defers()) {
        return defer(resumption);
    }
    let run = || super::outside_running(|| run_in_place(resumption));
    tokio_runtime::entered(|| trampoline::with_deferred(run));
}

/// Runs a coroutine that the running one has just made, or that this thread's queue held.
#[inline]
pub(crate) fn run_in_place(mut resumption: Resumption) {
    if Running::behind(&mut resumption).is_none() {
        return resumption.run();
    }
    while let Some(next) = follow_up(run_once(resumption)) {
        resumption = next;
    }
}

/// Acts on the end of a run. Returns a coroutine that this thread is to run next.
#[inline(always)]
pub(crate) fn follow_up(after: After) -> Option<Resumption> {
    match after {
        After::Nothing => None,
        After::Continue(caller) => Some(caller),
        After::Requeue(resumption) => requeue(resumption),
        After::Elsewhere(resumption) => send_home(resumption),
    }
}

/// Dispatches a coroutine that has just run here. Gives it back if there is no queue to wait in.
#[inline(always)]
fn requeue(resumption: Resumption) -> Option<Resumption> {
    let mut resumption = queue_if_member(resumption).err()?;
    let this = Running::expect(resumption.current());
    if this.task().route == Route::Home {
        here(|here| here.push(resumption));
    } else if this.task().route != Route::Intercept || this.coroutine.context.has_interceptor() {
        // The runner may be inside a scope's first run, which must not unwind.
        contain(|| dispatch(resumption, Urgency::Yield));
    } else if here(|here| here.loops()) > 0 {
        here(|here| here.push(resumption));
    } else {
        return Some(resumption);
    }
    None
}

/// Sends a coroutine that cannot be entered here to where it can. If that is a thread without an
/// event loop, and the coroutine may leave it, this gives it back to be run here after all.
#[cold]
fn send_home(mut resumption: Resumption) -> Option<Resumption> {
    let this = Running::expect(resumption.current());
    let route = this.task().route;
    if this.members().is_some()
        || route == Route::Host
        || route == Route::Gated && !this.task().has(Mark::Admitted)
    {
        dispatch(resumption, Urgency::Wake);
        return None;
    }
    let mut resumption = offer(resumption).err()?;
    // With the route `Home`, a coroutine has its alarms in its thread's loop, and so cannot leave.
    if route != Route::Home && Running::expect(resumption.current()).leave_home() {
        return Some(resumption);
    }
    wait_for_a_loop(resumption);
    None
}

/// Queues a coroutine that may not run in place: on this thread if something here will run the queue, and else
/// on `Default`.
#[cold]
fn defer(resumption: Resumption) {
    let Err(mut resumption) = queue_if_member(resumption) else {
        return;
    };
    let this = Running::expect(resumption.current());
    let home = this.home_address();
    let is_here = home == 0 || here(|here| here.is_home(home));
    if is_here && here(|here| here.loops()) > 0 {
        return here(|here| here.push(resumption));
    }
    if is_here {
        let Err(refused) = trampoline::defer(resumption) else {
            return;
        };
        resumption = refused;
    }
    if let Some(homeless) = send_home(resumption) {
        crate::dispatch::run_on_default(homeless);
    }
}
