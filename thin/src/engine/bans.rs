//! The host's own bans: the `state_runs_disabled` grain and `global_state_conditions`.

use rsalt_sls::compile::Chunk;

use crate::prelude::*;

pub fn ruled_out(host: &Host, chunk: &Chunk) -> Result<Option<Report>> {
    let function = chunk.function();
    let disabled = host
        .grains()
        .get("state_runs_disabled")
        .unwrap_or(Value::None);
    let disabled = Vec::<String>::from_value(disabled).explain(|| "state_runs_disabled")?;
    if let Some(ban) = disabled
        .iter()
        .find(|ban| rsalt_pattern::glob(ban, &function))
    {
        bail!(
            "The state function \"{function}\" is currently disabled by \"{ban}\", to \
             re-enable, run state.enable {ban}."
        );
    }
    let setting = "global_state_conditions";
    let rules = host.option(setting).or(host.pillar()?.get(setting));
    let mut allowed = None;
    for (subject, targets) in Dict::from_value(rules.unwrap_or(Value::None)).explain(|| setting)? {
        if ["*", &function, &chunk.state].contains(&subject.to_string().as_str()) {
            for target in Vec::<String>::from_value(targets).explain(|| setting)? {
                let matches = host.call("match.compound", Args::new().arg(target))?;
                *allowed.get_or_insert(false) |= matches.is_truthy();
            }
        }
    }
    let comment = "Failed to meet global state conditions. State not called.";
    Ok((allowed == Some(false)).then(|| Report::pending(comment, Dict::new())))
}
