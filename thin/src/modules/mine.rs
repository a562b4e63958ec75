//! Asks other hosts of the roster, through the controller.

use rsalt_secrets::PillarRules;
use rsalt_wire::{MineQuery, definition_digest};

use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new("mine", &[ANSWER, GET, OFFERED, UPDATE]);

/// Returns, for each matching host, the result of one of its `mine_functions`.
#[function(
    read_only,
    ignores(roster),
    unsupported(regular_minions, ssh_minions = true)
)]
pub fn get(
    host: &Host,
    /// A list is taken for `tgt_type=list`.
    #[arg(required)]
    tgt: Vec<String>,
    fun: String,
    #[arg(default = "glob", alias = "expr_form")] tgt_type: String,
    /// Leave this host out.
    exclude_minion: bool,
) -> Result<Value> {
    let query = MineQuery {
        target_type: if tgt.len() == 1 {
            tgt_type
        } else {
            "list".to_owned()
        },
        target: tgt.join(","),
        function: fun,
    };
    let answers = host.link().mine(&query)?.deep_copy();
    if exclude_minion && let Some(answers) = answers.as_dict() {
        answers.remove(host.id());
    }
    Ok(answers)
}

/// Runs one of this host's `mine_functions`, for another host's `mine.get`. Returns its result
/// under `data`, or an empty dict if this host does not offer it.
#[function(changing)]
pub fn answer(host: &Host, name: String) -> Result<Dict> {
    let offered = |settings: &Dict| settings.get_dict("mine_functions")?.get(&name);
    let declared = match offered(host.opts()) {
        Some(declared) => Some(declared),
        None => offered(&host.pillar()?),
    };
    let Some(declared) = declared else {
        return Ok(Dict::new());
    };
    let mut args = Args::new();
    let items = declared
        .as_list()
        .map_or_else(|| vec![declared.clone()], List::to_vec);
    for item in items {
        match item {
            Value::None => {}
            Value::Dict(named) => args
                .named
                .extend(named.iter().map(|(key, value)| (key.to_string(), value))),
            other => args.positional.push(other),
        }
    }
    if args.named.contains_key("allow_tgt") {
        bail!(
            "mine_functions: {name}: allow_tgt is not supported, so its data is given to no host"
        );
    }
    let function = args.named.shift_remove("mine_function");
    let data = host.call(
        &function.map_or(name, |function| function.to_string()),
        args,
    )?;
    let rules = PillarRules::of(host.opts());
    let is_open = rules.secrets(&declared, &host.link().secrets()).is_empty();
    let definition = is_open.then(|| definition_digest(&declared));
    Ok(dict! {"data" => data, "definition" => definition})
}

/// Returns the names of this host's `mine_functions`.
#[function(read_only)]
pub fn offered(host: &Host) -> Result<List> {
    let all = Dict::new();
    for settings in [host.opts(), &host.pillar()?] {
        all.update(&settings.get_dict("mine_functions").unwrap_or_default());
    }
    Ok(all.keys().into_iter().collect())
}

/// Has the controller renew this host's last answers to all its `mine_functions`.
#[function(read_only, unsupported(clear, mine_functions))]
pub fn update(host: &Host) -> Result<bool> {
    for name in offered(host)?.to_vec() {
        host.link().mine(&MineQuery {
            target_type: "list".to_owned(),
            target: host.id().to_owned(),
            function: name.to_string(),
        })?;
    }
    Ok(true)
}
