//! `shadow.*`: password hashes and ageing.

use jiff::civil::{Date, date};

use super::database::{self, SHADOW};
use super::{Options, crypt};
use crate::host::fs;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "shadow",
    &[
        DEFAULT_HASH,
        DEL_PASSWORD,
        GEN_PASSWORD,
        INFO,
        LIST_USERS,
        LOCK_PASSWORD,
        SET_DATE,
        SET_EXPIRE,
        SET_INACTDAYS,
        SET_MAXDAYS,
        SET_MINDAYS,
        SET_PASSWORD,
        SET_WARNDAYS,
        UNLOCK_PASSWORD,
    ],
);

/// The fields that count days, in the order of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    LastChange,
    Min,
    Max,
    Warn,
    Inactive,
    Expire,
}

const AGE_KEYS: [&str; 6] = ["lstchg", "min", "max", "warn", "inact", "expire"];
const CHAGE_FLAGS: [&str; 6] = ["-d", "-m", "-M", "-W", "-I", "-E"];

/// A number of days, or a date as the days since 1970. -1 is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Days(pub i64);

impl Arg for Days {
    fn from_value(value: Value) -> Result<Self> {
        match value.to_string().parse::<Date>() {
            Ok(day) if value.as_i64().is_none() => {
                Ok(Self((day - date(1970, 1, 1)).get_days().into()))
            }
            _ => i64::from_value(value).map(Self),
        }
    }
}

pub(super) fn today() -> Days {
    Days(jiff::Timestamp::now().as_second() / 86_400)
}

/// A line of `/etc/shadow`.
#[derive(Clone, Default)]
pub struct ShadowEntry {
    name: String,
    pub hash: String,
    days: [i64; 6],
}

impl ShadowEntry {
    fn all() -> Vec<Self> {
        // Only root may read the file; others are told that nobody has an entry, as by Salt.
        let content = fs::read(SHADOW).unwrap_or_default();
        let parse = |line: &str| {
            let mut fields = line.split(':');
            let (name, hash) = (fields.next()?.to_owned(), fields.next()?.to_owned());
            let days = [(); 6].map(|()| {
                fields
                    .next()
                    .and_then(|days| days.parse().ok())
                    .unwrap_or(-1)
            });
            Some(Self { name, hash, days })
        };
        String::from_utf8_lossy(&content)
            .lines()
            .filter_map(parse)
            .collect()
    }

    pub fn find(name: &str) -> Option<Self> {
        Self::all().into_iter().find(|entry| entry.name == name)
    }

    pub fn days(&self, age: Age) -> Days {
        Days(self.days[age as usize])
    }
}

/// A user's password hash and ageing. Every field is empty if there is no such user.
#[function(read_only, unsupported(root))]
pub fn info(name: String) -> Result<Dict> {
    let entry = ShadowEntry::find(&name).unwrap_or_default();
    let info = dict! { "name" => &entry.name, "passwd" => &entry.hash };
    let show = |days| {
        if entry.name.is_empty() {
            Value::from("")
        } else {
            Value::from(days)
        }
    };
    info.extend(AGE_KEYS.into_iter().zip(entry.days.map(show)));
    Ok(info)
}

/// The names in `/etc/shadow`, sorted.
#[function(read_only, unsupported(root))]
pub fn list_users() -> Result<Vec<String>> {
    let mut names: Vec<_> = ShadowEntry::all()
        .into_iter()
        .map(|entry| entry.name)
        .collect();
    names.sort();
    Ok(names)
}

/// The hash of an account that has never had a password.
#[function(read_only)]
pub fn default_hash() -> Result<&'static str> {
    Ok("!")
}

/// Hashes a password for `/etc/shadow`, with `sha512` or `sha256`.
#[function(read_only)]
pub fn gen_password(
    password: String,
    crypt_salt: Option<String>,
    #[arg(default = "sha512")] algorithm: String,
) -> Result<String> {
    crypt::hash(&password, crypt_salt.as_deref(), &algorithm)
}

