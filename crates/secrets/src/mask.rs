//! Takes secrets out of texts and of results, and leaves their shape alone.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rsalt_result::StateKey;
use rsalt_value::{Dict, MAX_DEPTH, Value};

use super::forms::{Reach, reach_of};
use super::set::Searched;
use super::{Found, MASK, Secrets, diff};

/// What we put in a result ourselves, and what programs compute with.
const OWN_FIELDS: [&str; 5] = ["__run_num__", "__sls__", "start_time", "pid", "retcode"];
/// Where `changes` tell of one value that replaced another.
const REPLACED: [(&str, &str); 2] = [("old", "new"), ("before", "after")];
/// Base64 is wrapped at 60, 64 or 76 characters.
const WRAPPED_LINE: usize = 60;
const LONGEST_HOST_ID: usize = 255;

/// The secrets that one reader must not see.
pub struct Mask<'a> {
    pub(super) sets: Vec<Searched<'a>>,
    masks_short_values: bool,
    host_ids: Option<&'a HashSet<String>>,
}

impl<'a> Mask<'a> {
    pub fn new(sets: impl IntoIterator<Item = &'a Secrets>) -> Self {
        let sets = sets.into_iter().filter(|set| !set.is_empty());
        Self {
            sets: sets.map(|set| Searched { set, found: None }).collect(),
            masks_short_values: false,
            host_ids: None,
        }
    }

    /// In the answer of `pillar.get` and its kin, a value that is a secret is masked however short.
    #[must_use]
    pub fn for_answer_of(self, function: &str) -> Self {
        Self {
            masks_short_values: super::answers_with_secrets(function),
            ..self
        }
    }

    /// The secret `prod` leaves the host `prod-web1` alone.
    #[must_use]
    pub fn sparing(self, host_ids: &'a HashSet<String>) -> Self {
        Self {
            host_ids: Some(host_ids),
            ..self
        }
    }

    /// Notes there each secret that it comes upon.
    #[must_use]
    pub fn noting(mut self, found: Option<&'a Found>) -> Self {
        self.sets.iter_mut().for_each(|set| set.found = found);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.sets.is_empty()
    }

    pub fn text(&self, text: &str) -> String {
        self.changed_text(text, false)
            .unwrap_or_else(|| text.to_owned())
    }

    /// A copy, which shares with `value` the parts that hold no secret.
    pub fn value(&self, value: &Value) -> Value {
        match self.is_empty() {
            true => value.clone(),
            false => self.changed(value, 0).unwrap_or_else(|| value.clone()),
        }
    }

