//! Group and sub-group operations, on full and partial sub-groups.

use falx::operators::{And, Maximum, Minimum, Multiplies, Operator, Or, Plus, Xor};
use falx::prelude::*;

use crate::harness::queue;

const SIZES: [usize; 9] = [1, 3, 5, 7, 31, 33, 48, 65, 100];

/// A move that may swap a word's halves and then flips some of its bits. Composing these does not commute.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
struct Move {
    swaps: u8,
    flips: u128,
}

#[derive(Clone, Copy, DeviceType)]
struct Compose;

#[device]
impl Operator<Move> for Compose {
    fn identity() -> Move {
        Move { swaps: 1, flips: 0 }
    }

    fn combine(a: Move, b: Move) -> Move {
        Move { swaps: a.swaps ^ b.swaps ^ 1, flips: a.flips.rotate_left(u32::from(b.swaps ^ 1) % 2 * 64) ^ b.flips }
    }
}

#[device]
fn some_move(index: usize) -> Move {
    Move { swaps: (index * 7 % 11) as u8, flips: (index as u128 + 1) * 0x1_0000_0000_0000_0003_0000_0005 }
}

/// For each item of two groups: its index, and the indices of its group or sub-group.
fn teams(group: usize, team: usize) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    (0..2 * group).map(move |index| {
        let start = index - index % group % team;
        (index, start..(start + team).min((index / group + 1) * group))
    })
}

#[test]
fn a_sub_group_rejoins_after_a_branch() {
    #[kernel]
    fn sizes(item: NdItem<1>, out: &mut [[u64; 7]]) {
        let (i, sub_group) = (item.global_id(0), item.sub_group());
        if i % 3 == 0 {
            out[i][0] = 1;
        }
        let [size, id, lane] = [sub_group.size(), sub_group.id(), sub_group.local_id()];
        let (any, all) = (sub_group.any(i % 40 == 4), sub_group.all(i % 40 != 4));
        out[i] = [
            sub_group.reduce(1, Plus),
            size as u64,
            id as u64,
            lane as u64,
            sub_group.ballot(i % 3 == 0),
            any.into(),
            all.into(),
        ];
    }
    let width = queue().device().sub_group_size();
    assert!(width > 1);
    for size in SIZES {
        let mut out = Buffer::zeroed(2 * size);
        queue().parallel_for(NdRange::new([2 * size], [size]), sizes(&mut out)).unwrap();
        for ((i, team), found) in teams(size, width).zip(out.to_vec().unwrap()) {
            let ballot = team.clone().filter(|it| it % 3 == 0).map(|it| 1 << (it - team.start)).sum();
            let (count, any) = (team.len() as u64, team.clone().any(|it| it % 40 == 4));
            let expected =
                [count, count, (i % size / width) as u64, (i - team.start) as u64, ballot, any.into(), (!any).into()];
            assert_eq!(found, expected, "item {i} in groups of {size}");
        }
    }
}

#[test]
fn shuffles_leave_edge_lanes_their_own_value() {
    #[kernel]
    fn shuffles(item: NdItem<1>, out: &mut [[f64; 6]]) {
        let (i, sub_group) = (item.global_id(0), item.sub_group());
        let (flag, small) = sub_group.shuffle_xor((i % 2 == 0, Some(i as u8)), 3);
        out[i] = [
            sub_group.shuffle_up(i as f64, 1),
            sub_group.shuffle_down(i as f32, 1).into(),
            f64::from(small.unwrap_or(0)) + if flag { 0.5 } else { 0.0 },
            sub_group.shuffle(i, sub_group.local_id() * 2) as f64,
            sub_group.broadcast(i as i16, sub_group.size() - 1).into(),
            sub_group.shuffle_down(i as f64, usize::MAX),
        ];
    }
    for size in SIZES {
        let mut out = Buffer::zeroed(2 * size);
        queue().parallel_for(NdRange::new([2 * size], [size]), shuffles(&mut out)).unwrap();
        for ((i, team), found) in teams(size, queue().device().sub_group_size()).zip(out.to_vec().unwrap()) {
            let lane = i - team.start;
            let at = |lane: usize| if lane < team.len() { team.start + lane } else { i };
            let mut expected = [at(lane.wrapping_sub(1)), at(lane + 1), at(lane ^ 3), at(lane * 2), team.end - 1, i]
                .map(|it| it as f64);
            expected[2] += if at(lane ^ 3) % 2 == 0 { 0.5 } else { 0.0 };
            assert_eq!(found, expected, "item {i} in groups of {size}");
        }
    }
}

