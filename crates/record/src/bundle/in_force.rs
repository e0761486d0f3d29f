//! What a ledger says was revoked, retired or stopped, against what its records say was done.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use keyturn_base::digest::Digest;
use keyturn_base::keys::KeyId;
use keyturn_base::time::Time;
use keyturn_core::events::{BrakeChanged, KeyRevoked, Kind, Payload};
use keyturn_core::shared::Brake;

use super::entry::Opened;
use crate::envelope::Envelope;
use crate::failure::{Failure, require};

/// For an entry that does not say when it took effect: its own time was read outside its commit.
const LEEWAY: Duration = Duration::from_secs(1);
const NEVER: Time = Time(i64::MAX);

#[derive(Default)]
pub struct InForce {
    revoked: HashMap<KeyId, Time>,
    retired: HashSet<String>,
    /// When each standing approval was revoked, by its id.
    withdrawn: HashMap<String, Time>,
    /// Of each standing approval, by the hash of its statement.
    uses: HashMap<Digest, u32>,
    /// Each kill switch and hold with its start, by its end and its id. So a record meets only those that reach it.
    brakes: BTreeMap<(Time, String), (Time, Brake)>,
}

impl InForce {
    /// A record is listed after all that was committed before its seal, so one pass is enough.
    pub fn follow(&mut self, Opened { event, record, .. }: &Opened) -> Result<(), Failure> {
        let Some(record) = record else { return self.learn(event) };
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
        for used in &account.standing {
            let is_revoked = self.withdrawn.get(&used.id).is_some_and(|revoked_at| *revoked_at < used.at);
            require(
                !is_revoked,
                "keyturn.standing_invalid",
                &format!("the standing approval {} counts after its revocation", used.id),
            )?;
            let Some((statement, terms)) = &used.terms else { continue };
            let uses = self.uses.entry(*statement).or_default();
            *uses += 1;
            require(
                *uses <= terms.max_uses,
                "keyturn.standing_overrun",
                &format!("the standing approval {} has more uses than it allows", used.id),
            )?;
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

    fn learn(&mut self, event: &Envelope) -> Result<(), Failure> {
        // A brake may have terms of a later release. A revocation that cannot be read must not pass for none.
        let is_revocation =
            [Kind::KeyRevoked, Kind::GateKeyRetired, Kind::StandingRevoked].into_iter().any(|kind| event.is(kind));
        let payload = if is_revocation { event.read()? } else { event.read().unwrap_or_default() };
        let Some(payload) = payload else { return Ok(()) };
        let place = |brake: &Brake| (brake.terms.until.unwrap_or(NEVER), brake.id.clone());
        match payload {
            Payload::KeyRevoked(KeyRevoked { key, in_force_at, .. }) => {
                self.revoked.entry(key).or_insert(in_force_at.unwrap_or(event.time + LEEWAY));
            }
            Payload::StandingRevoked(revoked) => drop(self.withdrawn.insert(revoked.id, revoked.in_force_at)),
            Payload::GateKeyRetired(retired) => drop(self.retired.insert(retired.kid)),
            Payload::BrakeSet(BrakeChanged { brake, in_force_at }) if brake.stops_calls() => {
                self.brakes.insert(place(&brake), (in_force_at.unwrap_or(event.time + LEEWAY), brake));
            }
            Payload::BrakeLifted(BrakeChanged { brake, in_force_at }) => {
                let Some(((end, id), on)) = self.brakes.remove_entry(&place(&brake)) else { return Ok(()) };
                self.brakes.insert((end.min(in_force_at.unwrap_or(event.time - LEEWAY)), id), on);
            }
            _ => {}
        }
        Ok(())
    }
}
