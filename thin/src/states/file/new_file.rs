//! Shows a plan's reviewer a new file, of which Salt's dry run gives only the name.

use std::io::{self, Read};

use rsalt_secrets::{holds_private_key, without_spelt_secret};
use rsalt_wire::NewFile;

use crate::host::fs::text::is_binary;
use crate::modules::file::ownership::Owner;
use crate::prelude::*;

const LARGEST_FILE: usize = 1 << 20;
const MOST_LINES: usize = 200;
const MOST_BYTES: usize = 16 << 10;

pub fn describe(
    host: &Host,
    content: &mut dyn Read,
    owner: &Owner,
    show_changes: bool,
) -> io::Result<NewFile> {
    let mut bytes = Vec::new();
    (content.take(LARGEST_FILE as u64 + 1)).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let is_closed_to = |bits: u32| owner.perms.mode.is_some_and(|it| it.bits() & bits == 0);
    let mut file = NewFile::default();
    if !show_changes {
        file.facts.push("hidden by show_changes".to_owned());
    } else if bytes.len() > LARGEST_FILE {
        file.facts.push("over 1 MB".to_owned());
    } else if bytes.is_empty() {
        file.facts.push("empty".to_owned());
    } else if is_binary(&bytes) {
        file.facts.push(format!("binary, {} bytes", bytes.len()));
    } else if holds_private_key(&text) {
        file.facts
            .push("hidden, as it holds a private key".to_owned());
    } else if is_closed_to(0o044) || (is_closed_to(0o004) && host.state_has("contents_pillar")) {
        file.facts
            .push("hidden, as its mode keeps it private".to_owned());
    } else {
        // Whole, since a secret that is cut would no longer be found.
        let text = host.link().masked_text(&text);
        let mut size = 0;
        let shown = text
            .split_terminator('\n')
            .take(MOST_LINES)
            .take_while(|line| {
                size += line.len();
                size <= MOST_BYTES
            });
        file.lines = shown.map(without_spelt_secret).collect();
        file.lines_left_out = text.split_terminator('\n').count() - file.lines.len();
    }
    let (facts, given) = (&mut file.facts, &owner.given);
    facts.extend(owner.perms.mode.map(|it| format!("mode {it}")));
    facts.extend(given.user.iter().map(|it| format!("user {it}")));
    facts.extend(given.group.iter().map(|it| format!("group {it}")));
    Ok(file)
}
