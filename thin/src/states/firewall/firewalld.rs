//! The zones and services of firewalld, in its permanent settings.

use rsalt_output::{Format, Style};

use super::or_pending;
use crate::host::unfinished::Unfinished;
use crate::modules::access_undo::FirewalldFile;
use crate::modules::cmd::split_words;
use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "firewalld",
    &[state::<Zone>("present"), state::<Service>("service")],
);

fn ask(host: &Host, options: &[&str]) -> Result<String> {
    let said = host
        .command("firewall-cmd")
        .as_self()
        .args(options)
        .run()?
        .or_complaint();
    said.explain(|| "firewall-cmd failed")
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// The items of one key, as `--list-all` prints them: after it, or one on each line below it.
fn field(listing: &str, key: &str) -> Vec<String> {
    let start = format!("  {key}:");
    let mut lines = listing.lines().skip_while(|line| !line.starts_with(&start));
    let mut items = words(lines.next().map_or("", |line| &line[start.len()..]));
    items.extend(
        lines
            .map_while(|line| line.strip_prefix('\t'))
            .map(str::to_owned),
    );
    items.retain(|item| !item.is_empty());
    items
}

#[derive(Default)]
pub struct Plan {
    /// `--zone=…` or `--service=…`.
    subject: String,
    /// The options of each command that changes the permanent settings.
    commands: Vec<Vec<String>>,
    becomes_default: bool,
    changes: Dict,
}

impl Plan {
    /// Spans the changes of the permanent settings, and the reload that puts them in force.
    fn unloaded(&self, host: &Host) -> Unfinished {
        Unfinished::of(host, &["firewalld", &self.subject])
    }

    /// Notes what gives the subject the `wanted` items of a kind. Returns all that it will have,
    /// if that is a change.
    fn converge(
        &mut self,
        kind: &str,
        old: &[String],
        wanted: &[String],
        prune: bool,
    ) -> Option<Vec<String>> {
        let added = Vec::from_iter(wanted.iter().filter(|item| !old.contains(item)));
        let (removed, kept): (Vec<_>, Vec<_>) =
            old.iter().partition(|item| prune && !wanted.contains(item));
        // Removals come first, so that an item which firewalld spells otherwise is not lost.
        for (verb, items) in [("remove", &removed), ("add", &added)] {
            let options = items.iter().map(|item| format!("--{verb}-{kind}={item}"));
            let command = [self.subject.clone()].into_iter().chain(options);
            self.commands
                .extend((!items.is_empty()).then(|| command.collect()));
        }
        let new = if prune {
            wanted.to_vec()
        } else {
            kept.into_iter()
                .chain(added.iter().copied())
                .cloned()
                .collect()
        };
        (!added.is_empty() || !removed.is_empty()).then_some(new)
    }

    /// `folder` is where firewalld keeps the subject's file.
    fn apply(self, folder: &str, name: &str, host: &Changer) -> Result<Report> {
        let run = |options: &[String]| {
            let said = host
                .command("firewall-cmd")
                .as_self()
                .args(options)
                .run()?
                .or_complaint();
            said.explain(|| "firewall-cmd failed")
        };
        let file = FirewalldFile {
            path: format!("/etc/firewalld/{folder}/{name}.xml").into(),
            becomes_default: self.becomes_default,
        };
        let change = || {
            for options in &self.commands {
                run(&[&["--permanent".to_owned()], &options[..]].concat())?;
            }
            run(&["--reload".to_owned()])?;
            let default = self
                .becomes_default
                .then(|| run(&[format!("--set-default-zone={name}")]));
            default.transpose()
        };
        (self.unloaded(host)).during(host, || host.tracked(&file, change))?;
        Ok(Report::new(
            format!("'{name}' was configured."),
            self.changes,
        ))
    }
}

fn satisfied(name: &str) -> Check<Plan> {
    Check::satisfied(format!("'{name}' is already in the desired state."))
}

/// Makes sure that a zone exists, and has these items. Each `prune_` argument removes the others
/// of its kind.
#[derive(Arguments)]
#[args(strict)]
pub struct Zone {
    name: String,
    /// ICMP types.
    block_icmp: Option<Value>,
    prune_block_icmp: bool,
    /// Make it the default zone.
    default: bool,
    masquerade: Option<bool>,
    /// Such as `22/tcp`.
    ports: Vec<String>,
    prune_ports: bool,
    /// Each as `port:to_port:protocol`, with an optional `:to_address`.
    port_fwd: Vec<String>,
    prune_port_fwd: bool,
    services: Vec<String>,
    prune_services: bool,
    interfaces: Vec<String>,
    prune_interfaces: bool,
    sources: Vec<String>,
    prune_sources: bool,
    rich_rules: Vec<String>,
    prune_rich_rules: bool,
}

fn forwarding(given: &str) -> Result<String> {
    let mut parts = given.splitn(4, ':');
    let [Some(port), Some(to), Some(protocol), address] = [(); 4].map(|()| parts.next()) else {
        bail!("port_fwd takes port:to_port:protocol, not {given}")
    };
    Ok(format!(
        "port={port}:proto={protocol}:toport={to}:toaddr={}",
        address.unwrap_or_default()
    ))
}

/// A rich rule with the quotes that firewalld prints.
fn requoted(rule: &str) -> Result<String> {
    let words = split_words(rule)?
        .into_iter()
        .map(|word| match word.split_once('=') {
            Some((key, value)) => format!("{key}=\"{value}\""),
            None => word,
        });
    Ok(Vec::from_iter(words).join(" "))
}

/// Items as Salt's changes show them.
fn described(kind: &str, items: &[String]) -> Value {
    let fields = |item: &String| {
        let values = item
            .splitn(4, ':')
            .map(|part| part.split_once('=').map_or("", |it| it.1));
        Dict::from_iter(
            [
                "Source port",
                "Protocol",
                "Destination port",
                "Destination address",
            ]
            .into_iter()
            .zip(values),
        )
    };
    if kind == "forward-port" {
        items.iter().map(fields).collect()
    } else {
        items.into()
    }
}

impl Zone {
    fn plan(&self, host: &Host, icmp: &[String], forwardings: &[String]) -> Result<Check<Plan>> {
        let name = &self.name;
        let mut plan = Plan {
            subject: format!("--zone={name}"),
            ..Plan::default()
        };
        let changes = plan.changes.clone();
        let rules = self
            .rich_rules
            .iter()
            .map(|rule| requoted(rule))
            .collect::<Result<Vec<_>>>()?;
        let listing = match ask(host, &["--permanent", &plan.subject, "--list-all"]) {
            Err(error) if error.message.contains("INVALID_ZONE") => {
                let zones = words(&ask(host, &["--permanent", "--get-zones"])?);
                changes.insert(name, dict! {"old" => zones, "new" => name});
                plan.commands.push(vec![format!("--new-zone={name}")]);
                String::new()
            }
            listing => listing?,
        };
        if self.default {
            let old = ask(host, &["--get-default-zone"])?;
            plan.becomes_default = old.trim() != name;
            changes.extend(
                plan.becomes_default
                    .then(|| ("default", dict! {"old" => old.trim(), "new" => name})),
            );
        }
        let masquerades = field(&listing, "masquerade") == ["yes"];
        if self.masquerade == Some(!masquerades) {
            let (verb, done) = if masquerades {
                ("remove", "disabled")
            } else {
                ("add", "set")
            };
            plan.commands
                .push(vec![plan.subject.clone(), format!("--{verb}-masquerade")]);
            changes.insert(
                "masquerade",
                dict! {"old" => masquerades, "new" => format!("Masquerading successfully {done}.")},
            );
        }
        for (key, kind, wanted, prune) in [
            ("icmp_types", "icmp-block", icmp, self.prune_block_icmp),
            ("ports", "port", &self.ports, self.prune_ports),
            ("port_fwd", "forward-port", forwardings, self.prune_port_fwd),
            ("services", "service", &self.services, self.prune_services),
            (
                "interfaces",
                "interface",
                &self.interfaces,
                self.prune_interfaces,
            ),
            ("sources", "source", &self.sources, self.prune_sources),
            ("rich_rules", "rich-rule", &rules, self.prune_rich_rules),
        ] {
            let old = field(&listing, &format!("{}s", kind.replace("rich-", "rich ")));
            if let Some(new) = plan.converge(kind, &old, wanted, prune) {
                changes.insert(
                    key,
                    dict! {"old" => described(kind, &old), "new" => described(kind, &new)},
                );
            }
        }
        if changes.is_empty() && !plan.unloaded(host).is_noted() {
            return Ok(satisfied(name));
        }
        let shown = rsalt_output::render(Format::Nested, &changes.into(), &Style::new(Dict::new()));
        let comment = format!(
            "Configuration for '{name}' will change:\n{}",
            shown.trim_end()
        );
        Ok(Check::needs(plan, comment, Dict::new()))
    }
}

impl State for Zone {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        let icmp =
            Vec::<String>::from_value(self.block_icmp.clone().filter(Value::is_truthy).into())?;
        let forwardings = self
            .port_fwd
            .iter()
            .map(|it| forwarding(it))
            .collect::<Result<Vec<_>>>()?;
        or_pending(&self.name, self.plan(run, &icmp, &forwardings))
    }

    fn apply(&self, plan: Plan, host: &Changer) -> Result<Report> {
        plan.apply("zones", &self.name, host)
    }
}

