//! A budget's account in words.

use bigdecimal::Signed;
use keyturn_base::text::excerpt;
use keyturn_core::shared::TASK_BUDGET;
use keyturn_engine::admin::Balance;

use crate::web::common::Verbatim;
use crate::wording;

const VALUE_CHARS: usize = 100;

pub fn budget_name(budget: &Balance) -> Verbatim {
    let name = if budget.name == TASK_BUDGET { "Own budget".to_owned() } else { format!("Budget {}", budget.name) };
    let holder = budget.task.as_ref().map(|task| format!(" of the task {task}"));
    let holder = holder.or_else(|| budget.value.as_ref().map(|value| format!(" for {}", excerpt(value, VALUE_CHARS))));
    Verbatim::new(
        &(name + &holder.or_else(|| budget.agent.as_ref().map(|agent| format!(" of {agent}"))).unwrap_or_default()),
    )
}

pub fn budget_left(budget: &Balance) -> String {
    let unit = budget.unit.as_ref().map(|unit| format!(" {unit}")).unwrap_or_default();
    let after = budget.to_come.as_ref().map(|cost| (&budget.limit - &budget.spent - cost).normalized()).map(|after| {
        let side = if after.is_negative() { " over" } else { "" };
        format!("; {}{side} after this", wording::number(&after.abs()))
    });
    format!(
        "{} of {}{unit} left{}",
        wording::number(&budget.left),
        wording::number(&budget.limit),
        after.unwrap_or_default()
    )
}
