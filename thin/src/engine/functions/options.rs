//! What the `state.*` functions share: their arguments, and the way that they refuse.

use std::sync::atomic::Ordering;

use rsalt_diagnostic::{Diagnostics, closest_name};
use rsalt_sls::Context;
use rsalt_sls::compile::{self, Chunk};
use rsalt_sls::top::Matches;
use rsalt_wire::{PillarQuery, PlanStep};

use crate::define::{Mode, misspelt_test, resembles_test};
use crate::engine;
use crate::host::LinkError;
use crate::host::link::LockRequest;
use crate::prelude::*;

// Salt's exit codes.
const COMPILER_ERROR: i32 = 1;
const STATE_FAILURE: i32 = 2;
const PILLAR_FAILURE: i32 = 5;

/// How many runs may be inside each other, through `module.run` or a template.
const NESTING_LIMIT: usize = 16;

/// Were a slip for one of these ignored, other states would run, or with other data.
const SELECTORS: [&str; 6] = [
    "exclude",
    "mods",
    "pillar",
    "pillarenv",
    "saltenv",
    "whitelist",
];
/// What people write for `mods`.
const SYNONYMS_OF_MODS: [&str; 3] = ["sls", "state", "states"];

#[derive(Arguments)]
#[args(
    ignores(sync_mods, state_events, cache_name),
    unsupported(mock, force, localconfig, pillar_enc, cache)
)]
pub struct RunOptions {
    saltenv: Option<String>,
    /// Report what would change, and change nothing.
    #[arg(alias = "Test", alias = "TEST")]
    pub test: Option<bool>,
    /// SLS names to leave out, or a list of `{sls: name}` and `{id: name}`.
    exclude: Option<Value>,
    pillarenv: Option<String>,
    /// Data to merge over the pillar.
    pillar: Option<Dict>,
    /// Wait for another state run to end, instead of failing.
    queue: Option<bool>,
    /// Run even while another state run is going on.
    concurrent: bool,
    /// More `salt://` files and folders that the job may read.
    #[arg(name = "extra_filerefs")]
    _read_by_the_controller: Option<Value>,
    /// Only these of the SLS files that the top file gives, and what they include.
    whitelist: Option<Words>,
    #[arg(extra)]
    kwargs: Dict,
}

/// Why no state ran. Salt returns this as a list of messages.
pub struct Refusal {
    messages: Vec<String>,
    details: Vec<String>,
    retcode: i32,
}

impl Refusal {
    pub fn new(message: impl ToString) -> Self {
        Self {
            messages: vec![message.to_string()],
            details: Vec::new(),
            retcode: COMPILER_ERROR,
        }
    }
}

impl From<Diagnostics> for Refusal {
    fn from(errors: Diagnostics) -> Self {
        Self {
            messages: errors.messages(),
            details: errors.details(),
            retcode: COMPILER_ERROR,
        }
    }
}

impl From<Vec<String>> for Refusal {
    fn from(messages: Vec<String>) -> Self {
        Self {
            messages,
            details: Vec::new(),
            retcode: COMPILER_ERROR,
        }
    }
}

impl From<LinkError> for Refusal {
    fn from(error: LinkError) -> Self {
        let LinkError::Pillar(mut messages) = error else {
            return Self::new(error);
        };
        messages.insert(
            0,
            "Pillar failed to render with the following messages:".to_owned(),
        );
        Self {
            messages,
            details: Vec::new(),
            retcode: PILLAR_FAILURE,
        }
    }
}

impl From<Refusal> for Return {
    fn from(refusal: Refusal) -> Self {
        Self {
            outputter: Some("highstate"),
            details: refusal.details,
            ..Self::new(refusal.messages, refusal.retcode)
        }
    }
}

pub type Compiled<T> = Result<T, Refusal>;

impl RunOptions {
    /// Renders with `look`, and returns what it finds.
    pub fn show(&self, host: &Host, look: &dyn Fn(&Context) -> Compiled<Value>) -> Result<Return> {
        let shown = context(&self.scope(host)?).and_then(|context| look(&context));
        Ok(shown.map_or_else(Return::from, Return::from))
    }

