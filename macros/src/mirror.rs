//! Mirrors of `core`'s traits.
//!
//! `T: Add` gives no route to the impl's code, so each such trait has a mirror in `falx::mirror` whose methods are
//! twins. `#[device] impl Add` also implements the mirror, and a twin asks for it beside each bound that it knows.

use proc_macro2::{TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Ident, Path, PathArguments, PathSegment, Token, Type, TypeParamBound, parse_quote,
    parse_quote_spanned,
};

use crate::names::near;

/// The mirrored traits that `host_operators` has. Each has one method, of its own name.
const OUTSIDE_PRELUDE: &str = "Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Neg Not AddAssign SubAssign MulAssign \
    DivAssign RemAssign BitAndAssign BitOrAssign BitXorAssign ShlAssign ShrAssign Index IndexMut Sum Product";

const IN_PRELUDE: &str = "PartialEq PartialOrd Ord Clone Default From Into TryFrom TryInto Iterator DoubleEndedIterator \
    ExactSizeIterator IntoIterator";

/// The methods that an impl of a mirrored trait inherits, and that have twins.
const PROVIDED: [(&str, &str); 6] = [
    ("PartialEq", "ne"),
    ("PartialOrd", "lt le gt ge"),
    ("Ord", "max min clamp"),
    (
        "Iterator",
        "all any by_ref chain cloned copied count cycle enumerate filter filter_map find find_map flat_map flatten fold \
        for_each fuse inspect into_iter last map map_while max max_by max_by_key min min_by min_by_key nth peekable position \
        product reduce rev rposition scan skip skip_while step_by sum take take_while try_fold try_for_each zip",
    ),
    ("DoubleEndedIterator", "nth_back rfind rfold"),
    ("ExactSizeIterator", "len"),
];

pub fn provided_methods(mirrored: &Ident) -> impl Iterator<Item = &'static str> {
    PROVIDED.iter().filter(move |(name, _)| mirrored == name).flat_map(|(_, methods)| methods.split(' '))
}

/// Whether every impl has this provided method, and it has no parameters of its own.
pub fn is_unconditional(method: &Ident) -> bool {
    "ne lt le gt ge by_ref count enumerate fuse last nth nth_back peekable skip step_by take len"
        .split(' ')
        .any(|name| method == name)
}

/// False where `owner::method` cannot be a mirrored trait's. Users have types called `Index` and `Sum` too.
pub fn may_have_method(owner: &Ident, method: &Ident) -> bool {
    let is_namesake = owner.to_string().to_lowercase().starts_with(&method.to_string().replace('_', ""));
    is_namesake || provided_methods(owner).next().is_some()
}

/// Whether code has, after `.` or `::`, the method of a mirrored trait that is outside the prelude.
pub fn names_operator(code: TokenStream) -> bool {
    let mut follows_mark = false;
    code.into_iter().any(|token| {
        let is_member =
            std::mem::replace(&mut follows_mark, matches!(&token, TokenTree::Punct(it) if ".:".contains(it.as_char())));
        match token {
            TokenTree::Group(group) => names_operator(group.stream()),
            TokenTree::Ident(name) if is_member => {
                let name = name.to_string().replace('_', "");
                OUTSIDE_PRELUDE.split(' ').any(|it| it.to_lowercase() == name)
            }
            _ => false,
        }
    })
}

/// The mirror of the trait that a path ends in.
pub fn mirror_of(segment: &PathSegment) -> Option<Path> {
    let name = segment.ident.to_string();
    let name = if name == "Eq" {
        "PartialEq"
    } else {
        [OUTSIDE_PRELUDE, IN_PRELUDE].iter().flat_map(|list| list.split(' ')).find(|it| *it == name)?
    };
    let span = near(segment.ident.span());
    let mirror = Ident::new(&format!("Device{name}"), span);
    let arguments = match &segment.arguments {
        PathArguments::AngleBracketed(arguments) => arguments.args.iter().collect(),
        _ => Vec::new(),
    };
    let types: Vec<_> = arguments.into_iter().filter(|it| matches!(it, GenericArgument::Type(_))).collect();
    Some(if types.is_empty() {
        parse_quote_spanned!(span=> ::falx::mirror::#mirror)
    } else {
        parse_quote_spanned!(span=> ::falx::mirror::#mirror::<#(#types),*>)
    })
}

/// Adds its mirror beside each bound in the syntax that it visits.
pub struct Mirror;

impl Mirror {
    pub fn extend(bounds: &mut Punctuated<TypeParamBound, Token![+]>) {
        let mirrors = bounds.iter().filter_map(|bound| {
            let TypeParamBound::Trait(bound) = bound else { return None };
            let path = mirror_of(bound.path.segments.last()?)?;
            Some(TypeParamBound::Trait(syn::TraitBound { path, ..bound.clone() }))
        });
        bounds.extend(mirrors.collect::<Vec<_>>());
    }
}

impl VisitMut for Mirror {
    fn visit_type_param_mut(&mut self, parameter: &mut syn::TypeParam) {
        visit_mut::visit_type_param_mut(self, parameter);
        Self::extend(&mut parameter.bounds);
    }

    fn visit_predicate_type_mut(&mut self, predicate: &mut syn::PredicateType) {
        visit_mut::visit_predicate_type_mut(self, predicate);
        Self::extend(&mut predicate.bounds);
    }

    fn visit_constraint_mut(&mut self, constraint: &mut syn::Constraint) {
        visit_mut::visit_constraint_mut(self, constraint);
        Self::extend(&mut constraint.bounds);
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        if let Type::ImplTrait(opaque) = ty {
            Self::extend(&mut opaque.bounds);
            *ty = parse_quote!((#opaque));
        }
    }
}
