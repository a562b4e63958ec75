//! The links of `update-alternatives`.

use crate::modules::alternatives::{self, LinkGroup, current};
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
    type Plan = LinkGroup;

    fn check(&self, _run: &Run) -> Result<Check<LinkGroup>> {
        let (name, path, priority) = (&self.name, &self.path, self.priority);
        let before = LinkGroup::read(name);
        if before.offers(path) {
            let comment = format!("Alternative {path} for {name} is already registered");
            return Ok(Check::satisfied(comment));
        }
        let comment =
            format!("Alternative will be set for {name} to {path} with priority {priority}");
        Ok(Check::needs(before, comment, Dict::new()))
    }

    fn apply(&self, _before: LinkGroup, run: &Changer) -> Result<Report> {
        let (name, link, path, priority) = (&self.name, &self.link, &self.path, self.priority);
        alternatives::install(run, name.clone(), link.clone(), path.clone(), priority)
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
            dict! { "name" => name, "link" => link, "path" => path, "priority" => priority },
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
    type Plan = LinkGroup;

    fn check(&self, _run: &Run) -> Result<Check<LinkGroup>> {
        let Self { name, path } = self;
        let before = LinkGroup::read(name);
        if before.offers(path) {
            let comment = format!("Alternative for {name} will be removed");
            return Ok(Check::needs(before, comment, Dict::new()));
        }
        Ok(Check::satisfied(match before.current {
            Some(chosen) => format!("Alternative for {name} is set to it's default path {chosen}"),
            None => format!("Alternative for {name} doesn't exist"),
        }))
    }

    fn apply(&self, _before: LinkGroup, run: &Changer) -> Result<Report> {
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
    type Plan = LinkGroup;

    fn check(&self, _run: &Run) -> Result<Check<LinkGroup>> {
        let (name, before) = (&self.name, LinkGroup::read(&self.name));
        Ok(if before.is_automatic() {
            Check::satisfied(format!("{name} already in auto mode"))
        } else {
            let comment = format!("{name} will be put in auto mode");
            Check::needs(before, comment, Dict::new())
        })
    }

    fn apply(&self, _before: LinkGroup, run: &Changer) -> Result<Report> {
        let said = alternatives::auto(run, self.name.clone())?;
        Ok(Report::new("", dict! { "result" => said }))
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
    type Plan = LinkGroup;

    fn check(&self, run: &Run) -> Result<Check<LinkGroup>> {
        let Self { name, path } = self;
        let comment = format!("Alternative for {name} will be set to path {path}");
        let missing = Error::new(format!("Alternative {path} for {name} doesn't exist"));
        let may_come = run.promised_any(|promise| matches!(promise, Promise::Package(_)))
            || run
                .requires
                .iter()
                .any(|state| state.family == "alternatives");
        let before = LinkGroup::read(name);
        if before.current.as_ref() == Some(path) {
            Ok(Check::satisfied(format!(
                "Alternative for {name} already set to {path}"
            )))
        } else if before.offers(path) {
            Ok(Check::needs(before, comment, Dict::new()))
        } else if may_come {
            Ok(Check::blocked(missing, comment, Dict::new()))
        } else {
            Err(missing)
        }
    }

    fn apply(&self, _before: LinkGroup, run: &Changer) -> Result<Report> {
        let Self { name, path } = self;
        alternatives::set(run, name.clone(), path.clone())
            .explain(|| format!("Alternative for {name} not updated"))?;
        Ok(Report::new(
            format!("Alternative for {name} set to path {path}"),
            dict! { "path" => path },
        ))
    }
}
