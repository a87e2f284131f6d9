//! Both sides work on the same input, and their results must agree.

use std::ffi::c_void;
use std::ptr;

use anyhow::{Result, ensure};
use cudarc::cublas::{result as cublas, sys};
use falx::algorithms::{self, Element, function, random};
use falx::operators::Plus;
use falx::prelude::*;
use falx_benches::nvcc;
use libloading::Library;

use crate::{Options, each_of, print_row, race};

const SIZES: [u32; 4] = [10, 16, 22, 28];

/// A function of peers.cu.
type Peer = unsafe extern "C" fn(*mut u8, usize, *const c_void, *mut c_void, *mut usize, i32, *mut c_void) -> usize;

struct Bench<'a> {
    queue: &'a Queue,
    options: &'a Options,
    peers: &'a Library,
    len: usize,
}

pub fn run(queue: &Queue, options: &Options) -> Result<()> {
    let source = include_str!("peers.cu");
    let built = options.peers.is_none().then(|| nvcc(source, &["-shared", "-Xcompiler", "-fPIC"])).transpose()?;
    let path =
        built.as_ref().map_or_else(|| options.peers.clone().unwrap_or_default().into(), |it| it.path().join("peer"));
    // SAFETY: it is peers.cu, which CUDA's runtime needs loaded until the process ends.
    let peers = Box::leak(Box::new(unsafe { Library::new(std::path::absolute(path)?) }?));
    for len in options.lengths(&SIZES) {
        Bench { queue, options, peers, len }.all()?;
    }
    if options.has("product") {
        [4096, 2048, 1024].into_iter().try_for_each(|side| product(queue, side))?;
    }
    Ok(())
}

fn close(a: &f32, b: &f32) -> bool {
    (a - b).abs() <= 1e-3 * b.abs().max(1.0)
}

/// The bytes that a first call takes from the device's pool, whose other buffers are there already.
fn scratch_of(queue: &Queue, call: impl FnOnce() -> Result<()>) -> Result<u64> {
    queue.wait()?;
    let before = queue.device().memory_requested();
    call()?;
    queue.wait()?;
    Ok(queue.device().memory_requested() - before)
}

