//! The macros of well-known crates, over locals that live across a suspension.

use std::fmt;
use std::sync::LazyLock;

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::json;
use suspend_runtime::prelude::*;
use tracing::span::{Attributes, Id, Record};

use crate::echo;
use crate::support::Log;

struct Recorder(Log);

impl log::Log for Recorder {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0
            .add(format_args!("{} {}", record.level(), record.args()));
    }

    fn flush(&self) {}
}

#[test]
#[suspend(blocking)]
fn log_macros() {
    static RECORDER: LazyLock<Recorder> = LazyLock::new(|| Recorder(Log::default()));
    log::set_logger(&*RECORDER).unwrap();
    log::set_max_level(log::LevelFilter::Info);

    let (user, mut attempts) = (String::from("ada"), 0);
    attempts += echo(1).suspend;
    log::info!("{user} tried {} time", attempts);
    log::debug!(
        "{}",
        user.parse::<u8>()
            .expect("a disabled level evaluates nothing")
    );
    yield_now().suspend;
    log::warn!(target: "login", "{user:>width$}", width = attempts + 4);
    assert_eq!(RECORDER.0.take(), ["INFO ada tried 1 time", "WARN   ada"]);

    log::debug!("{}", step("disabled", &RECORDER.0).suspend);
    log::log!(
        log::Level::Info,
        "{user} {:1$}.",
        echo(7).suspend,
        attempts + 1
    );
    log::info!("{}", run_blocking(|| echo(8).suspend));
    assert_eq!(RECORDER.0.take(), ["INFO ada  7.", "INFO 8"]);
}

impl Recorder {
    fn field(&self) -> impl FnMut(&tracing::field::Field, &dyn fmt::Debug) {
        |name, value| self.0.add(format_args!("{name}={value:?}"))
    }
}

impl tracing::Subscriber for Recorder {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        span.record(&mut self.field());
        Id::from_u64(1)
    }

    fn event(&self, event: &tracing::Event<'_>) {
        event.record(&mut self.field());
    }

    fn enter(&self, _: &Id) {
        self.0.add("enter");
    }

    fn exit(&self, _: &Id) {
        self.0.add("exit");
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
}

#[test]
fn tracing_macros() {
    struct Server {
        port: u16,
    }
    impl Server {
        #[suspend(blocking)]
        fn serve(self, user: String) {
            let id = echo(7).suspend;
            let span = tracing::info_span!("request", id, %user);
            #[allow(deprecated, reason = "nothing else runs on this thread")]
            let _entered = span.enter();
            yield_now().suspend;
            tracing::info!(port = self.port, ?user, id = id + 1, "served {user}");
        }
    }
    let log = Log::default();
    tracing::subscriber::with_default(Recorder(log.clone()), || {
        Server { port: 80 }.serve("ada".into());
    });
    assert_eq!(
        log.take().join(", "),
        r#"id=7, user=ada, enter, message=served ada, port=80, user="ada", id=8, exit"#
    );
}

#[suspend]
fn step<'a>(name: &'a str, log: &Log) -> &'a str {
    log.add(name);
    echo(name).suspend
}

#[test]
fn the_arguments_of_an_event_suspend_only_if_it_is_enabled() {
    #[suspend(blocking)]
    fn run(log: &Log) {
        let (id, owned) = (7, String::from("owned"));
        tracing::info!(
            target: "test",
            id,
            a.b = step("field", log).suspend,
            c = ?(log.on_drop("temporary"), 1).1,
            "{} {id} {x}",
            step("message", log).suspend,
            x = echo(owned).suspend,
        );
        tracing::warn!(d = %async { log.add("awaited"); 2 }.await);
        log.add("end");
    }
    let log = Log::default();
    run(&log);
    assert_eq!(log.take(), ["end"]);
    tracing::subscriber::with_default(Recorder(log.clone()), || run(&log));
    assert_eq!(
        log.take().join(", "),
        r#"message, field, message=message 7 owned, id=7, a.b="field", c=1, temporary, awaited, d=2, end"#
    );
}

#[suspend]
fn percent(text: String, log: &Log) -> anyhow::Result<u8> {
    let _guard = log.on_drop("dropped");
    if echo(&text).suspend.is_empty() {
        bail!("nothing to parse");
    }
    let number: u8 = echo(&text)
        .suspend
        .parse()
        .with_context(|| format!("bad {text}"))?;
    ensure!(number <= 100, "{text} is over {}", 100);
    yield_now().suspend;
    ensure!(number != 13);
    if number == 0 {
        return Err(anyhow!(text));
    }
    Ok(echo(number).suspend)
}

#[test]
#[suspend(blocking)]
fn anyhow_macros_return_early_and_drop_the_locals() {
    let log = Log::default();
    for (text, expected) in [
        ("", "nothing to parse"),
        ("x", "bad x"),
        ("101", "101 is over 100"),
        ("13", "Condition failed: `number != 13` (13 vs 13)"),
        ("00", "00"),
    ] {
        let error = percent(text.into(), &log).suspend.unwrap_err();
        assert_eq!(error.to_string(), expected);
        assert_eq!(log.take(), ["dropped"]);
    }
    assert_eq!(percent("5".into(), &log).suspend.unwrap(), 5);
}

#[test]
#[suspend(blocking)]
fn json_macro() {
    let (key, tags) = (String::from("tags"), vec!["a", "b"]);
    let count = echo(tags.len()).suspend;
    let value = echo(json!({ &key: tags, "nested": { "count": count + 1, "none": null } })).suspend;
    assert_eq!(
        value.to_string(),
        r#"{"nested":{"count":3,"none":null},"tags":["a","b"]}"#
    );
    assert_eq!(value[key][1], tags[1]);
}

#[test]
#[suspend(blocking)]
fn a_temporary_in_json_lives_until_its_statement_ends() {
    let log = Log::default();
    let named = |name| (log.on_drop(name), name);
    log.add(echo(json!([named("temporary").1])).suspend);
    assert_eq!(log.take(), [r#"["temporary"]"#, "temporary"]);
}
