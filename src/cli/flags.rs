//! Every flag. One row gives its parser, its help, its Saltfile key and its setting.

use self::Takes::{Choice, Many, Off, On, One};

pub struct Flag {
    /// Its spellings, parted by spaces. The first long one is its name.
    pub names: &'static str,
    /// The setting that it overrides, under the name that Salt gives it.
    pub setting: &'static str,
    pub takes: Takes,
    pub help: &'static str,
}

#[derive(Clone, Copy)]
pub enum Takes {
    On,
    Off,
    /// No value: it sets the setting to this word. Flags that share the setting exclude each other.
    Choice(&'static str),
    /// A value, and its name in the help.
    One(&'static str),
    Many(&'static str),
}

impl Flag {
    pub fn longs(&self) -> impl Iterator<Item = &'static str> {
        self.names
            .split(' ')
            .filter_map(|name| name.strip_prefix("--"))
    }

    pub fn name(&self) -> &'static str {
        self.longs().next().unwrap_or(self.setting)
    }

    pub fn short(&self) -> Option<char> {
        self.names
            .split(' ')
            .find_map(|name| name.strip_prefix('-')?.parse().ok())
    }
}

pub fn all() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.iter().flat_map(|(_, flags)| *flags)
}

/// How messages name a setting.
pub fn spelling(setting: &str) -> String {
    all()
        .find(|flag| flag.setting == setting)
        .map_or(setting.to_owned(), |flag| format!("--{}", flag.name()))
}

pub const fn flag(
    names: &'static str,
    setting: &'static str,
    takes: Takes,
    help: &'static str,
) -> Flag {
    Flag {
        names,
        setting,
        takes,
        help,
    }
}

pub const TARGET: &str = "selected_target_option";

