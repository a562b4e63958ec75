use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::host::accounts::{self, User};
use crate::host::fs::{Mode, Perms};
use crate::modules::account::shadow::{self, Age, Days, ShadowEntry};
use crate::modules::account::undo::AccountRecords;
use crate::modules::account::user::{self, Account, GECOS_KEYS};
use crate::modules::account::{hash_like, new_home};
use crate::prelude::*;

const REDACTED: &str = "XXX-REDACTED-XXX";

/// Makes sure that a user exists, with these properties.
#[derive(Arguments)]
#[args(strict, unsupported(local))]
#[args(ignores(
    loginclass,
    win_homedrive,
    win_profile,
    win_logonscript,
    win_description
))]
pub struct Present {
    name: String,
    #[arg(flatten)]
    account: Account,
    /// Groups to join if they exist.
    optional_groups: Words,
    /// Leave the groups that are not listed, if any are.
    #[arg(default = true)]
    remove_groups: bool,
    /// Move the old home when `home` changes.
    persist_home: bool,
    /// A hash for `/etc/shadow`, or with `hash_password` the password itself.
    password: Option<String>,
    hash_password: bool,
    /// False sets `password` only on an account that has never had one.
    #[arg(default = true)]
    enforce_password: bool,
    empty_password: bool,
    password_lock: Option<bool>,
    /// The day of the last change of password.
    date: Option<Days>,
    mindays: Option<Days>,
    maxdays: Option<Days>,
    inactdays: Option<Days>,
    warndays: Option<Days>,
    /// The day on which the account expires.
    expire: Option<Days>,
    allow_uid_change: bool,
    allow_gid_change: bool,
}

pub enum Plan {
    Add {
        groups: Vec<String>,
    },
    Update {
        before: Snapshot,
        changes: Vec<Correction>,
    },
}

pub enum Correction {
    Uid(u32),
    Gid(String),
    Groups(Vec<String>),
    Home(String),
    MakeHome(PathBuf),
    FinishHome(PathBuf),
    Shell(String),
    Password(String),
    EmptyPassword,
    Age(&'static str, Age, Days),
    Lock(bool),
    Gecos(usize, String),
}

/// What `user.info` and `shadow.info` say of an account.
type Snapshot = [Dict; 2];

fn snapshot(host: &Host, name: &str) -> Result<Snapshot> {
    Ok([user::info(host, name.into())?, shadow::info(name.into())?])
}

impl Correction {
    fn describe(&self) -> (&'static str, Value) {
        match self {
            Self::Uid(uid) => ("uid", (*uid).into()),
            Self::Gid(gid) => ("gid", gid.into()),
            Self::Groups(groups) => ("groups", groups.clone().into()),
            Self::Home(home) => ("home", home.into()),
            Self::MakeHome(home) => ("homeDoesNotExist", home.into()),
            Self::FinishHome(home) => ("home_unfinished", home.into()),
            Self::Shell(shell) => ("shell", shell.into()),
            Self::Password(_) => ("passwd", REDACTED.into()),
            Self::EmptyPassword => ("empty_password", true.into()),
            Self::Age(key, _, days) => (key, days.0.into()),
            Self::Lock(locked) => ("password_lock", (*locked).into()),
            Self::Gecos(index, text) => (GECOS_KEYS[*index], text.into()),
        }
    }
}

impl Present {
    fn ages(&self) -> impl Iterator<Item = (&'static str, Age, Days)> {
        let ages = [
            ("date", Age::LastChange, self.date),
            ("mindays", Age::Min, self.mindays),
            ("maxdays", Age::Max, self.maxdays),
            ("inactdays", Age::Inactive, self.inactdays),
            ("warndays", Age::Warn, self.warndays),
            (
                "expire",
                Age::Expire,
                self.expire.filter(|days| days.0 != 0),
            ),
        ];
        ages.into_iter()
            .filter_map(|(key, age, days)| Some((key, age, days?)))
    }

