//! The pillar files that one job has rendered, for the hosts that would render them alike.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rsalt_sls::pillar::sharing::{FileName, Inputs, SharedFile, Sharer, render_sealed};
use rsalt_sls::{Context, Source};
use rsalt_value::Dict;

use super::packing::KeptFile;
use crate::serve::local_call::LocalCalls;
use crate::serve::pillar_calls::PillarCalls;

/// After this many renders in a row that no other host could use, hosts stop waiting for each other.
const MISSES_TO_WAIT_FOR: usize = 4;
/// After this many, the file is taken to differ for each host.
const MAX_MISSES: usize = 16;
const MAX_VARIANTS: usize = 64;
/// What only one host has used is kept up to this weight, and that of a few whole pillars.
const TRIAL_BYTES: usize = 8 << 20;
const TRIAL_PILLARS: usize = 3;
/// The weight of what several hosts have used, past which no more is kept for good.
const PROVEN_BYTES: usize = 256 << 20;
/// What a variant weighs beside its data.
const OVERHEAD_BYTES: usize = 2 << 10;

#[derive(Default)]
pub struct SharedFiles(Mutex<State>);

#[derive(Default)]
struct State {
    files: HashMap<FileName, Variants>,
    /// Those that no second host has used, oldest first.
    on_trial: VecDeque<Arc<Variant>>,
    trial_bytes: usize,
    proven_bytes: usize,
    /// The most that one host's pillar has added.
    heaviest: usize,
    #[cfg(test)]
    renders: usize,
}

#[derive(Clone, Default)]
struct Variants {
    all: Vec<Arc<Variant>>,
    misses: usize,
    /// Held by the host that renders.
    turn: Arc<Mutex<()>>,
}

/// What a file comes to for some inputs.
struct Variant {
    name: FileName,
    inputs: Inputs,
    /// `None` if each host must render it.
    file: Option<Arc<KeptFile>>,
    first_host: String,
    is_proven: AtomicBool,
    weight: usize,
}

impl State {
    /// `of_host` is the weight that its host's pillar has added with it.
    fn admit(&mut self, variant: &Arc<Variant>, of_host: usize) {
        let variants = self.files.entry(variant.name.clone()).or_default();
        variants.all.push(Arc::clone(variant));
        variants.misses += 1;
        self.on_trial.push_back(Arc::clone(variant));
        self.trial_bytes += variant.weight;
        self.heaviest = self.heaviest.max(of_host);
        while self.trial_bytes > TRIAL_BYTES + TRIAL_PILLARS * self.heaviest
            && let Some(oldest) = self.on_trial.pop_front()
        {
            self.trial_bytes -= oldest.weight;
            self.forget(&oldest);
        }
        #[cfg(test)]
        {
            self.renders += 1;
        }
    }

    fn forget(&mut self, variant: &Arc<Variant>) {
        let Some(variants) = self.files.get_mut(&variant.name) else {
            return;
        };
        variants.all.retain(|it| !Arc::ptr_eq(it, variant));
        // One host's own file, which it may have rendered again for a costly grain.
        if variants.all.is_empty() && variants.misses <= 2 {
            self.files.remove(&variant.name);
        }
    }

    fn prove(&mut self, variant: &Arc<Variant>) {
        if let Some(variants) = self.files.get_mut(&variant.name) {
            variants.misses = 0;
        }
        let place = self
            .on_trial
            .iter()
            .rposition(|it| Arc::ptr_eq(it, variant));
        if let Some(place) = place.filter(|_| self.proven_bytes < PROVEN_BYTES) {
            self.on_trial.remove(place);
            self.trial_bytes -= variant.weight;
            self.proven_bytes += variant.weight;
        }
    }
}

impl SharedFiles {
    /// `render` is called only if no variant `fits`, and it is worth trying for another.
    fn find_or_render(
        &self,
        name: &FileName,
        fits: impl Fn(&Variant) -> bool,
        render: impl FnOnce() -> Option<Arc<Variant>>,
    ) -> Option<Arc<Variant>> {
        let known = || self.0.lock().files.entry(name.clone()).or_default().clone();
        let find = |variants: &Variants| variants.all.iter().find(|it| fits(it)).cloned();
        let before = known();
        if let Some(found) = find(&before) {
            return Some(found);
        }
        if before.misses >= MAX_MISSES || before.all.len() >= MAX_VARIANTS {
            return None;
        }
        let turn = before.turn.lock();
        let now = known();
        if let Some(found) = find(&now) {
            return Some(found);
        }
        let _turn = (now.misses < MISSES_TO_WAIT_FOR).then_some(turn);
        render()
    }

    /// How many rendered files a second host has used.
    #[cfg(test)]
    pub fn reused(&self) -> usize {
        let state = self.0.lock();
        let variants = state.files.values().flat_map(|it| &it.all);
        let reused = variants.filter(|it| it.file.is_some() && it.is_proven.load(Relaxed));
        reused.count()
    }

    /// How many renders it has kept, and the weight of those that it still has.
    #[cfg(test)]
    pub fn usage(&self) -> (usize, usize) {
        let state = self.0.lock();
        (state.renders, state.trial_bytes + state.proven_bytes)
    }
}

/// One pillar's use of the shared files.
pub struct Shares {
    shared: Arc<SharedFiles>,
    calls: Arc<LocalCalls>,
    used: Mutex<Vec<Arc<KeptFile>>>,
    added_bytes: Mutex<usize>,
}

impl Shares {
    pub fn new(shared: &Arc<SharedFiles>, calls: &Arc<LocalCalls>) -> Self {
        Self {
            shared: Arc::clone(shared),
            calls: Arc::clone(calls),
            used: Mutex::default(),
            added_bytes: Mutex::default(),
        }
    }

    pub fn take_used(&self) -> Vec<Arc<KeptFile>> {
        std::mem::take(&mut self.used.lock())
    }

    fn add_variant(&self, context: &Context, source: &Source, vars: &Dict) -> Option<Arc<Variant>> {
        let calls = Arc::new(PillarCalls::new(Arc::clone(&self.calls)));
        let (inputs, file) = render_sealed(context, source, vars, calls.clone())?;
        let file = file.map(|file| Arc::new(KeptFile::new(file, calls.take_decrypted())));
        let variant = Arc::new(Variant {
            name: FileName::of(source),
            weight: OVERHEAD_BYTES + inputs.weight() + file.as_ref().map_or(0, |it| it.weight()),
            inputs,
            file,
            first_host: context.id.clone(),
            is_proven: AtomicBool::new(false),
        });
        let mut added = self.added_bytes.lock();
        *added += variant.weight;
        self.shared.0.lock().admit(&variant, *added);
        Some(variant)
    }
}

impl Sharer for Shares {
    fn render(&self, context: &Context, source: &Source, vars: &Dict) -> Option<SharedFile> {
        let variant = self.shared.find_or_render(
            &FileName::of(source),
            |variant| variant.inputs.hold_for(context, source, vars),
            || self.add_variant(context, source, vars),
        )?;
        if variant.first_host != context.id && !variant.is_proven.swap(true, Relaxed) {
            self.shared.0.lock().prove(&variant);
        }
        let (kept, mut used) = (variant.file.as_ref()?, self.used.lock());
        if used.iter().any(|it| Arc::ptr_eq(it, kept)) {
            return Some(kept.file.copy());
        }
        used.push(Arc::clone(kept));
        Some(kept.file.clone())
    }
}
