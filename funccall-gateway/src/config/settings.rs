//! All that the file says, apart from its rules. Each doc comment here is a key's help, in an
//! editor and in an error.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::rule::Rule;
use super::values::{OrSwitch, Secret, Text, Time};

/// The config file of the funccall gateway.
#[derive(Deserialize, JsonSchema)]
#[schemars(title = "funccall.toml", deny_unknown_fields)]
pub struct Settings {
    /// An SQLite file, or a PostgreSQL URL for several replicas. The default is "funccall.db". With `false` there is no audit trail, approval, budget or idempotency.
    pub store: Option<OrSwitch<Text>>,
    /// At least 32 random characters, as "${FUNCCALL_DIGEST_KEY}". It keeps secret arguments from being guessed from the store.
    pub digest_key: Option<Secret>,
    /// The key before the last change of `digest_key`, so that older records are still found.
    pub previous_digest_key: Option<Secret>,
    /// "HOST:PORT". The default is "127.0.0.1:8080".
    pub listen: Option<Text>,
    /// The names by which clients reach this gateway, other than loopback, such as ["tools.example.com"].
    #[serde(default)]
    pub allow_hosts: Vec<String>,
    /// The origins whose web pages may use `/mcp`, such as ["https://app.example.com"].
    #[serde(default)]
    pub allow_origins: Vec<String>,
    /// More argument names whose values stay out of logs and the audit trail, such as ["iban"].
    #[serde(default)]
    pub redact_keys: Vec<String>,
    /// Offers the model a search in place of the whole list of tools.
    #[serde(default)]
    pub search: bool,
    /// Accepts the tokens of an OpenID or OAuth issuer. It needs an `issuer` and an `audience`.
    pub sign_in: Option<SignIn>,
    /// Each user has a table, such as [users.alice].
    #[serde(default)]
    pub users: BTreeMap<String, User>,
    /// Each server has a table, such as [servers.fs].
    #[serde(default)]
    pub servers: BTreeMap<String, Server>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct User {
    /// At least 32 random characters, as "${ALICE_TOKEN}". Without one, only `--as` can act as this user.
    pub token: Option<Secret>,
    /// Such as ["files:read", "files:write"].
    #[serde(default)]
    pub permissions: Vec<String>,
    /// The user's organization. They see and approve only its calls.
    pub tenant: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct SignIn {
    /// Exactly as in the tokens' `iss`, such as "https://login.example.com/".
    pub issuer: Text,
    /// Whom the tokens must be for: usually this gateway's URL, such as "https://tools.example.com/mcp".
    pub audience: Text,
    /// This gateway's URL, where the audience is something else.
    pub resource: Option<Text>,
    /// For `HS256` tokens, their shared secret. Without it, the issuer's published keys are used.
    pub secret: Option<Secret>,
    /// The scopes that a client should ask for.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// What the issuer writes before a permission to make its scope.
    pub scope_prefix: Option<String>,
    /// The claim that names the user. The default is "sub".
    pub id_claim: Option<String>,
    /// The claim that holds their permissions. The default is "scope".
    pub permissions_claim: Option<String>,
    /// The claim that names their tenant.
    pub tenant_claim: Option<String>,
    /// Accepts a token with no `aud` if this is its `client_id`, as Cognito's are.
    pub accept_client_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Server {
    /// The program of an MCP server on stdio, such as "mcp-server-filesystem".
    pub command: Option<Text>,
    /// Its arguments, such as ["notes"].
    #[serde(default)]
    pub args: Vec<Text>,
    /// Its variables, such as { API_KEY = "${API_KEY}" }. It gets few others.
    #[serde(default)]
    pub env: BTreeMap<String, Text>,
    /// The folder that it runs in. The default is this file's.
    pub cwd: Option<Text>,
    /// The address of an MCP server on HTTP or, beside `openapi`, of a REST API.
    pub url: Option<Text>,
    /// The file of the API's OpenAPI document, such as "api.yaml".
    pub openapi: Option<Text>,
    /// Sent with every request, such as { Authorization = "Bearer ${API_TOKEN}" }.
    #[serde(default)]
    pub headers: BTreeMap<String, Text>,
    /// Lets headers go to an `http://` address that is not loopback.
    #[serde(default)]
    pub allow_plain_http: bool,
    /// For a REST API: the header in which a rule's `idempotency` key is sent, such as "Idempotency-Key".
    pub idempotency_header: Option<String>,
    /// What each tool's name starts with, before an underscore. The default is the server's name, and "" is none.
    pub prefix: Option<String>,
    /// The time to connect or, for an MCP server, to start and list its tools, such as "2min".
    pub connect_timeout: Option<Time>,
    /// The time for one answer. The default is "60s".
    pub call_timeout: Option<Time>,
    /// Each rule is a table [[servers.NAME.tools]]. A tool that no rule matches is not served.
    #[serde(default)]
    pub tools: Vec<Rule>,
}
