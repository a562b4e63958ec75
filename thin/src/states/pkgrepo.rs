//! States of the repositories that packages come from, on apt, dnf, yum and zypper.

use crate::modules::pkg::repositories::{self, Definition, RepoEdit, remove_apt_key};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "pkgrepo",
    &[state::<Managed>("managed"), state::<Absent>("absent")],
);

const CAVEAT: &str = "This may cause pkg states to behave differently than stated if this action is repeated \
                      without test=True, due to the differences in the configured repositories.";

#[derive(Arguments)]
struct Identity {
    /// apt: the whole `deb` line. dnf and zypper: the repository's ID.
    name: String,
    /// Ubuntu: `OWNER/NAME` of a personal package archive, in place of `name`.
    ppa: Option<String>,
    /// Fedora and its kin: `OWNER/PROJECT` of a Copr repository, in place of `name`.
    copr: Option<String>,
}

impl Identity {
    fn on(&self, host: &Host) -> String {
        match (
            host.grain_text("os_family").as_deref(),
            &self.ppa,
            &self.copr,
        ) {
            (Some("Debian"), Some(ppa), _) => format!("ppa:{}", ppa.trim_start_matches("ppa:")),
            (Some("RedHat"), _, Some(copr)) => format!("copr:{}", copr.trim_start_matches("copr:")),
            _ => self.name.clone(),
        }
    }
}

/// Makes sure that a repository is configured, with its signing key.
#[derive(Arguments)]
pub struct Managed {
    #[arg(flatten)]
    identity: Identity,
    #[arg(flatten)]
    definition: Definition,
}

impl Managed {
    fn failing(&self) -> String {
        format!("Failed to configure repo '{}'", self.identity.name)
    }
}

impl State for Managed {
    type Plan = RepoEdit;

    fn check(&self, run: &Run) -> Result<Check<RepoEdit>> {
        let name = &self.identity.name;
        let edit = repositories::of(run)?.plan(&self.identity.on(run), &self.definition);
        Ok(match edit.explain(|| self.failing())? {
            None => Check::satisfied(format!("Package repo '{name}' already configured")),
            Some(edit) => {
                let expected = edit.expected.clone();
                Check::needs(
                    edit,
                    format!("Package repo '{name}' would be configured. {CAVEAT}"),
                    expected,
                )
            }
        })
    }

    fn apply(&self, edit: RepoEdit, run: &Changer) -> Result<Report> {
        edit.apply(run).explain(|| self.failing())?;
        Ok(Report::new(
            format!("Configured package repo '{}'", self.identity.name),
            edit.changes,
        ))
    }
}

/// Makes sure that a repository is not configured.
#[derive(Arguments)]
#[args(
    ignores(file, humanname, baseurl),
    unsupported(keyid_ppa, ppa_auth, basedir, root)
)]
pub struct Absent {
    #[arg(flatten)]
    identity: Identity,
    /// apt: a key to remove along with the repository.
    keyid: Option<String>,
}

impl State for Absent {
    type Plan = RepoEdit;

    fn check(&self, run: &Run) -> Result<Check<RepoEdit>> {
        let name = self.identity.on(run);
        Ok(match repositories::of(run)?.plan_removal(&name)? {
            None => Check::satisfied(format!("Package repo {name} is absent")),
            Some(edit) => Check::needs(
                edit,
                format!("Package repo '{name}' will be removed. {CAVEAT}"),
                Dict::new(),
            ),
        })
    }

    fn apply(&self, edit: RepoEdit, run: &Changer) -> Result<Report> {
        edit.apply(run)?;
        let mut report = Report::new(
            format!("Removed repo {}", self.identity.on(run)),
            edit.changes,
        );
        if let Some(id) = &self.keyid {
            let removed = remove_apt_key(run, id)
                .explain(|| format!("{}, but failed to remove key", report.comment));
            removed.map_err(|error| error.with_changes(report.changes.clone()))?;
            report.changes.insert("keyid", id);
            report.comment += &format!(", and keyid {id}");
        }
        Ok(report)
    }
}
