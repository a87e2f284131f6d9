//! Happens-before.
//!
//! Items run one at a time, so one counter gives every access a time, and all that an item can know of the others has
//! the form "what this team did before that time". Barriers need two such times for each item. What passes through
//! atomics is a graph of these facts, in which a release or an acquire adds a few nodes, where a vector clock would
//! copy an entry for each item. The graph is searched only for two conflicting accesses that no barrier separates.

use std::collections::BinaryHeap;

use falx_compiler::ir::{Group, Ordering, Scope};
use rustc_hash::FxHashMap;

/// Counts the barriers and releases of a launch.
pub type Time = u32;

/// Items with consecutive numbers. Items are numbered group by group, in order of local index.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Team {
    first: u32,
    end: u32,
}

impl Team {
    const ALL: Self = Self { first: 0, end: u32::MAX };

    /// An item alone, its sub-group and its group.
    fn around(item: u32, group: Group) -> [Self; 3] {
        let local = item % group.items();
        let (first, end) = (item - local, item - local + group.items());
        let sub_group = item - local % group.sub_group_size;
        let sub_group_end = end.min(sub_group.saturating_add(group.sub_group_size));
        [Self { first: item, end: item + 1 }, Self { first: sub_group, end: sub_group_end }, Self { first, end }]
    }

    fn has(self, item: u32) -> bool {
        self.first <= item && item < self.end
    }
}

/// How many of the sub-group, the group and the launch lie within a scope.
fn reach(scope: Scope) -> usize {
    match scope {
        Scope::SubGroup => 1,
        Scope::Group => 2,
        Scope::Device | Scope::System => 3,
    }
}

/// The facts that can be reached from a node of the graph.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Knowledge(u32);

const NOTHING: Knowledge = Knowledge(0);

#[derive(Clone, Copy, Default)]
struct Node {
    /// Empty in a node that only joins its parents.
    team: Team,
    before: Time,
    parents: [Knowledge; 2],
    /// The latest `before` that can be reached from here.
    latest: Time,
}

/// What one item knows of the others.
#[derive(Default)]
pub struct Clock {
    teams: [Team; 3],
    /// When its sub-group, and its group, last met at a barrier.
    met: [Time; 2],
    acquired: Knowledge,
    /// What an acquire fence would add, from its sub-group, its group and the launch.
    seen: [Knowledge; 3],
    /// What its release fences have offered to each of those.
    offered: [Knowledge; 3],
}

impl Clock {
    pub fn new(item: u32, group: Group) -> Self {
        Self { teams: Team::around(item, group), ..Self::default() }
    }

    /// The item's number.
    pub fn item(&self) -> u32 {
        self.teams[0].first
    }

    /// 0 for this item, 1 within its sub-group, 2 within its group, and otherwise 3.
    pub fn distance(&self, item: u32) -> usize {
        let [own, sub_group, group] = self.teams;
        usize::from(!own.has(item)) + usize::from(!sub_group.has(item)) + usize::from(!group.has(item))
    }

    pub fn shares_scope(&self, scope: Scope, item: u32) -> bool {
        self.distance(item) <= reach(scope)
    }

    /// Whether program order or a barrier puts an access before what this item does next.
    pub fn has_passed(&self, item: u32, time: Time) -> bool {
        match self.distance(item) {
            0 => true,
            3 => false,
            distance => time < self.met[distance - 1],
        }
    }

    /// The teams within a scope that hold other items, each with its place in `seen` and `offered`.
    fn audiences(&self, scope: Scope) -> impl Iterator<Item = (usize, Team)> + use<> {
        let [own, sub_group, group] = self.teams;
        [sub_group, group, Team::ALL].into_iter().enumerate().take(reach(scope)).filter(move |&(_, team)| team != own)
    }
}

/// What the release sequence of one atomic cell hands to the items of each team.
#[derive(Default)]
pub struct Released(FxHashMap<Team, Knowledge>);

