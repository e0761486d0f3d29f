use std::time::Duration;

use chrono_tz::Tz;
use keyturn_base::crontab::Crontab;
use keyturn_base::digest::Digest;
use keyturn_base::time::Time;

const MINUTE: Duration = Duration::from_secs(60);
/// Two hours before a gap or a fold: in Berlin, and on Lord Howe Island, where the clocks move by half an hour.
const STARTS: [(Tz, &str); 4] = [
    (Tz::Europe__Berlin, "2027-03-27T23:00:00Z"),
    (Tz::Europe__Berlin, "2027-10-30T23:00:00Z"),
    (Tz::Australia__Lord_Howe, "2027-10-02T13:30:00Z"),
    (Tz::Australia__Lord_Howe, "2027-04-03T13:00:00Z"),
];

/// The next minute of a crontab is one that it includes, and it includes none before that.
pub fn check(input: &[u8]) -> Option<()> {
    let [place, offset, ..] = Digest::of(input).0;
    let (zone, start) = STARTS[usize::from(place) % STARTS.len()];
    let crontab = Crontab::new(&[str::from_utf8(input).ok()?.to_owned()], zone).ok()?;
    let from = start.parse::<Time>().ok()? + MINUTE * offset.into();
    let next = crontab.next_after(from);
    assert!(next.is_some_and(|next| next > from && crontab.includes(next)), "{next:?} after {from} in {zone}");
    let mut between = (1..300).map(|minutes| from + MINUTE * minutes).take_while(|time| Some(*time) < next);
    assert_eq!(between.find(|time| crontab.includes(*time)), None, "{next:?} after {from} in {zone}");
    Some(())
}

#[test]
fn holds_for_mixtures() {
    const MINUTES: &[&str] = &["* ", "0 ", "*/20 ", "10-50 ", "15,45 ", "60 "];
    const HOURS: &[&str] = &["* ", "2 ", "1-3 ", "2-3 ", "*/2 ", "1 ", "17-9 "];
    const DAYS: &[&str] = &["* ", "* ", "? ", "28,31 ", "3-4 ", "*/2 "];
    const MONTHS: &[&str] = &["* ", "* ", "feb ", "3-10 "];
    crate::check_mixtures(check, &[MINUTES, HOURS, DAYS, MONTHS, &["*", "0", "1-5", "sat-sun", "*/3", "8"]], 1000);
}
