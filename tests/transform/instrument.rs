//! `#[tracing::instrument]`, above and below `#[suspend]`.

use std::error::Error;
use std::fmt::{Debug, Write};
use std::sync::Mutex;

use anyhow::bail;
use suspend_runtime::prelude::*;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, info, instrument, instrument as traced};

use crate::echo;
use crate::support::{Log, ms, quiet_panic};

/// Logs each event with the innermost span that is entered, and checks that entries nest.
#[derive(Default)]
struct Recorder {
    spans: Mutex<Vec<String>>,
    entered: Mutex<Vec<u64>>,
    log: Log,
}

fn fields(text: &mut String) -> impl FnMut(&Field, &dyn Debug) {
    move |field, value| match field.name() {
        "message" => write!(text, " {value:?}").unwrap(),
        name => write!(text, " {name}={value:?}").unwrap(),
    }
}

impl tracing::Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.name() != "disabled"
    }
    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut text = span.metadata().name().to_owned();
        span.record(&mut fields(&mut text));
        let mut spans = self.spans.lock().unwrap();
        spans.push(text);
        Id::from_u64(spans.len() as u64)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, event: &Event<'_>) {
        let mut text = match self.entered.lock().unwrap().last() {
            Some(&id) => format!("{}:", self.spans.lock().unwrap()[id as usize - 1]),
            None => "outside:".to_owned(),
        };
        event.record(&mut fields(&mut text));
        self.log.add(text);
    }
    fn enter(&self, span: &Id) {
        self.entered.lock().unwrap().push(span.into_u64());
    }
    fn exit(&self, span: &Id) {
        if self.entered.lock().unwrap().pop() != Some(span.into_u64()) {
            self.log.add("a span was left out of turn");
        }
    }
}

#[track_caller]
fn assert_logs(block: Suspending<impl FnOnce()>, expected: &[&str]) {
    let log = Log::default();
    let recorder = Recorder {
        log: log.clone(),
        ..Recorder::default()
    };
    tracing::subscriber::with_default(recorder, || {
        run_test(block);
        info!("end");
    });
    assert_eq!(log.take(), [expected, &["outside: end"]].concat());
}

#[instrument]
#[suspend]
fn above(id: u8) {
    info!("before");
    delay(ms(2)).suspend;
    info!("after");
}

#[suspend]
#[instrument(skip(secret), fields(length = secret.len()))]
fn below(id: u8, secret: &str) {
    above(id + 1).suspend;
    info!("{secret}");
}

#[test]
fn the_span_is_entered_only_while_its_function_runs() {
    assert_logs(
        suspending!(|| {
            coroutine_scope(suspending!(|scope| {
                scope.launch(suspending!(|| info!("sibling")));
                below(1, "abc").suspend;
                info!("caller");
            }))
            .suspend
        }),
        &[
            "above id=2: before",
            "outside: sibling",
            "above id=2: after",
            "below id=1 length=3: abc",
            "outside: caller",
        ],
    );
}

#[test]
fn err_and_ret_see_every_way_out() {
    #[suspend]
    #[instrument(err, ret)]
    fn parse(text: &str) -> anyhow::Result<u8> {
        if echo(text).suspend.is_empty() {
            bail!("empty");
        }
        if text == "one" {
            return Ok(1);
        }
        Ok(text.parse::<u8>()? + echo(1).suspend)
    }
    #[instrument(err(Debug), skip_all)]
    #[suspend]
    fn boxed<T: Debug>(
        mut items: Vec<T>,
        (a, b): (u8, u8),
    ) -> Result<Box<dyn Debug>, Box<dyn Error>> {
        echo(items.pop()).suspend.ok_or("none")?;
        Ok(Box::new(a + b))
    }
    #[suspend]
    #[instrument(ret)]
    fn opaque(count: u8) -> impl Debug {
        0..echo(count).suspend
    }
    assert_logs(
        suspending!(|| {
            for text in ["", "one", "x", "4"] {
                let _ = parse(text).suspend;
            }
            assert!(boxed(vec![()], (1, 2)).suspend.is_ok());
            assert!(boxed::<u8>(Vec::new(), (1, 2)).suspend.is_err());
            opaque(2).suspend;
        }),
        &[
            r#"parse text="": error=empty"#,
            r#"parse text="one": return=1"#,
            r#"parse text="x": error=invalid digit found in string"#,
            r#"parse text="4": return=5"#,
            r#"boxed: error="none""#,
            "opaque count=2: return=0..2",
        ],
    );
}

