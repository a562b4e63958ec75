//! `GET /me`: who is logged in, and what that user may start.

use axum::extract::State;
use jiff::Timestamp;
use rsalt_value::{Value, dict};

use crate::api::access::User;
use crate::api::exchange::Data;
use crate::api::routes::Shared;
use crate::model::{RAW, signatures};

pub async fn show(State(server): Shared, user: User) -> Data {
    let rules = user.rules.described();
    let built_in = signatures::functions().keys().copied().chain([RAW]);
    let functions = built_in.filter(|name| user.rules.mentions(name));
    let me = dict! {
        "user" => &user.name,
        "expires" => Timestamp::from_microsecond(user.stored.expiry).ok().map(|time| format!("{time:.0}")),
        "may_start" => server.check_client("local_async").is_ok() && !rules.is_empty(),
        "sees_all_jobs" => user.sees_all_jobs(),
        "may_give_hosts" => user.rules.gives_hosts,
        "may_orchestrate" => user.rules.orchestrates(),
        "rules" => rules,
        "functions" => Value::from_iter(functions),
    };
    Data(me.into())
}
