//! Makes a failing case smaller.
//!
//! Edits are made without regard to scopes or borrows. The plain build weeds out those that break
//! the program, at little cost, because a whole batch of candidates shares one compilation.

use std::collections::{BTreeMap, HashSet};
use std::mem::discriminant;

use anyhow::Result;

use crate::tree::{Node, Role};
use crate::verdict::Verdict;

const CANDIDATES_PER_BATCH: usize = 48;

/// Gives a verdict for each of some cases.
type Judging<'a> = &'a dyn Fn(&[String]) -> Result<Vec<Verdict>>;

/// Replaces the nodes at some paths. A deleted node leaves an empty one, so other paths stay valid.
struct Edit {
    paths: Vec<Vec<usize>>,
    replacement: Node,
}

impl Edit {
    fn apply(&self, case: &Node) -> Node {
        let mut edited = case.clone();
        for path in &self.paths {
            *edited.at_mut(path) = self.replacement.clone();
        }
        edited
    }

    fn overlaps(&self, other: &Edit) -> bool {
        let nested = |a: &Vec<usize>| {
            other
                .paths
                .iter()
                .any(|b| a.starts_with(b) || b.starts_with(a))
        };
        self.paths.iter().any(nested)
    }

    fn key(&self) -> (Vec<Vec<usize>>, String) {
        (self.paths.clone(), self.replacement.to_string())
    }
}

/// Returns a case that fails as `case` does, and that no single edit makes smaller.
pub fn shrink(judge: Judging<'_>, mut case: Node, mut verdict: Verdict) -> Result<(Node, Verdict)> {
    // Edits that did not work are tried again only when no others are left.
    let mut tried = HashSet::new();
    let mut progressed = false;
    loop {
        let mut edits = edits(&case);
        edits.retain(|edit| !tried.contains(&edit.key()));
        edits.truncate(CANDIDATES_PER_BATCH);
        if edits.is_empty() {
            if !std::mem::take(&mut progressed) {
                return Ok((case, verdict));
            }
            tried.clear();
            continue;
        }
        tried.extend(edits.iter().map(Edit::key));

        let candidates = edits.iter().map(|edit| edit.apply(&case)).collect();
        let mut working = still_failing(judge, candidates, &verdict)?;
        let good: Vec<_> = working.keys().map(|&index| &edits[index]).collect();
        for edit in &good {
            tried.remove(&edit.key());
        }
        let mut together = still_failing(judge, combinations(&case, &good), &verdict)?;
        if let Some((_, smaller)) = together.pop_last().or_else(|| working.pop_first()) {
            (case, verdict) = smaller;
            progressed = true;
        }
    }
}

/// The candidates that fail like `original`, by position.
fn still_failing(
    judge: Judging<'_>,
    candidates: Vec<Node>,
    original: &Verdict,
) -> Result<BTreeMap<usize, (Node, Verdict)>> {
    let sources: Vec<_> = candidates.iter().map(Node::to_string).collect();
    let judged = candidates.into_iter().zip(judge(&sources)?).enumerate();
    Ok(judged
        .filter(|(_, (_, verdict))| is_alike(original, verdict))
        .collect())
}

fn is_alike(a: &Verdict, b: &Verdict) -> bool {
    match (a, b) {
        (Verdict::Refused(a), Verdict::Refused(b)) => a.summary == b.summary,
        (Verdict::Wrong { fault: a, .. }, Verdict::Wrong { fault: b, .. }) => {
            discriminant(a) == discriminant(b)
        }
        _ => false,
    }
}

/// `case` with the first two edits that do not overlap, then with the first three, and so on.
fn combinations(case: &Node, edits: &[&Edit]) -> Vec<Node> {
    let mut applied: Vec<&Edit> = Vec::new();
    let mut stages: Vec<Node> = Vec::new();
    for edit in edits {
        if !applied.iter().any(|earlier| earlier.overlaps(edit)) {
            stages.push(edit.apply(stages.last().unwrap_or(case)));
            applied.push(edit);
        }
    }
    stages.into_iter().skip(1).collect()
}

/// Every edit that makes the text shorter, those that save most first.
fn edits(case: &Node) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut linked: BTreeMap<u32, Vec<Vec<usize>>> = BTreeMap::new();
    for (path, node) in case.walk() {
        if let Role::Linked(link) = node.role {
            // An argument may hold another call of the same function, which goes with it.
            let paths = linked.entry(link).or_default();
            if !paths.iter().any(|outer| path.starts_with(outer)) {
                paths.push(path);
            }
        } else {
            let edit = |replacement| Edit {
                paths: vec![path.clone()],
                replacement,
            };
            edits.extend(replacements(node).into_iter().map(edit));
        }
    }
    edits.extend(linked.into_values().map(|paths| Edit {
        paths,
        replacement: Node::text(""),
    }));

    let length = |node: &Node| node.to_string().len();
    let lengths: BTreeMap<_, _> = case
        .walk()
        .into_iter()
        .map(|(path, node)| (path, length(node)))
        .collect();
    let saving = |edit: &Edit| {
        let before: usize = edit.paths.iter().map(|path| lengths[path]).sum();
        before.saturating_sub(length(&edit.replacement))
    };
    edits.retain(|edit| saving(edit) > 0);
    edits.sort_by_cached_key(|edit| std::cmp::Reverse(saving(edit)));
    edits
}

fn replacements(node: &Node) -> Vec<Node> {
    let inner = || node.walk().into_iter().skip(1).map(|(_, inner)| inner);
    match &node.role {
        Role::Fixed | Role::Linked(_) => Vec::new(),
        Role::Optional => vec![Node::text("")],
        Role::Statement => {
            let mut statements = vec![Node::text(""), Node::text("pause().suspend;")];
            statements.extend(inner().filter_map(|inner| {
                match inner.role {
                    Role::Statement => Some(inner.clone()),
                    Role::Expr(_) => Some(Node::new("$e;", [inner.clone()])),
                    // The contents of a block, without what surrounds them.
                    _ if inner
                        .children
                        .iter()
                        .any(|child| child.role == Role::Statement) =>
                    {
                        Some(inner.clone())
                    }
                    _ => None,
                }
            }));
            statements
                .into_iter()
                .map(|statement| statement.with_role(Role::Statement))
                .collect()
        }
        Role::Expr(ty) => {
            let literal = Node::text(ty.literal(0)).with_role(node.role.clone());
            let suspending =
                Node::new("echo($e).suspend", [literal.clone()]).with_role(node.role.clone());
            [literal, suspending]
                .into_iter()
                .chain(inner().filter(|inner| inner.role == node.role).cloned())
                .collect()
        }
    }
}
