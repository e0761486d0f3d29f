//! What people call their keys. A name proves nothing, so it is kept apart from the signed enrolment.

use keyturn_base::keys::KeyId;
use keyturn_base::text::is_hidden;
use keyturn_core::model::{Reason, Refusal};
use keyturn_core::rules::{Caller, Directory};
use keyturn_core::shared::{SharedState, entries};
use keyturn_store::{Changes, ReadSet, unavailable};

use crate::keys::{KeyStanding, PersonalKeys};

pub const MAX_LABEL_CHARS: usize = 60;

impl PersonalKeys {
    /// The name that its holder gave it, or else its kind and the browser that enrolled it.
    pub async fn label_of(&self, standing: &KeyStanding) -> Result<String, Refusal> {
        if let Some(label) = self.store.entry(&entries::key_label(standing.key)).await? {
            return Ok(label);
        }
        let Some(enrolment) = &standing.enrolment else { return Ok("Key from the config".to_owned()) };
        let kind = if enrolment.passkey.is_some() { "Passkey" } else { "Browser key" };
        Ok(if enrolment.label.is_empty() { kind.to_owned() } else { format!("{kind}, {}", enrolment.label) })
    }

    /// `by` can name only their own.
    pub async fn rename_key(&self, directory: &Directory, by: &Caller, key: KeyId, label: &str) -> Result<(), Refusal> {
        let holder = self.holder(directory, key).await?.map(|holder| Caller::Person(holder.person));
        if holder.as_ref() != Some(by) {
            return Err(Reason::VoteKey.because("There is no such key. Reload the page."));
        }
        let label = on_one_line(label);
        if !(1..=MAX_LABEL_CHARS).contains(&label.chars().count()) {
            return Err(Reason::RequestInvalid.because(format!("Give it a name of 1 to {MAX_LABEL_CHARS} characters.")));
        }
        let rename = move |mut shared: SharedState| {
            shared.set(entries::key_label(key), &label);
            (Changes { shared, ..Changes::default() }, ())
        };
        self.store.commit(ReadSet::of_entries(vec![entries::key_label(key).key]), rename).await.map_err(unavailable)
    }
}

/// With nothing in it that does not show.
pub fn on_one_line(label: &str) -> String {
    label.replace(|it: char| it.is_control() || is_hidden(it), " ").trim().to_owned()
}
