use falx::ErrorKind;
use falx::algorithms::recipes::REDUCE;
use falx::algorithms::{self, function};
use falx::operators::{Operator, Plus};
use falx::prelude::*;

use crate::support::*;

/// One group takes up to eight tiles.
fn lengths_of<T>(queue: &Queue) -> Vec<usize> {
    let mut lengths = lengths(queue, REDUCE, size_of::<T>(), &[8]);
    lengths.push(9 * REDUCE.on(queue.device(), size_of::<T>()).size() + 5);
    lengths
}

#[test]
fn an_operator_need_not_commute() {
    let (queue, mut result) = (queue(), Buffer::zeroed(1));
    let long = (!is_slow(&queue)).then_some(20_000_003);
    for len in lengths_of::<u32>(&queue).into_iter().chain(long) {
        let input = random(len, packed_affine);
        algorithms::reduce(&queue, &Buffer::from(&input[..]), &mut result, Then).unwrap();
        assert_eq!(result.get(0).unwrap(), input.into_iter().fold(Then::identity(), Then::combine), "{len}");
    }
}

#[test]
fn a_function_may_capture_and_change_the_type() {
    let (queue, mut result, offset) = (queue(), Buffer::zeroed(1), 7);
    for len in lengths_of::<u8>(&queue) {
        let (input, function) =
            (random(len, |it| it.u8(..)), function!([offset: i64] |x: u8| -> i64 { offset - x as i64 }));
        algorithms::transform_reduce(&queue, &Buffer::from(&input[..]), &mut result, function, Plus).unwrap();
        assert_eq!(result.get(0).unwrap(), input.iter().map(|&x| offset - x as i64).sum::<i64>(), "{len}");
    }
}

#[test]
fn a_float_sum_repeats_wherever_its_elements_start() {
    let (queue, mut result) = (queue(), Buffer::zeroed(1));
    let input = random(if is_slow(&queue) { 9_001 } else { 1_000_001 }, |it| it.f32());
    let (exact, shifted) =
        (input.iter().map(|&x| f64::from(x)).sum::<f64>(), Buffer::from([&[0.0], &input[..]].concat()));
    algorithms::reduce(&queue, &shifted.slice(1..).unwrap(), &mut result, Plus).unwrap();
    let (first, input) = (result.get(0).unwrap(), Buffer::from(input));
    assert!((f64::from(first) / exact - 1.0).abs() < 1e-6);
    for _ in 0..if is_slow(&queue) { 1 } else { 20 } {
        algorithms::reduce(&queue, &input, &mut result, Plus).unwrap();
        assert_eq!(result.get(0).unwrap(), first);
    }
}

#[test]
fn extremes_are_the_first_of_their_value_and_never_nan() {
    let (queue, mut least, mut greatest) = (queue(), Buffer::zeroed(1), Buffer::zeroed(1));
    let len = *lengths_of::<f32>(&queue).last().unwrap();
    let mut late = vec![f32::NAN; len];
    (late[len - 3], late[len - 2], late[len - 1]) = (2.0, -1.0, 2.0);
    let few = [vec![], vec![f32::NAN; 70], vec![f32::INFINITY; 3], vec![0.0, -0.0], random(999, awkward_float)];
    for input in few.into_iter().chain([late]) {
        let buffer = Buffer::from(&input[..]);
        algorithms::min_with_position(&queue, &buffer, &mut least).unwrap();
        algorithms::max_with_position(&queue, &buffer, &mut greatest).unwrap();
        let found = |best: f32| (best, input.iter().position(|&x| x == best).unwrap_or(usize::MAX));
        assert_eq!(least.get(0).unwrap(), found(input.iter().copied().fold(f32::INFINITY, f32::min)));
        assert_eq!(greatest.get(0).unwrap(), found(input.iter().copied().fold(f32::NEG_INFINITY, f32::max)));
    }
}

#[test]
fn predicates_are_counted_and_asked_of_any_and_all() {
    let (queue, mut count, mut answer) = (queue(), Buffer::zeroed(1), Buffer::zeroed(1));
    let is_odd = function!(|x: u64| -> bool { x % 2 == 1 });
    let one_differs = |others: u64| (0..777).map(|index| others + u64::from(index == 776)).collect();
    for input in [vec![], vec![2; 100], vec![3; 100], one_differs(0), one_differs(1), random(5000, |it| it.u64(..))] {
        let (buffer, odd) = (Buffer::from(&input[..]), input.iter().filter(|&x| x % 2 == 1).count());
        algorithms::count(&queue, &buffer, &mut count, is_odd).unwrap();
        assert_eq!(count.get(0).unwrap(), odd);
        algorithms::any(&queue, &buffer, &mut answer, is_odd).unwrap();
        assert_eq!(answer.get(0).unwrap(), u32::from(odd > 0));
        algorithms::all(&queue, &buffer, &mut answer, is_odd).unwrap();
        assert_eq!(answer.get(0).unwrap(), u32::from(odd == input.len()));
    }
}

#[test]
fn a_result_has_one_element() {
    let outcome = algorithms::reduce(&queue(), &Buffer::from([1.0f32]), &mut Buffer::zeroed(2), Plus);
    assert_fails(outcome, ErrorKind::Invalid, "`reduce` needs a length of 1 for `result`, not 2");
}
