//! One job's secrets, and its events without them.
//!
//! Hosts and the fleet work with the real values. An event is masked where it leaves: on its way
//! to the store, and on its way to the job's reader.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::RwLock;
use rsalt_secrets::{
    Found, Mask, PillarRules, STORED_MASKED, Secrets, answers_with_secrets, long_texts, texts_of,
};
use rsalt_value::Value;
use rsalt_wire::{Line, Progress, SecretValues, StateLabel};
use serde::{Deserialize, Serialize};

use crate::model::{Config, Ending, Event, Feed, Host, HostResult, Work, secrets_in_arguments};
use crate::ssh::Prompter;

/// The most that one host may add to what is masked in its own results.
const MAX_BYTES_FROM_A_HOST: usize = 4 << 20;

pub struct JobSecrets {
    function: String,
    /// `--show-secrets`, or a function that is asked for secrets.
    are_shown: bool,
    host_ids: HashSet<String>,
    of_arguments: SecretValues,
    of_job: RwLock<Known>,
    /// What only a host knows. It masks that host's results alone, as a host may lie.
    of_hosts: RwLock<HashMap<String, Known>>,
}

#[derive(Default)]
struct Known {
    everywhere: Secrets,
    when_stored: Secrets,
}

#[derive(Clone, Copy)]
enum Reader<'a> {
    /// With where to note the secrets that are come upon.
    Store(Option<&'a Found>),
    Operator,
}

/// The secrets that stand in some events of one host.
#[derive(Default, Serialize, Deserialize)]
pub struct SecretsFound {
    pub of_job: SecretValues,
    pub of_host: SecretValues,
}

impl JobSecrets {
    pub fn new(config: &Config, work: &Work, hosts: &[Host]) -> Self {
        let rules = config.pillar_rules();
        let secrets = Self {
            function: work.function().to_owned(),
            are_shown: config.settings.show_secrets || answers_with_secrets(work.function()),
            host_ids: hosts.iter().map(|host| host.id.clone()).collect(),
            of_arguments: secrets_in_arguments(work, &rules),
            of_job: RwLock::default(),
            of_hosts: RwLock::default(),
        };
        secrets.add(&secrets.of_arguments.everywhere);
        let stored = secrets.without_host_ids(&secrets.of_arguments.when_stored);
        secrets.of_job.write().when_stored.extend(stored);
        secrets.add_hosts(&rules, hosts);
        secrets
    }

    /// Those in their roster entries.
    pub fn add_hosts(&self, rules: &PillarRules, hosts: &[Host]) {
        for host in hosts {
            self.add(&Vec::from_iter(passwords_of(host).map(Value::from)));
            for settings in [&host.minion_opts, &host.grains] {
                self.add(&rules.secrets(&settings.into(), &[]));
            }
        }
        self.add(&hidden_in_roster(hosts));
    }

    /// Also those in a command that goes with the job.
    pub fn with_command(mut self, config: &Config, command: Option<&str>) -> Self {
        if let Some(command) = command {
            let found = secrets_in_arguments(&Work::shell(command), &config.pillar_rules());
            self.add(&found.everywhere);
            self.of_arguments.everywhere.extend(found.everywhere);
        }
        self
    }

    /// Input is kept out of the store as the argument `stdin` is.
    pub fn with_feed(mut self, config: &Config, feed: &Feed) -> Self {
        if let Some(text) = feed.stdin.as_ref().and_then(|it| it.short_text()) {
            let found = long_texts(&text.into(), &config.pillar_rules());
            let stored = self.without_host_ids(&found);
            self.of_job.write().when_stored.extend(stored);
            self.of_arguments.when_stored.extend(found);
        }
        self
    }

    /// Also those that an orchestration put in the job's arguments.
    pub fn with_inherited(mut self, secrets: SecretValues) -> Self {
        self.add_all(&secrets);
        self.of_arguments.everywhere.extend(secrets.everywhere);
        self.of_arguments.when_stored.extend(secrets.when_stored);
        self
    }

