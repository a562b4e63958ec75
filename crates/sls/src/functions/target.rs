//! `match.*`

use rsalt_value::{Error, Result, Value};

use super::matching::{Candidate, Groups, Matcher};
use super::traverse::merged_with_argument;
use super::{Call, Function, function, items_of};

const BY_ID: &str = "tgt, minion_id=None";
const BY_DATA: &str = "tgt, delimiter=':'";

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("match.compound", BY_ID, "Whether the host matches a compound target.", |call| by_id(call, "compound")),
    function("match.glob", BY_ID, "Whether the host's ID matches a glob.", |call| by_id(call, "glob")),
    function("match.list", BY_ID, "Whether the host's ID is in a list.", |call| by_id(call, "list")),
    function("match.pcre", BY_ID, "Whether the host's ID matches a regular expression.", |call| by_id(call, "pcre")),
    function("match.grain", BY_DATA, "Whether a grain matches a glob.", |call| by_data(call, "grain")),
    function("match.grain_pcre", BY_DATA, "Whether a grain matches a regular expression.", |call| by_data(call, "grain_pcre")),
    function("match.pillar", BY_DATA, "Whether a pillar value matches a glob.", |call| by_data(call, "pillar")),
    function("match.pillar_pcre", BY_DATA, "Whether a pillar value matches a regular expression.", |call| by_data(call, "pillar_pcre")),
    function("match.ipcidr", "tgt", "Whether the host has an address in a network.",
        |call| Ok(test(call, &call.context.id, "ipcidr", &call.get("tgt"), ":")?.into())),
    function("match.filter_by", "lookup, tgt_type='compound', minion_id=None, merge=None, merge_lists=False, default='default'",
        "The value of the first key that matches the host.", filter_by),
    function("match.search_by", "lookup, tgt_type='compound', minion_id=None", "The keys that list a target which matches the host.", search_by),
    function("match.ifelse", IFELSE.signature, IFELSE.doc, ifelse),
];

pub(crate) const IFELSE: Function = function(
    "ifelse",
    "*args, tgt_type='compound', minion_id=None, merge=None, merge_lists=False",
    "Takes pairs of target and value, then a default; gives the value of the first that matches.",
    ifelse,
);

fn test(call: &Call<'_>, id: &str, kind: &str, target: &Value, delimiter: &str) -> Result<bool> {
    let expression = match target.to_vec() {
        Some(words) => {
            let words: Vec<_> = words.iter().map(Value::to_string).collect();
            words.join(if kind == "list" { "," } else { " " })
        }
        None => target.to_string(),
    };
    Matcher::new(
        &Groups::of(&call.context.opts),
        kind,
        &expression,
        delimiter,
    )
    .and_then(|matcher| {
        matcher.matches(Candidate {
            id,
            ..Candidate::from(call.context)
        })
    })
    .map_err(Error::new)
}

fn test_id(call: &Call<'_>, kind: &str, target: &Value) -> Result<bool> {
    let id = call
        .flag("minion_id")
        .then(|| call.get("minion_id").to_string());
    test(
        call,
        id.as_ref().unwrap_or(&call.context.id),
        kind,
        target,
        ":",
    )
}

fn by_id(call: &Call<'_>, kind: &str) -> Result<Value> {
    Ok(test_id(call, kind, &call.get("tgt"))?.into())
}

fn by_data(call: &Call<'_>, kind: &str) -> Result<Value> {
    Ok(test(
        call,
        &call.context.id,
        kind,
        &call.get("tgt"),
        &call.text("delimiter")?,
    )?
    .into())
}

fn first_match(call: &Call<'_>, choices: Vec<(Value, Value)>, default: Value) -> Result<Value> {
    let kind = call.text("tgt_type")?;
    for (target, value) in choices {
        if target
            .as_bool()
            .map_or_else(|| test_id(call, &kind, &target), Ok)?
        {
            return merged_with_argument(call, value, call.flag("merge_lists"));
        }
    }
    Ok(default)
}

fn filter_by(call: &Call<'_>) -> Result<Value> {
    let (lookup, default_key) = (call.dict("lookup")?, call.get("default"));
    let mut choices = lookup.entries();
    choices.retain(|(target, _)| *target != default_key);
    first_match(
        call,
        choices,
        lookup.get_value(&default_key).unwrap_or_default(),
    )
}

fn ifelse(call: &Call<'_>) -> Result<Value> {
    let (pairs, [default]) = call.rest().as_chunks::<2>() else {
        return Err("The ifelse function must have an odd number of arguments!".into());
    };
    first_match(
        call,
        pairs.iter().cloned().map(Into::into).collect(),
        default.clone(),
    )
}

fn search_by(call: &Call<'_>) -> Result<Value> {
    let (kind, mut found) = (call.text("tgt_type")?, Vec::new());
    for (key, targets) in call.dict("lookup")? {
        for target in items_of(&targets)? {
            if test_id(call, &kind, &target)? {
                found.push(key.clone());
            }
        }
    }
    Ok((!found.is_empty()).then_some(found).into())
}
