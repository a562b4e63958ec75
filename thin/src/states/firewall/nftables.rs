//! Tables, chains and rules of `nft`.

use std::path::Path;

use super::nftables_rule::{build, essence};
use super::{changed, or_pending};
use crate::host::fs::Perms;
use crate::host::resource::Restorable;
use crate::host::unfinished::Unfinished;
use crate::modules::access_undo::NftTable;
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "nftables",
    &[
        state::<Append>("append"),
        state::<ChainPresent>("chain_present"),
        state::<Policy>("set_policy"),
        state::<TablePresent>("table_present"),
    ],
);

#[derive(Arguments)]
pub struct Subject {
    name: String,
    /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
    #[arg(default = "ipv4")]
    family: String,
}

impl Subject {
    fn nft_family(&self) -> &str {
        match self.family.as_str() {
            "ipv4" | "ip4" => "ip",
            "ipv6" => "ip6",
            other => other,
        }
    }

    fn table(&self, name: &str) -> NftTable {
        NftTable(format!("table {} {name}", self.nft_family()))
    }

    /// The lines of a chain; `None` if there is no such chain.
    fn chain(&self, host: &Host, table: &str, chain: &str) -> Result<Option<Vec<String>>> {
        let listing = self.table(table).read(host)?.unwrap_or_default();
        let Some((_, rest)) = listing.split_once(&format!("\tchain {chain} {{\n")) else {
            return Ok(None);
        };
        let lines = rest.lines().take_while(|line| *line != "\t}");
        Ok(Some(lines.map(|line| line.trim().to_owned()).collect()))
    }

    /// Runs a command such as `add chain`, on what follows the table's name in it.
    fn change(&self, host: &Changer, command: &str, table: &str, rest: &str) -> Result<()> {
        let nft =
            host.command("nft")
                .as_self()
                .args(["--", command, self.nft_family(), table, rest]);
        host.tracked(&self.table(table), || nft.run()?.or_complaint().map(drop))
    }
}

/// `nft` reads its arguments as a script, where these would start another command.
fn one_command(parts: &[&str]) -> Result<()> {
    match parts.iter().find(|part| part.contains([';', '\n', '#'])) {
        Some(part) => bail!("'{part}' cannot be part of a command of nft"),
        None => Ok(()),
    }
}

/// Keeps all tables where Salt does.
fn save(host: &Changer, file: Option<&str>, report: Report) -> Result<Report> {
    let write = || {
        let mut file = Path::new(file.unwrap_or("/etc/nftables")).to_owned();
        if file.is_dir() {
            file.push("salt-all-in-one.nft");
        }
        let rules = host
            .view()
            .command("nft")
            .as_self()
            .args(["--numeric", "list", "ruleset"])
            .read()?;
        Ok::<_, Error>(host.write(
            file,
            format!("#! nft -f\n\n{rules}").as_bytes(),
            Perms::KEEP,
        )?)
    };
    write().map_err(|error| error.with_changes(report.changes.clone()))?;
    Ok(report)
}

/// Makes sure that the table `name` exists.
#[derive(Arguments)]
pub struct TablePresent {
    #[arg(flatten)]
    subject: Subject,
}

impl State for TablePresent {
    type Plan = ();

    fn check(&self, run: &Run) -> Result<Check<()>> {
        let Subject { name, family } = &self.subject;
        one_command(&[name, family])?;
        or_pending(
            name,
            self.subject
                .table(name)
                .read(run)
                .map(|listing| match listing {
                    Some(_) => Check::satisfied(format!(
                        "nftables table {name} already exists in family {family}"
                    )),
                    None => Check::needs(
                        (),
                        format!("nftables table {name} would be created in family {family}"),
                        Dict::new(),
                    ),
                }),
        )
    }

    fn apply(&self, (): (), host: &Changer) -> Result<Report> {
        let Subject { name, family } = &self.subject;
        (self.subject.change(host, "add table", name, ""))
            .explain(|| format!("Failed to create table {name} for family {family}"))?;
        Ok(changed(
            name,
            format!("nftables table {name} successfully created in family {family}"),
        ))
    }
}

