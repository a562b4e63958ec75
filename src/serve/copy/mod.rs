//! The controller's side of `rsalt-cp`. Only a job that this program began may read or write the
//! operator's own files, and only those that its arguments name.

mod fetching;
mod sources;

use std::path::PathBuf;
use std::sync::OnceLock;

use rsalt_value::Value;
use rsalt_wire::{CopyAnswer, CopyQuestion, Reply};

pub(super) use self::fetching::Fetching;
use self::sources::Sources;
pub use self::sources::{check_sources, means_contents};
use super::{ServeError, grains_cache};
use crate::model::{Job, Work};

pub const COPY_IN: &str = "cp.copy_in";
pub const COPY_OUT: &str = "cp.copy_out";

#[derive(Default)]
pub enum Copying {
    #[default]
    Nothing,
    /// They are listed once, so every host gets the same content or none.
    ToHosts(Vec<PathBuf>, OnceLock<Result<Sources, String>>),
    /// Into this folder.
    FromHosts(PathBuf),
}

impl Copying {
    pub fn of(job: &Job) -> Self {
        if !job.spec.provenance.is_copy {
            return Self::Nothing;
        }
        let work = match &job.work {
            Work::Collect => job.spec.call.known(),
            work => Some(work.clone()),
        };
        let Some(Work::Call { function, args }) = work else {
            return Self::Nothing;
        };
        let path = |value: &Value| PathBuf::from(value.to_string());
        match (function.as_str(), &args.positional[..]) {
            (COPY_IN, [sources, _]) => {
                let paths = sources.to_vec().unwrap_or_default();
                Self::ToHosts(paths.iter().map(path).collect(), OnceLock::new())
            }
            (COPY_OUT, [_, dest]) => Self::FromHosts(path(dest)),
            _ => Self::Nothing,
        }
    }

    /// It blocks.
    pub(super) fn answer(
        &self,
        id: &str,
        fetching: &mut Fetching,
        question: CopyQuestion,
    ) -> Result<CopyAnswer, ServeError> {
        match (self, question) {
            (Self::FromHosts(dest), CopyQuestion::Store(pieces)) => {
                let home = dest.join(grains_cache::file_name(id));
                fetching.store(&home, pieces).map(CopyAnswer::Stored)
            }
            (Self::ToHosts(paths, listed), question) => {
                let sources = listed.get_or_init(|| Sources::read(paths)).as_ref();
                let sources = sources.map_err(|why| ServeError::Unreadable(why.clone()))?;
                match question {
                    CopyQuestion::List => Ok(CopyAnswer::List(sources.entries.clone())),
                    CopyQuestion::Read(spans) => sources.pieces(&spans).map(CopyAnswer::Read),
                    CopyQuestion::Chunks(file) => sources.chunks(file).map(CopyAnswer::Chunks),
                    CopyQuestion::Store(_) => Err(not_this_job()),
                }
            }
            _ => Err(not_this_job()),
        }
    }
}

fn not_this_job() -> ServeError {
    ServeError::Refused("only a job of rsalt-cp may copy the controller's own files".to_owned())
}

impl Fetching {
    /// Puts where each file is in place of the host's word that it was sent.
    pub(in crate::serve) fn complete(&mut self, reply: &mut Reply) {
        let Some((stored, answer)) = self.finish().zip(reply.value.as_dict()) else {
            return;
        };
        for (path, outcome) in answer.entries() {
            let is_sent = matches!(outcome, Value::Bool(true));
            match stored.get(&path.to_string()).filter(|_| is_sent) {
                Some(here) => drop(answer.insert(path, here.as_path())),
                None => {
                    answer.extend(is_sent.then_some((path, "The host did not send it")));
                    reply.retcode = 1;
                }
            }
        }
    }
}
