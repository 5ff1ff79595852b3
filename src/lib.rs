#![doc = concat!(include_str!("links.md"), "\n", include_str!("../README.md"))]

#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "console")]
pub mod console;
// `tests/manual.rs` compiles its examples.
#[cfg(all(doc, not(doctest)))]
pub mod guide;
#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "redis")]
pub mod redis;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;
#[cfg(feature = "sqlite")]
pub mod sqlite;
pub mod testing;

pub use funccall_core::*;
/// See [the manual](guide::attribute) for every option.
///
/// ```
/// /// Refund part or all of an order.
/// #[funccall::tool(auth, rate_limit = "10/s", retry, timeout = "2s")]
/// async fn refund(order_id: String, amount_cents: u64) -> String {
///     format!("Refunded {amount_cents} cents of {order_id}.")
/// }
/// ```
///
pub use funccall_macros::tool;
/// See [the manual](guide::attribute#methods) for what a group may state.
///
/// ```
/// struct Orders;
///
/// #[funccall::toolset(prefix = "orders", auth = "orders:{name}", timeout = "2s")]
/// impl Orders {
///     /// Refund part or all of an order.
///     #[tool(rate_limit = "10/s")]
///     async fn refund(&self, order_id: String, cents: u64) -> String {
///         format!("Refunded {cents} cents of {order_id}.")
///     }
/// }
/// ```
///
pub use funccall_macros::toolset;