impl Bench<'_> {
    fn all(&self) -> Result<()> {
        let (queue, len) = (self.queue, self.len);
        let floats = self.random::<f32>(len)?;
        self.row("reduce_f32", &floats, 1, close, |out, _| algorithms::reduce(queue, &floats, out, Plus))?;
        self.transform_reduce(&floats)?;
        self.row("scan_f32", &floats, len, close, |out, _| algorithms::inclusive_scan(queue, &floats, out, Plus))?;
        // The range is known only at run time, as CUB's is.
        let (low, high, scale) = (0.0, 1.0, 256.0);
        let bin = function!([low: f32, high: f32, scale: f32] |x: f32| -> usize {
            if (low <= x) & (x < high) { ((x - low) * scale) as u32 as usize } else { usize::MAX }
        });
        let same_count = |a: &usize, b: &u32| *a == *b as usize;
        self.row("histogram_f32", &floats, 256, same_count, |out, _| algorithms::histogram(queue, &floats, out, bin))?;
        drop(floats);

        let (bytes, bin) = (self.random::<u8>(len)?, function!(|x: u8| -> usize { usize::from(x) }));
        self.row("histogram_u8", &bytes, 256, same_count, |out, _| algorithms::histogram(queue, &bytes, out, bin))?;

        let (mut words, is_even) = (self.random::<u32>(len)?, function!(|x: u32| -> bool { x.is_multiple_of(2) }));
        self.row("reduce_u32", &words, 1, u32::eq, |out, _| algorithms::reduce(queue, &words, out, Plus))?;
        self.row("scan_u32", &words, len, u32::eq, |out, _| algorithms::exclusive_scan(queue, &words, out, Plus))?;
        self.row("filter_u32", &words, len, u32::eq, |out, n| algorithms::filter(queue, &words, out, n, is_even))?;
        // CUB puts the others behind the chosen elements, last first.
        let mut others = Buffer::zeroed(len);
        queue.fill(&mut others, 0)?;
        self.row(
            "partition_u32",
            &words,
            len,
            |a: &u32, b: &u32| a == b || (*a, b % 2) == (0, 1),
            |out, n| algorithms::partition(queue, &words, (out, &mut others), n, is_even),
        )?;
        drop(others);
        self.row(
            "min_with_position",
            &words,
            1,
            |a: &(u32, usize), b: &usize| a.1 == *b,
            |out, _| algorithms::min_with_position(queue, &words, out),
        )?;
        queue.parallel_for(len, lambda!(|i| words[i] %= 2))?;
        self.row("unique_u32", &words, len, u32::eq, |out, n| algorithms::unique(queue, &words, out, n))?;
        drop(words);

        // The keys, in runs of eight on average, and then the values.
        let mut pairs = self.random::<u32>(2 * len)?;
        queue.parallel_for(len, lambda!(|i| pairs[i] = u32::from(pairs[i].is_multiple_of(15))))?;
        self.row("reduce_by_key", &pairs, 2 * len, u32::eq, |out, n| {
            let (mut run_keys, mut totals) = out.split_at_mut(len)?;
            let input = (&pairs.slice(..len)?, &pairs.slice(len..)?);
            algorithms::reduce_by_key(queue, input, (&mut run_keys, &mut totals), n, Plus)
        })?;
        drop(pairs);

        self.sort("sort_u32", false)?;
        self.sort("sort_pairs", true)
    }

    fn random<T: random::Uniform>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = Buffer::zeroed(len);
        random::uniform(self.queue, &mut buffer, 1)?;
        Ok(buffer)
    }

    fn calls(&self) -> usize {
        ((1 << 29) / self.len).clamp(2, 100)
    }

    /// A peer and its scratch memory.
    fn peer(&self, name: &str) -> Result<(Peer, Buffer<u8>)> {
        // SAFETY: each has this signature, and touches no memory while it has no scratch memory.
        let (peer, size) = unsafe {
            let (peer, none) = (*self.peers.get::<Peer>(name)?, ptr::null_mut());
            (peer, peer(none, 0, none.cast(), none.cast(), none.cast(), self.len as i32, none.cast()))
        };
        ensure!(size != usize::MAX, "the peer of {name} failed");
        Ok((peer, Buffer::zeroed(size)))
    }

    fn time_peer<I: Element, O: Element>(
        &self,
        (peer, scratch): &mut (Peer, Buffer<u8>),
        input: &Buffer<I>,
        (output, count): &mut (Buffer<O>, Buffer<usize>),
    ) -> Result<f64> {
        let calls =
            |stream: *mut _, (scratch, input, output, count): (*mut [u8], *const [I], *mut [O], *mut [usize])| {
                // SAFETY: the buffers have the types and lengths that this peer takes, and are lent for this stream.
                let call = || unsafe {
                    peer(
                        scratch.cast(),
                        scratch.len(),
                        input.cast(),
                        output.cast(),
                        count.cast(),
                        self.len as i32,
                        stream,
                    )
                };
                if (0..self.calls()).all(|_| call() != usize::MAX) { Ok(()) } else { Err("the peer failed".into()) }
            };
        each_of(self.queue, self.calls(), || {
            Ok(self.queue.interop((scratch, input, output, count), calls).map(drop)?)
        })
    }

    fn row<I: Element, O: Element, P: Element>(
        &self,
        name: &str,
        input: &Buffer<I>,
        output_len: usize,
        agree: impl Fn(&O, &P) -> bool,
        mut call: impl FnMut(&mut Buffer<O>, &mut Buffer<usize>) -> falx::Result<Event>,
    ) -> Result<()> {
        if !self.options.has(name) {
            return Ok(());
        }
        let (queue, mut peer) = (self.queue, self.peer(name)?);
        let (mut output, mut count) = (Buffer::zeroed(output_len), Buffer::zeroed(1));
        let mut theirs = (Buffer::zeroed(output_len), Buffer::zeroed(1));
        queue.prefetch(&output)?;
        queue.prefetch(&count)?;
        let scratch = scratch_of(queue, || Ok(call(&mut output, &mut count).map(drop)?))?;
        let mut calls = || Ok((0..self.calls()).try_for_each(|_| call(&mut output, &mut count).map(drop))?);
        let mut ours = || each_of(self.queue, self.calls(), &mut calls);
        let times = race(&mut [&mut ours, &mut || self.time_peer(&mut peer, input, &mut theirs)])?;
        let is_same = output.as_slice()?.iter().zip(theirs.0.as_slice()?).all(|(ours, theirs)| agree(ours, theirs));
        // CUB puts a least element where the others put their count.
        let is_same_count = name == "min_with_position" || count.get(0)? == theirs.1.get(0)?;
        ensure!(is_same && is_same_count, "the results of {name} differ");
        print_row(name, self.len, [times[0], times[1]], &format!("CUB; {scratch} and {} bytes", peer.1.len()));
        Ok(())
    }

    /// Both bring each result to the host, since Thrust always does.
    fn transform_reduce(&self, input: &Buffer<f32>) -> Result<()> {
        const NAME: &str = "transform_reduce";
        if !self.options.has(NAME) {
            return Ok(());
        }
        let (queue, calls, square) = (self.queue, self.calls(), function!(|x: f32| -> f32 { x * x }));
        let ((peer, mut scratch), mut result, mut sums) = (self.peer(NAME)?, Buffer::zeroed(1), (0.0, 0.0));
        let mut call =
            || algorithms::transform_reduce(queue, input, &mut result, square, Plus).and_then(|_| result.get(0));
        let mut ours = || each_of(queue, calls, || Ok((0..calls).try_for_each(|_| call().map(|sum| sums.0 = sum))?));
        let mut theirs = || {
            let sum = (&raw mut sums.1).cast();
            let lent = |stream, (scratch, input): (*mut [u8], *const [f32])| {
                for _ in 0..calls {
                    // SAFETY: the buffers are lent for this stream, and this peer writes a float to the host.
                    unsafe { peer(scratch.cast(), 0, input.cast(), ptr::null_mut(), sum, self.len as i32, stream) };
                }
                Ok(())
            };
            each_of(queue, calls, || Ok(queue.interop((&mut scratch, input), lent).map(drop)?))
        };
        let times = race(&mut [&mut ours, &mut theirs])?;
        ensure!(close(&sums.0, &sums.1), "the results of {NAME} differ");
        print_row(NAME, self.len, [times[0], times[1]], "Thrust");
        Ok(())
    }

    /// Falx sorts in place, so each call gets a fresh copy, made before the clock starts.
    fn sort(&self, name: &str, has_values: bool) -> Result<()> {
        if !self.options.has(name) {
            return Ok(());
        }
        // On one stream the calls cannot overlap, as CUB's do not.
        let (queue, len) = (&Queue::with_own_stream(self.queue.device())?, self.len);
        let input = self.random::<u32>(if has_values { 2 * len } else { len })?;
        let (keys, values) = (input.slice(..len)?, input.slice(len..)?);
        let mut copies = Vec::from_iter((0..self.calls()).map(|_| (Buffer::zeroed(len), Buffer::zeroed(values.len()))));
        let sort = |keys: &mut Buffer<u32>, values: &mut Buffer<u32>| {
            if has_values { algorithms::sort_pairs(queue, keys, values) } else { algorithms::sort(queue, keys) }
                .map(drop)
        };
        let mut ours = || {
            for copy in &mut copies {
                queue.copy(&keys, &mut copy.0)?;
                queue.copy(&values, &mut copy.1)?;
            }
            each_of(queue, self.calls(), || Ok(copies.iter_mut().try_for_each(|(keys, values)| sort(keys, values))?))
        };
        let (mut peer, mut theirs) = (self.peer(name)?, (Buffer::<u32>::zeroed(input.len()), Buffer::zeroed(1)));
        let times = race(&mut [&mut ours, &mut || self.time_peer(&mut peer, &input, &mut theirs)])?;
        let (first, second) = &mut copies[1];
        let scratch = scratch_of(queue, || Ok(sort(first, second)?))?;
        let ours = (copies[0].0.as_slice()?, copies[0].1.as_slice()?);
        ensure!(ours == theirs.0.as_slice()?.split_at(len), "the results of {name} differ");
        print_row(name, len, [times[0], times[1]], &format!("CUB; {scratch} and {} bytes", peer.1.len()));
        Ok(())
    }
}

