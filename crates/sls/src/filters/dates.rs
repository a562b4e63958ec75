//! Dates, in the local time zone.

use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, Zoned, civil};
use rsalt_value::{Error, Result, Value};

use crate::functions::{Call, Function, function};

const SIGNATURE: &str = "date=None, format='%Y-%m-%d'";

pub(super) const FILTERS: &[Function] = &[
    function(
        "strftime",
        SIGNATURE,
        "Formats a date, a Unix time, or the present for `None`.",
        format,
    ),
    function("date_format", SIGNATURE, "The same as `strftime`.", format),
];

fn format(call: &Call<'_>) -> Result<Value> {
    let date = call.get("date");
    let time = moment(&date).ok_or_else(|| {
        format!(
            "Unable to parse {}: give a Unix time or a date such as 2024-12-25 18:30",
            date.repr()
        )
    })?;
    // Python's times have microseconds and, here, no zone.
    let python = |part: &str| {
        part.replace("%f", "%6f")
            .replace("%z", "")
            .replace("%Z", "")
    };
    let format = call
        .text("format")?
        .split("%%")
        .map(python)
        .collect::<Vec<_>>()
        .join("%%");
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    Ok(BrokenDownTime::from(&time)
        .to_string_with_config(&config, format)
        .map_err(Error::new)?
        .into())
}

fn moment(date: &Value) -> Option<Zoned> {
    if let Some(seconds) = date.as_f64().or_else(|| date.as_str()?.trim().parse().ok()) {
        let time = Timestamp::from_microsecond((seconds * 1e6).round() as i64).ok()?;
        return Some(time.to_zoned(TimeZone::system()));
    }
    let midnight = |days: i8| {
        Zoned::now()
            .checked_add(days.days())
            .ok()?
            .start_of_day()
            .ok()
    };
    match if date.is_none() {
        "now"
    } else {
        date.as_str()?.trim()
    } {
        "now" => Some(Zoned::now()),
        "yesterday" => midnight(-1),
        "today" => midnight(0),
        "tomorrow" => midnight(1),
        text => {
            let in_utc = text
                .parse()
                .ok()
                .map(|time: Timestamp| TimeZone::UTC.to_datetime(time));
            let written = in_utc
                .or_else(|| text.replace('/', "-").parse().ok())
                .or_else(|| {
                    let formats = ["%m/%d/%Y", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y"];
                    formats
                        .iter()
                        .find_map(|format| civil::DateTime::strptime(format, text).ok())
                });
            written?.to_zoned(TimeZone::system()).ok()
        }
    }
}
