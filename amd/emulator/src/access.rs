//! Loads, stores and atomics. CDNA and RDNA have the same ones under different names.

use crate::syntax::{Place, Statement};
use crate::wave::{Action, LOCAL_APERTURE, SCRATCH_APERTURE, Surroundings, Wave};
use crate::{JUNK, Result};

#[derive(Clone, Copy, PartialEq)]
enum Space {
    Global,
    Local,
    Scratch,
    /// Any of the others, by the address.
    Flat,
}

/// The sum of three parts.
#[derive(Clone, Copy)]
struct Address {
    space: Space,
    by_lane: Place,
    base: Place,
    offset: i64,
}

impl Address {
    #[inline]
    fn of(self, wave: &Wave, lane: usize) -> i64 {
        wave.lane(self.by_lane, lane).wrapping_add(wave.scalar(self.base)).wrapping_add(self.offset)
    }

    /// The bytes at one lane's address.
    #[inline]
    fn bytes<'a>(
        self,
        wave: &'a mut Wave,
        surroundings: &'a mut Surroundings,
        lane: usize,
        size: usize,
    ) -> Result<&'a mut [u8]> {
        let address = self.of(wave, lane);
        let (memory, name) = match (self.space, address >> 32) {
            (Space::Local, _) | (Space::Flat, LOCAL_APERTURE) => (&mut *surroundings.local, "local"),
            (Space::Scratch, _) | (Space::Flat, SCRATCH_APERTURE) => {
                let each = wave.scratch.len() / wave.lanes;
                (&mut wave.scratch[lane * each..][..each], "scratch")
            }
            _ => return surroundings.global.bytes(address as u64, size),
        };
        let (start, length) = (address as u32 as usize, memory.len());
        let found = memory.get_mut(start..start + size);
        found.ok_or_else(|| format!("{size} bytes at {start} are outside the {length} of {name} memory"))
    }
}

/// What a load or store moves.
#[derive(Clone, Copy)]
struct Width {
    size: usize,
    is_signed: bool,
    /// The shift of the only half of the register that takes part.
    half: Option<u32>,
}

impl Width {
    fn parse(name: &str) -> Option<Self> {
        let half = name.contains("d16").then(|| if name.contains("d16_hi") { 16 } else { 0 });
        let name = name.split('_').filter(|word| !matches!(*word, "d16" | "hi")).collect::<String>();
        let size = match name.as_str() {
            "byte" | "ubyte" | "sbyte" => 1,
            "short" | "ushort" | "sshort" => 2,
            "dword" => 4,
            _ if let Some(count) = name.strip_prefix("dwordx") => 4 * count.parse::<usize>().ok()?,
            _ => name.strip_prefix(['b', 'u', 'i'])?.parse::<usize>().ok()? / 8,
        };
        Some(Self { size, is_signed: name.starts_with('i') || name == "sbyte" || name == "sshort", half })
    }
}

