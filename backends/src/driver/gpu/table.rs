//! Tables of a driver's functions, looked up by name and checked on each call.

use libloading::Library;

use crate::driver::DriverError;

/// What each of a driver's functions returns. Zero is success.
pub type Status = u32;

/// Both vendors give this number that meaning.
const OUT_OF_MEMORY: Status = 2;

/// Gives a status's name and meaning, such as `CUDA_ERROR_OUT_OF_MEMORY (out of memory)`.
pub type Explain = fn(Status) -> String;

/// A call that did not succeed. `?` makes it a [`DriverError`] that names the function and the status.
#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub function: &'static str,
    pub status: Status,
    pub explain: Explain,
}

impl From<Refusal> for DriverError {
    #[cold]
    fn from(Refusal { function, status, explain }: Refusal) -> Self {
        let message = format!("{function} gave error {status}, {}", explain(status));
        if status == OUT_OF_MEMORY { Self::OutOfMemory(message) } else { Self::Failed(message) }
    }
}

/// Finds a function, or gives back its name.
///
/// # Safety
///
/// `F` is the function's own pointer type.
pub unsafe fn find<F: Copy>(library: &'static Library, name: &'static str) -> Result<(F, &'static str), &'static str> {
    // SAFETY: the caller's promise, and the library is never unloaded.
    unsafe { library.get::<F>(name) }.map(|symbol| (*symbol, name)).map_err(|_| name)
}

/// Defines a table with an unsafe method for each function, and a struct that takes a vendor's names for them.
/// A driver's handles are pointers, which pass as `usize`.
macro_rules! table {
    ($(#[$doc:meta])* $table:ident named by $names:ident { $($function:ident($($name:ident: $type:ty),* $(,)?);)* }) => {
        $(#[$doc])*
        pub struct $table {
            explain: $crate::driver::gpu::Explain,
            $($function: (unsafe extern "C" fn($($type),*) -> $crate::driver::gpu::Status, &'static str),)*
        }

        /// The symbol of each function.
        pub struct $names {
            $(pub $function: &'static str,)*
        }

        #[allow(clippy::too_many_arguments, reason = "the driver's own signatures")]
        impl $table {
            /// Finds all the functions, or gives the first name that the library lacks.
            ///
            /// # Safety
            ///
            /// Each name is that of a function with the table's signature and meaning.
            pub unsafe fn load(
                library: &'static libloading::Library,
                names: &$names,
                explain: $crate::driver::gpu::Explain,
            ) -> Result<Self, &'static str> {
                // SAFETY: the caller's promise.
                Ok(unsafe { Self { explain, $($function: $crate::driver::gpu::find(library, names.$function)?,)* } })
            }

            $(
                #[inline]
                pub unsafe fn $function(&self, $($name: $type),*) -> Result<(), $crate::driver::gpu::Refusal> {
                    let (call, function) = self.$function;
                    // SAFETY: the caller keeps to what the vendor documents for this function.
                    match unsafe { call($($name),*) } {
                        0 => Ok(()),
                        status => Err($crate::driver::gpu::Refusal { function, status, explain: self.explain }),
                    }
                }
            )*
        }
    };
}
pub(crate) use table;
