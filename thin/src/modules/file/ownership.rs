//! `user`, `group` and `mode` as a state gives them, and how a file differs from them.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::process::{getegid, geteuid};

use crate::host::accounts;
use crate::host::fs::{self, Mode, Perms};
use crate::prelude::*;

#[derive(Arguments, Clone, Default)]
pub struct Ownership {
    /// The owner, by name or number.
    #[arg(alias = "owner")]
    pub user: Option<Value>,
    /// The group, by name or number.
    pub group: Option<Value>,
}

/// An [`Ownership`] and a mode, with the names looked up.
#[derive(Clone, Default)]
pub struct Owner {
    pub given: Ownership,
    /// An id is missing if it was not given, or if there is no such account.
    pub perms: Perms,
}

pub fn uid_of(host: &Host, user: &Value) -> Result<Option<u32>> {
    let name = user.to_string();
    let named = if user.as_i64().is_some() {
        None
    } else {
        accounts::user(host, &name)?
    };
    Ok(named.map(|user| user.uid).or_else(|| name.parse().ok()))
}

pub fn gid_of(host: &Host, group: &Value) -> Result<Option<u32>> {
    let name = group.to_string();
    let named = if group.as_i64().is_some() {
        None
    } else {
        accounts::group(host, &name)?
    };
    Ok(named.map(|group| group.gid).or_else(|| name.parse().ok()))
}

/// The name of a user, or the number if it has none.
pub fn user_name(host: &Host, uid: u32) -> Result<Value> {
    Ok(accounts::user_by_id(host, uid)?.map_or_else(|| uid.into(), |user| user.name.into()))
}

pub fn group_name(host: &Host, gid: u32) -> Result<Value> {
    Ok(accounts::group_by_id(host, gid)?.map_or_else(|| gid.into(), |group| group.name.into()))
}

impl Ownership {
    pub fn resolve(&self, host: &Host, mode: Option<Mode>) -> Result<Owner> {
        let named = |value: &Option<Value>| {
            value
                .clone()
                .filter(|v| v.is_truthy() || *v == Value::Int(0))
        };
        let given = Self {
            user: named(&self.user),
            group: named(&self.group),
        };
        let uid = given
            .user
            .as_ref()
            .map(|user| uid_of(host, user))
            .transpose()?
            .flatten();
        let gid = given
            .group
            .as_ref()
            .map(|group| gid_of(host, group))
            .transpose()?
            .flatten();
        Ok(Owner {
            given,
            perms: Perms { uid, gid, mode },
        })
    }

    /// With the gaps filled by whoever runs this, and by the owner's primary group.
    pub fn or_defaults(&self, host: &Host) -> Result<Self> {
        let Self { user, group } = self.resolve(host, None)?.given;
        let user = user.map_or_else(|| user_name(host, geteuid().as_raw()), Ok)?;
        if group.is_some() {
            return Ok(Self {
                user: Some(user),
                group,
            });
        }
        let account = uid_of(host, &user)?
            .map(|uid| accounts::user_by_id(host, uid))
            .transpose()?;
        let gid = account
            .flatten()
            .map_or_else(|| getegid().as_raw(), |account| account.gid);
        Ok(Self {
            user: Some(user),
            group: Some(group_name(host, gid)?),
        })
    }
}

impl Owner {
    /// The names that are no account's, each after `User` or `Group`.
    pub fn unknown(&self) -> Vec<(&'static str, &Value)> {
        let parts = [
            ("User", &self.given.user, self.perms.uid),
            ("Group", &self.given.group, self.perms.gid),
        ];
        let unknown = parts.into_iter().filter(|(.., id)| id.is_none());
        unknown
            .filter_map(|(kind, name, _)| Some((kind, name.as_ref()?)))
            .collect()
    }

    fn complaint(&self) -> Option<Error> {
        let sentences = self.unknown().into_iter().map(|(kind, name)| {
            format!(
                "{kind} {name} is not available{}",
                if kind == "User" { " " } else { "" }
            )
        });
        Some(sentences.collect::<String>())
            .filter(|text| !text.is_empty())
            .map(Error::new)
    }

    /// The permissions, or an error if an account is unknown.
    pub fn known(&self) -> Result<Perms> {
        self.complaint().map_or(Ok(self.perms), Err)
    }

    /// Fails a real run if an account is unknown. A dry run goes on: an earlier state may add it.
    pub fn gate<Plan>(&self, check: Check<Plan>) -> Check<Plan> {
        match (self.complaint(), check) {
            (Some(error), Check::Needs { preview, .. } | Check::Blocked { preview, .. }) => {
                Check::Blocked { error, preview }
            }
            (_, check) => check,
        }
    }

    pub fn with_mode(&self, mode: Option<Mode>) -> Self {
        Self {
            given: self.given.clone(),
            perms: self.perms.with_mode(mode),
        }
    }

    /// The `user`, `group` and `mode` that would change on a file that has `current`.
    pub fn changes_from(&self, current: Perms) -> Dict {
        let changes = Dict::new();
        let differs = |wanted: Option<u32>, current| wanted.is_none() || wanted != current;
        let Ownership { user, group } = self.given.clone();
        changes.extend(
            user.filter(|_| differs(self.perms.uid, current.uid))
                .map(|user| ("user", user)),
        );
        changes.extend(
            group
                .filter(|_| differs(self.perms.gid, current.gid))
                .map(|group| ("group", group)),
        );
        changes.extend(
            self.perms
                .mode
                .filter(|&mode| Some(mode) != current.mode)
                .map(|mode| ("mode", mode)),
        );
        changes
    }

    pub fn drift(&self, meta: &Metadata) -> Dict {
        let mode = self.perms.mode.filter(|_| !meta.is_symlink());
        self.with_mode(mode).changes_from(Perms::of(meta))
    }
}

/// The owner and group that the system gives to a new file at `path`.
pub fn of_new_file(path: &Path) -> Result<Perms> {
    let folder = path.parent().map(fs::stat).transpose()?.flatten();
    let inherited = folder
        .filter(|folder| folder.mode() & libc::S_ISGID != 0)
        .map(|folder| folder.gid());
    let gid = inherited.unwrap_or_else(|| getegid().as_raw());
    Ok(Perms {
        uid: Some(geteuid().as_raw()),
        gid: Some(gid),
        mode: None,
    })
}
