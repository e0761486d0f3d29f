//! `keyturn.toml` as it is written.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use keyturn_core::budget::Per;
use keyturn_core::digest::Digest;
use keyturn_core::directory::Role;
use keyturn_core::document::EffectClass;
use keyturn_core::keys::PublicKey;
use keyturn_core::receipt::SignalKind;
use keyturn_core::state::State;
use keyturn_tools::{CommandSpec, HttpSpec, ReadbackSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MINUTE: u64 = 60;
const DAY: u64 = 24 * 60 * MINUTE;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "keyturn.toml")]
pub struct File {
    pub deployment: String,
    pub listen: Option<String>,
    pub public_url: Option<String>,
    pub database: Option<String>,
    #[serde(default = "default_signing_key")]
    pub signing_key: PathBuf,
    #[serde(default = "default_policy")]
    pub policy: PathBuf,
    #[serde(default = "seconds::<{ 7 * DAY }>")]
    pub max_wait: Span,
    pub erase_after: Option<Span>,
    #[serde(default)]
    pub agents: BTreeMap<String, AgentTable>,
    #[serde(default)]
    pub people: BTreeMap<String, PersonTable>,
    #[serde(default)]
    pub credentials: BTreeMap<String, CredentialTable>,
    #[serde(default)]
    pub tools: BTreeMap<String, ToolTable>,
    #[serde(default)]
    pub approvals: BTreeMap<String, ApprovalTable>,
    #[serde(default)]
    pub routes: BTreeMap<String, RouteTable>,
    #[serde(default)]
    pub budgets: BTreeMap<String, BudgetTable>,
    #[serde(default)]
    pub issuers: BTreeMap<String, IssuerTable>,
    pub email: Option<EmailTable>,
    #[serde(default)]
    pub webhooks: BTreeMap<String, WebhookTable>,
    #[serde(default)]
    pub mcp: BTreeMap<String, McpTable>,
    #[serde(default)]
    pub telemetry: TelemetryTable,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in [agents.NAME]")]
pub struct AgentTable {
    #[serde(default = "default_tenant")]
    pub tenant: String,
    pub owner: Option<String>,
    pub grant: Vec<String>,
    #[schemars(with = "Option<String>")]
    pub token_sha256: Option<Digest>,
    #[serde(default = "number::<6000>")]
    pub rate_per_minute: u64,
    #[serde(default = "number::<10>")]
    pub repeat_limit: u64,
    #[serde(default = "number::<10_000>")]
    pub max_pending: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in [people.NAME]")]
pub struct PersonTable {
    #[serde(default = "default_tenant")]
    pub tenant: String,
    pub email: Option<String>,
    #[serde(default)]
    pub groups: BTreeSet<String>,
    #[serde(default)]
    #[schemars(schema_with = "roles")]
    pub roles: BTreeSet<Role>,
    #[schemars(with = "Option<String>")]
    pub token_sha256: Option<Digest>,
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub keys: Vec<PublicKey>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in [credentials.NAME]")]
pub struct CredentialTable {
    pub env: Option<String>,
    pub file: Option<PathBuf>,
    pub oauth: Option<OAuthTable>,
    #[serde(default = "default_header")]
    pub header: String,
    pub prefix: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table, as in [tools.NAME]; put a name with a dot in quotes")]
pub struct ToolTable {
    pub description: Option<String>,
    pub summary: Option<String>,

    pub version: String,
    #[schemars(with = "Option<String>", extend("enum" = EffectClass::ALL))]
    pub effect: Option<EffectClass>,
    pub schema: Option<Value>,
    pub cost: Option<String>,
    pub cost_scale: Option<f64>,
    pub cost_unit: Option<String>,
    pub once_per: Option<String>,

