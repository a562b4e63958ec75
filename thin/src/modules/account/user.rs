//! `user.*`

use std::collections::BTreeSet;

use super::database::{self, PASSWD};
use super::{Options, bare, directory_in_use, group, has_shadow_utils, new_home};
use crate::host::accounts::{self, Accounts, User};
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "user",
    &[
        ADD,
        CHFULLNAME,
        CHGID,
        CHGROUPS,
        CHHOME,
        CHHOMEPHONE,
        CHOTHER,
        CHROOMNUMBER,
        CHSHELL,
        CHUID,
        CHWORKPHONE,
        DELETE,
        GETENT,
        INFO,
        LIST_GROUPS,
        LIST_USERS,
        PRIMARY_GROUP,
        RENAME,
    ],
);

/// The user is gone, but not the home or the mail spool.
const USERDEL_LEFT_FILES: i32 = 12;

/// The parts of the comment field, which commas separate.
pub const GECOS_KEYS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

/// What `user.add` and `user.present` say about an account.
#[derive(Arguments, Clone)]
pub struct Account {
    pub uid: Option<u32>,
    /// The primary group, by name or number.
    pub gid: Option<String>,
    /// The other groups.
    pub groups: Option<Words>,
    pub home: Option<String>,
    pub shell: Option<String>,
    /// False allows a uid that another user has.
    #[arg(default = true)]
    pub unique: bool,
    /// Take the uid from the range for system accounts.
    pub system: bool,
    pub fullname: Option<String>,
    pub roomnumber: Option<String>,
    pub workphone: Option<String>,
    pub homephone: Option<String>,
    pub other: Option<String>,
    #[arg(default = true)]
    pub createhome: bool,
    /// Leave the user out of the lastlog and faillog databases.
    pub nologinit: bool,
    /// Whether to make a group with the user's name. By default the system decides.
    pub usergroup: Option<bool>,
}

impl Account {
    pub fn gecos(&self) -> [Option<&str>; 5] {
        [
            &self.fullname,
            &self.roomnumber,
            &self.workphone,
            &self.homephone,
            &self.other,
        ]
        .map(Option::as_deref)
    }
}

pub fn gecos_parts(gecos: &str) -> [&str; 5] {
    let mut parts = gecos.splitn(5, ',');
    [(); 5].map(|()| parts.next().unwrap_or_default())
}

fn updated_gecos(current: &str, wanted: [Option<&str>; 5]) -> String {
    let parts = gecos_parts(current)
        .into_iter()
        .zip(wanted)
        .map(|(old, new)| new.unwrap_or(old));
    parts
        .collect::<Vec<_>>()
        .join(",")
        .trim_end_matches(',')
        .to_owned()
}

pub(super) fn existing(host: &Host, name: &str) -> Result<User> {
    accounts::user(host, name)?.ok_or_else(|| Error::new(format!("User '{name}' does not exist")))
}

/// The number of a group that is given by name or number.
pub fn gid_of(host: &Host, group: &str) -> Result<Option<u32>> {
    match group.parse() {
        Ok(gid) => Ok(Some(gid)),
        Err(_) => Ok(accounts::group(host, group)?.map(|group| group.gid)),
    }
}

/// The names of all of a user's groups, the primary one included.
pub fn groups_of(host: &Host, user: &User) -> Result<BTreeSet<String>> {
    let local = host.fact::<Accounts>()?;
    let joined = local
        .groups
        .iter()
        .filter(|group| group.members.contains(&user.name));
    let mut names: BTreeSet<_> = joined.map(|group| group.name.clone()).collect();
    let gids = if directory_in_use() {
        accounts::group_ids(host, user)?
    } else {
        vec![user.gid]
    };
    for gid in gids {
        names.extend(accounts::group_by_id(host, gid)?.map(|group| group.name));
    }
    Ok(names)
}

fn describe(host: &Host, user: &User) -> Result<Dict> {
    let info = dict! {
        "gid" => user.gid,
        "groups" => groups_of(host, user)?,
        "home" => &user.home,
        "name" => &user.name,
        "passwd" => &user.password,
        "shell" => &user.shell,
        "uid" => user.uid,
    };
    info.extend(GECOS_KEYS.into_iter().zip(gecos_parts(&user.gecos)));
    Ok(info)
}

