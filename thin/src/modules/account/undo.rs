//! Takes back a change to a user or a group, field by field. Other accounts, and the fields that
//! the job left alone, may have changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::database::{self, GROUP, PASSWD, SHADOW};
use super::{has_shadow_utils, user};
use crate::host::accounts::{self, Accounts};
use crate::host::fs;
use crate::host::resource::{REMOVED, RESTORED, Restorable};
use crate::prelude::*;

const GSHADOW: &str = "/etc/gshadow";
/// A user's group comes back before the user does.
const FILES: [&str; 6] = [GROUP, GSHADOW, SHADOW, "/etc/subuid", "/etc/subgid", PASSWD];
/// The fields that list users.
const LISTS: [(&str, usize); 3] = [(GROUP, 3), (GSHADOW, 2), (GSHADOW, 3)];

/// A group, or a user with the group of the same name and the places in other groups.
#[derive(Serialize, Deserialize)]
pub struct AccountRecords {
    name: String,
    is_user: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Records {
    /// By file, each with its line number.
    own: BTreeMap<String, Vec<(usize, String)>>,
    memberships: Vec<Membership>,
    has_home: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Membership {
    file: String,
    field: usize,
    group: String,
    position: usize,
}

impl Records {
    fn lines(&self, file: &str) -> Vec<&str> {
        let lines = self.own.get(file).into_iter().flatten();
        lines.map(|(_, line)| line.as_str()).collect()
    }

    fn field(&self, file: &str, index: usize) -> Option<&str> {
        self.lines(file).first()?.split(':').nth(index)
    }

    fn has(&self, other: &Membership) -> bool {
        let mut own = self.memberships.iter();
        own.any(|it| (&it.file, it.field, &it.group) == (&other.file, other.field, &other.group))
    }

    /// The fields that differ. `None` unless both have one record in the file.
    fn changed_fields(&self, other: &Self, file: &str) -> Option<Vec<usize>> {
        let (own, others) = (self.lines(file), other.lines(file));
        let ([own], [others]) = (&own[..], &others[..]) else {
            return None;
        };
        let count = own.split(':').count().max(others.split(':').count());
        let differs = |at: &usize| self.field(file, *at) != other.field(file, *at);
        Some((0..count).filter(differs).collect())
    }

    /// Leaves out these users as members, and the places in these groups.
    fn forget_ties_to(&mut self, others: &[AccountRecords]) {
        let is_among = |name: &str, is_user: bool| {
            (others.iter()).any(|it| it.is_user == is_user && it.name == name)
        };
        self.memberships.retain(|it| !is_among(&it.group, false));
        for (file, index) in LISTS {
            for (_, line) in self.own.get_mut(file).into_iter().flatten() {
                let mut fields = Vec::from_iter(line.split(':').map(str::to_owned));
                if let Some(field) = fields.get_mut(index) {
                    let mut members = names(Some(field.as_str()));
                    members.retain(|name| !is_among(name, true));
                    *field = members.join(",");
                }
                *line = fields.join(":");
            }
        }
    }

    fn changed_memberships<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Membership> {
        let all = self.memberships.iter().chain(&other.memberships);
        all.filter(move |it| self.has(it) != other.has(it))
    }
}

fn names(list: Option<&str>) -> Vec<&str> {
    let names = list.unwrap_or_default().split(',');
    names.filter(|name| !name.is_empty()).collect()
}

impl AccountRecords {
    pub fn user(name: &str) -> Self {
        let (name, is_user) = (name.to_owned(), true);
        Self { name, is_user }
    }

    pub fn group(name: &str) -> Self {
        let (name, is_user) = (name.to_owned(), false);
        Self { name, is_user }
    }

    /// `usermod` also hands the home's files back to the earlier ids, or moves them back.
    fn restore_files(&self, changer: &Changer, before: &Records, after: &Records) -> Result<()> {
        let (name, changed) = (&self.name, before.changed_fields(after, PASSWD));
        for index in changed.unwrap_or_default() {
            let old = before.field(PASSWD, index).unwrap_or_default().to_owned();
            match index {
                2 => user::chuid(changer, name.clone(), old.parse()?)?,
                3 if has_shadow_utils(changer) => user::chgid(changer, name.clone(), old)?,
                5 if before.has_home && !Path::new(&old).exists() => {
                    user::chhome(changer, name.clone(), old, true)?
                }
                _ => continue,
            };
        }
        Ok(())
    }

    fn restore_record(&self, changer: &Changer, file: &str, change: [&Records; 2]) -> Result<()> {
        let ([before, after], now) = (change, self.read(changer)?);
        let fields = before.changed_fields(after, file);
        let Some(fields) = fields.filter(|_| now.lines(file).len() == 1) else {
            let lines = before.own.get(file).map_or(&[][..], Vec::as_slice);
            return database::replace(changer, file, &self.name, lines);
        };
        for index in fields {
            let [old, new, current] = [before, after, &now].map(|it| it.field(file, index));
            let mut value = old.unwrap_or_default().to_owned();
            if LISTS.contains(&(file, index)) && current != new {
                let (mut list, new) = (names(old), names(new));
                list.retain(|name| !new.contains(name) || names(current).contains(name));
                let is_later = |name: &&str| !new.contains(name) && !names(old).contains(name);
                list.extend(names(current).into_iter().filter(is_later));
                value = list.join(",");
            }
            database::set_field(changer, file, &self.name, index, &value)?;
            if let (GROUP, 2, Some(gid)) = (file, index, current) {
                let users = changer.fact::<Accounts>()?;
                for user in users.users.iter().filter(|it| it.gid.to_string() == gid) {
                    database::set_field(changer, PASSWD, &user.name, 3, &value)?;
                }
            }
        }
        Ok(())
    }

    /// False if the group is gone.
    fn set_membership(&self, changer: &Changer, place: &Membership, wanted: bool) -> Result<bool> {
        let group = Self::group(&place.group).read(changer)?;
        let Some(list) = group.field(&place.file, place.field) else {
            return Ok(!wanted);
        };
        let mut list = names(Some(list));
        list.retain(|name| *name != self.name);
        if wanted {
            list.insert(place.position.min(list.len()), &self.name);
        }
        let list = list.join(",");
        database::set_field(changer, &place.file, &place.group, place.field, &list)?;
        Ok(true)
    }

    /// Another user whose primary group this is.
    fn dependent(&self, host: &Host) -> Result<Option<String>> {
        let gid = accounts::group(host, &self.name)?.map(|group| group.gid);
        let known = host.fact::<Accounts>()?;
        let mut users = known.users.iter().filter(|user| Some(user.gid) == gid);
        let other = users.find(|user| !self.is_user || user.name != self.name);
        Ok(other.map(|user| user.name.clone()))
    }
}

impl fmt::Display for AccountRecords {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.is_user { "user" } else { "group" };
        write!(formatter, "{noun} {}", self.name)
    }
}

impl Restorable for AccountRecords {
    const KIND: &'static str = "account";
    type State = Records;

