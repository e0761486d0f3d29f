//! A person's statement that holds values of any kind, as a standing approval and an amendment do.

use keyturn_base::canonical;
use keyturn_base::keys::PrivateKey;
use keyturn_base::proof::Proof;
use keyturn_base::text::excerpt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::refusal::{Reason, Refusal};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signed {
    /// The canonical JSON that was signed. It stays text, since a record holds no fraction.
    pub statement: String,
    #[serde(flatten)]
    pub proof: Proof,
    /// As in `Ballot`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enrolment: Option<String>,
}

impl Signed {
    pub fn by(key: &PrivateKey, statement: &Value) -> Self {
        let statement = canonical::to_string(statement);
        let proof = Proof::Key { key: key.public(), signature: key.sign(statement.as_bytes()) };
        Self { statement, proof, enrolment: None }
    }

    /// The statement, and apart from it the arguments in one field: `Value`'s own reader gives some keys a meaning.
    pub(super) fn read<T: DeserializeOwned>(
        &self,
        field: &str,
        max_bytes: usize,
    ) -> Result<(T, Map<String, Value>), Refusal> {
        let unfit =
            |why: &str| Reason::VoteMalformed.because(format!("The statement does not fit: {}.", excerpt(why, 300)));
        if self.statement.len() > max_bytes {
            return Err(unfit(&format!("it is larger than {} KiB", max_bytes >> 10)));
        }
        let Ok(Value::Object(mut fields)) = canonical::parse_stored(self.statement.as_bytes()) else {
            return Err(unfit("it must be a JSON object"));
        };
        let Value::Object(arguments) = fields.remove(field).unwrap_or_else(|| Map::new().into()) else {
            return Err(unfit(&format!("`{field}` must be an object of arguments")));
        };
        Ok((T::deserialize(Value::Object(fields)).map_err(|error| unfit(&error.to_string()))?, arguments))
    }

    /// The signature goes with it, since it would confirm a guess at the values.
    pub fn erase(&mut self) {
        self.statement.clear();
        self.proof = self.proof.blanked();
    }
}
