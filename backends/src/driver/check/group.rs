//! Takes the items of a group in turn, and runs the collectives at which they meet.

use falx_compiler::ir::{Scope, Site};

use super::{
    Failure,
    code::Collective,
    finding::{Finding, Step},
    item::{Item, State},
    launch::Launch,
    memory::Local,
    order::{Clock, Order},
    shadow::Shadow,
};

/// How many turns a group's items get before other groups get one.
const TURNS_IN_A_ROW: u32 = 8;

/// Room for one group, which later groups use again.
pub struct Group {
    items: Vec<Item>,
    local: Local,
}

impl Group {
    pub fn new(launch: &Launch) -> Self {
        let items = (0..launch.code.group.items()).map(|_| Item::new(launch.code, launch.private_size)).collect();
        Self { items, local: Local { bytes: vec![0; launch.local_size], ..Local::default() } }
    }

    pub fn start(&mut self, launch: &Launch, first_item: u32) {
        for (item, number) in self.items.iter_mut().zip(first_item..) {
            item.start(Clock::new(number, launch.code.group));
        }
        if !launch.local_grains.is_empty() {
            self.local.shadows = launch.local_grains.iter().copied().map(Shadow::new).collect();
        }
    }

    /// Runs for a while, and says whether the group is done.
    pub fn run(&mut self, launch: &mut Launch) -> Result<bool, Failure> {
        let (width, mut turns) = (launch.code.group.sub_group_size as usize, 0);
        while turns < TURNS_IN_A_ROW {
            let (mut is_busy, mut is_done) = (false, true);
            for item in &mut self.items {
                if let State::Ready = item.state {
                    if launch.order.is_exhausted() {
                        return Err(Failure::TooLarge("2^31 barriers and ordering atomics"));
                    }
                    item.run(launch, &mut self.local)?;
                    is_busy |= matches!(item.state, State::Ready);
                }
                is_done &= matches!(item.state, State::Done);
            }
            if is_done {
                return Ok(true);
            }
            let mut have_met = meet(&mut self.items, Scope::Group, width, &mut launch.order);
            for sub_group in self.items.chunks_mut(width) {
                have_met |= meet(sub_group, Scope::SubGroup, width, &mut launch.order);
            }
            if !is_busy && !have_met {
                return Err(self.local.unwritten.unwrap_or_else(|| self.divergence(launch)).into());
            }
            turns += u32::from(is_busy);
        }
        self.local.unwritten.map_or(Ok(false), |finding| Err(finding.into()))
    }

    /// Explains why a group is stuck in which each item is waiting or done.
    fn divergence(&self, launch: &Launch) -> Finding {
        let width = launch.code.group.sub_group_size as usize;
        let waits = self.items.iter().enumerate().filter_map(|(index, item)| match item.state {
            State::Waiting(collective, site) => Some((collective.scope(), index, site)),
            _ => None,
        });
        // A sub-group that is stuck also keeps its group waiting, so it is the cause.
        let (scope, index, site) = waits.min().expect("a group that is not done has an item that waits");
        let peers =
            if scope == Scope::Group { &self.items } else { self.items.chunks(width).nth(index / width).unwrap() };
        let waiting = &self.items[index];
        let absent = peers.iter().find(|peer| !waits_with(peer, waiting)).expect("a collective that all reach runs");
        let step = |item: &Item, site: Site| Step::new(launch.position(item.clock.item()), site);
        let (absent, has_returned) = match absent.state {
            State::Waiting(_, site) => (step(absent, site), false),
            _ => (Step { site: None, ..step(absent, site) }, true),
        };
        Finding::Divergence { scope, waiting: step(waiting, site), absent, has_returned }
    }
}

fn waits_with(item: &Item, other: &Item) -> bool {
    matches!(item.state, State::Waiting(..)) && item.next == other.next
}

/// Runs the collective of this scope at which all of `items` wait, if there is one.
fn meet(items: &mut [Item], scope: Scope, width: usize, order: &mut Order) -> bool {
    let State::Waiting(collective, _) = items[0].state else { return false };
    if collective.scope() != scope || !items.iter().all(|item| waits_with(item, &items[0])) {
        return false;
    }
    match collective {
        Collective::Barrier(_) => order.barrier(scope, items, |item| &mut item.clock),
        Collective::Count { result, vote } => {
            let count = items.iter().map(|item| item.get(vote)).sum();
            items.iter_mut().for_each(|item| item.set(result, count));
        }
        Collective::Ballot { result, vote } => {
            let ballot = items.iter().rev().fold(0, |bits, item| bits << 1 | item.get(vote));
            items.iter_mut().for_each(|item| item.set(result, ballot));
        }
        Collective::Shuffle { result, value, lane } => {
            for index in 0..items.len() {
                // A lane that does not exist gives bits that no correct kernel can have meant.
                let source = items.get(items[index].get(lane) as usize % width);
                let bits = source.map_or(0x7fc5_a5a5, |source| source.get(value));
                items[index].set(result, bits);
            }
        }
    }
    items.iter_mut().for_each(|item| item.state = State::Ready);
    true
}
