//! Every setting. A row reads `names: type = reader or default`, and gives a field for each name.
//! Each also needs a place in `owner`, which says whether it travels with a job on the cluster.

mod caution;
mod owner;
mod pace;
pub mod read;
pub mod units;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use log::LevelFilter;
use rsalt_value::{Dict, Value};
use rsalt_wire::Jid;

pub use self::caution::{Caution, Effect};
pub use self::pace::Pace;
pub use self::read::{BadSetting, ServedFiles};
use self::read::{Deferred, Expected, Written};
use super::{Roots, TargetKind};

macro_rules! settings {
    (
        checked { $($($name:ident)|+: $type:ty = $read:ident or $default:expr,)* }
        only_checked { $($($passed:ident)|+ = $check:ident,)* }
        unchecked { $($($other:ident)|+: $other_type:ty = $take:path,)* }
    ) => {
        /// The master config under the Saltfile and the flags, by the names that Salt gives.
        #[derive(Clone)]
        pub struct Settings {
            $($(pub $name: $type,)+)*
            $($(pub $other: $other_type,)+)*
        }

        impl Settings {
            /// A test holds each to the lists in `owner`.
            #[cfg(test)]
            const NAMES: &[&str] = &[
                $($(stringify!($name),)+)* $($(stringify!($passed),)+)* $($(stringify!($other),)+)*
            ];

            /// `all` has been through [`Self::check`]. A null counts as not set.
            pub fn of(all: &Dict) -> Self {
                let written = |field| Written { all, name: key(field) };
                Self {
                    $($($name: written(stringify!($name)).checked(read::$read).unwrap_or($default),)+)*
                    $($($other: $take(written(stringify!($other))),)+)*
                }
            }

            /// `None` for a setting that is taken as it was written.
            fn checker(name: &str) -> Option<fn(&mut Value) -> Result<(), Expected>> {
                match name {
                    $(_ if $(name == key(stringify!($name)))||+ => Some(|it| read::$read(it).map(drop)),)*
                    $($(stringify!($passed))|+ => Some(|it| read::$check(it).map(drop)),)*
                    _ => None,
                }
            }
        }
    };
}

