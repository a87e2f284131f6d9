//! Finds each vertex's distance from a root, in a graph whose degrees follow a power law.
//!
//! Each launch follows the edges of one level's vertices, and lists those of the next level. A few vertices have many of the
//! edges, so each one's are cut into pieces, and a team of items shares a piece.

use std::collections::VecDeque;

use falx::prelude::*;

/// The distance of a vertex that has not been reached.
pub const UNSEEN: u32 = u32::MAX;

/// The most edges of a piece, and how many items share it.
const PIECE: u32 = 128;
const TEAM: usize = 8;

/// An undirected graph in compressed rows.
pub struct Graph {
    /// Where each vertex's edges start in `targets`, and where the last one's end.
    pub starts: Vec<u32>,
    /// The far end of each edge.
    pub targets: Vec<u32>,
}

/// Adds a vertex's edges to a list of pieces, each of which is the range of some edges.
#[device]
fn list(vertex: usize, starts: &[u32], pieces: &mut [[u32; 2]], count: &AtomicU32) {
    let (start, end) = (starts[vertex], starts[vertex + 1]);
    let more = (end - start).div_ceil(PIECE);
    let first = count.fetch_add(more, Ordering::Relaxed);
    for piece in 0..more {
        pieces[(first + piece) as usize] = [start + piece * PIECE, end.min(start + (piece + 1) * PIECE)];
    }
}

#[kernel]
fn begin(vertex: usize, root: u32, starts: &[u32], distances: &mut [u32], next: &mut [[u32; 2]], count: &[AtomicU32]) {
    distances[vertex] = UNSEEN;
    if vertex == root as usize {
        distances[vertex] = 0;
        list(vertex, starts, next, &count[0]);
    }
}

#[kernel]
#[allow(clippy::too_many_arguments)]
fn expand(
    i: usize,
    starts: &[u32],
    targets: &[u32],
    level: &[[u32; 2]],
    distance: u32,
    distances: &[AtomicU32],
    next: &mut [[u32; 2]],
    count: &[AtomicU32],
) {
    let [start, end] = level[i / TEAM];
    for edge in (start as usize + i % TEAM..end as usize).step_by(TEAM) {
        let target = targets[edge] as usize;
        // Only the item that changes the distance lists the vertex. The load spares most of them the exchange.
        if distances[target].load(Ordering::Relaxed) == UNSEEN
            && distances[target].compare_exchange(UNSEEN, distance, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        {
            list(target, starts, next, &count[0]);
        }
    }
}

/// Writes all distances from each root in turn.
pub fn search(queue: &Queue, graph: &Graph, roots: &[u32], results: &mut [u32]) -> falx::Result<()> {
    falx::scope(|scope| {
        let (starts, targets, n) = (scope.borrow(&graph.starts), scope.borrow(&graph.targets), graph.starts.len() - 1);
        let [mut level, mut next] = [n + targets.len() / PIECE as usize; 2].map(Buffer::zeroed);
        let [mut distances, mut count] = [n, 1].map(Buffer::zeroed);
        for (&root, result) in roots.iter().zip(results.chunks_mut(n)) {
            queue.parallel_for(n, begin(root, &starts, &mut distances, &mut next, &mut count))?;
            let mut distance = 0;
            while let pieces @ 1.. = count.get(0)? as usize {
                distance += 1;
                std::mem::swap(&mut level, &mut next);
                queue.fill(&mut count, 0)?;
                let call = expand(&starts, &targets, &level, distance, &mut distances, &mut next, &mut count);
                queue.parallel_for(pieces * TEAM, call)?;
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
