//! Makes one wide access of a GPU thread's neighbouring ones, and one load or atomic update of those that repeat.
//!
//! Accesses to one memory whose offsets differ by constants are a *cluster*, for as long as nothing between them forbids
//! moving its loads up to the first or its stores down to the last. All of them are then addressed from one offset.

use std::collections::BTreeMap;

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use super::affine::{Affine, Terms};
use super::write::Write;
use crate::ir::{
    Access, Atomic, AtomicOp, Binary, Builder, Instruction, Kernel, Memory, Op, Ordering, Scalar, Scope, Space, Type,
    Value, Values,
};

/// Merges the accesses in each region of a thread program. Also gives how many wide ones it made.
pub fn merge_accesses(source: &Kernel) -> (Kernel, usize) {
    let mut used = EntitySet::new();
    used.extend(source.instructions().flat_map(|it| it.op.operands()));
    used.extend(source.reachable_regions().flat_map(|region| source.regions[region].exit.operands()).copied());
    let mut merger =
        Merger { source, used, affine: Affine::new(source), out: Builder::resume(source.clone()), wide: 0 };
    for region in source.reachable_regions() {
        merger.out.region = region;
        merger.out.kernel.regions[region].instructions.clear();
        merger.region(&source.regions[region].instructions);
    }
    (merger.out.kernel, merger.wide)
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Kind {
    memory: Memory,
    terms: Terms,
    element: Scalar,
    motion: Motion,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Motion {
    Load,
    Store,
    /// A relaxed atomic operation whose result is unused. Those on one element become one, on their combined operands.
    Update(AtomicOp, Scope),
}

struct Cluster {
    kind: Kind,
    /// The offset of its first access, and the constant in that.
    anchor: (Value, u64),
    /// The value to store or that has been loaded, at each distance in bytes from the anchor.
    elements: BTreeMap<i64, Option<Value>>,
    /// The place of its last access.
    last: usize,
}

struct Merger<'a> {
    source: &'a Kernel,
    used: EntitySet<Value>,
    affine: Affine<'a>,
    out: Builder,
    wide: usize,
}

impl Merger<'_> {
    fn region(&mut self, instructions: &[Instruction]) {
        let (mut clusters, members) = self.clusters(instructions);
        for (place, (instruction @ Instruction { op, results }, member)) in instructions.iter().zip(members).enumerate()
        {
            self.out.follow(self.source, instruction);
            let Some((cluster, distance)) = member.map(|(index, distance)| (&mut clusters[index], distance)) else {
                self.out.push(op.clone(), results.clone());
                continue;
            };
            if let Op::Store { value, .. } = *op {
                cluster.elements.insert(distance, Some(value));
                while place == cluster.last
                    && let Some((&distance, _)) = cluster.elements.first_key_value()
                {
                    self.store(cluster, distance);
                }
            } else if let Op::Atomic(atomic) = op {
                let (before, own) = (cluster.elements[&distance], atomic.operands[1]);
                let combine = combination(atomic.op).expect("it is in a cluster");
                cluster
                    .elements
                    .insert(distance, Some(before.map_or(own, |before| self.out.binary(combine, before, own))));
                if place == cluster.last {
                    self.update(cluster, atomic);
                }
            } else {
                let (value, yes) = (self.load(cluster, distance), self.out.boolean(true));
                self.out.push(Op::Select(yes, value, value), results.clone());
            }
        }
    }

    /// The clusters, and for each instruction in one its index and the distance.
    fn clusters(&mut self, instructions: &[Instruction]) -> (Vec<Cluster>, Vec<Option<(usize, i64)>>) {
        let (mut clusters, mut members) = (Vec::<Cluster>::new(), Vec::new());
        let mut open = FxHashMap::<Memory, FxHashMap<Kind, usize>>::default();
        let mut anchors = FxHashMap::default();
        for (place, instruction) in instructions.iter().enumerate() {
            let Some((kind, offset, constant)) = self.access(instruction) else {
                self.interrupt(&instruction.op, &mut open);
                members.push(None);
                continue;
            };
            let of_memory = open.entry(kind.memory).or_default();
            if !of_memory.contains_key(&kind)
                && [Some(&kind), of_memory.keys().next()].into_iter().flatten().any(|it| it.motion != Motion::Load)
            {
                of_memory.clear();
            }
            let anchor = *anchors.entry(kind.terms.clone()).or_insert((offset, constant));
            let index = *of_memory.entry(kind.clone()).or_insert_with(|| {
                clusters.push(Cluster { kind, anchor, elements: BTreeMap::new(), last: place });
                clusters.len() - 1
            });
            let distance = constant.wrapping_sub(anchor.1) as i64;
            clusters[index].elements.insert(distance, None);
            clusters[index].last = place;
            members.push(Some((index, distance)));
        }
        (clusters, members)
    }

    /// The kind of a load or store of memory that a GPU reaches in wide accesses, its offset and the constant in that.
    fn access(&mut self, Instruction { op, results }: &Instruction) -> Option<(Kind, Value, u64)> {
        let (memory, offset, value, motion) = match *op {
            Op::Load { memory, offset } => (memory, offset, results[0], Motion::Load),
            Op::Store { memory, offset, value } => (memory, offset, value, Motion::Store),
            Op::Atomic(Atomic { op, memory, ref operands, ordering: Ordering::Relaxed, scope })
                if combination(op).is_some() && !self.used.contains(results[0]) =>
            {
                (memory, operands[0], results[0], Motion::Update(op, scope))
            }
            _ => return None,
        };
        let space = &self.source.memories[memory].space;
        (space.is_local() || matches!(space, Space::Buffer { .. })).then(|| {
            let (sum, element) = (self.affine.sum(offset), self.source.type_of(value).scalar);
            (Kind { memory, terms: sum.terms, element, motion }, offset, sum.constant)
        })
    }

    /// Ends the clusters that may not reach across an operation.
    fn interrupt(&self, op: &Op, open: &mut FxHashMap<Memory, FxHashMap<Kind, usize>>) {
        let is_steady = |memory: &Memory| self.source.memories[*memory].space.is_read_only();
        match *op {
            Op::Store { memory, .. } | Op::StoreLanes { access: Access { memory, .. }, .. } => _ = open.remove(&memory),
            Op::LoadLanes(access) => _ = open.remove(&access.memory),
            Op::Load { .. } | Op::At(_) | Op::Prefetch { .. } => {}
            Op::Atomic(_) | Op::Fence(..) => open.retain(|memory, _| is_steady(memory)),
            _ if op.has_effect() || op.observes_others() => open.clear(),
            _ if op.label().is_some() && !self.source.only_computes(op) => open.clear(),
            _ => {}
        }
    }

    /// The first distance and the number of elements of the widest aligned access around `distance` that `suits`.
    fn span(&self, cluster: &Cluster, distance: i64, suits: impl Fn(i64, i64) -> bool) -> (i64, u16) {
        let Kind { memory, ref terms, element, .. } = cluster.kind;
        let (modulus, remainder) = self.affine.alignment(memory, terms);
        let (address, size) = (remainder.wrapping_add(cluster.anchor.1).wrapping_add_signed(distance), element.size());
        let widths = (size.ilog2() + 1..=modulus.ilog2()).rev().map(|log| 1_u64 << log);
        let mut spans = widths.filter(|_| address % u64::from(size) == 0).filter_map(|width| {
            let first = distance.checked_sub((address % width) as i64)?;
            suits(first, first.checked_add(width as i64 - i64::from(size))?)
                .then_some((first, (width / u64::from(size)) as u16))
        });
        spans.next().unwrap_or((distance, 1))
    }

    fn place(&mut self, cluster: &Cluster, (first, lanes): (i64, u16)) -> Access {
        let Kind { memory, element, .. } = cluster.kind;
        let offset = self.out.with(Binary::Add, cluster.anchor.0, first as u64);
        let mask = self.out.constant(Type { scalar: Scalar::Bool, lanes }, 1);
        self.wide += usize::from(lanes > 1);
        Access { memory, offset, stride: 1, mask, align: element.size() * u32::from(lanes) }
    }

    /// What lies between two elements that are in bounds is so too, so a load may take in some that it does not need.
    fn load(&mut self, cluster: &mut Cluster, distance: i64) -> Value {
        if let Some(value) = cluster.elements[&distance] {
            return value;
        }
        let (elements, scalar) = (&cluster.elements, cluster.kind.element);
        let (first, lanes) = self.span(cluster, distance, |first, last| {
            let needed = |from, to| elements.range(from..=to).any(|(_, value)| value.is_none());
            let middle = first + (last - first) / 2;
            elements.range(..=first).next().is_some()
                && elements.range(last..).next().is_some()
                && needed(first, middle)
                && needed(middle + 1, last)
        });
        let access = self.place(cluster, (first, lanes));
        if lanes == 1 {
            let value = self.out.load(access.memory, access.offset, scalar);
            cluster.elements.insert(distance, Some(value));
            return value;
        }
        let vector = self.out.define(Op::LoadLanes(access), Type { scalar, lanes });
        for lane in 0..lanes {
            if let Some(value @ None) = cluster.elements.get_mut(&(first + i64::from(lane) * i64::from(scalar.size())))
            {
                let lane = self.out.index(lane.into());
                *value = Some(self.out.define(Op::Extract { vector, lane }, scalar));
            }
        }
        cluster.elements[&distance].expect("the span holds it")
    }

    fn update(&mut self, cluster: &Cluster, like: &Atomic) {
        for (&distance, value) in &cluster.elements {
            let operands = [self.place(cluster, (distance, 1)).offset, value.expect("each has been reached")];
            self.out.define(Op::Atomic(Atomic { operands: operands[..].into(), ..like.clone() }), cluster.kind.element);
        }
    }

    fn store(&mut self, cluster: &mut Cluster, distance: i64) {
        let scalar = cluster.kind.element;
        let places = |first: i64| (0..).map(move |lane| first + lane * i64::from(scalar.size()));
        let (first, lanes) = self.span(cluster, distance, |first, last| {
            places(first)
                .take(((last - first) / i64::from(scalar.size()) + 1) as usize)
                .all(|it| cluster.elements.contains_key(&it))
        });
        let access = self.place(cluster, (first, lanes));
        let take = |place| cluster.elements.remove(&place).flatten().expect("each store has been reached");
        let values: Values = places(first).take(lanes.into()).map(take).collect();
        if let [value] = values[..] {
            return self.out.store(access.memory, access.offset, value);
        }
        let value = self.out.define(Op::Join(values), Type { scalar, lanes });
        self.out.push(Op::StoreLanes { access, value, streaming: false }, Values::new());
    }
}

/// What makes one operand of two, for an atomic operation that gives the same bits that way.
fn combination(op: AtomicOp) -> Option<Binary> {
    Some(match op {
        AtomicOp::Add | AtomicOp::Sub => Binary::Add,
        AtomicOp::And => Binary::And,
        AtomicOp::Or => Binary::Or,
        AtomicOp::Xor => Binary::Xor,
        AtomicOp::SignedMin => Binary::SignedMin,
        AtomicOp::UnsignedMin => Binary::UnsignedMin,
        AtomicOp::SignedMax => Binary::SignedMax,
        AtomicOp::UnsignedMax => Binary::UnsignedMax,
        _ => return None,
    })
}