    /// The parts of `text` that are secret.
    pub fn secrets_in<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> + use<'t> {
        let places = self.places(text.as_bytes(), false).into_iter();
        places.map(move |place| &text[whole_letters(text, place)])
    }

    /// Each `changed…` gives `None` if there is nothing to mask.
    fn changed(&self, value: &Value, depth: usize) -> Option<Value> {
        match value {
            _ if depth > MAX_DEPTH => Some(MASK.into()),
            Value::Dict(dict) => self.changed_dict(dict, depth).map(Value::from),
            Value::List(_) | Value::Tuple(_) => {
                let (mut items, mut is_changed) = (value.to_vec()?, false);
                for item in &mut items {
                    if let Some(masked) = self.changed(item, depth + 1) {
                        (*item, is_changed) = (masked, true);
                    }
                }
                is_changed.then(|| items.into())
            }
            _ if self.masks_short_values && self.has(value) => Some(MASK.into()),
            Value::Int(number) => {
                (number.unsigned_abs() >= 1000 && self.has(value)).then(|| MASK.into())
            }
            Value::Bytes(bytes) => starred(bytes, self.places(bytes, false)).map(Value::bytes),
            _ => self.changed_text(value.as_str()?, false).map(Value::from),
        }
    }

    fn changed_dict(&self, dict: &Dict, depth: usize) -> Option<Dict> {
        let mut entries = dict.entries();
        let (mut masked_fields, mut masked_keys) = (Vec::new(), Vec::new());
        for (place, (key, value)) in entries.iter_mut().enumerate() {
            let masked = match (key.as_str(), value.as_str()) {
                (Some(field), _) if OWN_FIELDS.contains(&field) && value.identity().is_none() => {
                    None
                }
                (Some("new" | "after"), Some(text))
                    if self.sets.iter().any(|set| set.has_short(text.as_bytes())) =>
                {
                    Some(Value::from(MASK))
                }
                (Some("diff"), Some(text)) => self.changed_text(text, true).map(Value::from),
                _ => self.changed(value, depth + 1),
            };
            if let Some(masked) = masked {
                *value = masked;
                masked_fields.push(key.clone());
            }
            if let Some(masked) = key.as_str().and_then(|key| self.changed_key(key)) {
                masked_keys.push((place, masked));
            }
        }
        if masked_fields.is_empty() && masked_keys.is_empty() {
            return None;
        }
        let mut uses = HashMap::<String, usize>::new();
        for (place, masked) in masked_keys {
            let count = uses.entry(masked.clone()).or_default();
            entries[place].0 = loop {
                *count += 1;
                let key = numbered(&masked, *count);
                if !dict.contains_key(&key) {
                    break key.into();
                }
            };
        }
        let masked = Dict::from_iter(entries);
        for (old, new) in REPLACED {
            let is_text = |name| dict.get_str(name).is_some_and(|text| !text.is_empty());
            let is_rotated = masked_fields.iter().any(|key| key.as_str() == Some(new))
                && !masked_fields.iter().any(|key| key.as_str() == Some(old));
            if is_rotated && is_text(old) && is_text(new) {
                masked.insert(old, MASK);
            }
        }
        Some(masked)
    }

    /// A field's name stays, and so do the module and the function in a state's key.
    fn changed_key(&self, key: &str) -> Option<String> {
        let is_field = key.len() <= 20 && key.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        let is_field = is_field
            && !(reach_of(key) == Reach::Anywhere && !key.contains('_') && self.has(&key.into()));
        match StateKey::around_names(key) {
            Some([before, names, after]) => {
                Some([before, &self.changed_text(names, false)?, after].concat())
            }
            None if is_field => None,
            None => self.changed_text(key, false),
        }
    }

    fn changed_text(&self, text: &str, is_diff: bool) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        let is_diff = is_diff || diff::is_in(text);
        let mut places = self.places(text.as_bytes(), is_diff);
        if is_diff {
            // A short secret is not masked, but the one that it replaces is.
            let mut with_short = places.clone();
            for set in &self.sets {
                set.find_short(text.as_bytes(), &mut with_short);
            }
            let has_short = with_short.len() > places.len();
            places.extend(diff::former_secrets(text, &places));
            if has_short {
                places.extend(diff::former_secrets(text, &merged(with_short)));
            }
        }
        let places = places.into_iter().map(|place| whole_letters(text, place));
        let places = merged(places.collect());
        let masked = starred(text.as_bytes(), places)?;
        Some(String::from_utf8_lossy(&masked).into_owned())
    }

    pub(super) fn has(&self, value: &Value) -> bool {
        self.sets.iter().any(|set| set.has(value))
    }

    /// In order, and apart.
    pub(super) fn places(&self, text: &[u8], is_diff: bool) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        if self.is_empty() {
            return places;
        }
        for set in &self.sets {
            set.find(text, &mut places);
        }
        places.retain(|place| !self.is_in_host_id(text, place));
        places.extend(self.folded(text));
        for lines in wrapped_base64(text, is_diff) {
            let (mut joined, mut ends, mut found) = (Vec::new(), Vec::new(), Vec::new());
            for line in &lines {
                joined.extend_from_slice(&text[line.clone()]);
                ends.push(joined.len());
            }
            for set in &self.sets {
                set.find(&joined, &mut found);
            }
            for place in found {
                let first = ends.partition_point(|end| *end <= place.start);
                let last = ends.partition_point(|end| *end < place.end);
                places.extend_from_slice(&lines[first..=last]);
            }
        }
        merged(places)
    }

    /// The parts of each secret that goes on over a line's end.
    fn folded(&self, text: &[u8]) -> Vec<Range<usize>> {
        if !text.contains(&b'\n') {
            return Vec::new();
        }
        let is_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let (mut joined, mut found) = (text.to_vec(), Vec::new());
        joined.retain(|byte| !is_end(byte));
        for set in &self.sets {
            set.find(&joined, &mut found);
        }
        let (mut parts, mut in_text, mut in_joined) = (Vec::new(), 0, 0);
        let mut found = merged(found).into_iter().peekable();
        for line in text.split(is_end) {
            let (start, end) = (in_joined, in_joined + line.len());
            while let Some(place) = found.peek().filter(|place| place.start < end) {
                if place.start < start || place.end > end {
                    let part = place.start.max(start)..place.end.min(end);
                    parts.push(part.start - start + in_text..part.end - start + in_text);
                }
                if place.end > end {
                    break;
                }
                found.next();
            }
            (in_text, in_joined) = (in_text + line.len() + 1, end);
        }
        parts.retain(|part| !self.is_in_host_id(text, part));
        parts
    }

    pub(super) fn is_in_host_id(&self, text: &[u8], place: &Range<usize>) -> bool {
        let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
        self.host_ids.is_some_and(|ids| {
            let before = text[..place.start].iter().rev().take(LONGEST_HOST_ID);
            let after = text[place.end..].iter().take(LONGEST_HOST_ID);
            let start = place.start - before.take_while(is_in_word).count();
            let end = place.end + after.take_while(is_in_word).count();
            str::from_utf8(&text[start..end])
                .is_ok_and(|word| ids.contains(word.trim_end_matches('.')))
        })
    }
}

