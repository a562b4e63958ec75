//! A state's arguments as the options of `iptables`, in the order that Salt gives them.

use super::listed;
use crate::modules::cmd::split_words;
use crate::prelude::*;

/// The options of targets, which must follow `--jump`.
const TARGET_OPTIONS: &str = "j jump add-set and-mark and-tos checksum-fill clamp-mss-to-pmtu \
    clustermac ctevents ctmask del-set ecn-tcp-remove exist expevents gateway hash-init hashmode \
    helper label local-node log-ip-options log-level log-prefix log-tcp-options log-tcp-sequence \
    log-uid map-set mask mss new nfmask nflog-group nflog-prefix nflog-range nflog-threshold nodst \
    notrack on-ip on-port or-mark or-tos persistent queue-balance queue-bypass queue-num random \
    random-fully rateest-ewmalog rateest-interval rateest-name reject-with restore restore-mark \
    sack-perm save-mark selctx set-class set-dscp set-dscp-class set-mark set-mss set-tos set-xmark \
    strip-options timeout timestamp to to-destination to-ports to-source total-nodes tproxy-mark \
    ttl-dec ttl-inc ttl-set type ulog-cprange ulog-nlgroup ulog-prefix ulog-qthreshold wscale \
    xor-mark xor-tos zone zone-orig zone-reply dst-pfx hl-dec hl-inc hl-set hmark-dport-mask \
    hmark-dst-prefix hmark-mod hmark-offset hmark-proto-mask hmark-rnd hmark-spi-mask \
    hmark-sport-mask hmark-src-prefix hmark-tuple led-always-blink led-delay led-trigger-id \
    queue-cpu-fanout src-pfx to-port addr and-mask delude honeypot or-mask prefix reset reuse \
    set-mac shift static tarpit tname ttl";

#[derive(Default)]
pub struct Rule {
    pub words: Vec<String>,
    /// Each option with its value, as a report shows it.
    shown: Vec<String>,
}

/// A value without the `!` or `not` before it, and whether it had one. A name such as `notary` has
/// none.
fn sign(value: &str) -> (&str, bool) {
    let ends_word = |rest: &&str| rest.starts_with(|next: char| next == ' ' || next.is_numeric());
    let after_not = value.strip_prefix("not").filter(ends_word);
    match value.strip_prefix('!').or(after_not) {
        Some(rest) => (rest.trim_start(), true),
        None if value == "not" => ("", true),
        None => (value, false),
    }
}

/// Empty for an option that takes no value.
fn text(value: &Value) -> String {
    match value {
        Value::None | Value::Bool(true) => String::new(),
        _ => listed(value),
    }
}

impl Rule {
    pub fn shown(&self) -> String {
        self.shown.join(" ")
    }

    /// A value may be several words, as that of `--tcp-flags` is.
    fn add(&mut self, option: &str, value: &str) -> Result<()> {
        let shown = format!("{option} {value}").trim_end().to_owned();
        self.words.extend(split_words(&shown)?);
        self.shown.push(shown);
        Ok(())
    }

    fn add_signed(&mut self, option: &str, value: &Value) -> Result<()> {
        match sign(&text(value)) {
            (value, true) => self.add(&format!("! {option}"), value),
            (value, false) => self.add(option, value),
        }
    }

    /// Free text stays one word, whatever it holds.
    fn add_quoted(&mut self, option: &str, value: String) {
        self.shown.push(format!("{option} \"{value}\""));
        let bare = value.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        self.words
            .extend([option, bare.unwrap_or(&value)].map(str::to_owned));
    }

    fn load(&mut self, extension: &str) -> Result<()> {
        match self.shown.contains(&format!("-m {extension}")) {
            true => Ok(()),
            false => self.add("-m", extension),
        }
    }

    pub fn of(arguments: &Dict) -> Result<Self> {
        let (mut rule, left) = (Self::default(), arguments.shallow_copy());
        left.extend(left.remove("target").map(|target| ("jump", target)));
        // There `proto` is an option of the extension.
        let is_policy = left.get_str("match").as_deref() == Some("policy");
        if !is_policy {
            left.extend(left.remove("proto").map(|protocol| ("protocol", protocol)));
        }
        let take = |rule: &mut Self, key: &str, option: &str| match left.remove(key) {
            Some(value) => rule.add_signed(option, &value),
            None => Ok(()),
        };
        for (key, option) in [("if", "-i"), ("of", "-o"), ("protocol", "-p")] {
            take(&mut rule, key, option)?;
        }
        for extension in Words::from_value(left.remove("match").into())?.iter() {
            rule.add("-m", extension)?;
            if matches!(extension.as_str(), "pknock" | "quota2" | "recent") {
                take(&mut rule, "name_", "--name")?;
            }
        }
        take(&mut rule, "proto", "--proto")?;
        for set in Vec::<Value>::from_value(left.remove("match-set").into())? {
            rule.add("-m", "set")?;
            rule.add_signed("--match-set", &set)?;
        }
        if left.contains_key("connstate") {
            rule.load("state")?;
        }
        for (key, option) in [
            ("connstate", "--state"),
            ("dport", "--dport"),
            ("sport", "--sport"),
        ] {
            take(&mut rule, key, option)?;
        }
        for key in ["dports", "sports"] {
            let Some(ports) = left.remove(key) else {
                continue;
            };
            let ports = Vec::<String>::from_value(ports)?;
            let (ports, signs): (Vec<_>, Vec<_>) = ports.iter().map(|port| sign(port)).unzip();
            let negation = if signs.contains(&true) { "! " } else { "" };
            rule.load("multiport")?;
            rule.add(&format!("{negation}--{key}"), &ports.join(","))?;
        }
        if let Some(comment) = left.remove("comment") {
            rule.load("comment")?;
            rule.add_quoted("--comment", comment.to_string());
        }
        if left.get("set").is_some_and(|set| set.is_truthy()) {
            take(&mut rule, "set", "--match-set")?;
        }
        let of_target = TARGET_OPTIONS
            .split(' ')
            .filter_map(|key| Some((key, left.remove(key)?)));
        let of_target = Vec::from_iter(of_target);
        for (key, value) in &left {
            let key = key.to_string();
            rule.add_signed(
                &format!("{}{key}", if key.len() == 1 { "-" } else { "--" }),
                &value,
            )?;
        }
        for (key, value) in of_target {
            match (format!("--{key}"), text(&value)) {
                (option, value) if value.contains([' ', '\t', '\n', '\'']) => {
                    rule.add_quoted(&option, value)
                }
                (option, value) => rule.add(&option, &value)?,
            }
        }
        Ok(rule)
    }
}
