//! The shape of the normal form of small bodies. `tests/transform` runs what is printed from it.

use crate::normal::{Body, End, Flow, Slot, Step};

fn normalised(body: &str) -> syn::Result<Body> {
    let (unit, signature) = crate::test_input::parsed(&format!("fn f() {{ {body} }}"));
    super::function(unit, &signature)
}

/// The slots that the normal form declares, its suspending calls and its branches, in order.
fn outline(body: &str) -> String {
    fn walk(flow: &Flow, words: &mut Vec<String>) {
        let name = |slot: &Slot| slot.name.to_string();
        match flow {
            Flow::Leaf(_) => {}
            Flow::Call(..) => words.push("call".into()),
            Flow::Block(block) => {
                for step in &block.steps {
                    match step {
                        Step::Declare(_) | Step::Reserve(_) => words.push("temporary".into()),
                        Step::Init(_, flow) | Step::Run(flow) => walk(flow, words),
                        Step::Let(it) => {
                            it.value.iter().for_each(|value| walk(value, words));
                            words.extend(it.slots.iter().map(name));
                        }
                        Step::Param(_) | Step::Macro(_) | Step::Check(..) => {}
                    }
                }
                if let End::Flow(end) = &block.end {
                    walk(end, words);
                }
            }
            Flow::If(_, branches, _) => {
                words.push("if".into());
                branches.iter().for_each(|it| walk(it, words));
            }
            Flow::Match(_, arms) => {
                words.push("match".into());
                arms.iter().for_each(|arm| walk(&arm.flow, words));
            }
            Flow::Loop(_, body) => {
                words.push("loop".into());
                walk(body, words);
            }
            Flow::Labelled(_, inner) | Flow::Jump(_, inner) => walk(inner, words),
            Flow::Typed(flows, _) => walk(&flows[1], words),
        }
    }
    let mut words = Vec::new();
    walk(&normalised(body).unwrap().flow, &mut words);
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
