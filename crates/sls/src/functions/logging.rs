//! `log.*`

use log::Level;
use rsalt_value::{Result, Value};

use super::{Call, Function, function};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("log.debug", "message", "Logs a message at the level debug.", |call| write(call, Level::Debug)),
    function("log.info", "message", "Logs a message at the level info.", |call| write(call, Level::Info)),
    function("log.warning", "message", "Logs a warning.", |call| write(call, Level::Warn)),
    function("log.error", "message", "Logs an error.", |call| write(call, Level::Error)),
    function("log.critical", "message", "Logs an error.", |call| write(call, Level::Error)),
    function("log.exception", "message", "Logs an error.", |call| write(call, Level::Error)),
];

fn write(call: &Call<'_>, level: Level) -> Result<Value> {
    let wanted = call.context.text_option("log_level").unwrap_or_default();
    let most = match wanted.to_lowercase().as_str() {
        "debug" | "trace" | "garbage" | "all" => Level::Debug,
        "info" | "profile" => Level::Info,
        "error" => Level::Error,
        _ => Level::Warn,
    };
    if level <= most {
        let message = call.get("message").to_string();
        call.context.functions.log(call.context, level, &message);
    }
    Ok(true.into())
}
