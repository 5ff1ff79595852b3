//! The run-time half of `funccall`. Depend on that crate, which re-exports all of this one.
//!
//! A call flows one way: format, toolbox, chain, tool, format. A guard knows no provider, and a
//! format knows no guard.

mod access;
mod approval_request;
mod approval_status;
mod arguments;
pub mod audit;
mod backends;
mod call;
mod caller;
mod chain;
mod contain;
mod content;
mod context;
mod controls;
mod conversation;
mod digest;
mod duration;
mod error;
mod error_code;
mod format;
mod guards;
mod handler;
mod hold;
mod info;
mod inject;
mod macros;
mod manifest;
mod names;
mod observe;
mod output;
mod page;
mod per;
mod permissions;
mod plan;
mod policy;
mod rate;
mod registry;
mod schema;
mod search;
mod secret;
mod sensitive_keys;
mod settings;
pub mod store;
mod switch;
mod text;
mod timestamp;
mod tool;
mod toolbox;
mod version;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

pub use access::Access;
pub use approval_request::ApprovalRequest;
pub use approval_status::{ApprovalState, ApprovalStatus};
pub use call::Call;
pub use caller::Caller;
pub use content::{Content, Part};
pub use context::{Context, Progress};
pub use controls::{Controls, Power, ToolStatus};
pub use conversation::Flow;
pub use error::{BoxError, ToolError};
pub use error_code::{ErrorCode, Guard};
pub use format::{
    Answer, ExportError, Format, JsonExport, ParseFormatError, ReplyError, ReplyErrorKind, Stop,
};
pub use guards::approval::Approval;
pub use guards::breaker::{Breaker, BreakerStatus};
pub use guards::budget::Budget;
pub use guards::cache::Cache;
pub use guards::flow::{Sink, Trust};
pub use guards::idempotency::{Idempotency, UnknownOutcome};
pub use guards::middleware::{Next, Request};
pub use guards::retry::Retry;
pub use hold::Hold;
pub use info::ToolInfo;
pub use inject::{Extension, State};
pub use manifest::{Manifest, ManifestMismatch};
pub use output::Output;
pub use page::Page;
pub use per::Per;
pub use plan::Plan;
pub use policy::{Need, Policy, Subject};
pub use rate::RateLimit;
pub use registry::{BuildError, Changes, Registry, RegistryBuilder};
pub use search::{Ranker, Search};
pub use secret::Secret;
pub use store::pending::ApprovalQuery;
pub use switch::{Disabled, Switch};
pub use tool::dynamic::{DynamicTool, DynamicToolBuilder, NeedsAccess};
pub use tool::select::Tools;
pub use toolbox::{ReplyStream, ToolIter, ToolList, Toolbox, Turn};
