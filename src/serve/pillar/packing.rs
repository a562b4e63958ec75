//! Encodes a pillar and finds its secrets. For the entries that it has from a large shared file,
//! both are done once.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rsalt_secrets::{Findings, Mask, PillarRules, Secrets, Standing, Texts};
use rsalt_sls::pillar::sharing::SharedFile;
use rsalt_value::{Dict, Value};
use rsalt_wire::{Encoded, FrameError, Offset};

/// The weight from which a file's entries are worth looking up.
const LARGE_BYTES: usize = 32 << 10;
/// Deeper mappings are taken as a whole.
const MAX_DEPTH: usize = 6;
/// What a set of secrets weighs, and each secret in it with all its forms.
const SET_BYTES: usize = 128 << 10;
const SECRET_BYTES: usize = 4 << 10;

/// A shared file, with what has been worked out about it.
pub struct KeptFile {
    pub file: SharedFile,
    pub decrypted: Vec<Unreported>,
    plain: Secrets,
    number: u64,
    /// The numbers of the files that have nothing of `plain` in them.
    absent_from: Mutex<Vec<u64>>,
    texts: OnceLock<Texts>,
    index: OnceLock<Option<Index>>,
}

/// A secret that the job needs to hear of only once, and only if a host gets it.
#[derive(Clone)]
pub struct Unreported {
    pub value: Value,
    is_reported: Arc<AtomicBool>,
}

/// A file, packed as if it were a whole pillar.
struct Index {
    encoded: Encoded,
    secrets: Vec<Unreported>,
    unmasked: Vec<Value>,
    entries: HashMap<(Identity, Identity), Entry>,
}

/// Where one key and its value are in an [`Index`].
struct Entry {
    standing: Arc<Standing>,
    encoded: Range<Offset>,
    secrets: Range<usize>,
    unmasked: Range<usize>,
}

/// The file keeps its values alive and unchanged, so an address stands for one of them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    Address(usize),
    Int(i64),
    Float(u64),
    Bool(bool),
    None,
}

#[derive(Default)]
pub struct Packed {
    pub encoded: Encoded,
    /// All that are in the pillar.
    pub secrets: Vec<Value>,
    /// Those of them that the job may not know yet.
    pub unreported: Vec<Unreported>,
    pub unmasked: Vec<Value>,
}

impl Identity {
    fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::None => Self::None,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Int(_) => Self::Int(value.as_i64()?),
            Value::Float(number) => Self::Float(number.to_bits()),
            Value::Str(text) => Self::Address(Arc::as_ptr(text).addr()),
            _ => Self::Address(value.identity()?),
        })
    }
}

impl Unreported {
    pub fn new(value: Value) -> Self {
        Self {
            value,
            is_reported: Arc::default(),
        }
    }

    pub fn is_reported(&self) -> bool {
        self.is_reported.load(Ordering::Acquire)
    }

    /// Only once the job has it.
    pub fn set_reported(&self) {
        self.is_reported.store(true, Ordering::Release);
    }
}

impl KeptFile {
    pub fn new(file: SharedFile, decrypted: Vec<Value>) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let mut plain = Secrets::default();
        plain.extend(&decrypted);
        Self {
            file,
            decrypted: decrypted.into_iter().map(Unreported::new).collect(),
            plain,
            number: COUNT.fetch_add(1, Ordering::Relaxed),
            absent_from: Mutex::default(),
            texts: OnceLock::new(),
            index: OnceLock::new(),
        }
    }

    pub fn weight(&self) -> usize {
        let set = if self.plain.is_empty() { 0 } else { SET_BYTES };
        self.file.weight + set + self.decrypted.len() * SECRET_BYTES
    }

    fn may_hold(&self, plain: &Secrets) -> bool {
        let texts = || self.texts.get_or_init(|| Texts::of(&self.file.data));
        !plain.is_empty() && texts().may_hold(plain)
    }

    fn is_absent_from(&self, other: &Self) -> bool {
        if self.plain.is_empty() || self.absent_from.lock().contains(&other.number) {
            return true;
        }
        let is_absent = !other.may_hold(&self.plain);
        (self.absent_from.lock()).extend(is_absent.then_some(other.number));
        is_absent
    }

    fn index(&self, rules: &PillarRules) -> Option<&Index> {
        let build = || {
            let plain = Mask::new([&self.plain]);
            let mut packer = Packer::new(rules, &plain, Vec::new());
            packer.entries = Some(HashMap::new());
            packer.pillar(self.file.data.as_dict()?).ok()?;
            Some(Index {
                encoded: packer.packed.encoded,
                secrets: packer.packed.unreported,
                unmasked: packer.packed.unmasked,
                entries: packer.entries?,
            })
        };
        self.index.get_or_init(build).as_ref()
    }
}

