//! Turns a Rust signature into a function or state of `salt-call`. The attributes are described
//! in that program's `define` module, which the generated code refers to.

mod function;
mod signature;

use proc_macro::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Result, parse_macro_input};

use signature::{Options, Param, Strays};

/// Defines an execution function: `fn ping` gets a constant `PING` for its family's table.
#[proc_macro_attribute]
pub fn function(options: TokenStream, item: TokenStream) -> TokenStream {
    let item = parse_macro_input!(item as function::Item);
    function::expand(options.into(), item)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Makes a struct the arguments of a state, or a group of arguments to flatten into others.
#[proc_macro_derive(Arguments, attributes(arg, args))]
pub fn arguments(item: TokenStream) -> TokenStream {
    derive(parse_macro_input!(item as DeriveInput))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

fn derive(item: DeriveInput) -> Result<proc_macro2::TokenStream> {
    let Data::Struct(data) = &item.data else {
        return Err(Error::new(item.ident.span(), "expected a struct"));
    };
    let mut options = Options::new(Strays::Ignored);
    for attr in item.attrs.iter().filter(|a| a.path().is_ident("args")) {
        attr.parse_nested_meta(|meta| options.parse(&meta))?;
    }
    let mut params = Vec::new();
    for field in &data.fields {
        let Some(ident) = &field.ident else {
            return Err(Error::new(item.ident.span(), "expected named fields"));
        };
        params.push(Param::new(ident, &field.ty, &field.attrs)?);
    }
    let name = &item.ident;
    let signature = options.signature(&item.attrs, &params);
    let fields = params.iter().map(|param| &param.ident);
    let values = params.iter().map(Param::take);
    Ok(quote! {
        impl crate::define::Arguments for #name {
            const SIGNATURE: &'static crate::define::Signature = &#signature;

            fn take(given: &mut crate::define::Given) -> crate::error::Result<Self> {
                Ok(Self { #(#fields: #values),* })
            }
        }
    })
}
