//! The host's own short record of the jobs that changed it, whichever controller sent them: one line
//! of JSON for each, with names and no content.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::scratch;

/// Past this, the older half goes.
const LARGEST: u64 = 512 << 10;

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
        file.seek(io::SeekFrom::Start(LARGEST / 2))?;
        file.read_to_end(&mut text)?;
        file.set_len(0)?;
    }
    // The line feed comes first, so that a torn line spoils no other.
    text.push(b'\n');
    text.extend(serde_json::to_vec(job)?);
    file.write_all(&text)
}

/// Oldest first.
pub fn read(state_dir: &Path) -> io::Result<Vec<LoggedJob>> {
    let mut file = match std::fs::File::open(log_file(state_dir)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        opened => opened?,
    };
    let mut text = Vec::new();
    file.lock_shared()?;
    file.read_to_end(&mut text)?;
    let lines = text.split(|byte| *byte == b'\n');
    Ok(Vec::from_iter(
        lines.filter_map(|line| serde_json::from_slice(line).ok()),
    ))
}

fn log_file(state_dir: &Path) -> PathBuf {
    state_dir.join("history-1.jsonl")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_stays_short_and_keeps_the_newest() {
        let folder = tempfile::tempdir().unwrap();
        for number in 0..1000 {
            let job = LoggedJob {
                time: String::new(),
                jid: number.to_string(),
                user: String::new(),
                call: "x".repeat(1000),
                result: String::new(),
                note: None,
                changed: Vec::new(),
            };
            append(folder.path(), &job).unwrap();
        }
        let kept = read(folder.path()).unwrap();
        let jids = Vec::from_iter(kept.iter().map(|job| job.jid.parse::<usize>().unwrap()));
        assert!((200..500).contains(&jids.len()), "{}", jids.len());
        assert_eq!(jids, Vec::from_iter(1000 - jids.len()..1000));
    }
}
