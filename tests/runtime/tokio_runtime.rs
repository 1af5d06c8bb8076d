//! One tokio runtime serves every thread, and a blocking call works inside any.

use std::io::Write;
use std::net::TcpListener;
use std::sync::mpsc;
use std::thread;

use suspend_runtime::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::support::*;

fn runtimes() -> [Runtime; 2] {
    let mut one_worker = Builder::new_multi_thread();
    one_worker.worker_threads(1);
    [Builder::new_current_thread(), one_worker].map(|mut it| it.enable_all().build().unwrap())
}

/// Does what hangs where tokio's budget, deferred wakes or timers are those of a blocked scheduler.
#[suspend(blocking)]
fn use_tokio() -> usize {
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    (0..1000).for_each(move |number| sender.send(number).unwrap());
    let drain = async {
        let mut count = 0;
        while receiver.recv().await.is_some() {
            count += 1;
        }
        count
    };
    tokio::task::yield_now().await;
    tokio::time::sleep(ms(1)).await;
    drain.await + tokio::spawn(async { 1 }).await.unwrap()
}

#[test]
fn a_blocking_call_works_in_block_on_in_a_task_and_in_a_local_set() {
    for runtime in runtimes() {
        assert_eq!(runtime.block_on(async { use_tokio() }), 1001);
        assert_eq!(
            runtime
                .block_on(runtime.spawn(async { use_tokio() }))
                .unwrap(),
            1001
        );
        let tasks = tokio::task::LocalSet::new();
        assert_eq!(
            tasks
                .block_on(&runtime, tasks.spawn_local(async { use_tokio() }))
                .unwrap(),
            1001
        );
    }
}

#[test]
#[suspend(blocking)]
fn a_blocking_call_works_inside_our_own_runtime() {
    assert_eq!(Handle::current().block_on(async { use_tokio() }), 1001);
    assert_eq!(tokio::spawn(async { use_tokio() }).await.unwrap(), 1001);
    assert_eq!(tokio::task::spawn_blocking(use_tokio).await.unwrap(), 1001);
}

#[test]
fn a_socket_and_a_task_outlive_their_thread_and_need_no_free_worker() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, pool) = (listener.local_addr().unwrap(), Dispatcher::thread("busy"));
    let connect = suspending!(move || {
        let mut socket = TcpStream::connect(address).await.unwrap();
        tokio::spawn(async move { socket.read_u8().await.unwrap() })
    });
    let reading = futures::executor::block_on(to_future(pool.clone(), connect));
    let (release, released) = mpsc::channel::<()>();
    GlobalScope.with(pool).launch(move || _ = released.recv());
    listener.accept().unwrap().0.write_all(&[7]).unwrap();
    assert_eq!(futures::executor::block_on(reading).unwrap(), 7);
    drop(release);
}

#[test]
fn a_timer_works_on_ones_own_dispatcher_and_without_any() {
    let (pump, (sender, results)) = (Pump::new(), mpsc::channel());
    for context in [pump.context(), CoroutineContext::EMPTY] {
        let sender = sender.clone();
        let nap = suspending!(|| tokio::time::sleep(ms(1)).await);
        start_coroutine(context, nap, move |result| sender.send(result).unwrap());
        let result = std::iter::repeat_with(|| (pump.drain(), results.recv_timeout(ms(1))).1)
            .find_map(Result::ok);
        assert!(result.unwrap().is_ok());
    }
}

#[test]
#[suspend(blocking)]
fn a_loop_in_an_async_fn_yields_although_its_futures_are_ready() {
    async fn spin(lock: &tokio::sync::Mutex<()>) {
        loop {
            drop(lock.lock().await);
        }
    }
    let lock = tokio::sync::Mutex::new(());
    assert!(with_timeout(ms(5), || spin(&lock).await).suspend.is_err());
    assert!(tokio::time::timeout(ms(5), spin(&lock)).await.is_err());
}

#[test]
#[suspend(blocking)]
fn plain_code_that_blocks_on_futures_has_no_budget() {
    let lock = tokio::sync::Mutex::new(0);
    *lock.lock().await += 1;
    futures::executor::block_on(async {
        for _ in 0..1000 {
            *lock.lock().await += 1;
        }
    });
    assert_eq!(lock.into_inner(), 1001);
}

#[test]
fn a_coroutine_keeps_the_multi_thread_runtime_that_it_was_sent_from() {
    let [_, runtime] = runtimes();
    let current = suspending!(|| with_context(Dispatchers::Io, || Handle::current().id()).suspend);
    let used = runtime.block_on(async { to_future(Dispatchers::Default, current).await });
    assert_eq!(used, runtime.handle().id());
}

#[test]
#[cfg_attr(miri, ignore = "it needs a process of its own")]
fn a_runtime_that_is_handed_in_serves_every_dispatcher() {
    if in_own_process().is_some() {
        return;
    }
    let [_, runtime] = runtimes();
    suspend_runtime::set_tokio_runtime(runtime.handle().clone()).unwrap();
    for dispatcher in [Dispatchers::Default, Dispatchers::Io] {
        let used = futures::executor::block_on(to_future(dispatcher, || Handle::current().id()));
        assert_eq!(used, runtime.handle().id());
    }
    assert!(suspend_runtime::set_tokio_runtime(runtime.handle().clone()).is_err());
}

#[test]
#[cfg_attr(miri, ignore = "it needs a process of its own")]
fn the_program_ends_after_a_blocking_task() {
    match in_own_process() {
        Some(stderr) => assert_eq!(stderr, "queued\nwritten\n"),
        None => run_blocking(suspending!(|| {
            tokio::io::stderr().write_all(b"queued\n").await.unwrap();
            let (has_started, wait) = tokio::sync::oneshot::channel();
            tokio::task::spawn_blocking(|| {
                has_started.send(()).unwrap();
                thread::sleep(ms(300));
                eprintln!("written");
            });
            wait.await.unwrap();
        })),
    }
}

#[test]
fn the_panic_of_a_producer_reaches_its_consumer_and_not_the_job_in_its_context() {
    run_blocking(suspending!(|| {
        let context = coroutine_context().suspend;
        let mut stream = suspend_runtime::to_stream(
            context,
            suspending!(|_: suspend_runtime::Emitter<u8>| quiet_panic("producer")),
        );
        let failure = catching(|| suspend_runtime::next_item(&mut stream).suspend).suspend;
        assert!(failure.unwrap_err().message() == "producer" && is_active().suspend);
    }));
}

#[test]
fn a_delay_ends_when_the_paused_runtime_that_it_began_on_has_gone() {
    #[suspend]
    async fn nap() {
        delay(ms(3_600_000)).suspend
    }
    let paused = Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    let (paused, mut nap) = (paused.unwrap(), Box::pin(nap()));
    assert!(
        paused
            .block_on(async { futures::poll!(&mut nap) })
            .is_pending()
    );
    drop(paused);
    futures::executor::block_on(nap);
}

#[test]
fn ticks_do_not_use_up_the_budget_of_the_task_that_makes_them() {
    for runtime in runtimes() {
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        let mut game = suspend_runtime::TickLoop::new();
        let receive = suspending!(move || for _ in 0..300 {
            receiver.recv().await;
        });
        let receiving = game.scope().launch(receive);
        runtime.block_on(async {
            for _ in 0..300 {
                sender.send(()).unwrap();
                game.tick(ms(1));
            }
        });
        assert!(receiving.is_completed());
    }
}