/// Makes sure that the chain `name` exists.
#[derive(Arguments)]
#[args(strict)]
pub struct ChainPresent {
    #[arg(flatten)]
    subject: Subject,
    #[arg(default = "filter")]
    table: String,
    /// With `hook` and `priority`, it makes a chain that packets enter.
    table_type: Option<String>,
    hook: Option<String>,
    priority: Option<String>,
}

impl State for ChainPresent {
    /// What follows the chain's name in the command.
    type Plan = String;

    fn check(&self, run: &Run) -> Result<Check<String>> {
        let (Subject { name, family }, table) = (&self.subject, &self.table);
        one_command(&[name, family, table])?;
        let hook = match (&self.table_type, &self.hook, &self.priority) {
            (None, None, None) => String::new(),
            (Some(kind), Some(hook), Some(priority)) => {
                one_command(&[kind, hook, priority])?;
                format!("{{ type {kind} hook {hook} priority {priority}; }}")
            }
            _ => bail!("Table_type, hook, and priority required."),
        };
        or_pending(name, self.subject.chain(run, table, name).map(|chain| match chain {
            Some(_) => Check::satisfied(format!("nftables {name} chain is already exist in {table} table for {family}")),
            None => Check::needs(hook, format!("nftables chain {name} would be created in table {table} for family {family}"), Dict::new()),
        }))
    }

    fn apply(&self, hook: String, host: &Changer) -> Result<Report> {
        let (Subject { name, family }, table) = (&self.subject, &self.table);
        (self
            .subject
            .change(host, "add chain", table, &format!("{name} {hook}")))
        .explain(|| format!("Failed to create {name} chain in {table} table"))?;
        Ok(changed(
            name,
            format!("nftables {name} chain in {table} table create success for {family}"),
        ))
    }
}

#[derive(Arguments)]
pub struct InChain {
    #[arg(flatten)]
    subject: Subject,
    #[arg(default = "filter")]
    table: String,
    chain: String,
    /// Also write all tables to `/etc/nftables`, or to `salt-all-in-one.nft` in it.
    save: bool,
}

impl InChain {
    fn unsaved(&self, host: &Host) -> Unfinished {
        let Subject { name, family } = &self.subject;
        Unfinished::of(host, &["nftables", name, family, &self.table, &self.chain])
    }

    /// Whether a change of this state's was to be saved, and never was.
    fn owes_saving(&self, host: &Host) -> bool {
        self.save && self.unsaved(host).is_noted()
    }

    /// Makes a change and, with `save`, keeps it.
    fn saving(
        &self,
        host: &Changer,
        file: Option<&str>,
        change: impl FnOnce() -> Result<Report>,
    ) -> Result<Report> {
        match self.save {
            true => (self.unsaved(host)).during(host, || save(host, file, change()?)),
            false => change(),
        }
    }

    fn lines(&self, host: &Host) -> Result<Vec<String>> {
        one_command(&[&self.subject.family, &self.table, &self.chain])?;
        Ok(self
            .subject
            .chain(host, &self.table, &self.chain)?
            .unwrap_or_default())
    }
}

/// Adds a rule at the end of a chain, unless the chain has it. The rule is made of `if`, `of`,
/// `connstate`, `icmp-type`, `icmpv6-type`, `pkttype`, `counter`, `source`, `destination`, `proto`
/// with `dport`, `sport`, `dports` or `sports`, `jump`, `redirect-to`, `to-source`,
/// `to-destination` and `reject-with`.
#[derive(Arguments)]
pub struct Append {
    #[arg(flatten)]
    place: InChain,
    /// Has no effect: `nft` loads what a rule needs.
    #[arg(name = "match")]
    _extensions: Option<Value>,
    #[arg(extra)]
    clauses: Dict,
}

impl Append {
    fn already(&self, rule: &str) -> String {
        let Subject { name, family } = &self.place.subject;
        format!("nftables rule for {name} already set ({rule}) for {family}")
    }

    fn add(&self, rule: &str, host: &Changer) -> Result<Report> {
        let InChain {
            subject: subject @ Subject { name, family },
            table,
            chain,
            ..
        } = &self.place;
        (subject.change(host, "add rule", table, &format!("{chain} {rule}"))).explain(|| {
            format!(
                "Failed to set nftables rule for {name}.\nAttempted rule was {rule} for {family}"
            )
        })?;
        if self.drop_repeat(host)? {
            return Ok(Report::new(self.already(rule), Dict::new()));
        }
        let report = |done| {
            changed(
                name,
                format!("{done} nftables rule for {name} to: {rule} for {family}"),
            )
        };
        Ok(report(if self.place.save {
            "Set and Saved"
        } else {
            "Set"
        }))
    }

