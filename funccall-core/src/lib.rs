//! The run-time half of `funccall`. Depend on that crate, which re-exports all of this one.
//!
//! A call flows one way: format, toolbox, chain, tool, format. A guard knows no provider, and a
//! format knows no guard.

mod arguments;
pub mod audit;
mod backends;
mod call;
mod chain;
mod controls;
mod format;
mod guards;
mod jobs;
mod json;
mod manifest;
mod observe;
mod registry;
mod schema;
mod search;
pub mod store;
pub mod testing;
mod tool;
mod toolbox;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

pub use arguments::secret::Secret;
pub use call::Call;
pub use call::caller::Caller;
pub use call::content::{Content, Part};
pub use call::context::{Context, Progress};
pub use call::error::code::{ErrorCode, Guard};
pub use call::error::{BoxError, ToolError};
pub use call::output::Output;
pub use controls::plans::Plan;
pub use controls::switches::{Disabled, Switch};
pub use controls::{CallHistory, Controls, Power, ResultPreview, ToolStatus};
pub use format::{
    Answer, ExportError, Format, JsonExport, ParseFormatError, ReplyError, ReplyErrorKind, Stop,
};
pub use guards::approval::Approval;
pub use guards::approval::query::ApprovalQuery;
pub use guards::approval::request::ApprovalRequest;
pub use guards::approval::status::{ApprovalState, ApprovalStatus};
pub use guards::auth::access::Access;
pub use guards::auth::policy::{Need, Policy, Subject};
pub use guards::breaker::{Breaker, BreakerStatus};
pub use guards::budget::Budget;
pub use guards::cache::Cache;
pub use guards::flow::conversation::Flow;
pub use guards::flow::hold::Hold;
pub use guards::flow::{Sink, Trust};
pub use guards::idempotency::{Idempotency, UnknownOutcome};
pub use guards::middleware::{Next, Request};
pub use guards::objects::authorized::{Action, Authorized, Resource};
pub use guards::per::Per;
pub use guards::rate_limit::rate::RateLimit;
pub use guards::retry::Retry;
pub use guards::sentences::Explanation;
pub use jobs::{Job, JobQuery, JobState, Worker};
pub use manifest::{Manifest, ManifestMismatch};
pub use registry::{BuildError, Changes, Registry, RegistryBuilder};
pub use search::{Ranker, Search};
pub use store::page::Page;
pub use tool::dynamic::{DynamicTool, DynamicToolBuilder, NeedsAccess};
pub use tool::info::ToolInfo;
pub use tool::inject::{Extension, State};
pub use tool::select::Tools;
pub use toolbox::{ReplyStream, ToolIter, ToolList, Toolbox, Turn};
