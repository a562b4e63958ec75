//! Rules, chains and policies of `iptables` and `ip6tables`.

use std::path::{Path, PathBuf};

use super::iptables_rule::Rule;
use super::iptables_table::Table;
use super::{changed, or_pending};
use crate::host::fs::path;
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "iptables",
    &[
        state::<RuleState>("append"),
        state::<Chain>("chain_absent"),
        state::<Chain>("chain_present"),
        state::<RuleState>("delete"),
        state::<Flush>("flush"),
        state::<RuleState>("insert"),
        state::<Policy>("set_policy"),
    ],
);

const WOULD_SAVE: &str = "The rules would be saved";

/// Appends, inserts or deletes a rule. Any other argument is an option of `iptables`, as in
/// `jump: ACCEPT`, `dport: 22` or `source: '! 10.0.0.0/8'`.
#[derive(Arguments)]
#[args(unsupported(rules))]
pub struct RuleState {
    #[arg(flatten)]
    table: Table,
    chain: String,
    /// Where to insert it, from 1 or from -1 at the end; or which rule to delete.
    position: Option<String>,
    /// True, or a file: also keep all rules for the next boot.
    save: Option<Value>,
    /// The extensions to load, such as `conntrack`.
    #[arg(name = "match")]
    extensions: Option<Value>,
    #[arg(extra)]
    options: Dict,
}

pub struct RulePlan {
    /// The letter of the option of `iptables`.
    action: char,
    /// `None` if the rule is set, and only to be saved.
    rule: Option<Rule>,
    /// The command, as a report shows it.
    shown: String,
    file: Option<PathBuf>,
}

impl RuleState {
    fn already(&self, action: char, shown: &str) -> String {
        let Table { name, family, .. } = &self.table;
        match action {
            'A' => format!("iptables rule for {name} already set ({shown}) for {family}"),
            'I' => format!("iptables rule for {name} already set for {family} ({shown})"),
            _ => format!("iptables rule for {name} already absent for {family} ({shown})"),
        }
    }

    fn plan(
        &self,
        host: &Host,
        action: char,
        rule: Rule,
        file: Option<PathBuf>,
    ) -> Result<Check<RulePlan>> {
        let (
            Table {
                name,
                table,
                family,
            },
            chain,
        ) = (&self.table, &self.chain);
        let program = self.table.program()?;
        let path = host
            .which(program)
            .map_or_else(|| program.to_owned(), path::show);
        let position = self.position.as_deref().unwrap_or_default();
        let shown = format!(
            "{path} --wait -t {table} -{action} {chain} {position} {}",
            rule.shown()
        );
        let shown = shown.trim_end().to_owned();
        let question = host
            .command(program)
            .as_self()
            .args(["--wait", "-t", table, "-C", chain]);
        let answer = question.args(&rule.words).run()?;
        let is_set = answer.succeeded();
        if !is_set {
            // A rule is not absent just because we may not look, or because it is misspelt.
            self.table.listing(host)?;
            let is_misspelt = answer.code == 2
                && !["not exist", "n't exist", "load target"]
                    .iter()
                    .any(|missing| answer.stderr.contains(missing));
            if action == 'D' && self.position.is_none() && is_misspelt {
                bail!(
                    "Failed to delete iptables rule for {name}: {}",
                    answer.complaint()
                );
            }
        }
        let is_change = match action {
            'D' => is_set || self.position.is_some(),
            _ => !is_set,
        };
        let comment = match action {
            'D' if !is_change && self.table.owes_saving(host, file.as_deref()) => {
                format!("{}\n{WOULD_SAVE}", self.already(action, &shown))
            }
            'D' if !is_change => {
                return Ok(Check::satisfied(self.already(action, &shown)));
            }
            'D' => format!("iptables rule for {name} needs to be deleted for {family} ({shown})"),
            'A' if !is_set => {
                format!("iptables rule for {name} needs to be set ({shown}) for {family}")
            }
            _ if !is_set => {
                format!("iptables rule for {name} needs to be set for {family} ({shown})")
            }
            _ => match &file {
                Some(file) if !self.table.is_saved(host, file)? => {
                    format!(
                        "{}\n{WOULD_SAVE} to {}",
                        self.already(action, &shown),
                        file.display()
                    )
                }
                _ => return Ok(Check::satisfied(self.already(action, &shown))),
            },
        };
        let rule = is_change.then_some(rule);
        Ok(Check::needs(
            RulePlan {
                action,
                rule,
                shown,
                file,
            },
            comment,
            Dict::new(),
        ))
    }

