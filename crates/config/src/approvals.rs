use std::collections::{BTreeMap, BTreeSet};

use keyturn_base::text::suggest;
use keyturn_core::rules::{ApprovalRule, ApprovalTerms, Escalation};

use crate::error::ConfigError;
use crate::file::{ApprovalTable, File};
use crate::roster::Posts;
use crate::source::Source;

pub fn read(file: &File, source: &Source, posts: &mut Posts) -> Result<BTreeMap<String, ApprovalTerms>, ConfigError> {
    file.approvals.iter().map(|(name, table)| Ok((name.clone(), read_one(name, table, file, source, posts)?))).collect()
}

fn read_one(
    name: &str,
    table: &ApprovalTable,
    file: &File,
    source: &Source,
    posts: &mut Posts,
) -> Result<ApprovalTerms, ConfigError> {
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
    let groups: BTreeSet<_> = file.people.values().flat_map(|person| &person.groups).map(String::as_str).collect();
    let nobody_in =
        |key, group: &str| at(key).error(format!("nobody is in the group `{group}`"), suggest(group, groups.clone()));
    let too_few = |most| {
        let message = format!("a quorum of {quorum} can never be met: no tenant has more than {most} in `{group}`");
        (quorum > most).then(|| at("quorum").error(message, "lower the quorum, or add people to the group"))
    };
    let vacancy = members_by_tenant.into_values().max().map_or_else(|| Some(nobody_in("group", group)), too_few);
    posts.add(format!("quorum {name} {group} {quorum}"), vacancy);
    if table.expires_after.0.is_zero() {
        return Err(at("expires_after").error("nobody would have time to vote", "write a longer time"));
    }
    if table.remind_every.is_some_and(|every| every.0.as_secs() == 0) {
        return Err(at("remind_every").error("reminders would never pause", "write a second or more"));
    }
    if let Some(escalate) = &table.escalate {
        let vacancy = (!groups.contains(escalate.group.as_str())).then(|| nobody_in("escalate", &escalate.group));
        posts.add(format!("escalation {name} {}", escalate.group), vacancy);
        if escalate.after.0 >= table.expires_after.0 {
            return Err(at("escalate").error("the approval expires before it would escalate", "shorten `after`"));
        }
    }
    let rule =
        ApprovalRule { name: name.to_owned(), group: group.clone(), quorum, allow_requester: table.allow_requester };
    Ok(ApprovalTerms {
        rule,
        expires_after: table.expires_after.0,
        remind_every: table.remind_every.map(|every| every.0),
        escalate: table.escalate.as_ref().map(|it| Escalation { after: it.after.0, group: it.group.clone() }),
    })
}