impl Released {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A walk from the latest facts to the earliest, which the next question about the same knowledge resumes.
#[derive(Default)]
struct Search {
    root: Knowledge,
    frontier: BinaryHeap<(Time, Knowledge)>,
    found: FxHashMap<Team, Time>,
}

/// A search that takes more steps than this leaves its answer for later ones.
const LONG_SEARCH: usize = 32;

/// The order among the items of a launch.
pub struct Order {
    group: Group,
    now: Time,
    nodes: Vec<Node>,
    search: Search,
    /// A time at which an item's accesses are part of some knowledge.
    shortcuts: FxHashMap<(Knowledge, u32), Time>,
}

impl Order {
    pub fn new(group: Group) -> Self {
        Self { group, now: 0, nodes: vec![Node::default()], search: Search::default(), shortcuts: FxHashMap::default() }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// Whether a counter is so near its end that the launch must stop. One turn of an item cannot use up the rest.
    pub fn is_exhausted(&self) -> bool {
        self.now > Time::MAX / 2 || self.nodes.len() > u32::MAX as usize / 2
    }

    fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    fn node(&self, knowledge: Knowledge) -> &Node {
        &self.nodes[knowledge.0 as usize]
    }

    fn add(&mut self, team: Team, before: Time, parents: [Knowledge; 2]) -> Knowledge {
        let latest = before.max(self.node(parents[0]).latest).max(self.node(parents[1]).latest);
        self.nodes.push(Node { team, before, parents, latest });
        Knowledge(self.nodes.len() as u32 - 1)
    }

    fn join(&mut self, a: Knowledge, b: Knowledge) -> Knowledge {
        let (older, newer) = (a.min(b), a.max(b));
        if older == NOTHING || older == newer || self.node(newer).parents.contains(&older) {
            return newer;
        }
        self.add(Team::default(), 0, [older, newer])
    }

    /// All that happens before an item's next step.
    fn past(&mut self, clock: &Clock) -> Knowledge {
        let (mut past, mut covered) = (clock.acquired, 0);
        for (team, before) in clock.teams.into_iter().zip([self.tick(), clock.met[0], clock.met[1]]).rev() {
            if before > covered {
                (past, covered) = (self.add(team, before, [past, NOTHING]), before);
            }
        }
        past
    }

    /// Lets each of these items, a whole sub-group or group, see all that any of them has.
    pub fn barrier<T>(&mut self, scope: Scope, items: &mut [T], clock: impl Fn(&mut T) -> &mut Clock) {
        let now = self.tick();
        let acquired = items.iter_mut().fold(NOTHING, |all, item| self.join(all, clock(item).acquired));
        for clock in items.iter_mut().map(clock) {
            clock.acquired = acquired;
            clock.met[..reach(scope).min(2)].fill(now);
        }
    }

    pub fn fence(&mut self, clock: &mut Clock, ordering: Ordering, scope: Scope) {
        if ordering.acquires() {
            for seen in &mut clock.seen[..reach(scope)] {
                clock.acquired = self.join(clock.acquired, std::mem::take(seen));
            }
        }
        if ordering.releases() {
            let past = self.past(clock);
            clock.offered[..reach(scope)].fill(past);
        }
    }

    /// The reading half of an atomic access.
    pub fn read(&mut self, clock: &mut Clock, cell: &Released, ordering: Ordering, scope: Scope) {
        for (place, team) in clock.audiences(scope) {
            if let Some(&released) = cell.0.get(&team) {
                let known = if ordering.acquires() { &mut clock.acquired } else { &mut clock.seen[place] };
                *known = self.join(*known, released);
            }
        }
    }

    /// The writing half of an atomic access, which continues the cell's release sequence. A store comes with a new one.
    pub fn write(&mut self, clock: &Clock, cell: &mut Released, ordering: Ordering, scope: Scope) {
        let offered = if ordering.releases() { [self.past(clock); 3] } else { clock.offered };
        let has_it_all = ordering.acquires() && ordering.releases();
        for (place, team) in clock.audiences(scope).filter(|&(place, _)| offered[place] != NOTHING) {
            let released = cell.0.entry(team).or_default();
            *released = if has_it_all { offered[place] } else { self.join(*released, offered[place]) };
        }
    }

    /// Whether what `item` did at `time` happens before the next step of the clock's item.
    pub fn precedes(&mut self, item: u32, time: Time, clock: &Clock) -> bool {
        clock.has_passed(item, time) || self.knows(clock.acquired, item, time)
    }

    fn knows(&mut self, root: Knowledge, item: u32, time: Time) -> bool {
        if self.search.root != root {
            self.search = Search { root, frontier: [(self.node(root).latest, root)].into(), ..Search::default() };
        }
        let Search { frontier, found, .. } = &mut self.search;
        let teams = Team::around(item, self.group);
        let mut is_known = teams.iter().any(|team| found.get(team).is_some_and(|&before| time < before));
        let mut steps = 0;
        while !is_known && let Some(&(_, next)) = frontier.peek().filter(|(latest, _)| time < *latest) {
            // A node sorts above its parents, so every path to it has arrived by now.
            while frontier.peek().is_some_and(|&(_, it)| it == next) {
                frontier.pop();
            }
            let Node { team, before, parents, .. } = self.nodes[next.0 as usize];
            frontier.extend(parents.map(|parent| (self.nodes[parent.0 as usize].latest, parent)));
            found.entry(team).and_modify(|known| *known = before.max(*known)).or_insert(before);
            is_known = team.has(item) && time < before
                || self.shortcuts.get(&(next, item)).is_some_and(|&known| time <= known);
            steps += 1;
        }
        if is_known {
            found.entry(teams[0]).and_modify(|known| *known = (time + 1).max(*known)).or_insert(time + 1);
            if steps > LONG_SEARCH {
                self.shortcuts.insert((root, item), time);
            }
        }
        is_known
    }
}
