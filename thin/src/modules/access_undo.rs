//! Firewalls and ACLs, as an undo reads and restores them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::host::fs::{self, Perms};
use crate::host::resource::Restorable;
use crate::prelude::*;

/// Texts by name. An undo leaves alone those that the change did not touch, such as Docker's chains.
type Parts = BTreeMap<String, String>;

fn touched<'a>(before: &'a Parts, after: &'a Parts) -> impl Iterator<Item = &'a String> {
    let names = BTreeSet::from_iter(before.keys().chain(after.keys()));
    (names.into_iter()).filter(move |name| before.get(*name) != after.get(*name))
}

fn moved_parts(now: &Parts, before: &Parts, after: &Parts, left: &Parts) -> Vec<String> {
    let moved = touched(before, after).filter(|name| now.get(*name) != left.get(*name));
    moved.cloned().collect()
}

/// A table of `iptables` or `ip6tables`.
#[derive(Serialize, Deserialize)]
pub struct IptablesTable {
    pub program: String,
    pub table: String,
}

impl Display for IptablesTable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} table {}", self.program, self.table)
    }
}

impl Restorable for IptablesTable {
    const KIND: &'static str = "iptables";
    /// Each chain's lines: `-P INPUT DROP` or `-N web`, and then such as `-A web -j ACCEPT`.
    type State = Parts;

    fn read(&self, host: &Host) -> Result<Parts> {
        let iptables = host.command(&self.program).as_self();
        let listing = iptables.args(["--wait", "-t", &self.table, "-S"]).read()?;
        let mut chains = Parts::new();
        for line in listing
            .split_inclusive('\n')
            .filter(|it| it.starts_with('-'))
        {
            let chain = line.split_whitespace().nth(1).unwrap_or_default();
            chains.entry(chain.to_owned()).or_default().push_str(line);
        }
        Ok(chains)
    }

    /// In one transaction, so that no packet meets half of the rules.
    fn restore(
        &self,
        changer: &Changer,
        before: &Parts,
        after: Option<&Parts>,
    ) -> Result<Vec<String>> {
        let now = self.read(changer)?;
        let [mut heads, mut rules, mut removals] = [const { String::new() }; 3];
        for chain in touched(before, after.unwrap_or(&now)) {
            let exists = now.contains_key(chain);
            if exists {
                heads += &format!("-F {chain}\n");
            }
            match before.get(chain).and_then(|lines| lines.split_once('\n')) {
                Some((head, own)) => {
                    if head.starts_with("-P") || !exists {
                        heads += &format!("{head}\n");
                    }
                    rules += own;
                }
                None if exists => removals += &format!("-X {chain}\n"),
                None => {}
            }
        }
        let script = format!("*{}\n{heads}{rules}{removals}COMMIT\n", self.table);
        let restore = changer.command(format!("{}-restore", self.program));
        restore.args(["--wait", "--noflush"]).stdin(script).read()?;
        Ok(Vec::new())
    }

    fn moved(
        &self,
        host: &Host,
        before: &Parts,
        after: &Parts,
        left: &Parts,
    ) -> Result<Vec<String>> {
        let chains = moved_parts(&self.read(host)?, before, after, left);
        Ok(chains
            .iter()
            .map(|chain| format!("chain {chain} of {self}"))
            .collect())
    }
}

/// A table of `nft`, as in `table inet filter`.
#[derive(Serialize, Deserialize)]
pub struct NftTable(pub String);

impl Display for NftTable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "nftables {}", self.0)
    }
}

impl Restorable for NftTable {
    const KIND: &'static str = "nftables";
    /// `None` if there is no such table.
    type State = Option<String>;

