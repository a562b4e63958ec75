//! The `rsalt-cp` command: local files to hosts, or theirs to us.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Args, Value};

use super::exit::Failure;
use super::flags::Takes::{Off, On, One};
use super::flags::{Flag, flag};
use super::parser::{self, CommandLine, Program};
use super::screen::{self, Screen};
use super::site::Site;
use super::{completion, logging, request, run, saltfile};
use crate::config::{as_flag, paths};
use crate::model::Work;
use crate::serve::copy::{COPY_IN, COPY_OUT, check_sources, means_contents};

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    flag("--fetch", "fetch", On, "Bring SOURCE from each host, into DEST/HOST/"),
    flag("-C --chunked", "chunked", On, "Make missing folders, and give every file the mode of its source"),
    flag("--dry-run", "ssh_dry_run", On, "Only say what would be written"),
    flag("--no-cluster", "ssh_cluster", Off, "Log in from here, although the settings have ssh_cluster"),
    flag("-t --timeout", "ssh_timeout", One("SECONDS"), "How long each step of a login may take [default: 65]"),
    flag("-n --no-compression", "no_compression", On, "Has no effect: nothing is compressed"),
];

#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "config_dir", "saltfile", "completions", "man", "version", "versions_report", "hard_crash",
    "roster", "roster_file", "list_hosts", "selected_target_option", "delimiter", "preview_target",
    "jid", "ssh_unrecorded", "ssh_max_procs", "ssh_batch", "ssh_batch_wait", "ssh_subset",
    "ssh_failhard", "ssh_max_failures", "ssh_deadline", "ssh_retries", "ssh_reattach_timeout",
    "ssh_wipe", "rand_thin_dir", "output", "static", "output_indent", "output_file",
    "output_file_append", "no_color", "force_color", "state_output", "state_verbose", "verbose",
    "show_jid", "cli_summary", "no_progress", "ssh_user", "ssh_priv", "ssh_priv_passwd",
    "ssh_passwd", "ssh_askpass", "ssh_identities_only", "ssh_sudo", "ssh_ask_sudo_pass",
    "ignore_host_keys", "no_host_keys", "ssh_options", "ssh_persist", "ssh_persist_max_age",
    "log_level", "ssh_log_file", "log_level_logfile",
];

const EXAMPLES: &str = "\
Examples:
  rsalt-cp 'web*' nginx.conf /etc/nginx/
  rsalt-cp -N eu --sudo site/ /srv
  rsalt-cp --fetch 'web*' '/var/log/nginx/*.log' logs

Exit codes: 0 all was copied, 20 some file or host failed, 1 bad source, config or roster,
2 no host matched, 64 bad usage, 130 interrupted.";

pub fn main() -> ExitCode {
    super::enter(execute)
}

pub(super) fn program() -> Program {
    Program {
        name: "rsalt-cp",
        about: "Copy files and folders to many hosts over SSH, or fetch theirs",
        usage: "rsalt-cp [OPTIONS] TARGET SOURCE... DEST\n       rsalt-cp [OPTIONS] --fetch TARGET SOURCE... DEST",
        words: "The target, what to copy, and where to",
        epilogue: EXAMPLES.to_owned(),
        settings: Some(SETTINGS),
        own: FLAGS,
    }
}

fn execute() -> Result<u8, Failure> {
    let program = program();
    if let Some(code) = completion::if_asked(&program, completion::Words::Copy) {
        return code;
    }
    let CommandLine { flags, words, .. } = parser::parse(&program, std::env::args_os())?;
    if let Some(text) = parser::about_the_program(&program, &flags)? {
        return screen::print_text(text);
    }
    let [fetches, is_chunked] = ["fetch", "chunked"].map(|name| flags.remove(name).is_some());
    let mut site = Site::load_with(flags, saltfile::COPY_SECTIONS)?;
    let in_saltfile = site.controller.overrides.remove("chunked");
    let is_chunked = is_chunked || in_saltfile.as_ref().and_then(as_flag) == Some(true);
    let config = Arc::clone(&site.controller.config);
    logging::configure(&config)?;
    let screen = Screen::new(&config)?;
    if config.settings.list_hosts {
        return super::list_hosts(&site, &screen);
    }
    if let Some(word) = words
        .last()
        .filter(|word| word.find(":/").is_some_and(|at| !word[..at].contains('/')))
    {
        return Err(Failure::Usage(format!(
            "`{word}` is how scp names a host. Here the target comes first: rsalt-cp TARGET SOURCE... DEST"
        )));
    }
    let (target, paths) = request::target(&config, &words).map_err(|_| too_few())?;
    if config.settings.preview_target {
        return super::preview(&site, &target, &screen);
    }
    let (dest, sources) = paths.split_last().ok_or_else(too_few)?;
    if sources.is_empty() || paths.iter().any(String::is_empty) {
        return Err(too_few());
    }
    let is_dry = config.settings.ssh_dry_run;
    let (function, args) = match fetches {
        true if is_dry => return Err(Failure::Usage("--fetch has no dry run".into())),
        true => (COPY_OUT, to_fetch(sources, dest)?),
        false => {
            let mut args = to_send(sources, dest)?;
            let switches = [("chunked", is_chunked), ("test", is_dry)].into_iter();
            let set = switches.filter(|(_, is_on)| *is_on);
            (args.named).extend(set.map(|(name, _)| (name.to_owned(), true.into())));
            (COPY_IN, args)
        }
    };
    let function = function.to_owned();
    let mut job = request::job_of(&config, target.clone(), Work::Call { function, args })?;
    job.provenance.is_copy = true;
    let job = site.with_own_flags(job)?;
    site.meet_the_operator()?;
    let job = job.on(site.hosts_for(&target)?);
    run::run(site.controller, job, screen)
}

fn to_send(sources: &[String], dest: &str) -> Result<Args, Failure> {
    check_absolute(dest)?;
    let absolute = |source: &String| match means_contents(source.as_ref()) {
        true => paths::absolute(source).join("."),
        false => paths::absolute(source),
    };
    let sources: Vec<PathBuf> = sources.iter().map(absolute).collect();
    check_sources(&sources).map_err(Diagnostic::error)?;
    let sources = Value::from_iter(sources.iter().map(PathBuf::as_path));
    Ok(Args::new().arg(sources).arg(dest))
}

fn to_fetch(sources: &[String], dest: &str) -> Result<Args, Failure> {
    sources.iter().try_for_each(|path| check_absolute(path))?;
    let dest = paths::absolute(dest);
    let nearest = dest.ancestors().find(|path| path.exists());
    if !nearest.is_some_and(Path::is_dir) || !paths::can_write(&dest) {
        let fault = format!("{} is not a folder that you can write to", dest.display());
        return Err(Diagnostic::error(fault)
            .hint("the last word is where the hosts' folders go")
            .into());
    }
    let sources = Value::from_iter(sources.iter().map(String::as_str));
    Ok(Args::new().arg(sources).arg(dest.as_path()))
}

/// Under sudo there are two homes that a relative path could start from.
fn check_absolute(path: &str) -> Result<(), Failure> {
    match path.starts_with('/') {
        true => Ok(()),
        false => Err(Failure::Usage(format!(
            "`{path}` is a path on the hosts, so it must start with /"
        ))),
    }
}

fn too_few() -> Failure {
    Failure::Usage(
        "Insufficient arguments: give a target, a source and a destination, as in \
         `rsalt-cp '*' motd /etc/motd`"
            .into(),
    )
}
