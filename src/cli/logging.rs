//! Salt's log levels and line formats, on stderr and in a file.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use log::{Level, LevelFilter, Record};
use rsalt_output::harmless;

use super::exit::Failure;
use crate::config::paths;
use crate::model::{BadSetting, Config};
use crate::output::StatusLine;

const DEFAULT_FILE: &str = "/var/log/salt/ssh";

/// Until the config is read, warnings go to stderr.
static OUTLETS: OnceLock<Outlets> = OnceLock::new();

struct Outlets {
    console: LevelFilter,
    file_level: LevelFilter,
    path: Option<PathBuf>,
    /// Opened for the first line, which most runs never write.
    file: OnceLock<Option<File>>,
}

pub fn start() {
    // Only our own crates: the SSH library logs whole packets, passwords included.
    let ours = fern::Dispatch::new().filter(|line| line.target().starts_with("rsalt"));
    if ours.chain(fern::Output::call(write)).apply().is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

pub fn configure(config: &Config) -> Result<(), Failure> {
    let level = |it: &Option<Result<_, BadSetting>>| it.clone().unwrap_or(Ok(LevelFilter::Warn));
    let console = level(&config.settings.log_level)?;
    let file_level = level(&config.settings.log_level_logfile)?;
    let path = match &config.settings.ssh_log_file {
        Some(address) if address.contains("://") => {
            log::warn!("The log is not sent to {address}: `ssh_log_file` must be a file");
            None
        }
        Some(path) => Some(paths::absolute(path)),
        None => Some(paths::under(&config.root_dir, DEFAULT_FILE.as_ref()))
            .filter(|path| paths::can_write(path)),
    };
    OUTLETS.get_or_init(|| Outlets {
        console,
        file_level,
        path,
        file: OnceLock::new(),
    });
    log::set_max_level(console.max(file_level));
    Ok(())
}

fn write(record: &Record) {
    crate::remarks::overhear(record);
    let (level, outlets) = (record.level(), OUTLETS.get());
    let name = if level == Level::Warn {
        "WARNING"
    } else {
        level.as_str()
    };
    if outlets.is_none_or(|outlets| level <= outlets.console) {
        StatusLine::say(&format!("[{name:<8}] {}", record.args()));
    }
    if let Some(mut file) = outlets
        .filter(|outlets| level <= outlets.file_level)
        .and_then(Outlets::file)
    {
        let time = jiff::Zoned::now()
            .strftime("%Y-%m-%d %H:%M:%S,%3f")
            .to_string();
        let place = format!("{:<17}:{:<4}", record.target(), record.line().unwrap_or(0));
        let line = format!(
            "{time} [{place}][{name:<8}][{}] {}\n",
            std::process::id(),
            record.args()
        );
        // A full disk must not stop a job for the sake of its log.
        let _ = file.write_all(harmless(&line).as_bytes());
    }
}

impl Outlets {
    fn file(&self) -> Option<&File> {
        let path = self.path.as_ref()?;
        let complain = |error: &io::Error| {
            StatusLine::say(&format!(
                "[WARNING ] Cannot write the log file {}: {error}",
                path.display()
            ));
        };
        self.file
            .get_or_init(|| open(path).inspect_err(complain).ok())
            .as_ref()
    }
}

fn open(path: &Path) -> io::Result<File> {
    path.parent()
        .map(crate::serve::make_private_dir)
        .transpose()?;
    File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
}
