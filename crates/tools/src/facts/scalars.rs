//! Texts, numbers and times, as APIs write them.

use bigdecimal::{BigDecimal, ToPrimitive};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use chrono_tz::Tz;
use keyturn_base::canonical::text_of;
use keyturn_base::time::Time;
use serde_json::Value;

/// An exponent can ask for any number of digits.
const MAX_DIGITS: u64 = 400;
/// Up to the year 9999, which is as far as RFC 3339 can write.
const SECONDS: std::ops::Range<i64> = 0..253_402_300_800;

pub fn text(value: &Value) -> Option<String> {
    (value.is_string() || value.is_i64() || value.is_u64()).then(|| text_of(value).into_owned())
}

pub fn number(value: &Value) -> Option<BigDecimal> {
    let text = text_of(value);
    let is_plain = text.len() as u64 <= MAX_DIGITS && text.parse::<f64>().is_ok_and(f64::is_finite);
    let number = is_plain.then(|| text.parse::<BigDecimal>().ok())??;
    (number.fractional_digit_count().unsigned_abs() <= MAX_DIGITS).then(|| number.normalized())
}

pub fn integer(value: &Value) -> Option<i64> {
    number(value).filter(BigDecimal::is_integer)?.to_i64()
}

pub fn time(value: &Value, zone: Option<Tz>) -> Option<Time> {
    // As seconds this would be a day in 1970.
    if text(value).is_some_and(|text| text.len() == 8 && NaiveDate::parse_from_str(&text, "%Y%m%d").is_ok()) {
        return None;
    }
    if let Some(seconds) = number(value) {
        return (seconds * BigDecimal::from(1000)).to_i64().map(Time).filter(|time| SECONDS.contains(&time.seconds()));
    }
    let text = value.as_str()?;
    let with_offset = || DateTime::parse_from_str(text, "%+").ok()?.to_rfc3339().parse().ok();
    text.parse().ok().or_else(with_offset).or_else(|| {
        let local = text.replacen(' ', "T", 1);
        let local = local.parse::<NaiveDateTime>().or_else(|_| NaiveDateTime::parse_from_str(&local, "%Y-%m-%dT%H:%M"));
        let local = local.or_else(|_| text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN))).ok()?;
        local.and_local_timezone(zone?).earliest()?.to_utc().to_rfc3339().parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_keep_their_digits_and_nothing_else_passes_for_one() {
        assert_eq!(number(&json!("19.90")), number(&json!(19.9)));
        assert_eq!((integer(&json!("20.00")), integer(&json!(19.9))), (Some(20), None));
        for unfit in [json!("1e999999999"), json!("1e-999999999"), json!("NaN"), json!("1,5"), json!(true), json!("")] {
            assert_eq!(number(&unfit), None, "{unfit}");
        }
    }

    #[test]
    fn a_time_with_no_offset_needs_a_zone() {
        let noon = "2024-05-15T16:00:00Z".parse().ok();
        for written in [
            json!("2024-05-15T12:00:00-04:00"),
            json!("2024-05-15T12:00:00.000000-0400"),
            json!(1_715_788_800),
            json!("1715788800"),
        ] {
            assert_eq!(time(&written, None), noon, "{written}");
        }
        for written in [json!("2024-05-15T12:00:00"), json!("2024-05-15 12:00")] {
            assert_eq!((time(&written, None), time(&written, Some(Tz::America__New_York))), (None, noon));
        }
        assert_eq!(time(&json!("2024-05-15"), Some(Tz::UTC)), "2024-05-15T00:00:00Z".parse().ok());
        assert_eq!(time(&json!("20240515"), Some(Tz::UTC)), None);
        assert_eq!(time(&json!(1_715_788_800_000_i64), None), None, "milliseconds are not taken for seconds");
    }
}
