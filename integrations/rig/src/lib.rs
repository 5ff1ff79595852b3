//! Gives a [rig](https://docs.rs/rig) agent one caller's [`Toolbox`], with its guards.
//!
//! ```
//! use funccall::{BoxError, Toolbox};
//! use funccall_rig::RigTools;
//! use rig_agent::AgentBuilder;
//!
//! async fn ask(agent: AgentBuilder, toolbox: &Toolbox) -> Result<String, BoxError> {
//!     let tools = RigTools::new(toolbox).await?;
//!     let agent = tools.add_to(agent).build();
//!     Ok(agent.prompt("Where is my order?").max_turns(8).await?.output())
//! }
//! ```
//!
//! The manual's page on rig, `funccall::guide::rig`, covers approvals and the few places where rig
//! behaves differently from [`Toolbox::respond`].

mod batch;
mod convert;
mod hook;
mod session;

use std::fmt;
use std::sync::Arc;

use funccall::{ApprovalRequest, BoxError, Call, Toolbox};
use rig_agent::AgentBuilder;
use rig_agent::agent::WithBuilderTools;
use rig_core::message::Message;

use crate::hook::Hook;
use crate::session::Session;

/// One caller's tools, ready for a rig agent. Make one for each request, as you do a toolbox.
/// Clones share the calls that wait for approval.
#[derive(Clone)]
pub struct RigTools(Arc<Session>);

impl RigTools {
    /// Lists the tools that the toolbox's caller may use.
    ///
    /// # Errors
    /// If the policy is unavailable, or a tool's schema cannot be exported.
    pub async fn new(toolbox: &Toolbox) -> Result<Self, BoxError> {
        Ok(Self(Arc::new(Session::new(toolbox).await?)))
    }

    /// Adds the tools to an agent, with the hook that runs them. Add the agent's own tools and
    /// hooks afterwards, so that its hooks see the results.
    pub fn add_to(&self, agent: AgentBuilder) -> AgentBuilder<WithBuilderTools> {
        let tools = self.0.offered.iter().map(convert::stand_in).collect();
        agent.dynamic_tools(tools).add_hook(Hook(self.0.clone()))
    }

    /// The calls that were held for approval since you last asked.
    pub fn take_pending(&self) -> Vec<ApprovalRequest> {
        self.0.take_pending()
    }

    /// Sends a call again, once a person has approved it. Add the two messages to the history: the
    /// call under a new id, and its result.
    ///
    /// # Errors
    /// If the call is past the limit on a reply's size.
    pub async fn resume(&self, call: &Call) -> Result<[Message; 2], BoxError> {
        convert::exchange(&self.0.resume(call).await?)
    }
}

impl fmt::Debug for RigTools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RigTools").field(&self.0.toolbox).finish()
    }
}
