//! Five-field crontabs in a time zone, read as crontab reads them.
//!
//! The `cron` crate counts Sunday as 1, ANDs the two day fields and mishandles daylight saving. So it is given only
//! translated fields and wall-clock times, and the zone is applied here: a time that a gap skips comes at the gap's
//! end, and one that a fold repeats comes only once.

use std::collections::BTreeSet;
use std::iter::successors;
use std::sync::Arc;

use chrono::{DateTime, LocalResult, NaiveDateTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use cron::Schedule;

use crate::time::Time;

const MINUTE: TimeDelta = TimeDelta::minutes(1);
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/// The minutes that any of its lines names.
#[derive(Clone, Debug)]
pub struct Crontab {
    schedules: Arc<[Schedule]>,
    zone: Tz,
}

impl Crontab {
    pub fn new(lines: &[String], zone: Tz) -> Result<Self, String> {
        let mut schedules = Vec::new();
        for line in lines {
            let parsed = parse_line(line).map_err(|cause| format!("{line:?} is not a crontab: {cause}"))?;
            if parsed.iter().all(|schedule| schedule.after(&DateTime::<Utc>::UNIX_EPOCH).next().is_none()) {
                return Err(format!("{line:?} names a day that never comes"));
            }
            schedules.extend(parsed);
        }
        Ok(Self { schedules: schedules.into(), zone })
    }

    pub fn includes(&self, time: Time) -> bool {
        let minute = floor(time);
        let wall = self.wall_clock(minute);
        let around = |step: TimeDelta| successors(Some(wall + step), move |wall| Some(*wall + step));
        let is_repeated =
            |wall: &NaiveDateTime| matches!(self.zone.from_local_datetime(wall), LocalResult::Ambiguous(..));
        if self.first_instant(wall) != Some(minute) {
            // The second time round, only a window that never closed is still open.
            let mut fold = around(-MINUTE).take_while(is_repeated).chain(around(MINUTE).take_while(is_repeated));
            return self.names(wall) && fold.all(|wall| self.names(wall));
        }
        let mut skipped = around(-MINUTE).take_while(|wall| self.first_instant(*wall).is_none());
        self.names(wall) || skipped.any(|wall| self.names(wall))
    }

    /// The start of the first of its minutes after the one that `time` is in.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        let minute = floor(time);
        let following = Time((minute + MINUTE).timestamp_millis());
        if self.includes(following) {
            return Some(following);
        }
        let from = self.wall_clock(minute).and_utc();
        let instant = |wall: DateTime<Utc>| {
            successors(Some(wall.naive_utc()), |wall| Some(*wall + MINUTE)).find_map(|wall| self.first_instant(wall))
        };
        let next = |schedule: &Schedule| schedule.after(&from).filter_map(instant).find(|at| *at > minute);
        self.schedules.iter().filter_map(next).min().map(|at| Time(at.timestamp_millis()))
    }

    fn names(&self, wall: NaiveDateTime) -> bool {
        self.schedules.iter().any(|schedule| schedule.includes(wall.and_utc()))
    }

    fn wall_clock(&self, instant: DateTime<Utc>) -> NaiveDateTime {
        instant.with_timezone(&self.zone).naive_local()
    }

    /// `None` in a gap.
    fn first_instant(&self, wall: NaiveDateTime) -> Option<DateTime<Utc>> {
        self.zone.from_local_datetime(&wall).earliest().map(|at| at.to_utc())
    }
}

fn floor(time: Time) -> DateTime<Utc> {
    Time(time.0 - time.0.rem_euclid(60_000)).utc()
}

fn parse_line(line: &str) -> Result<Vec<Schedule>, String> {
    let line = match line.trim().to_lowercase().as_str() {
        "@hourly" => "0 * * * *",
        "@daily" | "@midnight" => "0 0 * * *",
        "@weekly" => "0 0 * * 0",
        "@monthly" => "0 0 1 * *",
        "@yearly" | "@annually" => "0 0 1 1 *",
        _ => line,
    };
    // Other dialects write `?` for a day field that is left open.
    let line = line.replace('?', "*");
    let [minute, hour, day, month, weekday] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err("it needs five fields: minute, hour, day of month, month and day of week".to_owned());
    };
    let weekdays = translate_weekdays(weekday).ok_or("the day of week runs from 0 to 7, or from sun to sat")?;
    let schedule = |day: &str, weekdays: &str| {
        format!("0 {minute} {hour} {day} {month} {weekdays}").parse::<Schedule>().map_err(|_| {
            "the minute runs from 0 to 59, the hour to 23, the day from 1 to 31, the month to 12, and a range upward".to_owned()
        })
    };
    if day.starts_with('*') || weekday.starts_with('*') {
        return Ok(vec![schedule(day, &weekdays)?]);
    }
    Ok(vec![schedule(day, "*")?, schedule("*", &weekdays)?])
}

