//! A web console for the people on call: approvals, jobs, unknown outcomes, tools and activity.
//!
//! Start at [`Console`], or at the manual's `funccall::guide::console`.

// A request goes from `service` (who sent it) through `route` (what it asks for) to one of
// `screens`, which asks the registry and writes its page from the parts in `view`.
mod body;
mod cookie;
mod fields;
mod link;
mod origin;
mod response;
mod route;
mod screens;
mod service;
mod sign_in;
mod view;
mod visit;
mod wrong_tries;

pub use self::body::ConsoleBody;
pub use self::service::Console;
