//! `concurrency = 4` and `concurrency(4, queue = 8)`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::ParseStream;
use syn::{Result, token};

use super::literals::{self, optional};
use super::syntax::Settings;
use super::{Keyword, Options, Tool, ToolOption, Word};

pub(super) const KEYWORD: Keyword = Keyword::once("concurrency", parse);

#[derive(Clone)]
pub(crate) struct Concurrency {
    /// How many calls run at once.
    running: u32,
    /// How many more may wait for a turn.
    queue: Option<u32>,
}

fn parse(options: &mut Options, word: &Word, input: ParseStream<'_>) -> Result<()> {
    let running;
    let mut queue = None;
    if input.peek(token::Paren) {
        let mut settings = Settings::open(word, &["queue"], input)?;
        running = literals::count(settings.value(), 1)?;
        while settings.next_key()?.is_some() {
            queue = Some(literals::count(settings.value(), 0)?);
        }
    } else {
        word.expect_equals("4", input)?;
        running = literals::count(input, 1)?;
    }
    options.concurrency = Some(Concurrency { running, queue });
    Ok(())
}

impl ToolOption for Concurrency {
    fn spec_calls(&self, _: &Tool<'_>) -> Vec<TokenStream> {
        let running = self.running;
        let queue = optional(self.queue);
        vec![quote!(concurrency(#running, #queue))]
    }
}
