//! `#[device]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{
    Attribute, Error, Ident, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Meta, Signature, Token, TraitItem,
    parse_quote,
};

use crate::body::Setting;
use crate::mirror::{Mirror, mirror_of};
use crate::names::{generated, mentions, primitive_of, twin_of};
use crate::twin::{Twin, quiet};
use crate::{derived_traits, hiding};

/// Traits of `std` that people mark by mistake, and that are unlikely names for their own.
const HOST_TRAITS: &str = "AsMut AsRef Debug Deref DerefMut Display Drop FromIterator FromStr";

pub fn attribute(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    // Falx's own library has more forms: `library` for ordinary Rust, `model` for twins of `core` that have no form on
    // the host, and `mirror` for a trait of such twins that users' impls fill in.
    let setting = match options.to_string().as_str() {
        "" => Setting::default(),
        "? Sized" | "?Sized" => Setting { allows_unsized: true, ..Setting::default() },
        "library" => Setting { is_library: true, ..Setting::default() },
        "model" => Setting { is_library: true, is_model: true, ..Setting::default() },
        "mirror" => Setting { is_library: true, is_model: true, is_in_trait: true, ..Setting::default() },
        _ => return Err(Error::new_spanned(options, "the only option is `#[device(?Sized)]`, on a trait")),
    };
    match syn::parse2(item.clone())? {
        Item::Fn(function) => Ok(mark_function(&function, item, setting)),
        Item::Impl(block) => Ok(mark_impl(block, setting)),
        Item::Trait(definition) => Ok(mark_trait(definition, setting)),
        Item::Struct(_) | Item::Enum(_) => {
            let twins = derived_traits::twins(&syn::parse2(item.clone())?).unwrap_or_else(Error::into_compile_error);
            Ok(quote!(#item #twins))
        }
        // The host evaluates constants, so these need nothing.
        Item::Const(_) | Item::Static(_) | Item::Type(_) => Ok(item),
        _ => {
            let message = "`#[device]` goes on a function, an `impl`, a trait, a struct or an enum";
            let error = Error::new(proc_macro2::Span::call_site(), message).into_compile_error();
            Ok(quote!(#item #error))
        }
    }
}

/// The `#[cfg]`s of an item, which all that is generated for it shares.
pub fn conditions(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"))
}

fn twin<'a>(
    signature: &'a Signature,
    attributes: &[Attribute],
    visibility: impl ToTokens,
    setting: &Setting,
) -> Twin<'a> {
    let conditions = conditions(attributes);
    Twin {
        signature,
        name: twin_of(&signature.ident),
        prefix: quote!(#(#conditions)* #visibility),
        setting: setting.clone(),
        copy_in: (!setting.is_library).then(|| quote!(Self)),
        needs_sized_self: false,
        default_of: None,
        check: None,
    }
}

/// A free function's twin lives in a type of the same name, which every `use` of the function carries along.
fn mark_function(function: &ItemFn, original: TokenStream, setting: Setting) -> TokenStream {
    let ItemFn { attrs, vis, sig, block, .. } = function;
    if sig.receiver().is_some() || mentions(sig.to_token_stream(), "Self") {
        let twin = twin(sig, attrs, vis, &Setting { is_inherent: true, ..setting }).write(Some(block));
        return quote!(#original #twin);
    }
    let original = (!setting.is_model).then_some(original);
    let twin = twin(sig, attrs, vis, &Setting { is_free: true, ..setting });
    let twin = Twin { name: generated("device_code"), ..twin }.write(Some(block));
    let (name, quiet, confirm) = (&sig.ident, quiet(), hiding::confirm(function));
    quote! {
        #original
        #[doc(hidden)] #quiet #vis enum #name {}
        #quiet impl #name { #twin #confirm }
    }
}

pub fn is_device_mark(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|last| last.ident == "device")
}

/// Removes a method's `#[host]`, and says whether it was there. Its own `#[device]` would only repeat that around it.
fn take_host(attributes: &mut Vec<Attribute>) -> bool {
    attributes.retain(|attribute| !is_device_mark(attribute));
    attributes.extract_if(.., |attribute| is_host_mark(attribute)).count() > 0
}

/// A crate whose marks are optional writes `#[cfg_attr(…, host)]`, which reaches a macro unexpanded.
fn is_host_mark(attribute: &Attribute) -> bool {
    let conditional = || attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
    attribute.path().is_ident("host")
        || attribute.path().is_ident("cfg_attr")
            && conditional().is_ok_and(|list| list.len() == 2 && list[1].path().is_ident("host"))
}

/// A trait declares this for each host method, so that an impl cannot keep any other off the device.
fn host_marker(attributes: &[Attribute], signature: &Signature) -> TokenStream {
    let (name, quiet) = (format_ident!("{}__marked_host", signature.ident), quiet());
    let conditions = conditions(attributes);
    quote!(#(#conditions)* #[doc(hidden)] #quiet fn #name() where Self: ::core::marker::Sized {})
}

pub fn mark_impl(mut block: ItemImpl, mut setting: Setting) -> TokenStream {
    let trait_path = block.trait_.as_ref().map(|(path, _)| path.clone());
    let trait_name = trait_path.as_ref().and_then(|path| path.segments.last());
    let mirror = trait_name.and_then(mirror_of);
    // `Default` is evaluated on the host, and `Eq` and `Copy` have no code.
    if trait_name.is_some_and(|it| ["Default", "Eq", "Copy"].iter().any(|name| it.ident == name)) {
        return block.into_token_stream();
    }
    if let Some(name) = trait_name.filter(|it| HOST_TRAITS.split(' ').any(|name| it.ident == name)) {
        let message = format!("a device never calls `{}`; leave this `impl` unmarked, for the host", name.ident);
        let error = Error::new_spanned(name, message).into_compile_error();
        return quote!(#block #error);
    }
    setting.self_primitive = primitive_of(&block.self_ty);
    setting.is_inherent = trait_path.is_none();
    setting.is_mirrored = mirror.is_some();
    if let (Some(index), Some(name)) = (&mirror, trait_name.filter(|it| it.ident == "Index" && !setting.is_model)) {
        let arguments = &index.segments.last().unwrap_or(name).arguments;
        setting.mutable_form = Some(quote!(::falx::__private::MutableForm #arguments::on::<Self>()));
    }

    let twin_trait = mirror.as_ref().or(trait_path.as_ref());
    let mut twins = Vec::new();
    let mut methods = Vec::new();
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        if take_host(&mut method.attrs) || (mirror.is_some() && method.sig.ident == "size_hint") {
            twins.extend(
                (trait_path.is_some() && method.sig.ident != "size_hint")
                    .then(|| host_marker(&method.attrs, &method.sig)),
            );
        } else {
            methods.push(method.clone());
        }
    }
    for method in &methods {
        let mut twin = twin(&method.sig, &method.attrs, &method.vis, &setting);
        if let (Some(twin_trait), Some(owner)) = (twin_trait, &mut twin.copy_in) {
            *owner = quote!(<Self as #twin_trait>);
        }
        twin.check = hiding::check_generic_method(&block, &method.sig).filter(|_| !setting.is_library);
        twins.push(twin.write(Some(&method.block)));
    }

    let original = (!setting.is_model).then(|| block.to_token_stream());
    Mirror.visit_generics_mut(&mut block.generics);
    let entries: Vec<_> = methods.iter().map(|method| hiding::entry(&method.attrs, &method.sig)).collect();
    let check = trait_path
        .as_ref()
        .filter(|_| !setting.is_library || setting.is_derived)
        .map(|path| hiding::check(&block, path, &entries));
    let ItemImpl { attrs, generics, self_ty, .. } = &block;
    let (parameters, _, where_clause) = generics.split_for_impl();
    let conditions = attrs.iter().filter(|attribute| attribute.path().is_ident("cfg") || setting.is_model);
    let quiet = quiet();
    let impls = match (&mirror, &trait_path) {
        (Some(mirror), _) => {
            quote!(#original #(#conditions)* #quiet impl #parameters #mirror for #self_ty #where_clause { #(#twins)* })
        }
        (None, None) => quote!(#original #(#conditions)* #quiet impl #parameters #self_ty #where_clause { #(#twins)* }),
        (None, Some(_)) => {
            if setting.is_model {
                block.items.retain(|item| !matches!(item, ImplItem::Fn(_)));
            } else {
                twins.push(quote!(
                    fn this_impl_needs_the_device_attribute() {}
                ));
            }
            block.items.extend(twins.into_iter().map(ImplItem::Verbatim));
            block.into_token_stream()
        }
    };
    quote!(#impls #check)
}

/// The last names of `Self` and `Self::Associated` in the types of a trait's constants, which must cross to a device.
fn own_types_of_constants(definition: &ItemTrait) -> Vec<Ident> {
    struct Search(Vec<Ident>);
    impl VisitMut for Search {
        fn visit_type_path_mut(&mut self, ty: &mut syn::TypePath) {
            if ty.path.segments[0].ident == "Self" {
                self.0.extend(ty.path.segments.last().map(|last| last.ident.clone()));
            }
            syn::visit_mut::visit_type_path_mut(self, ty);
        }
    }
    let mut search = Search(Vec::new());
    for item in &definition.items {
        if let TraitItem::Const(constant) = item {
            search.visit_type_mut(&mut constant.ty.clone());
        }
    }
    search.0
}

fn mark_trait(mut definition: ItemTrait, setting: Setting) -> TokenStream {
    let setting = Setting { is_in_trait: setting.is_in_trait || !setting.is_library, ..setting };
    Mirror.visit_generics_mut(&mut definition.generics);
    let head = ItemTrait { items: Vec::new(), ..definition.clone() };
    let (mut twins, mut entries) = (Vec::new(), Vec::new());
    let constant_types = own_types_of_constants(&definition);
    for item in &mut definition.items {
        match item {
            TraitItem::Fn(method) => {
                if take_host(&mut method.attrs) {
                    twins.push(host_marker(&method.attrs, &method.sig));
                    continue;
                }
                let twin = twin(&method.sig, &method.attrs, TokenStream::new(), &setting);
                let default_of = Some(&head).filter(|_| !setting.is_library);
                let twin = Twin {
                    copy_in: None,
                    needs_sized_self: !setting.is_model && !setting.allows_unsized,
                    default_of,
                    ..twin
                };
                twins.push(twin.write(method.default.as_ref()));
                entries.push(hiding::entry(&method.attrs, &method.sig));
            }
            TraitItem::Type(associated) => {
                associated.bounds.iter_mut().for_each(|bound| Mirror.visit_type_param_bound_mut(bound));
                Mirror::extend(&mut associated.bounds);
                if constant_types.contains(&associated.ident) {
                    associated.bounds.push(parse_quote!(::falx::DeviceType));
                }
            }
            _ => {}
        }
    }
    if setting.is_model {
        definition.items.retain(|item| !matches!(item, TraitItem::Fn(_)));
    } else {
        Mirror::extend(&mut definition.supertraits);
        if constant_types.iter().any(|name| name == "Self") {
            definition.supertraits.push(parse_quote!(::falx::DeviceType));
        }
        // Without this, an unmarked impl could override a method and inherit the twin of its default.
        let sized = (!setting.allows_unsized).then(|| quote!(where Self: ::core::marker::Sized));
        twins.push(quote!(#[doc(hidden)] fn this_impl_needs_the_device_attribute() #sized;));
    }
    definition.items.extend(twins.into_iter().map(TraitItem::Verbatim));
    let companion = (!setting.is_library).then(|| hiding::companion(&definition, &entries));
    quote!(#definition #companion)
}
