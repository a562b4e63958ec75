//! The system's locale, and those that are generated.

use crate::modules::locale;
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "locale",
    &[state::<Present>("present"), state::<System>("system")],
);

/// Makes sure that the system's `LANG` is this locale.
#[derive(Arguments)]
#[args(strict)]
pub struct System {
    name: String,
}

impl State for System {
    /// The locale until now.
    type Plan = String;

    fn check(&self, _run: &Run) -> Result<Check<String>> {
        let (name, before) = (&self.name, locale::get_locale()?);
        Ok(if before == *name {
            Check::satisfied(format!("System locale {name} already set"))
        } else {
            let comment = format!("System locale {name} needs to be set");
            Check::needs(before, comment, Dict::new())
        })
    }

    fn apply(&self, _before: String, run: &Changer) -> Result<Report> {
        let name = &self.name;
        locale::set_locale(run, name.clone()).explain(|| "Failed to set system locale")?;
        Ok(Report::new(
            format!("Set system locale {name}"),
            dict! { "locale" => name },
        ))
    }
}

/// Makes sure that a locale is generated.
#[derive(Arguments)]
#[args(strict)]
pub struct Present {
    /// Such as `en_US.UTF-8`.
    name: String,
}

impl State for Present {
    type Plan = ();

    fn check(&self, run: &Run) -> Result<Check<()>> {
        let name = &self.name;
        Ok(if locale::avail(run, name.clone())? {
            Check::satisfied(format!("Locale {name} is already present"))
        } else {
            Check::needs(
                (),
                format!("Locale {name} needs to be generated"),
                Dict::new(),
            )
        })
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        let name = &self.name;
        if !locale::gen_locale(run, name.clone())
            .explain(|| format!("Failed to generate locale {name}"))?
        {
            bail!("Failed to generate locale {name}");
        }
        Ok(Report::new(
            format!("Generated locale {name}"),
            dict! { "locale" => name },
        ))
    }
}