    fn read(&self, _: &Host) -> Result<Records> {
        let (mut own, mut memberships) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        let files = if self.is_user {
            &FILES[..]
        } else {
            &FILES[..2]
        };
        for &file in files.iter().filter(|file| Path::new(file).exists()) {
            let content = fs::read(file)?;
            for (number, bytes) in content.split(|byte| *byte == b'\n').enumerate() {
                let line = String::from_utf8_lossy(bytes);
                let fields = Vec::from_iter(line.split(':'));
                if fields[0] == self.name {
                    let record = (number, String::from_utf8(bytes.to_vec())?);
                    own.entry(file.to_owned()).or_default().push(record);
                    continue;
                }
                for &(_, field) in LISTS.iter().filter(|it| self.is_user && it.0 == file) {
                    let list = names(fields.get(field).copied());
                    let position = list.iter().position(|name| *name == self.name);
                    memberships.extend(position.map(|position| Membership {
                        file: file.to_owned(),
                        field,
                        group: fields[0].to_owned(),
                        position,
                    }));
                }
            }
        }
        let mut records = Records {
            own,
            memberships,
            has_home: false,
        };
        records.has_home = (records.field(PASSWD, 5)).is_some_and(|it| Path::new(it).is_dir());
        Ok(records)
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Records,
        after: Option<&Records>,
    ) -> Result<Vec<String>> {
        changer.forget::<Accounts>();
        let (now, mut left) = (self.read(changer)?, BTreeSet::new());
        let after = after.unwrap_or(&now);
        if !now.lines(PASSWD).is_empty() {
            self.restore_files(changer, before, after)?;
        }
        let is_new_group = before.lines(GROUP).is_empty() && !after.lines(GROUP).is_empty();
        let dependent = self.dependent(changer)?.filter(|_| is_new_group);
        for file in FILES {
            match &dependent {
                Some(user) if [GROUP, GSHADOW].contains(&file) => {
                    let name = &self.name;
                    left.insert(format!(
                        "Group {name} stays: it is the primary group of {user}"
                    ));
                }
                _ if before.lines(file) == after.lines(file) => {}
                _ => self.restore_record(changer, file, [before, after])?,
            }
        }
        for place in before.changed_memberships(after) {
            if !self.set_membership(changer, place, before.has(place))? {
                left.insert(format!("Group {} of {self} is gone", place.group));
            }
        }
        Ok(Vec::from_iter(left))
    }

    fn fate(&self, before: &Records, _: Option<&Records>) -> String {
        let file = if self.is_user { PASSWD } else { GROUP };
        let is_new = before.lines(file).is_empty();
        (if is_new { REMOVED } else { RESTORED }).to_owned()
    }

    fn moved_despite(
        &self,
        host: &Host,
        [before, after, mut left]: [Records; 3],
        later: &[Self],
    ) -> Result<Vec<String>> {
        let mut now = self.read(host)?;
        now.forget_ties_to(later);
        left.forget_ties_to(later);
        let has_moved = |file: &str| match before.changed_fields(&after, file) {
            _ if before.lines(file) == after.lines(file) => false,
            Some(fields) => fields.into_iter().any(|at| {
                let (is_list, now) = (LISTS.contains(&(file, at)), now.field(file, at));
                now != left.field(file, at) && (!is_list || now.is_none())
            }),
            None => now.lines(file) != left.lines(file),
        };
        // Otherwise the next user of this name would inherit the groups that it has joined since.
        let is_new = before.lines(PASSWD).is_empty() && !after.lines(PASSWD).is_empty();
        let has_joined = is_new && now.memberships.iter().any(|it| !left.has(it));
        Ok(self.named_if(has_joined || FILES.into_iter().any(has_moved)))
    }
}