#[rustfmt::skip]
pub const SECTIONS: &[(&str, &[Flag])] = &[
    ("Options", &[
        flag("-c --config-dir", "config_dir", One("DIR"), "The folder with `master` and `roster` [default: /etc/salt]"),
        flag("--saltfile", "saltfile", One("FILE"), "Default flags [default: ./Saltfile, ~/.salt/Saltfile]"),
        flag("-r --raw --raw-shell", "raw_shell", On, "Run a shell command instead of a function"),
        flag("--script", "ssh_script", One("FILE"), "Run this local script; the words after the target are its arguments"),
        flag("--stdin", "ssh_stdin", On, "Send stdin to the command on every host, also in a loop or from a terminal"),
        flag("--no-parse", "no_parse", One("NAMES"), "Keep these name=value arguments as text; commas between"),
        flag("--drift", "drift", On, "Make a state run a dry run, and exit with 3 if it would change anything"),
        flag("--dry-run", "ssh_dry_run", On, "Make a state run a dry run, as test=True does"),
        flag("--completions", "completions", One("SHELL"), "Print completions for bash, zsh, fish, elvish or powershell"),
        flag("--man", "man", On, "Print the manual page"),
        flag("--version", "version", On, "Print the version"),
        flag("-V --versions-report", "versions_report", On, "Print the version and the platform"),
    ]),
    ("Rosters", &[
        flag("--roster", "roster", One("KINDS"), "flat, dir, ansible, sshconfig, sshknownhosts or scan [default: flat]"),
        flag("--roster-file", "roster_file", One("FILE"), "The flat roster or Ansible inventory [default: DIR/roster]"),
        flag("-H --hosts", "list_hosts", On, "List the roster's hosts"),
        flag("--update-roster", "ssh_update_roster", On, "Add a target that is an address to the flat roster"),
        flag("--scan-ports", "ssh_scan_ports", One("PORTS"), "The ports that the scan roster tries [default: 22]"),
        flag("--scan-timeout", "ssh_scan_timeout", One("SECONDS"), "How long it waits for each [default: 0.01]"),
    ]),
    ("Targets (a glob, unless one of these says otherwise)", &[
        flag("-L --list", TARGET, Choice("list"), "Names, with commas or spaces between"),
        flag("-E --pcre", TARGET, Choice("pcre"), "A regular expression that names start with"),
        flag("-N --nodegroup", TARGET, Choice("nodegroup"), "A group of the roster or the master config"),
        flag("-G --grain", TARGET, Choice("grain"), "A grain and a glob: 'os:Deb*'"),
        flag("-P --grain-pcre", TARGET, Choice("grain_pcre"), "A grain and a regular expression"),
        flag("-I --pillar", TARGET, Choice("pillar"), "A pillar key and a glob"),
        flag("-J --pillar-pcre", TARGET, Choice("pillar_pcre"), "A pillar key and a regular expression"),
        flag("-S --ipcidr", TARGET, Choice("ipcidr"), "An address or a subnet"),
        flag("-C --compound", TARGET, Choice("compound"), "A mix: 'web* and not G@os:Debian'"),
        flag("-R --range", TARGET, Choice("range"), "An expression for the range_server: %cluster"),
        flag("--delimiter", "delimiter", One("TEXT"), "What parts the keys in a grain or pillar target [default: :]"),
        flag("--preview-target", "preview_target", On, "List the hosts that the target means, and run nothing"),
    ]),
    ("Plans", &[
        flag("--plan", "ssh_plan", On, "Show what a state run would change, by change, and keep that as a plan; also --out markdown"),
        flag("--apply-plan", "ssh_apply_plan", One("JID"), "Apply that plan on the hosts where nothing has moved since; give no target"),
        flag("--review", "ssh_review", On, "Show the plan, ask, and apply it"),
    ]),
    ("Jobs", &[
        flag("--jid", "jid", One("JID"), "Use this job id instead of a new one"),
        flag("--async", "ssh_async", On, "Print the job id and return; the job goes on in the background"),
        flag("--cluster", "ssh_cluster", On, "Have the cluster's workers run the job; it goes on if this command ends"),
        flag("--no-cluster", "ssh_cluster", Off, "Log in from here, whatever the settings or the earlier job say"),
        flag("--retry-failed", "retry_jid", One("JID"), "Run that job again on the hosts that need it; give no target"),
        flag("--outcomes", "retry_outcomes", One("NAMES"), "Which hosts those are: failed, not-connected or no-return; commas between"),
        flag("--undo", "undo_jid", One("JID"), "Undo that state run, or `last`; a target narrows the hosts"),
        flag("--force-undo", "ssh_force_undo", On, "Undo it even where things have changed since"),
        flag("--no-undo", "ssh_no_undo", On, "Have hosts keep no journal, so that the job cannot be undone"),
        flag("--note", "ssh_note", One("TEXT"), "Say why; history keeps it with the job's changes"),
        flag("--unrecorded", "ssh_unrecorded", On, "Run the job even if the job store cannot record it"),
        flag("--return", "return", One("NAME"), "Also send the results to a returner: mysql"),
    ]),
    ("Rollout", &[
        flag("--max-procs", "ssh_max_procs", One("N"), "How many hosts to be connected to at once [default: up to 4096, as memory allows]"),
        flag("-b --batch --batch-size", "ssh_batch", One("N|N%"), "Run on this many hosts at a time, or in stages: 1,10%,100%"),
        flag("--pause", "ssh_pause", On, "Ask before each stage but the first"),
        flag("--subset", "ssh_subset", One("N|N%"), "Run on only this many of the target's hosts, picked at random"),
        flag("--batch-wait", "ssh_batch_wait", One("SECONDS"), "Wait this long before a finished host's place is filled"),
        flag("--failhard", "ssh_failhard", On, "Start no more hosts once one has not ended ok"),
        flag("--max-failures", "ssh_max_failures", One("N|N%"), "Start no more hosts once this many have not ended ok"),
        flag("--health", "ssh_health", One("COMMAND"), "Run this on each host afterwards; a host where it never passes has failed"),
        flag("--health-timeout", "ssh_health_timeout", One("TIME"), "How long to keep trying it [default: 60]"),
        flag("--rollback", "ssh_rollback", On, "Have a host undo a state run that fails, makes it sick or locks us out"),
        flag("--rollback-all", "ssh_rollback_all", On, "The same, and once the rollout stops, undo the hosts that succeeded too"),
        flag("--confirm-timeout", "ssh_confirm_timeout", One("TIME"), "How long a host waits for our new login before it rolls back [default: 120]"),
        flag("--deadline", "ssh_deadline", One("TIME"), "After this long, start no more hosts and stop waiting: 90, 10m, 1h"),
        flag("--retries", "ssh_retries", One("N"), "Tries after a passing fault, before the job starts [default: 2]"),
        flag("--reattach-timeout", "ssh_reattach_timeout", One("SECONDS"), "How long to redial a host lost mid-job [default: 60]"),
    ]),
    ("The runtime on hosts", &[
        flag("-w --wipe", "ssh_wipe", On, "Remove it afterwards"),
        flag("-W --rand-thin-dir", "rand_thin_dir", On, "Put it in a new folder, and remove that afterwards"),
        flag("-t --regen-thin --thin", "regen_thin", On, "Upload it even where it is in place"),
        flag("--extra-filerefs", "extra_filerefs", One("URLS"), "salt:// files and folders that hosts may have beside their job's, parted by commas"),
        flag("--no-bridge", "bridge", Off, "Start no Python: refuse what has no native code"),
        flag("--pre-flight", "ssh_run_pre_flight", On, "Run the roster's ssh_pre_flight script even where it is in place"),
    ]),
    ("Output", &[
        flag("--out --output", "output", One("FORMAT"), "nested, highstate, json, yaml, txt, text, raw, pprint, table, quiet, newline_values_only, grouped, junit or events"),
        flag("--stream", "ssh_stream", On, "Print each line of a command as it comes"),
        flag("-s --static", "static", On, "Print one document once all hosts have answered"),
        flag("--out-indent --output-indent", "output_indent", One("N"), "Indent by this much; -1 for one line"),
        flag("--out-file --output-file", "output_file", One("FILE"), "Write answers to this file"),
        flag("--out-file-append --output-file-append", "output_file_append", On, "Add to that file instead of replacing it"),
        flag("--show-secrets", "show_secrets", On, "Print secrets in answers; logs and the job store stay masked"),
        flag("--no-color --no-colour", "no_color", On, "Never use colour"),
        flag("--force-color --force-colour", "force_color", On, "Use colour even in a pipe or a file"),
        flag("--state-output --state_output", "state_output", One("MODE"), "full, terse, mixed, changes or filter; add _id to show IDs"),
        flag("--state-verbose --state_verbose", "state_verbose", One("BOOL"), "False hides the states that changed nothing"),
        flag("-v --verbose", "verbose", On, "Announce the job and its id"),
        flag("--show-jid", "show_jid", On, "Print the job id first"),
        flag("--summary", "cli_summary", On, "Print the closing summary even with no terminal"),
        flag("--no-progress", "no_progress", On, "Show no progress line or summary on a terminal"),
    ]),
    ("Logging in (the roster wins over these)", &[
        flag("--user", "ssh_user", One("NAME"), "The user to log in as [default: root]"),
        flag("--priv", "ssh_priv", One("FILE"), "A private key, or `agent-forwarding`"),
        flag("--priv-passwd", "ssh_priv_passwd", One("TEXT"), "The key's passphrase; without it you are asked"),
        flag("--passwd", "ssh_passwd", One("TEXT"), "The password; other users can see it, so prefer --askpass"),
        flag("--askpass", "ssh_askpass", On, "Ask for the password"),
        flag("--key-deploy", "ssh_key_deploy", On, "After a password login, add our key to the host"),
        flag("--identities-only", "ssh_identities_only", On, "Offer only the keys that are named, not all of the agent's"),
        flag("--sudo", "ssh_sudo", On, "Run through sudo; not for -r"),
        flag("--ask-sudo-pass", "ssh_ask_sudo_pass", On, "Ask for the password of sudo, su or doas"),
    ]),
    ("SSH", &[
        flag("-i --ignore-host-keys", "ignore_host_keys", On, "Accept unknown and changed host keys; prefer StrictHostKeyChecking=accept-new"),
        flag("--no-host-keys", "no_host_keys", On, "Neither check nor record host keys"),
        flag("--ssh-option", "ssh_options", Many("OPTION"), "As `ssh -o`; may be repeated"),
        flag("--remote-port-forwards", "ssh_remote_port_forwards", One("FORWARDS"), "As `ssh -R`; commas between"),
        flag("--persist", "ssh_persist", One("TIME"), "Use held connections, and hold them until idle for this long: 90, 10m, 1h"),
        flag("--persist-max-age", "ssh_persist_max_age", One("TIME"), "Log in afresh once a held connection is this old [default: 1h]"),
        flag("--disable-keepalive", "ssh_keepalive", Off, "Send no keepalive probes"),
        flag("--keepalive-interval", "ssh_keepalive_interval", One("SECONDS"), "The time between probes [default: 60]"),
        flag("--keepalive-count-max", "ssh_keepalive_count_max", One("N"), "How many may go unanswered [default: 3]"),
    ]),
    ("Logs", &[
        flag("-l --log-level", "log_level", One("LEVEL"), "quiet, error, warning, info, debug or trace [default: warning]"),
        flag("--log-file", "ssh_log_file", One("FILE"), "The log file [default: /var/log/salt/ssh]"),
        flag("--log-file-level", "log_level_logfile", One("LEVEL"), "The level for the log file [default: warning]"),
    ]),
    ("Accepted for salt-ssh's sake, with no effect", &[
        flag("--refresh --refresh-cache", "refresh_cache", On, "Each run reads grains afresh"),
        flag("--relenv", "relenv", On, "The runtime needs no Python"),
        flag("--python2-bin", "python2_bin", One("PATH"), "The runtime needs no Python"),
        flag("--python3-bin", "python3_bin", One("PATH"), "The runtime needs no Python"),
        flag("--min-extra-modules", "min_extra_mods", One("NAMES"), "The runtime holds no Python modules"),
        flag("--thin-extra-modules", "thin_extra_mods", One("NAMES"), "The runtime holds no Python modules"),
        flag("--thin-exclude-saltexts", "thin_exclude_saltexts", On, "The runtime holds no Salt extensions"),
        flag("--hard-crash", "hard_crash", On, "Errors have no traceback to show"),
    ]),
];