settings! {
    // A wrong value is refused where it is written.
    checked {
        keep_jobs | keep_jobs_seconds: Option<f64> = amount or None,
        keep_changes_days: f64 = amount or 400.0,
        file_recv_max_size: u64 = count or 100,
        snapshot_max_size: u64 = count or 2048,
        file_scope: ServedFiles = file_scope or ServedFiles::Job,
        nodegroups: Option<Dict> = groups or None,
        mine_functions | roster_defaults | ssh_list_nodegroups: Dict = mapping or Dict::new(),
        ssh_minion_opts: Dict = minion_opts or Dict::new(),
        pillarenv | saltenv: Option<String> = name or None,
        roster: Vec<String> = names or vec!["flat".to_owned()],
        cachedir | gpg_keydir | known_hosts_file | pki_dir | root_dir | roster_dir | roster_file
            | sops_age_key_file | ssh_config_file: Option<PathBuf> = path or None,
        ssh_known_hosts_file: PathBuf = path or "~/.ssh/known_hosts".into(),
        ssh_max_procs: Option<NonZeroUsize> = positive or None,
        file_roots | pillar_roots: Option<Roots> = roots or None,
        ssh_reattach_timeout | ssh_scan_timeout | timeout: Option<Duration> = seconds or None,
        cluster_key_file: Option<PathBuf> = path or None,
        cluster_lease: Duration = lease or Duration::from_secs(30),
        git_timeout: Duration = seconds or Duration::from_secs(300),
        cli_summary | drift | file_recv | fileserver_ignoresymlinks | force_color | git_allow_stale
            | ignore_host_keys | list_hosts | no_color | no_host_keys | no_progress
            | output_file_append | pillarenv_from_saltenv | preview_target | rand_thin_dir
            | raw_shell | regen_thin | show_jid | show_secrets | ssh_ask_sudo_pass | ssh_askpass
            | ssh_async | ssh_key_deploy | ssh_run_pre_flight | ssh_unrecorded | ssh_update_roster
            | ssh_use_home_key | ssh_wipe | r#static | test | verbose: bool = switch or false,
        bridge | fileserver_followsymlinks | git_pillar_includes | job_cache: bool = switch or true,
        ssh_dry_run | ssh_force_undo | ssh_plan | ssh_review: bool = switch or false,
        ssh_cluster | ssh_stdin | ssh_stream: bool = switch or false,
        color: Option<bool> = switch or None,
        selected_target_option: TargetKind = target_kind or TargetKind::Glob,
        bridge_extensions | extra_filerefs | file_ignore_glob
            | file_ignore_regex: Vec<String> = texts or Vec::new(),
        fileserver_backend: Vec<String> = texts or vec!["roots".to_owned()],
        ssh_persist: Duration = time or Duration::ZERO,
        mine_max_age | ssh_persist_max_age: Duration = time or Duration::from_secs(3600),
    }
    // These are read from `opts`, or are part of a field below.
    only_checked {
        allow_undefined | ext_pillar_first | failhard | git_pillar_ssl_verify | gitfs_ssl_verify
            | gpg_decrypt_must_succeed | jinja_lstrip_blocks | jinja_trim_blocks | lock_saltenv
            | pillar_includes_override_sls | pillar_merge_lists | pillar_opts
            | pillar_raise_on_missing | ssh_failhard | ssh_identities_only | ssh_keepalive
            | ssh_sudo | state_auto_order | state_compress_ids | state_output_diff
            | state_output_pct | state_output_profile | state_verbose | strip_colors = switch,
        default_include | disabled_requisites | env_order | include | mask_pillar
            | renderer_blacklist | renderer_whitelist | ssh_options | unmask_pillar = texts,
        bridge_timeout | ssh_batch_wait | ssh_keepalive_interval | ssh_timeout = seconds,
        default_top | state_top | state_top_saltenv = name,
        jinja_env | jinja_sls_env = mapping,
        pillar_source_merging_strategy = pillar_merging,
        ssh_confirm_timeout | ssh_deadline | ssh_health_timeout = any_time,
        ssh_health = command,
        ssh_no_undo | ssh_pause | ssh_rollback | ssh_rollback_all = switch,
        ssh_port = port,
        ssh_priv = path,
        state_queue = switch_or_count,
        state_tabular = switch_not_format,
        top_file_merging_strategy = top_merging,
    }
    // A Salt master may share the file, so only the part that uses one of these refuses it.
    unchecked {
        no_parse | retry_outcomes | ssh_scan_ports: Option<Vec<String>> = Written::comma_parted,
        ssh_script: Option<String> = Written::text,
        mysql: Dict = Written::dotted_section,
        git_pillar | gitfs: Dict = Written::family,
        delimiter | roster_domain | saltfile: Option<String> = Written::filled_text,
        ext_pillar | master_tops: bool = Written::has_entries,
        host_defaults: Dict = Written::host_defaults,
        log_level | log_level_logfile: Deferred<LevelFilter> = Written::level,
        event_return | ext_job_cache | master_job_cache | r#return: Vec<String> = Written::names,
        job_store: Option<String> = Written::filled_text,
        ssh_note: Option<String> = Written::text,
        ssh_apply_plan: Deferred<Jid> = Written::parsed,
        pace: Pace = Written::pace,
        caution: Caution = Written::caution,
        undo_jid: Deferred<Jid> = Written::parsed,
        jid | retry_jid: Deferred<Jid> = Written::parsed,
        output_indent: Deferred<i64> = Written::parsed,
        ssh_retries: Deferred<u32> = Written::parsed,
        token_expire: Deferred<Duration> = Written::seconds,
        external_auth | rest_cherrypy: Option<Dict> = Written::section,
        sdb_profiles: Dict = Written::sections,
        bridge_controller_python | bridge_salt_version | color_theme | id | output | output_file
            | range_server | ssh_log_file | state_output: Option<String> = Written::text,
        event_return_blacklist | event_return_whitelist | extension_modules
            | module_dirs: Vec<String> = Written::texts,
        file_access | netapi_enable_clients: Option<Value> = Written::value,
    }
}

impl Settings {
    /// The value in its plain form, or what it should have been.
    pub fn check(name: &str, mut value: Value) -> Result<Value, Expected> {
        match Self::checker(name) {
            Some(check) if !value.is_none() => check(&mut value).map(|()| value),
            _ => Ok(value),
        }
    }

    /// A file also has its shares checked, where a flag's are told of in their own words later.
    pub fn check_in_file(name: &str, value: Value) -> Result<Value, Expected> {
        Pace::check_share(name, &value)?;
        Self::check(name, value)
    }

    pub fn is_checked(name: &str) -> bool {
        Self::checker(name).is_some()
    }
}

fn key(field: &'static str) -> &'static str {
    field.trim_start_matches("r#")
}
