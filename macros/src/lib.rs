//! Falx's procedural macros. Use them through the `falx` crate.
//!
//! A macro sees no types, so each marked function gets a *twin*: a function that nobody runs, with the same signature
//! and a *shadow* of the same body. In the shadow, literals, constants, operators and calls are wrapped in probes that
//! rustc's inference fills in, and calls go to other twins. The twin's return type carries those answers and the body's
//! syntax tree to run time, where the compiler reads them. `falx::__private` holds the other half of each probe.

mod binder;
mod body;
mod derive;
mod derived_traits;
mod device;
mod grouping;
mod hiding;
mod kernel;
mod limits;
mod mirror;
mod names;
mod twin;

use proc_macro::TokenStream;

/// Turns a function into a kernel.
///
/// The first parameter is the item: `usize`, `[usize; 2]`, `[usize; 3]` or `NdItem<D>`. Calling the function with the other arguments
/// binds them and runs nothing. `&[T]` takes a `&Buffer<T>`, `&mut [T]` takes a `&mut Buffer<T>`, and anything else is
/// passed by value. `&[AtomicU32]` takes a `&mut Buffer<u32>`, `&mut Reducer<T, O>` a `&mut Buffer<T>` for its result, and
/// `#[local] name: &mut [T]` the length of each group's local memory. A value marked `#[constant]` is compiled into the code.
///
/// `#[kernel(fp = contract)]` fuses each product that the source adds or subtracts directly. `#[kernel(fp = fast)]` also
/// lets the device approximate division, square roots and elementary functions.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, |item| kernel::attribute(options.into(), item))
}

/// Makes a function, an `impl` or a trait usable from kernels. It stays ordinary Rust on the host.
///
/// Inside a marked `impl` or trait, `#[host]` keeps a method off the device. Above the `#[derive]` of a struct or an
/// enum, `#[device]` makes the derived `PartialEq`, `PartialOrd`, `Ord` and `Clone` usable too. On a trait,
/// `#[device(?Sized)]` allows impls for slices and `T: ?Sized` bounds, and gives up `dyn` on the host.
#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, |item| device::attribute(options.into(), item))
}

/// A kernel written as a closure over the buffers and values in scope.
#[proc_macro]
pub fn lambda(closure: TokenStream) -> TokenStream {
    expand(closure, kernel::lambda)
}

/// Makes a struct or an enum usable in kernels.
#[proc_macro_derive(DeviceType, attributes(device_type))]
pub fn derive_device_type(item: TokenStream) -> TokenStream {
    expand(item, derive::device_type)
}

#[doc(hidden)]
#[proc_macro]
pub fn check_hiding(input: TokenStream) -> TokenStream {
    expand(input, hiding::expand)
}

fn expand(
    input: TokenStream,
    expander: impl FnOnce(proc_macro2::TokenStream) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let input = proc_macro2::TokenStream::from(input);
    limits::check(&input)
        .and_then(|()| expander(grouping::make_visible(input)))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
