//! The manual. These modules hold no code, and exist only in the documentation.
//!
//! Start with the [`tutorial`]. The crate's front page lists the guides and the reference.

/// The first definition of a link wins, so these replace the ones between files.
macro_rules! page {
    ($file:literal) => {
        concat!(include_str!("links.md"), "\n", include_str!(concat!("../docs/", $file)))
    };
}

#[doc = page!("access.md")]
pub mod access {}
#[doc = page!("approval.md")]
pub mod approval {}
#[doc = page!("architecture.md")]
pub mod architecture {}
#[doc = page!("arguments.md")]
pub mod arguments {}
#[doc = page!("attribute.md")]
pub mod attribute {}
#[doc = page!("audit.md")]
pub mod audit {}
#[doc = page!("chain.md")]
pub mod chain {}
#[cfg(any(not(doctest), feature = "cli"))]
#[doc = page!("cli.md")]
pub mod cli {}
#[cfg(any(not(doctest), feature = "console"))]
#[doc = page!("console.md")]
pub mod console {}
#[doc = page!("controls.md")]
pub mod controls {}
#[doc = page!("existing-service.md")]
pub mod existing_service {}
#[doc = page!("gateway.md")]
pub mod gateway {}
#[doc = page!("jobs.md")]
pub mod jobs {}
#[doc = page!("limits.md")]
pub mod limits {}
#[cfg(any(not(doctest), feature = "mcp"))]
#[doc = page!("mcp.md")]
pub mod mcp {}
#[cfg(any(not(doctest), all(feature = "files", feature = "web")))]
#[doc = page!("objects.md")]
pub mod objects {}
#[doc = page!("observability.md")]
pub mod observability {}
#[cfg(any(not(doctest), feature = "openapi"))]
#[doc = page!("openapi.md")]
pub mod openapi {}
#[doc = page!("performance.md")]
pub mod performance {}
#[cfg(any(not(doctest), feature = "sqlite"))]
#[doc = page!("production.md")]
pub mod production {}
#[doc = page!("providers.md")]
pub mod providers {}
#[doc = page!("search.md")]
pub mod search {}
#[doc = page!("side-effects.md")]
pub mod side_effects {}
#[cfg(any(not(doctest), feature = "mcp"))]
#[doc = page!("sign-in.md")]
pub mod sign_in {}
#[doc = page!("testing.md")]
pub mod testing {}
// `.ci/tutorial` runs the steps. The last one is a doctest, whose `reqwest` comes with `mcp`.
#[cfg(any(not(doctest), feature = "mcp"))]
#[doc = page!("tutorial.md")]
pub mod tutorial {}
#[cfg(any(not(doctest), feature = "mcp"))]
#[doc = page!("upstreams.md")]
pub mod upstreams {}

// funccall does not depend on these clients, so `integrations` compiles these pages' code.
#[cfg(not(doctest))]
#[doc = page!("async-openai.md")]
pub mod async_openai {}
#[cfg(not(doctest))]
#[doc = page!("genai.md")]
pub mod genai {}
#[cfg(not(doctest))]
#[doc = page!("rig.md")]
pub mod rig {}
#[doc = page!("untrusted-content.md")]
pub mod untrusted_content {}
