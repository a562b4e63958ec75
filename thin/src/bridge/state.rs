//! Runs one state in Python. The engine has seen to its requisites and conditions.

use rsalt_sls::signatures::COMMON_ARGUMENTS;

use super::{Need, Outcome, ask};
use crate::prelude::*;

pub struct Call<'a> {
    pub need: &'a Need,
    /// Salt's low chunk.
    pub low: Dict,
    /// Those of its keys that are arguments, with the slots filled.
    pub arguments: Args,
    /// Every chunk of the run.
    pub lowstate: &'a List,
    pub is_dry: bool,
}

pub fn run(host: &Host, call: Call) -> Result<Outcome<Report>> {
    let Call { need, low, .. } = &call;
    let is_own = |key: &&String| *key == "name" || !COMMON_ARGUMENTS.contains(&key.as_str());
    let own = List::from_iter(call.arguments.named.keys().filter(is_own));
    own.extend(
        ["sfun", "__reqs__"]
            .into_iter()
            .filter(|key| low.contains_key(key)),
    );
    low.extend(&call.arguments.named);
    low.insert("__own__", own);
    let opts = dict! {"test" => call.is_dry};
    if let Some(provider) = low.get("provider") {
        let providers = match provider.to_vec() {
            Some(pairs) => pairs.iter().filter_map(Value::as_dict).flatten().collect(),
            None => dict! {low.get("state") => provider},
        };
        opts.insert("providers", providers);
    }
    let request = dict! {
        "name" => &need.subject,
        "low" => low,
        "lowstate" => call.lowstate,
        "opts" => opts,
        "saltenv" => host.saltenv(),
        "instance" => host.link().call().jid.as_str(),
        "user" => host.grain_text("username"),
    };
    let outcome = host.changing(|| ask(host, need, "state", request));
    match outcome.explain(|| "An exception occurred in this state")? {
        Outcome::Done(result) => report(result).map(Outcome::Done),
        Outcome::Missing(reason) => Ok(Outcome::Missing(reason)),
    }
}

/// Salt's `file.accumulated` keeps its text in a file, which must not outlast the run.
pub fn forget_accumulated(host: &Host) {
    if let Ok(home) = super::bundle::home(host) {
        let jid = host.link().call().jid.as_str();
        let _ = std::fs::remove_file(home.join("cache/accumulator").join(jid));
    }
}

fn report(result: Value) -> Result<Report> {
    let Value::Dict(result) = result else {
        bail!("Malformed state return. Data must be a dictionary type.");
    };
    let lacking = ["name", "result", "changes", "comment"].into_iter();
    let lacking = Vec::from_iter(lacking.filter(|key| !result.contains_key(key)));
    if !lacking.is_empty() {
        bail!(
            "The following keys were not present in the state return: {}.",
            lacking.join(", ")
        );
    }
    let take = |key| result.remove(key).unwrap_or_default();
    let Value::Dict(changes) = take("changes") else {
        bail!("'Changes' should be a dictionary.");
    };
    let comment = take("comment");
    let lines = comment.to_vec().unwrap_or_else(|| vec![comment]);
    let comment = Vec::from_iter(lines.iter().map(Value::to_string)).join("\n");
    let verdict = take("result");
    // A state may return the entry of another, whose place in the run is not its own.
    for key in ["__id__", "__sls__", "__run_num__", "start_time", "duration"] {
        result.remove(key);
    }
    Ok(Report {
        result: (!verdict.is_none()).then(|| verdict.is_truthy()),
        skip_watch: result.get("skip_watch").is_some_and(|it| it.is_truthy()),
        extra: result,
        ..Report::new(comment, changes)
    })
}
