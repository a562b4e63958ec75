//! Every setting. One row gives its field, its type, how it is read and its default.

mod pace;
pub mod read;
pub mod units;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use rsalt_value::{Dict, Value};
use rsalt_wire::Jid;

pub use self::pace::Pace;
pub use self::read::{BadSetting, Deferred, ServedFiles};
use self::read::{Expected, Written};
use super::TargetKind;

macro_rules! settings {
    (
        checked { $($name:ident: $type:ty = $read:ident $(or $default:expr)?,)* }
        only_checked { $($($passed:ident)|+ = $check:ident,)* }
        unchecked { $($other:ident: $other_type:ty = $take:path,)* }
    ) => {
        /// The master config under the Saltfile and the flags, by the names that Salt gives.
        #[derive(Clone)]
        pub struct Settings {
            $(pub $name: $type,)*
            $(pub $other: $other_type,)*
        }

        impl Settings {
            /// `all` has been through [`Self::check`]. A null counts as not set.
            pub fn of(all: &Dict) -> Self {
                let written = |field| Written { all, name: key(field) };
                Self {
                    $($name: written(stringify!($name)).checked(read::$read).unwrap_or_else(settings!(@usual $($default)?)),)*
                    $($other: $take(written(stringify!($other))),)*
                }
            }

            /// `None` for a setting that is taken as it was written.
            fn checker(name: &str) -> Option<fn(&mut Value) -> Result<(), Expected>> {
                match name {
                    $(_ if name == key(stringify!($name)) => Some(|it| read::$read(it).map(drop)),)*
                    $($(stringify!($passed))|+ => Some(|it| read::$check(it).map(drop)),)*
                    _ => None,
                }
            }
        }
    };
    (@usual) => { Default::default };
    (@usual $default:expr) => { || $default };
}

