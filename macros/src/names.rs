//! The names in generated code, and what a name's spelling says about it.

use falx_syntax::Primitive;
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::{Path, PathArguments, Type};

/// The inherent methods of floats that the library has. A user's trait may have methods of the same names.
const FLOAT_METHODS: &str = "abs acos acosh asin asinh atan atan2 atanh cbrt ceil clamp copysign cos cosh div_euclid \
    exp exp2 exp_m1 floor fract from_be_bytes from_bits from_le_bytes from_ne_bytes hypot is_finite is_infinite is_nan \
    is_normal is_sign_negative is_sign_positive is_subnormal ln ln_1p log log10 log2 max midpoint min mul_add \
    next_down next_up powf powi recip rem_euclid round round_ties_even signum sin sin_cos sinh sqrt tan tanh \
    to_be_bytes to_bits to_degrees to_le_bytes to_ne_bytes to_radians total_cmp trunc";

/// The same for all integers.
const INTEGER_METHODS: &str = "abs_diff checked_add checked_div checked_div_euclid checked_ilog10 checked_ilog2 \
    checked_mul checked_neg checked_pow checked_rem checked_rem_euclid checked_shl checked_shr checked_sub count_ones \
    count_zeros div_euclid from_be_bytes from_le_bytes from_ne_bytes ilog ilog10 ilog2 isqrt leading_ones \
    leading_zeros midpoint overflowing_add overflowing_mul overflowing_neg overflowing_pow overflowing_shl \
    overflowing_shr overflowing_sub pow rem_euclid reverse_bits rotate_left rotate_right saturating_add saturating_div \
    saturating_mul saturating_pow saturating_sub swap_bytes to_be_bytes to_le_bytes to_ne_bytes trailing_ones \
    trailing_zeros unbounded_shl unbounded_shr wrapping_add wrapping_div wrapping_mul wrapping_neg wrapping_pow \
    wrapping_rem wrapping_shl wrapping_shr wrapping_sub";

/// The same for signed integers alone.
const SIGNED_METHODS: &str = "abs cast_unsigned checked_abs checked_add_unsigned is_negative is_positive \
    saturating_abs saturating_add_unsigned saturating_neg signum unsigned_abs wrapping_abs wrapping_add_unsigned";

/// The same for unsigned integers alone.
const UNSIGNED_METHODS: &str = "borrowing_sub carrying_add cast_signed checked_add_signed checked_next_multiple_of \
    checked_next_power_of_two div_ceil is_multiple_of is_power_of_two next_multiple_of next_power_of_two \
    saturating_add_signed wrapping_add_signed";

/// The same for slices and arrays.
const SEQUENCE_METHODS: &str = "as_mut_slice as_slice binary_search binary_search_by binary_search_by_key chunks \
    chunks_exact chunks_exact_mut chunks_mut contains copy_from_slice copy_within ends_with fill fill_with first \
    first_chunk first_chunk_mut first_mut get get_mut get_unchecked get_unchecked_mut is_empty is_sorted iter iter_mut \
    last last_chunk last_chunk_mut last_mut len map partition_point reverse rotate_left rotate_right sort sort_by \
    sort_by_key sort_unstable sort_unstable_by sort_unstable_by_key split_at split_at_checked split_at_mut split_first \
    split_first_mut split_last split_last_mut starts_with swap swap_with_slice windows";

/// The free functions of `core` that the library has.
const CORE_FUNCTIONS: &str = "align_of drop fence empty from_fn max min once repeat repeat_n repeat_with replace size_of \
    successors swap take zip";

fn lists(list: &str, name: &Ident) -> bool {
    let name = name.to_string();
    list.split(' ').any(|listed| listed == name)
}

pub fn is_numeric_method(name: &Ident) -> bool {
    [FLOAT_METHODS, INTEGER_METHODS, SIGNED_METHODS, UNSIGNED_METHODS].iter().any(|list| lists(list, name))
}

/// The library's trait that has this inherent method of a primitive.
pub fn inherent_trait(primitive: Primitive, name: &Ident) -> Option<Ident> {
    let (list, owner) = match primitive {
        Primitive::F32 | Primitive::F64 => (FLOAT_METHODS, "FloatMethods"),
        Primitive::Bool | Primitive::Char | Primitive::Text => return None,
        _ if lists(INTEGER_METHODS, name) => return Some(generated("IntegerMethods")),
        _ if primitive.is_signed() => (SIGNED_METHODS, "SignedMethods"),
        _ => (UNSIGNED_METHODS, "UnsignedMethods"),
    };
    lists(list, name).then(|| generated(owner))
}

pub fn is_sequence_method(name: &Ident) -> bool {
    lists(SEQUENCE_METHODS, name)
}

/// Whether a trait of `core` has a function of this name that takes no `self`, or that people call by its path.
pub fn is_constructing(name: &Ident) -> bool {
    lists("clone default from product sum try_from", name)
}

pub fn is_core_function(name: &Ident) -> bool {
    lists(CORE_FUNCTIONS, name)
}

/// A name without its `r#`, which makes no difference to what it means.
pub fn spelling(name: &Ident) -> String {
    let mut text = name.to_string();
    if text.starts_with("r#") {
        text.drain(..2);
    }
    text
}

pub fn mentions(tokens: TokenStream, name: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => word == name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}

pub fn generated(name: &str) -> Ident {
    Ident::new(name, Span::call_site())
}

/// A span for generated code that errors should place at the user's.
pub fn near(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// A method's twin. The name is all that rustc will say about a method that has none.
pub fn twin_of(method: &Ident) -> Ident {
    Ident::new(&format!("{}__marked_device", method.unraw()), near(method.span()))
}

/// The copy of a function that tells its twin whether it has errors.
pub fn copy_of(function: &Ident) -> Ident {
    generated(&format!("{}__as_written", function.unraw()))
}

/// What Rust's naming conventions make of a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    /// A variable, a function or a module.
    Lower,
    /// A type or a variant.
    Camel,
    /// A constant, or a type of one letter.
    Upper,
}

pub fn case_of(name: &Ident) -> Case {
    let name = name.unraw().to_string();
    match name.trim_start_matches('_') {
        name if !name.starts_with(char::is_uppercase) => Case::Lower,
        name if name.contains(char::is_lowercase) && !name.contains('_') => Case::Camel,
        _ => Case::Upper,
    }
}

/// Whether a name before `::` is that of a type or a trait, rather than a module.
pub fn names_type(name: &Ident) -> bool {
    case_of(name) != Case::Lower || name == "f16" || name == "bf16"
}

pub fn without_arguments(path: &Path) -> Path {
    let mut path = path.clone();
    path.segments.iter_mut().for_each(|segment| segment.arguments = PathArguments::None);
    path
}

/// A type without the parentheses or the invisible group of a `macro_rules!` around it.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(inner) => bare(&inner.elem),
        Type::Paren(inner) => bare(&inner.elem),
        ty => ty,
    }
}

/// The primitive that a type is spelled as.
pub fn primitive_of(ty: &Type) -> Option<Primitive> {
    let Type::Path(path) = bare(ty) else { return None };
    Primitive::named(&path.path.get_ident().filter(|_| path.qself.is_none())?.to_string())
}
