#![doc = concat!(include_str!("links.md"), "\n", include_str!("../README.md"))]

// `tests/manual.rs` compiles its examples.
#[cfg(all(doc, not(doctest)))]
pub mod guide;

#[cfg(feature = "cli")]
#[doc(inline)]
pub use funccall_cli as cli;
#[cfg(feature = "console")]
#[doc(inline)]
pub use funccall_console as console;
pub use funccall_core::*;
#[cfg(feature = "files")]
#[doc(inline)]
pub use funccall_files as files;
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
/// # The fn
///
/// It cannot be generic, or return `impl Trait`. It must be async to have a `timeout`. An injected
/// parameter is recognized by the last segment of its type's path. In a `public` tool,
/// `Option<&Caller>` is `None` when nobody is signed in.
///
/// The manifest shows `direct`, and reports a tool that gains it as allowing more.
///
/// # Arithmetic
///
/// In `key`, `when` and `cost`, integer operators, `pow`, `sum` and `as` are checked for overflow.
/// What cannot be checked, such as `wrapping_mul`, does not compile. The arithmetic inside a fn
/// that you call there is not checked.
///
/// # Where serde and the schema differ
///
/// | Type | What happens |
/// |---|---|
/// | An untagged enum whose earlier variant would take a later one's value and drop a key | `build()` fails. Add `deny_unknown_fields`. |
/// | An untagged enum with two variants that recurse through one field | `build()` fails, because serde would take exponential time. Add a tag. |
/// | `#[serde(flatten)]` on an `Option` field | The model must send all of its required fields, or none of its fields. Checking that rereads the arguments, and a call that needs over 16 MiB of rereading is refused. |
/// | `#[serde(flatten)]` on an `Option` parameter | It does not compile. |
/// | `#[serde(alias = "…")]` | The alias is not in the schema, so it is an unknown key. |
/// | Integer map keys or `i128`, under `flatten` or an internal tag | Serde cannot read them, so every such call is refused. |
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
/// A method without `#[tool]` is left as it is. `key`, `when` and `cost` may read `self`. A method
/// cannot take `self` by value, and a fn with no `self` needs no state. If the registry has both
/// `Self` and `Arc<Self>`, `Self` is used.
///
/// In a group, a bare `auth` needs the tool's whole name, prefix included. A group's `timeout`
/// needs every tool to be async. A group may also state `crate = path`. A tool with no access of
/// its own or of its group does not compile. To move a tool into a group and keep its records, give
/// it its old `name`.
///
/// # Kinds of impl
///
/// | Impl | What to know |
/// |---|---|
/// | `impl Orders`, `impl Orders<Postgres>` | A type may have several toolsets. A generic `impl<Db>` cannot be one. |
/// | `impl dyn Mail` | The state is an `Arc<dyn Mail>`, so write `.state(Arc::new(smtp) as Arc<dyn Mail>)`. The trait needs `Send + Sync`. |
/// | `impl Mail for Smtp` | Any code can call a trait's method, so each tool must say `direct`. `#[toolset]` goes above `#[async_trait]`. |
///
/// `#[cfg(…)]` works on a method, and `#[cfg_attr(feature = "llm", tool(…))]` makes it a tool only
/// under that feature.
///
pub use funccall_macros::toolset;
#[cfg(feature = "mcp")]
#[doc(inline)]
pub use funccall_mcp as mcp;
#[cfg(feature = "openapi")]
#[doc(inline)]
pub use funccall_openapi as openapi;
#[cfg(feature = "redis")]
#[doc(inline)]
pub use funccall_redis as redis;
#[cfg(feature = "postgres")]
#[doc(inline)]
pub use funccall_sql::postgres;
#[cfg(feature = "sqlite")]
#[doc(inline)]
pub use funccall_sql::sqlite;
#[cfg(feature = "web")]
#[doc(inline)]
pub use funccall_web as web;