    pub timeout: Span,
    pub retry_for: Span,
    pub idempotent_for: Option<Span>,
    pub http: Option<HttpSpec>,
    pub command: Option<CommandSpec>,
    pub run: Option<Runner>,
    pub readback: Option<ReadbackSpec>,
}

impl Default for ToolTable {
    fn default() -> Self {
        Self {
            description: None,
            summary: None,
            version: "1".into(),
            effect: None,
            schema: None,
            cost: None,
            cost_scale: None,
            cost_unit: None,
            once_per: None,
            timeout: seconds::<30>(),
            retry_for: seconds::<{ 5 * MINUTE }>(),
            idempotent_for: None,
            http: None,
            command: None,
            run: None,
            readback: None,
        }
    }
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Runner {
    Agent,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `token_url`, `client_id` and `secret_env`")]
pub struct OAuthTable {
    pub token_url: String,
    pub client_id: String,
    pub secret_env: String,
    pub scope: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in [mcp.NAME]")]
pub struct McpTable {
    pub command: Option<Vec<String>>,
    pub url: Option<String>,
    pub credential: Option<String>,
    #[serde(default)]
    pub env: Vec<String>,
    #[serde(default)]
    pub read: Vec<String>,
    #[serde(default)]
    pub clean_errors: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in [telemetry]")]
pub struct TelemetryTable {
    pub otlp: Option<String>,
    pub credential: Option<String>,
    pub metrics_listen: Option<String>,
    #[serde(default)]
    pub log: LogFormat,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in [approvals.NAME]")]
pub struct ApprovalTable {
    pub group: String,
    pub quorum: usize,
    #[serde(default = "seconds::<DAY>")]
    pub expires_after: Span,
    #[serde(default)]
    pub allow_requester: bool,
    pub remind_every: Option<Span>,
    pub escalate: Option<EscalateTable>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in { after = \"8h\", group = \"managers\" }")]
pub struct EscalateTable {
    pub after: Span,
    pub group: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in [email]")]
pub struct EmailTable {
    pub smtp: Option<String>,
    pub smtp_env: Option<String>,
    pub from: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in [webhooks.NAME]")]
pub struct WebhookTable {
    pub url: String,
    pub secret_env: Option<String>,
    #[serde(default = "default_tenant")]
    pub tenant: String,
    #[schemars(schema_with = "states")]
    pub events: BTreeSet<State>,
    #[serde(default)]
    pub format: WebhookFormat,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WebhookFormat {
    #[default]
    Json,
    Slack,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in [routes.NAME]")]
pub struct RouteTable {
    pub window: Option<Value>,
    pub timezone: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in [budgets.NAME]")]
pub struct BudgetTable {
    pub tools: Vec<String>,
    pub limit: Value,
    #[schemars(with = "String", extend("enum" = Per::ALL))]
    pub per: Per,
    pub resets: Option<Value>,
    pub timezone: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in [issuers.NAME]")]
pub struct IssuerTable {
    #[schemars(with = "String", extend("enum" = SignalKind::ALL))]
    pub kind: SignalKind,
    #[schemars(with = "String")]
    pub key: PublicKey,
    pub tools: Vec<String>,
    #[serde(default = "seconds::<{ 5 * MINUTE }>")]
    pub max_age: Span,
    pub url: Option<String>,
}

/// A duration such as `90s`, `24h` or `7d`.
#[derive(Clone, Copy, JsonSchema)]
pub struct Span(#[schemars(with = "String")] pub Duration);

impl Serialize for Span {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(self.0))
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parsed = Value::deserialize(deserializer)?.as_str().and_then(|text| humantime::parse_duration(text).ok());
        let span = parsed.filter(|duration| duration.as_secs() <= 3650 * DAY).map(Self);
        span.ok_or_else(|| {
            serde::de::Error::custom(
                "expected a duration in quotes, such as \"90s\", \"24h\" or \"7d\", of at most ten years",
            )
        })
    }
}

fn seconds<const N: u64>() -> Span {
    Span(Duration::from_secs(N))
}

fn number<const N: u64>() -> u64 {
    N
}

fn default_signing_key() -> PathBuf {
    "gate.pem".into()
}

fn default_policy() -> PathBuf {
    "policy.cedar".into()
}

fn default_tenant() -> String {
    "default".into()
}

fn default_header() -> String {
    "Authorization".into()
}

fn roles(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": {"enum": Role::ALL}})
}

fn states(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": {"enum": State::ALL}})
}
