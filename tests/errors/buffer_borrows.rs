use falx::prelude::*;

#[kernel]
fn copy(i: usize, from: &[u32], to: &mut [u32]) {
    to[i] = from[i];
}

fn overlapping_parts(queue: &Queue, mut data: Buffer<u32>) -> falx::Result<Event> {
    queue.parallel_for(4, copy(&data.slice(..4)?, &mut data.slice_mut(2..6)?))
}

fn a_writer_while_the_host_reads(queue: &Queue, from: Buffer<u32>, mut data: Buffer<u32>) -> falx::Result<u32> {
    let held = data.as_slice()?;
    queue.parallel_for(4, copy(&from, &mut data))?;
    Ok(held[0])
}

fn a_write_through_a_shared_part(queue: &Queue, data: Buffer<u32>) -> falx::Result<Event> {
    queue.parallel_for(4, copy(&data, &mut data.slice(..4)?))
}

fn a_loan_that_leaves_its_scope(data: &mut [u32]) {
    let _ = falx::scope(|scope| Ok(scope.borrow_mut(data)));
}

fn a_read_of_what_is_lent(data: &mut [u32]) {
    let _ = falx::scope(|scope| {
        drop(scope.borrow_mut(data));
        Ok(data[0])
    });
}

fn a_slice_that_leaves_its_task(queue: &Queue, data: Buffer<u32>, out: std::sync::mpsc::Sender<&'static [u32]>) {
    let _ = queue.host_task(&data, move |data| Ok(out.send(data)?));
}

fn main() {}
