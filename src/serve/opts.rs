//! The settings that templates see as `opts`.

use rsalt_value::{Dict, List, Value, dict};

use crate::model::{Config, Host, Roots};

/// The master's settings that reach hosts. It is a list of what may, since the rest can hold
/// passwords.
const SHARED: &[&str] = &[
    "allow_undefined",
    "bridge",
    "bridge_python",
    "bridge_timeout",
    "default_top",
    "disabled_requisites",
    "gpg_decrypt_must_succeed",
    "env_order",
    "failhard",
    "hash_type",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "log_level",
    "master_tops_first",
    "nodegroups",
    "pillar_merge_lists",
    "pillar_raise_on_missing",
    "pillar_source_merging_strategy",
    "pillarenv",
    "pillarenv_from_saltenv",
    "renderer",
    "renderer_blacklist",
    "renderer_whitelist",
    "saltenv",
    "state_aggregate",
    "state_auto_order",
    "state_events",
    "state_queue",
    "state_top",
    "state_top_saltenv",
    "test",
    "top_file_merging_strategy",
    "unmask_pillar",
    "use_superseded",
    "yaml_utf8",
];

/// For templates that are rendered on the host.
pub fn for_host(config: &Config, host: &Host) -> Dict {
    let opts = config.export(SHARED);
    opts.update(&host.minion_opts);
    let mine_functions = config.settings.mine_functions.shallow_copy();
    mine_functions.update(&host.mine_functions);
    if !mine_functions.is_empty() {
        opts.insert("mine_functions", mine_functions);
    }
    let opts = complete(&opts, config, host);
    // The host must know to ask for these, but their settings may be secret.
    opts.extend(config.settings.master_tops.then_some(("master_tops", true)));
    // The host puts the folder that it does run from in its place.
    opts.insert("thin_dir", host.thin_dir.as_deref().unwrap_or("/tmp/.salt"));
    // By this pair, formulas know that salt-ssh renders them.
    opts.insert("__cli", "salt-call");
    opts.insert("__master_opts__", dict! { "__cli" => "salt-ssh" });
    opts
}

/// For pillar, which is rendered on the controller and sees all of its settings.
pub fn for_pillar(config: &Config, host: &Host) -> Dict {
    let opts = complete(&with_folders_here(config), config, host);
    opts.insert(
        "pillar_roots",
        roots(&config.roots_here(&config.pillar_roots)),
    );
    opts
}

/// All settings. On a worker, the external pillars name its copies of their folders.
pub fn with_folders_here(config: &Config) -> Dict {
    let Some(submitted) = &config.submitted else {
        return config.opts();
    };
    let opts = config.opts().shallow_copy();
    opts.extend(submitted.ext_pillar().map(|it| ("ext_pillar", it)));
    opts
}

fn complete(settings: &Dict, config: &Config, host: &Host) -> Dict {
    // Salt's defaults for the settings that templates commonly read.
    let opts = dict! {
        "cachedir" => "/var/cache/salt/minion",
        "config_dir" => "/etc/salt",
        "file_client" => "local",
        "hash_type" => "sha256",
        "master" => "salt",
        "pillarenv" => Value::None,
        "renderer" => "jinja|yaml",
        "root_dir" => "/",
        "saltenv" => Value::None,
        "test" => false,
    };
    opts.update(&settings.deep_copy());
    opts.insert("id", host.id.as_str());
    opts.insert("__cli", "salt-ssh");
    opts.insert("file_roots", roots(&config.file_roots));
    opts
}

pub(super) fn roots(roots: &Roots) -> Dict {
    let names = |folders: &Vec<std::path::PathBuf>| {
        List::from_iter(
            folders
                .iter()
                .map(|folder| Value::from(folder.display().to_string())),
        )
    };
    roots
        .iter()
        .map(|(env, folders)| (env.as_str(), names(folders)))
        .collect()
}
