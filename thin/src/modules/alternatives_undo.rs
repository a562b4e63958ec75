//! Takes back a change to one name of `update-alternatives`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::alternatives::{LinkGroup, run_tool};
use crate::host::resource::Restorable;
use crate::prelude::*;

#[derive(Serialize, Deserialize)]
pub struct Alternatives(pub(super) String);

/// The arguments of `--install` for each choice. The third is its path.
fn choices<'a>(name: &'a str, group: &'a LinkGroup) -> Vec<Vec<&'a str>> {
    let (head, rest) = group.record.split_once("\n\n").unwrap_or_default();
    let (head, rest) = (Vec::from_iter(head.lines()), Vec::from_iter(rest.lines()));
    let [_mode, link, followers @ ..] = &head[..] else {
        return Vec::new();
    };
    let arguments = |choice: &[&'a str]| {
        // Red Hat may put `@family@` before the priority.
        let priority = choice[1].rsplit('@').next().unwrap_or_default();
        let mut args = vec![*link, name, choice[0], priority];
        for (follower, path) in followers.chunks_exact(2).zip(&choice[2..]) {
            if !path.is_empty() {
                args.extend(["--slave", follower[1], follower[0], *path]);
            }
        }
        args
    };
    let all = rest.chunks_exact(2 + followers.len() / 2);
    all.map(arguments).collect()
}

impl fmt::Display for Alternatives {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the alternatives for {}", self.0)
    }
}

impl Restorable for Alternatives {
    const KIND: &'static str = "alternatives";
    type State = LinkGroup;

    fn read(&self, _: &Host) -> Result<LinkGroup> {
        Ok(LinkGroup::read(&self.0))
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &LinkGroup,
        after: Option<&LinkGroup>,
    ) -> Result<Vec<String>> {
        let (name, now) = (self.0.as_str(), self.read(changer)?);
        let (old, new) = (choices(name, before), choices(name, after.unwrap_or(&now)));
        for choice in old.iter().filter(|it| !new.contains(it)) {
            run_tool(changer, &[&["--install"], &choice[..]].concat())?;
        }
        for path in new.iter().map(|choice| choice[2]) {
            if now.offers(path) && !before.offers(path) {
                run_tool(changer, &["--remove", name, path])?;
            }
        }
        if before.is_automatic() {
            run_tool(changer, &["--auto", name])?;
        } else if let Some(path) = before.current.as_ref().filter(|it| before.offers(it)) {
            run_tool(changer, &["--set", name, path])?;
        }
        Ok(Vec::new())
    }
}
