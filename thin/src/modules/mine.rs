//! Asks other hosts of the roster, through the controller.

use rsalt_wire::MineQuery;

use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new("mine", &[GET]);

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
