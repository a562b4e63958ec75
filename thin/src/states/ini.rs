//! Options and sections of INI files.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::modules::file::args::AnyPath;
use crate::modules::file::edit::Edit;
use crate::modules::ini::{Dialect, Document};
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "ini",
    &[
        state::<OptionsAbsent>("options_absent"),
        state::<OptionsPresent>("options_present"),
        state::<SectionsAbsent>("sections_absent"),
        state::<SectionsPresent>("sections_present"),
    ],
);

type Plan = (Edit, Dict);

/// What was done to a document, as Salt tells it in each kind of run.
#[derive(Default)]
struct Account {
    /// For a dry run.
    sentences: String,
    /// For a real run.
    changes: Dict,
}

impl Account {
    fn say(&mut self, sentence: String) {
        self.sentences.extend([&sentence, ".\n"]);
    }

    fn check(self, document: Document, run: &Run) -> Result<Check<Plan>> {
        if !self.changes.is_empty() {
            // The old value of a secret option is known from nowhere else.
            let changes = Value::from(self.changes.clone());
            run.link().mask(rsalt_secrets::in_argument("", &changes));
            // Salt's dry run names only the keys, and a plan needs the values.
            let shown = match run.is_under_review() {
                true => self.changes.shallow_copy(),
                false => Dict::new(),
            };
            let plan = (document.into_edit()?, self.changes);
            return Ok(Check::needs(plan, self.sentences, shown));
        }
        let sentences = if self.sentences.is_empty() {
            "No changes detected."
        } else {
            &self.sentences
        };
        Ok(Check::satisfied("No anomaly detected").or_in_a_dry_run(sentences))
    }
}

fn save((edit, changes): Plan, host: &Changer) -> Result<Report> {
    edit.write(host, None)?;
    Ok(Report::new("Changes take effect", changes))
}

fn removal(before: impl Into<Value>) -> Dict {
    dict! { "before" => before, "after" => () }
}

/// Sets options of an INI file. Its other lines stay as they are.
#[derive(Arguments)]
#[args(strict)]
pub struct OptionsPresent {
    name: AnyPath,
    /// Each section with its options. A plain value is an option outside any section.
    sections: Dict,
    #[arg(flatten)]
    dialect: Dialect,
    /// Remove the sections and options that are not listed.
    strict: bool,
    /// Write `key=value`, not `key = value`.
    no_spaces: bool,
}

impl OptionsPresent {
    /// The options of a section that are not among `wanted`, if they are to go.
    fn unlisted(&self, document: &Document, section: &str, wanted: &Dict) -> Vec<String> {
        let wanted: HashSet<_> = wanted.keys().iter().map(Value::to_string).collect();
        let present = document
            .options(section)
            .keys()
            .into_iter()
            .map(|key| key.to_string());
        present
            .filter(|key| self.strict && !wanted.contains(key))
            .collect()
    }

    fn set_top(&self, document: &mut Document, account: &mut Account) {
        let top: Dict = self
            .sections
            .iter()
            .filter(|(_, body)| body.as_dict().is_none())
            .collect();
        for (key, value) in &top {
            let change = document.set("", &key.to_string(), &value);
            account.say(format!(
                "{} key {key}",
                if change.is_some() {
                    "Changed"
                } else {
                    "Unchanged"
                }
            ));
            account.changes.extend(change.map(|change| (key, change)));
        }
        for key in self.unlisted(document, "", &top) {
            account.say(format!("Removed key {key}"));
            account
                .changes
                .insert(&key, removal(document.remove("", &key)));
        }
    }

    fn set_section(
        &self,
        document: &mut Document,
        section: &str,
        options: &Dict,
        account: &mut Account,
    ) {
        let changes = Dict::new();
        for key in self.unlisted(document, section, options) {
            account.say(format!("Deleted key {key} in section {section}"));
            changes.insert(&key, removal(document.remove(section, &key)));
        }
        let before = document.options(section);
        changes.update(&document.set_all(section, options));
        let after = document.options(section);
        for key in options.keys().iter().map(Value::to_string) {
            let verb = if before.get(&key) == after.get(&key) {
                "Unchanged"
            } else {
                "Changed"
            };
            account.say(format!("{verb} key {key} in section {section}"));
        }
        account
            .changes
            .extend((!changes.is_empty()).then_some((section, changes)));
    }
}

