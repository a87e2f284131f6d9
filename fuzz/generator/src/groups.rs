//! Writes work-group kernels that have no data race, and whose items reach each collective together.

use std::collections::HashMap;
use std::rc::Rc;

use crate::rules::Rule;

const RULES: &str = include_str!("../rules/groups.txt");

/// Past these, a value is a leaf and a step is an assignment.
const MAX_VALUE_DEPTH: u32 = 2;
const MAX_STEP_DEPTH: u32 = 4;

/// What the rules name. Shared memory is readable everywhere, since each write to it stands between barriers.
const START: &str = "
let tile: &mut [u32; MAX_GROUP] = item.local();
let flag: &mut [u32; 1] = item.local();
let counter: &mut [AtomicU32; 1] = item.local();
let (group, sub) = (item.group(), item.sub_group());
let (id, own, size) = (item.global_linear_id(), group.local_id(), group.size());
let (first, base) = (group.id() * size, own - sub.local_id());
let (mut g0, mut g1, mut s0, mut s1) = (seed, 3u32, sub.id() as u32, seed);
let (mut v0, mut v1, mut v2) = (inputs[id], own as u32, 0u32);
let (mut real, mut wide, mut private) = (own as f32, id as u64, [v0, 1, 2, 3, 4]);
(tile[own], lanes[own]) = (v0, v1);
if own == 0 {
flag[0] = seed;
counter[0].store(0, Ordering::Relaxed);
}
item.barrier();
";

const END: &str = "
for value in [g0, g1, s0, s1, v0, v1, v2, real.to_bits(), (wide % 1_000_003) as u32].into_iter().chain(private) {
digests[id] = digests[id].wrapping_mul(31) ^ value;
}
";

pub struct Grammar(HashMap<String, Vec<Rc<Rule>>>);

impl Grammar {
    pub fn new() -> Self {
        let mut rules = HashMap::<_, Vec<_>>::new();
        for line in RULES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let levels = if line.contains("<T>") { &["<Group>", "<SubGroup>", "<Item>"][..] } else { &[""] };
            for level in levels {
                let rule = Rule::parse(&line.replace("<T>", level));
                let copies = std::iter::repeat_n(rule.clone(), rule.weight as usize);
                rules.entry(rule.result.to_string()).or_default().extend(copies);
            }
        }
        Self(rules)
    }

    pub fn kernel(&self, seed: u64) -> String {
        let body = self.expand("Body", [0, 0], &mut fastrand::Rng::with_seed(seed));
        format!(
            "#[kernel]\npub fn groups{seed}(item: NdItem<2>, seed: u32, faulty: usize, inputs: &[u32], \
             digests: &mut [u32], exchanged: &mut [u32], totals: &[AtomicU32], reduced: &mut Reducer<u32, Xor>, \
             #[local] lanes: &mut [u32]) {{{START}{body}{END}}}"
        )
    }

    fn expand(&self, hole: &str, [values, steps]: [u32; 2], random: &mut fastrand::Rng) -> String {
        let (hole, depths) = match hole.split_once('<') {
            Some(("Value", level)) if values == MAX_VALUE_DEPTH => (format!("Leaf<{level}"), [values, steps]),
            Some(("Step", level)) if steps == MAX_STEP_DEPTH => (format!("Assignment<{level}"), [values, steps]),
            Some(("Value", _)) => (hole.to_owned(), [values + 1, steps]),
            Some(("Step", _)) => (hole.to_owned(), [values, steps + 1]),
            _ => (hole.to_owned(), [values, steps]),
        };
        let rules = &self.0[&hole];
        // rustc warns of a label that shadows another, whatever the module allows.
        let template = rules[random.usize(..rules.len())].choose(random).replace('\'', &format!("'depth{steps}_"));
        let fill = |(index, piece): (usize, &str)| match index % 2 {
            0 => piece.to_owned(),
            _ => self.expand(piece, depths, random),
        };
        template.split('`').enumerate().map(fill).collect()
    }
}
