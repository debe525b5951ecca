//! Internal to `rvfl`, with no stable interface: the checking half of `model!`.

use proc_macro::TokenStream;
use proc_macro2::TokenTree;
use quote::{quote, quote_spanned};
use rvfl_lang::{Diagnostic, Registry, Splice, Tokens};

/// Checks a model at compile time. The input is a path in parentheses, then the model. It expands to
/// calls on the type at that path, with the text cut at each Rust value, and then with each value.
#[proc_macro]
pub fn checked_model(input: TokenStream) -> TokenStream {
    let mut body = proc_macro2::TokenStream::from(input).into_iter();
    let Some(TokenTree::Group(joiner)) = body.next() else {
        unreachable!("`model!` gives the path")
    };
    let joiner = joiner.stream();
    let checked = Tokens::new(body.collect())
        .and_then(|tokens| rvfl_lang::check_tokens(&tokens, &Registry::default()).map(|_| tokens));
    match checked {
        Ok(tokens) => {
            let pieces = tokens.text_around_splices();
            let calls = tokens.splices.iter().map(|splice| match splice {
                Splice::Number(value) => quote!(.number({ let value = { #value }; value as f64 })),
                Splice::Law(value) => quote!(.distribution({ #value })),
                Splice::Map(value) => quote!(.feature_map({ #value })),
            });
            quote!(#joiner::new(&[#(#pieces),*]) #(#calls)* .model())
        }
        Err(Diagnostic { message, span }) => {
            quote_spanned!(span=> ::core::compile_error!(#message))
        }
    }
    .into()
}