impl State for OptionsPresent {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let (mut document, mut account) = (
            Document::open(&self.name, &self.dialect)?,
            Account::default(),
        );
        if self.sections.is_empty() {
            return account.check(document, run);
        }
        document.no_spaces = self.no_spaces;
        self.set_top(&mut document, &mut account);
        let listed = self
            .sections
            .iter()
            .filter_map(|(name, body)| Some((name.to_string(), body.as_dict()?.clone())));
        let listed: IndexMap<_, _> = listed.collect();
        for section in document.sections() {
            if self.strict && !listed.contains_key(&section) {
                account.say(format!("Removed section {section}"));
                account
                    .changes
                    .insert(&section, removal(document.remove_section(&section)));
            }
        }
        for (section, options) in &listed {
            self.set_section(&mut document, section, options, &mut account);
        }
        account.check(document, run)
    }

    fn apply(&self, plan: Plan, host: &Changer) -> Result<Report> {
        save(plan, host)
    }
}

/// Removes options from an INI file.
#[derive(Arguments)]
#[args(strict)]
pub struct OptionsAbsent {
    name: AnyPath,
    /// Each section with a list of its options. A name without a list is an option outside any.
    sections: Dict,
    #[arg(flatten)]
    dialect: Dialect,
}

impl State for OptionsAbsent {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let (mut document, mut account) = (
            Document::open(&self.name, &self.dialect)?,
            Account::default(),
        );
        let mut remove = |account: &mut Account, section: &str, key: &str| {
            let place = if section.is_empty() {
                String::new()
            } else {
                format!(" in section {section}")
            };
            let value = document.remove(section, key);
            account.say(match value {
                Some(_) => format!("Deleted key {key}{place}"),
                None => format!("Key {key}{place} does not exist"),
            });
            value
        };
        for (name, body) in self
            .sections
            .iter()
            .map(|(name, body)| (name.to_string(), body))
        {
            let removed = match body.to_vec().or_else(|| body.as_dict().map(Dict::keys)) {
                Some(keys) => {
                    let keys = keys.iter().map(Value::to_string);
                    let removed: Dict = keys
                        .filter_map(|key| Some((key.clone(), remove(&mut account, &name, &key)?)))
                        .collect();
                    (!removed.is_empty()).then(|| removed.into())
                }
                None => remove(&mut account, "", &name),
            };
            account
                .changes
                .extend(removed.map(|removed| (name, removed)));
        }
        account.check(document, run)
    }

    fn apply(&self, plan: Plan, host: &Changer) -> Result<Report> {
        save(plan, host)
    }
}

/// Adds empty sections to an INI file, where it lacks them.
#[derive(Arguments)]
#[args(strict)]
pub struct SectionsPresent {
    name: AnyPath,
    sections: Vec<String>,
    #[arg(flatten)]
    dialect: Dialect,
}

impl State for SectionsPresent {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let (mut document, mut account) = (
            Document::open(&self.name, &self.dialect)?,
            Account::default(),
        );
        for section in &self.sections {
            if document.has_section(section) {
                account.say(format!("Section unchanged {section}"));
            } else {
                account.say(format!("Created new section {section}"));
                account
                    .changes
                    .insert(section, document.set_all(section, &Dict::new()));
            }
        }
        account.check(document, run)
    }

    fn apply(&self, plan: Plan, host: &Changer) -> Result<Report> {
        save(plan, host)
    }
}

/// Removes sections from an INI file.
#[derive(Arguments)]
#[args(strict)]
pub struct SectionsAbsent {
    name: AnyPath,
    sections: Vec<String>,
    #[arg(flatten)]
    dialect: Dialect,
}

impl State for SectionsAbsent {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let (mut document, mut account) = (
            Document::open(&self.name, &self.dialect)?,
            Account::default(),
        );
        for section in &self.sections {
            match document.remove_section(section) {
                Some(options) => {
                    account.say(format!("Deleted section {section}"));
                    account.changes.insert(section, options);
                }
                None => account.say(format!("Section {section} does not exist")),
            }
        }
        account.check(document, run)
    }

    fn apply(&self, plan: Plan, host: &Changer) -> Result<Report> {
        save(plan, host)
    }
}
