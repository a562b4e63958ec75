//! Something on the host, other than a plain file, that can be read and put back: an account, a
//! service, the installed packages. The journal keeps readings of it, and an undo restores one.

use std::cell::Cell;
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Changer, Host};
use crate::error::{Error, Result};

/// A resource's state, as the journal stores it. It may hold a secret.
pub type Reading = serde_json::Value;

pub const RESTORED: &str = "restored";
pub const REMOVED: &str = "removed";
/// The kind whose restore is a command, which no later undo takes back.
pub const COMMAND: &str = "command";

/// One kind of resource. A value is the key of one such resource, and shows as its name.
pub trait Restorable: Serialize + DeserializeOwned + Display {
    /// Stored in journals, so it never changes.
    const KIND: &'static str;
    /// False where a reading is too little to take a restore back. The journal then keeps each
    /// change that `restore` makes.
    const COVERS_RESTORE: bool = true;
    /// True where what a restore had to leave may go on a later try, as after a lock or a lost mirror.
    const IS_TRIED_AGAIN: bool = false;

    type State: Serialize + DeserializeOwned + PartialEq;

    /// Reads afresh, and changes nothing.
    fn read(&self, host: &Host) -> Result<Self::State>;

    /// Takes back the change from `before` to `after`, which a killed run lacks. It can be repeated.
    /// It returns a sentence for each thing that it had to leave.
    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        after: Option<&Self::State>,
    ) -> Result<Vec<String>>;

    /// The names of what the change from `before` to `after` touched, and is no longer as the job
    /// `left` it.
    fn moved(
        &self,
        host: &Host,
        _before: &Self::State,
        _after: &Self::State,
        left: &Self::State,
    ) -> Result<Vec<String>> {
        Ok(self.named_if(self.read(host)? != *left))
    }

    /// As [`Restorable::moved`]. A killed job has no reading from its end, so `left` may lack what
    /// its `later` changes of this kind did here.
    fn moved_despite(
        &self,
        host: &Host,
        [before, after, left]: [Self::State; 3],
        _later: &[Self],
    ) -> Result<Vec<String>> {
        self.moved(host, &before, &after, &left)
    }

    /// What a restore makes of it, for the operator.
    fn fate(&self, _before: &Self::State, _after: Option<&Self::State>) -> String {
        RESTORED.to_owned()
    }

    fn named_if(&self, has_moved: bool) -> Vec<String> {
        Vec::from_iter(has_moved.then(|| self.to_string()))
    }
}

/// A [`Restorable`] of any kind, as the journal stores it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Resource {
    pub kind: String,
    /// It may hold a secret.
    pub key: serde_json::Value,
    /// For the operator, such as `user fred`.
    pub name: String,
}

impl Resource {
    pub fn of<R: Restorable>(key: &R) -> Result<Self> {
        Ok(Self {
            kind: R::KIND.to_owned(),
            key: serde_json::to_value(key)?,
            name: key.to_string(),
        })
    }

    fn find_kind(&self, host: &Host) -> Result<&'static Kind> {
        let kind = host.dispatch().resource_kind(&self.kind);
        kind.ok_or_else(|| Error::new(format!("This version cannot restore a '{}'", self.kind)))
    }

    pub fn read(&self, host: &Host) -> Result<Reading> {
        (self.find_kind(host)?.read)(&self.key, &as_self(host))
    }

    /// Whether there is anything to take back between two readings.
    pub fn differs(&self, _: &Host, before: &Reading, after: &Reading) -> bool {
        before != after
    }

    /// See [`Restorable::IS_TRIED_AGAIN`].
    pub fn is_tried_again(&self, host: &Host) -> bool {
        self.find_kind(host).is_ok_and(|kind| kind.is_tried_again)
    }

    /// See [`Restorable::fate`].
    pub fn fate(&self, host: &Host, before: &Reading, after: Option<&Reading>) -> String {
        let fate = (self.find_kind(host)).and_then(|kind| (kind.fate)(&self.key, before, after));
        fate.unwrap_or_else(|_| RESTORED.to_owned())
    }

    /// See [`Restorable::moved_despite`]. `left` is the reading at the end of the job.
    pub fn moved(
        &self,
        host: &Host,
        before: &Reading,
        after: &Reading,
        left: &Reading,
        later: &[&Self],
    ) -> Result<Vec<String>> {
        let later = later.iter().filter(|it| it.kind == self.kind);
        let later = Vec::from_iter(later.map(|it| &it.key));
        (self.find_kind(host)?.moved)(&self.key, &as_self(host), [before, after, left], &later)
    }

    /// See [`Restorable::restore`]. It is tracked in turn, so that an undo can be undone.
    pub fn restore(
        &self,
        changer: &Changer,
        before: &Reading,
        after: Option<&Reading>,
    ) -> Result<Vec<String>> {
        let changer = changer.scoped(|host| as_self(&host));
        (self.find_kind(&changer)?.restore)(&self.key, &changer, before, after)
    }
}