/// Sets a user's password hash. It never appears on a command line.
#[function(changing, ignores(use_usermod), unsupported(root))]
pub fn set_password(host: &Changer, name: String, password: String) -> Result<bool> {
    database::check_field(&name)?;
    database::check_field(&password)?;
    if crate::host::accounts::user(host, &name)?.is_none() {
        return Ok(false);
    }
    if super::has_shadow_utils(host) {
        host.command("chpasswd")
            .as_self()
            .arg("-e")
            .stdin(format!("{name}:{password}\n"))
            .read()?;
    } else {
        database::set_field(host, SHADOW, &name, 1, &password)?;
        set_age(host, &name, Age::LastChange, today())?;
    }
    Ok(ShadowEntry::find(&name).is_some_and(|entry| entry.hash == password))
}

fn change_hash(host: &Changer, name: &str, change: fn(&str) -> Option<String>) -> Result<bool> {
    let Some(entry) = ShadowEntry::find(name) else {
        return Ok(false);
    };
    let Some(hash) = change(&entry.hash) else {
        return Ok(false);
    };
    if hash != entry.hash {
        database::set_field(host, SHADOW, name, 1, &hash)?;
    }
    Ok(true)
}

/// Empties a user's password.
#[function(changing, unsupported(root))]
pub fn del_password(host: &Changer, name: String) -> Result<bool> {
    change_hash(host, &name, |_| Some(String::new()))
}

/// Disables a user's password, and keeps it for `shadow.unlock_password`.
#[function(changing, unsupported(root))]
pub fn lock_password(host: &Changer, name: String) -> Result<bool> {
    change_hash(host, &name, |hash| {
        Some(format!("!{}", hash.strip_prefix('!').unwrap_or(hash)))
    })
}

/// Enables a locked password. It refuses if the account would be left without one.
#[function(changing, unsupported(root))]
pub fn unlock_password(host: &Changer, name: String) -> Result<bool> {
    change_hash(host, &name, |hash| {
        let unlocked = hash.trim_start_matches('!');
        (hash.is_empty() || !unlocked.is_empty()).then(|| unlocked.to_owned())
    })
}

pub fn set_age(host: &Changer, name: &str, age: Age, days: Days) -> Result<bool> {
    match ShadowEntry::find(name) {
        None => return Ok(false),
        Some(entry) if entry.days(age) == days => {}
        Some(_) if super::has_shadow_utils(host) => {
            Options::default()
                .value(CHAGE_FLAGS[age as usize], Some(days.0))
                .run(host, "chage", name)?;
        }
        Some(_) => {
            let field = if days.0 < 0 {
                String::new()
            } else {
                days.0.to_string()
            };
            database::set_field(host, SHADOW, name, 2 + age as usize, &field)?;
        }
    }
    Ok(true)
}

/// Sets the day on which the password was last changed.
#[function(changing, unsupported(root))]
pub fn set_date(host: &Changer, name: String, date: Days) -> Result<bool> {
    set_age(host, &name, Age::LastChange, date)
}

/// Sets the day on which the account expires.
#[function(changing, unsupported(root))]
pub fn set_expire(host: &Changer, name: String, expire: Days) -> Result<bool> {
    set_age(host, &name, Age::Expire, expire)
}

/// Sets how many days an expired password still works.
#[function(changing, unsupported(root))]
pub fn set_inactdays(host: &Changer, name: String, inactdays: Days) -> Result<bool> {
    set_age(host, &name, Age::Inactive, inactdays)
}

/// Sets how many days a password lasts.
#[function(changing, unsupported(root))]
pub fn set_maxdays(host: &Changer, name: String, maxdays: Days) -> Result<bool> {
    set_age(host, &name, Age::Max, maxdays)
}

/// Sets how many days must pass between changes of password.
#[function(changing, unsupported(root))]
pub fn set_mindays(host: &Changer, name: String, mindays: Days) -> Result<bool> {
    set_age(host, &name, Age::Min, mindays)
}

/// Sets for how many days a user is warned that the password will expire.
#[function(changing, unsupported(root))]
pub fn set_warndays(host: &Changer, name: String, warndays: Days) -> Result<bool> {
    set_age(host, &name, Age::Warn, warndays)
}
