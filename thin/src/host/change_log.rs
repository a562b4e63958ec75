//! The host's own short record of the jobs that changed it, whichever controller sent them: one line
//! of JSON for each, with names and no content.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::scratch;

/// Past this, the newest jobs that fit in half of it stay.
const LARGEST: u64 = 512 << 10;
/// The result of a job's first line, which its last line cancels.
pub const UNFINISHED: &str = "unfinished";
/// The result of a last line that is not shown either.
pub const IDLE: &str = "idle";

/// The names are part of the stored format.
#[derive(Serialize, Deserialize)]
pub struct LoggedJob {
    pub time: String,
    pub jid: String,
    /// `user@controller`.
    pub user: String,
    pub call: String,
    pub result: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
}

/// It is not synced: the controller's store is the record that must survive a power cut.
pub fn append(state_dir: &Path, job: &LoggedJob) -> io::Result<()> {
    let mut file = scratch::open_to_append(&log_file(state_dir))?;
    file.lock()?;
    let mut text = Vec::new();
    if file.metadata()?.len() > LARGEST {
        file.rewind()?;
        for job in settled(&mut file)? {
            add_line(&mut text, &job)?;
        }
        text.drain(..text.len().saturating_sub(LARGEST as usize / 2));
        file.set_len(0)?;
    }
    add_line(&mut text, job)?;
    file.write_all(&text)
}

/// The line feed comes first, so that a torn line spoils no other.
fn add_line(text: &mut Vec<u8>, job: &LoggedJob) -> io::Result<()> {
    text.push(b'\n');
    Ok(serde_json::to_writer(text, job)?)
}

/// Oldest first.
pub fn read(state_dir: &Path) -> io::Result<Vec<LoggedJob>> {
    let mut file = match std::fs::File::open(log_file(state_dir)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        opened => opened?,
    };
    file.lock_shared()?;
    settled(&mut file)
}

fn settled(file: &mut impl Read) -> io::Result<Vec<LoggedJob>> {
    let (mut text, mut jobs) = (Vec::new(), Vec::<LoggedJob>::new());
    file.read_to_end(&mut text)?;
    let lines = text.split(|byte| *byte == b'\n');
    for job in lines.filter_map(|line| serde_json::from_slice::<LoggedJob>(line).ok()) {
        let is_start = |it: &LoggedJob| it.result == UNFINISHED && it.jid == job.jid;
        if job.result != UNFINISHED
            && let Some(start) = jobs.iter().rposition(is_start)
        {
            jobs.remove(start);
        }
        jobs.extend((job.result != IDLE).then_some(job));
    }
    Ok(jobs)
}

fn log_file(state_dir: &Path) -> PathBuf {
    state_dir.join("history-1.jsonl")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(jid: usize, result: &str) -> LoggedJob {
        LoggedJob {
            time: String::new(),
            jid: jid.to_string(),
            user: String::new(),
            call: "x".repeat(1000),
            result: result.to_owned(),
            note: None,
            changed: Vec::new(),
        }
    }

    #[test]
    fn the_log_stays_short_and_keeps_the_newest_that_changed_something() {
        let folder = tempfile::tempdir().unwrap();
        for number in 0..2000 {
            let result = if number < 1000 { "ok" } else { IDLE };
            for result in [UNFINISHED, result] {
                append(folder.path(), &job(number, result)).unwrap();
            }
        }
        let kept = read(folder.path()).unwrap();
        let jids = Vec::from_iter(kept.iter().map(|job| job.jid.parse::<usize>().unwrap()));
        assert!((200..500).contains(&jids.len()), "{}", jids.len());
        assert_eq!(jids, Vec::from_iter(1000 - jids.len()..1000));
    }
}
