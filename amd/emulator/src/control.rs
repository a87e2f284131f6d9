//! Instructions that steer a wave, or move values between its lanes and registers.

use crate::syntax::{Place, Statement};
use crate::wave::{Action, EXEC, M0, Status, VCC, Wave, in_wave};
use crate::{Architecture, Result, alu};

/// How the instructions start that only wait, hint, or keep caches coherent.
const WAITS: [&str; 12] = [
    "s_waitcnt",
    "s_nop",
    "s_sleep",
    "s_clause",
    "s_delay_alu",
    "s_setprio",
    "s_set_inst_prefetch_distance",
    "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)",
    "v_nop",
    "buffer_gl",
    "buffer_inv",
    "buffer_wbl2",
];

pub fn only_waits(text: &str) -> bool {
    WAITS.iter().any(|start| text.starts_with(start))
}

pub fn ends_block(text: &str) -> bool {
    let starts = ["s_branch", "s_cbranch", "s_setpc", "s_swappc", "s_barrier", "s_endpgm", "s_trap"];
    starts.iter().any(|start| text.starts_with(start))
}

/// Changes of the float mode and of register indexing, whose operands have a syntax of their own.
pub fn decode_mode(text: &str) -> Option<Action> {
    let keep_subnormals = |bits: u32| in_wave(move |wave| wave.flushes = bits & 3 == 0);
    if let Some(bits) = text.strip_prefix("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), ") {
        return Some(keep_subnormals(bits.parse().ok()?));
    }
    if let Some(bits) = text.strip_prefix("s_denorm_mode ") {
        return Some(keep_subnormals(bits.parse().ok()?));
    }
    let (start, roles) = text.strip_prefix("s_set_gpr_idx_on ").and(text.split_once("gpr_idx("))?;
    let [index] = Statement::parse(start).ok()?.places().ok()?;
    let is_indexed = ["SRC0", "SRC1", "SRC2", "DST"].map(|role| roles.contains(role));
    Some(in_wave(move |wave| {
        wave.indices = is_indexed.map(|is_indexed| if is_indexed { wave.scalar(index) as usize & 0xff } else { 0 });
    }))
}

pub fn decode(statement: &mut Statement, architecture: Architecture) -> Result<Option<Action>> {
    let mnemonic = statement.mnemonic.clone();
    Ok(Some(match mnemonic.as_str() {
        "s_endpgm" => in_wave(|wave| wave.status = Status::Ended),
        "s_barrier" => in_wave(|wave| wave.status = Status::AtBarrier),
        "s_trap" => Box::new(|_, _| Err("the kernel trapped".into())),
        "s_branch" => branch(statement, |_| true)?,
        "s_cbranch_scc0" => branch(statement, |wave| !wave.scc)?,
        "s_cbranch_scc1" => branch(statement, |wave| wave.scc)?,
        "s_cbranch_vccz" => branch(statement, |wave| wave.mask(VCC) == 0)?,
        "s_cbranch_vccnz" => branch(statement, |wave| wave.mask(VCC) != 0)?,
        "s_cbranch_execz" => branch(statement, |wave| wave.mask(EXEC) == 0)?,
        "s_cbranch_execnz" => branch(statement, |wave| wave.mask(EXEC) != 0)?,
        "s_getpc_b64" => {
            let [to] = statement.places()?;
            in_wave(move |wave| wave.set_scalar(to, wave.pc as i64))
        }
        "s_setpc_b64" => {
            let [target] = statement.places()?;
            in_wave(move |wave| wave.pc = wave.scalar(target) as u64)
        }
        "s_swappc_b64" => {
            let [back, target] = statement.places()?;
            in_wave(move |wave| {
                let target = wave.scalar(target);
                wave.set_scalar(back, wave.pc as i64);
                wave.pc = target as u64;
            })
        }
        "s_set_gpr_idx_off" => in_wave(|wave| wave.indices = [0; _]),
        "s_movrels_b32" | "s_movrels_b64" | "s_movreld_b32" | "s_movreld_b64" => {
            let [Place::Scalar(to, count), from] = statement.places()? else { return Ok(None) };
            let indexes_source = mnemonic.starts_with("s_movrels");
            in_wave(move |wave| {
                let index = wave.scalars[M0] as usize;
                let (to, from) = match from {
                    Place::Scalar(from, _) if indexes_source => (to, Place::Scalar(from + index, count)),
                    _ => (to + index, from),
                };
                wave.set_scalar(Place::Scalar(to, count), wave.scalar(from));
            })
        }
        "v_movrels_b32" | "v_movreld_b32" => {
            let role = if mnemonic == "v_movrels_b32" { 0 } else { 3 };
            statement.mnemonic = "v_mov_b32".into();
            let copy = alu::decode(std::slice::from_mut(statement), architecture)?;
            Box::new(move |wave, surroundings| {
                wave.indices[role] = wave.scalars[M0] as usize;
                copy(wave, surroundings).map(|()| wave.indices[role] = 0)
            })
        }
        _ => return between_lanes(statement),
    }))
}

