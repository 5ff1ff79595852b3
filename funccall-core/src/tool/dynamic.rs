//! Tools that are defined while the program runs.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use serde_json::Value;

use super::spec::{Declared, Spec};
use super::untyped::{self, Step};
use crate::arguments::bind::BoundValue;
use crate::call::output::IntoOutput;
use crate::{
    Access, Approval, Breaker, Budget, Cache, Caller, Context, Idempotency, Next, Output,
    RateLimit, Request, Retry, Sink, ToolError, Trust,
};

/// A tool made from a name, a JSON Schema and an async closure. It goes through the same chain as
/// a `#[tool]` fn, and cannot be built until its access is stated.
///
/// The schema is enforced as its author meant it, in JSON Schema or OpenAPI. Mark a secret with `"writeOnly": true`,
/// or name it with [`secret`](DynamicToolBuilder::secret). A name such as `password` needs no mark.
///
/// ```
/// use funccall::{DynamicTool, Registry};
/// use serde_json::json;
///
/// let schema = json!({"type": "object", "properties": {"sku": {"type": "string"}}});
/// let stock = DynamicTool::builder("stock", "Count an item.", schema, |_context, arguments| async move {
///     Ok(json!({"sku": arguments["sku"], "left": 3}))
/// });
/// let registry = Registry::builder().build()?;
/// registry.add(stock.auth().read_only().rate_limit("10/s").build())?;
/// # Ok::<(), funccall::BuildError>(())
/// ```
///
/// # How its schema is read
///
/// It is read as the draft that its `$schema` names, or else as 2020-12. `Registry::schema` and the
/// manifest keep it was written, and exports get the standard spelling. The tool's
/// description may be empty.
///
/// | Written | Read as |
/// |---|---|
/// | `"nullable": true` or `"x-nullable": true` | The value may be `null`, even beside an `enum` or a `$ref`. The tool gets that `null`. |
/// | `"minimum": 0, "exclusiveMinimum": true` | `"exclusiveMinimum": 0`, and likewise for the maximum |
/// | `"required": null`, or `null` for any keyword but `const` and `default` | The keyword is absent. |
/// | `"required": true` on a property | Its object requires it. |
/// | A list under `items` | A tuple |
/// | `"type": "STRING"`, `"properties": []`, one value under `examples` | `"string"`, `{}`, a list of that value |
///
/// A remote or circular `$ref` is refused when the tool is registered. A recursive type is not
/// circular. `closed`, `format_as_hint` and `backtracking_patterns` change how a schema is read,
/// and the manifest shows each.
///
/// # Patterns
///
/// A pattern means what it means in JavaScript with the `u` flag. Where that is a syntax error, it
/// is read without the flag. So `^\<b\>$` matches `<b>`, `[\w-.]` takes a hyphen, and `\b`, `\d`
/// and `\w` know only ASCII. Patterns run in linear time, unless you allow backtracking.
///
/// There are two differences from JavaScript. An emoji is one character even without `u`. And a
/// script's bare name, as in `\p{Greek}`, is that script.
///
/// Rust's `regex` crate reads a pattern that JavaScript refuses, such as `(?i)abc`. It also reads
/// one that has a Rust idiom, which JavaScript would take as plain characters: `\A`, `\z`, `\pL`,
/// `\x{41}`, a POSIX class such as `[[:alnum:]]`, or `&&`, `--` or `~~` before a set, as in
/// `[a-z&&[^aeiou]]`. Such a pattern cannot have look-around. `[\w&&\D]` is valid JavaScript, so it
/// is an intersection only in a schema that is derived from a Rust type.
pub struct DynamicTool(pub(crate) Declared);

/// A run-time tool that has yet to say who may use it: call [`auth`](Self::auth),
/// [`access`](Self::access) or [`public`](Self::public).
#[derive(Debug)]
#[must_use]
pub struct NeedsAccess(DynamicToolBuilder);

