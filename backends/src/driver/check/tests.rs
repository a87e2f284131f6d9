//! Compares `order` and `shadow` with the definitions, on random histories: each item holds the set of all accesses
//! that happen before it, and each access is compared with every earlier one.

use std::collections::BTreeSet;

use falx_compiler::ir::{Group, Ordering, Scope, Site};

use super::{
    AccessKind,
    order::{Clock, Order, Released, Time},
    shadow::{Attempt, Shadow},
};

/// Two groups, each with two full sub-groups and a partial one.
const GROUP: Group = Group { size: [1, 1, 5], sub_group_size: 2 };
const ITEMS: usize = 10;
const SCOPES: [Scope; 3] = [Scope::SubGroup, Scope::Group, Scope::Device];

fn are_within(scope: Scope, a: usize, b: usize) -> bool {
    match scope {
        Scope::SubGroup => a / 5 == b / 5 && a % 5 / 2 == b % 5 / 2,
        Scope::Group => a / 5 == b / 5,
        _ => true,
    }
}

/// Indices into [`History::accesses`].
type Past = BTreeSet<usize>;

/// A release: whose, for which scope, and of what.
type Offer = (usize, Scope, Past);

struct Access {
    item: usize,
    time: Time,
    kind: AccessKind,
    value: u8,
}

#[derive(Default)]
struct Item {
    past: Past,
    fences: Vec<Offer>,
    /// The releases that it has read, each with the narrower of its scope and the read's.
    read: Vec<Offer>,
}

struct History {
    random: fastrand::Rng,
    accesses: Vec<Access>,
    items: [Item; ITEMS],
    flags: [(Vec<Offer>, Released); 2],
    clocks: [Clock; ITEMS],
    order: Order,
}

impl History {
    fn new(seed: u64) -> Self {
        let (accesses, items, flags) = Default::default();
        let clocks = std::array::from_fn(|item| Clock::new(item as u32, GROUP));
        Self { random: fastrand::Rng::with_seed(seed), accesses, items, flags, clocks, order: Order::new(GROUP) }
    }

    fn scope(&mut self) -> Scope {
        SCOPES[self.random.usize(..5).min(2)]
    }

    fn barrier(&mut self, item: usize) {
        let scope = SCOPES[self.random.usize(..2)];
        let members: Vec<_> = (0..ITEMS).filter(|&other| are_within(scope, item, other)).collect();
        let past: Past = members.iter().flat_map(|&member| self.items[member].past.clone()).collect();
        members.iter().for_each(|&member| self.items[member].past = past.clone());
        self.order.barrier(scope, &mut self.clocks[members[0]..][..members.len()], |clock| clock);
    }

    /// A fence, or a load, store or update of a flag.
    fn synchronise(&mut self, item: usize) {
        use Ordering::*;
        let (scope, form) = (self.scope(), self.random.u8(..4));
        let allowed: [&[_]; 4] = [
            &[Acquire, Release, AcqRel],
            &[Relaxed, Acquire],
            &[Relaxed, Release],
            &[Relaxed, Acquire, Release, AcqRel],
        ];
        let ordering = *self.random.choice(allowed[usize::from(form)]).unwrap();
        let (own, clock) = (&mut self.items[item], &mut self.clocks[item]);
        let (offers, released) = &mut self.flags[self.random.usize(..2)];
        let narrowed = |offers: &[Offer]| -> Vec<Offer> {
            offers.iter().map(|(from, own, past)| (*from, scope.min(*own), past.clone())).collect()
        };
        let acquire = |offers: Vec<Offer>, past: &mut Past| {
            past.extend(
                offers.into_iter().filter(|&(from, scope, _)| are_within(scope, from, item)).flat_map(|it| it.2),
            );
        };
        if form == 0 {
            if ordering.acquires() {
                acquire(narrowed(&own.read), &mut own.past);
            }
            own.fences.extend(ordering.releases().then(|| (item, scope, own.past.clone())));
            return self.order.fence(clock, ordering, scope);
        }
        if form == 2 {
            (*offers, *released) = Default::default();
        } else {
            own.read.extend(narrowed(offers));
            if ordering.acquires() {
                acquire(narrowed(offers), &mut own.past);
            }
            self.order.read(clock, released, ordering, scope);
        }
        if form != 1 {
            offers.extend(narrowed(&own.fences));
            offers.extend(ordering.releases().then(|| (item, scope, own.past.clone())));
            self.order.write(clock, released, ordering, scope);
        }
    }

