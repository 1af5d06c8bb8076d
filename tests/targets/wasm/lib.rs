//! What `node.test.js` calls.

#[path = "../../../examples/interpreter.rs"]
#[expect(dead_code, reason = "it has a `main`")]
mod interpreter;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use js_sys::{Function, Promise};
use suspend_runtime::prelude::*;
use suspend_runtime::{TickLoop, now, virtual_time};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise};

const HOUR: Duration = Duration::from_secs(3600);

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Runs `block` on `GlobalScope`.
fn promise<T: Into<JsValue>>(block: Suspending<impl FnOnce() -> T + 'static>) -> Promise {
    let mut resolver = None;
    let promise = Promise::new(&mut |resolve, _| resolver = Some(resolve));
    let resolve: Function = resolver.unwrap();
    GlobalScope.local().launch(suspending!(move || {
        let value = block.call_once(()).suspend.into();
        resolve.call1(&JsValue::NULL, &value).unwrap();
    }));
    promise
}

#[wasm_bindgen(start)]
fn start() {
    #[wasm_bindgen]
    extern "C" {
        #[wasm_bindgen(js_name = onPanic)]
        fn on_panic(message: &str);
    }
    std::panic::set_hook(Box::new(|info| on_panic(&info.to_string())));
}

#[wasm_bindgen]
pub fn interpret() -> String {
    interpreter::run(interpreter::SCRIPT).unwrap()
}

#[wasm_bindgen]
pub fn sleep(milliseconds: u32) -> Promise {
    promise(suspending!(move || {
        let start = now();
        delay(ms(milliseconds.into())).suspend;
        (now() - start).as_millis() as u32
    }))
}

#[wasm_bindgen]
pub fn children_in_order_of_delay() -> Promise {
    promise(suspending!(|| {
        let order = &RefCell::new(String::new());
        coroutine_scope(|scope| {
            for (name, time) in [('c', 90), ('a', 1), ('b', 45)] {
                scope.local().launch(move || {
                    delay(ms(time)).suspend;
                    let name = with_context(Dispatchers::Io, || name).suspend;
                    order.borrow_mut().push(name);
                });
            }
        })
        .suspend;
        order.take()
    }))
}

#[wasm_bindgen]
pub fn cancel_a_sleeper() -> Promise {
    promise(suspending!(|| {
        let log = Rc::new(RefCell::new(String::new()));
        let own = log.clone();
        let sleeper = GlobalScope.local().launch(move || {
            try_finally(
                || delay(HOUR).suspend,
                |_| {
                    delay(ms(1)).suspend;
                    own.borrow_mut().push_str("cleaned");
                },
            )
            .suspend
        });
        yield_now().suspend;
        sleeper.cancel();
        sleeper.join().suspend;
        log.take()
    }))
}

#[wasm_bindgen]
pub fn time_out_a_busy_loop() -> Promise {
    promise(suspending!(|| {
        let result = with_timeout::<()>(ms(20), || {
            loop {
                yield_now().suspend
            }
        })
        .suspend;
        result.is_err()
    }))
}

#[wasm_bindgen]
pub fn await_within(other: Promise, milliseconds: u32) -> Promise {
    promise(suspending!(move || {
        let limit = ms(milliseconds.into());
        let result = with_timeout(limit, move || JsFuture::from(other).await).suspend;
        result.map_or("timed out".into(), Result::unwrap)
    }))
}

#[wasm_bindgen]
pub fn as_a_future() -> Promise {
    #[suspend(local)]
    async fn answer() -> Result<JsValue, JsValue> {
        delay(ms(2)).suspend;
        Ok(GlobalScope.spawn(|| 42).wait().suspend.into())
    }
    future_to_promise(answer())
}

#[wasm_bindgen]
pub fn frames_until_an_hour_has_passed() -> u32 {
    let mut game = TickLoop::new();
    let job = game.scope().launch(suspending!(|| delay(HOUR).suspend));
    (1..)
        .find(|_| (game.tick(HOUR / 60), job.is_completed()).1)
        .unwrap()
}

#[wasm_bindgen]
pub fn virtual_seconds() -> u32 {
    run_test(suspending!(|| {
        delay(HOUR).suspend;
        virtual_time().as_secs() as u32
    }))
}

#[wasm_bindgen]
pub fn block() {
    run_blocking(suspending!(|| delay(ms(1000)).suspend));
}