    /// With what the job's submitter found in its arguments and input, or inherited.
    pub fn with_submitted(mut self, of_arguments: SecretValues) -> Self {
        self.add_all(&of_arguments);
        self.of_arguments = of_arguments;
        self
    }

    pub fn add_all(&self, secrets: &SecretValues) {
        self.add(&secrets.everywhere);
        let stored = self.without_host_ids(&secrets.when_stored);
        self.of_job.write().when_stored.extend(stored);
    }

    /// With stars for what is masked even for the operator.
    pub fn without_secrets(&self, value: &Value) -> Value {
        Mask::new([&self.of_job.read().everywhere]).value(value)
    }

    pub fn value_for_operator(&self, value: &Value) -> Value {
        match self.are_shown {
            true => value.clone(),
            false => self.without_secrets(value),
        }
    }

    /// A prompter whose hidden answers become secrets of the job.
    pub fn listening_to(self: &Arc<Self>, prompter: Arc<dyn Prompter>) -> Arc<dyn Prompter> {
        Arc::new(Listening {
            prompter,
            secrets: Arc::clone(self),
        })
    }

    /// All that a host is told of before it asks for its pillar.
    pub fn of_arguments(&self) -> &SecretValues {
        &self.of_arguments
    }

    pub fn add(&self, secrets: &[Value]) {
        if !secrets.is_empty() {
            let secrets = self.without_host_ids(secrets);
            self.of_job.write().everywhere.extend(secrets);
        }
    }

    /// Whether the store would get the value with something masked.
    pub fn are_in(&self, value: &Value) -> bool {
        let known = self.of_job.read();
        let mask = Mask::new([&known.everywhere, &known.when_stored]);
        !mask.is_empty() && mask.value(value).repr() != value.repr()
    }

    pub fn for_log(&self, text: &str) -> String {
        let known = self.of_job.read();
        Mask::new([&known.everywhere, &known.when_stored]).text(text)
    }

    /// The event for the store. `None` if it only told of secrets.
    pub fn for_store(&self, event: Event) -> Option<Event> {
        self.event(event, Reader::Store(None))
    }

    /// The event for the job's reader, who is the last to see it.
    pub fn for_operator(&self, event: Event) -> Option<Event> {
        let event = self.event(event, Reader::Operator)?;
        if let Event::HostDone(result) = &event {
            self.forget(&result.host);
        }
        Some(event)
    }

    pub fn result_for_store(&self, result: Arc<HostResult>) -> Arc<HostResult> {
        self.result(result, Reader::Store(None))
    }