settings! {
    // A wrong value is refused where it is written.
    checked {
        bridge: bool = switch or true,
        bridge_extensions: Vec<String> = texts,
        cachedir: Option<PathBuf> = path,
        cli_summary: bool = switch,
        color: Option<bool> = switch,
        drift: bool = switch,
        extra_filerefs: Vec<String> = texts,
        file_ignore_glob: Vec<String> = texts,
        file_ignore_regex: Vec<String> = texts,
        file_recv: bool = switch,
        file_recv_max_size: u64 = count or 100,
        file_roots: Option<super::Roots> = roots,
        file_scope: ServedFiles = file_scope,
        fileserver_backend: Vec<String> = texts or vec!["roots".to_owned()],
        fileserver_followsymlinks: bool = switch or true,
        fileserver_ignoresymlinks: bool = switch,
        force_color: bool = switch,
        git_allow_stale: bool = switch,
        git_pillar_includes: bool = switch or true,
        git_timeout: Duration = seconds or Duration::from_secs(300),
        gpg_keydir: Option<PathBuf> = path,
        ignore_host_keys: bool = switch,
        job_cache: bool = switch or true,
        keep_jobs: Option<f64> = amount,
        keep_jobs_seconds: Option<f64> = amount,
        known_hosts_file: Option<PathBuf> = path,
        list_hosts: bool = switch,
        mine_functions: Dict = mapping,
        no_color: bool = switch,
        no_host_keys: bool = switch,
        no_progress: bool = switch,
        nodegroups: Option<Dict> = groups,
        output_file_append: bool = switch,
        pillar_roots: Option<super::Roots> = roots,
        pillarenv: Option<String> = name,
        pillarenv_from_saltenv: bool = switch,
        pki_dir: Option<PathBuf> = path,
        preview_target: bool = switch,
        rand_thin_dir: bool = switch,
        raw_shell: bool = switch,
        regen_thin: bool = switch,
        root_dir: Option<PathBuf> = path,
        roster: Vec<String> = names or vec!["flat".to_owned()],
        roster_defaults: Dict = mapping,
        roster_dir: Option<PathBuf> = path,
        roster_file: Option<PathBuf> = path,
        saltenv: Option<String> = name,
        selected_target_option: TargetKind = target_kind or TargetKind::Glob,
        show_jid: bool = switch,
        show_secrets: bool = switch,
        snapshot_max_size: u64 = count or 2048,
        sops_age_key_file: Option<PathBuf> = path,
        ssh_ask_sudo_pass: bool = switch,
        ssh_askpass: bool = switch,
        ssh_async: bool = switch,
        ssh_config_file: Option<PathBuf> = path,
        ssh_key_deploy: bool = switch,
        ssh_known_hosts_file: PathBuf = path or "~/.ssh/known_hosts".into(),
        ssh_list_nodegroups: Dict = mapping,
        ssh_max_procs: Option<NonZeroUsize> = positive,
        ssh_minion_opts: Dict = minion_opts,
        ssh_persist: Duration = time,
        ssh_persist_max_age: Duration = time or Duration::from_secs(3600),
        ssh_reattach_timeout: Option<Duration> = seconds,
        ssh_run_pre_flight: bool = switch,
        ssh_scan_timeout: Option<Duration> = seconds,
        ssh_unrecorded: bool = switch,
        ssh_update_roster: bool = switch,
        ssh_use_home_key: bool = switch,
        ssh_wipe: bool = switch,
        r#static: bool = switch,
        test: bool = switch,
        timeout: Option<Duration> = seconds,
        verbose: bool = switch,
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
        ssh_port = port,
        ssh_priv = path,
        state_queue = switch_or_count,
        state_tabular = switch_not_format,
        top_file_merging_strategy = top_merging,
    }
    // A Salt master may share the file, so only the part that uses one of these refuses it.
    unchecked {
        bridge_controller_python: Option<String> = Written::text,
        bridge_salt_version: Option<String> = Written::text,
        color_theme: Option<String> = Written::text,
        delimiter: Option<String> = Written::filled_text,
        event_return: Vec<String> = Written::names,
        event_return_blacklist: Vec<String> = Written::texts,
        event_return_whitelist: Vec<String> = Written::texts,
        ext_job_cache: Vec<String> = Written::names,
        ext_pillar: bool = Written::has_entries,
        extension_modules: Vec<String> = Written::texts,
        external_auth: Option<Dict> = Written::section,
        file_access: Option<Value> = Written::value,
        git_pillar: Dict = Written::family,
        gitfs: Dict = Written::family,
        host_defaults: Dict = Written::host_defaults,
        id: Option<String> = Written::text,
        jid: Deferred<Jid> = Written::parsed,
        log_level: Option<String> = Written::text,
        log_level_logfile: Option<String> = Written::text,
        master_job_cache: Vec<String> = Written::names,
        master_tops: bool = Written::has_entries,
        module_dirs: Vec<String> = Written::texts,
        mysql: Dict = Written::dotted_section,
        netapi_enable_clients: Option<Value> = Written::value,
        no_parse: Option<Value> = Written::value,
        output: Option<String> = Written::text,
        output_file: Option<String> = Written::text,
        output_indent: Deferred<i64> = Written::parsed,
        pace: Pace = Written::pace,
        range_server: Option<String> = Written::text,
        rest_cherrypy: Option<Dict> = Written::section,
        retry_jid: Deferred<Jid> = Written::parsed,
        retry_outcomes: Option<Value> = Written::value,
        r#return: Vec<String> = Written::names,
        roster_domain: Option<String> = Written::filled_text,
        saltfile: Option<String> = Written::filled_text,
        sdb_profiles: Dict = Written::sections,
        ssh_log_file: Option<String> = Written::text,
        ssh_retries: Deferred<u32> = Written::parsed,
        ssh_scan_ports: Option<Value> = Written::value,
        state_output: Option<String> = Written::text,
        token_expire: Deferred<Duration> = Written::seconds,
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

    pub fn is_checked(name: &str) -> bool {
        Self::checker(name).is_some()
    }
}

fn key(field: &'static str) -> &'static str {
    field.trim_start_matches("r#")
}