    /// Removes the chain's last rule if it is there twice. Only `nft` knows all the ways to spell
    /// one rule, such as `ssh` for 22.
    fn drop_repeat(&self, host: &Changer) -> Result<bool> {
        let InChain {
            subject,
            table,
            chain,
            ..
        } = &self.place;
        let nft =
            host.view()
                .command("nft")
                .as_self()
                .args(["--stateless", "--handle", "list", "chain"]);
        let listing = nft.args([subject.nft_family(), table, chain]).read()?;
        let rules = Vec::from_iter(
            listing
                .lines()
                .filter_map(|line| line.rsplit_once(" # handle ")),
        );
        match rules.split_last() {
            Some(((last, handle), others)) if others.iter().any(|(rule, _)| rule == last) => {
                subject
                    .change(
                        host,
                        "delete rule",
                        table,
                        &format!("{chain} handle {handle}"),
                    )
                    .map(|()| true)
            }
            _ => Ok(false),
        }
    }
}

impl State for Append {
    type Plan = String;

    fn check(&self, run: &Run) -> Result<Check<String>> {
        let subject @ Subject { name, family } = &self.place.subject;
        let rule = build(run, subject.nft_family(), &self.clauses)?;
        one_command(&[&rule])?;
        let (wanted, pending) = (
            essence(&rule),
            format!("nftables rule for {name} needs to be set ({rule}) for {family}"),
        );
        or_pending(
            name,
            self.place.lines(run).map(|lines| {
                match lines.iter().any(|line| essence(line) == wanted)
                    && !self.place.owes_saving(run)
                {
                    true => Check::satisfied(self.already(&rule)),
                    false => Check::needs(rule, pending, Dict::new()),
                }
            }),
        )
    }

    fn apply(&self, rule: String, host: &Changer) -> Result<Report> {
        self.place.saving(host, None, || self.add(&rule, host))
    }
}

/// Sets what a chain does with packets that no rule decides.
#[derive(Arguments)]
pub struct Policy {
    #[arg(flatten)]
    place: InChain,
    /// `accept` or `drop`.
    policy: String,
    /// Another file for `save`.
    save_filename: Option<String>,
}

impl State for Policy {
    type Plan = ();

    fn check(&self, run: &Run) -> Result<Check<()>> {
        let (
            InChain {
                subject: Subject { name, family },
                table,
                chain,
                ..
            },
            policy,
        ) = (&self.place, &self.policy);
        one_command(&[policy])?;
        let subject =
            format!("nftables default policy for chain {chain} on table {table} for {family}");
        let wanted = format!(" policy {};", policy.to_lowercase());
        or_pending(
            name,
            self.place.lines(run).map(|lines| {
                match lines
                    .iter()
                    .any(|line| line.starts_with("type ") && line.contains(&wanted))
                    && !self.place.owes_saving(run)
                {
                    true => Check::satisfied(format!("{subject} already set to {policy}")),
                    false => Check::needs(
                        (),
                        format!("{subject} needs to be set to {policy}"),
                        Dict::new(),
                    ),
                }
            }),
        )
    }

    fn apply(&self, (): (), host: &Changer) -> Result<Report> {
        let (
            InChain {
                subject,
                table,
                chain,
                ..
            },
            policy,
        ) = (&self.place, &self.policy);
        let rest = format!("{chain} {{ policy {}; }}", policy.to_lowercase());
        let report = |done| {
            changed(
                &subject.name,
                format!(
                    "{done} default policy for {chain} to {policy} family {}",
                    subject.family
                ),
            )
        };
        self.place.saving(host, self.save_filename.as_deref(), || {
            subject
                .change(host, "add chain", table, &rest)
                .explain(|| "Failed to set nftables default policy")?;
            Ok(report(if self.place.save {
                "Set and saved"
            } else {
                "Set"
            }))
        })
    }
}
