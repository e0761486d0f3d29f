//! Taking in what the gate has looked up, and letting nothing be armed on an older look.

use std::time::Duration;

use keyturn_base::digest::Digest;

use super::check::Check;
use super::halt::{Halt, Wait};
use crate::events::{FactsFound, Payload};
use crate::machine::context::Machine;
use crate::model::{Code, Denial, FactValues, Facts, Miss, Observation};
use crate::rules::FactTerms;

/// Older than this, its node has stalled between the lookup and the commit.
const FRESH_FOR: Duration = Duration::from_secs(30);

/// Before the signals, so that an action which waits for its facts does not keep asking its issuers.
pub(super) const KNOWN: Check = Check { reads: |_| Vec::new(), run: |machine, _| machine.check_facts() };

/// After the signals, so that the lookup is the last thing to be waited for.
pub(super) const FRESH: Check = Check {
    reads: |_| Vec::new(),
    run: |machine, _| {
        let awaits_votes = machine.awaits_votes();
        let is_fresh = machine.fact_terms().is_none() || machine.observation.is_some();
        if is_fresh || awaits_votes { Ok(()) } else { Err(Halt::Facts(Wait::LookUp)) }
    },
};

impl<'a> Machine<'a> {
    pub(crate) fn fact_terms(&self) -> Option<&'a FactTerms> {
        self.world.directory.knowledge_of(&self.action.tool).facts.as_ref()
    }

    /// Its tool has facts, and it has none that were looked up as the config now says.
    pub(crate) fn lacks_facts(&self) -> bool {
        let own = self.action.facts.as_ref().map(|facts| facts.defined_by);
        self.fact_terms().is_some_and(|terms| own != Some(terms.defined_by))
    }

    /// What a decision covers of the facts.
    pub(crate) fn hash_of_steady_facts(&self) -> Option<Digest> {
        self.action.hash_of_facts(&self.action.fact_values().without(&self.fact_terms()?.volatile))
    }

    fn check_facts(&mut self) -> Result<(), Halt> {
        let Some(terms) = self.fact_terms() else { return Ok(()) };
        let is_usable = |it: &&Observation| it.defined_by == terms.defined_by && self.world.now < it.at + FRESH_FOR;
        self.observation = self.observation.filter(is_usable);
        let Some(observation) = self.observation else {
            let must_look = self.lacks_facts() || matches!(self.action.code, Code::FactBusy | Code::FactUnavailable);
            return if must_look { Err(Halt::Facts(Wait::LookUp)) } else { Ok(()) };
        };
        self.check_turns(observation)?;
        match &observation.outcome {
            Ok(values) => self.adopt(values, observation),
            Err(Miss::Busy) => return Err(Halt::Facts(Wait::Overtaken)),
            Err(Miss::Unavailable(why)) => return Err(Halt::Facts(Wait::Unavailable(why.clone()))),
            Err(Miss::Missing(why)) => return Err(Denial::new(Code::FactMissing, why).into()),
            Err(Miss::Invalid(why)) => return Err(Denial::new(Code::FactInvalid, why).into()),
        }
        Ok(())
    }

    fn adopt(&mut self, values: &FactValues, observation: &Observation) {
        let decided_on = self.action.decision.as_ref().map(|decided| decided.terms.facts);
        let was_decided_on = decided_on.is_some_and(|hash| hash == self.hash_of_steady_facts());
        let earlier = self.action.facts.take();
        if let (Some(ruled), Some(earlier)) =
            (&mut self.action.ruled, earlier.as_ref().filter(|it| it.values != *values))
        {
            ruled.facts.get_or_insert_with(|| earlier.values.clone());
        }
        self.action.facts = Some(Facts {
            values: values.clone(),
            before: earlier.as_ref().and_then(|it| it.before.clone()),
            at: observation.at,
            salt: earlier.as_ref().map_or(observation.salt, |it| it.salt),
            defined_by: observation.defined_by,
            turns: observation.turns.keys().copied().collect(),
        });
        let has_changed = was_decided_on && decided_on != Some(self.hash_of_steady_facts());
        if let Some(facts) = self.action.facts.as_mut().filter(|_| has_changed) {
            facts.before = earlier.map(|it| it.values);
        }
        if let Some(sha256) = self.action.hash_of_facts(values) {
            self.record(Payload::FactsFound(FactsFound { sha256 }));
        }
    }
}