    /// All that another process needs in order to mask these events, and no more.
    pub fn found_in<'a>(
        &self,
        host: &str,
        events: impl Iterator<Item = &'a Event>,
    ) -> SecretsFound {
        let found = Found::default();
        for event in events {
            self.event(event.clone(), Reader::Store(Some(&found)));
        }
        let among = |known: &Known| SecretValues {
            everywhere: found.among(&known.everywhere),
            when_stored: found.among(&known.when_stored),
        };
        let (of_job, of_hosts) = (self.of_job.read(), self.of_hosts.read());
        SecretsFound {
            of_job: among(&of_job),
            of_host: of_hosts.get(host).map(among).unwrap_or_default(),
        }
    }

    /// Once its last event has been masked.
    pub fn forget(&self, host: &str) {
        self.of_hosts.write().remove(host);
    }

    fn event(&self, mut event: Event, reader: Reader) -> Option<Event> {
        match &mut event {
            Event::Progress { host, progress } => match progress {
                Progress::Secrets(told) => {
                    self.learn(host, told);
                    return None;
                }
                Progress::StateStarted(state) => {
                    self.with_mask(host, reader, |mask| mask_label(mask, state));
                }
                Progress::StateFinished { state, report } => self.with_mask(host, reader, |mask| {
                    mask_label(mask, state);
                    *report = mask.value(report);
                }),
                Progress::Output(printed) => {
                    self.with_mask(host, reader, |mask| mask_lines(mask, &mut printed.lines));
                    printed.lines.iter_mut().for_each(|line| line.before = None);
                }
                Progress::Waiting(why) => {
                    self.with_mask(host, reader, |mask| *why = mask.text(why))
                }
            },
            Event::HostRetrying { cause, .. } => *cause = self.for_log(cause),
            Event::HostDone(result) => *result = self.result(Arc::clone(result), reader),
            _ => {}
        }
        Some(event)
    }

    fn result(&self, mut result: Arc<HostResult>, reader: Reader) -> Arc<HostResult> {
        let host = result.host.clone();
        // Stars are news only to one who asked for the secrets.
        let is_noted = |it: &String| it == STORED_MASKED;
        if !self.shows_to(reader)
            && matches!(&result.ending, Ending::Replied(reply) if reply.warnings.iter().any(is_noted))
            && let Ending::Replied(reply) = &mut Arc::make_mut(&mut result).ending
        {
            reply.warnings.retain(|it| !is_noted(it));
        }
        self.with_mask(&host, reader, |mask| {
            match &mut Arc::make_mut(&mut result).ending {
                Ending::Replied(reply) => {
                    reply.value = mask.value(&reply.value);
                    if let Some(setback) = &mut reply.setback {
                        setback.account = mask.text(&setback.account);
                    }
                }
                Ending::NoReturn(fault) | Ending::NotConnected(fault) => {
                    fault.message = mask.text(&fault.message);
                    let output = fault.output.take().map(|it| mask.value(&it.into()));
                    fault.output = output.and_then(|it| it.as_dict().cloned());
                }
            }
        });
        // Warnings and details go to the log file, so nobody gets them unmasked.
        self.with_mask(&host, Reader::Store(reader.found()), |mask| {
            let result = Arc::make_mut(&mut result);
            if let Ending::Replied(reply) = &mut result.ending {
                let texts = reply.warnings.iter_mut().chain(&mut reply.details);
                texts.for_each(|it| *it = mask.text(it));
                let of_plan = reply.plan.iter_mut().flat_map(|plan| plan.texts_mut());
                of_plan.for_each(|it| *it = mask.text(it));
            }
        });
        result
    }

    /// Does nothing if there is nothing to mask.
    fn with_mask(&self, host: &str, reader: Reader, apply: impl FnOnce(&Mask<'_>)) {
        if self.shows_to(reader) {
            return;
        }
        let (of_job, of_hosts) = (self.of_job.read(), self.of_hosts.read());
        let known = || [&*of_job].into_iter().chain(of_hosts.get(host));
        let stored = known().filter(|_| matches!(reader, Reader::Store(_)));
        let sets = known().map(|known| &known.everywhere);
        let mask = Mask::new(sets.chain(stored.map(|known| &known.when_stored)));
        if !mask.is_empty() {
            let mask = mask.for_answer_of(&self.function).sparing(&self.host_ids);
            apply(&mask.noting(reader.found()));
        }
    }

    fn shows_to(&self, reader: Reader) -> bool {
        self.are_shown && matches!(reader, Reader::Operator)
    }

    fn learn(&self, host: &str, told: &SecretValues) {
        let (of_job, mut of_hosts) = (self.of_job.read(), self.of_hosts.write());
        let own = of_hosts.entry(host.to_owned()).or_default();
        for (secrets, known, own) in [
            (&told.everywhere, &of_job.everywhere, &mut own.everywhere),
            (&told.when_stored, &of_job.when_stored, &mut own.when_stored),
        ] {
            for secret in self.without_host_ids(secrets).filter(|it| !known.has(it)) {
                let length = secret.as_bytes().map_or(0, <[u8]>::len);
                if own.bytes() + length <= MAX_BYTES_FROM_A_HOST {
                    own.add(secret);
                }
            }
        }
    }

    fn without_host_ids<'a>(&'a self, secrets: &'a [Value]) -> impl Iterator<Item = &'a Value> {
        let is_id = |secret: &Value| secret.as_str().is_some_and(|it| self.host_ids.contains(it));
        secrets.iter().filter(move |secret| !is_id(secret))
    }
}

