//! A kernel behind the C functions of `kernels.h`.

use std::{
    cell::RefCell,
    ffi::{CString, c_char},
    ptr, slice,
    sync::LazyLock,
};

use falx::prelude::*;

#[kernel]
fn moving_average(i: usize, input: &[f32], window: usize, output: &mut [f32]) {
    output[i] = input[i..i + window].iter().sum::<f32>() / window as f32;
}

static QUEUE: LazyLock<falx::Result<Queue>> = LazyLock::new(Queue::new);

thread_local!(static FAILURE: RefCell<CString> = RefCell::default());

fn run(input: &[f32], window: usize, output: &mut [f32]) -> falx::Result<()> {
    let queue = QUEUE.clone()?;
    // The CPU works on the caller's memory in place. For a GPU the scope copies it there and back.
    falx::scope(|scope| {
        let (input, mut output) = (scope.borrow(input), scope.borrow_mut(output));
        queue.parallel_for(output.len(), moving_average(&input, window, &mut output.write_only()))?.wait()
    })
}

fn c_string(text: impl ToString) -> CString {
    CString::new(text.to_string().replace('\0', " ")).expect("it has no NUL")
}

#[unsafe(no_mangle)]
pub extern "C" fn kernels_device() -> *const c_char {
    static NAME: LazyLock<CString> = LazyLock::new(|| QUEUE.as_ref().map_or_else(c_string, |it| c_string(it.device())));
    NAME.as_ptr()
}

/// # Safety
///
/// The pointers are as `kernels.h` says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernels_moving_average(
    input: *const f32,
    output: *mut f32,
    count: usize,
    window: usize,
) -> *const c_char {
    match (count, window) {
        (_, 0) => return c"the window is empty".as_ptr(),
        // An empty vector's pointer may be null, which a slice's may not.
        (0, _) => return ptr::null(),
        _ => {}
    }
    // SAFETY: the caller's promise.
    let (input, output) =
        unsafe { (slice::from_raw_parts(input, count + window - 1), slice::from_raw_parts_mut(output, count)) };
    let Err(error) = run(input, window, output) else { return ptr::null() };
    FAILURE.set(c_string(error));
    FAILURE.with_borrow(|text| text.as_ptr())
}
