//! A rejection stands against the same call.

use super::check::{Check, Checking};
use super::halt::Halt;
use crate::machine::context::Machine;
use crate::model::{Code, Denial};
use crate::shared::entries;

pub(super) const CHECK: Check = Check { reads: |subject| vec![entries::veto(subject.action).key], run };

fn run(machine: &mut Machine<'_>, _: &mut Checking<'_>) -> Result<(), Halt> {
    let veto = machine.world.shared.get(&entries::veto(&machine.action))?;
    let Some(veto) = veto.filter(|veto| veto.until > machine.world.now) else { return Ok(()) };
    let message = format!("This same call was action {}, and {}", veto.action, veto.message);
    Err(Denial::new(Code::ApprovalRejected, message).into())
}
