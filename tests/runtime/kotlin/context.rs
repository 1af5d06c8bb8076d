use std::ptr;

use suspend_runtime::Element;

use super::*;
use crate::support::in_scope;

pub const TRACES: &str = include_str!("traces/context.out");
const EMPTY: CoroutineContext = CoroutineContext::EMPTY;

fn order(context: &CoroutineContext) -> String {
    let names = context.fold(Vec::new(), |mut names, element| {
        names.push(match element.downcast_ref::<CoroutineName>() {
            Some(name) => format!("name={name}"),
            None if element.downcast_ref::<Job>().is_some() => "job".into(),
            None if element.by_key::<dyn ContinuationInterceptor>().is_some() => {
                "interceptor".into()
            }
            None => format!("{element:?}").replace('(', "=").replace(')', ""),
        });
        names
    });
    format!("[{}]", names.join(", "))
}

fn has_dispatcher(context: &CoroutineContext, dispatcher: &dyn ContinuationInterceptor) -> bool {
    context.interceptor().unwrap().identity() == dispatcher.identity()
}

#[test]
fn get_and_minus_key() {
    let a = CoroutineContext::from(A(1));
    let context = &a + B(2) + C(3);
    let is_self = ptr::eq(a.get::<A>().unwrap(), context.get().unwrap());
    let absent = a.get::<B>().map_or("null", |_| "present");
    say(format!(
        "B={} self={is_self} absent={absent}",
        context.get::<B>().unwrap().0
    ));
    say(format!(
        "without B {}, original {}",
        order(&context.minus_key::<B>()),
        order(&context)
    ));
    say(format!(
        "absent key keeps the object: {}",
        context.minus_key::<Job>().ptr_eq(&context)
    ));
    say(format!(
        "one left is the element: {}",
        context.minus_key::<B>().minus_key::<C>() == a
    ));
    say(format!(
        "none left is empty: {}",
        a.minus_key::<A>().ptr_eq(&EMPTY)
    ));
    assert_eq!(context.get::<C>().unwrap().0, 3);
    same_trace!();
}

#[test]
fn right_bias_and_fold_order() {
    let context = A(1) + B(1) + C(1);
    say(order(&context));
    say(order(&(&context + A(2))));
    say(order(&(A(2) + &context)));
    say(order(&(context + (B(2) + A(2)))));
    same_trace!();
}

#[test]
fn interceptor_folds_last() {
    let (d, e) = (Pump::new().context(), Pump::new());
    say(order(&(&d + A(1) + B(1))));
    say(order(&(A(1) + &d + B(1))));
    say(order(&(A(1) + (&d + B(1)) + A(2))));
    let replaced = d + A(1) + e.clone();
    say(format!(
        "replaced: {} {}",
        has_dispatcher(&replaced, &e),
        order(&replaced)
    ));
    same_trace!();
}

#[cfg_attr(miri, ignore = "too slow")]
#[test]
fn identity_and_associativity() {
    let (a, b) = (EMPTY + A(1), EMPTY + B(1));
    let ab = &a + &b;
    say(format!(
        "right identity, same object: {}",
        (&ab + EMPTY).ptr_eq(&ab)
    ));
    say(format!(
        "left identity, same object: {}",
        (EMPTY + &ab).ptr_eq(&ab)
    ));
    say(format!("equal in any order: {}", ab == b + &a));
    let pump = || Pump::new().context();
    let samples = [
        EMPTY,
        a,
        A(2).into(),
        ab,
        pump(),
        pump() + B(2),
        C(1) + A(3),
    ];
    let mut holds = true;
    for x in &samples {
        for y in &samples {
            for z in &samples {
                let (left, right) = ((x + y) + z, x + (y + z));
                holds &= left == right && order(&left) == order(&right);
            }
        }
    }
    say(format!("associative, order included: {holds}"));
    same_trace!();
}

#[test]
fn child_context_formula() {
    #[suspend]
    fn child(outer: CoroutineContext) {
        let own = coroutine_context().suspend;
        say(order(&own));
        say(format!(
            "same dispatcher: {}",
            has_dispatcher(&own, outer.interceptor().unwrap())
        ));
        let (job, outer_job) = (own.get::<Job>().unwrap(), outer.get::<Job>());
        let parent_is_outer = job.parent().as_ref() == outer_job;
        say(format!(
            "same job: {}, parent is outer: {parent_is_outer}",
            Some(job) == outer_job
        ));
    }

    let launcher = suspending!(|| {
        coroutine_scope(suspending!(|scope| {
            let outer = coroutine_context().suspend;
            let inner = scope.with(CoroutineName::new("inner") + B(2));
            inner.launch(suspending!(move || child(outer).suspend));
        }))
        .suspend;
        let global = GlobalScope
            .spawn(suspending!(|| coroutine_context().suspend))
            .wait()
            .suspend;
        say(format!(
            "falls back to Default: {}",
            has_dispatcher(&global, &Dispatchers::Default)
        ));
    });
    run_test(suspending!(move || with_context(
        A(1) + CoroutineName::new("outer"),
        launcher
    )
    .suspend));
    same_trace!();
}

#[test]
fn explicit_job_becomes_parent() {
    let given = CompletableJob::new();
    let stray = std::sync::OnceLock::new();
    in_scope(suspending!(|scope| {
        let outer = scope.launch(suspending!(|| {
            coroutine_scope(suspending!(|scope| {
                stray
                    .set(
                        scope
                            .with(&given)
                            .launch(suspending!(|| park("stray").suspend)),
                    )
                    .unwrap();
                park("outer").suspend;
            }))
            .suspend
        }));
        yield_now().suspend;
        yield_now().suspend;
        let stray: &Job = stray.get().unwrap();
        let is_child = stray.parent().as_ref() == Some(&*given);
        say(format!(
            "is the given job: {}, is its child: {is_child}",
            *stray == *given
        ));
        outer.cancel();
        delay(crate::support::ms(1)).suspend;
        assert!(
            !outer.is_completed(),
            "a borrowing scope waits for the stray"
        );
        say(format!("stray {}", flags(stray)));
        given.cancel_and_join().suspend;
        outer.join().suspend;
    }));
    same_trace!();
}

#[test]
fn key_matching() {
    #[derive(Debug)]
    struct Item<const ID: u8>;

    impl<const ID: u8> Element for Item<ID> {
        type Key = Self;

        fn as_key(&self) -> &Self {
            self
        }
    }

    say(format!(
        "found with an equal key: {}",
        (EMPTY + Item::<1>).get::<Item<1>>().is_some()
    ));
    let (equal, different) = (EMPTY + Item::<1> + Item::<1>, EMPTY + Item::<1> + Item::<2>);
    say(format!(
        "equal keys: {}, different keys: {}",
        equal.iter().len(),
        different.iter().len()
    ));
    let pump = Pump::new();
    let context = pump.context() + A(1);
    let found = context
        .get::<Pump>()
        .is_some_and(|found| found.same_as(&pump));
    say(format!(
        "derived key: {found}, removes it: {}",
        order(&context.minus_key::<Pump>())
    ));
    same_trace!();
}
