//! Generated code, as a tree of text templates that the shrinker can cut.
//!
//! A template has one hole per child. The letter after the `$` says where the child stands, and
//! so when it needs parentheses. That is decided when the tree is printed, so any expression can
//! replace any other.
//!
//! | Hole | Position |
//! |---|---|
//! | `$e` | Anywhere that takes any expression |
//! | `$o` | An operand or a receiver |
//! | `$u` | The operand of a prefix operator |
//! | `$c` | A condition, where a brace would open the body |
//! | `$s` | A scrutinee, where `&&` and `\|\|` would also bind wrongly |
//! | `$x` | A statement of type `()`, which gets a `;` unless it is block-like |

use std::fmt;

use crate::ty::Ty;

/// What the shrinker may do with a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// Keep it, and look at its children.
    Fixed,
    /// Replace it by another expression of this type.
    Expr(Ty),
    /// Delete it, or replace it by something that it contains.
    Statement,
    /// Delete it.
    Optional,
    /// Delete it together with every node that has this number: a parameter and its arguments.
    Linked(u32),
}

/// A piece of generated code.
#[derive(Clone, Debug)]
pub struct Node {
    pub role: Role,
    template: String,
    pub children: Vec<Node>,
}

impl Node {
    pub fn new(template: impl Into<String>, children: impl Into<Vec<Node>>) -> Self {
        let (template, children) = (template.into(), children.into());
        assert_eq!(template.matches('$').count(), children.len(), "{template}");
        Self {
            role: Role::Fixed,
            template,
            children,
        }
    }

    /// Text without holes, in which a `$` stands for itself.
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            role: Role::Fixed,
            template: text.into(),
            children: Vec::new(),
        }
    }

    /// The nodes one after another, with `separator` between them.
    pub fn join(nodes: Vec<Node>, separator: &str) -> Self {
        Self::new(vec!["$e"; nodes.len()].join(separator), nodes)
    }

    /// Gives the node a role. One that has a role already keeps it, inside a new node.
    pub fn with_role(self, role: Role) -> Self {
        if self.role == Role::Fixed || self.role == role {
            Self { role, ..self }
        } else {
            Self {
                role,
                ..Self::new("$e", [self])
            }
        }
    }

    /// This node and all below it, parents first, each with the child indices that lead to it.
    pub fn walk(&self) -> Vec<(Vec<usize>, &Node)> {
        let mut found = Vec::new();
        let mut pending = vec![(Vec::new(), self)];
        while let Some((path, node)) = pending.pop() {
            for (index, child) in node.children.iter().enumerate().rev() {
                pending.push(([&path[..], &[index]].concat(), child));
            }
            found.push((path, node));
        }
        found
    }

    pub fn at_mut(&mut self, path: &[usize]) -> &mut Node {
        path.iter()
            .fold(self, |node, &index| &mut node.children[index])
    }
}

impl fmt::Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.children.is_empty() {
            return out.write_str(&self.template);
        }
        let mut pieces = self.template.split('$');
        out.write_str(pieces.next().unwrap_or_default())?;
        for (piece, child) in pieces.zip(&self.children) {
            let (hole, rest) = piece.split_at(1);
            let child = child.to_string();
            if needs_parentheses(hole, &child) {
                write!(out, "({child}){rest}")?;
            } else if hole == "x" && !is_block_like(&child) {
                write!(out, "{child};{rest}")?;
            } else {
                write!(out, "{child}{rest}")?;
            }
        }
        Ok(())
    }
}

fn needs_parentheses(hole: &str, code: &str) -> bool {
    let has = |marks: &[&str]| {
        // A comma outside brackets is in a turbofish.
        let outline = outside_brackets(code).replace(", ", "");
        marks.iter().any(|mark| outline.contains(mark))
    };
    match hole {
        "o" => code.starts_with(['&', '*', '!']) || has(&[" ", "{"]),
        "u" => has(&[" ", "{"]),
        "c" => has(&["{"]),
        "s" => has(&["{", " && ", " || "]),
        _ => false,
    }
}

/// `code` without what its round and square brackets enclose.
fn outside_brackets(code: &str) -> String {
    let mut depth = 0;
    let outside = |&letter: &char| {
        depth += i32::from(matches!(letter, '(' | '[')) - i32::from(matches!(letter, ')' | ']'));
        depth == 0
    };
    code.chars().filter(outside).collect()
}

fn is_block_like(code: &str) -> bool {
    let openers = ["{", "'", "if ", "match ", "for ", "while ", "loop "];
    openers.iter().any(|opener| code.starts_with(opener))
}

#[cfg(test)]
mod tests {
    use super::Node;

    #[test]
    fn a_hole_adds_only_the_punctuation_that_its_position_needs() {
        for (template, child, expected) in [
            ("$o.peek()", "f(a + b)", "f(a + b).peek()"),
            ("$o.peek()", "a + b", "(a + b).peek()"),
            ("$o.peek()", "*a", "(*a).peek()"),
            ("&$u", "*a", "&*a"),
            ("&$u", "a + b", "&(a + b)"),
            ("if $c", "a && f(P { n })", "if a && f(P { n })"),
            ("if $c", "P { n } == p", "if (P { n } == p)"),
            ("let true = $s", "a && b", "let true = (a && b)"),
            ("$x", "if a {}", "if a {}"),
            ("$x", "a = if b {} else {}", "a = if b {} else {};"),
        ] {
            assert_eq!(
                Node::new(template, [Node::text(child)]).to_string(),
                expected
            );
        }
    }
}
