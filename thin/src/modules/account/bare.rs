//! Adds and removes accounts on a host without shadow-utils. BusyBox is often built without its
//! own `adduser`, so this edits the files.

use std::path::Path;

use parking_lot::Mutex;

use super::database::{self, GROUP, PASSWD, SHADOW};
use super::user::{Account, existing, gid_of};
use crate::host::accounts::{self, Accounts};
use crate::host::fs::{self, Mode, Perms, path};
use crate::prelude::*;

const SKELETON: &str = "/etc/skel";

/// Keeps parallel states from choosing the same free id.
static CHOOSING: Mutex<()> = Mutex::new(());

fn check_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-@$".contains(c);
    if name.is_empty() || name.starts_with(['-', '.', '@', '$']) || !name.chars().all(is_allowed) {
        bail!("'{name}' is not a valid name for a user or group");
    }
    Ok(())
}

fn id_range(system: bool) -> std::ops::Range<u32> {
    if system { 100..1000 } else { 1000..60000 }
}

fn is_free_uid(host: &Host, uid: u32, system: bool) -> Result<bool> {
    Ok(id_range(system).contains(&uid) && accounts::user_by_id(host, uid)?.is_none())
}

/// The gid of the group of this name, if nobody is in it.
fn unused_group(host: &Host, name: &str) -> Result<Option<u32>> {
    let known = host.fact::<Accounts>()?;
    let group = accounts::group(host, name)?.filter(|group| group.members.is_empty());
    let gid = group.map(|group| group.gid);
    Ok(gid.filter(|gid| known.users.iter().all(|user| user.gid != *gid)))
}

/// The lowest id that neither a user nor a group has.
fn free_id(host: &Host, system: bool) -> Result<u32> {
    let known = host.fact::<Accounts>()?;
    let is_free = |id: &u32| {
        known.users.iter().all(|user| user.uid != *id)
            && known.groups.iter().all(|group| group.gid != *id)
    };
    id_range(system)
        .find(is_free)
        .ok_or_else(|| Error::new("There is no free id"))
}

pub fn add_group(
    host: &Changer,
    name: &str,
    gid: Option<u32>,
    system: bool,
    non_unique: bool,
) -> Result<()> {
    check_name(name)?;
    let _choosing = CHOOSING.lock();
    let gid = gid.map_or_else(|| free_id(host, system), Ok)?;
    if !non_unique && let Some(holder) = accounts::group_by_id(host, gid)? {
        bail!("The gid {gid} is already taken by group {}", holder.name);
    }
    database::add(host, GROUP, name, &["x", &gid.to_string(), ""])
}

pub fn delete_group(host: &Changer, name: &str) -> Result<()> {
    let Some(group) = accounts::group(host, name)? else {
        bail!("Group '{name}' does not exist")
    };
    if let Some(user) = host
        .fact::<Accounts>()?
        .users
        .iter()
        .find(|user| user.gid == group.gid)
    {
        bail!("It is the primary group of user '{}'", user.name);
    }
    database::remove(host, GROUP, name)
}

/// Without a `primary` group, the user gets one of the same name.
pub fn add_user(
    host: &Changer,
    name: &str,
    account: &Account,
    primary: Option<&str>,
    gecos: &str,
) -> Result<()> {
    check_name(name)?;
    let home = account
        .home
        .clone()
        .unwrap_or_else(|| format!("/home/{name}"));
    let shell = account.shell.as_deref().unwrap_or("/bin/sh");
    [&home, shell, gecos]
        .into_iter()
        .try_for_each(database::check_field)?;
    if accounts::user(host, name)?.is_some() {
        bail!("User '{name}' already exists");
    }
    let _choosing = CHOOSING.lock();
    // An attempt that was cut short, as by a full disk, leaves the user's own group behind.
    let left_over = match primary {
        None => unused_group(host, name)?,
        Some(_) => None,
    };
    let uid = match (account.uid, left_over) {
        (Some(uid), _) => uid,
        (None, Some(gid)) if is_free_uid(host, gid, account.system)? => gid,
        (None, _) => free_id(host, account.system)?,
    };
    if account.unique
        && let Some(holder) = accounts::user_by_id(host, uid)?
    {
        bail!("The uid {uid} is already taken by user {}", holder.name);
    }
    let gid = match (primary, left_over) {
        (_, Some(gid)) => gid,
        (Some(group), _) => gid_of(host, group)?
            .ok_or_else(|| Error::new(format!("Group '{group}' does not exist")))?,
        (None, None) => {
            let is_taken = accounts::group_by_id(host, uid)?.is_some();
            let gid = if is_taken {
                free_id(host, account.system)?
            } else {
                uid
            };
            database::add(host, GROUP, name, &["x", &gid.to_string(), ""])?;
            gid
        }
    };
    let has_shadow = Path::new(SHADOW).exists();
    if has_shadow {
        let today = super::shadow::today().0.to_string();
        database::remove(host, SHADOW, name)?;
        database::add(
            host,
            SHADOW,
            name,
            &["!", &today, "0", "99999", "7", "", "", ""],
        )?;
    }
    let owner = Perms {
        uid: Some(uid),
        gid: Some(gid),
        mode: None,
    };
    let is_new_home = account.createhome && fs::lstat(&home)?.is_none();
    if is_new_home {
        make_home(host, Path::new(&home), owner)?;
    }
    // Last, since this makes the user exist: until then, the next run starts over.
    let password = if has_shadow { "x" } else { "!" };
    let (uid, gid) = (uid.to_string(), gid.to_string());
    let fields = [password, &uid, &gid, gecos, &home, shell];
    let added = database::add(host, PASSWD, name, &fields);
    if added.is_err() && is_new_home {
        // Its uid may be another's by the next run.
        host.remove(&home)?;
    }
    added
}

/// It appears whole, or not at all.
fn make_home(host: &Changer, home: &Path, owner: Perms) -> Result<()> {
    host.make_dirs(home.parent().unwrap_or(home), Perms::KEEP)?;
    if Path::new(SKELETON).is_dir() {
        return Ok(host.replace_tree(&path::realpath(SKELETON), home, owner, Perms::KEEP)?);
    }
    Ok(host.make_dirs(home, owner.with_mode(Some(Mode::new(0o755))))?)
}

pub fn delete_user(host: &Changer, name: &str, remove_home: bool) -> Result<()> {
    let user = existing(host, name)?;
    let before = host.fact::<Accounts>()?;
    for group in &before.groups {
        super::group::set_member(host, &group.name, user.name.clone(), false)?;
    }
    database::remove(host, SHADOW, name)?;
    let others = || before.users.iter().filter(|other| other.name != name);
    let own_group = accounts::group(host, name)?
        .filter(|group| group.gid == user.gid && group.members.is_empty());
    if own_group.is_some() && others().all(|other| other.gid != user.gid) {
        database::remove(host, GROUP, name)?;
    }
    // A system account's home may be a directory such as /var, which is not its to take along.
    let is_own = fs::lstat(&user.home)?.is_some_and(|meta| Perms::of(&meta).uid == Some(user.uid));
    if remove_home && is_own && others().all(|other| !other.home.starts_with(&user.home)) {
        host.remove(&user.home)?;
    }
    // Last, so that the next run finishes what was cut short.
    database::remove(host, PASSWD, name)
}
