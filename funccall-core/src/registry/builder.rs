use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::settings::Settings;
use super::stores::{self, WholeStore};
use super::{Registry, Shared, Table};
use crate::backends::Backends;
use crate::controls::plans::registry::StatedControls;
use crate::guards::flow::labels;
use crate::guards::middleware::{self, Layer};
use crate::guards::objects::uncovered;
use crate::observe::Observer;
use crate::tool::inject::TypeMap;
use crate::{DynamicTool, Next, Output, Policy, RateLimit, Request, ToolError, Tools};

/// Sets up a [`Registry`].
///
/// ```
/// let registry = funccall::Registry::builder()
///     .default_timeout(std::time::Duration::from_secs(30))
///     .default_rate_limit("60/min")
///     .redact_keys(["iban"])
///     .build()?;
/// # Ok::<(), funccall::BuildError>(())
/// ```
#[must_use]
pub struct RegistryBuilder {
    backends: Backends,
    states: TypeMap,
    middleware: Vec<Layer>,
    tools: Vec<Tools>,
    dynamic: Vec<DynamicTool>,
    pub(crate) controls: StatedControls,
    pub(super) store: Option<WholeStore>,
}

impl RegistryBuilder {
    pub(crate) fn new() -> Self {
        Self {
            backends: Backends::default(),
            states: TypeMap::default(),
            middleware: Vec::new(),
            tools: Vec::new(),
            dynamic: Vec::new(),
            controls: StatedControls::default(),
            store: None,
        }
    }

    /// Adds what [`tools!`](crate::tools) found. Repeatable.
    pub fn tools(mut self, tools: Tools) -> Self {
        self.tools.push(tools);
        self
    }

    /// Adds a run-time tool. Repeatable.
    pub fn tool(mut self, tool: DynamicTool) -> Self {
        self.dynamic.push(tool);
        self
    }

