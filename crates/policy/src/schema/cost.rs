use bigdecimal::{BigDecimal, One, Signed, Zero};
use keyturn_base::text::safe_to_parse;
use keyturn_core::model::{ArgumentError, FactValues};
use keyturn_core::rules::amount;
use serde_json::Value;
use serde_json_path::JsonPath;

/// What a call costs, in exact decimals.
pub struct CostRule {
    path: Option<(JsonPath, String)>,
    /// In place of a path: a fact, and its field.
    pub fact: Option<(String, String)>,
    scale: BigDecimal,
}

impl CostRule {
    pub fn new(path: Option<&str>, scale: BigDecimal) -> Result<Self, String> {
        let parse = |path: &str| {
            let parsed = JsonPath::parse(&safe_to_parse(path)?).map_err(|error| error.to_string())?;
            Ok::<_, String>((parsed, path.to_owned()))
        };
        Ok(Self { path: path.map(parse).transpose()?, fact: None, scale })
    }

    pub fn by_fact(fact: &str, field: &str, scale: BigDecimal) -> Self {
        Self { path: None, fact: Some((fact.to_owned(), field.to_owned())), scale }
    }

    /// False where every call costs 1.
    pub fn varies(&self) -> bool {
        self.path.is_some() || self.fact.is_some()
    }

    /// `None` where the arguments or the facts give no amount.
    pub fn of(&self, arguments: &Value, facts: &FactValues) -> Option<BigDecimal> {
        let Some((fact, field)) = &self.fact else { return self.of_arguments(arguments).ok() };
        let amount = facts.get(fact, field)?.as_number().filter(|amount| !amount.is_negative())?;
        Some((amount * &self.scale).normalized())
    }

    /// 1 where no path reads them.
    pub fn of_arguments(&self, arguments: &Value) -> Result<BigDecimal, ArgumentError> {
        let Some((path, source)) = &self.path else { return Ok(BigDecimal::one()) };
        let matches = path.query_located(arguments);
        if matches.is_empty() {
            let message = format!("the call's cost is read from {source}, which matches nothing; supply it");
            return Err(ArgumentError { path: plain_pointer(source).unwrap_or_default(), message });
        }
        let mut sum = BigDecimal::zero();
        for found in matches.iter() {
            sum += amount(found.node()).ok_or_else(|| ArgumentError {
                path: found.location().to_json_pointer(),
                message: "it counts toward the call's cost, so it must be a number that is not negative".to_owned(),
            })?;
        }
        Ok((sum * &self.scale).normalized())
    }
}

/// The JSON Pointer for the leading names of a path such as `$.payments[*].amount`.
fn plain_pointer(path: &str) -> Option<String> {
    let names = path.strip_prefix('$')?.split(['[', '*']).next()?;
    Some(names.split('.').skip(1).take_while(|name| !name.is_empty()).map(|name| format!("/{name}")).collect())
}
