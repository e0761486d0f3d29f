//! Days and hours on the reader's clock.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use keyturn_base::time::Time;

pub fn local(time: Time, zone: Tz) -> DateTime<Tz> {
    time.utc().with_timezone(&zone)
}

/// When the clock first shows this time, or a later one where it skips this.
pub fn first_at(clock: NaiveDateTime, zone: Tz) -> Time {
    let mut later = (0..=48).filter_map(|halves| clock.checked_add_signed(TimeDelta::minutes(30 * halves)));
    let found = later.find_map(|clock| zone.from_local_datetime(&clock).earliest());
    Time(found.map_or(clock.and_utc().timestamp_millis(), |found| found.timestamp_millis()))
}

pub fn start_of(day: NaiveDate, zone: Tz) -> Time {
    first_at(day.and_time(NaiveTime::MIN), zone)
}

#[cfg(test)]
mod tests {
    use chrono_tz::America::{Los_Angeles, Santiago};

    use super::*;

    #[test]
    fn a_day_starts_by_its_own_offset_even_where_midnight_is_skipped() {
        for (day, zone, start) in [
            ("2026-03-08", Los_Angeles, "2026-03-08T08:00:00.000Z"),
            ("2026-03-09", Los_Angeles, "2026-03-09T07:00:00.000Z"),
            ("2024-09-08", Santiago, "2024-09-08T04:00:00.000Z"),
        ] {
            assert_eq!(start_of(day.parse().unwrap(), zone).to_string(), start);
        }
    }
}