/// The guards of a run-time tool. Each method is the attribute option of the same name.
///
/// ```
/// use funccall::{Approval, Budget, DynamicTool, DynamicToolBuilder, Idempotency, Per, Retry};
///
/// fn guard(payout: DynamicToolBuilder) -> DynamicTool {
///     let is_large = |sent: &serde_json::Value| sent["cents"].as_u64().is_none_or(|n| n > 10_000);
///     payout
///         .idempotency(Idempotency::new(["invoice"], Per::Tenant))
///         .approval(Approval::default().when(is_large).by("payouts:approve"))
///         .budget(Budget::new("50000/day", "cents"))
///         .retry(Retry::default().attempts(5))
///         .build()
/// }
/// ```
///
/// A JSON Pointer that the schema does not have is an error when the tool is added. So is a key, a
/// cost or a condition that picks one item of a list, since the others would go unguarded. The
/// schema's defaults are not used. A key may be any value but `null`.
#[must_use]
pub struct DynamicToolBuilder {
    spec: Spec,
    body: MakeBody,
    checks: Vec<Step<()>>,
    /// Its permission is the one named after it, whatever name it ends with.
    has_plain_auth: bool,
    location: String,
}

/// Makes the body once every option is known.
type MakeBody = Box<dyn FnOnce(&Spec) -> Step<Output> + Send + Sync>;

impl DynamicTool {
    /// Starts a tool whose `body` gets validated arguments, and returns a `Serialize` value or
    /// [`Content`](crate::Content).
    #[track_caller]
    pub fn builder<F, Fut, T>(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        body: F,
    ) -> NeedsAccess
    where
        F: Fn(Context, Value) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<T, ToolError>> + Send + 'static,
        T: IntoOutput,
    {
        let spec = Spec { description: description.into(), schema, ..Spec::new(name.into()) };
        let body: Step<Output> = Box::new(move |context, arguments| {
            let work = body(context, arguments);
            Box::pin(async move { work.await?.into_output() })
        });
        NeedsAccess::new(spec, |_| body)
    }
}

impl NeedsAccess {
    #[track_caller]
    pub(crate) fn new(
        spec: Spec,
        body: impl FnOnce(&Spec) -> Step<Output> + Send + Sync + 'static,
    ) -> Self {
        let (body, caller) = (Box::new(body), Location::caller());
        let location = format!("{}:{}", caller.file(), caller.line());
        Self(DynamicToolBuilder { spec, body, checks: Vec::new(), has_plain_auth: false, location })
    }

    /// As [`DynamicToolBuilder::name`].
    pub fn name(self, name: impl Into<String>) -> Self {
        Self(self.0.name(name))
    }

    /// As [`DynamicToolBuilder::description`].
    pub fn description(self, description: impl Into<String>) -> Self {
        Self(self.0.description(description))
    }

    /// The caller is signed in, and holds the permission named after the tool.
    pub fn auth(self) -> DynamicToolBuilder {
        DynamicToolBuilder { has_plain_auth: true, ..self.0 }
    }

    /// The caller meets `access`.
    pub fn access(self, access: Access) -> DynamicToolBuilder {
        self.0.with(|spec| spec.access = access)
    }

    /// Anyone may call the tool.
    pub fn public(self) -> DynamicToolBuilder {
        self.access(Access::public())
    }
}

impl DynamicToolBuilder {
    /// Gives the tool another name, in full: an upstream's prefix is not put before it. The
    /// permission of a plain [`auth`](NeedsAccess::auth) follows it. An upstream is still called,
    /// and held to its pin, under its own name for the tool.
    pub fn name(self, name: impl Into<String>) -> Self {
        self.with(|spec| spec.name = name.into())
    }

    /// Replaces what the model is told about the tool.
    pub fn description(self, description: impl Into<String>) -> Self {
        self.with(|spec| spec.description = description.into())
    }

    /// The tool changes nothing.
    pub fn read_only(self) -> Self {
        self.with(Spec::read_only)
    }

    /// A repeat changes nothing more.
    pub fn idempotent(self) -> Self {
        self.with(Spec::idempotent)
    }

    /// The tool may delete or overwrite.
    pub fn destructive(self) -> Self {
        self.with(Spec::destructive)
    }

    /// Says that an imported tool has changed nothing when its server answers with an error. The
    /// call is then `failed`, and its idempotency key is free. Otherwise a write's outcome is
    /// unknown, since a server may fail halfway.
    ///
    /// It covers `isError`, and JSON-RPC errors other than "internal error". A call that gets no
    /// answer stays unknown.
    pub fn errors_change_nothing(self) -> Self {
        self.with(|spec| spec.effects.errors_change_nothing = true)
    }

