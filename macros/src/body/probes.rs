//! Hands out probes, and the slots in the shadow whose types answer them.
//!
//! rustc's time is quadratic in the number of slots whose types are open. So a long block declares each slot just before
//! its statement, and hands all of them to the block around it as one.

use falx_syntax::Probe;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Ident;

use crate::names::near;

/// The longest tuple that `falx::__private::Probe` is implemented for.
const TUPLE_LENGTH: usize = 12;

#[derive(Default)]
pub(super) struct Probes {
    count: u32,
    slots: u32,
    groups: Vec<OpenGroup>,
}

#[derive(Default)]
struct OpenGroup {
    undeclared: Vec<Ident>,
    /// Statements that fill slots which no expression of the shadow does.
    asides: TokenStream,
    answers: Vec<TokenStream>,
    order: Vec<Probe>,
}

pub(super) struct Group {
    /// A tree of tuples.
    pub answers: TokenStream,
    pub order: Vec<Probe>,
}

impl Probes {
    fn current(&mut self) -> &mut OpenGroup {
        self.groups.last_mut().expect("a function opens a group")
    }

    pub fn new_slot(&mut self) -> Ident {
        self.slots += 1;
        let slot = format_ident!("__falx_slot{}", self.slots);
        self.current().undeclared.push(slot.clone());
        slot
    }

    /// A probe whose answer is the value of this expression, which is evaluated at the end of the block.
    pub fn answered_by(&mut self, answer: TokenStream) -> Probe {
        self.current().answers.push(answer);
        self.following()
    }

    /// Another probe, which the same expression as the last one answers next.
    pub fn following(&mut self) -> Probe {
        let probe = Probe(self.count);
        self.count += 1;
        self.current().order.push(probe);
        probe
    }

    /// A probe that any type of its slot answers.
    pub fn slot(&mut self) -> (Probe, Ident) {
        let slot = self.new_slot();
        (self.answered_by(slot.to_token_stream()), slot)
    }

    /// A probe whose slot must pass a function of `falx::__private::checks`. A failure is reported at `span`.
    pub fn checked(&mut self, span: Span, check: &str) -> (Probe, Ident) {
        let (slot, span) = (self.new_slot(), near(span));
        let (check, blamed) = (Ident::new(check, span), Ident::new(&slot.to_string(), span));
        (self.answered_by(quote_spanned!(span=> __falx::checks::#check(#blamed))), slot)
    }

    pub fn aside(&mut self, statement: TokenStream) {
        self.current().asides.extend(statement);
    }

    /// What must stand before the code that was translated since the last call.
    pub fn declarations(&mut self) -> TokenStream {
        let group = self.current();
        let (slots, asides) = (std::mem::take(&mut group.undeclared), std::mem::take(&mut group.asides));
        quote!(#(let #slots;)* #asides)
    }

    pub fn open_group(&mut self) {
        self.groups.push(OpenGroup::default());
    }

    pub fn close_group(&mut self) -> Group {
        let OpenGroup { mut answers, order, .. } = self.groups.pop().expect("a group is open");
        while answers.len() > TUPLE_LENGTH {
            answers = answers.chunks(TUPLE_LENGTH).map(|chunk| quote!((#(#chunk,)*))).collect();
        }
        Group { answers: quote!((#(#answers,)*)), order }
    }

    /// Closes a group, and gives the statement that hands it to the one around it.
    pub fn hand_over(&mut self) -> TokenStream {
        let Group { answers, order } = self.close_group();
        let slot = self.new_slot();
        self.current().answers.push(slot.to_token_stream());
        self.current().order.extend(order);
        quote!(__falx::tie(&#slot, __falx::group(#answers));)
    }
}
