//! `#[toolset]`: expands each `#[tool]` method of an impl, and leaves the rest as it is.
//!
//! A mistake costs only the method that has it. That method stays as it was written, so the editor
//! still knows it, and its callers get no errors of their own.

mod block;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Error, Result};

use self::block::{Block, Item, Method};
use crate::expand::{self, Expansion};
use crate::options::Options;
use crate::owner::Owner;
use crate::{signature, source};

/// What the methods share.
struct Group {
    owner: Owner,
    options: Options,
}

pub(crate) fn expand(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let options = Options::of_group(attribute);
    let crate_path = options.as_ref().ok().map(|options| &options.crate_path);
    let Ok(block) = Block::read(item.clone(), crate_path) else {
        let error = Error::new(Span::call_site(), "`#[toolset]` goes on an `impl` block");
        return [item, error.into_compile_error()].into_iter().collect();
    };
    let group = read_group(&block, options);

    let mut inside = TokenStream::new();
    let mut outside = keep_import_used(&block);
    for item in &block.items {
        let Expansion { in_place, beside } = match (item, &group) {
            (Item::Other(tokens), _) => Expansion { in_place: tokens.clone(), beside: quote!() },
            (Item::Tool(method), Ok(group)) => expand_method(method, group),
            (Item::Tool(method), Err(_)) => {
                Expansion { in_place: method.as_plain(), beside: quote!() }
            }
        };
        inside.extend(in_place);
        outside.extend(beside);
    }
    outside
        .extend(group.as_ref().map(|group| unlabelled_methods(&block, group)).unwrap_or_default());
    outside.extend(group.err().map(Error::into_compile_error));
    let block = block.around(inside);
    quote!(#block #outside)
}

fn read_group(block: &Block, options: Result<Options>) -> Result<Group> {
    let refuse = |message| Err(Error::new(Span::call_site(), message));
    if block.methods().any(was_boxed_by_async_trait) {
        return refuse(
            "move `#[toolset]` above `#[async_trait]`, so that it sees the methods as you wrote them",
        );
    }
    let group = Group { options: options?, owner: Owner::of(&block.header)? };
    if block.methods().next().is_none() {
        return refuse(
            "this toolset has no tools: put `#[tool]` on each method that a model may call",
        );
    }
    Ok(group)
}

/// Once one method has `flow`, an error at each that lacks it. `build()` does the same for the
/// tools that no one macro sees together, and for methods that a `cfg` may leave out.
fn unlabelled_methods(block: &Block, group: &Group) -> TokenStream {
    // Most toolsets have no `flow`, and need not have their options read again.
    let says_flow = |own: TokenStream| source::idents(own).iter().any(|word| word == "flow");
    if !block.methods().any(|method| method.options().is_ok_and(says_flow)) {
        return quote!();
    }
    let (mut has_a_label, mut errors) = (false, TokenStream::new());
    for method in block.methods().filter(|method| method.mark.condition.is_none()) {
        let options = method.options().and_then(|own| group.options.for_method(own));
        let (Ok(options), Ok(function)) = (options, &method.function) else { continue };
        if function.attrs.iter().any(|attribute| signature::is_any_of(attribute, &["cfg"])) {
            continue;
        }
        if options.flow.is_some() {
            has_a_label = true;
        } else {
            let message = "another method here has `flow`, so this one needs it too: add `flow(result = …, sink = …)`";
            errors.extend(Error::new(function.sig.ident.span(), message).into_compile_error());
        }
    }
    if has_a_label { errors } else { quote!() }
}

/// That macro gives each method that it rewrites a lifetime of its own name.
fn was_boxed_by_async_trait(method: &Method) -> bool {
    method.function.as_ref().is_ok_and(|function| {
        function.sig.generics.lifetimes().any(|given| given.lifetime.ident == "async_trait")
    })
}

fn expand_method(method: &Method, group: &Group) -> Expansion {
    let mut function = match &method.function {
        Ok(function) => function.clone(),
        Err(error) => {
            return Expansion { in_place: method.as_plain(), beside: error.to_compile_error() };
        }
    };
    let condition = method.mark.condition.as_ref();
    function.attrs.extend(condition.map(|holds| syn::parse_quote!(#[cfg(#holds)])));
    let options = method.options().and_then(|own| group.options.for_method(own));
    let mut expansion =
        expand::tool(&mut function, options, Some(&group.owner)).unwrap_or_else(|error| {
            let Expansion { in_place, beside } = expand::fallback(&function, error);
            // A method that is configured out has no mistakes, as a fn has none.
            let cfgs = function.attrs.iter().filter(|a| signature::is_any_of(a, &["cfg"]));
            Expansion { in_place, beside: quote!(#(#cfgs)* const _: () = { #beside };) }
        });
    if let Some(holds) = condition {
        let plain = method.as_plain();
        expansion.in_place.extend(quote!(#[cfg(not(#holds))] #plain));
    }
    expansion
}

/// The methods' `#[tool]` is taken off here, which would leave `use funccall::tool` unused. This
/// imports every `tool` in scope. The module is there so that it also compiles with no such import.
fn keep_import_used(block: &Block) -> TokenStream {
    let Some(tool) = block.methods().find_map(|method| method.mark.path.get_ident()) else {
        return quote!();
    };
    quote! {
        #[allow(unused_imports, clippy::all, clippy::pedantic)]
        const _: () = {
            mod #tool {}
            use #tool as _;
        };
    }
}
