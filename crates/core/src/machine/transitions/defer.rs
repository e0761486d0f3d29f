//! Deferral to a route, and the way on from there.

use keyturn_base::time::Time;

use crate::events::{Deferred, Held, Payload, Superseded};
use crate::machine::context::{Machine, Progress};
use crate::model::{Code, Phase, Requirement, successor_id};

const DEFERRED: &str = "It is deferred";

impl Machine<'_> {
    /// Of the deferrals that policy demands, those that no operator has released this chain from.
    pub(crate) fn closed_routes(&self, deferrals: &[Requirement]) -> Vec<Requirement> {
        deferrals.iter().filter(|deferral| !self.action.released.contains(&deferral.name)).cloned().collect()
    }

    /// A successor would lose the votes and the fence, and a route that deferred a chain again could do so for ever.
    pub(crate) fn may_defer_to(&self, route: &str) -> bool {
        self.action.approval.is_none()
            && self.action.run.is_none()
            && !self.action.routes.iter().any(|taken| taken == route)
    }

    pub(crate) fn defer(&mut self, deferral: &Requirement) -> Progress {
        self.record(Payload::Deferred(Deferred { route: deferral.name.clone() }));
        self.await_window(Phase::Deferred, Code::PolicyDeferred, DEFERRED, deferral)
    }

    pub(crate) fn hold_for_route(&mut self, deferral: &Requirement) -> Progress {
        self.record(Payload::Held(Held { route: Some(deferral.name.clone()), ..Held::by(Code::RouteClosed) }));
        self.await_window(Phase::Ready, Code::RouteClosed, "It is cleared, but held", deferral)
    }

    fn await_window(&mut self, phase: Phase, code: Code, lead: &str, deferral: &Requirement) -> Progress {
        let (route, opens_at) = (&deferral.name, self.next_opening(&deferral.name));
        let end = opens_at.map_or(format!("an operator releases it from the route {route}"), |at| {
            format!("the route {route} opens, at {at}")
        });
        let sentences = deferral.message.iter().cloned().chain([format!("{lead} until {end}.")]);
        self.action.awaited_route = Some(route.clone());
        self.pause_until(phase, code, sentences.collect::<Vec<_>>().join(" "), opens_at);
        Ok(())
    }

    fn next_opening(&self, route: &str) -> Option<Time> {
        self.world.directory.routes.get(route)?.as_ref()?.next_after(self.world.now)
    }

    /// A window that opened and closed again while the gate was down releases nothing.
    pub(crate) fn leave_deferral(&mut self) -> Progress {
        let route = self.action.awaited_route.clone().unwrap_or_default();
        let is_released = self.action.released.contains(&route);
        if !is_released && !self.world.directory.open_routes(self.world.now).contains(&route) {
            // The opening that its message names may have been missed or moved.
            let before = std::mem::take(&mut self.action.message);
            let deferrals = self.world.evaluation.ruling(&self.policy_context()?).map(|consent| consent.deferrals);
            let deferral = deferrals.unwrap_or_default().into_iter().find(|deferral| deferral.name == route);
            let deferral = deferral.unwrap_or(Requirement { rule: String::new(), name: route.clone(), message: None });
            self.await_window(Phase::Deferred, Code::PolicyDeferred, DEFERRED, &deferral)?;
            if self.action.message != before {
                self.record(Payload::Deferred(Deferred { route }));
            }
            return Ok(());
        }
        if self.cancel_by_brake()? {
            return Ok(());
        }
        if let Err(fault) = self.check_document() {
            return self.deny(fault);
        }
        let successor = successor_id(&self.world.directory.deployment, &self.action);
        let message = format!("The route {route} has passed it on as action {successor}, which takes its place.");
        self.record(Payload::Superseded(Superseded {
            successor: successor.clone(),
            route: Some(route),
            released: is_released,
        }));
        self.end_unsent(Phase::Superseded { successor }, Code::ActionSuperseded, message)
    }
}
