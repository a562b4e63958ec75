//! Finds the chunks that a requisite names, at a cost that does not grow with the rest of the tree.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::lower::Draft;
use crate::files::is_pattern;

/// With no more patterns than this, it is quicker to try each on every name.
const FEW_PATTERNS: usize = 8;

/// Chunks by the kind of a reference (a module, `id` or `sls`) and then by name.
#[derive(Default)]
pub(super) struct NameIndex(HashMap<String, Names>);

#[derive(Default)]
struct Names {
    chunks: IndexMap<String, Vec<usize>>,
    patterns: HashMap<String, Vec<usize>>,
    /// For each three bytes, the places in `chunks` of the names that hold them.
    trigrams: Option<HashMap<[u8; 3], Vec<usize>>>,
}

impl NameIndex {
    pub fn new(drafts: &[Draft]) -> Self {
        let mut index = Self::default();
        for (position, draft) in drafts.iter().enumerate() {
            let chunk = &draft.chunk;
            let own_name = chunk.name.as_str().filter(|name| *name != chunk.id);
            for name in own_name.into_iter().chain([chunk.id.as_str()]) {
                index.insert(&chunk.state, name, position);
                index.insert("id", name, position);
            }
            let includers = &draft.declaration.origin.included_from;
            for sls in [&chunk.sls].into_iter().chain(includers) {
                index.insert("sls", sls, position);
            }
        }
        index
    }

    fn insert(&mut self, kind: &str, name: &str, position: usize) {
        let names = self.0.entry(kind.to_owned()).or_default();
        push_once(names.chunks.entry(name.to_owned()).or_default(), position);
    }

    pub fn names(&self, kind: &str) -> impl Iterator<Item = &String> {
        self.0.get(kind).into_iter().flat_map(|it| it.chunks.keys())
    }

    pub fn exact(&self, kind: &str, name: &str) -> &[usize] {
        let chunks = self.0.get(kind).and_then(|names| names.chunks.get(name));
        chunks.map_or(&[], Vec::as_slice)
    }

    pub fn find(&mut self, kind: &str, name: &str) -> &[usize] {
        if !is_pattern(name) {
            return self.exact(kind, name);
        }
        let Some(names) = self.0.get_mut(kind) else {
            return &[];
        };
        if !names.patterns.contains_key(name) {
            let found = names.matching(name);
            names.patterns.insert(name.to_owned(), found);
        }
        &names.patterns[name]
    }
}

impl Names {
    fn matching(&mut self, glob: &str) -> Vec<usize> {
        let mut places = self.candidates(glob);
        let name = |place: usize| self.chunks.get_index(place).map_or("", |(name, _)| name);
        places.retain(|place| rsalt_pattern::glob(glob, name(*place)));
        // A name such as `/etc/a[1]` does not match itself as a pattern.
        places.extend(self.chunks.get_index_of(glob));
        places.sort_unstable();
        places.dedup();
        let chunks = places.into_iter().flat_map(|place| &self.chunks[place]);
        chunks.copied().collect()
    }

    /// The names that hold the rarest piece of the pattern's plain text.
    fn candidates(&mut self, glob: &str) -> Vec<usize> {
        if self.patterns.len() < FEW_PATTERNS {
            return (0..self.chunks.len()).collect();
        }
        let index = self.trigrams.get_or_insert_with(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (place, name) in self.chunks.keys().enumerate() {
                for piece in trigrams(&format!("\0{name}\0")) {
                    push_once(index.entry(piece).or_default(), place);
                }
            }
            index
        });
        let whole = format!("\0{glob}\0");
        let plain = match (whole.find('['), whole.rfind(']')) {
            (Some(open), Some(close)) if open < close => [&whole[..open], &whole[close + 1..]],
            _ => [whole.as_str(), ""],
        };
        let runs = plain.into_iter().flat_map(|part| part.split(['*', '?']));
        let holders = |piece| index.get(&piece).map_or(&[][..], Vec::as_slice);
        let rarest = runs
            .flat_map(trigrams)
            .map(holders)
            .min_by_key(|it| it.len());
        rarest.map_or_else(|| (0..self.chunks.len()).collect(), <[usize]>::to_vec)
    }
}

fn trigrams(text: &str) -> impl Iterator<Item = [u8; 3]> {
    text.as_bytes().windows(3).map(|it| [it[0], it[1], it[2]])
}

fn push_once(list: &mut Vec<usize>, item: usize) {
    if list.last() != Some(&item) {
        list.push(item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_what_trying_every_name_would() {
        let names = Vec::from_iter((0..300).map(|n| format!("/srv/é{}/[{}].conf", n % 40, n / 7)));
        let mut index = NameIndex::default();
        for (position, name) in names.iter().enumerate() {
            index.insert("file", name, position);
        }
        let shapes = [
            "/srv/éN/*",
            "*N].conf",
            "*éN*",
            "/srv/?N/[[]1*",
            "*[N]*",
            "/srv/é1/[N].conf",
            "*N",
        ];
        for (number, shape) in (0..45).flat_map(|n| shapes.map(|shape| (n, shape))) {
            let glob = shape.replace('N', &number.to_string());
            let fits = |at: &usize| names[*at] == glob || rsalt_pattern::glob(&glob, &names[*at]);
            let mut found = index.find("file", &glob).to_vec();
            found.sort_unstable();
            assert_eq!(
                found,
                Vec::from_iter((0..names.len()).filter(fits)),
                "{glob}"
            );
        }
    }
}