    /// Provides the value for [`State<T>`](crate::State) parameters. Repeatable: a second value of
    /// one type replaces the first, so give two databases a type each.
    pub fn state<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.insert(value);
        self
    }

    /// Decides access with `policy` in place of the caller's permissions.
    pub fn policy(self, policy: impl Policy) -> Self {
        self.with(|backends| backends.policy = Some(Box::new(policy)))
    }

    /// Adds middleware around every tool. The first one added is outermost. See [`Request`].
    pub fn middleware<F, Fut>(mut self, middleware: F) -> Self
    where
        F: Fn(Request, Next) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Output, ToolError>> + Send + 'static,
    {
        self.middleware.push(middleware::layer(middleware));
        self
    }

    /// Sets the timeout of tools that state none. The default is 5 minutes.
    pub fn default_timeout(self, timeout: Duration) -> Self {
        self.with(|backends| backends.settings.default_timeout = Some(timeout))
    }

    /// Sets the rate limit of tools that state none. Each tool still has its own buckets.
    pub fn default_rate_limit(self, limit: impl Into<RateLimit>) -> Self {
        self.with(|backends| backends.settings.default_rate_limit = Some(limit.into()))
    }

    /// Sets how often each caller may list or search tools, in each process. The default is 200 a
    /// second, after a burst of 2,000.
    pub fn listing_rate_limit(self, limit: impl Into<RateLimit>) -> Self {
        self.with(|backends| backends.settings.listing_rate = Settings::listing_rate(&limit.into()))
    }

    /// Adds key names whose values stay out of logs, errors, the audit trail and an approver's
    /// page. They match by whole word: `token` matches `accessToken`, and not `max_tokens`.
    pub fn redact_keys(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with(|backends| backends.settings.sensitive_keys.extend(names))
    }

    /// Forgets the key names so far, the built-in ones included. Secrets stay redacted.
    ///
    /// The built-in names are doubtful ones, which logs hide and an approver sees. A name is
    /// doubtful if it has one of these as a whole word: `password`, `passwd`, `passphrase`,
    /// `secret`, `token`, `api_key`, `apikey`, `access_key`, `private_key`, `authorization`,
    /// `cookie`, `credential`, `credentials`, `pin`, `cvv`, `cvc`, `card_number`, `ssn` or `phone`.
    /// So `page_token` is doubtful, and `max_tokens` is not.
    pub fn clear_redacted_keys(self) -> Self {
        self.with(|backends| backends.settings.sensitive_keys = Default::default())
    }

    /// Whether arguments that are nearly right are converted, at any depth, where they can mean
    /// only one thing. They are by default, and the call's span lists each conversion.
    ///
    /// Even with this off, `null` for an optional parameter is read as absent, since a provider's
    /// strict mode forces a model to send it.
    pub fn convert_arguments(self, convert: bool) -> Self {
        self.with(|backends| backends.settings.convert_arguments = convert)
    }

    /// Whether all the calls in a reply run at once, so that a write runs even if an earlier call
    /// fails. By default only consecutive `read_only` calls do.
    pub fn parallel_writes(self, parallel: bool) -> Self {
        self.with(|backends| backends.settings.parallel_writes = parallel)
    }

    /// Whether a write is refused once an earlier call in the same reply has failed or is held for
    /// approval. It is by default, unless [`parallel_writes`](Self::parallel_writes) is on. If both
    /// are on, this one wins, and each write waits for the calls before it.
    ///
    /// Reads still run, and each call still gets one result.
    pub fn stop_writes_after_error(self, stop: bool) -> Self {
        self.with(|shared| shared.settings.stop_writes_after_error = Some(stop))
    }

    /// Whether an OpenAI Chat stream may end with `[DONE]` and no `finish_reason`, as Snowflake's
    /// do. By default it is incomplete, because nothing says that a limit or a filter did not end
    /// it. Even with this on, a call with no arguments does not run.
    pub fn accept_missing_finish_reason(self, accept: bool) -> Self {
        self.with(|shared| shared.settings.accept_missing_finish_reason = accept)
    }

    /// The longest argument text. The default is 1 MiB.
    pub fn max_argument_bytes(self, bytes: usize) -> Self {
        self.with(|backends| backends.settings.max_argument_bytes = bytes)
    }

    /// The deepest nesting in arguments, up to 100. The default is 64.
    pub fn max_depth(self, depth: usize) -> Self {
        self.with(|backends| backends.settings.max_depth = depth)
    }

    /// The most calls in one reply. The default is 128.
    pub fn max_calls(self, calls: usize) -> Self {
        self.with(|backends| backends.settings.max_calls = calls)
    }

    /// The longest reply, or what a stream adds up to. The default is 8 MiB.
    ///
    /// It also limits the JSON values around a reply's calls and text, to one for each 256 of these
    /// bytes. That limit is never under 32,768, or under 16 for each of `max_calls`. A call's
    /// arguments count as one value. So does anything long that is only passed on, such as log
    /// probabilities. A stream is refused as soon as it passes a limit.
    pub fn max_reply_bytes(self, bytes: usize) -> Self {
        self.with(|backends| backends.settings.max_reply_bytes = bytes)
    }

    /// The most text of one result that a model is sent. The default is 256 KiB.
    ///
    /// A longer result is cut, with a notice. The call has still succeeded. With
    /// [jobs](crate::Toolbox::with_jobs) it is also kept, and the model can read on.
    ///
    /// The results of one turn get four times this in all, and the longest are cut first. The same
    /// goes for media.
    ///
    /// Over MCP it also bounds `structuredContent`, which some clients show in place of the text.
    /// Longer JSON is left out. If the tool lists an output schema, it is shortened instead, and
    /// says so in a member `_notice` or else at the start of its longest string. If no shorter JSON
    /// keeps that schema, the result has `isError`, and its text says that the call succeeded.
    pub fn max_result_bytes(self, bytes: usize) -> Self {
        self.with(|backends| backends.settings.max_result_bytes = bytes)
    }

    /// The most media of one result that a model is sent, as base64. The default is 5 MiB. No more
    /// than 100 pieces of it are sent.
    pub fn max_media_bytes(self, bytes: usize) -> Self {
        self.with(|backends| backends.settings.max_media_bytes = bytes)
    }

    /// The most pixels in the width or the height of an image that a model is sent. A notice takes
    /// the place of a larger one.
    ///
    /// `Anthropic` and `Bedrock` are held to 8,000 whatever this says. Anthropic takes only 2,000
    /// once a request has more than 20 images. That is kept within one turn, but a history is not
    /// seen here: set 2,000 where a conversation may gather as many.
    pub fn max_image_side(self, pixels: u32) -> Self {
        self.with(|backends| backends.settings.max_image_side = Some(pixels))
    }

    /// The most bytes of arguments in one audit event. Longer ones are shortened, and the event
    /// [says so](crate::audit::AuditEvent::is_cut). The default is 64 KiB.
    ///
    /// Long strings are shortened first.
    pub fn max_audit_bytes(self, bytes: usize) -> Self {
        self.with(|backends| backends.settings.max_audit_bytes = bytes)
    }

    /// The most repeats that may wait for one idempotency key in this process. The default is 10,000.
    ///
    /// Any more are `RateLimited`.
    pub fn max_waiting_repeats(self, repeats: usize) -> Self {
        self.with(|backends| backends.settings.max_waiting_repeats = repeats)
    }

    /// The most that one tool's `cache` holds. The default is 16 MiB.
    ///
    /// When it is full, the tenant that holds the most makes room. Its largest caller loses their
    /// oldest results.
    pub fn max_cache_bytes(self, bytes: usize) -> Self {
        self.with(|backends| backends.settings.max_cache_bytes = bytes)
    }

    /// How long the policy, a store or the audit sink may take to answer. The default is 5 s.
    pub fn store_timeout(self, timeout: Duration) -> Self {
        self.with(|backends| backends.settings.store_timeout = timeout)
    }

    /// How long a running call may go without renewing its idempotency key or its job before it
    /// counts as lost. The default is 30 s.
    ///
    /// A running call renews its key in the background. A tool that blocks its thread can stall
    /// tokio's timers, and so the renewal.
    pub fn lease(self, lease: Duration) -> Self {
        self.with(|backends| backends.settings.lease = lease)
    }

    /// Checks and compiles every tool. It spawns nothing, and needs no runtime.
    ///
    /// # Errors
    /// With every mistake that was found.
    pub fn build(self) -> Result<Registry, BuildError> {
        let Self { mut backends, states, middleware, tools, dynamic, controls, store } = self;
        let mut problems = backends.settings.problems();
        problems.extend(stores::settle(&mut backends, store));
        backends.control_state = controls.control_state(backends.has_record_store());
        let changes = backends.control_state.listing.clone();
        let mut shared = Shared {
            table: Table::default(),
            backends: Arc::new(backends),
            states: Arc::new(states),
            middleware,
            observer: Observer::of_unknown_tools(),
            joining: Default::default(),
            changes,
        };
        problems.extend(tools.iter().flat_map(|tools| tools.problems.clone()));
        // Two paths in `tools!` may lead to one fn.
        let mut seen = HashSet::new();
        let entries = tools.iter().flat_map(|tools| &tools.entries);
        let mut crates = BTreeMap::<_, Vec<_>>::new();
        for entry in entries.filter(|entry| seen.insert(std::ptr::from_ref(**entry))) {
            match shared.compile(entry.declare()) {
                Ok(tool) => crates.entry(entry.origin()).or_default().push(tool),
                Err(more) => problems.extend(more),
            }
        }
        for tools in crates.into_values() {
            problems.extend(uncovered::in_crate(&tools));
            problems
                .extend(tools.into_iter().filter_map(|tool| shared.table.insert_fixed(tool).err()));
        }
        for tool in dynamic {
            match shared.compile(tool.0) {
                Ok(tool) => problems.extend(shared.table.insert(tool).err()),
                Err(more) => problems.extend(more),
            }
        }
        problems.extend(labels::missing(shared.table.sorted(|_| true).iter().map(Arc::as_ref)));
        problems.extend(controls.problems(&shared.table, shared.backends.has_record_store()));
        if problems.is_empty() {
            Ok(Registry(Arc::new(shared)))
        } else {
            Err(BuildError::new(problems))
        }
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Backends)) -> Self {
        change(&mut self.backends);
        self
    }
}

impl fmt::Debug for RegistryBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistryBuilder").field("tools", &self.tools).finish_non_exhaustive()
    }
}

/// The mistakes that keep tools from being registered, one a line.
#[derive(Clone, thiserror::Error)]
#[error("the tools cannot be registered:\n- {}", .problems.join("\n- "))]
pub struct BuildError {
    problems: Vec<String>,
}

impl BuildError {
    pub(crate) fn new(mut problems: Vec<String>) -> Self {
        problems.sort();
        Self { problems }
    }

    /// Each mistake, in words.
    pub fn problems(&self) -> impl ExactSizeIterator<Item = &str> {
        self.problems.iter().map(String::as_str)
    }
}

impl fmt::Debug for BuildError {
    // `main` and `unwrap` print this form.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
