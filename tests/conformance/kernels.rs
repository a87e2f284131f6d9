//! The forms of a kernel: its item, its parameters, and lambdas.

use falx::Number;
use falx::prelude::*;

use crate::harness::queue;

#[test]
fn each_point_of_a_range_runs_once() {
    #[kernel]
    fn line(i: usize, cells: &mut [usize]) {
        cells[i] += 1;
    }
    #[kernel]
    fn plane([y, x]: [usize; 2], cells: &mut [usize]) {
        cells[y * 35 + x] += y * 1000 + x;
    }
    #[kernel]
    fn space(item: [usize; 3], cells: &mut [[[usize; 7]; 5]]) {
        cells[item[0]][item[1]][item[2]] += item[0] * 100 + item[1] * 10 + item[2];
    }
    let (queue, mut cells, mut blocks) = (queue(), Buffer::zeroed(106), Buffer::zeroed(3));
    queue.parallel_for(105, line(&mut cells)).unwrap();
    queue.parallel_for([3, 35], plane(&mut cells)).unwrap();
    queue.parallel_for([3, 5, 7], space(&mut blocks)).unwrap();
    let expected: Vec<_> = (0..105).map(|n| 1 + n / 35 * 1000 + n % 35).chain([0]).collect();
    assert_eq!(cells.to_vec().unwrap(), expected);
    let expected: Vec<_> = (0..105).map(|n| n / 35 * 100 + n / 7 % 5 * 10 + n % 7).collect();
    assert_eq!(blocks.to_vec().unwrap().as_flattened().as_flattened(), expected);
}

#[test]
fn parameters_are_patterns_and_each_items_own() {
    #[kernel]
    fn window<T: Number, const N: usize>(i: usize, mut weights: [T; N], (low, high): (T, T), sums: &mut [T]) {
        if i >= sums.len() {
            return;
        }
        weights[i % N] = low;
        sums[i] = weights.into_iter().sum::<T>() * high;
    }
    let (queue, mut integers, mut floats) = (queue(), Buffer::zeroed(4), Buffer::zeroed(2));
    queue.parallel_for(100, window([1, 2, 4], (0, 10), &mut integers)).unwrap();
    queue.parallel_for(100, window([0.5, 0.25], (1.0, 2.0), &mut floats)).unwrap();
    assert_eq!((integers.to_vec().unwrap(), floats.to_vec().unwrap()), (vec![60, 50, 30, 60], vec![2.5, 3.0]));
}

#[test]
fn a_lambda_captures_buffers_and_values() {
    use falx::lambda::kernel;

    #[derive(Clone, Copy, DeviceType)]
    struct Line {
        slope: f32,
        offsets: [f32; 2],
    }
    let (queue, a, b) = (queue(), Buffer::from(vec![1.0f32, 2.0, 3.0]), &Buffer::from(vec![10.0, 20.0, 30.0]));
    let (mut c, line) = (Buffer::<f32>::zeroed(3), Line { slope: 2.0, offsets: [0.5, 0.25] });
    queue.parallel_for(3, kernel!(|i| c[i] = a[i] + b[i])).unwrap();
    for round in 1..3u8 {
        queue.parallel_for(3, kernel!(|i| c[i] += line.slope * f32::from(round) + line.offsets[i % 2])).unwrap();
    }
    assert_eq!(c.to_vec().unwrap(), [18.0, 28.5, 40.0]);
}

#[test]
fn a_lambda_sees_each_way_to_write() {
    #[device]
    fn set(place: &mut u32, value: u32) {
        *place = value;
    }
    let [mut borrowed, mut sliced, mut got, mut matched] = [(); 4].map(|()| Buffer::<u32>::zeroed(4));
    let source = Buffer::from(vec![1u32, 2, 3, 4]);
    let call = lambda!(|[y, x]| {
        let at = 2 * y + x;
        set(&mut borrowed[at], source.iter().take(at + 1).sum());
        sliced[at..=at].copy_from_slice(&source[3 - at..4 - at]);
        if let Some(place) = got.get_mut(at + 1) {
            *place = source.len() as u32;
        }
        (matched[at], _) = (source[at], 0);
    });
    queue().parallel_for([2, 2], call).unwrap();
    let found = [borrowed, sliced, got, matched].map(|buffer| buffer.to_vec().unwrap());
    assert_eq!(found, [[1, 3, 6, 10], [4, 3, 2, 1], [0, 4, 4, 4], [1, 2, 3, 4]]);
}

#[test]
fn a_lambda_is_generic_and_takes_options() {
    fn squares_less_one<T: falx::Float>(values: &mut Buffer<T>) {
        let call = lambda!(fp = contract, |[_, _, x]| values[x] = values[x] * values[x] - T::ONE);
        queue().parallel_for([1, 1, 1], call).unwrap();
    }
    let x = 1.0 + f64::EPSILON * 1e7;
    let mut values = Buffer::from(vec![x]);
    squares_less_one(&mut values);
    assert_ne!(x.mul_add(x, -1.0), x * x - 1.0);
    assert_eq!(values.to_vec().unwrap(), [x.mul_add(x, -1.0)]);
}

#[test]
#[allow(clippy::needless_borrow, reason = "the borrow tells the lambda that it writes")]
fn a_lambda_calls_a_changing_method_through_a_borrow() {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
    struct Counter(u32);
    #[device]
    impl Counter {
        fn bump(&mut self) {
            self.0 += 1;
        }
    }
    let mut counters = Buffer::from(vec![Counter(4)]);
    queue().parallel_for(1, lambda!(|i| (&mut counters[i]).bump())).unwrap();
    assert_eq!(counters.to_vec().unwrap(), [Counter(5)]);
}
