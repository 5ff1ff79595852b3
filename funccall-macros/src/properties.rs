//! Writes the schema of plain arguments as a list for core, which is far less code than the derive.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, Expr, ExprLit, Lit};

use crate::options::Tool;
use crate::reader;
use crate::signature::{Argument, Origin, Parameter};

/// The arguments as core's `Property`s, unless one of them needs schemars' own derive.
pub(crate) fn list(tool: &Tool<'_>) -> Option<TokenStream> {
    // Serde's derive needs the struct's attributes, so such a tool uses both derives.
    reader::plain_names(tool.parameters)?;
    let krate = &tool.options.crate_path;
    let mut properties = Vec::new();
    for parameter in tool.parameters {
        let Origin::Model(argument) = &parameter.origin else { continue };
        let name = parameter.name.as_ref()?.unraw().to_string();
        let description = plain_description(argument)?;
        let ty = tool.resolve_type(&argument.owned);
        properties.push(quote! {
            #krate::__private::Property {
                name: #name,
                description: #description,
                alone: <#ty as #krate::__private::Argument>::describe_alone,
            }
        });
    }
    Some(quote!(&[#(#properties),*]))
}

/// What the model calls each argument, in the order of the signature.
pub(crate) fn names(tool: &Tool<'_>) -> Vec<String> {
    let name = |parameter: &Parameter| {
        let Origin::Model(argument) = &parameter.origin else { return None };
        argument.renamed().or_else(|| Some(parameter.name.as_ref()?.unraw().to_string()))
    };
    tool.parameters.iter().filter_map(name).collect()
}

/// The doc comment as the derive reads it, unless the argument has anything else to say.
fn plain_description(argument: &Argument) -> Option<String> {
    let lines = argument.attrs.iter().map(doc_line).collect::<Option<Vec<_>>>()?;
    let text = lines.join("\n").trim_ascii().to_owned();
    // The derive makes a heading the title.
    (!argument.is_secret && !text.starts_with('#')).then_some(text)
}

fn doc_line(attribute: &Attribute) -> Option<String> {
    let doc = attribute.meta.require_name_value().ok().filter(|meta| meta.path.is_ident("doc"))?;
    let Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) = &doc.value else { return None };
    let line = line.value();
    Some(line.strip_prefix(' ').unwrap_or(&line).to_owned())
}
