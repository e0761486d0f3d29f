//! What a ledger says was revoked, retired or stopped, against what its records say was done.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use keyturn_base::keys::KeyId;
use keyturn_base::time::Time;
use keyturn_core::model::Kind;
use keyturn_core::shared::Brake;
use serde::Deserialize;

use super::entry::Opened;
use crate::envelope::Envelope;
use crate::failure::{Failure, require};
use crate::ledger::IN_FORCE_AT;

/// For an entry that does not say when it took effect: its own time was read outside its commit.
const LEEWAY: Duration = Duration::from_secs(1);
const NEVER: Time = Time(i64::MAX);

#[derive(Default)]
pub struct Standing {
    revoked: HashMap<KeyId, Time>,
    retired: HashSet<String>,
    /// Each kill switch and hold with its start, by its end and its id. So a record meets only those that reach it.
    brakes: BTreeMap<(Time, String), (Time, Brake)>,
}

impl Standing {
    /// A record is listed after all that was committed before its seal, so one pass is enough.
    pub fn follow(&mut self, Opened { event, record, .. }: &Opened) -> Result<(), Failure> {
        let Some(record) = record else {
            self.learn(event);
            return Ok(());
        };
        let is_retired = self.retired.contains(&record.kid);
        require(!is_retired, "keyturn.key_retired", "it is listed after the retirement of the key that signed it")?;
        let Some(account) = &record.account else { return Ok(()) };
        for (key, used_at) in &account.key_uses {
            if let Some(revoked_at) = self.revoked.get(key).filter(|revoked_at| *revoked_at < used_at) {
                let detail =
                    format!("a vote by the key {key} counts at {used_at}, after its revocation at {revoked_at}");
                return Err(Failure::new("keyturn.key_revoked", detail));
            }
        }
        let call = &account.proposal;
        for armed_at in &account.armed_at {
            let mut not_ended = self.brakes.range((Time(armed_at.0 + 1), String::new())..).map(|(_, it)| it);
            if let Some((_, brake)) = not_ended
                .find(|(start, brake)| start < armed_at && brake.covers_call(&call.agent, &call.tool, &call.task))
            {
                let detail = format!("its call was armed at {armed_at}, while the brake {} was on", brake.id);
                return Err(Failure::new("keyturn.armed_under_brake", detail));
            }
        }
        Ok(())
    }

    fn learn(&mut self, event: &Envelope) -> Option<()> {
        let payload = &event.payload;
        let in_force_at = Time::deserialize(&payload[IN_FORCE_AT]).ok();
        let brake = || {
            let brake = Brake::deserialize(payload).ok().filter(Brake::stops_calls)?;
            Some(((brake.terms.until.unwrap_or(NEVER), brake.id.clone()), brake))
        };
        match Kind::named(&event.kind)? {
            Kind::KeyRevoked => {
                let key = KeyId::deserialize(&payload["key"]).ok()?;
                self.revoked.entry(key).or_insert(in_force_at.unwrap_or(event.time + LEEWAY));
            }
            Kind::GateKeyRetired => drop(self.retired.insert(payload["kid"].as_str()?.to_owned())),
            Kind::BrakeSet => {
                let (place, brake) = brake()?;
                self.brakes.insert(place, (in_force_at.unwrap_or(event.time + LEEWAY), brake));
            }
            Kind::BrakeLifted => {
                let ((end, id), _) = brake()?;
                let on = self.brakes.remove(&(end, id.clone()))?;
                self.brakes.insert((end.min(in_force_at.unwrap_or(event.time - LEEWAY)), id), on);
            }
            _ => {}
        }
        Some(())
    }
}
