//! A target that names one host, which need not be in any roster: `web1`, `ada@10.0.0.7`.

use std::io::Write;
use std::net::ToSocketAddrs;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Dict, dict};

use super::defaults::Defaults;
use super::entry::{Origin, RosterEntry, RosterKey};
use super::{Result, Roster, Target, TargetKind};
use crate::model::Host;

pub(super) struct Address<'a> {
    whole: &'a str,
    user: Option<&'a str>,
    name: &'a str,
}

impl<'a> Address<'a> {
    pub fn of(target: &'a Target) -> Option<Self> {
        let whole = target.expression.as_str();
        let (user, name) = whole
            .rsplit_once('@')
            .map_or((None, whole), |(user, name)| (Some(user), name));
        let is_one_host = target.kind == TargetKind::Glob && !whole.contains(['*', '?', '[']);
        is_one_host.then_some(Self { whole, user, name })
    }

    pub fn select(&self, roster: &Roster) -> Result<Vec<Host>> {
        let has_no_roster = roster.backends() == ["flat"]
            && !roster.file().exists()
            && (roster.named_file().is_none() || roster.config.settings.ssh_update_roster);
        let is_named = |id: &str| id == self.whole || id == self.name;
        let mut listed = if has_no_roster {
            Vec::new()
        } else {
            roster.hosts(None, &is_named)?
        };
        if let Some(place) = listed.iter().position(|host| host.id == self.whole) {
            return Ok(vec![listed.swap_remove(place)]);
        }
        if let Some(host) = listed.pop() {
            return Ok(vec![Host {
                user: self.user.map(str::to_owned),
                ..host
            }]);
        }
        // With a user it can only be an address, if perhaps one that just ~/.ssh/config knows.
        if self.user.is_none() && (self.name, 0).to_socket_addrs().is_err() {
            return Ok(Vec::new());
        }
        let origin = Origin::named("the target");
        let user = self.user.map(|user| RosterKey::new("user", user, &origin));
        let settings = user
            .into_iter()
            .chain([RosterKey::new("host", self.name, &origin)])
            .collect();
        let host = Defaults::new(roster.config)?.host(&RosterEntry {
            id: self.name.to_owned(),
            settings,
        })?;
        if roster.config.settings.ssh_update_roster && !roster.config.settings.preview_target {
            add_to_roster(roster, &host)?;
        }
        Ok(vec![host])
    }
}

impl Target {
    /// A roster's host as this target logs in to it: `deploy@db1` is `db1` under another user.
    pub fn with_its_user(&self, mut host: Host) -> Host {
        if let Some(Address {
            user: Some(user),
            name,
            ..
        }) = Address::of(self)
            && name == host.id
        {
            host.user = Some(user.to_owned());
        }
        host
    }
}

fn add_to_roster(roster: &Roster, host: &Host) -> Result<()> {
    let path = roster.file();
    let outcome = match roster.uses("flat") {
        true => append(
            &path,
            host,
            (roster.config.settings.host_defaults.get("passwd")).map(|it| it.to_string()),
        ),
        false => Err("only the flat roster can be added to".into()),
    };
    let name = path.display();
    outcome
        .map_err(|cause| Diagnostic::error(format!("Unable to update roster {name}: {cause}")))?;
    log::info!("The host {} has been added to the roster {name}", host.id);
    Ok(())
}

fn append(
    path: &Path,
    host: &Host,
    password: Option<String>,
) -> Result<(), Box<dyn std::error::Error>> {
    let mut file = std::fs::File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)?;
    file.lock()?;
    let old = String::from_utf8(std::fs::read(path)?)
        .ok()
        .filter(|text| !text.contains('\0'));
    let old = old.ok_or("it is not saved as UTF-8")?;

    let keys: Dict = dict! {"host" => host.host.as_str()};
    keys.extend(host.user.as_deref().map(|user| ("user", user)));
    keys.extend(host.port.map(|port| ("port", port)));
    match password.filter(|password| !password.is_empty()) {
        Some(_) if file.metadata()?.permissions().mode() & 0o004 != 0 => {
            log::warn!(
                "The password is left out of {}, which every user can read",
                path.display()
            );
        }
        password => keys.extend(password.map(|password| ("passwd", password))),
    }
    // `{` is escaped because the roster goes through Jinja.
    let quoted = |text: &str| {
        serde_json::Value::from(text)
            .to_string()
            .replace('{', "\\x7b")
    };
    let mut added = String::from(if old.is_empty() || old.ends_with('\n') {
        ""
    } else {
        "\n"
    });
    added += &format!(
        "# Automatically added at {:.0}\n{}:\n",
        jiff::Timestamp::now(),
        quoted(&host.id)
    );
    for (key, value) in keys {
        added += &format!(
            "  {key}: {}\n",
            value.as_str().map_or_else(|| value.to_string(), quoted)
        );
    }
    if rsalt_yaml::parse(&old).is_ok() && rsalt_yaml::parse(&format!("{old}{added}")).is_err() {
        return Err("lines added at its end would not fit its layout".into());
    }
    if let Err(error) = file.write_all(added.as_bytes()) {
        file.set_len(old.len() as u64)?;
        return Err(error.into());
    }
    Ok(())
}
