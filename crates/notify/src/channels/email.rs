//! One email for all that a person is to be told on a topic. A burst so becomes a digest.

use std::collections::HashSet;
use std::time::Duration;

use keyturn_base::digest::Digest;
use keyturn_config::{Config, ConfigSnapshot};
use keyturn_core::model::{Enrolment, Reason, Refusal};
use keyturn_core::notice::Topic;
use keyturn_core::rules::Caller;
use keyturn_store::{NoticeBatch, clock};
use keyturn_tools::Undelivered;
use serde_json::json;

use crate::progress::{Progress, backoff};
use crate::sender::Notifier;
use crate::wording::{EmailContent, Wording};

const SHOWN: usize = 20;
/// The pause after an email. It grows fourfold for as long as notices pile up during it.
const SHORTEST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

impl Notifier {
    pub(crate) async fn send_mail(
        &self,
        snapshot: &ConfigSnapshot,
        batch: &NoticeBatch,
        topic: Topic,
        person: &str,
        wording: &dyn Wording,
    ) -> Result<Progress, Refusal> {
        let address = snapshot.config.directory.people.get(person).and_then(|person| person.email.as_ref());
        let content = self.content(batch, topic, person, &snapshot.config).await?;
        let has_news = !content.actions.is_empty() || !content.keys.is_empty();
        let has_news = has_news && !self.leavers.is_offboarded(&snapshot.config, person).await?;
        let (Some(mailer), Some(address), true) = (&snapshot.secrets.mailer, address, has_news) else {
            return Ok(Progress::of_all(batch, Duration::ZERO));
        };
        let notices: Vec<_> = batch.notices.iter().map(|(_, notice)| (notice.created_at, &notice.body)).collect();
        let id = format!("{:.32}", Digest::of_json(&json!([batch.lane, notices])));
        let sent = async { mailer.send(address, &id, wording.mail(&content).map_err(Undelivered::ForGood)?).await };
        match sent.await {
            Ok(()) => {}
            Err(Undelivered::ForGood(why)) => tracing::error!(person, why, "an email was refused, and is given up"),
            Err(Undelivered::ForNow(setback)) => {
                tracing::warn!(person, why = setback.why, "an email was not sent, and will be tried again");
                let failed = batch.notices.iter().map(|(seq, _)| *seq).collect();
                return Ok(Progress { done: Vec::new(), failed, pause: backoff(batch) });
            }
        }
        let is_burst = batch.notices.len() > 1 && clock::now() < batch.rested_at + LONGEST_PAUSE;
        Ok(Progress::of_all(
            batch,
            if is_burst { (batch.pause * 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE) } else { SHORTEST_PAUSE },
        ))
    }

    async fn content<'a>(
        &self,
        batch: &NoticeBatch,
        topic: Topic,
        person: &'a str,
        config: &'a Config,
    ) -> Result<EmailContent<'a>, Refusal> {
        let mut content = EmailContent { config, person, topic, actions: Vec::new(), more: 0, keys: Vec::new() };
        let (mut seen, reader) = (HashSet::new(), Caller::Person(person.to_owned()));
        for body in
            batch.notices.iter().map(|(_, notice)| &notice.body).filter(|body| seen.insert(*body)).collect::<Vec<_>>()
        {
            if topic == Topic::KeyEnrolled {
                content.keys.extend(Enrolment::verify(body, &self.gate_keys.all()).filter(|it| it.person == person));
            } else if content.actions.len() == SHOWN {
                content.more += 1;
            } else {
                let found = self
                    .repo
                    .find(body)
                    .await
                    .or_else(|it| if it.reason == Reason::RecordInvalid { Ok(None) } else { Err(it) })?;
                content.actions.extend(found.filter(|stored| {
                    config.directory.may_see(&reader, &stored.action)
                        && (topic != Topic::Reminder || config.directory.waits_for(person, &stored.action))
                }));
            }
        }
        Ok(content)
    }
}