    /// Runs what `compile` gives, or with `only` one ID of it.
    pub fn run(
        &self,
        host: &Host,
        only: Option<&str>,
        compile: &dyn Fn(&Context) -> Compiled<Vec<Chunk>>,
    ) -> Result<Return> {
        self.refuse_slips()?;
        let is_outermost = host.job().state_runs.load(Ordering::Relaxed) == 0;
        if self.concurrent && is_outermost && host.link().may_roll_back() {
            return Err(Error::invalid(
                "--rollback needs the host to itself, so it does not go with concurrent=True",
            ));
        }
        let host = self.scope(host)?;
        let runs = &host.job().state_runs;
        let outer_runs = runs.fetch_add(1, Ordering::Relaxed);
        let attempt = || {
            if outer_runs >= NESTING_LIMIT {
                return Err(Refusal::new(format!(
                    "State runs are nested more than {NESTING_LIMIT} deep"
                )));
            }
            let queue = self.queue.unwrap_or_else(|| is_set(&host, "state_queue"));
            let plan = host.plan_step().filter(|_| outer_runs == 0);
            let needs_lock = outer_runs == 0 && (!self.concurrent || plan.is_some());
            let is_dry = is_set(&host, "test");
            let _lock = needs_lock
                .then(|| host.link().lock_states(LockRequest { queue, is_dry }))
                .transpose()?;
            let compile = |host: &Host| -> Compiled<Vec<Chunk>> { compile(&context(host)?) };
            let chunks = match plan {
                Some(PlanStep::Apply(it)) => engine::plan::confirm(&host, it, only, &compile)?,
                _ => compile(&host)?,
            };
            if chunks.is_empty() {
                host.warn(
                    "No states ran: the top file matches nothing, or the SLS files are empty",
                );
            }
            let mode = if is_dry { Mode::Dry } else { Mode::Real };
            let run = engine::run(&host, &chunks, only, mode)?;
            if outer_runs == 0 {
                engine::divergence::explain(&host, &chunks, &run, mode);
            }
            if matches!(plan, Some(PlanStep::Make)) {
                engine::plan::make(&host, &chunks, &run).map_err(Refusal::new)?;
            }
            if outer_runs == 0 && host.link().controller().is_some() {
                // The process ends with the job, and freeing these would only delay the reply.
                std::mem::forget(chunks);
            }
            Ok(run)
        };
        let report = attempt();
        runs.fetch_sub(1, Ordering::Relaxed);
        Ok(report.map_or_else(Return::from, |run| {
            // To Salt, a run of no states is a failure too.
            let is_failure = run.states.is_empty() || run.counts().failed > 0;
            Return::new(run.to_dict(), if is_failure { STATE_FAILURE } else { 0 })
        }))
    }

    fn refuse_slips(&self) -> Result<()> {
        for stray in self.kwargs.keys().iter().map(Value::to_string) {
            let synonym = SYNONYMS_OF_MODS.contains(&stray.as_str()).then_some("mods");
            let advice = match synonym.or_else(|| closest_name(&stray, SELECTORS)) {
                Some("mods") => "To name SLS files, write: state.apply NAME,NAME".to_owned(),
                Some(meant) => format!("Did you mean '{meant}'?"),
                None => continue,
            };
            return Err(Error::invalid(format!(
                "There is no argument '{stray}'. {advice}"
            )));
        }
        Ok(())
    }

    fn scope(&self, host: &Host) -> Result<Host> {
        for stray in self.kwargs.keys() {
            // Salt ignores it, and so makes a real run of what was meant as a dry one.
            if resembles_test(&stray.to_string()) {
                return Err(misspelt_test(&stray.to_string()));
            }
            host.warn(format!(
                "The state functions have no argument '{stray}', so it was ignored"
            ));
        }
        let mut host = host.clone().with_runas(None);
        if let Some(test) = self.test {
            host = host.with_option("test", test);
        }
        if let Some(saltenv) = &self.saltenv {
            if is_set(&host, "lock_saltenv") && saltenv != host.saltenv() {
                bail!("lock_saltenv is enabled, saltenv cannot be changed");
            }
            host = host
                .with_saltenv(Some(saltenv))
                .with_option("saltenv", saltenv);
        }
        if let Some(pillarenv) = &self.pillarenv {
            host = host.with_option("pillarenv", pillarenv);
        }
        if self.saltenv.is_some() || self.pillarenv.is_some() || self.pillar.is_some() {
            host = host.with_pillar(PillarQuery {
                saltenv: self.saltenv.clone(),
                pillarenv: self.pillarenv.clone(),
                overrides: self.pillar.clone(),
            });
        }
        Ok(host)
    }

    pub fn excluded(&self) -> Vec<Value> {
        match &self.exclude {
            Some(Value::Str(names)) => names.split(',').map(|name| name.trim().into()).collect(),
            Some(other) => other.to_vec().unwrap_or_else(|| vec![other.clone()]),
            None => Vec::new(),
        }
    }

    pub fn chunks(&self, context: &Context, matches: &Matches) -> Compiled<Vec<Chunk>> {
        let whitelisted = match &self.whitelist {
            // An unset shell variable must not turn one SLS into all of them.
            Some(names) if names.is_empty() => return Err(Refusal::new("The whitelist is empty")),
            Some(names) => Some(rsalt_sls::top::whitelisted(matches, names)),
            None => None,
        };
        Ok(compile::chunks(
            context,
            whitelisted.as_ref().unwrap_or(matches),
            &self.excluded(),
            &|family| context.functions.has_watch(family),
        )?)
    }
}

pub fn is_set(host: &Host, option: &str) -> bool {
    host.option(option).is_some_and(|value| value.is_truthy())
}

fn context(host: &Host) -> Compiled<Context> {
    host.pillar()?;
    host.context().map_err(Refusal::new)
}

/// These SLS files, as if a top file had named them.
pub fn named_sls(context: &Context, names: &[String]) -> Matches {
    Matches::from([(context.saltenv.clone(), names.to_vec())])
}
