//! Runs one state in Python. The engine has seen to its requisites and conditions.

use rsalt_result::{Marks, NoUndo, StateResult, Unpredictable};
use rsalt_sls::signatures::COMMON_ARGUMENTS;

use super::{Need, Outcome, ask};
use crate::prelude::*;

pub struct BridgedState<'a> {
    pub need: &'a Need,
    /// Salt's low chunk.
    pub low: Dict,
    /// Those of its keys that are arguments, with the slots filled.
    pub arguments: Args,
    /// Every chunk of the run.
    pub lowstate: &'a List,
    pub is_dry: bool,
}

pub fn run(host: &Host, call: BridgedState) -> Result<Outcome<Report>> {
    let BridgedState { need, low, .. } = &call;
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

fn report(returned: Value) -> Result<Report> {
    let state = StateResult::read_returned(&returned).map_err(Error::new)?;
    state.extra.insert("name", state.name);
    let changes = state.changes.as_dict().cloned().unwrap_or_default();
    // One that has no dry run either tells no changes, or has made them.
    let is_blind = state.result.is_none() == changes.is_empty();
    Ok(Report {
        marks: Marks {
            no_undo: Some(NoUndo::Bridged),
            unpredictable: is_blind.then_some(Unpredictable::Bridged),
            ..Marks::default()
        },
        result: state.result,
        skip_watch: state.skips_watch,
        extra: state.extra,
        ..Report::new(state.comment, changes)
    })
}
