use std::collections::BTreeSet;

use crate::host::accounts::{self, Accounts, Group};
use crate::modules::account::undo::AccountRecords;
use crate::modules::account::{directory_in_use, group};
use crate::prelude::*;

/// Makes sure that a group exists.
#[derive(Arguments)]
#[args(strict, unsupported(local))]
pub struct Present {
    name: String,
    gid: Option<u32>,
    /// Take the gid from the range for system groups.
    system: bool,
    /// Users who must be members.
    addusers: Option<Words>,
    /// Users who must not be members.
    delusers: Option<Words>,
    /// All the members. It excludes `addusers` and `delusers`.
    members: Option<Words>,
    /// Allow a gid that another group has.
    non_unique: bool,
}

pub enum Plan {
    Add,
    /// The group as it is, and what is wrong with it.
    Update(Group, Corrections),
}

pub struct Corrections {
    gid: Option<u32>,
    members: Option<Vec<String>>,
    joining: Vec<String>,
    leaving: Vec<String>,
}

impl Corrections {
    fn describe(&self) -> Dict {
        let described = Dict::new();
        described.extend(self.gid.map(|gid| ("gid", gid)));
        described.extend(self.members.clone().map(|members| ("members", members)));
        for (key, users) in [("addusers", &self.joining), ("delusers", &self.leaving)] {
            described.extend((!users.is_empty()).then(|| (key, users.clone())));
        }
        described
    }
}

impl Present {
    fn corrections(&self, group: &Group) -> Corrections {
        let among = |users: &Option<Words>, member: bool| -> Vec<String> {
            let users = users.iter().flat_map(|users| users.iter());
            users
                .filter(|user| group.members.contains(user) == member)
                .cloned()
                .collect()
        };
        let differs = |wanted: &Vec<String>| {
            BTreeSet::from_iter(wanted) != BTreeSet::from_iter(&group.members)
        };
        Corrections {
            gid: self.gid.filter(|&gid| gid != group.gid),
            members: self
                .members
                .clone()
                .map(|members| members.0)
                .filter(differs),
            joining: among(&self.addusers, false),
            leaving: among(&self.delusers, true),
        }
    }

    fn correct(&self, group: &Group, corrections: Corrections, host: &Changer) -> Result<()> {
        let name = || group.name.clone();
        if let Some(gid) = corrections.gid {
            group::chgid(host, name(), gid, self.non_unique)?;
        }
        if let Some(members) = corrections.members {
            group::members(host, name(), Words(members))?;
        }
        for user in corrections.joining {
            group::adduser(host, name(), user)?;
        }
        for user in corrections.leaving {
            group::deluser(host, name(), user)?;
        }
        Ok(())
    }

    /// The error for a correction that failed, with what is still wrong as its changes.
    fn failure(&self, what: &str, cause: Error, host: &Host) -> Error {
        let left = accounts::group(host, &self.name).ok().flatten();
        let left = left.map(|group| self.corrections(&group).describe());
        Error::new(format!("{what}: {cause}")).with_changes(dict! { "Failed" => left })
    }
}

impl State for Present {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let name = &self.name;
        if self.members.is_some() && (self.addusers.is_some() || self.delusers.is_some()) {
            bail!(
                r#"Error: Conflicting options "members" with "addusers" and/or "delusers" can not be used together. "#
            );
        }
        if let (Some(joining), Some(leaving)) = (&self.addusers, &self.delusers)
            && joining.iter().any(|user| leaving.contains(user))
        {
            bail!("Error. Same user(s) can not be added and deleted simultaneously");
        }
        let Some(group) = accounts::group(run, name)? else {
            let comment = format!("Group {name} set to be added");
            let check = Check::needs(Plan::Add, comment, Dict::new());
            return Ok(check.promising(Promise::Group(name.clone())));
        };
        let corrections = self.corrections(&group);
        let described = corrections.describe();
        Ok(if described.is_empty() {
            Check::satisfied(format!("Group {name} is present and up to date"))
        } else {
            Check::needs(
                Plan::Update(group, corrections),
                super::pending("group", &described),
                Dict::new(),
            )
        })
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        run.tracked(&AccountRecords::group(&self.name), || {
            self.carry_out(plan, run)
        })
    }
}

impl Present {
    fn carry_out(&self, plan: Plan, run: &Changer) -> Result<Report> {
        let name = &self.name;
        if let Plan::Update(before, corrections) = plan {
            let comment = super::pending("group", &corrections.describe());
            let failed = format!("{comment}Some changes could not be applied");
            self.correct(&before, corrections, run)
                .map_err(|cause| self.failure(&failed, cause, run))?;
            return Ok(Report::new(
                comment,
                dict! { "Final" => "All changes applied successfully" },
            ));
        }
        if let Some(gid) = self.gid.filter(|_| !self.non_unique)
            && let Some(holder) = accounts::group_by_id(run, gid)?
        {
            bail!(
                "Group {name} is not present but gid {gid} is already taken by group {}",
                holder.name
            );
        }
        group::add(run, name.clone(), self.gid, self.system, self.non_unique)
            .explain(|| format!("Failed to create new group {name}"))?;
        if let Some(group) = accounts::group(run, name)? {
            let failed =
                format!("Group {name} has been created but, some changes could not be applied");
            self.correct(&group, self.corrections(&group), run)
                .map_err(|cause| self.failure(&failed, cause, run))?;
        }
        Ok(Report::new(
            format!("New group {name} created"),
            group::info(run, name.clone())?,
        ))
    }
}

/// Makes sure that a group does not exist.
#[derive(Arguments)]
#[args(strict, unsupported(local))]
pub struct Absent {
    name: String,
}

impl State for Absent {
    type Plan = Group;

    fn check(&self, run: &Run) -> Result<Check<Group>> {
        let (name, local) = (&self.name, run.fact::<Accounts>()?);
        let found = match local.groups.iter().find(|group| group.name == *name) {
            None if directory_in_use() => accounts::group(run, name)?,
            found => found.cloned(),
        };
        let pending = format!("Group {name} is set for removal");
        Ok(match found {
            Some(group) => Check::needs(group, pending, Dict::new()),
            None => Check::satisfied("Group not present"),
        })
    }

    fn apply(&self, _before: Group, run: &Changer) -> Result<Report> {
        let name = &self.name;
        run.tracked(&AccountRecords::group(name), || {
            group::delete(run, name.clone())
        })
        .explain(|| format!("Failed to remove group {name}"))?;
        Ok(Report::new(
            format!("Removed group {name}"),
            dict! { name => "" },
        ))
    }
}