    fn insertion_place(&self, host: &Host) -> Result<String> {
        let Ok(position) = self.position.as_deref().unwrap_or("1").parse::<i64>() else {
            bail!("position must be a number")
        };
        if position >= 0 {
            return Ok(position.to_string());
        }
        let (listing, start) = (self.table.listing(host)?, format!("-A {} ", self.chain));
        let count = listing
            .lines()
            .filter(|line| line.starts_with(&start))
            .count();
        Ok((count as i64 + position + 1).max(1).to_string())
    }

    fn carry_out(
        &self,
        RulePlan {
            action,
            rule,
            shown,
            file,
        }: RulePlan,
        host: &Changer,
    ) -> Result<Report> {
        let (table @ Table { name, family, .. }, chain) = (&self.table, &self.chain);
        let is_deletion = action == 'D';
        if let Some(Rule { words, .. }) = &rule {
            let done = match (action, &self.position) {
                ('A', _) => table.change(host, &["-A", chain], words),
                ('I', _) => table.change(host, &["-I", chain, &self.insertion_place(host)?], words),
                (_, Some(position)) => table.change(host, &["-D", chain, position], &[]),
                _ => table.change(host, &["-D", chain], words),
            };
            let verb = if is_deletion { "delete" } else { "set" };
            done.explain(|| format!("Failed to {verb} iptables rule for {name}.\nAttempted rule was {shown} for {family}"))?;
        }
        let Some(file) = file else {
            return Ok(changed(
                name,
                match is_deletion {
                    true => format!("Delete iptables rule for {name} {shown}"),
                    false => format!("Set iptables rule for {name} to: {shown} for {family}"),
                },
            ));
        };
        let changes = Dict::from_iter(rule.is_some().then_some(("locale", name)));
        let wrote = table
            .save(host, &file)
            .map_err(|error| error.with_changes(changes.clone()))?;
        let start = match rule {
            None => format!("{}\nSaved", self.already(action, &shown)),
            Some(_) if is_deletion => "Deleted and saved".to_owned(),
            Some(_) => "Set and saved".to_owned(),
        };
        Ok(Report::new(
            format!("{start} iptables rule {name} for {family}\n{shown}\n{wrote}"),
            changes,
        ))
    }
}

impl State for RuleState {
    type Plan = RulePlan;

    fn check(&self, run: &Run) -> Result<Check<RulePlan>> {
        self.table.program()?;
        let options = self.options.shallow_copy();
        options.extend(self.extensions.clone().map(|names| ("match", names)));
        let (rule, file) = (Rule::of(&options)?, self.table.saved_in(run, &self.save)?);
        let action = match run.this.function.as_str() {
            "append" => 'A',
            "insert" => 'I',
            _ => 'D',
        };
        or_pending(&self.table.name, self.plan(run, action, rule, file))
    }

    fn apply(&self, plan: RulePlan, host: &Changer) -> Result<Report> {
        match &plan.file {
            Some(file) => {
                let unsaved = self.table.unsaved(host, file);
                unsaved.during(host, || self.carry_out(plan, host))
            }
            None => self.carry_out(plan, host),
        }
    }
}

/// Makes sure that the chain `name` exists, or that it does not.
#[derive(Arguments)]
#[args(strict)]
pub struct Chain {
    #[arg(flatten)]
    table: Table,
}

impl Chain {
    /// Why the chain cannot be deleted. It is emptied first, which would else be all that happened.
    fn obstacle(&self, listing: &str) -> Option<Error> {
        let Table { name, table, .. } = &self.table;
        let is_jump = |pair: &[&str]| matches!(pair[0], "-j" | "-g") && pair[1] == name;
        let cause = listing.lines().find_map(|line| {
            let words = Vec::from_iter(line.split(' '));
            if words.starts_with(&["-P", name.as_str()]) {
                return Some("it is built in".to_owned());
            }
            (words.windows(2).any(is_jump)).then(|| format!("a rule leads to it: {line}"))
        })?;
        Some(Error::new(format!(
            "Failed to delete {name} chain in {table} table: {cause}"
        )))
    }
}

impl State for Chain {
    /// Whether the chain is wanted.
    type Plan = bool;

