//! The test files that Salt's `saltcheck` looks for beside the states that it checks.

use std::collections::BTreeSet;

use rsalt_sls::Context;
use rsalt_value::{Dict, dict};

use super::calls::{compile_states, in_env, text};
use super::replay::Replay;
use super::sources::Usage;

impl Replay {
    pub fn follow_saltcheck(&self, context: &Context, function: &str, named: &Dict) {
        let either = |name, place| text(named, name).or_else(|| text(named, place));
        let (mods, env) = match function.trim_start_matches("saltcheck.") {
            "run_state_tests" | "run_state_tests_ssh" => {
                let Some(mods) = either("state", "0") else {
                    return;
                };
                (mods, either("saltenv", "1"))
            }
            "run_highstate_tests" | "report_highstate_tests" => {
                (String::new(), either("saltenv", "0"))
            }
            _ => return,
        };
        let context = &in_env(context, env);
        let asked = dict! {"mods" => &mods};
        let Some((chunks, _)) =
            self.unless_stopped(|| compile_states(context, "state.show_lowstate", &asked))
        else {
            return;
        };
        let location = [&context.opts, &context.pillar]
            .into_iter()
            .find_map(|settings| text(settings, "saltcheck_test_location"))
            .unwrap_or_else(|| "saltcheck-tests".to_owned());
        // A name that is no SLS stands for a test file.
        let typed = mods.split(',').map(str::trim).filter(|it| !it.is_empty());
        let names = typed.chain(chunks.iter().map(|chunk| chunk.sls.as_str()));
        let usage = Usage::of("cp.cache_dir", &dict! {"template" => "jinja"}, true);
        for folder in BTreeSet::from_iter(names.flat_map(folders_with_tests)) {
            let path = format!("{folder}/{location}");
            let address = format!("salt://{}", path.trim_start_matches('/'));
            self.follow_source(context, &address, &usage);
        }
    }
}

/// The SLS's own folder, the one above it, and its formula's.
fn folders_with_tests(sls: &str) -> [String; 3] {
    let parent = sls.rsplit_once('.').map_or("", |(parent, _)| parent);
    let formula = sls.split_once('.').map_or(sls, |(formula, _)| formula);
    [sls, parent, formula].map(|name| name.replace('.', "/"))
}
