//! Tools in a strict crate that shadows the prelude.

use tokio::task::yield_now;

/// Repeat the text.
#[fc::tool(auth, crate = fc, rate_limit = "10/s", retry, timeout = "2s")]
pub async fn echo(context: &fc::Context, text: String) -> String {
    yield_now().await;
    format!("{text} {}", context.attempt())
}

#[cfg(feature = "pdf")]
type Pages = u8;

#[cfg(feature = "pdf")]
/// Print.
#[fc::tool(public, crate = fc)]
fn print_above(pages: Pages) -> Pages {
    pages
}

/// Print.
#[fc::tool(auth, crate = fc)]
#[cfg(feature = "pdf")]
fn print_below(pages: Pages) -> Pages {
    pages
}

/// Count.
#[fc::tool(auth, crate = fc)]
fn count(start: u8, #[cfg(feature = "pdf")] pages: Pages) -> u8 {
    #[cfg(feature = "pdf")]
    let start = start.saturating_add(pages);
    start
}

mod shadowed {
    #![allow(dead_code)]

    struct Result;
    struct Box;
    struct String;
    struct Vec;
    struct Option;
    struct Ok;
    struct Err;
    struct Some;
    struct None;

    async fn allow(_: &fc::Caller, _: &str) -> core::result::Result<(), fc::ToolError> {
        super::yield_now().await;
        core::result::Result::Ok(())
    }

    /// Pay.
    #[fc::tool(
        auth(any("a", "b")),
        crate = fc,
        check = allow(caller, note),
        idempotency(key = (note, cents), per = caller),
        approval(when = cents > 10 && !tags.is_empty()),
        budget("100/day", cost = cents),
        concurrency = 2
    )]
    pub(super) async fn pay(
        caller: &fc::Caller,
        note: &str,
        tags: &[u8],
        cents: u32,
        context: u8,
        value: u8,
    ) -> u8 {
        super::yield_now().await;
        context.max(value)
    }

    /// An old way.
    #[deprecated]
    #[fc::tool(auth, crate = fc)]
    pub(crate) fn old() {}
}
