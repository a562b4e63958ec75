//! `#[function]`. The body is passed through unparsed, which spares the build `syn`'s full parser.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, Error, Ident, Result, Token, Type, Visibility, parenthesized};

use crate::signature::{Options, Param, Strays, key, text};

pub struct Item {
    attrs: Vec<Attribute>,
    visibility: Visibility,
    ident: Ident,
    inputs: Vec<Input>,
    /// The return type and the body.
    tail: TokenStream,
}

struct Input {
    attrs: Vec<Attribute>,
    mutable: Option<Token![mut]>,
    ident: Ident,
    ty: Type,
}

impl Parse for Input {
    fn parse(input: ParseStream) -> Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let mutable = input.parse()?;
        let ident = input.call(Ident::parse_any)?;
        input.parse::<Token![:]>()?;
        Ok(Self {
            attrs,
            mutable,
            ident,
            ty: input.parse()?,
        })
    }
}

impl Parse for Item {
    fn parse(input: ParseStream) -> Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        input.parse::<Token![fn]>()?;
        let ident = input.parse()?;
        let inner;
        parenthesized!(inner in input);
        let inputs = inner.parse_terminated(Input::parse, Token![,])?;
        Ok(Self {
            attrs,
            visibility,
            ident,
            inputs: inputs.into_iter().collect(),
            tail: input.parse()?,
        })
    }
}

pub fn expand(settings: TokenStream, item: Item) -> Result<TokenStream> {
    let Item {
        attrs,
        visibility,
        ident,
        inputs,
        tail,
    } = item;
    let mut options = Options::new(Strays::Refused);
    let mut name = ident.unraw().to_string();
    let constant = format_ident!("{}", name.to_uppercase(), span = ident.span());
    let mut effect = None;
    let mut outputter = quote!(None);
    let parser = syn::meta::parser(|meta| {
        match key(&meta)?.as_str() {
            "read_only" => effect = Some((quote!(ReadOnly), quote!(Reads))),
            "changing" => effect = Some((quote!(Changing), quote!(Changes))),
            "name" => name = text(&meta)?,
            "outputter" => {
                let chosen = text(&meta)?;
                outputter = quote!(Some(#chosen));
            }
            _ => options.parse(&meta)?,
        }
        Ok(())
    });
    parser.parse2(settings)?;
    let (effect, body) =
        effect.ok_or_else(|| Error::new(ident.span(), "say `read_only` or `changing`"))?;

    // A leading reference is the host or its changer; every other input is an argument.
    let takes_host = inputs
        .first()
        .is_some_and(|first| matches!(first.ty, Type::Reference(_)));
    let params = inputs
        .iter()
        .skip(usize::from(takes_host))
        .map(|input| Param::new(&input.ident, &input.ty, &input.attrs))
        .collect::<Result<Vec<_>>>()?;
    let signature = options.signature(&attrs, &params);
    let host = takes_host.then(|| quote!(host,));
    let values = params.iter().map(Param::take);
    let declared = inputs.iter().map(|input| {
        let Input {
            mutable, ident, ty, ..
        } = input;
        quote!(#mutable #ident: #ty)
    });
    Ok(quote! {
        #(#attrs)*
        #[allow(clippy::too_many_arguments, reason = "the signature is Salt's")]
        #visibility fn #ident(#(#declared),*) #tail

        pub const #constant: crate::define::Function = crate::define::Function {
            name: #name,
            signature: &#signature,
            effect: crate::define::Effect::#effect,
            outputter: #outputter,
            body: crate::define::Body::#body(|host, given| match self::#ident(#host #(#values),*) {
                Ok(value) => Ok(crate::define::Return::from(value)),
                Err(error) => Err(error),
            }),
        };
    })
}