#[test]
fn methods_borrow_and_consume_as_usual() {
    #[derive(Debug)]
    struct Store {
        rows: Vec<u8>,
    }
    trait Count: Debug {
        #[suspend]
        #[instrument(ret)]
        fn count(&self) -> usize {
            echo(0).suspend
        }
    }
    impl Count for Store {}
    impl Store {
        #[suspend]
        #[instrument(err, skip(self), fields(rows = self.rows.len()))]
        fn row(&mut self, index: usize) -> Result<u8, String> {
            self.rows.push(echo(7).suspend);
            self.rows
                .get(index)
                .copied()
                .ok_or(format!("no row {index}"))
        }

        #[suspend]
        #[instrument(ret)]
        fn into_rows(mut self, last: String) -> Vec<u8> {
            yield_now().suspend;
            self.rows.extend(last.into_bytes());
            yield_now().suspend;
            self.rows
        }

        #[suspend]
        #[instrument]
        fn immediate(&self) -> &[u8] {
            info!("at once");
            &self.rows
        }
    }
    assert_logs(
        suspending!(|| {
            let mut store = Store { rows: Vec::new() };
            store.rows[0] = store.row(0).suspend.unwrap() + 1;
            assert!(store.row(5).suspend.is_err());
            assert_eq!(store.immediate().suspend, [8, 7]);
            (&store as &dyn Count).count().suspend;
            store.into_rows("a".into()).suspend;
        }),
        &[
            "row index=5 rows=1: error=no row 5",
            "immediate self=Store { rows: [8, 7] }: at once",
            "count self=Store { rows: [8, 7] }: return=0",
            r#"into_rows self=Store { rows: [8, 7] } last="a": return=[8, 7, 97]"#,
        ],
    );
}

#[test]
fn blocks_and_their_children_inherit_the_span() {
    #[suspend]
    #[instrument]
    fn parent() {
        coroutine_scope(suspending!(|scope| {
            scope.launch(suspending!(|| info!("child")));
            yield_now().suspend;
            info!("block");
        }))
        .suspend;
        let context = coroutine_context().suspend;
        let job = CoroutineScope::new(context).launch(suspending!(|| info!("from the context")));
        job.join().suspend;
    }
    assert_logs(
        suspending!(parent()),
        &["parent: child", "parent: block", "parent: from the context"],
    );
}

#[test]
fn a_failure_drops_the_locals_inside_the_span_and_then_leaves_it() {
    struct Local;
    impl Drop for Local {
        fn drop(&mut self) {
            info!("dropped");
        }
    }
    #[suspend]
    #[instrument]
    fn fails(after: u64) {
        let _local = Local;
        delay(ms(after)).suspend;
        quiet_panic("broken");
    }
    assert_logs(
        suspending!(|| {
            for after in [0, 1, 9] {
                let block = suspending!(|| catching(suspending!(|| fails(after).suspend)).suspend);
                let _ = with_timeout(ms(5), block).suspend;
                info!("next");
            }
        }),
        &[
            "fails after=0: dropped",
            "outside: next",
            "fails after=1: dropped",
            "outside: next",
            "fails after=9: dropped",
            "outside: next",
        ],
    );
}

#[test]
fn a_sequence_leaves_the_span_at_each_yield() {
    #[suspend]
    #[instrument(skip_all)]
    fn count(out: &SequenceScope<u8>) {
        for number in 0.. {
            info!(number);
            out.yield_value(number).suspend;
        }
    }
    assert_logs(
        suspending!(|| {
            let numbers = sequence(suspending!(|out| count(out).suspend));
            numbers.take(2).for_each(|_| info!("taken"));
        }),
        &[
            "count: number=0",
            "outside: taken",
            "count: number=1",
            "outside: taken",
        ],
    );
}

#[test]
fn the_attribute_may_be_renamed_conditional_disabled_or_on_a_blocking_function() {
    #[suspend]
    #[cfg_attr(test, traced(ret))]
    fn renamed() -> u8 {
        disabled().suspend;
        1
    }
    #[suspend]
    #[instrument]
    fn disabled() {
        yield_now().suspend;
        info!("in the caller's");
    }
    #[suspend(blocking)]
    #[instrument(fields(next = id + 1))]
    fn blocks(id: u8) {
        renamed().suspend;
        info!("resumed");
    }
    assert_logs(
        suspending!(|| blocks(1)),
        &[
            "renamed: in the caller's",
            "renamed: return=1",
            "blocks id=1 next=2: resumed",
        ],
    );
}

#[test]
#[cfg_attr(miri, ignore = "the transform switches stacks")]
fn code_of_an_unknown_version_is_refused() {
    let source = "#[suspend] fn f() { let _guard = __tracing_attr_span.entered(); g().suspend; }";
    let expansion = suspend_transform::expand(source).unwrap();
    assert!(expansion.contains("does not know this version"));
}
