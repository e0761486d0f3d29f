//! JSON Schema for a tool's arguments, with errors that a model can act on.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use keyturn_base::canonical;
use keyturn_base::text::{closest, excerpt};
use keyturn_core::model::ArgumentError;
use serde_json::Value;

use super::shape::Shape;
use super::{effort, pattern, sloppy};

const MAX_ERRORS: usize = 50;
const QUOTED_CHARS: usize = 80;
const MESSAGE_CHARS: usize = 600;

pub struct ArgumentSchema {
    source: Value,
    validator: Validator,
    fan_out: usize,
    pub(crate) shape: Shape,
}

impl ArgumentSchema {
    pub fn new(source: Value) -> Result<Self, String> {
        let mut checked = source.clone();
        pattern::respell_all(&mut checked);
        let validator =
            jsonschema::options().should_validate_formats(true).build(&checked).map_err(|it| describe(&it))?;
        Self::of(source, &checked, validator)
    }

    /// A schema that is some server's own. Its formats are that server's business, and so is any keyword that is not
    /// valid. It also gives the places of those.
    pub fn imported(source: Value) -> Result<(Self, Vec<String>), String> {
        let (mut checked, mut unchecked) = (source.clone(), Vec::new());
        pattern::respell_all(&mut checked);
        sloppy::loosen(&mut checked);
        loop {
            match jsonschema::options().should_validate_formats(false).build(&checked) {
                Ok(validator) => return Ok((Self::of(source, &checked, validator)?, unchecked)),
                Err(error) if unchecked.len() >= MAX_ERRORS => return Err(describe(&error)),
                Err(error) => {
                    unchecked.push(sloppy::remove_fault(&mut checked, &error).ok_or_else(|| describe(&error))?)
                }
            }
        }
    }

    /// Policy's types come from what is really checked.
    fn of(source: Value, checked: &Value, validator: Validator) -> Result<Self, String> {
        let shape = Shape::of_arguments(checked).ok_or("it must describe an object, which is what arguments are")?;
        Ok(Self { fan_out: effort::fan_out(checked), source, validator, shape })
    }

    pub fn source(&self) -> &Value {
        &self.source
    }

    /// Empty if the arguments are valid.
    pub fn errors(&self, arguments: &Value) -> Vec<ArgumentError> {
        if self.validator.is_valid(arguments) {
            return Vec::new();
        }
        if !effort::is_affordable(arguments, self.fan_out) {
            let message =
                "they do not fit the tool's schema, and are too large or deep to say where; check them against it";
            return vec![ArgumentError { path: String::new(), message: message.to_owned() }];
        }
        self.validator.iter_errors(arguments).flat_map(|error| self.explain(&error)).take(MAX_ERRORS).collect()
    }

    /// The validator blames the object for a missing or stray property; a model needs the property.
    fn explain(&self, error: &ValidationError<'_>) -> Vec<ArgumentError> {
        let path = error.instance_path().to_string();
        let at = |path: String, message: String| ArgumentError {
            path: excerpt(&path, MESSAGE_CHARS),
            message: excerpt(&message, MESSAGE_CHARS),
        };
        let property = |name: &str| format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"));
        let sibling = |keyword: &str| {
            let schema_path = error.schema_path().to_string();
            self.source.pointer(&format!("{}/{keyword}", schema_path.rsplit_once('/')?.0))
        };
        let value = || excerpt(&canonical::to_string(error.instance()), QUOTED_CHARS);
        let wanted = || sibling("contains").map(|schema| format!(" {schema}")).unwrap_or_default();
        let message = match error.kind() {
            ValidationErrorKind::Required { property: name } => {
                let name = canonical::text_of(name);
                return vec![at(property(&name), format!("{name:?} is required; add it"))];
            }
            ValidationErrorKind::AdditionalProperties { unexpected }
            | ValidationErrorKind::UnevaluatedProperties { unexpected } => {
                let known = sibling("properties").and_then(Value::as_object);
                let explain = |name: &String| {
                    let meant = closest(name, known.into_iter().flat_map(|known| known.keys()).map(String::as_str));
                    let fix = meant.map_or("remove it".to_owned(), |meant| format!("did you mean {meant:?}?"));
                    at(property(name), format!("{:?} is not allowed; {fix}", excerpt(name, QUOTED_CHARS)))
                };
                return unexpected.iter().take(MAX_ERRORS).map(explain).collect();
            }
            ValidationErrorKind::Enum { options } => format!("{} is not one of {options}", value()),
            ValidationErrorKind::MaxContains { limit } => format!("at most {limit} of its items may match{}", wanted()),
            ValidationErrorKind::MinContains { limit } => {
                format!("at least {limit} of its items must match{}", wanted())
            }
            ValidationErrorKind::Contains => format!("one of its items must match{}", wanted()),
            ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
                let reasons = context.iter().filter_map(|branch| self.explain(branch.first()?).into_iter().next());
                let reasons: Vec<_> = reasons.map(|reason| reason.message).collect();
                format!("it fits none of the allowed forms ({})", reasons.join("; or "))
            }
            _ => error.masked_with(value()).to_string(),
        };
        vec![at(path, message)]
    }
}

fn describe(error: &ValidationError<'_>) -> String {
    match error.kind() {
        ValidationErrorKind::Referencing(cause) => format!("{cause}; a $ref can only point inside the same schema"),
        _ => format!("at \"{}\", {error}", error.instance_path()),
    }
}
