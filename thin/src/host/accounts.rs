//! Users and groups. A static program has no NSS, so this reads `/etc/passwd` and `/etc/group`,
//! and asks `getent` for what they lack, such as LDAP users.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::{Fact, Host};
use crate::error::{Explain, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub name: String,
    /// The password field of `/etc/passwd`, usually `x`.
    pub password: String,
    pub uid: u32,
    pub gid: u32,
    pub gecos: String,
    pub home: PathBuf,
    pub shell: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub password: String,
    pub gid: u32,
    pub members: Vec<String>,
}

impl User {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(7, ':');
        Some(Self {
            name: fields.next()?.to_owned(),
            password: fields.next()?.to_owned(),
            uid: fields.next()?.parse().ok()?,
            gid: fields.next()?.parse().ok()?,
            gecos: fields.next()?.to_owned(),
            home: fields.next()?.into(),
            shell: fields.next().unwrap_or_default().to_owned(),
        })
    }
}

impl Group {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(4, ':');
        Some(Self {
            name: fields.next()?.to_owned(),
            password: fields.next()?.to_owned(),
            gid: fields.next()?.parse().ok()?,
            members: (fields.next().unwrap_or_default().split(','))
                .filter(|member| !member.is_empty())
                .map(str::to_owned)
                .collect(),
        })
    }
}

/// The fact behind every lookup here. After changing an account, `host.forget::<Accounts>()`.
pub struct Accounts {
    /// Those of `/etc/passwd`.
    pub users: Vec<User>,
    /// Those of `/etc/group`.
    pub groups: Vec<Group>,
    /// What `getent` printed, by its arguments.
    asked: Mutex<HashMap<Vec<String>, String>>,
}

impl Fact for Accounts {
    fn read(_host: &Host) -> Result<Self> {
        Ok(Self {
            users: records(&database("/etc/passwd")?, User::parse),
            groups: records(&database("/etc/group")?, Group::parse),
            asked: Mutex::default(),
        })
    }
}

fn database(path: &str) -> Result<String> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        read => {
            Ok(String::from_utf8_lossy(&read.explain(|| format!("Cannot read {path}"))?).into())
        }
    }
}

fn records<T>(text: &str, parse: fn(&str) -> Option<T>) -> Vec<T> {
    let entries = text
        .lines()
        .filter(|line| !line.starts_with(['#', '+', '-']));
    entries.filter_map(parse).collect()
}

/// What `getent` prints; nothing if the key, or `getent` itself, is missing.
fn getent(host: &Host, args: &[&str]) -> Result<String> {
    if args
        .iter()
        .any(|arg| arg.is_empty() || arg.starts_with('-'))
    {
        return Ok(String::new());
    }
    let accounts = host.fact::<Accounts>()?;
    let key: Vec<String> = args.iter().map(|arg| (*arg).to_owned()).collect();
    if let Some(known) = accounts.asked.lock().get(&key) {
        return Ok(known.clone());
    }
    let printed = match host.which("getent") {
        Some(getent) => host.command(getent).as_self().args(args).run()?.stdout,
        None => String::new(),
    };
    accounts.asked.lock().insert(key, printed.clone());
    Ok(printed)
}

fn find_user(host: &Host, key: &str, wanted: &dyn Fn(&User) -> bool) -> Result<Option<User>> {
    if let Some(user) = host
        .fact::<Accounts>()?
        .users
        .iter()
        .find(|user| wanted(user))
    {
        return Ok(Some(user.clone()));
    }
    Ok(records(&getent(host, &["passwd", key])?, User::parse)
        .into_iter()
        .find(wanted))
}

fn find_group(host: &Host, key: &str, wanted: &dyn Fn(&Group) -> bool) -> Result<Option<Group>> {
    if let Some(group) = host
        .fact::<Accounts>()?
        .groups
        .iter()
        .find(|group| wanted(group))
    {
        return Ok(Some(group.clone()));
    }
    Ok(records(&getent(host, &["group", key])?, Group::parse)
        .into_iter()
        .find(wanted))
}

// A directory may answer with the name in another case.
fn same_name(found: &str, asked: &str, local: bool) -> bool {
    found == asked || (!local && found.eq_ignore_ascii_case(asked))
}

pub fn user(host: &Host, name: &str) -> Result<Option<User>> {
    let accounts = host.fact::<Accounts>()?;
    find_user(host, name, &|user| {
        user.name.eq_ignore_ascii_case(name)
            && same_name(&user.name, name, accounts.users.contains(user))
    })
}

pub fn user_by_id(host: &Host, uid: u32) -> Result<Option<User>> {
    find_user(host, &uid.to_string(), &|user| user.uid == uid)
}

pub fn group(host: &Host, name: &str) -> Result<Option<Group>> {
    let accounts = host.fact::<Accounts>()?;
    find_group(host, name, &|group| {
        group.name.eq_ignore_ascii_case(name)
            && same_name(&group.name, name, accounts.groups.contains(group))
    })
}

pub fn group_by_id(host: &Host, gid: u32) -> Result<Option<Group>> {
    find_group(host, &gid.to_string(), &|group| group.gid == gid)
}

/// Every user that the host can list.
pub fn users(host: &Host) -> Result<Vec<User>> {
    let listed = records(&getent(host, &["passwd"])?, User::parse);
    Ok(if listed.is_empty() {
        host.fact::<Accounts>()?.users.clone()
    } else {
        listed
    })
}

/// Every group that the host can list.
pub fn groups(host: &Host) -> Result<Vec<Group>> {
    let listed = records(&getent(host, &["group"])?, Group::parse);
    Ok(if listed.is_empty() {
        host.fact::<Accounts>()?.groups.clone()
    } else {
        listed
    })
}

/// The user's primary group, then the others that the user is in.
pub fn group_ids(host: &Host, user: &User) -> Result<Vec<u32>> {
    let accounts = host.fact::<Accounts>()?;
    let local = accounts
        .groups
        .iter()
        .filter(|group| group.members.contains(&user.name));
    let directory = getent(host, &["initgroups", &user.name])?;
    let directory = directory
        .strip_prefix(user.name.as_str())
        .unwrap_or_default();
    let directory = directory
        .split_whitespace()
        .filter_map(|gid| gid.parse().ok());
    let mut gids = vec![user.gid];
    for gid in local.map(|group| group.gid).chain(directory) {
        if !gids.contains(&gid) {
            gids.push(gid);
        }
    }
    Ok(gids)
}