    fn password_changes(&self, is_new: bool) -> Result<Vec<Correction>> {
        let entry = ShadowEntry::find(&self.name).unwrap_or_default();
        let mut changes = Vec::new();
        let mut hash = entry.hash.clone();
        let given = self
            .password
            .as_ref()
            .filter(|password| !password.is_empty());
        if self.empty_password {
            changes.extend((is_new || !hash.is_empty()).then_some(Correction::EmptyPassword));
            hash.clear();
        } else if let Some(password) = given
            && (self.enforce_password || is_new || matches!(&*hash, "!" | "!!"))
        {
            let wanted = if self.hash_password {
                hash_like(password, &hash)?
            } else {
                password.clone()
            };
            // The mark of a lock is not a different password.
            let only_locked =
                self.password_lock.is_some() && hash.strip_prefix('!') == Some(&wanted);
            if hash != wanted && !only_locked {
                hash.clone_from(&wanted);
                changes.push(Correction::Password(wanted));
            }
        }
        let sets_date = !changes.is_empty();
        let ages = self.ages().filter(|&(_, age, days)| {
            is_new || entry.days(age) != days || (sets_date && age == Age::LastChange)
        });
        changes.extend(ages.map(|(key, age, days)| Correction::Age(key, age, days)));
        changes.extend(
            self.password_lock
                .filter(|&lock| lock != hash.starts_with('!'))
                .map(Correction::Lock),
        );
        Ok(changes)
    }

