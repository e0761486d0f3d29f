//! One email for all that a person is to be told on a topic. A burst so becomes a digest.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use keyturn_config::Config;
use keyturn_core::digest::Digest;
use keyturn_core::directory::Caller;
use keyturn_core::enrolment::Enrolment;
use keyturn_core::notice::Topic;
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_store::Parcel;
use keyturn_tools::Undelivered;
use serde_json::json;

use super::Wording;
use super::courier::{Delivery, backoff};
use crate::stored::Stored;
use crate::{Engine, clock};

const SHOWN: usize = 20;
/// The pause after an email. It grows fourfold for as long as notices pile up during it.
const SHORTEST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

pub struct Letter<'a> {
    pub config: &'a Config,
    pub person: &'a str,
    pub topic: Topic,
    /// As they are now.
    pub actions: Vec<Arc<Stored>>,
    /// How many further actions it stands for.
    pub more: usize,
    pub keys: Vec<Enrolment>,
}

impl Engine {
    pub(super) async fn send_mail(
        &self,
        parcel: &Parcel,
        topic: Topic,
        person: &str,
        wording: &dyn Wording,
    ) -> Result<Delivery, Refusal> {
        let active = self.active();
        let address = active.config.directory.people.get(person).and_then(|person| person.email.as_ref());
        let letter = self.letter(parcel, topic, person, &active.config).await?;
        let has_news = !letter.actions.is_empty() || !letter.keys.is_empty();
        let has_news = has_news && !self.authority.is_offboarded(&active.config, person).await?;
        let (Some(mailer), Some(address), true) = (&active.secrets.mailer, address, has_news) else {
            return Ok(Delivery::of_all(parcel, Duration::ZERO));
        };
        let notices: Vec<_> = parcel.notices.iter().map(|(_, notice)| (notice.created_at, &notice.body)).collect();
        let id = format!("{:.32}", Digest::of_json(&json!([parcel.lane, notices])));
        let sent = async { mailer.send(address, &id, wording.mail(&letter).map_err(Undelivered::ForGood)?).await };
        match sent.await {
            Ok(()) => {}
            Err(Undelivered::ForGood(why)) => tracing::error!(person, why, "an email was refused, and is given up"),
            Err(Undelivered::ForNow(setback)) => {
                tracing::warn!(person, why = setback.why, "an email was not sent, and will be tried again");
                let failed = parcel.notices.iter().map(|(seq, _)| *seq).collect();
                return Ok(Delivery { done: Vec::new(), failed, pause: backoff(parcel) });
            }
        }
        let is_burst = parcel.notices.len() > 1 && clock::now() < parcel.rested_at + LONGEST_PAUSE;
        Ok(Delivery::of_all(
            parcel,
            if is_burst { (parcel.pause * 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE) } else { SHORTEST_PAUSE },
        ))
    }

    async fn letter<'a>(
        &self,
        parcel: &Parcel,
        topic: Topic,
        person: &'a str,
        config: &'a Config,
    ) -> Result<Letter<'a>, Refusal> {
        let mut letter = Letter { config, person, topic, actions: Vec::new(), more: 0, keys: Vec::new() };
        let (mut seen, reader) = (HashSet::new(), Caller::Person(person.to_owned()));
        for body in
            parcel.notices.iter().map(|(_, notice)| &notice.body).filter(|body| seen.insert(*body)).collect::<Vec<_>>()
        {
            if topic == Topic::KeyEnrolled {
                letter.keys.extend(Enrolment::verify(body, &self.authority.keys()).filter(|it| it.person == person));
            } else if letter.actions.len() == SHOWN {
                letter.more += 1;
            } else {
                let found = self
                    .find(body)
                    .await
                    .or_else(|it| if it.reason == Reason::RecordInvalid { Ok(None) } else { Err(it) })?;
                letter.actions.extend(found.filter(|stored| {
                    config.directory.may_see(&reader, &stored.action)
                        && (topic != Topic::Reminder || config.directory.waits_for(person, &stored.action))
                }));
            }
        }
        Ok(letter)
    }
}
