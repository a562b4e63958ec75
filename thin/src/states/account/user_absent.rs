use crate::host::accounts::{self, Accounts};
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
    type Plan = ();

    fn check(&self, run: &Run) -> Result<Check<()>> {
        let name = &self.name;
        let is_local = run
            .fact::<Accounts>()?
            .users
            .iter()
            .any(|user| user.name == *name);
        Ok(
            if is_local || (directory_in_use() && accounts::user(run, name)?.is_some()) {
                Check::needs((), format!("User {name} set for removal"), Dict::new())
            } else {
                Check::satisfied(format!("User {name} is not present"))
            },
        )
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        let name = &self.name;
        let groups = user::list_groups(run, name.clone())?;
        user::delete(run, name.clone(), self.purge, self.force)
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
