//! Values cross to and from a device in rustc's own layout.

use std::cmp::Ordering;
use std::marker::PhantomData;

use falx::prelude::*;
use second_crate::Pixel;

use crate::digest::{Digest, Observe, digest};
use crate::harness::{agrees, queue};

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(align(16))]
struct Aligned(u8, f32);

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(C)]
struct Padded {
    byte: u8,
    inner: (u16, f64, u8),
    wide: i128,
    last: u8,
}

#[test]
fn arguments_keep_each_field() {
    type All = (u8, Aligned, [Aligned; 2], Padded);
    const ALL: All = (
        1,
        Aligned(2, 3.5),
        [Aligned(4, 5.5), Aligned(6, 7.5)],
        Padded { byte: 8, inner: (9, 10.5, 11), wide: -12 << 70, last: 13 },
    );
    #[kernel]
    fn keep(i: usize, a: u8, b: Aligned, c: [Aligned; 2], _: (), d: Padded, from: &[All], to: &mut [All]) {
        to[i] = match i % 3 {
            0 => (a, b, [c[i % 3], c[1]], Padded { byte: d.byte, ..d }),
            1 => from[i],
            _ => ALL,
        };
    }
    let ((a, b, c, d), from, mut to) = (ALL, Buffer::from(vec![ALL; 40]), Buffer::zeroed(40));
    queue().parallel_for(40, keep(a, b, c, (), d, &from, &mut to)).unwrap();
    assert_eq!(to.to_vec().unwrap(), [ALL; 40]);
}

#[test]
fn a_packed_struct_is_refused() {
    #[derive(Clone, Copy, DeviceType)]
    #[repr(C, packed)]
    struct Packed(u8, u64);
    let (packed, mut sums) = (Packed(1, 2), Buffer::<u64>::zeroed(1));
    let error = queue().parallel_for(1, lambda!(|i| sums[i] = u64::from(packed.0) + packed.1)).unwrap_err();
    assert!(error.kind() == falx::ErrorKind::Compile && error.message().contains("is packed"), "{error}");
}

#[derive(Clone, Copy, Debug, DeviceType)]
enum Tagged {
    Unit,
    Small(u8),
    Large { id: u16, weight: f64 },
}

/// Its other variants hide in the values that a `bool` cannot have.
#[derive(Clone, Copy, Debug, DeviceType)]
enum Niched<T> {
    Before,
    Full(T, bool),
    Short(u8),
    After,
}

#[derive(Clone, Copy, Debug, DeviceType)]
#[repr(u16)]
enum Numbered {
    First(u8) = 700,
    Second = 3,
}

#[device]
impl Observe for Tagged {
    fn observe(&self, digest: &mut Digest) {
        match *self {
            Self::Unit => 0u8.observe(digest),
            Self::Small(byte) => (1u8, byte).observe(digest),
            Self::Large { id, weight } => (2u8, id, weight).observe(digest),
        }
    }
}

#[device]
impl<T: Observe> Observe for Niched<T> {
    fn observe(&self, digest: &mut Digest) {
        match self {
            Self::Before => 0u8.observe(digest),
            Self::Full(value, flag) => (1u8, value, flag).observe(digest),
            Self::Short(byte) => (2u8, byte).observe(digest),
            Self::After => 3u8.observe(digest),
        }
    }
}

#[device]
impl Observe for Numbered {
    fn observe(&self, digest: &mut Digest) {
        if let Self::First(byte) = self { Some(byte) } else { None }.observe(digest);
    }
}

