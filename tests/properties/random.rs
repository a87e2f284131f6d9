use falx::algorithms::random::{self, Philox};
use falx::prelude::*;

use crate::support::{assert_same, is_slow, queue};

/// The known answers that the authors publish with Random123.
#[test]
fn philox_gives_the_published_blocks() {
    let inputs = Buffer::from([
        ([0; 4], [0; 2]),
        ([u32::MAX; 4], [u32::MAX; 2]),
        ([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]),
    ]);
    let mut blocks = Buffer::zeroed(3);
    queue().parallel_for(3, lambda!(|i| blocks[i] = Philox::block(inputs[i].0, inputs[i].1))).unwrap();
    let expected = [
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8],
        [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ];
    assert_eq!(blocks.to_vec().unwrap(), expected);

    let mut stream = Philox::new(2 << 32 | 1, 4 << 32 | 3);
    let words: [u32; 8] = std::array::from_fn(|_| stream.next_u32());
    assert_eq!(words, *[0, 1].map(|block| Philox::block([block, 0, 3, 4], [1, 2])).as_flattened());
}

fn on_host<T>(len: usize, run: impl Fn(&mut Philox) -> [T; 4]) -> Vec<T> {
    (0..).flat_map(|stream| run(&mut Philox::new(42, stream))).take(len).collect()
}

/// The Kolmogorov-Smirnov test, at a level that a true sample fails once in a thousand seeds.
fn follows(mut sample: Vec<f64>, distribution: impl Fn(f64) -> f64) {
    sample.sort_by(f64::total_cmp);
    let len = sample.len() as f64;
    let gaps = sample.iter().enumerate().map(|(rank, &x)| (distribution(x) - (rank as f64 + 0.5) / len).abs());
    assert!(gaps.fold(0.0, f64::max) < 1.95 / len.sqrt());
}

#[test]
fn fills_have_their_distribution_and_the_hosts_bits() {
    let queue = queue();
    let len = if is_slow(&queue) { 1_003 } else { 100_003 };
    let (mut singles, mut doubles) = (Buffer::<f32>::zeroed(len), Buffer::<f64>::zeroed(len));
    let widened = |singles: &Buffer<f32>| singles.to_vec().unwrap().into_iter().map(f64::from).collect();

    random::uniform(&queue, &mut singles, 42).unwrap();
    random::uniform(&queue, &mut doubles, 42).unwrap();
    assert_same(singles.as_slice().unwrap(), &on_host(len, |it| std::array::from_fn(|_| it.uniform())));
    assert_same(doubles.as_slice().unwrap(), &on_host(len, |it| std::array::from_fn(|_| it.uniform())));
    for sample in [widened(&singles), doubles.to_vec().unwrap()] {
        assert!(sample.iter().all(|x| (0.0..1.0).contains(x)));
        follows(sample, |x| x);
    }

    fn two_pairs<T: random::Normal>(from: &mut Philox) -> [T; 4] {
        let ((a, b), (c, d)) = (from.normal_pair(), from.normal_pair());
        [a, b, c, d]
    }
    random::normal(&queue, &mut singles, 42).unwrap();
    random::normal(&queue, &mut doubles, 42).unwrap();
    assert_same(singles.as_slice().unwrap(), &on_host(len, two_pairs));
    assert_same(doubles.as_slice().unwrap(), &on_host(len, two_pairs));
    for sample in [widened(&singles), doubles.to_vec().unwrap()] {
        follows(sample, |x| libm::erfc(-x / 2f64.sqrt()) / 2.0);
    }
}
