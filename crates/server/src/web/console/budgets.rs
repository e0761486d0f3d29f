//! A budget's account in words.

use keyturn_core::shared::TASK_BUDGET;
use keyturn_engine::admin::Balance;

use crate::web::common::Verbatim;
use crate::wording;

pub fn budget_name(budget: &Balance) -> Verbatim {
    let name = if budget.name == TASK_BUDGET { "Own budget".to_owned() } else { format!("Budget {}", budget.name) };
    let holder = budget.task.as_ref().map(|task| format!(" of the task {task}"));
    Verbatim::new(
        &(name + &holder.or_else(|| budget.agent.as_ref().map(|agent| format!(" of {agent}"))).unwrap_or_default()),
    )
}

pub fn budget_left(budget: &Balance) -> String {
    let unit = budget.unit.as_ref().map(|unit| format!(" {unit}")).unwrap_or_default();
    format!("{} of {}{unit} left", wording::number(&budget.left), wording::number(&budget.limit))
}