pub fn decode(statement: &mut Statement) -> Result<Option<Action>> {
    let mnemonic = statement.mnemonic.clone();
    let (space, name) = match mnemonic.split_once('_') {
        Some(("s", name)) if name.starts_with("load_") => return load_scalars(statement).map(Some),
        Some(("global", name)) => (Space::Global, name),
        Some(("ds", name)) => (Space::Local, name),
        Some(("scratch", name)) => (Space::Scratch, name),
        Some(("flat", name)) => (Space::Flat, name),
        _ => return Ok(None),
    };
    let mut places: Vec<_> = statement.operands.iter().map(|operand| operand.place).collect();
    let base = if matches!(space, Space::Global | Space::Scratch) { places.pop() } else { None };
    let offset = statement.take_number("offset")?.unwrap_or(0);
    let at = |by_lane| Address { space, by_lane, base: base.unwrap_or(Place::Null), offset };

    let name = name.replace("read", "load").replace("write", "store").replace("_2addr", "2");
    let name = name.replace("_stride64", "st64");
    let Some((verb, width)) = name.split_once('_') else { return Ok(None) };
    let mut pair = |by_lane, width: Width| {
        let stride = width.size as i64 * if verb.ends_with("st64") { 64 } else { 1 };
        let mut one =
            |name| Result::Ok(Address { offset: stride * statement.take_number(name)?.unwrap_or(0), ..at(by_lane) });
        Result::Ok([one("offset0")?, one("offset1")?])
    };
    Ok(match (verb, Width::parse(width), places.as_slice()) {
        ("load", Some(width), &[Place::Vector(to, _), by_lane]) => Some(load([at(by_lane)], to, width)),
        ("load2" | "load2st64", Some(width), &[Place::Vector(to, _), by_lane]) => {
            Some(load(pair(by_lane, width)?, to, width))
        }
        ("store", Some(width), &[by_lane, Place::Vector(from, _)]) => Some(store([at(by_lane)], [from], width)),
        ("store2" | "store2st64", Some(width), &[by_lane, Place::Vector(first, _), Place::Vector(second, _)]) => {
            Some(store(pair(by_lane, width)?, [first, second], width))
        }
        _ => {
            let returns = name.contains("_rtn") || statement.take("glc").or_else(|| statement.take("sc0")).is_some();
            let (to, rest) = places.split_at(usize::from(returns).min(places.len()));
            let Some((&by_lane, data)) = rest.split_first() else { return Ok(None) };
            atomic(name.trim_start_matches("atomic_"), at(by_lane), to.first().copied(), data)
        }
    })
}

fn load_scalars(statement: &mut Statement) -> Result<Action> {
    let [Place::Scalar(to, count), base, offset] = statement.places()? else { return Err("it loads nothing".into()) };
    let displacement = statement.take_number("offset")?.unwrap_or(0);
    Ok(Box::new(move |wave, surroundings| {
        let address = (wave.scalar(base) + wave.scalar(offset) + displacement) as u64;
        if !address.is_multiple_of(4) {
            return Err(format!("{address:#x} is not aligned"));
        }
        // LLVM widens a load as far as its alignment goes, since that cannot reach another page.
        let (size, room) = (4 * count, surroundings.global.rest(address).len());
        let needed = if address.is_multiple_of(size as u64) { room.clamp(1, size) } else { size };
        let registers: &mut [u8] = bytemuck::cast_slice_mut(&mut wave.scalars[to..][..count]);
        registers[..needed].copy_from_slice(surroundings.global.bytes(address, needed)?);
        registers[needed..].fill(JUNK);
        Ok(())
    }))
}

/// Loads from each address into the next registers.
fn load<const N: usize>(addresses: [Address; N], to: usize, Width { size, is_signed, half }: Width) -> Action {
    let (count, spare_bits) = (size.div_ceil(4), 32 - 8 * size.min(4) as u32);
    Box::new(move |wave, surroundings| {
        for lane in wave.active_lanes() {
            // A destination may be the address, so it is written last.
            let mut loaded = [[0_u32; 4]; N];
            for (words, address) in loaded.iter_mut().zip(addresses) {
                copy(bytemuck::bytes_of_mut(words), address.bytes(wave, surroundings, lane, size)?, size);
            }
            for (register, &word) in (to..).zip(loaded.iter().flat_map(|words| &words[..count])) {
                let word = if is_signed { ((word << spare_bits) as i32 >> spare_bits) as u32 } else { word };
                let target = &mut wave.vectors[register][lane];
                *target = half.map_or(word, |shift| *target & !(0xffff << shift) | (word & 0xffff) << shift);
            }
        }
        Ok(())
    })
}

