//! `group.*`

use super::database::{self, GROUP};
use super::{Options, bare, has_shadow_utils};
use crate::host::accounts::{self, Group};
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "group",
    &[ADD, ADDUSER, CHGID, DELETE, DELUSER, GETENT, INFO, MEMBERS],
);

fn describe(group: Group) -> Dict {
    dict! { "name" => group.name, "passwd" => group.password, "gid" => group.gid, "members" => group.members }
}

fn existing(host: &Host, name: &str) -> Result<Group> {
    accounts::group(host, name)?.ok_or_else(|| Error::new(format!("Group '{name}' does not exist")))
}

/// A group's gid and members; empty if there is no such group.
#[function(read_only, unsupported(root))]
pub fn info(host: &Host, name: String) -> Result<Dict> {
    Ok(accounts::group(host, &name)?
        .map(describe)
        .unwrap_or_default())
}

/// `group.info` for every group.
#[function(read_only, ignores(refresh), unsupported(root))]
pub fn getent(host: &Host) -> Result<Vec<Dict>> {
    Ok(accounts::groups(host)?.into_iter().map(describe).collect())
}

/// Adds a group.
#[function(changing, unsupported(root, local))]
pub fn add(
    host: &Changer,
    name: String,
    gid: Option<u32>,
    system: bool,
    non_unique: bool,
) -> Result<bool> {
    let options = Options::default()
        .value("-g", gid)
        .flag("-o", non_unique && gid.is_some());
    if has_shadow_utils(host) {
        options.flag("-r", system).run(host, "groupadd", &name)?;
    } else {
        bare::add_group(host, &name, gid, system, non_unique)?;
    }
    Ok(true)
}

/// Removes a group.
#[function(changing, unsupported(root, local))]
pub fn delete(host: &Changer, name: String) -> Result<bool> {
    if has_shadow_utils(host) {
        Options::default().run(host, "groupdel", &name)?;
    } else {
        bare::delete_group(host, &name)?;
    }
    Ok(true)
}

/// Changes a group's gid. Files keep the old one.
#[function(changing, unsupported(root))]
pub fn chgid(host: &Changer, name: String, gid: u32, non_unique: bool) -> Result<bool> {
    let old = existing(host, &name)?.gid;
    if old == gid {
        return Ok(true);
    }
    if has_shadow_utils(host) {
        Options::default()
            .flag("-o", non_unique)
            .value("-g", Some(gid))
            .run(host, "groupmod", &name)?;
        return Ok(true);
    }
    if !non_unique && let Some(holder) = accounts::group_by_id(host, gid)? {
        bail!("The gid {gid} is already taken by group {}", holder.name);
    }
    database::set_field(host, GROUP, &name, 2, &gid.to_string())?;
    for user in accounts::users(host)?.iter().filter(|user| user.gid == old) {
        database::set_field(host, database::PASSWD, &user.name, 3, &gid.to_string())?;
    }
    Ok(true)
}

/// Makes these users the group's only members.
#[function(changing, unsupported(root))]
pub fn members(host: &Changer, name: String, #[arg(required)] members_list: Words) -> Result<bool> {
    let list = members_list.join(",");
    if has_shadow_utils(host) {
        Options::default()
            .value("--members", Some(list))
            .run(host, "gpasswd", &name)?;
        return Ok(true);
    }
    for member in members_list.iter() {
        super::user::existing(host, member)?;
    }
    database::set_field(host, GROUP, &name, 3, &list)?;
    Ok(true)
}

/// Adds a user to a group.
#[function(changing, unsupported(root))]
pub fn adduser(host: &Changer, name: String, username: String) -> Result<bool> {
    set_member(host, &name, username, true)
}

/// Takes a user out of a group.
#[function(changing, unsupported(root))]
pub fn deluser(host: &Changer, name: String, username: String) -> Result<bool> {
    set_member(host, &name, username, false)
}

pub(super) fn set_member(host: &Changer, name: &str, user: String, wanted: bool) -> Result<bool> {
    let mut list = existing(host, name)?.members;
    if list.contains(&user) == wanted {
        return Ok(true);
    }
    if has_shadow_utils(host) {
        let flag = if wanted { "--add" } else { "--delete" };
        Options::default()
            .value(flag, Some(user))
            .run(host, "gpasswd", name)?;
        return Ok(true);
    }
    list.retain(|member| *member != user);
    if wanted {
        list.push(super::user::existing(host, &user)?.name);
    }
    database::set_field(host, GROUP, name, 3, &list.join(","))?;
    Ok(true)
}
