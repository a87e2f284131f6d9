//! `prefetch`, which changes no result.

use falx::prefetch;
use falx::prelude::*;
use falx_backends::{CpuLevel, Generator, Stage, Target};

use crate::harness::queue;

#[kernel]
fn gather(i: usize, from: &[u32], places: &[usize], nothing: &[()], to: &mut [u32]) {
    let own = [i as u32; 3];
    prefetch(places, i + 64);
    prefetch(from, places[i]);
    prefetch(if i.is_multiple_of(3) { &own } else { &*to }, i / 2);
    prefetch(&[1, 2], i);
    prefetch(nothing, i);
    to[i] = from.get(places[i]).copied().unwrap_or(own[i % 3]);
}

#[test]
fn any_slice_and_index_may_be_prefetched() {
    let places = Vec::from_iter((0..1001).map(|i| [i * 7 % 500, 500, i << 40, usize::MAX][i % 4]));
    let expected = Vec::from_iter((0..).zip(&places).map(|(i, &place)| if place < 500 { place as u32 + 9 } else { i }));
    let (from, mut to) = (Buffer::from_iter(9..509), Buffer::zeroed(1001));
    queue().parallel_for(1001, gather(&from, &Buffer::from(places), &Buffer::zeroed(9), &mut to)).unwrap();
    assert_eq!(to.to_vec().unwrap(), expected);
}

#[test]
fn only_buffers_get_the_instruction() {
    let call =
        gather(&Buffer::zeroed(0), &Buffer::zeroed(0), &Buffer::zeroed(0), &mut Buffer::zeroed(0)).into_parts().0;
    let kernel = call(Default::default()).unwrap().kernel;
    let text = |target| Generator::new(&target).text(&kernel, Stage::Assembly).unwrap();
    assert_eq!(text(Target::Cuda { compute_capability: (9, 0) }).matches("prefetch.global.L2").count(), 3);
    assert!(text(Target::Cpu(CpuLevel::V3)).contains("prefetcht1"));
}
