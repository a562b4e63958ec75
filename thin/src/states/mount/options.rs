//! Whether a mount has the options that are wanted. The kernel shows some in other words, and
//! some not at all.

use crate::host::accounts;
use crate::modules::mount::{Mount, fstab::FstabEntry};
use crate::prelude::*;

/// Options that are for the `mount` command or a helper, by the part before any `=`.
const UNSEEN: &str = "_netdev actimeo auto backup-volfile-servers bg bind comment credentials \
    defaults delay_connect direct-io-mode group intr loop noauto nobootwait nofail nointr nonempty \
    nouser owner pass password port rbind reconnect retry secret secretfile soft transform_symlinks \
    user users";
/// Defaults, which show as the lack of their opposite.
const OPPOSITES: [(&str, &str); 6] = [
    ("exec", "noexec"),
    ("suid", "nosuid"),
    ("dev", "nodev"),
    ("atime", "noatime"),
    ("diratime", "nodiratime"),
    ("async", "sync"),
];

#[derive(Arguments)]
pub struct IgnoredOptions {
    /// More options that the kernel does not show.
    extra_mount_invisible_options: Words,
    /// The same, for options with a value.
    extra_mount_invisible_keys: Words,
    /// The same, by file system type.
    extra_mount_ignore_fs_keys: Dict,
    /// Options, and how the kernel shows them.
    extra_mount_translate_options: Dict,
    /// More options that the kernel does not show.
    hidden_opts: Words,
}

fn bytes(size: &str) -> Option<u64> {
    let size = size.to_lowercase();
    let (digits, unit) = size.split_at(
        size.find(|letter: char| !letter.is_ascii_digit())
            .unwrap_or(size.len()),
    );
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|known| *known == unit)?;
    digits
        .parse::<u64>()
        .ok()?
        .checked_mul(1 << (10 * power))?
        .checked_next_multiple_of(4096)
}

/// An option in one spelling. `None` if it cannot be compared.
fn normalized(host: &Host, option: &str) -> Result<Option<String>> {
    let Some((key, value)) = option.split_once('=') else {
        let is_protocol = ["tcp", "udp"].contains(&option);
        return Ok(Some(if is_protocol {
            format!("proto={option}")
        } else {
            option.to_owned()
        }));
    };
    let is_name = value.parse::<u32>().is_err();
    let value = match key {
        "size" => bytes(value).map(|size| size.to_string()),
        "uid" if is_name => accounts::user(host, value)?.map(|user| user.uid.to_string()),
        "gid" if is_name => accounts::group(host, value)?.map(|group| group.gid.to_string()),
        "mode" => Some(value.trim_start_matches('0').to_owned()),
        _ => Some(value.to_owned()),
    };
    Ok(value.map(|value| format!("{key}={value}")))
}

impl IgnoredOptions {
    fn is_unseen(&self, option: &str, fstype: &str) -> Result<bool> {
        let key = option.split('=').next().unwrap_or_default();
        let for_type = Words::from_value(
            self.extra_mount_ignore_fs_keys
                .get(fstype)
                .unwrap_or(Value::None),
        )?;
        let extra = [
            &self.extra_mount_invisible_options,
            &self.extra_mount_invisible_keys,
            &self.hidden_opts,
            &for_type,
        ];
        Ok(key.to_lowercase().starts_with("x-")
            || (fstype, key) == ("ramfs", "size")
            || UNSEEN.split(' ').any(|unseen| unseen == key)
            || extra
                .iter()
                .any(|words| words.iter().any(|word| word == key || word == option)))
    }

    /// The wanted options that the mount lacks, and the `earlier` ones that it should have lost.
    pub fn differing(
        &self,
        host: &Host,
        wanted: &FstabEntry,
        earlier: &[String],
        active: &Mount,
    ) -> Result<Vec<String>> {
        let mut shown = Vec::new();
        // The file system's own `rw` says nothing about this mount of it.
        for option in active
            .opts
            .iter()
            .chain(active.superopts.iter().filter(|option| *option != "rw"))
        {
            shown.extend(normalized(host, option)?);
        }
        let has = |option: &str| shown.iter().any(|own| own == option);
        let has_key = |key: &str| shown.iter().any(|own| own.split('=').next() == Some(key));
        let mut differing = Vec::new();
        for option in &wanted.opts {
            let translated = self
                .extra_mount_translate_options
                .get(option)
                .map_or(option.clone(), |shown| shown.to_string());
            let holds = match normalized(host, &translated)?.as_deref() {
                None => true,
                // tmpfs leaves out its defaults.
                Some(default @ ("mode=1777" | "uid=0" | "gid=0")) => {
                    has(default) || !default.split('=').next().is_some_and(has_key)
                }
                Some(option) => match OPPOSITES.iter().find(|(default, _)| *default == option) {
                    Some((_, opposite)) => !has(opposite),
                    None => has(option),
                },
            };
            if !holds && !self.is_unseen(option, &wanted.fstype)? {
                differing.push(option.clone());
            }
        }
        let is_dropped = |option: &&String| {
            !wanted.opts.contains(option) && !["rw", "relatime"].contains(&option.as_str())
        };
        differing.extend(
            earlier
                .iter()
                .filter(is_dropped)
                .filter(|option| active.opts.contains(option))
                .cloned(),
        );
        differing.sort();
        Ok(differing)
    }
}