/// Tests that values are read alike from a buffer, an argument, a constant table and an item's own array.
macro_rules! crosses {
    ($($name:ident: $ty:ty = $values:expr;)*) => {$(
        #[test]
        fn $name() {
            const VALUES: [$ty; { let values: &[$ty] = &$values; values.len() }] = $values;
            #[kernel]
            fn read(i: usize, buffer: &[$ty], at: usize, argument: $ty, digests: &mut [[Digest; 4]]) {
                let mut own = VALUES;
                own[at] = argument;
                digests[i] = [digest(&buffer[i]), digest(&VALUES[i]), digest(&own[i]), digest(&argument)];
            }
            let (queue, buffer, mut digests) = (queue(), Buffer::from(VALUES.to_vec()), Buffer::zeroed(VALUES.len()));
            for (at, argument) in VALUES.into_iter().enumerate() {
                queue.parallel_for(VALUES.len(), read(&buffer, at, argument, &mut digests)).unwrap();
                let expected = VALUES.map(|value| [value, value, value, argument].map(|it| digest(&it)));
                assert_eq!(digests.to_vec().unwrap(), expected, "with {argument:?}");
            }
        }
    )*};
}
crosses! {
    tagged_enums: Tagged = [Tagged::Unit, Tagged::Small(255), Tagged::Large { id: 7, weight: -0.5 }];
    niched_enums: Niched<u32> = [Niched::Before, Niched::Full(9, true), Niched::Full(2, false), Niched::Short(2), Niched::After];
    numbered_enums: Option<Numbered> = [None, Some(Numbered::First(3)), Some(Numbered::Second)];
    nested_niches: Option<Option<Niched<Option<char>>>> =
        [None, Some(None), Some(Some(Niched::After)), Some(Some(Niched::Full(None, true))), Some(Some(Niched::Full(Some('é'), false)))];
    niches_of_primitives: (Option<bool>, Option<Ordering>, Option<char>) =
        [(None, None, None), (Some(false), Some(Ordering::Less), Some('\0')), (Some(true), Some(Ordering::Equal), Some(char::MAX))];
    wide_results: Result<u128, (Tagged, ())> = [Ok(u128::MAX - 1), Err((Tagged::Small(1), ())), Err((Tagged::Unit, ()))];
}

#[test]
fn a_struct_of_slices_is_one_argument() {
    #[derive(DeviceType)]
    struct Particles<'a, T> {
        positions: &'a mut [T],
        velocities: &'a [T],
        step: T,
    }
    #[device]
    impl<T: falx::Number> Particles<'_, T> {
        fn advance(&mut self, index: usize) {
            self.positions[index] += self.velocities[index] * self.step;
        }
    }
    #[kernel]
    fn advance(i: usize, mut particles: Particles<'_, f32>) {
        particles.advance(i);
    }
    let (mut positions, velocities) = (Buffer::from(vec![1.0, 2.0]), Buffer::from(vec![10.0, -20.0]));
    queue().parallel_for(2, advance(Particles::from_buffers(&mut positions, &velocities, 0.5))).unwrap();
    assert_eq!(positions.to_vec().unwrap(), [6.0, -8.0]);
}

#[test]
fn another_crates_struct_crosses_in_a_wrapper() {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
    struct Texel(#[device_type(fields(alpha: u8, level: f32))] Pixel);
    #[device]
    fn faded(pixel: Pixel) -> Pixel {
        let Pixel { alpha, .. } = pixel;
        Pixel { level: pixel.level * 0.5, alpha: alpha / 2 }
    }
    let mut texels = Buffer::from(vec![Texel(Pixel { alpha: 200, level: 3.0 }); 3]);
    queue().parallel_for(3, lambda!(|i| texels[i].0 = faded(texels[i].0))).unwrap();
    assert_eq!(texels.to_vec().unwrap(), [Texel(Pixel { alpha: 100, level: 1.5 }); 3]);
}

#[test]
fn bytemucks_derives_share_a_type() {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable, DeviceType)]
    #[repr(C)]
    struct Vertex {
        position: [u16; 2],
        color: [u8; 4],
    }
    let mut vertices = Buffer::from(vec![<Vertex as bytemuck::Zeroable>::zeroed(); 2]);
    queue().parallel_for(2, lambda!(|i| vertices[i] = Vertex { position: [0x0201, 3], color: [i as u8; 4] })).unwrap();
    let bytes: &[u8] = bytemuck::cast_slice(vertices.as_slice().unwrap());
    assert_eq!(bytes, [1, 2, 3, 0, 0, 0, 0, 0, 1, 2, 3, 0, 1, 1, 1, 1]);
}

#[test]
fn types_of_no_size_take_no_room() {
    #[derive(Clone, Copy, Debug, DeviceType)]
    struct Metres;
    #[derive(Clone, Copy, Debug, DeviceType)]
    struct Quantity<Unit> {
        value: f32,
        unit: PhantomData<Unit>,
        nothing: [u64; 0],
    }
    #[device]
    fn run((length, Metres): (Quantity<Metres>, Metres)) -> f32 {
        let doubled = Quantity::<Metres> { value: length.value * 2.0, unit: PhantomData, nothing: [] };
        doubled.value + length.nothing.len() as f32
    }
    agrees!(run, [1.5, -4.0].map(|value| (Quantity { value, unit: PhantomData, nothing: [] }, Metres)));
}
