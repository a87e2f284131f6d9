//! What a piece of code holds and where it can go, without its details.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Exit, Instruction, Kernel, Label, Op, Region, Scope, Site, Values};

/// Where an exit leads. A panic leads nowhere.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Destination {
    Break(Label),
    Continue(Label),
    Return,
}

impl Destination {
    pub fn of(exit: &Exit) -> Option<Self> {
        match *exit {
            Exit::Break(label, _) => Some(Self::Break(label)),
            Exit::Continue(label, _) => Some(Self::Continue(label)),
            Exit::Return => Some(Self::Return),
            Exit::Panic(_) | Exit::Unreachable => None,
        }
    }

    pub fn exit(self, values: Values) -> Exit {
        match self {
            Self::Break(label) => Exit::Break(label, values),
            Self::Continue(label) => Exit::Continue(label, values),
            Self::Return => Exit::Return,
        }
    }

    pub fn label(self) -> Option<Label> {
        if let Self::Break(label) | Self::Continue(label) = self { Some(label) } else { None }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Collective {
    pub scope: Scope,
    pub site: Site,
}

#[derive(Clone, Default)]
pub(super) struct Outline {
    /// The first of its widest collectives.
    pub collective: Option<Collective>,
    /// The places outside it that it can go to.
    pub escapes: SmallVec<[Destination; 2]>,
}

impl Outline {
    pub fn scope(&self) -> Option<Scope> {
        self.collective.map(|collective| collective.scope)
    }

    /// Adds code that comes later.
    pub fn then(mut self, later: &Self) -> Self {
        if later.scope() > self.scope() {
            self.collective = later.collective;
        }
        later.escapes.iter().for_each(|escape| {
            if !self.escapes.contains(escape) {
                self.escapes.push(*escape);
            }
        });
        self
    }
}

/// The outlines of constructs. Those that are changed must be forgotten.
#[derive(Default)]
pub(super) struct Outlines(FxHashMap<Label, Outline>);

impl Outlines {
    pub fn forget(&mut self, label: Label) {
        self.0.remove(&label);
    }

    /// One for each instruction, and one for the exit.
    pub fn each(&mut self, kernel: &Kernel, instructions: &[Instruction], exit: &Exit) -> Vec<Outline> {
        let mut site = None;
        let mut outlines = Vec::new();
        for Instruction { op, .. } in instructions {
            let scope = match *op {
                Op::Barrier(scope) => Some(scope),
                Op::Count(_) => Some(Scope::Group),
                Op::Ballot(_) | Op::Shuffle { .. } => Some(Scope::SubGroup),
                Op::At(at) => site.replace(at).and(None),
                _ => None,
            };
            let collective = scope.zip(site).map(|(scope, site)| Collective { scope, site });
            outlines.push(
                op.label()
                    .map_or(Outline { collective, ..Outline::default() }, |label| self.construct(kernel, op, label)),
            );
        }
        outlines.push(Outline { collective: None, escapes: Destination::of(exit).into_iter().collect() });
        outlines
    }

    pub fn region(&mut self, kernel: &Kernel, region: Region) -> Outline {
        let data = &kernel.regions[region];
        self.each(kernel, &data.instructions, &data.exit).iter().fold(Outline::default(), Outline::then)
    }

    fn construct(&mut self, kernel: &Kernel, op: &Op, label: Label) -> Outline {
        if let Some(known) = self.0.get(&label) {
            return known.clone();
        }
        let mut outline =
            op.regions().into_iter().fold(Outline::default(), |all, region| all.then(&self.region(kernel, region)));
        outline.escapes.retain(|escape| escape.label() != Some(label));
        self.0.insert(label, outline.clone());
        outline
    }
}