    fn note(&mut self, item: usize, kind: AccessKind, value: u8) {
        self.items[item].past.insert(self.accesses.len());
        self.accesses.push(Access { item, time: self.order.now(), kind, value });
    }

    fn would_race(&self, item: usize, kind: AccessKind, value: u8) -> bool {
        let conflicts = |old: &Access| match (old.kind.scope(), kind.scope()) {
            _ if !old.kind.writes() && !kind.writes() => false,
            (Some(a), Some(b)) => !are_within(a.min(b), old.item, item),
            _ => (old.kind, kind, old.value) != (AccessKind::Write, AccessKind::Write, value),
        };
        self.accesses.iter().enumerate().any(|(index, old)| conflicts(old) && !self.items[item].past.contains(&index))
    }
}

#[test]
fn happens_before_is_exact() {
    let mut ordered_between_groups = 0;
    for seed in 0..100 {
        let mut history = History::new(seed);
        for _ in 0..150 {
            let item = history.random.usize(..ITEMS);
            match history.random.u8(..10) {
                0 => history.barrier(item),
                1..4 => history.note(item, AccessKind::Read, 0),
                _ => history.synchronise(item),
            }
            let mut indices: Vec<_> = (0..history.accesses.len()).collect();
            history.random.shuffle(&mut indices);
            for index in indices {
                let (old, expected) = (&history.accesses[index], history.items[item].past.contains(&index));
                let found = history.order.precedes(old.item as u32, old.time, &history.clocks[item]);
                assert_eq!(found, expected, "seed {seed}");
                ordered_between_groups += usize::from(found && !are_within(Scope::Group, old.item, item));
            }
        }
    }
    assert!(ordered_between_groups > 10_000);
}

/// Each history is free of races but for its last access.
#[test]
fn no_race_is_invented_and_none_among_barriers_is_missed() {
    let mut races = 0;
    for seed in 0..20_000 {
        let (mut history, mut shadow, mut held) = (History::new(seed), Shadow::new(1), 0);
        let has_atomic_order = seed % 8 == 0;
        let among = [2, 5, ITEMS][history.random.usize(..3)];
        for _ in 0..60 {
            let (item, scope, value) = (history.random.usize(..among), history.scope(), history.random.u8(..2));
            let kind = match history.random.u8(..12) {
                0..3 => AccessKind::Read,
                3..6 => AccessKind::Write,
                6 => AccessKind::AtomicRead(scope),
                7 => AccessKind::AtomicWrite(scope),
                8.. if has_atomic_order => {
                    history.synchronise(item);
                    continue;
                }
                _ => {
                    history.barrier(item);
                    continue;
                }
            };
            let is_race = history.would_race(item, kind, value);
            if is_race && history.random.u8(..8) != 0 {
                continue;
            }
            let (clock, site, flips) = (&history.clocks[item], Site::from_u32(0), u128::from(held ^ value));
            let found = shadow.access(&Attempt { clock, site, kind, offset: 0, size: 1, flips }, &mut history.order);
            assert!(found.is_err() == is_race || is_race && has_atomic_order, "seed {seed}, a race: {is_race}");
            if is_race {
                races += 1;
                break;
            }
            history.note(item, kind, value);
            if kind.writes() {
                held = value;
            }
        }
    }
    assert!(races > 10_000);
}
