//! Control flow, bindings and the order of evaluation.

use falx::prelude::*;

use crate::harness::{agrees, each_agrees};

#[test]
fn labels_choose_the_loop() {
    #[device]
    fn run(n: u32) -> [u32; 3] {
        let mut visits = 0;
        'rows: for row in 0..n {
            let mut column = 0;
            'columns: while column < n {
                column += 1;
                for depth in 0.. {
                    match (row + column + depth) % 7 {
                        0 => continue 'columns,
                        1 if row > 8 => break 'rows,
                        2 if column > 3 => continue 'rows,
                        3 => break,
                        4 => continue,
                        _ => visits += depth + 1,
                    }
                }
                visits += 100;
            }
        }
        let mut side = 0;
        let root = 'search: loop {
            loop {
                side += 1;
                if side * side > n {
                    break 'search side - 1;
                } else if side % 2 == 0 {
                    break;
                }
            }
        };
        let class = 'class: {
            if n < 3 {
                break 'class 1;
            }
            for factor in 2..n {
                if n.is_multiple_of(factor) {
                    break 'class factor * 10;
                }
            }
            2
        };
        [visits, root, class]
    }
    agrees!(run, 0..70);
}

#[test]
fn conditions_bind_patterns() {
    #[device]
    fn run(n: u32) -> [u32; 3] {
        let Some(before) = n.checked_sub(1) else { return [9; 3] };
        let (mut rest, mut steps) = (before, 0);
        while let Some(less) = rest.checked_sub(3)
            && less != 4
        {
            (rest, steps) = (less, steps + 1);
        }
        let chained = if let Some(quotient) = 60u32.checked_div(rest)
            && quotient > 10
            && let half @ 1..20 = quotient / 2
        {
            half
        } else if let 0 | 7 = rest {
            100
        } else {
            200
        };
        [rest, steps, chained]
    }
    agrees!(run, 0..40);
}

#[test]
fn bindings_shadow_destructure_and_start_late() {
    #[device]
    #[allow(clippy::needless_late_init, reason = "it is under test")]
    fn run(x: i32) -> ([i32; 4], f32) {
        let before = || x;
        let x = x * 2;
        let inner = {
            let x = x + 1;
            x * x
        };
        let late;
        if x > 4 {
            late = 1;
        } else {
            late = -x;
        }
        let ((mut a, _), [mut b, .., last]) = ((x, 0), [1, 2, 3, inner]);
        (a, b) = (b, a + b);
        [a, _, b] = [b, 0, a + last];
        let x = x as f32 / 4.0;
        ([before(), late, a, b], x)
    }
    agrees!(run, -5..5);
}

#[test]
fn operands_are_evaluated_in_rusts_order() {
    #[derive(DeviceType)]
    struct Pair {
        first: usize,
        second: usize,
    }
    #[device]
    fn tick(clock: &mut usize) -> usize {
        *clock += 1;
        *clock
    }
    each_agrees!(for start: usize, in 0..3;
        { let mut t = start; (t + tick(&mut t) * 10 + t * 100, t) },
        { let mut t = start; t += tick(&mut t); t },
        { let (mut t, mut a) = (start, [0; 5]); a[tick(&mut t)] = tick(&mut t); a },
        { let (mut t, mut a) = (start, [0; 5]); a[tick(&mut t)] += tick(&mut t); a },
        { let mut t = start; let it = Pair { second: tick(&mut t), first: tick(&mut t) }; (it.first, it.second) },
        { let mut t = start; (t > 0 && tick(&mut t) > 2 || tick(&mut t) > 2, t) },
        { let mut t = start; ((t > 0) & (tick(&mut t) > 2), [tick(&mut t); 3], t) },
        { let mut t = start; (t.max(tick(&mut t) / 2), t) },
    );
}

#[test]
fn diverging_expressions_fit_any_type() {
    #[device]
    fn fail(n: u32) -> ! {
        panic!("{n} is refused")
    }
    #[device]
    fn run(n: u32) -> u32 {
        let mut total = 0;
        for k in 0..n {
            let (a, b) = (if k == 2 { continue } else { k }, if k == 5 { break } else { 1 });
            total += a + b + if n == 9 { return 77 } else { 0 };
        }
        if n == 4 { fail(n) } else { total }
    }
    agrees!(run, 0..12);
}

#[test]
fn items_and_constants_are_local_too() {
    static PRIMES: [u16; 5] = [2, 3, 5, 7, 11];
    const NESTED: [(u8, [f32; 2]); 2] = [(1, [0.5, 1.5]), (2, [2.5, 3.5])];
    const SLICE: &[u32] = &[4, 5, 6];
    #[device]
    const fn cube(n: usize) -> usize {
        n * n * n
    }
    #[device]
    fn run(n: usize) -> (usize, f32) {
        use std::f32::consts::PI;
        const SIZE: usize = cube(2);
        type Row = [usize; SIZE];
        #[device]
        fn double(n: usize) -> usize {
            2 * n
        }
        let row: Row = [double(n); SIZE];
        (row[n] + cube(n) + const { cube(3) } + usize::from(PRIMES[n]), NESTED[n % 2].1[n / 3] * PI)
    }
    each_agrees!(for n: usize, in 0..6; run(n), SLICE[n]);
}
