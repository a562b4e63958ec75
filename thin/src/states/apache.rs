//! States for the modules, sites and configuration snippets of Debian's Apache.

use crate::modules::apache::Component;
use crate::prelude::*;

struct Switch<'a> {
    part: Component,
    noun: &'static str,
    name: &'a str,
    on: bool,
}

impl Switch<'_> {
    fn verb(&self) -> &'static str {
        if self.on { "enable" } else { "disable" }
    }

    fn changes(&self) -> Dict {
        dict! {"old" => (!self.on).then_some(self.name), "new" => self.on.then_some(self.name)}
    }

    fn check(&self) -> Check<()> {
        let (Self { noun, name, .. }, verb) = (self, self.verb());
        if self.part.is_enabled(name) == self.on {
            return Check::satisfied(format!("{name} already {verb}d."));
        }
        Check::needs(
            (),
            format!("Apache {noun} {name} is set to be {verb}d."),
            self.changes(),
        )
    }

    fn apply(&self, host: &Changer) -> Result<Report> {
        let (Self { noun, name, .. }, verb) = (self, self.verb());
        match self.part.switch(host, name, self.on)? {
            Ok(()) => Ok(Report::new("", self.changes())),
            Err(reason) => bail!("Failed to {verb} {name} Apache {noun} ({reason})"),
        }
    }
}

macro_rules! switch {
    ($(#[$doc:meta])* $state:ident, $part:ident, $noun:literal, $on:literal) => {
        $(#[$doc])*
        #[derive(Arguments)]
        struct $state {
            name: String,
        }

        impl $state {
            fn switch(&self) -> Switch<'_> {
                Switch { part: Component::$part, noun: $noun, name: &self.name, on: $on }
            }
        }

        impl State for $state {
            type Plan = ();

            fn check(&self, _run: &Run) -> Result<Check<()>> {
                Ok(self.switch().check())
            }

            fn apply(&self, (): (), run: &Changer) -> Result<Report> {
                self.switch().apply(run)
            }
        }
    };
}

pub static MODULE: Family<StateFunction> = Family::new(
    "apache_module",
    &[state::<ModuleOn>("enabled"), state::<ModuleOff>("disabled")],
);
switch! {
    /// Makes sure that an Apache module is enabled.
    ModuleOn, Module, "module", true
}
switch! {
    /// Makes sure that an Apache module is disabled.
    ModuleOff, Module, "module", false
}

pub static SITE: Family<StateFunction> = Family::new(
    "apache_site",
    &[state::<SiteOn>("enabled"), state::<SiteOff>("disabled")],
);
switch! {
    /// Makes sure that an Apache site is enabled.
    SiteOn, Site, "site", true
}
switch! {
    /// Makes sure that an Apache site is disabled.
    SiteOff, Site, "site", false
}

pub static CONF: Family<StateFunction> = Family::new(
    "apache_conf",
    &[state::<ConfOn>("enabled"), state::<ConfOff>("disabled")],
);
switch! {
    /// Makes sure that an Apache conf is enabled.
    ConfOn, Conf, "conf", true
}
switch! {
    /// Makes sure that an Apache conf is disabled.
    ConfOff, Conf, "conf", false
}
