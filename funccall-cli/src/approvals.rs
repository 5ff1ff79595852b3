//! The commands on requests for approval. The doc comments here are the help text.

use std::time::SystemTime;

use clap::Subcommand;
use funccall_core::{
    ApprovalQuery, ApprovalRequest, ApprovalStatus, BoxError, Job, Registry, Toolbox,
};
use serde_json::{Value, json};

use super::arguments::Who;
use super::terminal::{note, print, table};

#[derive(Subcommand)]
pub(super) enum ApprovalCommand {
    /// Show the waiting requests that the caller may decide
    Approvals {
        /// Only this tool's
        #[arg(long, value_name = "NAME")]
        tool: Option<String>,
        /// Only those that this caller made
        #[arg(long, value_name = "ID")]
        caller: Option<String>,
        /// The size of a page, up to 1000
        #[arg(long, default_value_t = 50)]
        limit: usize,
        /// Where the last page ended
        #[arg(long)]
        cursor: Option<String>,
        #[command(flatten)]
        who: Who,
    },
    /// Show what has become of a request
    Approval {
        /// The request's id
        request: String,
        #[command(flatten)]
        who: Who,
    },
    /// Approve a request
    Approve {
        /// The request's id
        request: String,
        /// New values for its editable parameters, as a JSON object
        #[arg(long = "with", value_name = "CHANGES")]
        changes: Option<String>,
        #[command(flatten)]
        who: Who,
    },
    /// Reject a request
    Reject {
        /// The request's id
        request: String,
        /// Why; the model reads it
        reason: String,
        #[command(flatten)]
        who: Who,
    },
    /// Take back one of the caller's own requests
    Withdraw {
        /// The request's id
        request: String,
        #[command(flatten)]
        who: Who,
    },
}

impl ApprovalCommand {
    pub(super) fn who(&self) -> &Who {
        match self {
            Self::Approvals { who, .. }
            | Self::Approval { who, .. }
            | Self::Approve { who, .. }
            | Self::Reject { who, .. }
            | Self::Withdraw { who, .. } => who,
        }
    }

    pub(super) async fn run(
        &self,
        registry: &Registry,
        toolbox: &Toolbox,
        as_json: bool,
    ) -> Result<(), BoxError> {
        if !toolbox.caller().is_signed_in() {
            return Err(
                "say who you are, with `--as ID`, and any `--tenant` and `--permission`".into()
            );
        }
        let done = |request: &str, what: &str| match as_json {
            true => print(&json!({"id": request, "state": what}).to_string()),
            false => print(&format!("The request is {what}.")),
        };
        match self {
            Self::Approvals { tool, caller, limit, cursor, .. } => {
                let mut query = ApprovalQuery::new().with_limit(*limit);
                query = tool.iter().fold(query, ApprovalQuery::with_tool);
                query = caller.iter().fold(query, ApprovalQuery::with_caller);
                query = cursor.iter().fold(query, ApprovalQuery::with_cursor);
                list(registry, toolbox, &query, as_json).await
            }
            Self::Approval { request, .. } => match toolbox.approval_status(request).await? {
                Some(status) => show(registry, &status, as_json),
                None => {
                    Err("no such request: it may have expired, or been used or withdrawn".into())
                }
            },
            Self::Approve { request, changes, .. } => {
                let request = &request_id(toolbox, request).await?;
                match changes {
                    Some(changes) => toolbox.approve_with(request, changes).await?,
                    None => toolbox.approve(request).await?,
                }
                done(request, "approved")
            }
            Self::Reject { request, reason, .. } => {
                let request = &request_id(toolbox, request).await?;
                toolbox.reject(request, reason).await?;
                done(request, "rejected")
            }
            Self::Withdraw { request, .. } => {
                toolbox.withdraw(request).await?;
                done(request, "withdrawn")
            }
        }
    }
}

/// A held call's answer names its job, so that is the id which its caller has at hand.
async fn request_id(toolbox: &Toolbox, id: &str) -> Result<String, BoxError> {
    if !id.starts_with("job_") {
        return Ok(id.into());
    }
    let job = toolbox.job(id).await?;
    let request = job.as_ref().and_then(Job::request_id);
    Ok(request.ok_or("that is no held job of yours: `approvals` lists the ids to decide")?.into())
}

async fn list(
    registry: &Registry,
    toolbox: &Toolbox,
    query: &ApprovalQuery,
    as_json: bool,
) -> Result<(), BoxError> {
    let page = toolbox.approvals_page(query).await?;
    if as_json {
        let requests: Value =
            page.items().iter().map(|request| to_json(registry, request)).collect();
        return print(&format!("{:#}", json!({"requests": requests, "next": page.next()})));
    }
    if page.items().is_empty() {
        return print("No request waits for this caller's decision.");
    }
    let row = |request: &ApprovalRequest| {
        [
            request.id().into(),
            request.caller().into(),
            request.tool().into(),
            format!("{} min", seconds_left(request).div_ceil(60)),
            request.editable().collect::<Vec<_>>().join(", "),
            arguments_and_hold(registry, request),
        ]
    };
    let head = ["ID", "CALLER", "TOOL", "EXPIRES IN", "EDITABLE", "ARGUMENTS"];
    print(&table(head, page.items().iter().map(row)))?;
    if let Some(cursor) = page.next() {
        note(&format!("There are more: add `--cursor {cursor}`."));
    }
    Ok(())
}

fn show(registry: &Registry, status: &ApprovalStatus, as_json: bool) -> Result<(), BoxError> {
    let request = status.request();
    let edited = status.edited_arguments().map(|edited| registry.redact(edited));
    if as_json {
        let mut all = to_json(registry, request);
        all["state"] = status.state().as_str().into();
        all["decided_by"] = status.decided_by().into();
        all["reason"] = status.reason().into();
        all["edited_arguments"] = edited.into();
        return print(&format!("{all:#}"));
    }
    let arguments = arguments_and_hold(registry, request);
    let facts = [
        ("caller", Some(request.caller())),
        ("tool", Some(request.tool())),
        ("arguments", Some(arguments.as_str())),
        ("decided by", status.decided_by()),
        ("reason", status.reason()),
        ("changed to", edited.as_deref()),
    ];
    let rows = facts.into_iter().filter_map(|(name, value)| Some([name.into(), value?.into()]));
    print(&table(["state", status.state().as_str()], rows))
}

/// The arguments stay text, so that no number in them is rounded.
fn to_json(registry: &Registry, request: &ApprovalRequest) -> Value {
    json!({
        "id": request.id(),
        "tool": request.tool(),
        "caller": request.caller(),
        "tenant": request.tenant(),
        "arguments": registry.redact(request.arguments()),
        "editable": request.editable().collect::<Vec<_>>(),
        "descriptions": request.descriptions().collect::<Vec<_>>(),
        "hold": request.hold().map(ToString::to_string),
        "expires_in_seconds": seconds_left(request),
    })
}

fn arguments_and_hold(registry: &Registry, request: &ApprovalRequest) -> String {
    let mut arguments = registry.redact(request.arguments());
    for (parameter, text) in request.descriptions() {
        arguments += &format!("  ({parameter}: {text})");
    }
    match request.hold() {
        Some(hold) => format!("{arguments}  ({hold})"),
        None => arguments,
    }
}

fn seconds_left(request: &ApprovalRequest) -> u64 {
    request.expires_at().duration_since(SystemTime::now()).unwrap_or_default().as_secs()
}
