//! The edges of shared flows and states.

use std::rc::Rc;

use suspend_flow::prelude::*;
use suspend_runtime::prelude::*;

use crate::{boom, ms};

#[suspend(test)]
fn a_subscriber_that_leaves_frees_the_emitter_and_the_values() {
    let events = MutableSharedFlow::new(0, 1);
    let (slow, value) = (events.subscribe(), Rc::new(()));
    events.emit(value.clone()).suspend;
    coroutine_scope(|scope| {
        let emitting = scope.local().launch(|| events.emit(value.clone()).suspend);
        delay(ms(1)).suspend;
        assert!(emitting.is_active());
        drop(slow);
    })
    .suspend;
    assert_eq!(Rc::strong_count(&value), 1);
}

#[suspend(test)]
fn a_full_buffer_drops_by_its_policy_and_keeps_the_replay() {
    for (policy, kept) in [
        (Capacity::DropOldest(1), [4, 5]),
        (Capacity::DropLatest(1), [1, 2]),
    ] {
        let events = MutableSharedFlow::new(1, policy);
        let mut slow = events.subscribe();
        (1..=5).for_each(|n| events.try_emit(n).unwrap());
        assert_eq!([slow.try_recv().unwrap(), slow.try_recv().unwrap()], kept);
        assert!(slow.try_recv().is_err());
        assert_eq!(events.replay_cache(), kept[1..]);
    }
}

#[test]
fn no_update_of_a_state_is_lost() {
    let count = MutableStateFlow::new(0);
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| (0..2000).for_each(|_| count.update(|n| n + 1)));
        }
    });
    assert_eq!(count.value(), 8000);
}

#[suspend(test)]
fn the_panic_of_a_shared_source_reaches_its_collectors() {
    supervisor_scope(|scope| {
        let quiet = scope.with(CoroutineExceptionHandler::new(|_, _| ()));
        let source = flow_of(1..).on_each(|&n| {
            if n == 2 {
                boom()
            }
        });
        let mut numbers = source
            .share_in(&quiet, SharingStarted::Lazily, 0)
            .subscribe();
        assert_eq!(numbers.recv().suspend, Some(1));
        assert!(catching(|| numbers.recv().suspend).suspend.is_err());
    })
    .suspend;
}

#[suspend(test)]
fn a_subscriber_that_returns_in_time_keeps_the_source_running() {
    coroutine_scope(|scope| {
        let source = flow_of(1..).on_each_suspending(|_| delay(ms(10)).suspend);
        let ticks = source.share_in(scope, SharingStarted::WhileSubscribed(ms(25)), 0);
        for expected in [1, 3, 5] {
            assert_eq!(ticks.first().suspend, Some(expected));
            delay(ms(15)).suspend;
        }
    })
    .suspend;
}

#[suspend(test)]
fn collectors_end_when_the_scope_of_the_source_is_cancelled() {
    coroutine_scope(|scope| {
        let state = flow_of([1]).state_in(scope, SharingStarted::Lazily, 0);
        scope.job().cancel_children();
        assert_eq!(state.into_flow().into_vec().suspend, [0]);
    })
    .suspend;
}

#[test]
fn a_value_that_uses_its_own_flow_in_a_comparison_panics_and_leaves_the_flow_whole() {
    static STATE: std::sync::OnceLock<MutableStateFlow<Nosy>> = std::sync::OnceLock::new();
    #[derive(Clone)]
    struct Nosy(u8);
    impl PartialEq for Nosy {
        fn eq(&self, _: &Self) -> bool {
            STATE.get().unwrap().value().0 == self.0
        }
    }
    let state = STATE.get_or_init(|| MutableStateFlow::new(Nosy(1)));
    let panic = std::panic::catch_unwind(|| STATE.get().unwrap().set(Nosy(2))).unwrap_err();
    assert!(
        panic
            .downcast_ref::<&str>()
            .unwrap()
            .contains("has used the flow")
    );
    assert_eq!(state.value().0, 1);
}

#[suspend(test)]
fn a_reference_to_a_mutable_hot_flow_is_a_flow() {
    let (state, shared) = (MutableStateFlow::new(1), MutableSharedFlow::new(1, 0));
    shared.emit(2).suspend;
    let sums = flow_of([4])
        .zip(&state, |a, b| a + b)
        .zip(&shared, |a, b| a + b);
    assert_eq!(sums.into_vec().suspend, [7]);
}

#[suspend(test)]
fn without_a_buffer_subscribers_that_never_wait_together_get_each_value() {
    let events = MutableSharedFlow::new(0, 0);
    let (mut polling, mut impatient) = (events.subscribe(), events.subscribe());
    let (mut polled, mut received) = (Vec::new(), Vec::new());
    coroutine_scope(|scope| {
        let emitter = scope.launch(|| {
            for n in 0..3 {
                events.emit(n).suspend
            }
        });
        for _ in 0..10 {
            polled.extend(polling.try_recv());
            delay(ms(1)).suspend;
            received.extend(
                with_timeout(ms(1), || impatient.recv().suspend)
                    .suspend
                    .ok()
                    .flatten(),
            );
        }
        emitter.cancel();
    })
    .suspend;
    assert_eq!([polled, received], [[0, 1, 2]; 2]);
    assert!(events.try_emit(3).is_err());
}