    fn check(&self, run: &Run) -> Result<Check<bool>> {
        let is_wanted = run.this.function == "chain_present";
        let Table {
            name,
            table,
            family,
        } = &self.table;
        self.table.program()?;
        let check = |listing: String| {
            let pending = |what| {
                Check::needs(
                    is_wanted,
                    format!("iptables {name} chain in {table} table needs to be {what} {family}"),
                    Dict::new(),
                )
            };
            let already = |what| {
                Check::satisfied(format!(
                    "iptables {name} chain is already {what} in {table} table for {family}"
                ))
            };
            match (
                is_wanted,
                listing
                    .lines()
                    .any(|line| line.split(' ').nth(1) == Some(name.as_str())),
            ) {
                (true, true) => already("exist"),
                (false, false) => already("absent"),
                (true, false) => pending("set for"),
                (false, true) => match (self.obstacle(&listing), pending("removed")) {
                    (Some(error), Check::Needs { preview, .. }) => {
                        Check::Blocked { error, preview }
                    }
                    (_, check) => check,
                },
            }
        };
        or_pending(name, self.table.listing(run).map(check))
    }

    fn apply(&self, is_wanted: bool, host: &Changer) -> Result<Report> {
        let Table {
            name,
            table,
            family,
        } = &self.table;
        let (verb, actions) = if is_wanted {
            ("create", &["-N"][..])
        } else {
            ("delete", &["-F", "-X"][..])
        };
        for &action in actions {
            (self.table.change(host, &[action, name], &[]))
                .explain(|| format!("Failed to {verb} {name} chain in {table} table"))?;
        }
        Ok(changed(
            name,
            format!("iptables {name} chain in {table} table {verb} success for {family}"),
        ))
    }
}

/// Sets what a chain does with packets that no rule decides.
#[derive(Arguments)]
pub struct Policy {
    #[arg(flatten)]
    table: Table,
    chain: String,
    /// `ACCEPT` or `DROP`.
    policy: String,
    /// True, or a file: also keep all rules for the next boot.
    save: Option<Value>,
}

impl State for Policy {
    type Plan = Option<PathBuf>;

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let Self {
            table:
                Table {
                    name,
                    table,
                    family,
                },
            chain,
            policy,
            ..
        } = self;
        let file = self.table.saved_in(run, &self.save)?;
        let subject =
            format!("iptables default policy for chain {chain} on table {table} for {family}");
        let wanted = format!("-P {chain} {policy}");
        self.table.program()?;
        let owes_saving = self.table.owes_saving(run, file.as_deref());
        let check = |listing: String| match listing.lines().any(|line| line == wanted) {
            true if owes_saving => Check::needs(
                file,
                format!("{subject} already set to {policy}\n{WOULD_SAVE}"),
                Dict::new(),
            ),
            true => Check::satisfied(format!("{subject} already set to {policy}")),
            false => Check::needs(
                file,
                format!("{subject} needs to be set to {policy}"),
                Dict::new(),
            ),
        };
        or_pending(name, self.table.listing(run).map(check))
    }

    fn apply(&self, file: Self::Plan, host: &Changer) -> Result<Report> {
        match file.as_deref() {
            Some(file) => {
                (self.table.unsaved(host, file)).during(host, || self.set(Some(file), host))
            }
            None => self.set(None, host),
        }
    }
}

impl Policy {
    fn set(&self, file: Option<&Path>, host: &Changer) -> Result<Report> {
        let Self {
            table,
            chain,
            policy,
            ..
        } = self;
        table
            .change(host, &["-P", chain, policy], &[])
            .explain(|| "Failed to set iptables default policy")?;
        let done = if file.is_some() {
            "Set and saved"
        } else {
            "Set"
        };
        let report = changed(
            &table.name,
            format!(
                "{done} default policy for {chain} to {policy} family {}",
                table.family
            ),
        );
        if let Some(file) = file {
            table
                .save(host, file)
                .map_err(|error| error.with_changes(report.changes.clone()))?;
        }
        Ok(report)
    }
}

/// Removes all rules of a chain, or else of the table, on every run.
#[derive(Arguments)]
#[args(ignores(save))]
pub struct Flush {
    #[arg(flatten)]
    table: Table,
    chain: Option<String>,
}

impl State for Flush {
    type Plan = ();

    fn check(&self, _: &Run) -> Result<Check<()>> {
        let Table {
            name,
            table,
            family,
        } = &self.table;
        let comment = format!(
            "iptables rules in {name} table {table} chain {family} family needs to be flushed"
        );
        Ok(Check::needs((), comment, Dict::new()))
    }

    fn apply(&self, (): (), host: &Changer) -> Result<Report> {
        let Table {
            name,
            table,
            family,
        } = &self.table;
        self.table
            .change(host, &["-F"], self.chain.as_slice())
            .explain(|| "Failed to flush iptables rules")?;
        let chain = self.chain.as_deref().unwrap_or_default();
        Ok(changed(
            name,
            format!("Flush iptables rules in {table} table {chain} chain {family} family"),
        ))
    }
}
