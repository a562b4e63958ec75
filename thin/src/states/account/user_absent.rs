use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::host::Change;
use crate::host::accounts::{self, Accounts, User};
use crate::host::fs::path::realpath;
use crate::modules::account::undo::AccountRecords;
use crate::modules::account::{directory_in_use, user};
use crate::prelude::*;

/// Makes sure that a user does not exist.
#[derive(Arguments)]
#[args(strict, unsupported(local))]
pub struct Absent {
    name: String,
    /// Remove the user's home too.
    purge: bool,
    /// Act even if the user is logged in.
    force: bool,
}

impl State for Absent {
    type Plan = User;

    fn check(&self, run: &Run) -> Result<Check<User>> {
        let (name, local) = (&self.name, run.fact::<Accounts>()?);
        let found = match local.users.iter().find(|user| user.name == *name) {
            None if directory_in_use() => accounts::user(run, name)?,
            found => found.cloned(),
        };
        Ok(match found {
            Some(user) => Check::needs(user, format!("User {name} set for removal"), Dict::new()),
            None => Check::satisfied(format!("User {name} is not present")),
        })
    }

    fn apply(&self, before: User, run: &Changer) -> Result<Report> {
        let name = &self.name;
        let groups = user::groups_of(run, &before)?;
        let delete = || user::delete(run, name.clone(), self.purge, self.force);
        let delete = || run.tracked(&AccountRecords::user(name), delete);
        let mail = Path::new("/var/mail").join(name);
        let taking = |path: &Path, act: &dyn Fn() -> Result<bool>| {
            // The tools leave what is not the user's own.
            match path.metadata().is_ok_and(|it| it.uid() == before.uid) {
                true if self.purge => run.make(Change::Tree(&realpath(path)), act),
                _ => act(),
            }
        };
        taking(&before.home, &|| taking(&mail, &delete))
            .explain(|| format!("Failed to remove user {name}"))?;
        let changes = Dict::new();
        for group in groups {
            if accounts::group(run, &group)?.is_none() {
                changes.insert(format!("{group} group"), "removed");
            }
        }
        changes.insert(name, "removed");
        Ok(Report::new(format!("Removed user {name}"), changes))
    }
}
