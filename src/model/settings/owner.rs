//! Whose each setting is in a job on the cluster: the submitter's, or the worker's own.

use rsalt_value::Dict;

use super::Settings;

/// A machine's keys, folders, store and server. The submitter's values never leave it.
const OWN: &str = "
    bridge_controller_python cachedir cluster_key_file cluster_lease config_dir default_include
    event_return_blacklist event_return_whitelist external_auth file_recv file_recv_max_size
    gpg_keydir include job_cache job_store keep_changes_days keep_jobs keep_jobs_seconds
    known_hosts_file log_level_logfile netapi_enable_clients pki_dir rest_cherrypy root_dir
    sops_age_key_file ssh_config_file ssh_key_deploy ssh_log_file ssh_persist ssh_persist_max_age
    ssh_priv ssh_priv_passwd ssh_use_home_key token_expire";

/// A worker reaches no git remote, so how to log in to one stays behind too.
const GIT_LOGIN: [&str; 6] = [
    "passphrase",
    "password",
    "privkey",
    "pubkey",
    "remotes",
    "user",
];

impl Settings {
    /// Any other is the submitter's, also one that only the site's templates know.
    pub fn is_workers_own(name: &str) -> bool {
        let of_git = (name.strip_prefix("gitfs_")).or_else(|| name.strip_prefix("git_pillar_"));
        OWN.split_whitespace().any(|it| it == name)
            || of_git.is_some_and(|it| GIT_LOGIN.contains(&it))
    }

    /// The submitter's settings among these, and the worker's own.
    pub fn by_owner(all: &Dict) -> (Dict, Dict) {
        let is_own = |name: Option<&str>| name.is_some_and(Self::is_workers_own);
        let (own, sent): (Vec<_>, Vec<_>) = all.iter().partition(|it| is_own(it.0.as_str()));
        (Dict::from_iter(sent), Dict::from_iter(own))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUBMITTERS: &str = "
        allow_undefined bridge bridge_extensions bridge_salt_version bridge_timeout caution
        cli_summary color color_theme default_top delimiter disabled_requisites drift env_order
        event_return ext_job_cache ext_pillar ext_pillar_first extension_modules extra_filerefs
        failhard file_access file_ignore_glob file_ignore_regex file_roots file_scope
        fileserver_backend fileserver_followsymlinks fileserver_ignoresymlinks force_color
        git_allow_stale git_pillar git_pillar_includes git_pillar_ssl_verify git_timeout gitfs
        gitfs_ssl_verify gpg_decrypt_must_succeed host_defaults id ignore_host_keys jid jinja_env
        jinja_lstrip_blocks jinja_sls_env jinja_trim_blocks list_hosts lock_saltenv log_level
        mask_pillar master_job_cache master_tops mine_functions mine_max_age module_dirs mysql
        no_color no_host_keys no_parse no_progress nodegroups output output_file
        output_file_append output_indent pace pillar_includes_override_sls pillar_merge_lists
        pillar_opts pillar_raise_on_missing pillar_roots pillar_source_merging_strategy pillarenv
        pillarenv_from_saltenv preview_target rand_thin_dir range_server raw_shell regen_thin
        renderer_blacklist renderer_whitelist retry_jid retry_outcomes return roster
        roster_defaults roster_dir roster_domain roster_file saltenv saltfile sdb_profiles
        selected_target_option show_jid show_secrets snapshot_max_size ssh_apply_plan
        ssh_ask_sudo_pass ssh_askpass ssh_async ssh_batch_wait ssh_cluster ssh_confirm_timeout
        ssh_deadline ssh_dry_run ssh_failhard ssh_force_undo ssh_health ssh_health_timeout
        ssh_identities_only ssh_keepalive ssh_keepalive_interval ssh_known_hosts_file
        ssh_list_nodegroups ssh_max_procs ssh_minion_opts ssh_no_undo ssh_note ssh_options
        ssh_pause ssh_plan ssh_port ssh_reattach_timeout ssh_retries ssh_review ssh_rollback
        ssh_rollback_all ssh_run_pre_flight ssh_scan_ports ssh_scan_timeout ssh_script ssh_stdin
        ssh_stream ssh_sudo ssh_timeout ssh_unrecorded ssh_update_roster ssh_wipe state_auto_order
        state_compress_ids state_output state_output_diff state_output_pct state_output_profile
        state_queue state_tabular state_top state_top_saltenv state_verbose static strip_colors
        test timeout top_file_merging_strategy undo_jid unmask_pillar verbose";

    #[test]
    fn each_setting_has_been_given_one_owner() {
        let is_sent = |name: &str| SUBMITTERS.split_whitespace().any(|it| it == name);
        let names = Settings::NAMES.iter().map(|it| super::super::key(it));
        let undecided = names.filter(|name| is_sent(name) == Settings::is_workers_own(name));
        assert_eq!(Vec::from_iter(undecided), [""; 0]);
    }
}
