//! Takes back an edit of a crontab. Its other lines may have changed since.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{MARKER, claim, crontab, install, peek, raw_cron};
use crate::host::accounts;
use crate::host::resource::Restorable;
use crate::host::shared_lines::{Lines, Placed, differ};
use crate::prelude::*;

#[derive(Serialize, Deserialize)]
pub struct CronLines {
    pub(super) user: String,
    pub(super) lines: Lines,
    /// The user had no crontab.
    pub(super) is_new: bool,
}

impl fmt::Display for CronLines {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the crontab of {}", self.user)
    }
}

impl Restorable for CronLines {
    const KIND: &'static str = "crontab";
    type State = Vec<Placed>;

    fn read(&self, host: &Host) -> Result<Self::State> {
        Ok(match accounts::user(host, &self.user)? {
            Some(_) => self.lines.find(&peek(host, &self.user)?),
            None => Vec::new(),
        })
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        _: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        claim(&self.user)?;
        let (now, mut lines) = (raw_cron(changer, self.user.clone())?, self.lines.clone());
        // Without the marker, later jobs below it would be added a second time.
        let mut managed = now.lines().skip_while(|line| *line != MARKER);
        let is_new_marker = before.iter().all(|it| it.text != MARKER);
        if is_new_marker && managed.any(|line| !lines.0.contains(line)) {
            lines.0.remove(MARKER);
        }
        let text = lines.put_back(&now, before);
        if text != now && text.is_empty() && self.is_new {
            let command = crontab(changer, &self.user)?.arg("-r");
            command.changing(changer).read()?;
        } else if text != now {
            install(changer, &self.user, text)?;
        }
        Ok(Vec::new())
    }

    fn moved(
        &self,
        host: &Host,
        _: &Self::State,
        _: &Self::State,
        left: &Self::State,
    ) -> Result<Vec<String>> {
        Ok(self.named_if(differ(&self.read(host)?, left)))
    }
}
