use std::collections::BTreeMap;

use bigdecimal::BigDecimal;
use keyturn_core::call::ToolTerms;
use keyturn_core::canonical::{self, JsonError};
use keyturn_core::digest::Digest;
use keyturn_core::document::EffectClass;
use keyturn_core::text::{suggest, wildcard_matches};
use keyturn_policy::{ArgumentSchema, CostRule};
use keyturn_tools::template::{Scope, Source as Placeholders, Template};
use keyturn_tools::{HttpTool, SpecError};
use serde_json::{Value, json};

use crate::error::{ConfigError, Place};
use crate::file::{File, ToolTable};
use crate::source::Source;

pub struct Tool {
    pub description: Option<String>,
    /// The action as a sentence, for people.
    pub summary: Option<Template>,
    pub version: String,
    pub effect: EffectClass,
    /// Covers whatever shapes the request. An action that was proposed under another is returned, not sent.
    pub sha256: Digest,
    pub schema: ArgumentSchema,
    pub cost: CostRule,
    pub cost_unit: Option<String>,
    pub once_per: Option<Template>,
    pub credential: Option<String>,
    pub terms: ToolTerms,
    pub http: HttpTool,
}

pub fn read(file: &File, source: &Source) -> Result<BTreeMap<String, Tool>, ConfigError> {
    file.tools.iter().map(|(name, table)| Ok((name.clone(), Reader { name, table, source }.read(file)?))).collect()
}

/// Refuses a list with a name or a pattern that fits no tool.
pub fn check_patterns(keys: &[&str], patterns: &[String], file: &File, source: &Source) -> Result<(), ConfigError> {
    let is_dangling =
        |pattern: &&String| *pattern != "*" && !file.tools.keys().any(|tool| wildcard_matches(pattern, tool));
    patterns.iter().find(is_dangling).map_or(Ok(()), |pattern| {
        Err(source
            .at(keys)
            .error(format!("no tool is named `{pattern}`"), suggest(pattern, file.tools.keys().map(String::as_str))))
    })
}

struct Reader<'a> {
    name: &'a str,
    table: &'a ToolTable,
    source: &'a Source,
}

impl Reader<'_> {
    fn at(&self, key: &str) -> Place {
        self.source.at(&["tools", self.name, key])
    }

    fn locate(&self, error: SpecError) -> ConfigError {
        let keys: Vec<_> = ["tools", self.name].into_iter().chain(error.keys.iter().map(String::as_str)).collect();
        self.source.at(&keys).error(error.message, error.help)
    }

    fn read(&self, file: &File) -> Result<Tool, ConfigError> {
        let (table, source) = (self.table, self.source);
        source.check_name(&["tools", self.name], self.name)?;
        if self.name.split('.').any(str::is_empty) {
            return Err(source
                .at(&["tools", self.name])
                .error("a tool's name has a stray dot", "write it like \"files.write\""));
        }
        let http_key = |key| ["tools", self.name, "http", key];
        let credential = table.http.credential.as_ref();
        let credential =
            credential.map(|name| source.find(&http_key("credential"), "credentials", &file.credentials, name));
        let carrier = credential.transpose()?.map(|credential| [credential.header.as_str(), credential.prefix()]);
        let authority =
            table.http.ca_file.as_ref().map(|path| source.read_named(&http_key("ca_file"), path)).transpose()?;

        let schema = self.schema()?;
        let authority = authority.as_ref().map(|file| file.text().as_bytes());
        let http = HttpTool::new(&table.http, table.readback.as_ref(), schema.source(), authority);
        let http = http.map_err(|error| self.locate(error))?;
        let shaping = json!({"version": table.version, "effect": table.effect, "http": table.http, "carrier": carrier});
        Ok(Tool {
            description: table.description.clone(),
            version: table.version.clone(),
            effect: table.effect,
            sha256: Digest::of_json(&shaping),
            cost: self.cost()?,
            cost_unit: table.cost_unit.clone(),
            once_per: self.once_per(&schema)?,
            summary: self.template("summary", table.summary.as_deref(), &schema)?,
            credential: table.http.credential.clone(),
            terms: self.terms(&http)?,
            schema,
            http,
        })
    }

    fn schema(&self) -> Result<ArgumentSchema, ConfigError> {
        let (value, place) = match &self.table.schema {
            Value::Object(_) => (self.table.schema.clone(), self.at("schema")),
            Value::String(path) => {
                let file = self.source.read_named(&["tools", self.name, "schema"], path)?;
                let value = canonical::parse_stored(file.text().as_bytes()).map_err(|error| {
                    let (line, column) =
                        if let JsonError::Syntax(at) = &error { (at.line(), at.column()) } else { (1, 1) };
                    file.place(line, column)
                        .error(format!("it is not JSON: {error}"), "JSON has no comments or trailing commas")
                })?;
                // The strict reading sorts the keys. People and models get them in the author's order.
                (serde_json::from_str(file.text()).unwrap_or(value), file.place(1, 1))
            }
            _ => {
                return Err(self
                    .at("schema")
                    .error("it is not a schema", "write a path in quotes, or an inline table"));
            }
        };
        ArgumentSchema::new(value).map_err(|cause| {
            let help = "write it like {\"type\": \"object\", \"properties\": {\"amount\": {\"type\": \"number\"}}}";
            place.error(format!("the JSON Schema of {} is not usable: {cause}", self.name), help)
        })
    }

    fn template(
        &self,
        key: &str,
        text: Option<&str>,
        schema: &ArgumentSchema,
    ) -> Result<Option<Template>, ConfigError> {
        let template = text.map(|text| Template::parse(text, Scope { schema: schema.source(), has_result: false }));
        template.transpose().map_err(|error| self.at(key).error(error.message, error.help))
    }

    fn once_per(&self, schema: &ArgumentSchema) -> Result<Option<Template>, ConfigError> {
        let template = self.template("once_per", self.table.once_per.as_deref(), schema)?;
        if template.as_ref().is_some_and(|template| template.uses(Placeholders::ActionId)) {
            let help = "name the effect by its arguments, as in \"refund:{args.order_id}\"";
            return Err(self.at("once_per").error("no two actions share an id, so this would prevent nothing", help));
        }
        Ok(template)
    }

    fn cost(&self) -> Result<CostRule, ConfigError> {
        let scale = self.table.cost_scale.unwrap_or(1.0);
        let exact = scale.to_string().parse::<BigDecimal>().ok().filter(|_| scale > 0.0);
        let exact = exact.ok_or_else(|| self.at("cost_scale").error("it must be above 0", "write 0.01 for cents"))?;
        if self.table.cost.is_none() && scale != 1.0 {
            return Err(self.at("cost_scale").error("there is no `cost` to scale", "add `cost`, or remove this key"));
        }
        CostRule::new(self.table.cost.as_deref(), exact).map_err(|cause| {
            self.at("cost").error(format!("it is not a JSONPath: {cause}"), "write it like \"$.amount\"")
        })
    }

    fn terms(&self, http: &HttpTool) -> Result<ToolTerms, ConfigError> {
        let (timeout, idempotent_for) = (self.table.timeout.0, self.table.idempotent_for.map(|span| span.0));
        if timeout.as_millis() == 0 {
            return Err(self.at("timeout").error("no call could finish", "write a longer time"));
        }
        Ok(ToolTerms { timeout, retry_for: self.table.retry_for.0, idempotent_for, readback: http.readback() })
    }
}