    /// The groups to set, if the user's differ. The primary group does not count.
    fn group_change(
        &self,
        user: &User,
        primary: u32,
        wanted: &[String],
        host: &Host,
    ) -> Result<Option<Correction>> {
        let listed = self.account.groups.is_some() || !wanted.is_empty();
        if !listed && primary == user.gid {
            return Ok(None);
        }
        let mut current = user::groups_of(host, user)?;
        let mut wanted: BTreeSet<_> = wanted.iter().cloned().collect();
        if !self.remove_groups || !listed {
            wanted.extend(current.iter().cloned());
        }
        if !wanted.contains(&user.name) {
            current.remove(&user.name);
        }
        // Two names for one gid are one group.
        let (mut names, mut wanted_gids, mut current_gids) =
            (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for name in wanted {
            if let Some(gid) = user::gid_of(host, &name)?.filter(|&gid| gid != primary) {
                wanted_gids.insert(gid);
                names.push(name);
            }
        }
        for name in current {
            current_gids.extend(
                user::gid_of(host, &name)?.filter(|gid| ![primary, user.gid].contains(gid)),
            );
        }
        Ok((wanted_gids != current_gids).then_some(Correction::Groups(names)))
    }

    fn changes(&self, user: &User, groups: &[String], host: &Host) -> Result<Vec<Correction>> {
        let account = &self.account;
        let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let mut changes = Vec::new();
        if account.createhome && new_home::is_unfinished(host, user) {
            changes.push(Correction::FinishHome(user.home.clone()));
        }
        changes.extend(
            account
                .uid
                .filter(|&uid| uid != user.uid)
                .map(Correction::Uid),
        );
        let own_group =
            account.usergroup == Some(true) && accounts::group(host, &self.name)?.is_some();
        let mut primary = user.gid;
        if let Some(gid) = if own_group {
            Some(self.name.clone())
        } else {
            given(&account.gid)
        } {
            let number = user::gid_of(host, &gid)?;
            changes.extend((number != Some(user.gid)).then_some(Correction::Gid(gid)));
            primary = number.unwrap_or(primary);
        }
        changes.extend(self.group_change(user, primary, groups, host)?);
        let home = given(&account.home);
        changes.extend(
            home.clone()
                .filter(|home| user.home != Path::new(home))
                .map(Correction::Home),
        );
        let home = home.map_or_else(|| user.home.clone(), PathBuf::from);
        changes
            .extend((account.createhome && !home.is_dir()).then_some(Correction::MakeHome(home)));
        changes.extend(
            given(&account.shell)
                .filter(|shell| *shell != user.shell)
                .map(Correction::Shell),
        );
        changes.extend(self.password_changes(false)?);
        let parts = account
            .gecos()
            .into_iter()
            .zip(user::gecos_parts(&user.gecos));
        for (index, (wanted, current)) in parts.enumerate() {
            changes.extend(
                wanted
                    .filter(|&wanted| wanted != current)
                    .map(|text| Correction::Gecos(index, text.into())),
            );
        }
        Ok(changes)
    }

    fn refuse_new_ids(&self, user: &User, changes: &[Correction]) -> Result<()> {
        let refusals: Vec<_> = changes
            .iter()
            .filter_map(|change| match change {
                Correction::Uid(uid) if !self.allow_uid_change => Some(("uid", user.uid, uid.to_string())),
                Correction::Gid(gid) if !self.allow_gid_change => Some(("gid", user.gid, gid.clone())),
                _ => None,
            })
            .map(|(id, old, new)| {
                format!(
                    "- Changing {id} ({old} -> {new}) not permitted, set allow_{id}_change to True to \
                     force this change. Note that this will not change file ownership."
                )
            })
            .collect();
        if !refusals.is_empty() {
            let refusals = refusals.join("\n");
            bail!(
                "Encountered error checking for needed changes. Additional info follows:\n\n{refusals}"
            );
        }
        Ok(())
    }

    fn make(&self, change: &Correction, host: &Changer) -> Result<()> {
        let name = self.name.clone();
        let correct = || match change {
            Correction::Uid(uid) => user::chuid(host, name, *uid),
            Correction::Gid(gid) => user::chgid(host, name, gid.clone()),
            Correction::Groups(groups) => {
                user::chgroups(host, name, Words(groups.clone()), !self.remove_groups)
            }
            Correction::Home(home) => user::chhome(host, name, home.clone(), self.persist_home),
            Correction::MakeHome(home) => self.make_home(home, host),
            Correction::FinishHome(_) => match accounts::user(host, &name)? {
                Some(user) => new_home::finish(host, &user).map(|()| true),
                None => Ok(false),
            },
            Correction::Shell(shell) => user::chshell(host, name, shell.clone()),
            Correction::Password(hash) => shadow::set_password(host, name, hash.clone()),
            Correction::EmptyPassword => shadow::del_password(host, name),
            Correction::Age(_, age, days) => shadow::set_age(host, &name, *age, *days),
            Correction::Lock(true) => shadow::lock_password(host, name),
            Correction::Lock(false) => shadow::unlock_password(host, name),
            Correction::Gecos(index, text) => user::set_gecos(
                host,
                &name,
                std::array::from_fn(|part| (part == *index).then_some(&**text)),
            ),
        };
        let done = match change {
            Correction::MakeHome(_) | Correction::FinishHome(_) => correct(),
            _ => host.tracked(&AccountRecords::user(&self.name), correct),
        };
        let what = format!(
            "These values could not be changed: {}",
            Dict::from_iter([change.describe()])
        );
        if done.explain(|| &what)? {
            Ok(())
        } else {
            Err(Error::new(what))
        }
    }

    fn make_home(&self, home: &Path, host: &Changer) -> Result<bool> {
        let Some(user) = accounts::user(host, &self.name)? else {
            return Ok(false);
        };
        let mut perms = Perms::KEEP.with_mode(Some(Mode::new(0o755)));
        host.make_dirs(home.parent().unwrap_or(home), perms)?;
        (perms.uid, perms.gid) = (Some(user.uid), Some(user.gid));
        host.make_dirs(home, perms)?;
        Ok(true)
    }

    fn add(&self, groups: Vec<String>, host: &Changer) -> Result<Report> {
        let name = &self.name;
        let account = Account {
            groups: Some(Words(groups)),
            ..self.account.clone()
        };
        let home = new_home::to_track(name, account.home.as_deref());
        let add = || user::add(host, name.clone(), account);
        host.tracked_both((&AccountRecords::user(name), &home), add)
            .explain(|| format!("Failed to create new user {name}"))?;
        let changes = user::info(host, name.clone())?;
        if !self.account.createhome {
            changes.insert("home", "");
        }
        for change in self.password_changes(true)? {
            self.make(&change, host)
                .map_err(|error| error.with_changes(changes.clone()))?;
            let (key, value) = match change {
                Correction::Password(_) => ("password", REDACTED.into()),
                Correction::EmptyPassword => ("password", "".into()),
                other => other.describe(),
            };
            changes.insert(key, value);
        }
        Ok(Report::new(format!("New user {name} created"), changes))
    }

    fn update(&self, before: &Snapshot, changes: &[Correction], host: &Changer) -> Result<Report> {
        let name = &self.name;
        // A uid that cannot change must not keep a password from being locked.
        let failures = changes
            .iter()
            .filter_map(|change| self.make(change, host).err());
        let failures: Vec<_> = failures.map(|error| error.message).collect();
        let changed = Dict::new();
        for (before, after) in before.iter().zip(snapshot(host, name)?) {
            changed.extend(
                after
                    .iter()
                    .filter(|(key, value)| before.get_value(key).as_ref() != Some(value)),
            );
        }
        if changed.contains_key("passwd") {
            changed.insert("passwd", REDACTED);
        }
        if !failures.is_empty() {
            return Err(Error::new(failures.join("\n")).with_changes(changed));
        }
        if changed.is_empty() {
            changed.extend(changes.iter().map(Correction::describe));
        }
        Ok(Report::new(format!("Updated user {name}"), changed))
    }
}

impl State for Present {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let name = &self.name;
        if let Some(text) = self.account.gecos()[..3]
            .iter()
            .flatten()
            .find(|text| text.contains(','))
        {
            bail!("Unsupported char ',' in {text}");
        }
        let required = self.account.groups.as_deref().unwrap_or_default();
        let (mut groups, mut missing) = (Vec::new(), Vec::new());
        for group in required.iter().chain(self.optional_groups.iter()) {
            if accounts::group(run, group)?.is_some() {
                groups.push(group.clone());
            } else if required.contains(group) {
                missing.push(group.as_str());
            }
        }
        let missing = missing.join(",");
        let unless_none = |text: String| {
            if missing.is_empty() {
                String::new()
            } else {
                text
            }
        };
        let (plan, comment) = match accounts::user(run, name)? {
            None => {
                let pending = unless_none(format!(" (pending groups: {missing})"));
                let comment = format!("User {name} set to be added{pending}");
                (Plan::Add { groups }, comment)
            }
            Some(user) => {
                let changes = self.changes(&user, &groups, run)?;
                self.refuse_new_ids(&user, &changes)?;
                if changes.is_empty() && missing.is_empty() {
                    let comment = format!("User {name} is present and up to date");
                    return Ok(Check::satisfied(comment));
                }
                let comment =
                    super::pending("user", &changes.iter().map(Correction::describe).collect());
                let pending = unless_none(format!("groups (pending creation): {missing}\n"));
                let before = snapshot(run, name)?;
                (Plan::Update { before, changes }, comment + &pending)
            }
        };
        let check = if missing.is_empty() {
            Check::needs(plan, comment, Dict::new())
        } else {
            let error = Error::new(format!("The following group(s) are not present: {missing}"));
            Check::blocked(error, comment, Dict::new())
        };
        Ok(check.promising(Promise::User(name.clone())))
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        match plan {
            Plan::Add { groups } => self.add(groups, run),
            Plan::Update { before, changes } => self.update(&before, &changes, run),
        }
    }
}
