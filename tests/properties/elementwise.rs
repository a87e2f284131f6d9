use falx::ErrorKind;
use falx::algorithms::{self, function};
use falx::prelude::*;

use crate::support::*;

const LENGTHS: [usize; 4] = [0, 1, 255, 1031];

#[test]
fn elements_are_filled_counted_and_transformed() {
    let queue = queue();
    for len in LENGTHS {
        let (mut a, mut b, mut c) = (Buffer::zeroed(len), Buffer::zeroed(len), Buffer::zeroed(len));
        algorithms::iota(&queue, &mut a, -3).unwrap();
        algorithms::transform(&queue, &a, &mut b, function!(|x: i32| -> f64 { f64::from(x) / 2.0 })).unwrap();
        algorithms::fill(&queue, &mut a, 4).unwrap();
        let product = function!(|(x, y): (i32, f64)| -> i64 { (f64::from(x) * y) as i64 });
        algorithms::zip_transform(&queue, (&a, &b), &mut c, product).unwrap();
        assert_same(c.as_slice().unwrap(), &Vec::from_iter((-6..).step_by(2).take(len)));
    }
}

#[test]
fn a_count_may_be_longer_than_its_type_is_positive() {
    let (queue, mut bytes, mut floats) = (queue(), Buffer::zeroed(300), Buffer::zeroed(3));
    algorithms::iota(&queue, &mut bytes, -100_i8).unwrap();
    assert_same(bytes.as_slice().unwrap(), &Vec::from_iter((-100..200).map(|it| it as i8)));
    algorithms::iota(&queue, &mut floats, -0.5_f32).unwrap();
    assert_same(floats.as_slice().unwrap(), &[-0.5, 0.5, 1.5]);
}

#[test]
fn a_scatter_undoes_a_gather_and_both_check_their_positions() {
    let queue = queue();
    for len in LENGTHS {
        let (input, mut order) = (random(len, affine), Vec::from_iter(0..len as i32));
        fastrand::Rng::with_seed(1).shuffle(&mut order);
        let (positions, mut gathered, mut back) = (Buffer::from(&order[..]), Buffer::zeroed(len), Buffer::zeroed(len));
        algorithms::gather(&queue, &Buffer::from(&input[..]), &positions, &mut gathered).unwrap();
        algorithms::scatter(&queue, &gathered, &positions, &mut back).unwrap();
        assert_same(gathered.as_slice().unwrap(), &Vec::from_iter(order.iter().map(|&at| input[at as usize])));
        assert_same(back.as_slice().unwrap(), &input);
    }
    let (one, mut output) = (Buffer::<Affine>::zeroed(1), Buffer::zeroed(1));
    algorithms::gather(&queue, &one, &Buffer::from([1]), &mut output).unwrap();
    assert_fails(output.get(0), ErrorKind::Panic, "index out of bounds: the len is 1 but the index is 1");
    let mut output = Buffer::zeroed(1);
    algorithms::scatter(&queue, &one, &Buffer::from([-1]), &mut output).unwrap();
    assert_eq!(output.get(0).unwrap_err().kind(), ErrorKind::Panic);
}

#[test]
fn searches_follow_the_total_order() {
    let (queue, sought) = (queue(), random(300, awkward_float));
    let (buffer, mut found) = (Buffer::from(&sought[..]), Buffer::zeroed(sought.len()));
    for len in LENGTHS {
        let mut sorted = random(len, awkward_float);
        sorted.sort_by(f32::total_cmp);
        let expected = |counts: fn(std::cmp::Ordering) -> bool| {
            Vec::from_iter(sought.iter().map(|key| sorted.partition_point(|it| counts(it.total_cmp(key)))))
        };
        algorithms::lower_bound(&queue, &Buffer::from(&sorted[..]), &buffer, &mut found).unwrap();
        assert_same(found.as_slice().unwrap(), &expected(|it| it.is_lt()));
        algorithms::upper_bound(&queue, &Buffer::from(&sorted[..]), &buffer, &mut found).unwrap();
        assert_same(found.as_slice().unwrap(), &expected(|it| it.is_le()));
    }
}
