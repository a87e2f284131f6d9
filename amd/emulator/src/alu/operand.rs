//! Between registers and the values that operations work on.

use half::f16;

use super::operation::{Lane, Type, extend, ones};
use crate::syntax::{Operand, Place};
use crate::wave::{Lanes, Wave, join, set_bits};

/// Some bits of a register.
#[derive(Clone, Copy, PartialEq)]
pub struct Field {
    pub shift: u32,
    pub bits: u32,
}

impl Field {
    pub const ALL: Self = Self { shift: 0, bits: 64 };

    /// The low or high half of twice as many bits.
    pub fn half(bits: u32, is_high: bool) -> Self {
        Self { shift: if is_high { bits } else { 0 }, bits }
    }
}

#[derive(Clone, Copy)]
pub struct Source {
    pub operand: Operand,
    pub field: Field,
    pub ty: Type,
}

impl Source {
    pub fn new(mut operand: Operand, ty: Type) -> Self {
        operand.place = match (operand.place, ty) {
            (Place::Float(float), Type::Float(16)) => Place::Integer(f16::from_f64(float).to_bits().into()),
            (Place::Float(float), _) if ty.bits() == 64 => Place::Integer(float.to_lane()),
            (Place::Literal(bits), Type::Float(64)) => Place::Integer(join(0, bits)),
            (Place::Literal(bits), Type::Signed(64)) => Place::Integer((bits as i32).into()),
            (place, _) => place,
        };
        Self { operand, field: if operand.is_high_half { Field::half(16, true) } else { Field::ALL }, ty }
    }

    /// Fills `values`, for the source at this position.
    #[inline]
    pub fn read(&self, wave: &Wave, position: usize, values: &mut [i64]) {
        let Place::Vector(first, count) = self.operand.place else {
            let mut value = [wave.scalar(self.operand.place)];
            if self.ty == Type::Flag {
                return (0..).zip(values).for_each(|(lane, flag)| *flag = value[0] >> lane & 1);
            }
            self.convert(&mut value, wave, 64);
            return values.fill(value[0]);
        };
        let registers = &wave.vectors[first + wave.indices[position]..];
        if count == 1 {
            values.iter_mut().zip(&registers[0]).for_each(|(value, &word)| *value = word.into());
        } else {
            let words = registers[0].iter().zip(&registers[1]);
            values.iter_mut().zip(words).for_each(|(value, (&low, &high))| *value = join(low, high));
        }
        self.convert(values, wave, 32 * count as u32);
    }

    #[inline]
    fn convert(&self, values: &mut [i64], wave: &Wave, bits_read: u32) {
        let Operand { negates, takes_magnitude, extends_sign, .. } = self.operand;
        if self.field != Field::ALL {
            update(values, |value| extend(value >> self.field.shift, self.field.bits, extends_sign));
        }
        if negates || takes_magnitude {
            let sign = |applies: bool| i64::from(applies) << (self.ty.bits() - 1);
            update(values, |value| value & !sign(takes_magnitude) ^ sign(negates));
        }
        match self.ty {
            Type::Unsigned(bits) if bits >= bits_read && !extends_sign => {}
            Type::Unsigned(bits) => update(values, |value| value & ones(bits)),
            Type::Signed(bits) => update(values, |value| extend(value, bits, true)),
            Type::Float(16) => update(values, |value| f16::from_bits(value as u16).to_f64().to_lane()),
            Type::Float(32) => update(values, |value| widen(flush(value as u32, wave.flushes))),
            Type::Float(_) | Type::Flag => {}
        }
    }
}

#[derive(Clone, Copy)]
pub struct Destination {
    pub place: Place,
    pub ty: Type,
    /// Where the result goes in a single register.
    pub field: Field,
    /// Whether the register's other bits stay, or become zero.
    pub preserves: bool,
    /// Whether it stops at an integer's limits, or at 0.0 and 1.0.
    pub clamps: bool,
    /// The output modifier's factor.
    pub scale: f64,
}

impl Destination {
    pub fn new(place: Place, ty: Type) -> Self {
        Self { place, ty, field: Field::ALL, preserves: false, clamps: false, scale: 1.0 }
    }

    /// Writes the lanes of `active`. A mask gets zeros for the others.
    #[inline]
    pub fn write(&self, wave: &mut Wave, values: &mut Lanes, count: usize, active: u64) {
        let values = &mut values[..count];
        if self.ty == Type::Flag {
            let mask = values.iter().rev().fold(0, |mask, flag| mask << 1 | flag);
            return wave.set_scalar(self.place, mask & active as i64);
        }
        self.convert(values, wave);
        let Place::Vector(first, registers) = self.place else { return wave.set_scalar(self.place, values[0]) };
        let (first, is_full) = (first + wave.indices[3], active == wave.all_lanes());
        let mask = ones(self.field.bits.min(self.ty.bits()));
        let kept = if self.preserves { !(ones(self.field.bits) << self.field.shift) as u32 } else { 0 };
        for (word, register) in wave.vectors[first..][..registers].iter_mut().enumerate() {
            let merge =
                |old: u32, value: i64| old & kept | (((value & mask) << self.field.shift) as u64 >> (32 * word)) as u32;
            if is_full {
                register.iter_mut().zip(&*values).for_each(|(old, &value)| *old = merge(*old, value));
            } else {
                set_bits(active).for_each(|lane| register[lane] = merge(register[lane], values[lane]));
            }
        }
    }

    #[inline]
    fn convert(&self, values: &mut [i64], wave: &Wave) {
        let float = f64::from_lane;
        if self.scale != 1.0 {
            update(values, |value| (float(value) * self.scale).to_lane());
        }
        match self.ty {
            _ if !self.clamps => {}
            Type::Unsigned(bits) => update(values, |value| value.clamp(0, ones(bits.min(63)))),
            Type::Signed(bits) => update(values, |value| value.clamp(!ones(bits - 1), ones(bits - 1))),
            _ => update(values, |value| if float(value) > 0.0 { float(value).min(1.0).to_lane() } else { 0 }),
        }
        match self.ty {
            Type::Float(16) => update(values, |value| f16::from_f32(round_to_odd(float(value))).to_bits().into()),
            Type::Float(32) => update(values, |value| flush((float(value) as f32).to_bits(), wave.flushes).into()),
            _ => {}
        }
    }
}

#[inline]
fn update(values: &mut [i64], change: impl Fn(i64) -> i64) {
    values.iter_mut().for_each(|value| *value = change(*value));
}

#[inline]
fn flush(bits: u32, flushes: bool) -> u32 {
    if flushes && bits & 0x7f80_0000 == 0 { bits & 1 << 31 } else { bits }
}

/// Keeps a signalling NaN signalling, which `min` and `max` can tell.
#[inline]
fn widen(bits: u32) -> i64 {
    let float = f32::from_bits(bits);
    if float.is_nan() { i64::from(bits as i32) << 29 | 0x7ff << 52 } else { f64::from(float).to_lane() }
}

/// A step on the way to `f16` that leaves the second rounding right.
fn round_to_odd(exact: f64) -> f32 {
    let near = exact as f32;
    if f64::from(near) == exact || !near.is_finite() {
        return near;
    }
    f32::from_bits((near.to_bits() - u32::from(f64::from(near).abs() > exact.abs())) | 1)
}
