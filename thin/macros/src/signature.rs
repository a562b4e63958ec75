//! What functions and argument structs have in common.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Expr, Ident, Lit, LitBool, LitStr, Meta, Result, Type};

pub enum Strays {
    Refused,
    Ignored,
}

pub struct Options {
    strays: Strays,
    ignored: Vec<String>,
    unsupported: Vec<(String, bool)>,
}

impl Options {
    pub fn new(strays: Strays) -> Self {
        Self {
            strays,
            ignored: Vec::new(),
            unsupported: Vec::new(),
        }
    }

    pub fn parse(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        match key(meta)?.as_str() {
            "strict" => self.strays = Strays::Refused,
            "kwargs" => self.strays = Strays::Ignored,
            "ignores" => meta.parse_nested_meta(|name| {
                self.ignored.push(key(&name)?);
                Ok(())
            })?,
            "unsupported" => meta.parse_nested_meta(|name| {
                let default =
                    name.input.peek(syn::Token![=]) && name.value()?.parse::<LitBool>()?.value;
                self.unsupported.push((key(&name)?, default));
                Ok(())
            })?,
            _ => return Err(meta.error("unknown option")),
        }
        Ok(())
    }

    pub fn signature(&self, attrs: &[Attribute], params: &[Param]) -> TokenStream {
        let doc = doc(attrs);
        let entries = params.iter().filter_map(Param::entry);
        let ignored = &self.ignored;
        let unsupported = self
            .unsupported
            .iter()
            .map(|(name, on)| quote!((#name, #on)));
        let strict = matches!(self.strays, Strays::Refused);
        quote! {
            crate::define::Signature {
                doc: #doc,
                parts: &[#(#entries),*],
                ignored: &[#(#ignored),*],
                unsupported: &[#(#unsupported),*],
                strict: #strict,
            }
        }
    }
}

enum Role {
    Optional(Expr),
    Required,
    /// The type says whether it may be left out.
    Plain,
    Flatten,
    Rest,
    Extra,
    Skip,
}

pub struct Param {
    pub ident: Ident,
    ty: Type,
    name: String,
    aliases: Vec<String>,
    doc: String,
    role: Role,
}

impl Param {
    pub fn new(ident: &Ident, ty: &Type, attrs: &[Attribute]) -> Result<Self> {
        let mut param = Self {
            ident: ident.clone(),
            ty: ty.clone(),
            name: ident.unraw().to_string(),
            aliases: Vec::new(),
            doc: doc(attrs),
            role: Role::Plain,
        };
        for attr in attrs.iter().filter(|attr| attr.path().is_ident("arg")) {
            attr.parse_nested_meta(|meta| {
                match key(&meta)?.as_str() {
                    "default" => param.role = Role::Optional(meta.value()?.parse()?),
                    "required" => param.role = Role::Required,
                    "flatten" => param.role = Role::Flatten,
                    "rest" => param.role = Role::Rest,
                    "extra" => param.role = Role::Extra,
                    "skip" => param.role = Role::Skip,
                    "name" => param.name = text(&meta)?,
                    "alias" => param.aliases.push(text(&meta)?),
                    _ => return Err(meta.error("unknown option")),
                }
                Ok(())
            })?;
        }
        Ok(param)
    }

    fn entry(&self) -> Option<TokenStream> {
        let Self {
            ty,
            name,
            aliases,
            doc,
            ..
        } = self;
        let default = match &self.role {
            Role::Skip => return None,
            Role::Rest => return Some(quote!(crate::define::SignaturePart::Rest(#name))),
            Role::Extra => return Some(quote!(crate::define::SignaturePart::Extra(#name))),
            Role::Flatten => {
                return Some(quote! {
                    crate::define::SignaturePart::Group(<#ty as crate::define::Arguments>::SIGNATURE)
                });
            }
            Role::Required => quote!(None),
            Role::Plain => quote!(<#ty as crate::define::Arg>::ABSENT),
            Role::Optional(value) => {
                let shown = match value.to_token_stream().to_string().as_str() {
                    "true" => "True".to_owned(),
                    "false" => "False".to_owned(),
                    other => other.replace("- ", "-"),
                };
                quote!(Some(#shown))
            }
        };
        Some(quote! {
            crate::define::SignaturePart::Param(crate::define::Param {
                name: #name,
                aliases: &[#(#aliases),*],
                doc: #doc,
                default: #default,
            })
        })
    }

    /// The expression that takes this parameter out of `given`.
    pub fn take(&self) -> TokenStream {
        let Self { ty, name, .. } = self;
        match &self.role {
            Role::Plain | Role::Required => quote!(given.take::<#ty>(#name)?),
            Role::Optional(value) => {
                quote!(given.take_or::<#ty>(#name, ::rsalt_value::Value::from(#value))?)
            }
            Role::Flatten => quote!(<#ty as crate::define::Arguments>::take(given)?),
            Role::Rest => quote!(given.rest::<#ty>(#name)?),
            Role::Extra => quote!(given.extra()),
            Role::Skip => quote!(::core::default::Default::default()),
        }
    }
}

pub fn key(meta: &ParseNestedMeta) -> Result<String> {
    Ok(meta.path.require_ident()?.unraw().to_string())
}

pub fn text(meta: &ParseNestedMeta) -> Result<String> {
    Ok(meta.value()?.parse::<LitStr>()?.value())
}

fn doc(attrs: &[Attribute]) -> String {
    let mut lines = Vec::new();
    for attr in attrs.iter().filter(|attr| attr.path().is_ident("doc")) {
        if let Meta::NameValue(pair) = &attr.meta
            && let Expr::Lit(literal) = &pair.value
            && let Lit::Str(line) = &literal.lit
        {
            let line = line.value();
            lines.push(line.strip_prefix(' ').unwrap_or(&line).to_owned());
        }
    }
    lines.join("\n")
}
