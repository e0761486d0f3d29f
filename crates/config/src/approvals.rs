use std::collections::{BTreeMap, BTreeSet};

use keyturn_core::approval::ApprovalRule;
use keyturn_core::directory::ApprovalTerms;
use keyturn_core::text::suggest;

use crate::error::ConfigError;
use crate::file::{ApprovalTable, File};
use crate::source::Source;

pub fn read(file: &File, source: &Source) -> Result<BTreeMap<String, ApprovalTerms>, ConfigError> {
    file.approvals.iter().map(|(name, table)| Ok((name.clone(), read_one(name, table, file, source)?))).collect()
}

fn read_one(name: &str, table: &ApprovalTable, file: &File, source: &Source) -> Result<ApprovalTerms, ConfigError> {
    let at = |key| source.at(&["approvals", name, key]);
    source.check_name(&["approvals", name], name)?;
    let (group, quorum) = (&table.group, table.quorum);
    if quorum == 0 {
        return Err(at("quorum").error("a quorum of 0 would approve with no vote", "write 1 or more"));
    }
    let mut members_by_tenant = BTreeMap::<_, usize>::new();
    for person in file.people.values().filter(|person| person.groups.contains(group)) {
        *members_by_tenant.entry(&person.tenant).or_default() += 1;
    }
    let Some(most) = members_by_tenant.into_values().max() else {
        let groups: BTreeSet<_> = file.people.values().flat_map(|person| &person.groups).map(String::as_str).collect();
        return Err(at("group").error(format!("nobody is in the group `{group}`"), suggest(group, groups)));
    };
    if quorum > most {
        let message = format!("a quorum of {quorum} can never be met: no tenant has more than {most} in `{group}`");
        return Err(at("quorum").error(message, "lower the quorum, or add people to the group"));
    }
    if table.expires_after.0.is_zero() {
        return Err(at("expires_after").error("nobody would have time to vote", "write a longer time"));
    }
    let rule =
        ApprovalRule { name: name.to_owned(), group: group.clone(), quorum, allow_requester: table.allow_requester };
    Ok(ApprovalTerms { rule, expires_after: table.expires_after.0 })
}
