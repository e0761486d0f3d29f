//! The check that an action which ended unsent had no effect.

use std::time::Duration;

use crate::events::{Alarm, Basis, CheckKind, Checked, Payload, UNEXPECTED_EFFECT};
use crate::machine::context::{Effect, FAILED_CHECK, LEASE_GRACE, Machine, PASSED_CHECK, Progress};
use crate::model::{Absence, Finding, Reading};
use crate::rules::Readback;

/// Short, because the record is sealed, and can be fetched, only once the check has ended.
pub const ABSENCE_TIMEOUT: Duration = Duration::from_secs(10);
const ASK_FOR: Duration = Duration::from_secs(3);
const ASK_EVERY: Duration = Duration::from_millis(500);

impl Machine<'_> {
    /// The tool is asked only about an action that got past schema, brakes and grant, so that an agent cannot probe it.
    pub(crate) fn check_absence(&mut self) -> Progress {
        if !self.action.screened || self.readback() != Readback::Settles {
            return self.conclude_absence(None);
        }
        self.action.due_at = Some(self.world.now + ABSENCE_TIMEOUT + LEASE_GRACE);
        self.effect = Some(Effect::ReadBack { attempt: 0 });
        Ok(())
    }

    pub(crate) fn absence_read(&mut self, reading: &Reading) -> Progress {
        let give_up_at = self.action.updated_at.max(self.world.booted_at) + ASK_FOR;
        if reading.finding == Finding::Unknown && self.world.now < give_up_at {
            self.action.due_at = Some(self.world.now + ASK_EVERY);
            return Ok(());
        }
        self.conclude_absence(Some(reading))
    }

    fn conclude_absence(&mut self, reading: Option<&Reading>) -> Progress {
        let finding = reading.map(|reading| reading.finding);
        let absence = match finding {
            // A restore may have lost its arming, so the lack of one proves nothing.
            None if self.action.lookup.is_some() => Absence::Unconfirmed,
            None | Some(Finding::Absent | Finding::Refused) => Absence::Confirmed,
            Some(Finding::Unknown) => Absence::Unconfirmed,
            Some(Finding::Present | Finding::Mismatch | Finding::Pending) => Absence::Contradicted,
        };
        let own_basis = if self.action.run.is_some() { Basis::NoAttemptTaken } else { Basis::NeverArmed };
        let passed = absence == Absence::Confirmed;
        self.record(Payload::Checked(Checked {
            check: if passed { PASSED_CHECK } else { FAILED_CHECK },
            kind: CheckKind::Absence.into(),
            passed,
            finding: finding.map(Into::into),
            reply: reading.and_then(|reading| reading.reply.clone()),
            attempt: None,
            basis: Some([own_basis].into_iter().chain(reading.map(|_| Basis::Readback)).map(Into::into).collect()),
        }));
        if absence == Absence::Contradicted {
            self.action.alarm = true;
            self.record(Payload::Alarm(Alarm { code: UNEXPECTED_EFFECT.to_owned(), subject: None }));
            self.action.message.push_str(" Alarm: the gate never sent it, yet the tool shows an effect under its id.");
        }
        self.action.absence = Some(absence);
        self.action.due_at = None;
        self.seal(self.action.state().as_str(), passed.then_some(PASSED_CHECK))
    }
}
