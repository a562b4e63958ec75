//! Where the content of one file of a job's tree is to be had.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

use rsalt_tree::Digest;

use crate::model::{SentContent, Submitted};

#[derive(Clone)]
pub enum Place {
    /// The private copy, or the original if there was no room for one, and its
    /// [`rsalt_tree::stamp`].
    Disk(PathBuf, Digest),
    /// In the job's parcel, until it is first wanted.
    Sent(Arc<dyn Submitted>, SentContent),
    /// Why the submitter did not send it.
    Absent(String),
}

impl Place {
    /// It blocks.
    pub fn path(&self) -> io::Result<PathBuf> {
        match self {
            Self::Disk(path, _) => Ok(path.clone()),
            Self::Sent(submitted, content) => submitted.fetch(*content),
            Self::Absent(why) => Err(io::Error::other(why.clone())),
        }
    }

    /// Gives nothing of a file that has changed: its name may by now lead to another.
    pub fn read_with<T>(&self, read: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let mut file = File::open(self.path()?)?;
        let content = read(&mut file)?;
        match self {
            Self::Disk(_, stamp) if rsalt_tree::stamp(&file.metadata()?) != *stamp => {
                Err(io::Error::other("it changed during the job"))
            }
            _ => Ok(content),
        }
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_with(|file| file.read_to_end(&mut bytes))?;
        Ok(bytes)
    }
}