#[test]
fn reductions_and_scans_keep_the_items_order() {
    macro_rules! check {
        ($scope:ident, $width:expr) => {{
            #[kernel]
            fn combine(item: NdItem<1>, out: &mut [([Move; 4], [i32; 3])]) {
                let (i, team) = (item.global_id(0), item.$scope());
                let (own, number) = (some_move(i), i as i32 - 40);
                let ordered = [
                    team.reduce(own, Compose),
                    team.inclusive_scan(own, Compose),
                    team.exclusive_scan(own, Compose),
                    team.broadcast(own, team.size() / 2),
                ];
                out[i] = (
                    ordered,
                    [
                        team.reduce(number, Minimum),
                        team.exclusive_scan_with(number, 1000, |a, b| a + b),
                        team.reduce(number, Xor),
                    ],
                );
            }
            for size in SIZES {
                let mut out = Buffer::zeroed(2 * size);
                queue().parallel_for(NdRange::new([2 * size], [size]), combine(&mut out)).unwrap();
                for ((i, team), found) in teams(size, $width).zip(out.to_vec().unwrap()) {
                    let up_to = |end| (team.start..end).map(some_move).fold(Compose::identity(), Compose::combine);
                    let numbers = |end| (team.start..end).map(|it| it as i32 - 40);
                    let ordered = [up_to(team.end), up_to(i + 1), up_to(i), some_move(team.start + team.len() / 2)];
                    let numbers = [
                        numbers(team.end).min().unwrap(),
                        1000 + numbers(i).sum::<i32>(),
                        numbers(team.end).fold(0, |a, b| a ^ b),
                    ];
                    assert_eq!(found, (ordered, numbers), "item {i} in groups of {size}");
                }
            }
        }};
    }
    check!(group, usize::MAX / 2);
    check!(sub_group, queue().device().sub_group_size());
}

#[test]
fn a_sub_group_barrier_shows_stores_within_the_sub_group() {
    #[kernel]
    fn reverse(item: NdItem<1>, #[local] tile: &mut [usize], out: &mut [[usize; 3]]) {
        let (i, own, team) = (item.global_id(0), item.local_id(0), item.sub_group());
        tile[own] = i;
        team.barrier();
        let opposite = tile[own - team.local_id() + (team.size() - 1 - team.local_id())];
        out[i] = [opposite, team.reduce(i, And), team.reduce(i, Or)];
    }
    for size in [5, 65] {
        let mut out = Buffer::zeroed(2 * size);
        queue().parallel_for(NdRange::new([2 * size], [size]), reverse(size, &mut out)).unwrap();
        let expected = teams(size, queue().device().sub_group_size()).map(|(i, team)| {
            [team.start + team.end - 1 - i, team.clone().fold(!0, |a, b| a & b), team.fold(0, |a, b| a | b)]
        });
        assert_eq!(out.to_vec().unwrap(), Vec::from_iter(expected));
    }
}

#[test]
fn a_group_broadcasts_from_one_item() {
    #[kernel]
    fn share(item: NdItem<1>, from: &[usize], out: &mut [usize]) {
        out[item.global_id(0)] = item.group().broadcast(item.global_id(0), from[item.global_id(0)]);
    }
    let (range, mut from, mut out) = (NdRange::new([100], [100]), vec![3; 100], Buffer::zeroed(100));
    queue().parallel_for(range, share(&Buffer::from(&from[..]), &mut out)).unwrap();
    assert_eq!(out.to_vec().unwrap(), [3; 100]);
    from[40] = 90;
    queue().parallel_for(range, share(&Buffer::from(from), &mut out)).unwrap();
    let error = out.to_vec().unwrap_err();
    assert_eq!(error.message(), "a group's items must broadcast from one item, not from both 3 and 90");
}

