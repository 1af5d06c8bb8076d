//! The laws of contexts, on seeded samples, against a map.

use std::cell::Cell;
use std::collections::BTreeMap;

use suspend_runtime::prelude::*;
use suspend_runtime::{AnyElement, Element};

use crate::support::{in_scope, many};

#[derive(Debug, PartialEq)]
struct Own<const KEY: u8>(u8);
context_element!(Own<0>);
context_element!(Own<1>);
context_element!(Own<2>);

trait Shape {
    fn size(&self) -> u8;
}

#[derive(Debug, PartialEq)]
struct Sided<const SIDES: u8>(u8);
context_element!(Sided<3>, key = dyn Shape);
context_element!(Sided<4>, key = dyn Shape);

impl<const SIDES: u8> Shape for Sided<SIDES> {
    fn size(&self) -> u8 {
        SIDES * 10 + self.0
    }
}

const SHAPE: u8 = 3;
const INTERCEPTOR: u8 = 4;
const DISPATCHERS: [Dispatchers; 3] = [
    Dispatchers::Default,
    Dispatchers::Io,
    Dispatchers::Unconfined,
];

/// For each key, the value and when it was added.
type Model = BTreeMap<u8, (u8, usize)>;

fn element(key: u8, value: u8) -> CoroutineContext {
    match key {
        0 => Own::<0>(value).into(),
        1 => Own::<1>(value).into(),
        2 => Own::<2>(value).into(),
        SHAPE if value < 40 => Sided::<3>(value - 30).into(),
        SHAPE => Sided::<4>(value - 40).into(),
        _ => DISPATCHERS[usize::from(value)].into(),
    }
}

fn read(element: &dyn AnyElement) -> (u8, u8) {
    let dispatcher = |it| DISPATCHERS.iter().position(|known| known == it).unwrap() as u8;
    (element.downcast_ref().map(|it: &Own<0>| (0, it.0)))
        .or(element.downcast_ref().map(|it: &Own<1>| (1, it.0)))
        .or(element.downcast_ref().map(|it: &Own<2>| (2, it.0)))
        .or(element.by_key::<dyn Shape>().map(|it| (SHAPE, it.size())))
        .or(element
            .downcast_ref()
            .map(|it| (INTERCEPTOR, dispatcher(it))))
        .unwrap()
}

fn minus(context: &CoroutineContext, key: u8) -> CoroutineContext {
    match key {
        0 => context.minus_key::<Own<0>>(),
        1 => context.minus_key::<Own<1>>(),
        2 => context.minus_key::<Own<2>>(),
        SHAPE => context.minus_key::<dyn Shape>(),
        _ => context.minus_key::<dyn ContinuationInterceptor>(),
    }
}

fn sum(left: &Model, right: &Model) -> Model {
    let offset = left.values().map(|(_, time)| time + 1).max().unwrap_or(0);
    let later = right
        .iter()
        .map(|(&key, &(value, time))| (key, (value, time + offset)));
    left.clone().into_iter().chain(later).collect()
}

fn sample(random: &mut fastrand::Rng, depth: u8) -> (CoroutineContext, Model) {
    let key = random.u8(..=INTERCEPTOR);
    match random.u8(..if depth == 0 { 3 } else { 12 }) {
        0 => (CoroutineContext::EMPTY, Model::new()),
        1 | 2 => {
            let value = random.u8(..3)
                + if key == SHAPE {
                    random.u8(3..=4) * 10
                } else {
                    0
                };
            (element(key, value), Model::from([(key, (value, 0))]))
        }
        3 | 4 => {
            let (context, mut model) = sample(random, depth - 1);
            model.remove(&key);
            (minus(&context, key), model)
        }
        _ => {
            let (left, right) = (sample(random, depth - 1), sample(random, depth - 1));
            (left.0 + right.0, sum(&left.1, &right.1))
        }
    }
}

fn for_samples<const N: usize>(law: impl Fn([(CoroutineContext, Model); N])) {
    for seed in 0..many(2_000).into() {
        let mut random = fastrand::Rng::with_seed(seed);
        law(std::array::from_fn(|_| sample(&mut random, 3)));
    }
}

fn folded(context: &CoroutineContext) -> Vec<(u8, u8)> {
    context.fold(Vec::new(), |seen, element| {
        [seen, vec![read(element)]].concat()
    })
}

