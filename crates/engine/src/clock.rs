//! The times in a state's result.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rsalt_result::StateResult;

pub struct Clock(TimeZone);

impl Clock {
    /// To name the system's zone, jiff lists the whole zone database, which takes as long as fifty
    /// states. The time of day needs no name.
    pub fn local() -> Self {
        let unnamed = || TimeZone::tzif("local", &std::fs::read("/etc/localtime").ok()?).ok();
        let zone = std::env::var_os("TZ").is_none().then(unnamed).flatten();
        Self(zone.unwrap_or_else(TimeZone::system))
    }

    pub fn set_times(&self, result: &mut StateResult, started: Timestamp, took: Duration) {
        result.start_time = Some(format!("{:.6}", self.0.to_datetime(started).time()));
        result.duration = Some((took.as_micros() as f64 / 1000.0).into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_has_six_decimals_in_the_zone() {
        let clock = Clock(TimeZone::fixed(jiff::tz::offset(2)));
        for (nanoseconds, shown) in [(0, "02:01:05.000000"), (999_999_999, "02:01:05.999999")] {
            let (mut result, at) = (StateResult::default(), Timestamp::new(65, nanoseconds));
            clock.set_times(&mut result, at.unwrap(), Duration::ZERO);
            assert_eq!(result.start_time.as_deref(), Some(shown));
        }
    }
}
