//! Counting approvals where stages follow each other. One person counts in one stage of a chain.

use std::collections::{BTreeMap, BTreeSet};

use keyturn_base::time::Time;

use crate::model::{Action, Assent, Need};
use crate::rules::Directory;

/// The places of a need and of the stages before it, the last stage first.
pub fn chain_to(needs: &[Need], last: usize) -> Vec<usize> {
    let before =
        |place: &usize| needs[..*place].iter().position(|it| Some(&it.rule.name) == needs[*place].rule.after.as_ref());
    std::iter::successors(Some(last), before).collect()
}

fn is_followed(needs: &[Need], place: usize) -> bool {
    needs.iter().any(|other| other.rule.after.as_ref() == Some(&needs[place].rule.name))
}

/// Each chain, whole. A rule that is no stage is a chain of one.
pub fn chains(needs: &[Need]) -> impl Iterator<Item = Vec<usize>> {
    (0..needs.len()).filter(|place| !is_followed(needs, *place)).map(|last| chain_to(needs, last))
}

pub struct Count<'a> {
    pub directory: &'a Directory,
    pub action: &'a Action,
}

impl Count<'_> {
    /// Starts over, since a vote that has lapsed changes where the later ones count.
    pub fn recount(&self, needs: &mut [Need], ballots: &[Assent], now: Time) {
        for need in needs.iter_mut() {
            (need.approved_by, need.standing) = Default::default();
        }
        for (index, assent) in ballots.iter().enumerate() {
            self.add(needs, assent);
            // A standing approval was given for whenever its turn would come.
            for earlier in ballots[..index].iter().filter(|it| matches!(it, Assent::Standing(_))) {
                self.add(needs, earlier);
            }
        }
        for place in 0..needs.len() {
            let earlier = &chain_to(needs, place)[1..];
            let has_come = !earlier.is_empty() && earlier.iter().all(|it| needs[*it].missing() == 0);
            let counted = earlier.iter().flat_map(|it| needs[*it].approved_by.clone());
            needs[place].in_other_stages = counted.chain(self.kept_for_later(needs, place)).collect();
            needs[place].turn_since = has_come.then(|| needs[place].turn_since.unwrap_or(now));
        }
    }

    fn add(&self, needs: &mut [Need], assent: &Assent) {
        let (person, cover) = (assent.person(), if let Assent::Standing(cover) = assent { Some(cover) } else { None });
        for place in 0..needs.len() {
            let (need, chain) = (&needs[place], chain_to(needs, place));
            // A spare vote in an early stage would keep its person from a later one, and a spare use would be wasted.
            let takes_more = need.missing() > 0 || (cover.is_none() && !is_followed(needs, place));
            let counts = takes_more
                && cover.is_none_or(|cover| cover.approval == need.rule.name)
                && chain[1..].iter().all(|earlier| needs[*earlier].missing() == 0)
                && chain.iter().flat_map(|stage| &needs[*stage].approved_by).all(|counted| counted != person)
                && self.directory.may_approve(person, need, self.action);
            if counts && !self.kept_for_later(needs, place).contains(person) {
                needs[place].approved_by.push(person.to_owned());
                needs[place].standing.extend(cover.map(|cover| (person.to_owned(), cover.id.clone())));
            }
        }
    }

    /// Those without whom a later stage could not be met.
    fn kept_for_later(&self, needs: &[Need], place: usize) -> BTreeSet<String> {
        let mut kept = BTreeSet::new();
        if needs[place].missing() == 0 || !is_followed(needs, place) {
            return kept;
        }
        for chain in chains(needs).filter(|chain| chain.contains(&place) && self.can_be_met(needs, chain)) {
            let later = chain.iter().take_while(|stage| **stage != place);
            for person in later.flat_map(|stage| self.candidates(needs, &chain, *stage)) {
                let mut supposed = needs.to_vec();
                supposed[place].approved_by.push(person.clone());
                kept.extend((!self.can_be_met(&supposed, &chain)).then(|| person.clone()));
            }
        }
        kept
    }

    /// Whether a different person can be found for each approval that the chain lacks.
    pub fn can_be_met(&self, needs: &[Need], chain: &[usize]) -> bool {
        let candidates: Vec<_> = chain.iter().map(|stage| self.candidates(needs, chain, *stage)).collect();
        let seats = chain.iter().zip(&candidates).flat_map(|(stage, all)| vec![all; needs[*stage].missing()]);
        let (seats, mut seated) = (seats.collect::<Vec<_>>(), BTreeMap::new());
        (0..seats.len()).all(|seat| fill(seat, &seats, &mut seated, &mut BTreeSet::new()))
    }

    /// No more than the whole chain lacks: with that many, a stage cannot run short.
    fn candidates<'a>(&'a self, needs: &'a [Need], chain: &[usize], stage: usize) -> BTreeSet<&'a String> {
        let (enough, mut found) = (chain.iter().map(|it| needs[*it].missing()).sum::<usize>(), BTreeSet::new());
        let is_free = |name: &&String| chain.iter().all(|it| !needs[*it].approved_by.contains(name));
        for name in self.directory.approvers(&needs[stage], self.action).filter(is_free) {
            if found.len() == enough {
                break;
            }
            found.insert(name);
        }
        found
    }
}

/// Finds a person for the seat, if need be by moving others to another of theirs.
fn fill<'a>(
    seat: usize,
    seats: &[&BTreeSet<&'a String>],
    seated: &mut BTreeMap<&'a String, usize>,
    tried: &mut BTreeSet<&'a String>,
) -> bool {
    for person in seats[seat] {
        if tried.insert(person) && seated.get(person).copied().is_none_or(|taken| fill(taken, seats, seated, tried)) {
            seated.insert(person, seat);
            return true;
        }
    }
    false
}
