//! The shape of the normal form of small bodies. `tests/transform` runs what is printed from it.

use crate::normal::{Action, Body, End, Slot, Term};

fn normalised(body: &str) -> syn::Result<Body> {
    let (unit, signature) = crate::test_input::parsed(&format!("fn f() {{ {body} }}"));
    super::function(unit, &signature)
}

/// The slots that the normal form declares, its suspending calls and its branches, in order.
fn outline(body: &str) -> String {
    fn walk(term: &Term, words: &mut Vec<String>) {
        let name = |slot: &Slot| slot.name.to_string();
        match term {
            Term::Leaf(_) => {}
            Term::Call(..) => words.push("call".into()),
            Term::Block(block) => {
                for action in &block.actions {
                    match action {
                        Action::Declare(_) | Action::Reserve(_) => words.push("temporary".into()),
                        Action::Init(_, term) | Action::Run(term) => walk(term, words),
                        Action::Let(it) => {
                            it.value.iter().for_each(|value| walk(value, words));
                            words.extend(it.slots.iter().map(name));
                        }
                        Action::Param(_) | Action::Macro(_) | Action::Check(..) => {}
                    }
                }
                if let End::Term(end) = &block.end {
                    walk(end, words);
                }
            }
            Term::If(_, branches, _) => {
                words.push("if".into());
                branches.iter().for_each(|it| walk(it, words));
            }
            Term::Match(_, arms) => {
                words.push("match".into());
                arms.iter().for_each(|arm| walk(&arm.term, words));
            }
            Term::Loop(_, body) => {
                words.push("loop".into());
                walk(body, words);
            }
            Term::Labelled(_, inner) | Term::Jump(_, inner) => walk(inner, words),
            Term::Typed(terms, _) => walk(&terms[1], words),
        }
    }
    let mut words = Vec::new();
    walk(&normalised(body).unwrap().term, &mut words);
    words.join(" ")
}

#[test]
fn only_a_local_from_before_the_last_suspension_gets_a_slot() {
    let body = "let before = g(); pause().suspend; let after = g(); h(before, after);";
    assert_eq!(outline(body), "before call");
}

#[test]
fn a_local_whose_scope_holds_no_suspension_gets_no_slot() {
    assert_eq!(
        outline("{ let inner = g(); h(inner); } pause().suspend;"),
        "call"
    );
}

#[test]
fn an_operand_before_a_suspension_waits_in_a_temporary() {
    let temporaries = |body| outline(body).matches("temporary").count();
    let (before, after) = ("h(g(), pause().suspend);", "h(pause().suspend, g());");
    assert_eq!(temporaries(before), temporaries(after) + 1);
}

#[test]
fn a_lazy_operator_becomes_a_branch() {
    assert_eq!(outline("let _ = g() && pause().suspend;"), "if call");
}

#[test]
fn a_while_loop_tests_its_condition_inside_the_loop() {
    assert_eq!(
        outline("while more().suspend { pause().suspend; }"),
        "loop temporary call if call"
    );
}

#[test]
fn a_slot_counts_as_emptied_only_if_it_is_moved() {
    let emptied = |body| normalised(body).unwrap().facts.emptied.len();
    assert_eq!(emptied("let a = g(); h(&a); pause().suspend;"), 0);
    assert_eq!(emptied("let a = g(); h(a); pause().suspend;"), 1);
}
