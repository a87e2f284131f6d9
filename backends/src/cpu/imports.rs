//! The functions that LLVM calls where the processor has no instruction.

use std::ffi::{c_int, c_void};

use half::f16;

unsafe extern "C" {
    fn memcpy(to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void;
    fn memmove(to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void;
    fn memset(to: *mut c_void, byte: c_int, size: usize) -> *mut c_void;
}

/// Machine code that jumps to the function of this name, which may be farther away than a call reaches.
pub(super) fn jump_to(name: &str) -> Option<Vec<u8>> {
    const JUMP_THROUGH_NEXT_WORD: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
    Some([&JUMP_THROUGH_NEXT_WORD[..], &(address(name)? as usize).to_le_bytes()].concat())
}

fn address(name: &str) -> Option<*const ()> {
    macro_rules! function {
        (|$($parameter:ident),*| -> $ty:ty $body:block) => {{
            extern "C" fn function($($parameter: $ty),*) -> $ty $body
            function as *const ()
        }};
    }
    Some(match name {
        "memcpy" => memcpy as *const (),
        "memmove" => memmove as *const (),
        "memset" => memset as *const (),
        "fmaf" => function!(|a, b, c| -> f32 { a.mul_add(b, c) }),
        "fma" => function!(|a, b, c| -> f64 { a.mul_add(b, c) }),
        "floorf" => function!(|a| -> f32 { a.floor() }),
        "floor" => function!(|a| -> f64 { a.floor() }),
        "ceilf" => function!(|a| -> f32 { a.ceil() }),
        "ceil" => function!(|a| -> f64 { a.ceil() }),
        "truncf" => function!(|a| -> f32 { a.trunc() }),
        "trunc" => function!(|a| -> f64 { a.trunc() }),
        "rintf" => function!(|a| -> f32 { a.round_ties_even() }),
        "rint" => function!(|a| -> f64 { a.round_ties_even() }),
        "fminf" => function!(|a, b| -> f32 { a.min(b) }),
        "fmin" => function!(|a, b| -> f64 { a.min(b) }),
        "fmaxf" => function!(|a, b| -> f32 { a.max(b) }),
        "fmax" => function!(|a, b| -> f64 { a.max(b) }),
        "__divti3" => function!(|a, b| -> i128 { a / b }),
        "__modti3" => function!(|a, b| -> i128 { a % b }),
        "__udivti3" => function!(|a, b| -> u128 { a / b }),
        "__umodti3" => function!(|a, b| -> u128 { a % b }),
        // A half travels in the low bits of a float register.
        "__extendhfsf2" => function!(|a| -> f32 { f16::from_bits(a.to_bits() as u16).to_f32() }),
        "__truncsfhf2" => function!(|a| -> f32 { f32::from_bits(f16::from_f32(a).to_bits().into()) }),
        _ => return None,
    })
}
