//! Go's notation for lengths of time.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const SECOND: i64 = 1_000_000_000;
const UNITS: [(&str, i64); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
];

/// A length of time that reads `1h30m` and prints `1h30m0s`. It may be negative.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Duration(i64);

/// Text that Go would not read as a duration.
#[derive(Debug, Clone, thiserror::Error)]
#[error("not a duration: write numbers with the units h, m, s or ms, such as 1h30m (there is no unit for days)")]
pub struct DurationError;

impl Duration {
    /// A whole number of seconds.
    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(SECOND))
    }

    /// A whole number of hours.
    pub const fn from_hours(hours: i64) -> Self {
        Self::from_secs(hours.saturating_mul(3600))
    }

    /// The signed length in nanoseconds.
    pub fn as_nanos(self) -> i64 {
        self.0
    }

    /// The standard library's form, in which a negative length is zero.
    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_nanos(u64::try_from(self.0).unwrap_or_default())
    }
}

impl FromStr for Duration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
        if rest == "0" {
            return Ok(Self(0));
        }
        let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
        let mut total: i64 = 0;
        loop {
            let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).ok_or(DurationError)?);
            let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
            total = nanoseconds(number, unit).and_then(|part| total.checked_add(part)).ok_or(DurationError)?;
            rest = tail;
            if rest.is_empty() {
                return Ok(Self(if text.starts_with('-') { -total } else { total }));
            }
        }
    }
}

fn nanoseconds(number: &str, unit: &str) -> Option<i64> {
    let (_, scale) = UNITS.into_iter().find(|(name, _)| *name == unit)?;
    number.parse::<f64>().ok()?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let whole: i64 = format!("0{whole}").parse().ok()?;
    let fraction: f64 = format!("0.{fraction}0").parse().ok()?;
    whole.checked_mul(scale)?.checked_add((fraction * scale as f64).round() as i64)
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimal = |nanos: u64, digits: u32| {
            let scale = 10_u64.pow(digits);
            let text = format!("{}.{:02$}", nanos / scale, nanos % scale, digits as usize);
            text.trim_end_matches('0').trim_end_matches('.').to_owned()
        };
        let nanos = self.0.unsigned_abs();
        let (minutes, rest) = (nanos / 60_000_000_000, nanos % 60_000_000_000);
        f.write_str(if self.0 < 0 { "-" } else { "" })?;
        match nanos {
            0 => f.write_str("0s"),
            1..1_000 => write!(f, "{nanos}ns"),
            1_000..1_000_000 => write!(f, "{}µs", decimal(nanos, 3)),
            1_000_000..1_000_000_000 => write!(f, "{}ms", decimal(nanos, 6)),
            _ if minutes == 0 => write!(f, "{}s", decimal(rest, 9)),
            _ if minutes < 60 => write!(f, "{minutes}m{}s", decimal(rest, 9)),
            _ => write!(f, "{}h{}m{}s", minutes / 60, minutes % 60, decimal(rest, 9)),
        }
    }
}

impl TryFrom<String> for Duration {
    type Error = DurationError;

    fn try_from(text: String) -> Result<Self, DurationError> {
        text.parse()
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_and_print_as_in_go() {
        let cases = [
            ("0", "0s"),
            ("24h", "24h0m0s"),
            ("90m", "1h30m0s"),
            ("1.5m", "1m30s"),
            ("10s", "10s"),
            ("-.5s", "-500ms"),
            ("1500us", "1.5ms"),
        ];
        for (text, printed) in cases {
            assert_eq!(text.parse::<Duration>().unwrap().to_string(), printed);
        }
        for text in ["", "5", "1d", "h", ".s", "1h 2m", "1.2.3s", "9999999h"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }
}
