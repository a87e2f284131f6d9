//! Which items agree on each value, and on the way out of each construct.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::ir::{Binary, Exit, Group, Instruction, Kernel, Label, Op, Region, Scope, Value};

/// Among which items a value may differ. Later ones say less.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Spread {
    #[default]
    Groups,
    SubGroups,
    Items,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Fact {
    spread: Spread,
    /// Whether it depends on what other items do.
    pub is_communicated: bool,
}

impl Fact {
    const fn new(spread: Spread, is_communicated: bool) -> Self {
        Self { spread, is_communicated }
    }

    fn join(self, other: Self) -> Self {
        Self::new(self.spread.max(other.spread), self.is_communicated || other.is_communicated)
    }

    pub fn is_uniform_in(self, scope: Scope) -> bool {
        self.spread <= if scope == Scope::SubGroup { Spread::SubGroups } else { Spread::Groups }
    }
}

/// What decides how items leave a construct or a region.
#[derive(Clone, Copy, Default)]
pub(super) struct Split {
    pub fact: Fact,
    /// The `If` on which they agree least.
    pub culprit: Option<Label>,
}

impl Split {
    pub fn join(self, other: Self) -> Self {
        let is_worse = self.culprit.is_none() || other.fact.spread > self.fact.spread;
        Self {
            fact: self.fact.join(other.fact),
            culprit: if is_worse { other.culprit.or(self.culprit) } else { self.culprit },
        }
    }
}

#[derive(Default)]
pub(super) struct Analysis {
    pub facts: SecondaryMap<Value, Fact>,
    pub splits: SecondaryMap<Label, Split>,
    /// The values that count through a group's items one by one, from a multiple of the sub-group size.
    counts_items: SecondaryMap<Value, bool>,
    /// The results and parameters of each open construct, its depth, and the number of `Continue`s that aim at it.
    open: FxHashMap<Label, (Vec<Value>, Vec<Value>, usize, u32)>,
    has_changed: bool,
}

impl Analysis {
    pub fn new(kernel: &Kernel) -> Self {
        let mut analysis = Self { has_changed: true, ..Self::default() };
        while std::mem::take(&mut analysis.has_changed) {
            analysis.region(kernel, kernel.body, 1);
        }
        analysis
    }

    /// Only a loop's parameters are read before they are raised, so only they call for another round.
    fn raise(&mut self, value: Value, fact: Fact) -> bool {
        let joined = self.facts[value].join(fact);
        std::mem::replace(&mut self.facts[value], joined) != joined
    }

    /// Gives the region's split, and the depth of the outermost construct that it may leave. The kernel's is zero.
    fn region(&mut self, kernel: &Kernel, region: Region, depth: usize) -> (Split, usize) {
        let (mut split, mut reach) = (Split::default(), usize::MAX);
        for instruction in &kernel.regions[region].instructions {
            match instruction.op.label() {
                Some(label) => {
                    let inner_reach = self.construct(kernel, instruction, label, depth);
                    if inner_reach < depth {
                        (split, reach) = (split.join(self.splits[label]), reach.min(inner_reach));
                    }
                }
                None => instruction.results.iter().for_each(|&result| {
                    let fact = self.fact_of(kernel, &instruction.op, result);
                    self.raise(result, fact);
                }),
            }
        }
        let exit = &kernel.regions[region].exit;
        let own_reach = match exit {
            Exit::Break(label, values) | Exit::Continue(label, values) => {
                let continues = matches!(exit, Exit::Continue(..));
                let (results, parameters, depth, count) =
                    self.open.get_mut(label).expect("an exit aims at an open construct");
                *count += u32::from(continues);
                let (targets, depth) = (if continues { parameters.clone() } else { results.clone() }, *depth);
                for (target, &value) in std::iter::zip(targets, values) {
                    self.has_changed |= self.raise(target, self.facts[value]) && continues;
                }
                depth
            }
            Exit::Return => 0,
            Exit::Panic(_) | Exit::Unreachable => usize::MAX,
        };
        (split, reach.min(own_reach))
    }

    fn construct(
        &mut self,
        kernel: &Kernel,
        Instruction { op, results }: &Instruction,
        label: Label,
        depth: usize,
    ) -> usize {
        let parameters =
            op.regions().iter().flat_map(|&region| kernel.regions[region].parameters.to_vec()).collect::<Vec<_>>();
        for (&parameter, initial) in std::iter::zip(&parameters, op.operands()) {
            self.raise(parameter, self.facts[initial]);
        }
        self.open.insert(label, (results.to_vec(), parameters.clone(), depth, 0));
        let (mut split, mut reach) = (Split::default(), usize::MAX);
        let mut goes_on = 0;
        for region in op.regions() {
            let (inner, inner_reach) = self.region(kernel, region, depth + 1);
            (split, reach) = (split.join(inner), reach.min(inner_reach));
            goes_on += u32::from(inner_reach != usize::MAX);
        }
        // Items that take an arm which only panics are gone.
        if let (&Op::If { condition, .. }, 2) = (op, goes_on) {
            split = Split { fact: self.facts[condition], culprit: Some(label) }.join(split);
        }
        self.splits[label] = split;
        results.iter().for_each(|&result| _ = self.raise(result, split.fact));
        if self.open.remove(&label).is_some_and(|(.., continues)| continues > 1) {
            parameters.into_iter().for_each(|parameter| self.has_changed |= self.raise(parameter, split.fact));
        }
        reach
    }

    fn fact_of(&mut self, kernel: &Kernel, op: &Op, result: Value) -> Fact {
        let operands = op.operands().iter().fold(Fact::default(), |fact, &operand| fact.join(self.facts[operand]));
        let Group { size, sub_group_size } = kernel.group.unwrap_or(Group { size: [2; 3], sub_group_size: 64 });
        let sub_group_size = u128::from(sub_group_size);
        match *op {
            Op::GlobalId(dimension) | Op::LocalId(dimension) => {
                let (own, faster) =
                    size[usize::from(3 - kernel.dimensions + dimension)..].split_first().expect("it exists");
                let stride = u128::from(faster.iter().product::<u32>());
                self.counts_items[result] = stride == 1 && u128::from(*own).is_multiple_of(sub_group_size);
                let spread = if stride.is_multiple_of(sub_group_size) { Spread::SubGroups } else { Spread::Items };
                Fact::new(if *own == 1 { Spread::Groups } else { spread }, false)
            }
            Op::LocalIndex => {
                self.counts_items[result] = true;
                Fact::new(Spread::Items, false)
            }
            Op::Binary(Binary::UnsignedDiv, index, divisor)
                if self.counts_items[index]
                    && kernel.constant(divisor).is_some_and(|it| it.is_multiple_of(sub_group_size)) =>
            {
                Fact::new(Spread::SubGroups, false)
            }
            Op::Load { memory, .. } if kernel.memories[memory].space.is_read_only() => operands,
            Op::Load { .. } | Op::Atomic(_) => Fact::new(Spread::Items, true),
            _ if op.is_volatile_assembly() => Fact::new(Spread::Items, true),
            Op::Count(_) => Fact::new(Spread::Groups, true),
            Op::Ballot(_) => Fact::new(Spread::SubGroups, true),
            Op::Shuffle { lane, .. } => Fact::new(self.facts[lane].spread.max(Spread::SubGroups), true),
            _ => operands,
        }
    }
}
