use falx::prelude::*;

#[kernel]
fn count(i: usize, numbers: &mut [usize]) {
    numbers[i] = i + 1;
}

#[unsafe(no_mangle)]
pub extern "C" fn count_to_four() -> bool {
    let mut numbers = Buffer::zeroed(4);
    Queue::new().and_then(|queue| queue.parallel_for(4, count(&mut numbers))).is_ok()
        && numbers.to_vec().is_ok_and(|numbers| numbers == [1, 2, 3, 4])
}