#[test]
fn nine_group_sums_stand_in_a_loop_nest() {
    #[kernel]
    fn moments(item: NdItem<2>, out: &mut [[[u32; 3]; 3]], votes: &mut [[u32; 3]]) {
        let ([y, x], group) = (item.global_ids(), item.group());
        for p in 0..3 {
            for q in 0..3 {
                let sum = group.reduce((y as u32).pow(p) * (x as u32).pow(q), Plus);
                if group.local_id() == 0 {
                    out[group.id()][p as usize][q as usize] = sum;
                }
            }
        }
        votes[group.id()] = [group.any(x == 17).into(), group.all(y < 20).into(), group.count_if(x % 4 == 0) as u32];
    }
    let (mut out, mut votes) = (Buffer::zeroed(16), Buffer::zeroed(16));
    queue().parallel_for(NdRange::new([24, 40], [6, 10]), moments(&mut out, &mut votes)).unwrap();
    for (group, (sums, votes)) in (0..).zip(out.to_vec().unwrap().into_iter().zip(votes.to_vec().unwrap())) {
        let (ys, xs) = (group / 4 * 6..group / 4 * 6 + 6, group % 4 * 10..group % 4 * 10 + 10);
        let power = |range: &std::ops::Range<u32>, exponent| range.clone().map(|it| it.pow(exponent)).sum::<u32>();
        assert_eq!(sums, [0, 1, 2].map(|p| [0, 1, 2].map(|q| power(&ys, p) * power(&xs, q))));
        assert_eq!(
            votes,
            [xs.contains(&17).into(), (ys.end <= 20).into(), 6 * xs.filter(|x| x % 4 == 0).count() as u32]
        );
    }
}

#[test]
fn each_sub_group_takes_a_row_of_its_own_length() {
    #[kernel]
    fn row_sums(item: NdItem<1>, starts: &[usize], values: &[u32], sums: &mut [u32]) {
        let sub_group = item.sub_group();
        let row = item.group_id(0) * sub_group.count() + sub_group.id();
        if row >= sums.len() {
            return;
        }
        let mut sum = 0;
        for chunk in values[starts[row]..starts[row + 1]].chunks(sub_group.size()) {
            sum += sub_group.reduce(chunk.get(sub_group.local_id()).copied().unwrap_or(0), Plus);
        }
        if sub_group.local_id() == 0 {
            sums[row] = sum;
        }
    }
    let starts = Vec::from_iter((0..=23).map(|row| row * row * 5));
    let (values, mut sums) = (Buffer::from_iter(0..starts[23] as u32), Buffer::zeroed(23));
    let group = 4 * queue().device().sub_group_size();
    queue()
        .parallel_for(NdRange::new([6 * group], [group]), row_sums(&Buffer::from(&starts[..]), &values, &mut sums))
        .unwrap();
    assert_eq!(
        sums.to_vec().unwrap(),
        Vec::from_iter(starts.windows(2).map(|it| (it[0] as u32..it[1] as u32).sum::<u32>()))
    );
}

#[test]
fn a_launch_has_several_reductions() {
    #[kernel]
    fn summary(
        i: usize,
        values: &[i64],
        sum: &mut Reducer<i64, Plus>,
        copy: &mut [i64],
        least: &mut Reducer<i64, Minimum>,
    ) {
        copy[i] = values[i];
        if values[i] % 5 == 0 {
            return;
        }
        *sum += values[i];
        least.combine(values[i]);
    }
    for length in [0, 1, 255, 256, 257, 70_001] {
        let input = Vec::from_iter((0..length as i64).map(|i| (i * 7919 + 13) % 10_007 - 5000));
        let (mut sum, mut least, mut copy) = (Buffer::from([9]), Buffer::from([-9999]), Buffer::zeroed(length));
        queue().parallel_for(length, summary(&Buffer::from(&input[..]), &mut sum, &mut copy, &mut least)).unwrap();
        let counted = || input.iter().copied().filter(|it| it % 5 != 0);
        assert_eq!(
            [sum.to_vec().unwrap()[0], least.to_vec().unwrap()[0]],
            [counted().sum(), counted().min().unwrap_or(i64::MAX)]
        );
        assert_eq!(copy.to_vec().unwrap(), input);
    }
}

