//! What rustdoc shows of a suspending function.

use std::fs;

use crate::compiler::{Compiler, stdout};

const UPSTREAM: &str = "pub trait Source {
    #[suspend_runtime::suspend]
    fn next(&mut self, prompt: &str) -> Option<u8>;
}";

/// A page without its markup.
fn text_of(html: &str) -> String {
    let after_tag = |part| str::split_once(part, '>').map_or(part, |it| it.1);
    let text: String = html.split('<').map(after_tag).collect();
    let text = text.replace("&lt;", "<").replace("&gt;", ">");
    text.replace("&amp;", "&")
}

#[test]
fn pages_show_the_written_signature_and_doctests_run_once() {
    let source = include_str!("programs/documented.rs");
    let compiler = Compiler::new(2024)
        .with_library("upstream", UPSTREAM)
        .with_library("documented", source);
    stdout("rustdoc", compiler.rustdoc("documented", "-Dwarnings"));

    let page = |name: &str| {
        let path = compiler.folder().join("doc/documented").join(name);
        text_of(&fs::read_to_string(path).unwrap())
    };
    let note = "Suspends (call it with .suspend)";
    for (name, signature, docs) in [
        (
            "fn.line.html",
            "pub fn line(text: &str) -> &str",
            "Reads a line.",
        ),
        (
            "fn.digits.html",
            "pub fn digits(skipped: impl Display) -> impl",
            "Documented from",
        ),
        (
            "struct.Reader.html",
            "pub fn byte(&mut self) -> Option<u8>",
            "",
        ),
    ] {
        let page = page(name);
        let (_, after) = page.rsplit_once(signature).expect(signature);
        let entry = after.split("fn ").next().unwrap();
        assert!(entry.contains(note) && entry.contains(docs), "{entry}");
        assert!(!entry.contains("Outcome"), "{entry}");
    }
    for (name, text) in [
        (
            "trait.Sink.html",
            "fn put(&mut self, bytes: &[u8]).\nTakes bytes.",
        ),
        ("trait.Sink.html", "fn flush(&mut self) -> bool."),
        (
            "trait.Sink.html",
            "fn each<'a, T: ?Sized + 'a, const N: usize>(&'a mut self, items: &'a [(&T,); N], \
             visit: Suspending<impl for<'b> FnMut(&'b T) -> std::io::Result<()>>) \
             -> Box<dyn Iterator<Item = Vec<u8>> + 'a> where Self: Sized.",
        ),
        (
            "struct.Reader.html",
            "fn next(&mut self, prompt: &str) -> Option<u8>.",
        ),
    ] {
        let page = page(name);
        assert!(
            page.contains(&format!("{note}, and is written {text}")),
            "{page}"
        );
    }
    let fetch = page("fn.fetch.html");
    assert!(fetch.contains("pub async fn fetch(key: &str, ") && !fetch.contains(note));
    assert!(!page("fn.plain.html").contains(note));

    let doctests = stdout("the doctests", compiler.rustdoc("documented", "--test"));
    assert!(doctests.contains("line (line 9) ... ok"), "{doctests}");
    assert!(doctests.contains("1 passed; 0 failed"), "{doctests}");
}