fn branch(statement: &Statement, is_taken: fn(&Wave) -> bool) -> Result<Action> {
    let [Place::Integer(words)] = statement.places()? else { return Err("its target is no number".into()) };
    Ok(in_wave(move |wave| {
        if is_taken(wave) {
            wave.pc = wave.pc.wrapping_add_signed(4 * i64::from(words as i16));
        }
    }))
}

fn between_lanes(statement: &mut Statement) -> Result<Option<Action>> {
    let chosen = |wave: &Wave, lane| wave.scalar(lane) as usize % wave.lanes;
    Ok(Some(match statement.mnemonic.as_str() {
        "v_readfirstlane_b32" => {
            let [to, from] = statement.places()?;
            in_wave(move |wave| wave.set_scalar(to, wave.lane(from, wave.active_lanes().next().unwrap_or(0))))
        }
        "v_readlane_b32" => {
            let [to, from, lane] = statement.places()?;
            in_wave(move |wave| wave.set_scalar(to, wave.lane(from, chosen(wave, lane))))
        }
        "v_writelane_b32" => {
            let [Place::Vector(to, _), from, lane] = statement.places()? else { return Ok(None) };
            in_wave(move |wave| {
                let lane = chosen(wave, lane);
                wave.vectors[to][lane] = wave.scalar(from) as u32;
            })
        }
        name @ ("v_mbcnt_lo_u32_b32" | "v_mbcnt_hi_u32_b32") => {
            let [Place::Vector(to, _), mask, start] = statement.places()? else { return Ok(None) };
            let shift = if name.contains("_hi_") { 32 } else { 0 };
            in_wave(move |wave| {
                for lane in wave.active_lanes() {
                    let before = wave.lane(mask, lane) as u32 & (((1_u64 << lane) - 1) >> shift) as u32;
                    wave.vectors[to][lane] = before.count_ones().wrapping_add(wave.lane(start, lane) as u32);
                }
            })
        }
        "v_swap_b32" | "v_swap_b16" => {
            let [Place::Vector(a, _), Place::Vector(b, _)] = statement.places()? else { return Ok(None) };
            let mask = if statement.mnemonic == "v_swap_b16" { 0xffff } else { u32::MAX };
            let [a_shift, b_shift] = [0, 1].map(|index| 16 * u32::from(statement.operands[index].is_high_half));
            in_wave(move |wave| {
                for lane in wave.active_lanes() {
                    let difference = (wave.vectors[a][lane] >> a_shift ^ wave.vectors[b][lane] >> b_shift) & mask;
                    wave.vectors[a][lane] ^= difference << a_shift;
                    wave.vectors[b][lane] ^= difference << b_shift;
                }
            })
        }
        "ds_bpermute_b32" => {
            let [Place::Vector(to, _), address, Place::Vector(from, _)] = statement.places()? else { return Ok(None) };
            let offset = statement.take_number("offset")?.unwrap_or(0);
            in_wave(move |wave| {
                let (values, active) = (wave.vectors[from], wave.mask(EXEC));
                for lane in wave.active_lanes() {
                    let source = (wave.lane(address, lane) + offset) as usize / 4 % wave.lanes;
                    wave.vectors[to][lane] = if active >> source & 1 == 1 { values[source] } else { 0 };
                }
            })
        }
        _ => return Ok(None),
    }))
}