#[test]
fn a_maximum_starts_from_the_identity() {
    #[kernel]
    fn greatest<T: falx::Number>(i: usize, values: &[T], result: &mut Reducer<T, Maximum>) {
        result.combine(values[i]);
    }
    fn maximum<T: falx::Number>(values: &[T]) -> T {
        let mut result = Buffer::zeroed(1);
        queue().parallel_for(values.len(), greatest(&Buffer::from(values), &mut result)).unwrap();
        result.to_vec().unwrap()[0]
    }
    assert_eq!(maximum(&[-5, -2, -9]), -2);
    assert_eq!(maximum(&[-5.0, f32::NAN, -2.0, -9.0]), -2.0);
    assert_eq!(maximum(&[f32::NEG_INFINITY]), f32::NEG_INFINITY);
    assert_eq!(maximum::<f32>(&[]), f32::NEG_INFINITY);
    assert_eq!(maximum::<i32>(&[]), i32::MIN);
}

#[test]
fn reductions_take_any_range_and_type() {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
    struct Best {
        score: u32,
        at: [usize; 2],
    }
    #[derive(DeviceType)]
    struct Higher;
    #[device]
    impl Operator<Best> for Higher {
        fn identity() -> Best {
            Best { score: 0, at: [0; 2] }
        }

        fn combine(a: Best, b: Best) -> Best {
            if (b.score, b.at) > (a.score, a.at) { b } else { a }
        }
    }
    #[kernel]
    fn plane([y, x]: [usize; 2], best: &mut Reducer<Best, Higher>, count: &mut Reducer<u32, Plus>) {
        best.combine(Best { score: ((y * 31 + x * 17) % 53) as u32, at: [y, x] });
        *count += 1;
    }
    #[kernel]
    fn grouped(item: NdItem<1>, product: &mut Reducer<f64, Multiplies>) {
        product.combine(if item.local_id(0) == 0 { 2.0 } else { 1.0 });
    }
    #[kernel]
    fn solid([z, y, x]: [usize; 3], sum: &mut Reducer<usize, Plus>) {
        *sum += z * y + x;
    }
    let (mut best, mut count) = (Buffer::zeroed(1), Buffer::zeroed(1));
    for (ys, xs) in [(0..24, 0..40), (5..700, 2..5)] {
        queue().parallel_for([ys.clone(), xs.clone()], plane(&mut best, &mut count)).unwrap();
        let all = ys
            .clone()
            .flat_map(|y| xs.clone().map(move |x| Best { score: ((y * 31 + x * 17) % 53) as u32, at: [y, x] }));
        assert_eq!(best.to_vec().unwrap(), [all.fold(Higher::identity(), Higher::combine)]);
        assert_eq!(count.to_vec().unwrap(), [(ys.len() * xs.len()) as u32]);
    }
    let (mut product, mut sum) = (Buffer::zeroed(1), Buffer::zeroed(1));
    for size in [3, 7, 48, 100] {
        queue().parallel_for(NdRange::new([10 * size], [size]), grouped(&mut product)).unwrap();
        assert_eq!(product.to_vec().unwrap(), [1024.0]);
    }
    // So many groups take two rounds of combining.
    #[kernel]
    fn ids(item: NdItem<1>, sum: &mut Reducer<usize, Plus>) {
        *sum += item.global_id(0);
    }
    queue().parallel_for(NdRange::new([20_000], [2]), ids(&mut sum)).unwrap();
    assert_eq!(sum.to_vec().unwrap(), [19_999 * 10_000]);
    queue().parallel_for([70, 3, 1], solid(&mut sum)).unwrap();
    assert_eq!(sum.to_vec().unwrap(), [69 * 70 / 2 * 3]);
}

#[kernel]
fn float_sum(i: usize, values: &[f32], sum: &mut Reducer<f32, Plus>) {
    *sum += values[i];
}

#[test]
fn a_float_sum_has_the_same_bits_on_any_number_of_threads() {
    let values = Buffer::from_iter((0..300_000).map(|i| (i as f32).sin() * 1000.0));
    let sum_on = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut sum = Buffer::zeroed(1);
            queue().parallel_for(values.len(), float_sum(&values, &mut sum)).unwrap();
            sum.to_vec().unwrap()[0]
        })
    };
    let first = sum_on(1);
    assert!((f64::from(first) - values.as_slice().unwrap().iter().map(|&it| f64::from(it)).sum::<f64>()).abs() < 1.0);
    assert_eq!([2, 5, 5].map(|threads| sum_on(threads).to_bits()), [first.to_bits(); 3]);
}