/// A user's ids, groups, home, shell and names; empty if there is no such user.
#[function(read_only, unsupported(root))]
pub fn info(host: &Host, name: String) -> Result<Dict> {
    accounts::user(host, &name)?.map_or(Ok(Dict::new()), |user| describe(host, &user))
}

/// `user.info` for every user.
#[function(read_only, ignores(refresh), unsupported(root))]
pub fn getent(host: &Host) -> Result<Vec<Dict>> {
    accounts::users(host)?
        .iter()
        .map(|user| describe(host, user))
        .collect()
}

/// The names of all users, sorted.
#[function(read_only, unsupported(root))]
pub fn list_users(host: &Host) -> Result<BTreeSet<String>> {
    Ok(accounts::users(host)?
        .into_iter()
        .map(|user| user.name)
        .collect())
}

/// The names of a user's groups, sorted.
#[function(read_only)]
pub fn list_groups(host: &Host, name: String) -> Result<BTreeSet<String>> {
    accounts::user(host, &name)?.map_or(Ok(BTreeSet::new()), |user| groups_of(host, &user))
}

/// The name of a user's primary group.
#[function(read_only)]
pub fn primary_group(host: &Host, name: String) -> Result<String> {
    let gid = existing(host, &name)?.gid;
    Ok(accounts::group_by_id(host, gid)?.map_or_else(|| gid.to_string(), |group| group.name))
}

/// Adds a user.
#[function(changing, ignores(loginclass), unsupported(root, local))]
pub fn add(host: &Changer, name: String, #[arg(flatten)] account: Account) -> Result<bool> {
    let groups = account.groups.clone().unwrap_or_default();
    let wants_own_group = account.usergroup == Some(true) || groups.contains(&name);
    let primary = match &account.gid {
        Some(gid) if !gid.is_empty() => Some(gid.clone()),
        // The tools refuse to make the user's own group if it is there already.
        _ if wants_own_group => accounts::group(host, &name)?.map(|group| group.name),
        _ => None,
    };
    let gecos = Some(updated_gecos("", account.gecos())).filter(|gecos| !gecos.is_empty());
    if !has_shadow_utils(host) {
        let primary = primary
            .as_deref()
            .or((account.usergroup == Some(false)).then_some("users"));
        bare::add_user(host, &name, &account, primary, &gecos.unwrap_or_default())?;
        return chgroups(host, name, groups, true);
    }
    let options = Options::default()
        .value(
            "-s",
            account.shell.as_ref().filter(|shell| !shell.is_empty()),
        )
        .value("-u", account.uid)
        .flag("-o", !account.unique && account.uid.is_some())
        .flag("-U", primary.is_none() && account.usergroup == Some(true))
        .flag("-N", account.usergroup == Some(false))
        .value("-g", primary)
        .value("-G", (!groups.is_empty()).then(|| groups.join(",")))
        .value("-d", account.home.as_ref())
        .value("-c", gecos)
        .flag(if account.createhome { "-m" } else { "-M" }, true)
        .flag("-l", account.nologinit)
        .flag("-r", account.system);
    let useradd = || options.run(host, "useradd", &name);
    if account.createhome {
        new_home::make(host, &name, account.home.as_deref(), useradd)?;
    } else {
        useradd()?;
    }
    Ok(true)
}

/// Removes a user. `remove` takes the home too, and `force` acts even if the user is logged in.
#[function(changing, unsupported(root, local))]
pub fn delete(host: &Changer, name: String, remove: bool, force: bool) -> Result<bool> {
    if has_shadow_utils(host) {
        let options = Options::default().flag("-r", remove).flag("-f", force);
        let output = options.attempt(host, "userdel", &name)?;
        // The mail spool is named whenever there is none, so that alone excuses nothing.
        let is_excused = output.code == USERDEL_LEFT_FILES
            && output.stderr.contains("/mail/")
            && !output.stderr.contains("error removing");
        if !output.succeeded() && !is_excused {
            bail!("{}", output.complaint());
        }
        if is_excused {
            host.warn(output.complaint().to_owned());
        }
    } else {
        bare::delete_user(host, &name, remove)?;
    }
    Ok(true)
}

/// Changes field `index` of `/etc/passwd`, for which `usermod` has `flag`.
fn modify(host: &Changer, name: &str, flag: &str, index: usize, value: &str) -> Result<bool> {
    existing(host, name)?;
    if has_shadow_utils(host) {
        Options::default()
            .value(flag, Some(value))
            .run(host, "usermod", name)?;
    } else {
        database::set_field(host, PASSWD, name, index, value)?;
    }
    Ok(true)
}

