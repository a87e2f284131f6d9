//! Races in kernels without groups, and how a finding comes back.

use falx::{ErrorKind, prelude::*};

use crate::{assert_says, check, finding, quoted};

#[kernel]
fn shift(i: usize, step: u32, data: &mut [u32]) {
    let next = data[i + 1];
    data[i] = next + step;
}

#[test]
fn a_race_names_the_element_and_both_accesses() {
    let error = finding(check().parallel_for(3, shift(1, &mut Buffer::zeroed(4))));
    assert_eq!(
        quoted(&error),
        "data race on element 1 of argument 2\n  \
         item 0 reads it at `let next = data[i + 1];`\n  \
         item 1 writes it at `data[i] = next + step;`\n\
         Nothing orders the two. Give each item elements of its own, make both atomic, or use two launches."
    );
    let location = error.location().unwrap();
    assert_eq!(error.to_string(), format!("kernel `shift` failed at {location} in item 1: {}", error.message()));
}

#[test]
fn a_finding_fails_the_launch_as_a_panic_does() {
    let (queue, mut data) = (check(), Buffer::zeroed(4));
    queue.parallel_for(3, shift(1, &mut data)).unwrap();
    assert_eq!(queue.wait().unwrap_err().kind(), ErrorKind::Check);
    assert_eq!(data.to_vec().unwrap_err().kind(), ErrorKind::Check);

    // Launches are ordered, so they race with no earlier one.
    data.fill(5);
    (0..2).for_each(|_| _ = queue.parallel_for(1, shift(1, &mut data)).unwrap());
    assert_eq!(data.to_vec().unwrap(), [6, 5, 5, 5]);
}

#[test]
fn items_are_named_by_their_place_in_the_range() {
    #[kernel]
    fn sum_columns([y, x]: [usize; 2], sums: &mut [usize]) {
        sums[x] += y;
    }
    let error = finding(check().parallel_for([2, 3], sum_columns(&mut Buffer::zeroed(3))));
    assert_says(&error, &["element 0 ", "item [0, 0] writes", "item [1, 0] reads"]);
    let error = finding(check().parallel_for([5..7, 2..3], sum_columns(&mut Buffer::zeroed(3))));
    assert_says(&error, &["element 2 ", "item [5, 2] writes", "item [6, 2] reads"]);
    assert_eq!(error.item().unwrap(), [6, 2]);
}

#[test]
fn neighbouring_bytes_and_fields_do_not_race() {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
    #[repr(C)]
    struct Mixed {
        wide: u64,
        bytes: [u8; 8],
    }
    #[kernel]
    fn each_its_own(i: usize, last: usize, mixed: &mut [Mixed]) {
        match i {
            0 => mixed[1].wide += 1,
            _ => mixed[1].bytes[(i - 1).min(last)] += 1,
        }
    }
    let mut mixed = Buffer::zeroed(2);
    check().parallel_for(9, each_its_own(7, &mut mixed)).unwrap();
    assert_eq!(mixed.to_vec().unwrap()[1], Mixed { wide: 1, bytes: [1; 8] });
    let error = finding(check().parallel_for(9, each_its_own(6, &mut mixed)));
    assert_says(&error, &["byte 14 of element 1 of argument 2", "item 7 writes", "item 8 reads"]);
}

#[test]
fn stores_race_only_if_their_values_differ() {
    /// Each item stores each value of its row in turn, but reads in place of a zero.
    #[kernel]
    fn play(i: usize, rows: &[[u32; 2]], cell: &mut [u32]) {
        for value in rows[i] {
            if value == 0 {
                let _unused = cell[0];
            } else {
                cell[0] = value;
            }
        }
    }
    let races = |rows: &[[u32; 2]]| {
        let event = check().parallel_for(rows.len(), play(&Buffer::from(rows), &mut Buffer::zeroed(1)));
        event.unwrap().wait().is_err_and(|error| error.kind() == ErrorKind::Check)
    };
    assert!(!races(&[[7, 7]; 5]) && !races(&[[0, 0]; 5]) && !races(&[[1, 2]]));
    assert!(races(&[[7, 7], [7, 7], [7, 7], [8, 8]]));
    // In the order of running, the second item's stores change nothing. In another they would.
    assert!(races(&[[1, 7], [7, 7]]) && races(&[[0, 7], [7, 7]]));
    assert!(races(&[[7, 7], [7, 0]]) && races(&[[0, 0], [0, 0], [0, 0], [0, 7]]));
}

#[test]
fn each_point_of_an_odd_volume_runs_once() {
    #[kernel]
    fn visit(point: [usize; 3], mut visits: ViewMut<'_, u8, 3>) {
        visits[point] += 1;
    }
    for range in [[1, 1, 131], [5, 1, 1], [3, 7, 11]] {
        let mut visits = Buffer::zeroed(range.iter().product());
        check().parallel_for(range, visit(ViewMut::of(&mut visits, range).unwrap())).unwrap();
        assert_eq!(visits.to_vec().unwrap(), vec![1; visits.len()]);
    }
}

#[test]
fn a_read_is_placed_at_its_own_line_in_any_form() {
    #[kernel]
    fn read_in_form(i: usize, form: usize, cells: &mut [[u32; 2]]) {
        if i == 0 {
            cells[0] = [1, 1];
        } else if form == 0 {
            let [_first, _] = cells[0];
        } else if form == 1 {
            let [1, _] = cells[0] else { return };
        } else if form == 2 {
            match cells[0] {
                [1, _] => {}
                _ => unreachable!(),
            }
        } else if form == 3 {
            let _total: u32 = cells[0].iter().sum();
        } else {
            let _tail = {
                assert!(form == 4);
                cells[0][1]
            };
        }
    }
    for (form, line) in ["let [_first", "let [1, _]", "match cells", "let _total", "cells[0][1]"].iter().enumerate() {
        let error = finding(check().parallel_for(2, read_in_form(form, &mut Buffer::zeroed(1))));
        assert_says(&error, &[&format!("item 1 reads it at `{line}")]);
    }
}