#[test]
fn a_failed_reduction_has_no_result() {
    let (values, mut sum, mut wide) = (Buffer::from([1.0; 300]), Buffer::zeroed(1), Buffer::zeroed(2));
    let queue = queue();
    queue.parallel_for(301, float_sum(&values, &mut sum)).unwrap();
    let error = sum.to_vec().unwrap_err();
    assert_eq!((error.kernel(), error.item()), (Some("float_sum"), Some(&[300][..])));
    assert!(!error.to_string().contains("earlier launch"), "{error}");
    queue.wait().unwrap();

    let error = queue.parallel_for(300, float_sum(&values, &mut wide)).unwrap_err();
    assert!(error.message().contains("a buffer of one element, but this one has 2"), "{error}");
}

#[test]
fn a_reduction_replaces_a_failed_result() {
    #[kernel]
    fn double(i: usize, values: &mut [f32]) {
        values[i] *= 2.0;
    }
    let (values, mut sum) = (Buffer::from([1.0; 300]), Buffer::zeroed(1));
    for (length, is_seen) in [(300, true), (300, false), (0, true), (0, false)] {
        let queue = queue();
        let failed = queue.parallel_for(301, float_sum(&values, &mut sum)).unwrap();
        assert!(!is_seen || failed.wait().is_err());
        queue.parallel_for(length, float_sum(&values, &mut sum)).unwrap();
        queue.parallel_for(1, double(&mut sum)).unwrap();
        assert_eq!(sum.to_vec().unwrap(), [2.0 * length as f32]);
        assert_eq!(queue.wait().is_ok(), is_seen);
    }
}

#[test]
fn a_panic_in_combining_fails_the_whole_launch() {
    #[derive(DeviceType)]
    struct Capped;
    #[device]
    impl Operator<u32> for Capped {
        fn identity() -> u32 {
            0
        }

        fn combine(a: u32, b: u32) -> u32 {
            assert!(a + b < 1000, "too many");
            a + b
        }
    }
    #[kernel]
    fn count(i: usize, capped: &mut Reducer<u32, Capped>, all: &mut Reducer<u32, Plus>, marks: &mut [u8]) {
        capped.combine(1);
        *all += 1;
        marks[i] = 1;
    }
    let (queue, mut capped, mut all, mut marks) = (queue(), Buffer::zeroed(1), Buffer::zeroed(1), Buffer::zeroed(1000));
    let error = queue.parallel_for(1000, count(&mut capped, &mut all, &mut marks)).unwrap().wait().unwrap_err();
    assert_eq!((error.message(), error.kernel(), error.item()), ("too many", Some("count"), None));
    assert_eq!(&*error.location().unwrap().file, file!());
    assert!(capped.to_vec().is_err() && all.to_vec().is_err() && marks.to_vec().is_err());
    queue.wait().unwrap();
}

#[test]
fn a_reduction_gives_a_plain_range_no_local_memory() {
    #[kernel]
    fn count(_: usize, #[local] tile: &mut [u32], sum: &mut Reducer<usize, Plus>) {
        *sum += tile.len();
    }
    let error = queue().parallel_for(5, count(4, &mut Buffer::zeroed(1))).unwrap_err();
    assert!(error.message().contains("needs work-groups"), "{error}");
}

#[test]
fn items_find_those_whose_low_bits_match() {
    #[kernel]
    fn peers(item: NdItem<1>, out: &mut [u64]) {
        let i = item.global_id(0);
        out[i] = item.sub_group().matching((i * i) as u32, 5);
    }
    for size in [1, 7, 100] {
        let mut out = Buffer::zeroed(2 * size);
        queue().parallel_for(NdRange::new([2 * size], [size]), peers(&mut out)).unwrap();
        for ((i, team), found) in teams(size, queue().device().sub_group_size()).zip(out.to_vec().unwrap()) {
            let same = team.clone().filter(|it| it * it % 32 == i * i % 32);
            assert_eq!(found, same.map(|it| 1 << (it - team.start)).sum(), "item {i} in groups of {size}");
        }
    }
}
