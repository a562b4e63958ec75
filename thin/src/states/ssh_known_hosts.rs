//! The keys of the hosts that a user, or the whole system, trusts.

use crate::host::accounts;
use crate::modules::ssh::Digest;
use crate::modules::ssh::known_hosts::{Entry, Place, Wanted, describe};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "ssh_known_hosts",
    &[state::<Absent>("absent"), state::<Present>("present")],
);

/// A user who does not exist yet knows no host.
fn stored(run: &Run, place: &Place) -> Result<Vec<Entry>> {
    match place.user {
        Some(user) if accounts::user(run, user)?.is_none() => Ok(Vec::new()),
        _ => place.entries(run),
    }
}

/// Makes sure that a host's key is known. With neither `key` nor `fingerprint`, the host is
/// trusted the first time, and its stored key is never replaced.
#[derive(Arguments)]
#[args(strict)]
pub struct Present {
    name: String,
    /// The default is the file for the whole system.
    user: Option<String>,
    #[arg(flatten)]
    wanted: Wanted,
}

impl State for Present {
    type Plan = ();

    fn check(&self, run: &Run) -> Result<Check<()>> {
        self.wanted.validate()?;
        let place = self.wanted.place(self.user.as_deref(), &self.name);
        let (name, config) = (&self.name, place.config());
        let stored = stored(run, &place)?;
        if stored.iter().any(|entry| self.wanted.accepts(entry)) {
            let check = Check::satisfied(format!("{name} already exists in {config}"));
            return Ok(check.or_in_a_dry_run(format!("Host {name} is already in {config}")));
        }
        let action = if stored.is_empty() {
            "added to"
        } else {
            "updated in"
        };
        Ok(Check::needs(
            (),
            format!("Key for {name} is set to be {action} {config}"),
            Dict::new(),
        ))
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        let place = self.wanted.place(self.user.as_deref(), &self.name);
        let (name, config) = (&self.name, place.config());
        let (changes, new) = self.wanted.store(run, &place)?;
        let key = new.first().map_or("", |entry| &entry.key);
        let comment = match (&self.wanted.key, &self.wanted.fingerprint, &self.wanted.enc) {
            (Some(_), ..) => format!("{name}'s key saved to {config} (key: {key})"),
            (_, Some(fingerprint), _) => {
                format!("{name}'s key saved to {config} (fingerprint: {fingerprint})")
            }
            (_, _, Some(enc)) => format!("{name}'s {enc} key saved to {config} (key: {key})"),
            _ => format!("{name}'s key(s) saved to {config}"),
        };
        Ok(Report::new(comment, changes))
    }
}

/// Makes sure that a host is not known.
#[derive(Arguments)]
#[args(strict)]
pub struct Absent {
    name: String,
    /// The default is the file for the whole system.
    user: Option<String>,
    /// The file, from the user's home.
    config: Option<String>,
}

impl Absent {
    fn place(&self) -> Place<'_> {
        Place {
            user: self.user.as_deref(),
            config: self.config.as_deref(),
            hostname: &self.name,
            port: None,
        }
    }
}

impl State for Absent {
    type Plan = Vec<Entry>;

    fn check(&self, run: &Run) -> Result<Check<Vec<Entry>>> {
        let old = stored(run, &self.place())?;
        if old.is_empty() {
            return Ok(Check::satisfied("Host is already absent"));
        }
        let comment = format!(
            "Key for {} is set to be removed from {}",
            self.name,
            self.place().config()
        );
        Ok(Check::needs(old, comment, Dict::new()))
    }

    fn apply(&self, old: Vec<Entry>, run: &Changer) -> Result<Report> {
        let old = describe(&old, Some(Digest::from_value(Value::None)?));
        Ok(Report::new(
            self.place().replace(run, None, &[])?,
            dict! { "old" => old, "new" => Value::None },
        ))
    }
}
