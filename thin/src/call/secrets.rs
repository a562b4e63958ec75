//! The secrets that this host knows of: those of its own pillar and arguments.
//!
//! The live reply goes out as it is, and the controller masks it. One that comes later to collect
//! the job knows no secret, so each is put in the job's log, and the stored reply is masked here.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rsalt_secrets::{Mask, PillarRules, STORED_MASKED, Secrets};
use rsalt_value::{Dict, Value};
use rsalt_wire::{Progress, Reply, SecretValues};

use super::channel::ControllerChannel;

pub struct HostSecrets {
    channel: Arc<ControllerChannel>,
    rules: PillarRules,
    own_id: HashSet<String>,
    values: Mutex<Vec<Value>>,
    searched: Mutex<Searched>,
    pillars: Mutex<Vec<Dict>>,
}

/// Working out the forms of a secret takes far longer than a search, so each is taken in once.
#[derive(Default)]
struct Searched {
    set: Secrets,
    values_taken: usize,
}

impl HostSecrets {
    pub fn new(id: &str, opts: &Dict, channel: &Arc<ControllerChannel>) -> Arc<Self> {
        Arc::new(Self {
            channel: Arc::clone(channel),
            rules: PillarRules::of(opts),
            own_id: [id.to_owned()].into(),
            values: Mutex::default(),
            searched: Mutex::default(),
            pillars: Mutex::default(),
        })
    }

    pub fn add(&self, secrets: SecretValues) {
        let all = Vec::from_iter(
            secrets
                .everywhere
                .iter()
                .chain(&secrets.when_stored)
                .cloned(),
        );
        if !all.is_empty() {
            self.values.lock().extend(all);
            self.channel.progress(Progress::Secrets(secrets));
        }
    }

    pub fn all(&self) -> Vec<Value> {
        self.values.lock().clone()
    }

    pub fn add_pillar(&self, pillar: &Dict, secrets: Vec<Value>) {
        self.pillars.lock().push(pillar.clone());
        self.add(secrets.into());
    }

    /// Takes the pillar's texts that an error quotes for secrets.
    pub fn add_quoted(&self, error: &str) {
        let pillars = self.pillars.lock().clone();
        for pillar in pillars {
            self.add(self.rules.quoted_in(error, &pillar.into()).into());
        }
    }

    pub fn masked_value(&self, value: &Value) -> Value {
        Mask::new([&*self.known()])
            .sparing(&self.own_id)
            .value(value)
    }

    fn known(&self) -> MappedMutexGuard<'_, Secrets> {
        MutexGuard::map(self.searched.lock(), |searched| {
            let values = self.values.lock();
            searched.set.extend(&values[searched.values_taken..]);
            searched.values_taken = values.len();
            &mut searched.set
        })
    }

    pub fn masked_text(&self, text: &str) -> String {
        Mask::new([&*self.known()]).sparing(&self.own_id).text(text)
    }

    pub fn found_in(&self, text: &str) -> Vec<String> {
        let found = Mask::new([&*self.known()]).secrets_in(text);
        found.map(str::to_owned).collect()
    }

    pub fn masked(&self, function: &str, reply: &Reply) -> Reply {
        let secrets = self.known();
        let mask = Mask::new([&*secrets])
            .for_answer_of(function)
            .sparing(&self.own_id);
        let value = mask.value(&reply.value);
        let has_stars = !mask.is_empty() && value.repr() != reply.value.repr();
        // Another host's states would write the stars into their files.
        if function == "mine.answer" && has_stars {
            return super::failure(
                "the link was lost, and an answer with a secret is not kept. Run the job again"
                    .to_owned(),
            );
        }
        let mut warnings = Vec::from_iter(reply.warnings.iter().map(|it| mask.text(it)));
        warnings.extend(has_stars.then(|| STORED_MASKED.to_owned()));
        let mut plan = reply.plan.clone();
        for text in plan.iter_mut().flat_map(|plan| plan.texts_mut()) {
            *text = mask.text(text);
        }
        let mut setback = reply.setback.clone();
        if let Some(setback) = &mut setback {
            setback.account = mask.text(&setback.account);
        }
        Reply {
            details: Vec::from_iter(reply.details.iter().map(|it| mask.text(it))),
            value,
            plan,
            warnings,
            setback,
            ..reply.clone()
        }
    }
}
