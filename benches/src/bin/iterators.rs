//! Iterators beside the plain loops that they stand for, on the device that `FALX_DEVICE` names.

use anyhow::{Result, ensure};
use falx::prelude::*;
use falx_benches::{median, seconds};

/// How many elements each item reads. Neighbouring items' rows overlap, so that memory is not the limit.
const ROW: usize = 256;
const SAMPLES: usize = 21;

struct Bench {
    queue: Queue,
    inputs: [Buffer<u32>; 2],
    items: usize,
}

type Launch<'a> = &'a dyn Fn(&Bench, &mut Buffer<u32>) -> falx::Result<Event>;

impl Bench {
    fn compare(&self, name: &str, forms: [Launch<'_>; 2]) -> Result<()> {
        let mut outputs = [Buffer::zeroed(self.items), Buffer::zeroed(self.items)];
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..SAMPLES {
            for form in 0..2 {
                samples[form].push(seconds(|| Ok(forms[form](self, &mut outputs[form])?.wait()?))?);
            }
        }
        ensure!(outputs[0].to_vec()? == outputs[1].to_vec()?, "the two forms of `{name}` differ");
        let [plain, iterator] = samples.map(median);
        println!("{name:14} {:9.1} {:9.1} {:6.2}", plain * 1e6, iterator * 1e6, iterator / plain);
        Ok(())
    }
}

/// Each form is given two rows of `n` elements, and adds to `sum`.
macro_rules! pairs {
    ($bench:ident, |$a:ident, $b:ident, $n:ident, $sum:ident| $($name:literal: $plain:block $iterator:block)*) => {$(
        $bench.compare($name, [pairs!(@form $a $b $n $sum $plain), pairs!(@form $a $b $n $sum $iterator)])?;
    )*};
    (@form $a:ident $b:ident $n:ident $sum:ident $body:block) => {{
        #[kernel]
        #[allow(unused_variables, clippy::needless_range_loop, reason = "the plain loops are the baseline")]
        fn form(i: usize, $a: &[u32], $b: &[u32], $n: usize, output: &mut [u32]) {
            let ($a, $b, mut $sum) = (&$a[i..][..$n], &$b[i..][..$n], 0u32);
            $body;
            output[i] = $sum;
        }
        &|Bench { queue, inputs: [a, b], items }, output| queue.parallel_for(*items, form(a, b, ROW, output))
    }};
}

fn main() -> Result<()> {
    let queue = Queue::new()?;
    let items = if queue.device().kind() == falx::DeviceKind::Cpu { 1 << 16 } else { 1 << 22 };
    let inputs = [(); 2].map(|()| (0..items + ROW).map(|_| fastrand::u32(..1000)).collect());
    let bench = Bench { queue, inputs, items };
    println!("{:14} {:>9} {:>9} {:>6}", "", "plain µs", "iter. µs", "ratio");
    pairs! { bench, |a, b, n, sum|
        "map, sum": { for k in 0..n { sum += a[k] * 3 } } { sum += a.iter().map(|x| x * 3).sum::<u32>() }
        "zip": { for k in 0..n { sum += a[k] * b[k] } } { for (x, y) in a.iter().zip(b) { sum += x * y } }
        "zip, sum": { for k in 0..n { sum += a[k] * b[k] } } { sum += a.iter().zip(b).map(|(x, y)| x * y).sum::<u32>() }
        "enumerate": { for k in 0..n { sum += a[k] ^ k as u32 } } { for (k, x) in a.iter().enumerate() { sum += x ^ k as u32 } }
        "rev": { for k in 0..n { sum = sum / 2 + a[n - 1 - k] } } { for x in a.iter().rev() { sum = sum / 2 + x } }
        "take": { for k in 0..n / 2 { sum += a[k] } } { for x in a.iter().take(n / 2) { sum += x } }
        "skip": { for k in n / 2..n { sum += a[k] } } { for x in a.iter().skip(n / 2) { sum += x } }
        "step_by": { let mut k = 0; while k < n { sum += a[k]; k += 3 } } { for k in (0..n).step_by(3) { sum += a[k] } }
        "slice step_by": { let mut k = 0; while k < n { sum += a[k]; k += 3 } } { for x in a.iter().step_by(3) { sum += x } }
        "..=": { for k in 1..n { sum += a[k] } } { for k in 1..=n - 1 { sum += a[k] } }
        "filter": { for k in 0..n { if a[k] > 500 { sum += a[k] } } } { for x in a.iter().filter(|x| **x > 500) { sum += x } }
        "filter, count": { for k in 0..n { if a[k] > 500 { sum += 1 } } } { sum += a.iter().filter(|x| **x > 500).count() as u32 }
        "filter, take": { let mut left = 50; for k in 0..n { if left == 0 { break } else if a[k] > 500 { sum += a[k]; left -= 1 } } }
            { for x in a.iter().filter(|x| **x > 500).take(50) { sum += x } }
        "windows": { for k in 0..n - 1 { sum += a[k] * a[k + 1] } } { for pair in a.windows(2) { sum += pair[0] * pair[1] } }
        "chunks": { for k in 0..n.div_ceil(2) { sum += a[2 * k] * a[2 * k + 1] } } { for pair in a.chunks(2) { sum += pair[0] * pair[1] } }
        "chunks_exact": { for k in 0..n / 2 { sum += a[2 * k] * a[2 * k + 1] } } { for pair in a.chunks_exact(2) { sum += pair[0] * pair[1] } }
        "position": { for k in 0..n { if a[k] == 7 { sum += k as u32; break } } } { sum += a.iter().position(|x| *x == 7).unwrap_or(0) as u32 }
    }
    Ok(())
}