/// Makes sure that a service exists, and has just these ports and protocols.
#[derive(Arguments)]
#[args(strict)]
pub struct Service {
    name: String,
    /// Such as `22/tcp`.
    ports: Vec<String>,
    protocols: Vec<String>,
}

impl Service {
    fn plan(&self, host: &Host) -> Result<Check<Plan>> {
        let name = &self.name;
        let mut plan = Plan {
            subject: format!("--service={name}"),
            ..Plan::default()
        };
        let listing = match ask(host, &["--permanent", &format!("--info-service={name}")]) {
            Err(error) if error.message.contains("INVALID_SERVICE") => {
                plan.commands.push(vec![format!("--new-service={name}")]);
                String::new()
            }
            listing => listing?,
        };
        for (kind, wanted) in [("port", &self.ports), ("protocol", &self.protocols)] {
            let key = format!("{kind}s");
            let old = field(&listing, &key);
            if let Some(new) = plan.converge(kind, &old, wanted, true) {
                plan.changes.insert(key, dict! {"old" => old, "new" => new});
            }
        }
        if plan.commands.is_empty() && !plan.unloaded(host).is_noted() {
            return Ok(satisfied(name));
        }
        let changes = plan.changes.clone();
        Ok(Check::needs(
            plan,
            format!("Configuration for '{name}' will change."),
            changes,
        ))
    }
}

impl State for Service {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        or_pending(&self.name, self.plan(run))
    }

    fn apply(&self, plan: Plan, host: &Changer) -> Result<Report> {
        plan.apply("services", &self.name, host)
    }
}