/// A key names the user that it needs, since an undo has no state's `runas`.
fn as_self(host: &Host) -> Host {
    host.clone().with_runas(None)
}

type Key = serde_json::Value;
type Restore = fn(&Key, &Changer, &Reading, Option<&Reading>) -> Result<Vec<String>>;
type Moved = fn(&Key, &Host, [&Reading; 3], &[&Key]) -> Result<Vec<String>>;
type Fate = fn(&Key, &Reading, Option<&Reading>) -> Result<String>;

/// A row of the table of kinds.
pub struct Kind {
    pub name: &'static str,
    read: fn(&Key, &Host) -> Result<Reading>,
    moved: Moved,
    fate: Fate,
    is_tried_again: bool,
    restore: Restore,
}

pub const fn kind<R: Restorable>() -> Kind {
    Kind {
        name: R::KIND,
        is_tried_again: R::IS_TRIED_AGAIN,
        read: |key, host| Ok(serde_json::to_value(R::deserialize(key)?.read(host)?)?),
        moved: |key, host, readings, later| {
            let [before, after, left] = readings.map(R::State::deserialize);
            let later: Result<Vec<R>, _> = later.iter().map(|it| R::deserialize(*it)).collect();
            R::deserialize(key)?.moved_despite(host, [before?, after?, left?], &later?)
        },
        fate: |key, before, after| {
            let after = after.map(R::State::deserialize).transpose()?;
            Ok(R::deserialize(key)?.fate(&R::State::deserialize(before)?, after.as_ref()))
        },
        restore: |key, changer, before, after| {
            let (key, before) = (R::deserialize(key)?, R::State::deserialize(before)?);
            let after = after.map(R::State::deserialize).transpose()?;
            let restore = || key.restore(changer, &before, after.as_ref());
            match R::COVERS_RESTORE {
                true => changer.tracked(&key, restore),
                false => restore(),
            }
        },
    }
}

thread_local! {
    static IS_COVERED: Cell<bool> = const { Cell::new(false) };
}

/// Whether the change that this thread is making needs no entry of its own in the journal.
pub fn is_covered() -> bool {
    IS_COVERED.get()
}

fn covering<T>(act: impl FnOnce() -> T) -> T {
    struct Reset(bool);
    impl Drop for Reset {
        fn drop(&mut self) {
            IS_COVERED.set(self.0);
        }
    }
    let _reset = Reset(IS_COVERED.replace(true));
    act()
}

impl Changer {
    /// Restoring `key` takes back all that `act` does, so its files, its commands and the resources
    /// that it tracks need no entries of their own.
    pub fn tracked<R: Restorable, T>(&self, key: &R, act: impl FnOnce() -> Result<T>) -> Result<T> {
        if is_covered() {
            return act();
        }
        self.journal_resource(&Resource::of(key)?, || covering(act))
    }

    /// As [`Changer::tracked`], for one act that changes two resources.
    pub fn tracked_both<A: Restorable, B: Restorable, T>(
        &self,
        (first, second): (&A, &B),
        act: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if is_covered() {
            return act();
        }
        self.journal_resource(&Resource::of(first)?, || self.tracked(second, act))
    }

    /// For what leaves nothing to take back, such as fetching a package index, or a restart.
    pub fn needing_no_undo<T>(&self, act: impl FnOnce() -> T) -> T {
        covering(act)
    }
}
