use falx::algorithms::recipes::HISTOGRAM;
use falx::algorithms::{self, function};
use falx::prelude::*;

use crate::support::*;

#[test]
fn elements_are_counted_in_few_bins_or_many() {
    let queue = queue();
    let lengths = lengths(&queue, HISTOGRAM, 4, &[2, 9]).into_iter().map(|len| (len, 100, 120));
    let others = [(5000, 0, 10), (5000, 1, 1), (5000, 8192, 9000), (5000, 8193, 9000)];
    for (len, bins, spread) in lengths.chain(others) {
        let (input, mut counts) = (random(len, |it| it.i32(-spread / 10..spread)), Buffer::from(vec![9; bins]));
        algorithms::histogram(
            &queue,
            &Buffer::from(&input[..]),
            &mut counts,
            function!(|x: i32| -> usize { x as usize }),
        )
        .unwrap();
        let mut expected = vec![0; bins];
        input.iter().filter(|&&x| (x as usize) < bins).for_each(|&x| expected[x as usize] += 1);
        assert_same(counts.as_slice().unwrap(), &expected);
    }
}
