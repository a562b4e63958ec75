//! The links of `update-alternatives`.

use crate::modules::alternatives::{self, Group, current};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "alternatives",
    &[
        state::<Auto>("auto"),
        state::<Install>("install"),
        state::<Remove>("remove"),
        state::<Set>("set"),
    ],
);

/// Makes sure that a path is among a name's choices.
#[derive(Arguments)]
#[args(strict)]
pub struct Install {
    name: String,
    /// The link that programs use, such as `/usr/bin/editor`.
    link: String,
    path: String,
    priority: i64,
}

impl State for Install {
    type Plan = ();

    fn check(&self, _run: &Run) -> Result<Check<()>> {
        let Self {
            name,
            path,
            priority,
            ..
        } = self;
        Ok(if Group::read(name).offers(path) {
            Check::satisfied(format!(
                "Alternative {path} for {name} is already registered"
            ))
        } else {
            Check::needs(
                (),
                format!("Alternative will be set for {name} to {path} with priority {priority}"),
                Dict::new(),
            )
        })
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        let Self {
            name,
            link,
            path,
            priority,
        } = self;
        alternatives::install(run, name.clone(), link.clone(), path.clone(), *priority)
            .explain(|| format!("Alternative for {name} not installed"))?;
        let comment = if current(name).as_ref() == Some(path) {
            format!("Alternative for {name} set to path {path} with priority {priority}")
        } else {
            format!(
                "Alternative {path} for {name} registered with priority {priority} and not set to default"
            )
        };
        Ok(Report::new(
            comment,
            dict! { "name" => name, "link" => link, "path" => path, "priority" => *priority },
        ))
    }
}

/// Makes sure that a path is not among a name's choices.
#[derive(Arguments)]
#[args(strict)]
pub struct Remove {
    name: String,
    path: String,
}

impl State for Remove {
    type Plan = ();

    fn check(&self, _run: &Run) -> Result<Check<()>> {
        let Self { name, path } = self;
        if Group::read(name).offers(path) {
            return Ok(Check::needs(
                (),
                format!("Alternative for {name} will be removed"),
                Dict::new(),
            ));
        }
        Ok(Check::satisfied(match current(name) {
            Some(chosen) => format!("Alternative for {name} is set to it's default path {chosen}"),
            None => format!("Alternative for {name} doesn't exist"),
        }))
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        let Self { name, path } = self;
        alternatives::remove(run, name.clone(), path.clone())?;
        let chosen = current(name);
        let fallback = chosen
            .as_ref()
            .map(|chosen| format!(". Falling back to path {chosen}"));
        Ok(Report::new(
            format!(
                "Alternative for {name} removed{}",
                fallback.unwrap_or_default()
            ),
            dict! { "path" => chosen },
        ))
    }
}

/// Makes sure that the highest priority decides.
#[derive(Arguments)]
#[args(strict)]
pub struct Auto {
    name: String,
}

impl State for Auto {
    type Plan = ();

    fn check(&self, _run: &Run) -> Result<Check<()>> {
        let name = &self.name;
        Ok(if Group::read(name).is_automatic() {
            Check::satisfied(format!("{name} already in auto mode"))
        } else {
            Check::needs((), format!("{name} will be put in auto mode"), Dict::new())
        })
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        Ok(Report::new(
            "",
            dict! { "result" => alternatives::auto(run, self.name.clone())? },
        ))
    }
}

/// Makes sure that a path is the chosen one.
#[derive(Arguments)]
#[args(strict)]
pub struct Set {
    name: String,
    path: String,
}

impl State for Set {
    type Plan = ();

    fn check(&self, run: &Run) -> Result<Check<()>> {
        let Self { name, path } = self;
        let comment = format!("Alternative for {name} will be set to path {path}");
        let missing = Error::new(format!("Alternative {path} for {name} doesn't exist"));
        let may_come = run.promised_any(|promise| matches!(promise, Promise::Package(_)))
            || run
                .requires
                .iter()
                .any(|state| state.family == "alternatives");
        if current(name).as_ref() == Some(path) {
            Ok(Check::satisfied(format!(
                "Alternative for {name} already set to {path}"
            )))
        } else if Group::read(name).offers(path) {
            Ok(Check::needs((), comment, Dict::new()))
        } else if may_come {
            Ok(Check::blocked(missing, comment, Dict::new()))
        } else {
            Err(missing)
        }
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        let Self { name, path } = self;
        alternatives::set(run, name.clone(), path.clone())
            .explain(|| format!("Alternative for {name} not updated"))?;
        Ok(Report::new(
            format!("Alternative for {name} set to path {path}"),
            dict! { "path" => path },
        ))
    }
}
