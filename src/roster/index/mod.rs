//! Where each host stands in a large flat roster, so that a repeat parses only those that it wants.
//!
//! An index holds byte offsets alone, and goes by the digest of the roster's text. A template has
//! none, since it may read anything. What an excerpt cannot answer, the whole roster does.

mod stored;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use rsalt_diagnostic::Location;
use rsalt_sls::{Context, Document, SOPS_VALUE};
use rsalt_yaml::Node;

use self::stored::IndexFile;
use super::Wanted;
use super::entry::Origin;
use crate::config::file;

/// A smaller roster is parsed in a few milliseconds.
const LEAST_BYTES: usize = 128 << 10;

/// One host's text, which lasts until the next host's key.
#[derive(Clone, Copy)]
struct Piece {
    start: u32,
    /// `None` for a host that every excerpt needs.
    id_length: Option<u32>,
}

impl Piece {
    fn id(self, text: &str) -> Option<&str> {
        let rest = text.get(self.start as usize..)?;
        let rest = rest.strip_prefix(['"', '\'']).unwrap_or(rest);
        rest.get(..self.id_length? as usize)
    }
}

pub(super) struct Index {
    file: IndexFile,
    pieces: Option<Vec<Piece>>,
}

impl Index {
    /// `None` if such a roster has no index.
    pub fn of(text: &str, context: &Context, cachedir: &Path) -> Option<Self> {
        (text.len() >= LEAST_BYTES && has_usual_syntax(context)).then(|| {
            let file = IndexFile::of(text, cachedir);
            let pieces = file.load();
            Self { file, pieces }
        })
    }

    /// A roster with the wanted hosts, and perhaps others. `None` if the whole must be parsed.
    pub fn excerpt(
        &self,
        path: &Path,
        text: &Rc<String>,
        context: &Context,
        wanted: Wanted,
    ) -> Option<(Node, Rc<Origin>)> {
        let pieces = self.pieces.as_ref()?;
        let is_needed = |at: &usize| pieces[*at].id(text).is_none_or(wanted);
        let needed = Vec::from_iter((0..pieces.len()).filter(is_needed));
        if needed.len() > pieces.len() / 2 {
            return None;
        }
        let mut part = text.get(..pieces.first()?.start as usize)?.to_owned();
        let mut starts = Vec::new();
        for at in needed {
            let start = pieces[at].start as usize;
            let end = (pieces.get(at + 1)).map_or(text.len(), |next| next.start as usize);
            starts.push((part.len(), start));
            part.push_str(text.get(start..end)?);
        }
        let document = file::render(path, &part, context).ok()?;
        let root = document.node.clone();
        let keys = root.as_mapping()?.iter().map(|it| it.0.position.offset);
        if !keys.eq(starts.iter().map(|it| it.0)) {
            return None;
        }
        let excerpt = Excerpt {
            name: path.to_string_lossy().into_owned(),
            whole: Rc::clone(text),
            document,
            starts,
        };
        Some((root, Rc::new(Origin::Excerpt(excerpt.into()))))
    }

    /// For a roster whose text has been parsed and checked as a whole.
    pub fn keep(&self, text: &str, hosts: &[(Node, Node)]) {
        if self.pieces.is_none()
            && is_plain_yaml(text)
            && let Some(pieces) = pieces_of(text, hosts)
            && let Err(error) = self.file.save(&pieces)
        {
            log::debug!("The roster's index was not kept: {error}");
        }
    }
}

/// Some hosts of a roster, parsed without the rest.
pub(super) struct Excerpt {
    name: String,
    whole: Rc<String>,
    document: Document,
    /// Where each host starts, in the excerpt and in the whole.
    starts: Vec<(usize, usize)>,
}

impl Excerpt {
    /// Where a node stands in the whole roster.
    pub fn location(&self, node: &Node) -> Location {
        let offset = node.position.offset;
        let begun = self.starts.partition_point(|it| it.0 <= offset);
        let (here, there) = self.starts[..begun].last().copied().unwrap_or_default();
        let length = self.document.length_of(node);
        Location::new(&self.name, &self.whole, offset - here + there, length)
    }
}

/// Other settings could make a template of any text.
fn has_usual_syntax(context: &Context) -> bool {
    let renderer = context.opts.get_str("renderer");
    let is_unset = |name| context.opts.get(name).is_none_or(|it| !it.is_truthy());
    renderer.is_none_or(|it| ["jinja|yaml", "yaml_jinja", "yaml"].contains(&it.as_str()))
        && is_unset("jinja_env")
}

fn is_plain_yaml(text: &str) -> bool {
    let marks = ["{{", "{%", "{#", "#jinja2:", SOPS_VALUE];
    !text.starts_with("#!") && !marks.iter().any(|mark| text.contains(mark))
}

/// `None` if the text does not part at the hosts' keys, as when a merge key brings them in.
fn pieces_of(text: &str, hosts: &[(Node, Node)]) -> Option<Vec<Piece>> {
    if text.get(..hosts.first()?.0.position.offset)?.contains("<<") {
        return None;
    }
    let aliases = HashSet::<_>::from_iter(names_after('*', text));
    let piece = |(at, (key, _)): (usize, &(Node, Node))| {
        let (start, next) = (key.position.offset, hosts.get(at + 1));
        let own = text.get(start..next.map_or(text.len(), |it| it.0.position.offset))?;
        let id = key.text()?;
        let mut piece = Piece {
            start: start.try_into().ok()?,
            id_length: id.len().try_into().ok(),
        };
        let has_anchor = names_after('&', own).any(|name| aliases.contains(name));
        // The last one closes what the text before the first has opened.
        if has_anchor || next.is_none() || piece.id(text) != Some(id) {
            piece.id_length = None;
        }
        Some(piece)
    };
    hosts.iter().enumerate().map(piece).collect()
}

/// All that looks like the name of an anchor or an alias. One too many only costs time.
fn names_after(sign: char, text: &str) -> impl Iterator<Item = &str> {
    let ends_name = |it: char| !it.is_ascii_alphanumeric() && it != '-' && it != '_';
    let names = text.split(sign).skip(1);
    (names.filter_map(move |rest| rest.split(ends_name).next())).filter(|name| !name.is_empty())
}
