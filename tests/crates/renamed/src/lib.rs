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

/// A counter that is shared by every call.
#[derive(Clone, Debug)]
pub struct Meter(pub u8);

const READ: &str = "meter:{name}";

#[fc::toolset(crate = fc, prefix = "meter", auth = READ, check = self.is_on(), tags("meter"))]
impl Meter {
    const MOST: u8 = 9;

    /// Read the meter.
    #[fc::tool(approval(when = extra > self.0, by = READ), timeout = "1s")]
    pub async fn read(&self, #[schemars(range(max = Self::MOST))] extra: u8) -> u8 {
        yield_now().await;
        self.0 + extra
    }

    /// Print the reading.
    #[cfg_attr(feature = "pdf", tool(direct))]
    #[must_use]
    pub fn print(&self) -> u8 {
        self.0
    }

    fn is_on(&self) -> Result<(), fc::ToolError> {
        if self.0 > 0 { Ok(()) } else { Err(fc::ToolError::failed("The meter is off.")) }
    }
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

    #[fc::toolset(crate = fc, auth(signed_in), check = allow(caller, note))]
    impl super::Meter {
        /// Leave a note.
        #[tool(idempotency(key = (note, self.0), per = caller))]
        fn annotate(&self, caller: &fc::Caller, note: &str, this: u8) -> u8 {
            self.0 + this
        }
    }

    /// An old way.
    #[deprecated]
    #[fc::tool(auth, crate = fc)]
    pub(crate) fn old() {}
}