#[test]
fn get_agrees_with_the_map() {
    for_samples(|[(context, model)]| {
        let value = |key| model.get(&key).map(|entry| entry.0);
        assert_eq!(context.get().map(|it: &Own<0>| it.0), value(0));
        assert_eq!(context.get().map(|it: &Own<2>| it.0), value(2));
        assert_eq!(
            context.get_by_key::<dyn Shape>().map(Shape::size),
            value(SHAPE)
        );
        assert_eq!(
            context.get::<Sided<4>>().map(Shape::size),
            value(SHAPE).filter(|&size| size >= 40)
        );
        assert_eq!(
            context.interceptor().is_some(),
            value(INTERCEPTOR).is_some()
        );
        assert_eq!(context.is_empty(), model.is_empty());
    });
}

#[test]
fn elements_fold_in_order_of_addition_and_the_interceptor_last() {
    for_samples(|[(context, model)]| {
        let mut expected: Vec<_> = model
            .iter()
            .map(|(&key, &(value, _))| (key, value))
            .collect();
        expected.sort_by_key(|(key, _)| (*key == INTERCEPTOR, model[key].1));
        assert_eq!(folded(&context), expected);
    });
}

#[test]
fn equality_is_that_of_the_maps() {
    let equal_pairs = Cell::new(0);
    for_samples(|[left, right]| {
        let values = |model: &Model| {
            model
                .iter()
                .map(|(&key, entry)| (key, entry.0))
                .collect::<Vec<_>>()
        };
        assert_eq!(left.0 == right.0, values(&left.1) == values(&right.1));
        let reversed = values(&left.1).into_iter().rev();
        assert_eq!(
            reversed.fold(CoroutineContext::EMPTY, |all, (key, value)| all
                + element(key, value)),
            left.0
        );
        equal_pairs.set(equal_pairs.get() + u32::from(left.0 == right.0));
    });
    assert!(cfg!(miri) || equal_pairs.get() > 10);
}

#[test]
fn plus_is_associative_and_empty_is_its_identity() {
    for_samples(|[(x, _), (y, _), (z, _)]| {
        assert_eq!(folded(&((&x + &y) + &z)), folded(&(&x + (&y + &z))));
        assert!(
            (&x + CoroutineContext::EMPTY).ptr_eq(&x) && (CoroutineContext::EMPTY + &x).ptr_eq(&x)
        );
        assert_eq!(folded(&(&x + &x)), folded(&x));
    });
}

#[test]
fn minus_key_distributes_over_plus_and_leaves_the_original() {
    for_samples(|[(x, model), (y, _)]| {
        let before = folded(&x);
        for key in 0..=INTERCEPTOR {
            assert_eq!(
                folded(&minus(&(&x + &y), key)),
                folded(&(minus(&x, key) + minus(&y, key)))
            );
            assert_eq!(minus(&x, key).ptr_eq(&x), !model.contains_key(&key));
        }
        assert_eq!(folded(&x), before);
    });
}

#[test]
fn an_element_without_partial_eq_equals_only_itself() {
    #[derive(Debug)]
    struct Opaque;
    context_element!(Opaque);

    let context = CoroutineContext::from(Opaque);
    assert_eq!((&context + Own::<0>(1)).minus_key::<Own<0>>(), context);
    assert_ne!(CoroutineContext::from(Opaque), context);
    assert_eq!(format!("{:?}", Dispatchers::Io + context), "[Opaque, Io]");
}

#[test]
fn an_element_can_follow_the_running_coroutine() {
    thread_local! {
        static TENANTS: std::cell::RefCell<Vec<u8>> = Default::default();
    }

    #[derive(Debug)]
    struct Tenant(u8);

    impl Element for Tenant {
        type Key = Self;
        const FOLLOWS_THREAD: bool = true;

        fn as_key(&self) -> &Self {
            self
        }

        fn on_resume(&self) {
            TENANTS.with_borrow_mut(|tenants| tenants.push(self.0));
        }

        fn on_suspend(&self) {
            assert_eq!(TENANTS.with_borrow_mut(Vec::pop), Some(self.0));
        }
    }

    in_scope(suspending!(|scope| {
        for id in 0..3 {
            scope.with(Tenant(id)).launch(suspending!(move || {
                for _ in 0..3 {
                    assert_eq!(TENANTS.with_borrow(Clone::clone), [id]);
                    yield_now().suspend;
                }
            }));
        }
        yield_now().suspend;
        assert!(TENANTS.with_borrow(Vec::is_empty));
    }));
}
