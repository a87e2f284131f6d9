//! Every kind of pattern.

use falx::prelude::*;

use crate::harness::{each_agrees, pairs};

#[test]
#[allow(clippy::match_overlapping_arm, reason = "the first arm that matches must win")]
fn literals_ranges_and_constants() {
    const LIMIT: i32 = 100;
    const ORIGIN: (i32, bool) = (0, false);
    each_agrees!(for n: i32, in (-12..130).chain([i32::MIN, i32::MAX]);
        match n { i32::MIN => 0, ..-9 => 1, -9..0 => 2, 0 | 2 | 4 => 3, LIMIT => 4, ..=LIMIT => 5, 101.. => 6 },
        match n { small @ (1..=5 | 9) if small % 2 == 1 => small, x if x > 50 => -x, _ => 0 },
        match n as u8 as char { 'a'..='z' | 'A'..='Z' => 1, digit @ '0'..='9' => digit as u32, '\n' => 2, _ => 3 },
        match n as u8 { b'a' => 1, 128..=u8::MAX => 2, _ => 3 },
        match n as f32 / 2.0 { 0.0 => 1, -1.5 => 2, 1.0..2.5 => 3, _ => 4 },
        match i128::from(n) << 70 { ..0 => 1, 0x40_0000_0000_0000_0000 => 2, _ => 3 },
        match (n, n > 5) { ORIGIN => 1, (_, true) => 2, (_, false) => 3 },
        matches!(n, 3 | 10..20 if n != 15),
    );
}

#[derive(Clone, Copy, Debug, DeviceType)]
enum Shape {
    Point,
    Circle(f32),
    Box { width: u8, height: u8 },
    Pair(Option<i16>, [u8; 2]),
}

#[test]
fn enums_and_structs() {
    use Shape::{Circle, Pair, Point};
    #[derive(DeviceType)]
    struct Placed {
        shape: Shape,
        at: (u8, u8),
    }
    #[derive(PartialEq, DeviceType)]
    struct Size {
        width: u8,
        height: u8,
    }
    let boxes = [(0, 4), (4, 0), (3, 3), (2, 5)].map(|(width, height)| Shape::Box { width, height });
    let others = [Point, Circle(0.5), Circle(2.0), Pair(None, [1, 2]), Pair(Some(-3), [3, 4]), Pair(Some(3), [0, 9])];
    each_agrees!(for (shape, x): (Shape, u8), in pairs(boxes.into_iter().chain(others), 0..4);
        match shape {
            Point => 0,
            Circle(radius) if radius > 1.0 => 1,
            Shape::Box { width: 0, height: side } | Shape::Box { width: side, height: 0 } => side,
            Shape::Box { width, height } if width == height => 10,
            Pair(Some(..0), [first, _]) | Pair(None, [_, first]) => first + 20,
            Circle(_) | Shape::Box { .. } | Pair(..) => 30,
        },
        match (Placed { shape, at: (x, 2) }) {
            Placed { shape: Point, .. } => 0,
            Placed { at: (0, y) | (y, 2), shape: Circle(_) } => y,
            ref whole @ Placed { at: (x, y), .. } => x + y + whole.at.0,
        },
        { const SQUARE: Size = Size { width: 2, height: 2 }; matches!(Size { width: x, height: 2 }, SQUARE) },
        // A guard is tried again for each alternative that matches.
        { let mut tries = 0; (match (x, 2) { (a, _) | (_, a) if { tries += 1; a == 2 } => a, _ => 9 }, tries) },
        {
            let mut shape = shape;
            match &mut shape {
                Shape::Box { width, height } => std::mem::swap(width, height),
                Pair(option @ None, _) => *option = Some(7),
                other => *other = Shape::Box { width: x, height: 1 },
            }
            if let Pair(_, [ref mut first, ref second]) = shape { *first += second }
            match shape { Shape::Box { width, .. } => (None, [width; 2]), Pair(a, b) => (a, b), _ => unreachable!() }
        },
    );
}

#[test]
fn slices_and_references() {
    const VALUES: [u8; 6] = [1, 2, 3, 2, 1, 0];
    #[device]
    fn is_palindrome(mut rest: &[u8]) -> bool {
        while let [first, middle @ .., last] = rest {
            if first != last {
                return false;
            }
            rest = middle;
        }
        true
    }
    #[device]
    fn dot(&(a, b): &(u8, u8), [c, d]: [u8; 2]) -> u8 {
        a * c + b * d
    }
    each_agrees!(for (start, end): (usize, usize), in pairs(0..7, 0..7).into_iter().filter(|(a, b)| a <= b);
        match VALUES[start..end] { [] => 0, [only] => only, [1, .., 1] => 10, [.., a, 0] => 20 + a, [a, b, ref rest @ ..] => a * b + rest.len() as u8 },
        match &VALUES[start..end] { b"\x02\x03" => 1, [2, ..] => 2, _ => 3 },
        is_palindrome(&VALUES[start..end]),
        { let [first, middle @ .., _] = VALUES.map(|x| x + start as u8); (first, middle) },
        { let mut all = VALUES; if let [first, rest @ ..] = &mut all[start..end] { *first = 9; rest.fill(8) } all },
        VALUES[start..end].iter().enumerate().filter(|&(_, &x)| x > 1).map(|(at, &x)| dot(&(x, 1), [2, at as u8])).sum::<u8>(),
        match &&Some(&(start, end)) { Some((0, end)) => *end, &&Some(&(start, _)) => start, None => 0 },
    );
}