    /// Adds tags, which [`Toolbox::only_tagged`](crate::Toolbox::only_tagged) chooses tools by.
    pub fn tags(self, tags: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with(|spec| spec.tags.extend(tags.into_iter().map(|tag| tag.as_ref().to_owned())))
    }

    /// Adds a rate limit, such as `"10/s"`.
    pub fn rate_limit(self, limit: impl Into<RateLimit>) -> Self {
        self.with(|spec| spec.guards.rate_limits.add(limit.into()))
    }

    /// Sets one deadline for the whole call: the policy, the stores, any queue and every attempt.
    ///
    /// Stopping a write leaves its outcome unknown. So a write starts only if half of its time is
    /// left, and otherwise gets `Timeout`. If the tool's recent runs were slow, it needs more than
    /// half, up to nine tenths. This applies to any tool that has `idempotency`, or is neither
    /// read-only nor idempotent.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|spec| spec.guards.timeout.set(timeout))
    }

    /// On a toolbox [with jobs](crate::Toolbox::with_jobs), the call is answered at once with a
    /// job's id, and a worker runs it. The tool must state a [`timeout`](Self::timeout), and have no
    /// secret argument.
    pub fn background(self) -> Self {
        self.with(|spec| spec.guards.background())
    }

    /// Repeats the call after a [transient](ToolError::transient) error.
    pub fn retry(self, retry: Retry) -> Self {
        self.with(|spec| spec.guards.retry.set(retry))
    }

    /// Adds a check on the validated arguments.
    pub fn check<F, Fut>(mut self, check: F) -> Self
    where
        F: Fn(Context, Value) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<(), ToolError>> + Send + 'static,
    {
        self.checks.push(Box::new(move |context, arguments| Box::pin(check(context, arguments))));
        self.with(|spec| spec.check("closure"))
    }

    /// Takes a value out of the schema that the model sees, and fills it from the caller. `at` is a
    /// top-level parameter, or a JSON Pointer such as `/repository/owner`.
    ///
    /// ```
    /// # fn guard(list_issues: funccall::DynamicToolBuilder) -> funccall::DynamicTool {
    /// list_issues.bind("/owner", |caller| caller.tenant().map(Into::into)).build()
    /// # }
    /// ```
    ///
    /// With `None` or `null`, the call is `Forbidden`. A model that sends the key, in any letter
    /// case, gets `InvalidArguments`.
    ///
    /// The value is set after middleware and before validation, and is not converted. So checks,
    /// keys, the cache, approvers and the audit trail all see it. `flow` counts it as known. It
    /// cannot be editable, nor can a parameter that holds it.
    ///
    /// A pointer cannot lead through a list, or into a definition that is used twice. A missing
    /// object on its way is made.
    pub fn bind(
        self,
        at: impl Into<String>,
        value: impl Fn(&Caller) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        self.with(|spec| spec.bound.push(BoundValue { at: at.into(), fill: Box::new(value) }))
    }

    /// Adds middleware for this tool.
    pub fn middleware<F, Fut>(self, middleware: F) -> Self
    where
        F: Fn(Request, Next) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Output, ToolError>> + Send + 'static,
    {
        self.with(|spec| spec.middleware("closure", middleware))
    }

    /// Runs the tool at most once for each key.
    pub fn idempotency(self, idempotency: Idempotency) -> Self {
        self.with(|spec| spec.guards.idempotency.set(idempotency))
    }

    /// Holds calls for a person.
    pub fn approval(self, approval: Approval) -> Self {
        self.with(|spec| spec.guards.approval.set(approval))
    }

    /// Says who may have written the result, and whether the tool sends anything out.
    pub fn flow(self, result: Trust, sink: Sink) -> Self {
        self.with(|spec| spec.guards.flow.set(result, sink))
    }

    /// Adds a limit on an amount.
    pub fn budget(self, budget: Budget) -> Self {
        self.with(|spec| spec.guards.budgets.add(budget))
    }

    /// Keeps a value out of logs, errors and records, as `#[secret]` does. `at` is a top-level
    /// parameter, or a JSON Pointer such as `/login/password`.
    ///
    /// The mark goes on the value's schema. So `/keys/0` covers every item of a list, and a field of
    /// a shared definition is secret wherever that is used.
    pub fn secret(self, at: impl Into<String>) -> Self {
        self.with(|spec| spec.secrets.push(at.into()))
    }

    /// Says that a value is no secret, although its name ends in a credential's, as
    /// `#[not_secret]` does. It is then stored and shown to an approver. The log may still hide it.
    ///
    /// `at` is a top-level parameter, or a JSON Pointer such as `/wifi/password`. It covers every
    /// name inside that value too, and `/networks/0` covers every item of a list.
    pub fn not_secret(self, at: impl Into<String>) -> Self {
        self.with(|spec| spec.not_secret.push(at.into()))
    }

    /// Lets `running` calls run at once in this process, and `queue` more wait.
    ///
    /// Tenants take turns, and so do the callers within one. A caller with no tenant counts as a
    /// tenant. One caller's calls start in the order that they came.
    ///
    /// When the queue is full, a new call can displace the last call of whoever has the most
    /// waiting. That tenant, or that caller within the same tenant, must have at least two more
    /// calls running or waiting. The displaced call is `RateLimited`.
    ///
    /// The count outlasts `Registry::remove` and `add`. The old tool's calls count against the new
    /// one's limit, if both have one.
    pub fn concurrency(self, running: u32, queue: u32) -> Self {
        self.with(|spec| spec.guards.concurrency.set(running, queue))
    }

    /// Refuses keys that the schema does not declare, at any depth, as a `#[tool]` fn does. An object
    /// that states its own `additionalProperties`, or a nested one with no property, stays as it is.
    ///
    /// A key counts as declared if any schema that applies to the same object names it, as under
    /// `allOf`.
    pub fn closed(self) -> Self {
        self.with(|spec| spec.reading.is_closed = true)
    }

    /// Shows `format` to the model, and does not enforce it. Many servers' own validators do not.
    pub fn format_as_hint(self) -> Self {
        self.with(|spec| spec.reading.format_is_hint = true)
    }

    /// Allows patterns with look-around or back-references. A call is refused if checking them
    /// takes more than `most_steps` in all. Trying one character is a step or a few, so 1,000,000
    /// suits most tools.
    ///
    /// Each value costs at least 64 steps. This applies to `pattern`, and not to
    /// `patternProperties`.
    pub fn backtracking_patterns(self, most_steps: u32) -> Self {
        self.with(|spec| spec.reading.pattern_steps = Some(most_steps))
    }

    /// Pauses the tool while it keeps failing.
    pub fn breaker(self, breaker: Breaker) -> Self {
        self.with(|spec| spec.guards.breaker.set(breaker))
    }

    /// Keeps a read-only tool's results, and lets one of many equal calls run.
    ///
    /// A result is neither kept nor shared if the body read an extension from its [`Context`], or
    /// read the caller and the cache is not per caller.
    pub fn cache(self, cache: Cache) -> Self {
        self.with(|spec| spec.guards.cache.set(cache))
    }

    /// Publishes the JSON Schema of the result. It is not enforced.
    pub fn output_schema(self, schema: Value) -> Self {
        self.with(|spec| spec.output_schema = Some(schema))
    }

    /// Names the place that a mistake in the tool is reported at, such as `tools.toml:12`. The
    /// default is the line of Rust that made it.
    pub fn defined_at(self, place: impl Into<String>) -> Self {
        Self { location: place.into(), ..self }
    }

    /// Finishes the tool. Mistakes in it are reported when it is registered.
    pub fn build(self) -> DynamicTool {
        let Self { mut spec, body, checks, has_plain_auth, location } = self;
        if has_plain_auth {
            spec.access = Access::permission(&spec.name);
        }
        let parse = untyped::parser(&spec, body(&spec), checks);
        DynamicTool(Declared { spec, parse, location })
    }

    fn with(mut self, change: impl FnOnce(&mut Spec)) -> Self {
        change(&mut self.spec);
        self
    }
}

impl fmt::Debug for DynamicTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DynamicTool").field(&self.0.spec.name).finish()
    }
}

impl fmt::Debug for DynamicToolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DynamicToolBuilder").field(&self.spec.name).finish()
    }
}
