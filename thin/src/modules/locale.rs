//! The system's locale, and those that are generated.

use std::fmt;
use std::path::Path;

use crate::host::resource::Restorable;
use crate::modules::config_line::set_line;
use crate::modules::file::edit::Edit;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "locale",
    &[AVAIL, GEN_LOCALE, GET_LOCALE, LIST_AVAIL, SET_LOCALE],
);

const GENERATED: &str = "/etc/locale.gen";

/// What `locale -a` lists.
struct Available(Vec<String>);

impl Fact for Available {
    fn read(host: &Host) -> Result<Self> {
        Ok(Self(
            host.command("locale")
                .arg("-a")
                .read()?
                .lines()
                .map(str::to_owned)
                .collect(),
        ))
    }
}

/// `en_US.UTF-8 UTF-8` as glibc lists it: `en_US.utf8`.
fn normalized(locale: &str) -> String {
    let name = locale.split_whitespace().next().unwrap_or_default();
    match name.split_once('.') {
        Some((language, codeset)) => {
            format!("{language}.{}", codeset.to_lowercase().replace('-', ""))
        }
        None => name.to_owned(),
    }
}

fn check_name(locale: &str) -> Result<()> {
    let is_plain = locale
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "_.-@ ".contains(letter));
    if !is_plain || !locale.starts_with(|first: char| first.is_ascii_alphabetic()) {
        bail!("'{}' is not the name of a locale", locale.escape_default());
    }
    Ok(())
}

fn config() -> &'static str {
    if Path::new("/etc/debian_version").exists() {
        "/etc/default/locale"
    } else {
        "/etc/locale.conf"
    }
}

/// The locales that can be used.
#[function(read_only)]
pub fn list_avail(host: &Host) -> Result<Vec<String>> {
    Ok(host.fact::<Available>()?.0.clone())
}

/// Whether a locale can be used.
#[function(read_only)]
pub fn avail(host: &Host, locale: String) -> Result<bool> {
    let wanted = normalized(&locale);
    Ok(host
        .fact::<Available>()?
        .0
        .iter()
        .any(|own| normalized(own) == wanted))
}

/// The system's `LANG`.
#[function(read_only)]
pub fn get_locale() -> Result<String> {
    let file = Edit::open_or_empty(config(), None)?;
    let value = file
        .old()
        .lines()
        .rev()
        .find_map(|line| line.trim().strip_prefix("LANG="));
    Ok(value
        .unwrap_or_default()
        .trim_matches(['"', '\''])
        .to_owned())
}

/// Sets the system's `LANG`.
#[function(changing)]
pub fn set_locale(host: &Changer, locale: String) -> Result<bool> {
    check_name(&locale)?;
    set_line(host, config(), &format!("LANG=\"{locale}\""), |line| {
        line.trim().starts_with("LANG=")
    })
    .map(|()| true)
}

/// Generates a locale.
#[function(changing, unsupported(verbose))]
pub fn gen_locale(host: &Changer, locale: String) -> Result<bool> {
    check_name(&locale)?;
    let (wanted, key) = (normalized(&locale), GeneratedLocale(locale.clone()));
    let supported = Edit::open_or_empty("/usr/share/i18n/SUPPORTED", None)?;
    if Path::new(GENERATED).exists() && host.which("locale-gen").is_some() {
        let Some(entry) = supported
            .old()
            .lines()
            .find(|line| normalized(line) == wanted)
            .map(str::trim)
        else {
            bail!("It is not in /usr/share/i18n/SUPPORTED");
        };
        set_line(host, GENERATED, entry, |line| {
            line.trim_start_matches(['#', ' ']).trim_end() == entry
        })?;
        host.tracked(&key, || host.command("locale-gen").read())?;
    } else {
        let (name, charmap) = locale.split_once(' ').unwrap_or((&locale, ""));
        let (base, modifier) = name.split_at(name.find('@').unwrap_or(name.len()));
        let (language, codeset) = base.split_once('.').unwrap_or((base, charmap));
        let codeset = if wanted.contains(".utf8") {
            "UTF-8"
        } else {
            codeset
        };
        let command = host
            .command("localedef")
            .args(["-i", &format!("{language}{modifier}")]);
        let command = command
            .args(
                (!codeset.is_empty())
                    .then_some(["-f", codeset])
                    .into_iter()
                    .flatten(),
            )
            .arg(name);
        host.tracked(&key, || command.read())?;
    }
    host.forget::<Available>();
    avail(host, locale)
}

/// Whether a locale can be used, for an undo.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct GeneratedLocale(String);

impl fmt::Display for GeneratedLocale {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "locale {}", self.0)
    }
}

impl Restorable for GeneratedLocale {
    const KIND: &'static str = "locale";
    type State = bool;

    fn read(&self, host: &Host) -> Result<Self::State> {
        host.forget::<Available>();
        avail(host, self.0.clone())
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        _: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        match (before, self.read(changer)?) {
            (true, false) => _ = gen_locale(changer, self.0.clone())?,
            (false, true) => {
                let command = changer.command("localedef").arg("--delete-from-archive");
                command.arg(normalized(&self.0)).read()?;
            }
            _ => {}
        }
        if self.read(changer)? != *before {
            return Ok(vec![format!("Could not make {self} as it was")]);
        }
        Ok(Vec::new())
    }
}
