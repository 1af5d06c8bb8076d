//! The names that a format string captures.

use std::ops::Range;

/// The byte ranges of `name` in `{name}`, `{:name$}` and `{:.name$}`.
pub fn captures(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(open) = text[at..].find('{') {
        at += open + 1;
        if text[at..].starts_with('{') {
            at += 1;
            continue;
        }
        let Some(length) = text[at..].find('}') else {
            break;
        };
        let inside = &text[at..at + length];
        let (argument, spec) = inside.split_once(':').unwrap_or((inside, ""));
        found.push(at..at + argument.trim_end().len());
        for (dollar, _) in spec.match_indices('$') {
            let is_outside = |c: char| !c.is_alphanumeric() && c != '_';
            let name = spec[..dollar].rsplit(is_outside).next().unwrap_or("");
            let end = at + argument.len() + 1 + dollar;
            found.push(end - name.trim_start_matches('0').len()..end);
        }
        at += length;
    }
    found.retain(|name| is_name(&text[name.clone()]));
    found
}

fn is_name(text: &str) -> bool {
    use syn::ext::IdentExt;
    use syn::parse::Parser;
    text != "_"
        && text.chars().all(|c| c.is_alphanumeric() || c == '_')
        && text.starts_with(|c: char| !c.is_numeric())
        && (text.is_ascii() || syn::Ident::parse_any.parse_str(text).is_ok())
}

/// Macros that take a format string and arguments, and do nothing else with their tokens.
pub const FORMATTING: &str = "eprint eprintln format format_args panic print println todo \
                              unimplemented unreachable write writeln";