/// Changes a user's uid.
#[function(changing, unsupported(root))]
pub fn chuid(host: &Changer, name: String, uid: u32) -> Result<bool> {
    match accounts::user_by_id(host, uid)? {
        Some(holder) if holder.name != name => {
            bail!("The uid {uid} is already taken by user {}", holder.name)
        }
        _ => modify(host, &name, "-u", 2, &uid.to_string()),
    }
}

/// Changes a user's primary group.
#[function(changing, unsupported(root))]
pub fn chgid(host: &Changer, name: String, gid: String) -> Result<bool> {
    let Some(number) = gid_of(host, &gid)? else {
        bail!("Group '{gid}' does not exist")
    };
    modify(host, &name, "-g", 3, &number.to_string())
}

/// Changes a user's login shell.
#[function(changing, unsupported(root))]
pub fn chshell(host: &Changer, name: String, shell: String) -> Result<bool> {
    modify(host, &name, "-s", 6, &shell)
}

/// Changes a user's home. `persist` moves the old one there.
#[function(changing, unsupported(root))]
pub fn chhome(host: &Changer, name: String, home: String, persist: bool) -> Result<bool> {
    let old = existing(host, &name)?.home;
    if old.as_os_str() == home.as_str() {
        return Ok(true);
    }
    if persist && has_shadow_utils(host) {
        Options::default()
            .flag("-m", true)
            .value("-d", Some(home))
            .run(host, "usermod", &name)?;
        return Ok(true);
    }
    if persist && old.is_dir() {
        host.move_path(old, &home)?;
    }
    modify(host, &name, "-d", 5, &home)
}

/// Sets a user's groups, or with `append` adds to them.
#[function(changing, unsupported(root))]
pub fn chgroups(
    host: &Changer,
    name: String,
    #[arg(required)] groups: Words,
    append: bool,
) -> Result<bool> {
    if has_shadow_utils(host) {
        Options::default()
            .flag("-a", append)
            .value("-G", Some(groups.join(",")))
            .run(host, "usermod", &name)?;
        return Ok(true);
    }
    for joined in groups.iter() {
        group::set_member(host, joined, name.clone(), true)?;
    }
    if !append {
        for left in accounts::groups(host)?
            .iter()
            .filter(|group| !groups.contains(&group.name))
        {
            group::set_member(host, &left.name, name.clone(), false)?;
        }
    }
    Ok(true)
}

pub fn set_gecos(host: &Changer, name: &str, wanted: [Option<&str>; 5]) -> Result<bool> {
    modify(
        host,
        name,
        "-c",
        4,
        &updated_gecos(&existing(host, name)?.gecos, wanted),
    )
}

/// Changes a user's full name.
#[function(changing, unsupported(root))]
pub fn chfullname(host: &Changer, name: String, fullname: String) -> Result<bool> {
    set_gecos(host, &name, [Some(&fullname), None, None, None, None])
}

/// Changes a user's room number.
#[function(changing, unsupported(root))]
pub fn chroomnumber(host: &Changer, name: String, roomnumber: String) -> Result<bool> {
    set_gecos(host, &name, [None, Some(&roomnumber), None, None, None])
}

/// Changes a user's work phone.
#[function(changing, unsupported(root))]
pub fn chworkphone(host: &Changer, name: String, workphone: String) -> Result<bool> {
    set_gecos(host, &name, [None, None, Some(&workphone), None, None])
}

/// Changes a user's home phone.
#[function(changing, unsupported(root))]
pub fn chhomephone(host: &Changer, name: String, homephone: String) -> Result<bool> {
    set_gecos(host, &name, [None, None, None, Some(&homephone), None])
}

/// Changes the last part of a user's comment field.
#[function(changing, unsupported(root))]
pub fn chother(host: &Changer, name: String, other: String) -> Result<bool> {
    set_gecos(host, &name, [None, None, None, None, Some(&other)])
}

/// Changes a user's login name. It needs `usermod`.
#[function(changing, unsupported(root))]
pub fn rename(host: &Changer, name: String, new_name: String) -> Result<bool> {
    if accounts::user(host, &new_name)?.is_some() {
        bail!("User '{new_name}' already exists");
    }
    Options::default()
        .value("-l", Some(new_name))
        .run(host, "usermod", &name)?;
    Ok(true)
}
