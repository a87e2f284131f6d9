//! Finds each vertex's distance from a root, in a graph whose degrees follow a power law.
//!
//! Each launch takes one level's vertices, and lists the next level's. A few vertices have most of the edges, so a team of
//! items shares those of each one.

use std::collections::VecDeque;

use falx::prelude::*;

/// The distance of a vertex that has not been reached.
pub const UNSEEN: u32 = u32::MAX;

/// How many items share a vertex.
const TEAM: usize = 32;

/// An undirected graph in compressed rows.
pub struct Graph {
    /// Where each vertex's edges start in `targets`, and where the last one's end.
    pub starts: Vec<u32>,
    /// The far end of each edge.
    pub targets: Vec<u32>,
}

#[kernel]
fn begin(vertex: usize, root: u32, distances: &mut [u32], level: &mut [u32]) {
    distances[vertex] = if vertex == root as usize { 0 } else { UNSEEN };
    if vertex == 0 {
        level[0] = root;
    }
}

#[kernel]
#[allow(clippy::too_many_arguments)]
fn expand(
    i: usize,
    starts: &[u32],
    targets: &[u32],
    level: &[u32],
    distance: u32,
    distances: &[AtomicU32],
    next: &mut [u32],
    count: &[AtomicU32],
) {
    let vertex = level[i / TEAM] as usize;
    for edge in (starts[vertex] as usize + i % TEAM..starts[vertex + 1] as usize).step_by(TEAM) {
        let target = targets[edge];
        let found = &distances[target as usize];
        // Only the item that changes the distance lists the vertex. The load spares most of them the exchange.
        if found.load(Ordering::Relaxed) == UNSEEN
            && found.compare_exchange(UNSEEN, distance, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        {
            next[count[0].fetch_add(1, Ordering::Relaxed) as usize] = target;
        }
    }
}

/// Writes all distances from each root in turn.
pub fn search(queue: &Queue, graph: &Graph, roots: &[u32], results: &mut [u32]) -> falx::Result<()> {
    falx::scope(|scope| {
        let (starts, targets, n) = (scope.borrow(&graph.starts), scope.borrow(&graph.targets), graph.starts.len() - 1);
        let [mut distances, mut level, mut next, mut count] = [n, n, n, 1].map(Buffer::zeroed);
        for (&root, result) in roots.iter().zip(results.chunks_mut(n)) {
            queue.parallel_for(n, begin(root, &mut distances, &mut level))?;
            let (mut size, mut distance) = (1, 0);
            while size > 0 {
                distance += 1;
                count.fill(0);
                let call = expand(&starts, &targets, &level, distance, &mut distances, &mut next, &mut count);
                queue.parallel_for(size * TEAM, call)?;
                size = count.get(0)? as usize;
                std::mem::swap(&mut level, &mut next);
            }
            distances.copy_to_slice(result)?;
        }
        Ok(())
    })
}

/// A random graph in which the share of vertices with degree `d` falls as `d^-2.5`, and the mean is 16.
pub fn power_law(vertices: usize) -> Graph {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut names = Vec::from_iter(0..vertices as u32);
    rng.shuffle(&mut names);
    let mut end = || names[(rng.f64().powi(3) * vertices as f64) as usize];
    let mut edges = Vec::from_iter((0..8 * vertices).map(|_| (end(), end())).flat_map(|(a, b)| [(a, b), (b, a)]));
    edges.sort_unstable();
    let starts = (0..=vertices as u32).map(|vertex| edges.partition_point(|&(from, _)| from < vertex) as u32);
    Graph { starts: starts.collect(), targets: edges.iter().map(|&(_, to)| to).collect() }
}

/// Checks distances against a search on the host.
pub fn check(Graph { starts, targets }: &Graph, root: u32, distances: &[u32]) {
    let (mut expected, mut waiting) = (vec![UNSEEN; starts.len() - 1], VecDeque::from([root as usize]));
    expected[root as usize] = 0;
    while let Some(vertex) = waiting.pop_front() {
        for target in targets[starts[vertex] as usize..starts[vertex + 1] as usize].iter().map(|&it| it as usize) {
            if expected[target] == UNSEEN {
                expected[target] = expected[vertex] + 1;
                waiting.push_back(target);
            }
        }
    }
    assert!(distances == expected, "the distances from {root} are wrong");
}

/// Searches from two roots, checks both, and gives the distances from the first.
pub fn run(queue: &Queue, vertices: usize) -> falx::Result<Vec<u32>> {
    let (graph, roots, mut distances) = (power_law(vertices), [0, vertices as u32 - 1], vec![0; 2 * vertices]);
    search(queue, &graph, &roots, &mut distances)?;
    roots.iter().zip(distances.chunks(vertices)).for_each(|(&root, distances)| check(&graph, root, distances));
    distances.truncate(vertices);
    Ok(distances)
}

fn main() -> falx::Result<()> {
    let queue = Queue::new()?;
    let distances = run(&queue, 100_000)?;
    println!("The vertices at each distance from the first, found on {}:", queue.device());
    for distance in 0..=distances.iter().copied().filter(|&it| it != UNSEEN).max().unwrap_or(0) {
        println!("{distance:2} {:6}", distances.iter().filter(|&&it| it == distance).count());
    }
    Ok(())
}
