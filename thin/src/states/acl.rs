//! Access control lists of files, with the host's `getfacl` and `setfacl`.

use std::path::Path;

use crate::host::resource::Restorable;
use crate::modules::access_undo::Acls;
use crate::modules::file::args::AbsPath;
use crate::modules::file::ownership::{gid_of, uid_of};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "acl",
    &[state::<Absent>("absent"), state::<Present>("present")],
);

const SATISFIED: &str = "Permissions are in the desired state";

#[derive(Arguments)]
pub struct AclEntry {
    name: AbsPath,
    /// `user`, `group`, `mask` or `other`; after `default:` or `d:` for what new files inherit.
    acl_type: String,
    /// The user or group. The default is the file's own.
    #[arg(default = "")]
    acl_name: String,
    /// Such as `rx`. `X` is `x` for directories and for what somebody may run.
    #[arg(default = "")]
    perms: String,
    /// Also all that the directory holds.
    recurse: bool,
}

/// What one file grants by the entry, such as `r-x`.
struct Granted {
    perms: Option<String>,
    is_folder: bool,
}

impl AclEntry {
    /// Its start in `getfacl -n`, such as `default:user:33`. `None` if there is no such account.
    fn key(&self, host: &Host) -> Result<Option<String>> {
        let (scope, kind) = match self.acl_type.split_once(':') {
            Some(("d" | "default", kind)) => ("default:", kind),
            _ => ("", self.acl_type.as_str()),
        };
        let name = &Value::from(&self.acl_name);
        let id = match kind {
            "user" | "group" | "mask" | "other" if self.acl_name.is_empty() => {
                return Ok(Some(format!("{scope}{kind}:")));
            }
            "user" => uid_of(host, name)?,
            "group" => gid_of(host, name)?,
            _ => bail!("ACL Type does not exist"),
        };
        Ok(id.map(|id| format!("{scope}{kind}:{id}")))
    }

    fn acls(&self) -> Acls {
        Acls {
            path: self.name.path().into(),
            recurse: self.recurse,
        }
    }

    /// For `name`, and then for each file below it that can have the entry.
    fn read(&self, host: &Host, key: &str) -> Result<Vec<Granted>> {
        let start = format!("{key}:");
        let files = self
            .acls()
            .read(host)?
            .into_iter()
            .map(|(file, acl)| Granted {
                perms: acl
                    .lines()
                    .find_map(|line| line.strip_prefix(&start))
                    .map(str::to_owned),
                is_folder: Path::new(&file).is_dir(),
            });
        Ok(files
            .filter(|file| file.is_folder || !key.starts_with("default:"))
            .collect())
    }

    fn change(&self, host: &Changer, options: &[&str]) -> Result<()> {
        let setfacl = host
            .command("setfacl")
            .as_self()
            .args(self.recurse.then_some("-R"));
        let setfacl = setfacl.args(options).arg(self.name.path());
        host.tracked(&self.acls(), || setfacl.read().map(drop))
    }

    fn described(&self, perms: &str) -> Dict {
        dict! {"acl_name" => &self.acl_name, "acl_type" => &self.acl_type, "perms" => perms}
    }

    fn is_granted(&self, file: &Granted) -> bool {
        let is_right = |has: &str, right| match self.perms.contains(right) {
            false if right == 'x' && self.perms.contains('X') => {
                has.contains('x') || !file.is_folder
            }
            is_wanted => has.contains(right) == is_wanted,
        };
        (file.perms.as_deref()).is_some_and(|has| "rwx".chars().all(|right| is_right(has, right)))
    }
}

/// Makes sure that a file's ACL has an entry.
#[derive(Arguments)]
#[args(strict)]
pub struct Present {
    #[arg(flatten)]
    entry: AclEntry,
    /// When the entry changes, remove the others.
    force: bool,
}

impl State for Present {
    /// The entry as `setfacl` takes it, and the changes.
    type Plan = (String, Dict);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let entry = &self.entry;
        let AclEntry {
            name,
            acl_name,
            perms,
            ..
        } = entry;
        if perms.contains(|letter| !"rwxX-".contains(letter)) {
            bail!("perms must be made of r, w, x, X and -");
        }
        let changes = dict! {"new" => entry.described(perms)};
        let mut comment = format!("New permissions will be applied for {acl_name}: {perms}");
        if !name.path().exists() {
            let error = Error::new(format!("{name} does not exist"));
            let promises = [Promise::File, Promise::Directory].map(|kind| kind(name.path().into()));
            if promises.iter().any(|promise| run.promised(promise)) {
                return Ok(Check::blocked(error, comment, changes));
            }
            return Err(error);
        }
        let Some(key) = entry.key(run)? else {
            let error = Error::new(format!(
                "Error updating permissions for {acl_name}: there is no such account"
            ));
            return Ok(Check::blocked(error, comment, changes));
        };
        let files = match entry.read(run, &key) {
            Err(error) if run.which("getfacl").is_none() => {
                return Ok(Check::unreachable(error, comment));
            }
            files => files?,
        };
        let Some(top) = files.first() else {
            bail!("Only a directory has default ACLs")
        };
        if files.iter().all(|file| entry.is_granted(file)) {
            return Ok(Check::satisfied(SATISFIED));
        }
        if let Some(old) = &top.perms {
            changes.insert("old", entry.described(old));
            comment =
                format!("Updated permissions will be applied for {acl_name}: {old} -> {perms}");
        }
        Ok(Check::needs(
            (format!("{key}:{perms}-"), changes.clone()),
            comment,
            changes,
        ))
    }

    fn apply(&self, (wanted, changes): Self::Plan, host: &Changer) -> Result<Report> {
        let who = &self.entry.acl_name;
        let options = ["-b", "-m", &wanted];
        (self
            .entry
            .change(host, &options[usize::from(!self.force)..]))
        .explain(|| format!("Error updating permissions for {who}"))?;
        let done = if changes.contains_key("old") {
            "Updated"
        } else {
            "Applied new"
        };
        Ok(Report::new(
            format!("{done} permissions for {who}"),
            changes,
        ))
    }
}

/// Makes sure that a file's ACL has no entry for a user or group.
#[derive(Arguments)]
#[args(strict)]
pub struct Absent {
    #[arg(flatten)]
    entry: AclEntry,
}

impl State for Absent {
    type Plan = String;

    fn check(&self, run: &Run) -> Result<Check<String>> {
        let entry = &self.entry;
        if !entry.name.path().exists() {
            bail!("{} does not exist", entry.name);
        }
        Ok(match entry.key(run)? {
            Some(key)
                if entry
                    .read(run, &key)?
                    .iter()
                    .any(|file| file.perms.is_some()) =>
            {
                Check::needs(key, "Removing permissions", Dict::new())
            }
            _ => Check::satisfied(SATISFIED),
        })
    }

    fn apply(&self, key: String, host: &Changer) -> Result<Report> {
        self.entry.change(host, &["-x", &key])?;
        Ok(Report::new("Removing permissions", Dict::new()))
    }
}
