//! Views with a shape, and ranges with an offset.

use falx::prelude::*;

use crate::harness::queue;

#[kernel]
fn smooth([y, x]: [usize; 2], from: View<'_, u32, 2>, mut to: ViewMut<u32, 2>) {
    to[[y, x]] = from[[y - 1, x]] + from[[y + 1, x]] + from[[y, x - 1]] + from[[y, x + 1]];
}

#[test]
fn a_stencil_runs_on_a_grids_interior() {
    let (rows, columns) = (9, 70);
    let (from, mut to) = (Buffer::from_iter(0..630), Buffer::zeroed(630));
    let call = smooth(View::of(&from, [rows, columns]).unwrap(), ViewMut::of(&mut to, [rows, columns]).unwrap());
    queue().parallel_for([1..rows - 1, 1..columns - 1], call).unwrap();
    let expected = (0..630).map(|i| if (1..8).contains(&(i / 70)) && (1..69).contains(&(i % 70)) { 4 * i } else { 0 });
    assert_eq!(to.to_vec().unwrap(), Vec::from_iter(expected));
}

#[test]
fn each_index_is_checked() {
    let (from, mut to) = (Buffer::from_iter(0..30), Buffer::zeroed(30));
    let call = smooth(View::of(&from, [5, 6]).unwrap(), ViewMut::of(&mut to, [5, 6]).unwrap());
    let error = queue().parallel_for([2..3, 3..6], call).unwrap().wait().unwrap_err();
    assert_eq!(error.message(), "index out of bounds: the shape is [5, 6] but the index is [2, 6]");
    assert_eq!((error.item(), error.location().unwrap().line), (Some(&[2, 5][..]), 9));

    let Err(error) = View::of(&from, [5, 7]) else { panic!("the shape is too large") };
    assert_eq!(error.message(), "the shape [5, 7] has 35 elements, but the buffer has 30");
    assert!(View::of(&from, [1 << 63, 2, 15]).is_err());
}

#[test]
fn a_kernel_shapes_a_slice() {
    #[kernel]
    fn flip(position: [usize; 3], from: &[u16], shape: [usize; 3], to: &mut [u16]) {
        let ([z, y, x], from) = (position, View::new(from, shape));
        ViewMut::new(to, [shape[2], shape[1], shape[0]])[[x, y, z]] =
            from[position] + from.get([z, y, x + 3]).map_or(0, |_| 1000);
    }
    let (from, mut to) = (Buffer::from_iter(0..24), Buffer::zeroed(24));
    queue().parallel_for([2, 3, 4], flip(&from, [2, 3, 4], &mut to)).unwrap();
    let expected = (0..24).map(|i| i % 2 * 12 + i / 2 % 3 * 4 + i / 6 + if i < 6 { 1000 } else { 0 });
    assert_eq!(to.to_vec().unwrap(), Vec::from_iter(expected));

    let error = queue().parallel_for([1, 1, 1], flip(&from, [2, 3, 5], &mut to)).unwrap().wait().unwrap_err();
    assert_eq!(error.message(), "the shape [2, 3, 5] does not fit 24 elements");
}

#[test]
fn a_lambda_takes_views_and_spans() {
    let mut buffer = Buffer::<usize>::zeroed(6);
    let grid = ViewMut::of(&mut buffer, [2, 3]).unwrap();
    queue().parallel_for(1..3, lambda!(|x| grid[[1, x]] = x)).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [0, 0, 0, 0, 1, 2]);

    let (start, end) = (4, 2);
    queue().parallel_for(start..end, lambda!(|i| buffer[i] = 9)).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [0, 0, 0, 0, 1, 2]);
}

#[test]
fn get_mut_skips_what_is_outside() {
    #[kernel]
    fn mark(position: [usize; 2], mut grid: ViewMut<u8, 2>) {
        if let Some(cell) = grid.get_mut(position) {
            *cell += 1;
        }
    }
    let mut grid = Buffer::zeroed(6);
    queue().parallel_for([0..4, 1..5], mark(ViewMut::of(&mut grid, [2, 3]).unwrap())).unwrap();
    assert_eq!(grid.to_vec().unwrap(), [0, 1, 1, 0, 1, 1]);
}
