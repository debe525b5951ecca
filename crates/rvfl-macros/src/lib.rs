//! Internal to `rvfl`, with no stable interface: the checking half of `model!`.

use proc_macro::TokenStream;
use quote::{quote, quote_spanned};
use rvfl_lang::{Diagnostic, Tokens};

/// Checks a model at compile time. Expands to its text, cut at each Rust value, and those values.
#[proc_macro]
pub fn checked_source(body: TokenStream) -> TokenStream {
    let checked = Tokens::new(body.into())
        .and_then(|tokens| rvfl_lang::check_tokens(&tokens).map(|_| tokens));
    match checked {
        Ok(tokens) => {
            let (pieces, values) = (tokens.text_around_splices(), &tokens.splices);
            quote!((&[#(#pieces),*], &[#({ let value = { #values }; value as f64 }),*]))
        }
        Err(Diagnostic { message, span }) => {
            quote_spanned!(span=> ::core::compile_error!(#message))
        }
    }
    .into()
}
