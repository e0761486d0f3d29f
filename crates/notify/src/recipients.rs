//! Who is told of a step, or of a new key.

use keyturn_base::digest::Digest;
use keyturn_config::Config;
use keyturn_core::model::Action;
use keyturn_core::notice::{Topic, people_to_tell};
use keyturn_store::{Notice, Stored};
use serde_json::json;

use crate::lane::Lane;
use crate::wording::Announcement;

/// No notice holds arguments, so none outlives an erasure.
pub fn of_step(before: Option<&Action>, after: &Stored, config: &Config) -> Vec<Notice> {
    let (action, mut notices) = (&*after.action, Vec::new());
    if config.email.is_some() {
        let people = people_to_tell(before, action, &config.directory).into_iter();
        notices.extend(people.map(|(person, topic)| Lane::Mail { topic, person }.notice(action.id.clone())));
    }
    let has_entered = before.is_none_or(|before| before.state != action.state);
    for (name, webhook) in &config.webhooks {
        if has_entered && webhook.tenant == action.tenant && webhook.events.contains(&action.state) {
            let id = format!("msg_{:.32}", Digest::of_json(&json!([action.id, after.row.version, name])));
            notices.push(Lane::Webhook(name).notice(json!(Announcement::new(id, action)).to_string()));
        }
    }
    notices
}

pub fn of_enrolment(person: &str, proof: &str, config: &Config) -> Option<Notice> {
    config.email.as_ref().and(config.directory.people.get(person)?.email.as_ref())?;
    Some(Lane::Mail { topic: Topic::KeyEnrolled, person }.notice(proof.to_owned()))
}
