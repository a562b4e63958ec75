//! `disk.*`

use crate::prelude::*;

pub static FUNCTIONS: Family<Function> =
    Family::new("disk", &[BLKID, FSTYPE, INODEUSAGE, PERCENT, USAGE]);

/// The size, use and free space of each file system, by mount point.
///
/// `args` holds letters for `df`, such as `h` or `l`.
#[function(read_only)]
pub fn usage(host: &Host, args: Option<String>) -> Result<Dict> {
    df(
        host,
        "usage",
        "-Pk",
        args,
        ["1K-blocks", "used", "available", "capacity"],
    )
}

/// The inodes of each file system, by mount point.
#[function(read_only)]
pub fn inodeusage(host: &Host, args: Option<String>) -> Result<Dict> {
    df(
        host,
        "inodeusage",
        "-Pi",
        args,
        ["inodes", "used", "free", "use"],
    )
}

/// How full each file system is, or the one mounted at `args`.
#[function(read_only)]
pub fn percent(host: &Host, args: Option<String>) -> Result<Value> {
    let all: Dict = usage(host, None)?
        .iter()
        .map(|(mount, row)| (mount, row.get("capacity")))
        .collect();
    Ok(match args {
        Some(mount) => all.get(&mount).unwrap_or_else(|| Dict::new().into()),
        None => all.into(),
    })
}

fn df(
    host: &Host,
    function: &str,
    mode: &str,
    letters: Option<String>,
    columns: [&str; 4],
) -> Result<Dict> {
    let letters = letters.filter(|letters| !letters.is_empty());
    if let Some(letter) = letters
        .iter()
        .flat_map(|letters| letters.chars())
        .find(|c| !"ahHiklPv".contains(*c))
    {
        bail!(
            "Invalid flag passed to disk.{function}: '{letter}'. The flags are a, h, H, i, k, l, P and v"
        );
    }
    let output = host
        .command("df")
        .arg(mode)
        .args(letters.map(|letters| format!("-{letters}")))
        .run()?;
    // One mount that cannot be read makes df fail, but it still lists the others.
    let rows: Dict = output
        .stdout
        .lines()
        .skip(1)
        .filter_map(|line| row(line, columns))
        .collect();
    if rows.is_empty() && !output.succeeded() {
        bail!("df failed: {}", output.complaint());
    }
    Ok(rows)
}

/// Both the device and the mount point may hold spaces.
fn row(line: &str, columns: [&str; 4]) -> Option<(String, Dict)> {
    let words: Vec<_> = line.split_whitespace().collect();
    let is_share = |word: &str| word == "-" || word.ends_with('%');
    let mount =
        (5..words.len()).find(|&at| words[at].starts_with('/') && is_share(words[at - 1]))?;
    let row = dict! { "filesystem" => words[..mount - 4].join(" ") };
    row.extend(columns.into_iter().zip(words[mount - 4..].iter().copied()));
    Some((words[mount..].join(" "), row))
}

/// The UUID, label and type of each block device, of one, or of those with a `token` such as `TYPE=ext4`.
#[function(read_only)]
pub fn blkid(host: &Host, device: Option<String>, token: Option<String>) -> Result<Dict> {
    let command = host.command("blkid");
    let command = match (device, token) {
        (Some(device), _) => command.args(["--", &device]),
        (None, Some(token)) => command.args(["-t", &token]),
        (None, None) => command,
    };
    let listing = command.run()?.stdout;
    let tags = |text: &str| -> Dict {
        let tags = text
            .trim_end_matches('"')
            .split("\" ")
            .filter_map(|tag| tag.split_once("=\""));
        tags.collect()
    };
    Ok(listing
        .lines()
        .filter_map(|line| line.split_once(": "))
        .map(|(device, text)| (device, tags(text)))
        .collect())
}

/// The type of the file system on a device; empty if it has none.
#[function(read_only)]
pub fn fstype(host: &Host, device: String) -> Result<String> {
    let tags = blkid(host, Some(device), None)?.values().pop();
    Ok(tags
        .and_then(|tags| tags.get("TYPE"))
        .map(|name| name.to_string())
        .unwrap_or_default())
}
