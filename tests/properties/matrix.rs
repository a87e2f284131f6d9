use falx::prelude::*;
use falx::{ErrorKind, Float, algorithms};

use crate::support::*;

fn multiplies<T: Float>(queue: &Queue, [m, k, n]: [usize; 3]) {
    let draw = |random: &mut fastrand::Rng| T::from_f64(random.f64() - 0.5);
    let (a, b, mut c) = (random(m * k, draw), random(k * n, draw), Buffer::from(vec![T::NAN; m * n]));
    algorithms::matrix_product(queue, (&Buffer::from(&a[..]), &Buffer::from(&b[..])), &mut c, [m, k, n]).unwrap();
    let element = |at: usize| (0..k).fold(T::ZERO, |sum, term| a[at / n * k + term].mul_add(b[term * n + at % n], sum));
    assert_same(c.as_slice().unwrap(), &Vec::from_iter((0..m * n).map(element)));
}

#[test]
fn a_product_has_the_bits_of_a_plain_loop() {
    let queue = queue();
    for shape in
        [[0, 3, 2], [2, 0, 3], [2, 3, 0], [0, 0, usize::MAX], [1, 1, 1], [64, 16, 64], [65, 17, 63], [3, 36, 68]]
    {
        multiplies::<f32>(&queue, shape);
    }
    multiplies::<f64>(&queue, [66, 20, 5]);
}

/// A GPU takes larger blocks once they give most of its compute units a group.
#[test]
fn large_blocks_give_those_bits_too() {
    let queue = queue();
    let groups = if is_slow(&queue) && !queue.device().is_gpu() { 1 } else { queue.device().compute_units() };
    for [rows, k, n] in [[128, 9, 127], [256, 12, 132]] {
        multiplies::<f32>(&queue, [rows * groups.div_ceil(n / 128 + 1) - 1, k, n]);
    }
    multiplies::<f64>(&queue, [128 * groups - 1, 12, 128]);
}

#[test]
fn a_transpose_takes_any_shape_and_element() {
    fn transposes<T: algorithms::Element + PartialEq + std::fmt::Debug>(input: Vec<T>, [rows, columns]: [usize; 2]) {
        let mut output = Buffer::zeroed(input.len());
        algorithms::transpose(&queue(), &Buffer::from(&input[..]), &mut output, [rows, columns]).unwrap();
        let expected = (0..input.len()).map(|at| input[at % rows * columns + at / rows]);
        assert_same(output.as_slice().unwrap(), &Vec::from_iter(expected));
    }
    for [rows, columns] in [[0, 5], [5, 0], [0, usize::MAX], [1, 1], [32, 32], [31, 65], [100, 1]] {
        transposes(random(rows * columns, |it| it.u32(..)), [rows, columns]);
    }
    transposes(random(9 * 17, |it| [it.u64(..); 5]), [9, 17]);
}

#[test]
fn shapes_must_fit_their_buffers() {
    let (six, mut four) = (Buffer::<f32>::zeroed(6), Buffer::zeroed(4));
    let outcome = algorithms::matrix_product(&queue(), (&six, &six), &mut four, [2, 3, 3]);
    assert_fails(outcome, ErrorKind::Invalid, "`matrix_product` needs a length of 9 for `b`, not 6");
    let outcome = algorithms::transpose(&queue(), &six, &mut four, [1 << 32, 1 << 32]);
    assert_fails(outcome, ErrorKind::Invalid, "`transpose` cannot have a matrix of 4294967296 by 4294967296 elements");
}