/// The lines of each block of base64, without their indentation and a diff's signs.
fn wrapped_base64(text: &[u8], is_diff: bool) -> Vec<Vec<Range<usize>>> {
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let (mut blocks, mut block) = (Vec::new(), Vec::<Range<usize>>::new());
    let (mut next, mut width) = (0, 0);
    for line in text.split(|byte| *byte == b'\n') {
        let end = next + line.trim_ascii_end().len();
        next += line.len() + 1;
        let line = line.trim_ascii_end();
        let run = line.iter().rev().take_while(is_base64).count();
        let run = run - usize::from(is_diff && run == line.len() && line.starts_with(b"+"));
        if run >= WRAPPED_LINE || (run > 0 && width >= WRAPPED_LINE) {
            block.push(end - run..end);
        }
        if run < WRAPPED_LINE {
            blocks.extend(Some(std::mem::take(&mut block)).filter(|lines| lines.len() > 1));
        }
        width = run;
    }
    blocks.extend(Some(block).filter(|lines| lines.len() > 1));
    blocks
}

fn whole_letters(text: &str, place: Range<usize>) -> Range<usize> {
    text.floor_char_boundary(place.start)..text.ceil_char_boundary(place.end)
}

pub(super) fn merged(mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
    places.retain(|place| !place.is_empty());
    places.sort_by_key(|place| place.start);
    places.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    places
}

fn starred(text: &[u8], places: Vec<Range<usize>>) -> Option<Vec<u8>> {
    places.first()?;
    let (mut masked, mut copied) = (Vec::with_capacity(text.len()), 0);
    for place in places {
        masked.extend_from_slice(&text[copied..place.start]);
        masked.extend_from_slice(MASK.as_bytes());
        copied = place.end;
    }
    masked.extend_from_slice(&text[copied..]);
    Some(masked)
}

/// Tells apart keys that differed only in their secrets.
fn numbered(key: &str, count: usize) -> String {
    match count {
        1 => key.to_owned(),
        _ => key.replacen(MASK, &format!("{MASK}({count})"), 1),
    }
}