/// `decrypted` is what the pillar decrypted or looked up outside the shared files that it `used`.
pub fn pack(
    pillar: &Dict,
    used: &[Arc<KeptFile>],
    decrypted: &[Value],
    rules: &PillarRules,
) -> Result<Packed, FrameError> {
    let mut own = Secrets::default();
    own.extend(decrypted);
    // An index knows only of what its own file decrypted.
    let has_no_other_secret = |file: &&Arc<KeptFile>| {
        let mut others = used.iter().filter(|it| !Arc::ptr_eq(it, file));
        !file.may_hold(&own) && others.all(|other| other.is_absent_from(file))
    };
    let large = used.iter().filter(|it| it.file.weight >= LARGE_BYTES);
    let indexes = large.filter(has_no_other_secret);
    let indexes = indexes.filter_map(|file| file.index(rules)).collect();
    let plain = Mask::new(used.iter().map(|it| &it.plain).chain([&own]));
    let mut packer = Packer::new(rules, &plain, indexes);
    packer.pillar(pillar)?;
    Ok(packer.packed)
}

struct Packer<'a> {
    rules: &'a PillarRules,
    plain: &'a Mask<'a>,
    /// The one that had the last entry comes first.
    indexes: Vec<&'a Index>,
    packed: Packed,
    /// Entries that follow each other in the first index, and are still to be added.
    run: Option<Range<Offset>>,
    /// Where each entry went, if this is to be an index.
    entries: Option<HashMap<(Identity, Identity), Entry>>,
}

impl<'a> Packer<'a> {
    fn new(rules: &'a PillarRules, plain: &'a Mask<'a>, indexes: Vec<&'a Index>) -> Self {
        Self {
            rules,
            plain,
            indexes,
            packed: Packed::default(),
            run: None,
            entries: None,
        }
    }

    fn pillar(&mut self, pillar: &Dict) -> Result<(), FrameError> {
        let entries = pillar.entries();
        self.mapping(&entries, Standing::at_top(&entries), 0)?;
        self.packed.encoded.finish();
        Ok(())
    }

    fn mapping(
        &mut self,
        entries: &[(Value, Value)],
        standing: Standing,
        depth: usize,
    ) -> Result<(), FrameError> {
        self.packed.encoded.start_map(entries.len())?;
        let standing = Arc::new(standing);
        for (key, value) in entries {
            let identity = Identity::of(key).zip(Identity::of(value));
            if self.reuse(identity, &standing)? {
                continue;
            }
            self.end_run()?;
            let (encoded, secrets, unmasked) = self.ends();
            self.entry(&standing, key, value, depth)?;
            let ends = self.ends();
            if let Some((entries, identity)) = self.entries.as_mut().zip(identity) {
                let entry = Entry {
                    standing: Arc::clone(&standing),
                    encoded: encoded..ends.0,
                    secrets: secrets..ends.1,
                    unmasked: unmasked..ends.2,
                };
                entries.insert(identity, entry);
            }
        }
        self.end_run()
    }

    fn ends(&self) -> (Offset, usize, usize) {
        let packed = &self.packed;
        let secrets = packed.unreported.len();
        (packed.encoded.end(), secrets, packed.unmasked.len())
    }

    fn entry(
        &mut self,
        standing: &Standing,
        key: &Value,
        value: &Value,
        depth: usize,
    ) -> Result<(), FrameError> {
        self.packed.encoded.push(key)?;
        let goes_by_entries = self.entries.is_some() || !self.indexes.is_empty();
        if let Some(dict) = (value.as_dict()).filter(|_| goes_by_entries && depth < MAX_DEPTH) {
            let entries = dict.entries();
            let inner = self.rules.inside(standing, key, &entries);
            return self.mapping(&entries, inner, depth + 1);
        }
        self.packed.encoded.push(value)?;
        let mut found = Findings::default();
        (self.rules).search(standing, (key, value), self.plain, &mut found);
        let unreported = found.secrets.iter().cloned().map(Unreported::new);
        self.packed.unreported.extend(unreported);
        self.packed.secrets.extend(found.secrets);
        self.packed.unmasked.extend(found.unmasked);
        Ok(())
    }

    /// Whether an index has this entry, under keys that say the same of its secrets.
    fn reuse(
        &mut self,
        identity: Option<(Identity, Identity)>,
        standing: &Standing,
    ) -> Result<bool, FrameError> {
        let find = |(place, &index): (usize, &&'a Index)| {
            let entry = index.entries.get(&identity?)?;
            (*entry.standing == *standing).then_some((place, index, entry))
        };
        let Some((place, index, entry)) = self.indexes.iter().enumerate().find_map(find) else {
            return Ok(false);
        };
        match &mut self.run {
            Some(run) if place == 0 && run.end == entry.encoded.start => {
                run.end = entry.encoded.end;
            }
            _ => {
                self.end_run()?;
                self.indexes.swap(0, place);
                self.run = Some(entry.encoded.clone());
            }
        }
        let (packed, secrets) = (&mut self.packed, &index.secrets[entry.secrets.clone()]);
        (packed.secrets).extend(secrets.iter().map(|it| it.value.clone()));
        (packed.unreported).extend(secrets.iter().filter(|it| !it.is_reported()).cloned());
        (packed.unmasked).extend_from_slice(&index.unmasked[entry.unmasked.clone()]);
        Ok(true)
    }

    fn end_run(&mut self) -> Result<(), FrameError> {
        let Some(run) = self.run.take() else {
            return Ok(());
        };
        self.packed.encoded.share(&self.indexes[0].encoded, run)
    }
}