    fn read(&self, host: &Host) -> Result<Self::State> {
        let list = |what: &str| {
            host.command("nft")
                .as_self()
                .args(["--stateless", "list", what])
                .read()
        };
        let exists = list("tables")?.lines().any(|line| line == self.0);
        exists.then(|| list(&self.0)).transpose()
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        _: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        let (table, content) = (&self.0, before.as_deref().unwrap_or_default());
        let script = format!("add {table}\ndelete {table}\n{content}");
        changer
            .command("nft")
            .args(["-f", "-"])
            .stdin(script)
            .read()?;
        Ok(Vec::new())
    }
}

/// A zone or a service of firewalld, by its file.
#[derive(Serialize, Deserialize)]
pub struct FirewalldFile {
    pub path: PathBuf,
    /// Whether the change makes it the default zone.
    pub becomes_default: bool,
}

impl Display for FirewalldFile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

impl Restorable for FirewalldFile {
    const KIND: &'static str = "firewalld";
    /// The file, which a stock zone lacks, and the default zone.
    type State = (Option<String>, Option<String>);

    fn read(&self, host: &Host) -> Result<Self::State> {
        let text = fs::stat(&self.path)?.map(|_| std::fs::read_to_string(&self.path));
        let ask = || {
            host.command("firewall-cmd")
                .as_self()
                .arg("--get-default-zone")
                .read()
        };
        Ok((
            text.transpose()?,
            self.becomes_default.then(ask).transpose()?,
        ))
    }

    fn restore(
        &self,
        changer: &Changer,
        (text, default): &Self::State,
        _: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        let run = |option: &str| changer.command("firewall-cmd").arg(option).read();
        if let Some(zone) = default {
            run(&format!("--set-default-zone={}", zone.trim()))?;
        }
        match text {
            Some(text) => changer.write(&self.path, text.as_bytes(), Perms::KEEP)?,
            None => drop(changer.remove(&self.path)?),
        }
        run("--reload").map(|_| Vec::new())
    }
}

/// The ACL of a file, and with `recurse` those of all below it.
#[derive(Serialize, Deserialize)]
pub struct Acls {
    pub path: PathBuf,
    pub recurse: bool,
}

impl Display for Acls {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "the ACL of {}", self.path.display())
    }
}

impl Restorable for Acls {
    const KIND: &'static str = "acl";
    /// What `getfacl` prints for each file, with numbers for names.
    type State = Parts;

    fn read(&self, host: &Host) -> Result<Parts> {
        if !self.path.exists() {
            return Ok(Parts::new());
        }
        let getfacl = host.command("getfacl").as_self().args(["-p", "-n", "-E"]);
        let getfacl = getfacl
            .args(self.recurse.then_some("-R"))
            .output_limit(usize::MAX);
        let listing = getfacl.arg(&self.path).read()?;
        let files = listing.split_inclusive("\n\n").filter_map(|block| {
            // It writes a backslash twice, and a line break in octal.
            let name = block
                .lines()
                .next()?
                .strip_prefix("# file: ")?
                .split("\\\\");
            let name = name.map(|part| part.replace("\\012", "\n").replace("\\015", "\r"));
            Some((Vec::from_iter(name).join("\\"), block.to_owned()))
        });
        Ok(files.collect())
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Parts,
        after: Option<&Parts>,
    ) -> Result<Vec<String>> {
        let now = self.read(changer)?;
        // One that a link has replaced is not listed, so nothing is set through it.
        let files = touched(before, after.unwrap_or(&now)).filter(|file| now.contains_key(*file));
        let script = String::from_iter(files.filter_map(|file| Some(before.get(file)?.as_str())));
        changer
            .command("setfacl")
            .arg("--restore=-")
            .stdin(script)
            .read()?;
        Ok(Vec::new())
    }

    fn moved(
        &self,
        host: &Host,
        before: &Parts,
        after: &Parts,
        left: &Parts,
    ) -> Result<Vec<String>> {
        let files = moved_parts(&self.read(host)?, before, after, left);
        Ok(files
            .iter()
            .map(|file| format!("the ACL of {file}"))
            .collect())
    }
}