/// cuBLAS's default mode uses no tensor cores for `f32`.
fn product(queue: &Queue, side: usize) -> Result<()> {
    const CALLS: usize = 4;
    // SAFETY: it only tries to open the library.
    ensure!(unsafe { sys::is_culib_present() }, "libcublas.so is not on the library path");
    let [mut a, mut b, mut ours, mut theirs] = [(); 4].map(|()| Buffer::<f32>::zeroed(side * side));
    random::normal(queue, &mut a, 1)?;
    random::normal(queue, &mut b, 2)?;
    let mut call = |_| algorithms::matrix_product(queue, (&a, &b), &mut ours, [side; 3]).map(drop);
    let mut time_ours = || each_of(queue, CALLS, || Ok((0..CALLS).try_for_each(&mut call)?));
    let (mut handle, n, as_is) = (None, side as i32, sys::cublasOperation_t::CUBLAS_OP_N);
    let mut time_theirs = || {
        let calls = |stream: *mut c_void, (a, b, c): (*const [f32], *const [f32], *mut [f32])| {
            let handle = *handle.insert(handle.map_or_else(cublas::create_handle, Ok)?);
            // SAFETY: each matrix is square, and is lent for this stream. cuBLAS is column-major, so `b` goes first.
            unsafe {
                cublas::set_stream(handle, stream.cast())?;
                for _ in 0..CALLS {
                    cublas::sgemm(handle, as_is, as_is, n, n, n, &1.0, b.cast(), n, a.cast(), n, &0.0, c.cast(), n)?;
                }
            }
            Ok(())
        };
        each_of(queue, CALLS, || Ok(queue.interop((&a, &b, &mut theirs), calls).map(drop)?))
    };
    let times = race(&mut [&mut time_ours, &mut time_theirs])?;
    ensure!(ours.as_slice()?.iter().zip(theirs.as_slice()?).all(|(a, b)| close(a, b)), "the products differ");
    let [ours, theirs] = [0, 1].map(|it| 2.0 * (side as f64).powi(3) / times[it] / 1e12);
    print_row("product", side, [times[0], times[1]], &format!("cuBLAS; {ours:.1} and {theirs:.1} TFLOP/s"));
    Ok(())
}
