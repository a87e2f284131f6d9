//! The grammar, which is data in `rules/`.
//!
//! A line is `type = template`, and may start with a weight such as `3x`, and with `panics` or `overflows` if the rule
//! can do that. A template is Rust with holes between backticks, which [`holes`](crate::holes) lists. `«a|b»` stands for
//! one of `a` and `b`, and `¶` for a line break.
//!
//! The letters in types are those of [`Ty::suits`]. Besides Rust's own types there are:
//!
//! | type | what it is |
//! | --- | --- |
//! | `Statement`, `Let` | a statement, and one whose variables outlive it |
//! | `Index` | a small `usize` |
//! | `Iter<T>`, `Seq<T>` | an iterator, and one that is double-ended and knows its length |
//! | `View<T>`, `Span<T>` | `&[T]` and `&mut [T]`, which borrow until the rule around them ends |

use std::rc::Rc;

use crate::types::Ty;

const FILES: [&str; 6] = [
    include_str!("../rules/abstraction.txt"),
    include_str!("../rules/control.txt"),
    include_str!("../rules/data.txt"),
    include_str!("../rules/iterators.txt"),
    include_str!("../rules/numbers.txt"),
    include_str!("../rules/statements.txt"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Risk {
    None,
    Overflows,
    Panics,
}

pub struct Rule {
    pub weight: u32,
    pub risk: Risk,
    pub result: Ty,
    pub template: String,
}

pub fn fixed_rules() -> Vec<Rc<Rule>> {
    let lines = FILES.iter().flat_map(|file| file.lines());
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(Rule::parse).collect()
}

impl Rule {
    pub fn parse(line: &str) -> Rc<Self> {
        let (head, template) = line.split_once(" = ").unwrap_or_else(|| panic!("`{line}` is no rule"));
        let weighted = head.split_once("x ").and_then(|(weight, rest)| Some((weight.parse().ok()?, rest)));
        let (weight, head) = weighted.unwrap_or((1, head));
        let (risk, result) = match head.split_once(' ') {
            Some(("panics", result)) => (Risk::Panics, result),
            Some(("overflows", result)) => (Risk::Overflows, result),
            _ => (Risk::None, head),
        };
        Rc::new(Self { weight, risk, result: Ty::parse(result), template: template.replace('¶', "\n") })
    }

    /// The template with each choice made.
    pub fn choose(&self, random: &mut fastrand::Rng) -> String {
        let mut text = self.template.clone();
        while let Some((before, after)) = text.split_once('»') {
            let (before, choices) = before.rsplit_once('«').expect("a choice is opened before it is closed");
            // Rust's own `|` is written `¦` inside a choice.
            let choices: Vec<_> = choices.split('|').collect();
            text = format!("{before}{}{after}", choices[random.usize(..choices.len())]);
        }
        text.replace('¦', "|")
    }
}