fn store<const N: usize>(addresses: [Address; N], from: [usize; N], Width { size, half, .. }: Width) -> Action {
    Box::new(move |wave, surroundings| {
        for lane in wave.active_lanes() {
            for (address, first) in addresses.into_iter().zip(from) {
                let mut words = [0_u32; 4];
                for (word, register) in words.iter_mut().zip(&wave.vectors[first..][..size.div_ceil(4)]) {
                    *word = register[lane] >> half.unwrap_or(0);
                }
                copy(address.bytes(wave, surroundings, lane, size)?, bytemuck::bytes_of(&words), size);
            }
        }
        Ok(())
    })
}

/// The common sizes are spelled out, to spare each lane a call to `memcpy`.
#[inline]
fn copy(to: &mut [u8], from: &[u8], size: usize) {
    match size {
        1 => to[0] = from[0],
        4 => to[..4].copy_from_slice(&from[..4]),
        16 => to[..16].copy_from_slice(&from[..16]),
        _ => to[..size].copy_from_slice(&from[..size]),
    }
}

/// Gives the new value from the old one and two operands, all with their signs extended.
type Update = fn(i64, i64, i64) -> i64;

fn update(verb: &str, ty: &str) -> Option<Update> {
    Some(match (verb, ty) {
        ("add", "f32") => |old, a, _| (f32::from_bits(old as u32) + f32::from_bits(a as u32)).to_bits().into(),
        ("add", "f64") => |old, a, _| (f64::from_bits(old as u64) + f64::from_bits(a as u64)).to_bits() as i64,
        (_, "f32" | "f64") => return None,
        ("add", _) => |old, a, _| old.wrapping_add(a),
        ("sub", _) => |old, a, _| old.wrapping_sub(a),
        ("and", _) => |old, a, _| old & a,
        ("or", _) => |old, a, _| old | a,
        ("xor", _) => |old, a, _| old ^ a,
        ("smin", _) | ("min", "i32" | "i64") => |old, a, _| old.min(a),
        ("smax", _) | ("max", "i32" | "i64") => |old, a, _| old.max(a),
        ("umin" | "min", _) => |old, a, _| (old as u64).min(a as u64) as i64,
        ("umax" | "max", _) => |old, a, _| (old as u64).max(a as u64) as i64,
        ("swap" | "wrxchg" | "storexchg", _) => |_, new, _| new,
        ("cmpswap" | "cmpstore", _) => |old, new, expected| if old == expected { new } else { old },
        ("cmpst", _) => |old, expected, new| if old == expected { new } else { old },
        _ => return None,
    })
}

fn atomic(name: &str, address: Address, to: Option<Place>, data: &[Place]) -> Option<Action> {
    let name = name.replace("_rtn", "");
    let (verb, ty) = name.split_once('_').unwrap_or((&name, "b32"));
    let (update, count) =
        (update(verb, ty)?, if ty == "x2" { 2 } else { Width::parse(&ty.replace('f', "b"))?.size / 4 });
    let operands = match *data {
        [Place::Vector(first, all)] if all > count => [first, first + count].map(|it| Place::Vector(it, count)),
        [only] => [only, Place::Null],
        [first, second] => [first, second],
        _ => return None,
    };
    let extend = move |value: i64| if count == 1 { (value as i32).into() } else { value };
    Some(Box::new(move |wave, surroundings| {
        for lane in wave.active_lanes() {
            let (size, mut old) = (4 * count, [0; 8]);
            if address.of(wave, lane) % size as i64 != 0 {
                return Err(format!("{:#x} is not aligned", address.of(wave, lane)));
            }
            let [a, b] = operands.map(|operand| extend(wave.lane(operand, lane)));
            let bytes = address.bytes(wave, surroundings, lane, size)?;
            old[..size].copy_from_slice(bytes);
            let old = extend(i64::from_le_bytes(old));
            bytes.copy_from_slice(&update(old, a, b).to_le_bytes()[..size]);
            if let Some(Place::Vector(to, _)) = to {
                (0..count).for_each(|word| wave.vectors[to + word][lane] = (old >> (32 * word)) as u32);
            }
        }
        Ok(())
    }))
}
