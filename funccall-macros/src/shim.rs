//! Writes the struct of a tool's arguments, and the typed glue between it and the chain.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ReturnType;
use syn::spanned::Spanned;

use crate::options::{Fact, Options};
use crate::signature::{Argument, Function, Origin, Parameter};
use crate::source::at;
use crate::{reader, source};

struct Shim<'a> {
    private: TokenStream,
    krate: &'a TokenStream,
    parameters: &'a [Parameter],
    /// Hygienic, so that no parameter's name can hide it.
    context: Ident,
}

/// Every identifier in `key`, `when` and `cost`.
pub(crate) fn weighed_names(options: &Options) -> Vec<Ident> {
    let facts = options.each().flat_map(|option| option.facts());
    facts.flat_map(|fact| source::names(fact.expression.to_token_stream())).collect()
}

pub(crate) fn arguments(
    krate: &TokenStream,
    options: &Options,
    function: &Function,
    parameters: &[Parameter],
) -> TokenStream {
    let shim = Shim {
        private: quote!(#krate::__private),
        krate,
        parameters,
        context: Ident::new("context", Span::mixed_site()),
    };
    let private = &shim.private;
    let path = |name: &str| format!("{}::__private::{name}", source::spell(krate));
    let (serde, schemars) = (path("serde"), path("schemars"));
    let fields = shim.each_argument(|name, argument| {
        let (attrs, ty) = (&argument.attrs, &argument.owned);
        let secret = argument.is_secret.then(|| quote!(#[schemars(extend("writeOnly" = true))]));
        quote!(#(#attrs)* #secret #name: #ty,)
    });
    let (check, weigh, run) = (shim.check(options), shim.weigh(options), shim.run(function));
    let assertions = parameters.iter().filter_map(|parameter| {
        let Origin::Model(Argument { owned, attrs, .. }) = &parameter.origin else { return None };
        // `with` and `skip` let any type through.
        let words = source::idents(quote!(#(#attrs)*));
        let is_custom = words
            .iter()
            .map(Ident::to_string)
            .any(|word| word.ends_with("with") || word.starts_with("skip"));
        let cfgs = &parameter.cfgs;
        (!is_custom).then(|| quote!(#(#cfgs)* #private::assert_argument::<#owned>();))
    });
    let deserialize =
        reader::plain_names(parameters).is_none().then(|| quote!(#private::serde::Deserialize,));
    quote! {
        #(#assertions)*
        #[derive(#deserialize #private::schemars::JsonSchema)]
        #[serde(crate = #serde)]
        #[schemars(crate = #schemars)]
        #[allow(non_snake_case, deprecated, clippy::all, clippy::pedantic)]
        struct __FunccallArguments { #fields }

        #[allow(non_snake_case, deprecated, unused_variables, clippy::all, clippy::pedantic, clippy::nursery)]
        impl #private::Arguments for __FunccallArguments { #check #weigh #run }
    }
}

impl Shim<'_> {
    fn each_argument(&self, write: impl Fn(&Ident, &Argument) -> TokenStream) -> TokenStream {
        let written =
            self.parameters.iter().filter_map(|Parameter { origin, name, cfgs, .. }| {
                let Origin::Model(argument) = origin else { return None };
                let code = write(name.as_ref()?, argument);
                Some(quote!(#(#cfgs)* #code))
            });
        written.collect()
    }

    /// The value of a parameter that comes from the app.
    fn injected(&self, parameter: &Parameter) -> Option<TokenStream> {
        let Self { private, context, .. } = self;
        Some(match &parameter.origin {
            Origin::Caller => quote!(#context.caller()),
            Origin::OptionalCaller => quote!(#private::signed_in(#context)),
            Origin::Context => quote!(#context),
            Origin::State(state) => {
                Some(&state.inner).map(|ty| quote!(#private::state::<#ty>(#context)?))?
            }
            Origin::Extension(extension) => {
                Some(&extension.inner).map(|ty| quote!(#private::extension::<#ty>(#context)?))?
            }
            Origin::Model(_) => return None,
        })
    }

    /// The same, as the parameter's name stands for it: `shop` in `State(shop)`.
    fn bound(&self, parameter: &Parameter) -> Option<TokenStream> {
        let value = self.injected(parameter)?;
        let is_unpacked =
            matches!(&parameter.origin, Origin::State(w) | Origin::Extension(w) if w.is_unpacked);
        Some(if is_unpacked { quote!(#value.0) } else { value })
    }

    fn check(&self, options: &Options) -> Option<TokenStream> {
        options.checks.first()?;
        let Self { private, krate, context, .. } = self;
        let calls = options.checks.iter().map(|check| {
            let references = check.parameters.iter().filter_map(|name| {
                let parameter = self
                    .parameters
                    .iter()
                    .find(|parameter| parameter.name.as_ref() == Some(name))?;
                let value = self.bound(parameter).unwrap_or_else(|| quote!(self.#name));
                let value = match parameter.origin {
                    Origin::Caller | Origin::OptionalCaller | Origin::Context => value,
                    Origin::Model(_) => quote!(&#value),
                    // The tuple keeps the check's parameter type from being pushed into a `?`.
                    Origin::State(_) | Origin::Extension(_) => quote!(&(#value,).0),
                };
                Some(located(value, name.span()))
            });
            let function = &check.function;
            quote_spanned! {at(function)=>
                #private::passed(#function(#(#references),*).await)?;
            }
        });
        Some(quote! {
            fn check<'a>(&'a self, #context: &'a #krate::Context) -> ::core::option::Option<#private::Work<'a, ()>> {
                ::core::option::Option::Some(::std::boxed::Box::pin(async move {
                    #(#calls)*
                    ::core::result::Result::Ok(())
                }))
            }
        })
    }

    fn weigh(&self, options: &Options) -> TokenStream {
        let Self { private, krate, context, .. } = self;
        let facts = Ident::new("facts", Span::mixed_site());
        let steps: Vec<_> = options
            .each()
            .flat_map(|option| option.facts())
            .map(|Fact { expression, report }| quote_spanned!(at(expression)=> #facts.#report;))
            .collect();

        let body = if steps.is_empty() {
            quote!(::core::result::Result::Ok(self))
        } else {
            let (mentioned, fields) =
                (weighed_names(options), self.each_argument(|name, _| quote!(#name,)));
            let bindings = self.parameters.iter().filter_map(|parameter| {
                let (name, cfgs) = (
                    parameter.name.as_ref().filter(|name| mentioned.contains(name))?,
                    &parameter.cfgs,
                );
                let is_lent =
                    matches!(&parameter.origin, Origin::Model(argument) if argument.is_lent);
                let value = self.bound(parameter).or_else(|| is_lent.then(|| quote!(&*#name)))?;
                Some(quote!(#(#cfgs)* let #name = #value;))
            });
            // Putting the struct together again is what refuses an expression that moves from it.
            quote! {
                let Self { #fields } = *self;
                { #(#bindings)* #(#steps)* }
                ::core::result::Result::Ok(::std::boxed::Box::new(Self { #fields }))
            }
        };
        quote! {
            fn weigh(self: ::std::boxed::Box<Self>, #context: &#krate::Context, #facts: &mut #private::Facts)
                -> ::core::result::Result<#private::Parsed, #krate::ToolError> { #body }
        }
    }

    fn run(&self, function: &Function) -> TokenStream {
        let Self { private, krate, context, .. } = self;
        let values = self.parameters.iter().map(|parameter| {
            let (name, cfgs) = (&parameter.name, &parameter.cfgs);
            let lend = matches!(&parameter.origin, Origin::Model(argument) if argument.is_lent)
                .then(|| quote!(&));
            let value = self.injected(parameter).map_or_else(
                || quote!(#lend self.#name),
                |value| located(value, parameter.ty.span()),
            );
            quote!(#(#cfgs)* #value)
        });
        let (name, wait) = (&function.sig.ident, function.sig.asyncness.map(|_| quote!(.await)));
        let value = Ident::new("value", Span::mixed_site());
        let returned = match &function.sig.output {
            ReturnType::Type(_, ty) => at(ty),
            ReturnType::Default => at(name),
        };
        let convert = quote! {
            match (&#private::Type::of(&#value)).funccall_split(#value) {
                ::core::result::Result::Ok(#value) => #private::IntoOutput::into_output(#value),
                ::core::result::Result::Err(#value) => {
                    ::core::result::Result::Err((&&#private::Type::of(&#value)).funccall_error(#value))
                }
            }
        };
        let convert = located(convert, returned);
        let work = quote_spanned! {at(name)=>
            ::std::boxed::Box::pin(async move {
                let #value = #name(#(#values),*)#wait;
                #convert
            })
        };
        quote! {
            fn run(self: ::std::boxed::Box<Self>, #context: &#krate::Context) -> #private::Work<'_, #krate::Output> {
                #[allow(unused_imports)]
                use #private::{Converts as _, Fallible as _, Opaque as _, Plain as _, Wraps as _};
                #work
            }
        }
    }
}

/// Makes errors in `code` point at `place`, without changing what its names mean.
fn located(code: TokenStream, place: Span) -> TokenStream {
    let moved = code.into_iter().map(|mut token| {
        if let proc_macro2::TokenTree::Group(group) = &token {
            let span = group.span();
            token =
                proc_macro2::Group::new(group.delimiter(), located(group.stream(), place)).into();
            token.set_span(span);
        }
        token.set_span(token.span().located_at(place));
        token
    });
    moved.map(ToTokens::into_token_stream).collect()
}