/// Spells the field out as a list, in the `cron` crate's numbering.
fn translate_weekdays(field: &str) -> Option<String> {
    let number = |text: &str| {
        WEEKDAYS
            .iter()
            .position(|name| name.eq_ignore_ascii_case(text))
            .or_else(|| text.parse().ok().filter(|day| *day <= 7))
    };
    let mut days = BTreeSet::new();
    for item in field.split(',') {
        let (range, step) = item.split_once('/').map_or((item, None), |(range, step)| (range, Some(step)));
        let (first, last) = match range.split_once('-') {
            _ if range == "*" => (0, 6),
            Some((first, last)) => (number(first)?, number(last)?),
            None => (number(range)?, if step.is_some() { 7 } else { number(range)? }),
        };
        let last = if last == 0 && first > 0 { 7 } else { last };
        let step = step.map_or(Some(1), |step| step.parse().ok()).filter(|step| *step > 0 && first <= last)?;
        days.extend((first..=last).step_by(step).map(|day| day % 7 + 1));
    }
    Some(days.iter().map(usize::to_string).collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn berlin(line: &str) -> Crontab {
        Crontab::new(&[line.to_owned()], Tz::Europe__Berlin).unwrap()
    }

    fn at(time: &str) -> Time {
        format!("2027-{time}:00Z").parse().unwrap()
    }

    fn minutes(from: Time, count: u64) -> impl Iterator<Item = Time> {
        (0..count).map(move |minute| from + Duration::from_secs(60 * minute))
    }

    /// The instants within ten hours at which a closed window opens.
    fn openings(crontab: &Crontab, from: &str) -> Vec<Time> {
        minutes(at(from), 600)
            .filter(|time| crontab.includes(*time) && !crontab.includes(*time - Duration::from_secs(1)))
            .collect()
    }

    #[test]
    fn days_of_the_week_are_counted_as_in_crontab() {
        // The third of January is a Sunday.
        let days =
            |line| (3..10).filter(|day| berlin(line).includes(at(&format!("01-0{day}T11:00")))).collect::<Vec<_>>();
        assert_eq!(days("* * * * 1-5"), [4, 5, 6, 7, 8]);
        assert_eq!(days("* * * * MON-fri"), [4, 5, 6, 7, 8]);
        assert_eq!(days("* * ? * 1-5"), [4, 5, 6, 7, 8]);
        assert_eq!(days("* * * * 0"), [3]);
        assert_eq!(days("* * * * 5-7"), [3, 8, 9]);
        assert_eq!(days("* * * * sat-sun"), [3, 9]);
        assert_eq!(days("* * * * */3"), [3, 6, 9]);
        assert_eq!(days("* * 7 * 1"), [4, 7], "either day field may match");
        assert_eq!(days("* 11 * * *"), [0; 0], "it is noon in Berlin");
    }

    #[test]
    fn a_time_in_the_gap_or_the_fold_comes_exactly_once() {
        for (line, from, expected) in [
            ("30 2 * * *", "03-27T22:00", "03-28T01:00"),
            ("* 2 * * *", "03-27T22:00", "03-28T01:00"),
            ("30 2 * * *", "10-30T22:00", "10-31T00:30"),
            ("0-29 2 * * *", "10-30T22:00", "10-31T00:00"),
            ("* 1-4 * * *", "10-30T22:00", "10-30T23:00"),
        ] {
            assert_eq!(openings(&berlin(line), from), [at(expected)], "{line}");
            assert_eq!(berlin(line).next_after(at(from)), Some(at(expected)), "{line}");
        }
        assert_eq!(berlin("30 2 * * *").next_after(at("10-31T00:30")), Some(at("11-01T01:30")));
    }

    #[test]
    fn the_next_minute_is_the_first_that_is_included() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let minute = random.choice(["*", "0", "30", "*/20", "10-50", "59"]).unwrap();
            let hour = random.choice(["*", "2", "1-3", "*/2", "3"]).unwrap();
            let crontab = berlin(&format!("{minute} {hour} * * *"));
            let from = at(random.choice(["03-27T23:00", "10-30T23:00"]).unwrap())
                + Duration::from_secs(60 * random.u64(..240));
            let expected = minutes(from, 3000).skip(1).find(|time| crontab.includes(*time));
            assert_eq!(crontab.next_after(from), expected, "{minute} {hour} from {from}");
        }
    }

    #[test]
    fn a_nickname_stands_for_the_first_minute_of_its_period() {
        for (line, next) in [
            ("@hourly", "01-05T12:00"),
            ("@daily", "01-05T23:00"),
            ("@weekly", "01-09T23:00"),
            ("@monthly", "01-31T23:00"),
            ("@yearly", "12-31T23:00"),
        ] {
            assert_eq!(berlin(line).next_after(at("01-05T11:30")), Some(at(next)), "{line}");
        }
    }

    #[test]
    fn what_is_no_crontab_is_refused() {
        for line in [
            "",
            "@reboot",
            "* * * *",
            "0 * * * * *",
            "60 * * * *",
            "* 24 * * *",
            "* 17-9 * * *",
            "* * * * 8",
            "*/0 * * * *",
            "0 0 30 2 *",
        ] {
            assert!(Crontab::new(&[line.to_owned()], Tz::UTC).is_err(), "{line}");
        }
    }
}
