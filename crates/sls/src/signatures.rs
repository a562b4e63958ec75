//! What the signatures of all states have in common.

/// The arguments of every state, beside the requisites and `order`.
pub const COMMON_ARGUMENTS: [&str; 22] = [
    "aggregate",
    "check_cmd",
    "cmd_opts_exclude",
    "creates",
    "failhard",
    "fire_event",
    "force_reload_modules",
    "name",
    "name_order",
    "no_log",
    "onlyif",
    "parallel",
    "reload_grains",
    "reload_modules",
    "reload_pillar",
    "retry",
    "runas",
    "runas_password",
    "saltenv",
    "umask",
    "undo",
    "unless",
];

/// The commands of `unless` and `onlyif` take these from their state, whatever it is.
pub const CONDITION_ARGUMENTS: [&str; 7] = [
    "cwd",
    "env",
    "prepend_path",
    "runas",
    "shell",
    "success_retcodes",
    "timeout",
];

/// Whether a family of states reacts to `watch` in Salt. For the others it means `require`.
pub fn has_watch(family: &str) -> bool {
    [
        "at",
        "cmd",
        "etcd",
        "event",
        "kernelpkg",
        "module",
        "mount",
        "pkg",
        "service",
        "test",
    ]
    .contains(&family)
}