impl<'a> Reader<'a> {
    fn found(self) -> Option<&'a Found> {
        match self {
            Self::Store(found) => found,
            Self::Operator => None,
        }
    }
}

struct Listening {
    prompter: Arc<dyn Prompter>,
    secrets: Arc<JobSecrets>,
}

impl Prompter for Listening {
    fn secret(&self, prompt: &str) -> Option<String> {
        let answer = self.prompter.secret(prompt)?;
        self.secrets.add(&[Value::from(answer.as_str())]);
        Some(answer)
    }

    fn confirm(&self, question: &str) -> bool {
        self.prompter.confirm(question)
    }
}

/// What the roster decrypted or looked up, less the addresses and users that reports must name.
fn hidden_in_roster(hosts: &[Host]) -> Vec<Value> {
    let (mut hidden, mut rosters) = (HashSet::<&str>::new(), HashSet::new());
    for host in hosts {
        hidden.extend(host.looked_up.iter().map(|it| it.expose()));
        if rosters.insert(host.decrypted.as_ptr()) {
            hidden.extend(host.decrypted.iter().map(|it| it.expose()));
        }
    }
    for host in hosts {
        let port = host.port.map(|port| port.to_string());
        let names = [&host.user, &host.sudo_user, &port].into_iter().flatten();
        for open in names.chain([&host.host]) {
            hidden.remove(open.as_str());
        }
    }
    hidden.into_iter().map(Value::from).collect()
}

/// The hosts' passwords that the work's arguments repeat, as in `echo PASSWORD | sudo -S`.
pub fn passwords_in(work: &Work, hosts: &[Host]) -> Vec<Value> {
    let texts = texts_of(&work.public_arguments().into());
    let texts = Vec::from_iter(texts.iter().map(Value::to_string));
    let mut passwords = HashSet::<&str>::from_iter(hosts.iter().flat_map(passwords_of));
    // Many a machine has its user's name for a password, and that is typed for other reasons.
    passwords.retain(|it| !it.is_empty() && texts.iter().any(|text| text.contains(it)));
    passwords.retain(|it| {
        hosts
            .iter()
            .all(|host| host.id != *it && host.user.as_deref() != Some(it))
    });
    passwords.into_iter().map(Value::from).collect()
}

/// Those of an orchestration's secrets that stand in a step's work or health command. Its hosts
/// are told of them, so they must be no others.
pub fn inherited_by(work: &Work, command: Option<&str>, all: &SecretValues) -> SecretValues {
    let args = crate::model::arguments_of(work);
    let values = Value::from_iter(args.positional.iter().chain(args.named.values()).cloned());
    let texts = texts_of(&values).into_iter().map(|it| it.to_string());
    let texts = Vec::from_iter(texts.chain(command.map(str::to_owned)));
    let found = |secrets: &[Value]| {
        let stands_in = |secret: &&Value| {
            let secret = secret.to_string();
            texts.iter().any(|text| text.contains(secret.trim()))
        };
        secrets.iter().filter(stands_in).cloned().collect()
    };
    SecretValues {
        everywhere: found(&all.everywhere),
        when_stored: found(&all.when_stored),
    }
}

fn passwords_of(host: &Host) -> impl Iterator<Item = &str> {
    let passwords = [&host.passwd, &host.priv_passwd, &host.sudo_password];
    passwords.into_iter().flatten().map(|it| it.expose())
}

fn mask_label(mask: &Mask<'_>, state: &mut StateLabel) {
    state.id = mask.text(&state.id);
    state.name = mask.text(&state.name);
}

fn mask_lines(mask: &Mask<'_>, lines: &mut [Line]) {
    let (stderr, stdout): (Vec<_>, Vec<_>) = lines.iter_mut().partition(|line| line.is_stderr);
    for mut stream in [stdout, stderr] {
        for run in stream.chunk_by_mut(|_, next| next.before.is_none()) {
            let before = run[0].before.take().unwrap_or_default();
            let mut texts = Vec::from_iter(run.iter_mut().map(|line| &mut line.text));
            mask.lines(&before, &mut texts);
        }
    }
}
