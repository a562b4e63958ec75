//! The controller's chores as runners: git remotes, the mine, modules, and a pause between steps.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rsalt_diagnostic::Diagnostic;
use rsalt_tree::{ANY_ENV, modules};
use rsalt_value::{Args, Dict, Value};

use super::{Controller, Refusal, manage, settings};
use crate::config::as_seconds;
use crate::fleet::{self, MineUpdate, Services};
use crate::jobs::arguments::{Arguments, BadArgument};
use crate::model::{Host, Work};
use crate::serve::{ServeError, Snapshot, git};

/// The kinds of module that Salt's runner answers for, in its order.
const SYNCED: &str = "clouds modules states grains renderers returners output proxymodules \
    runners wheel engines thorium queues pillar utils sdb cache fileserver tops tokens \
    serializers executors wrapper roster";

/// It blocks.
pub type Upkeep = fn(&Controller, &Arguments) -> Result<Done, UpkeepError>;

pub struct Done {
    pub value: Value,
    /// False if a host or a remote failed. Why has been logged.
    pub is_ok: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum UpkeepError {
    #[error(transparent)]
    Argument(#[from] BadArgument),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl From<ServeError> for UpkeepError {
    fn from(error: ServeError) -> Self {
        Refusal::Config(Diagnostic::error(error)).into()
    }
}

impl Done {
    fn unless_any_is_false(outcomes: Dict) -> Self {
        let has_failed = |(_, outcome): (Value, Value)| matches!(outcome, Value::Bool(false));
        Self {
            is_ok: !outcomes.iter().any(has_failed),
            value: outcomes.into(),
        }
    }
}

/// `roots` is read afresh by each job, so only git has something to update.
pub fn fileserver(controller: &Controller, arguments: &Arguments) -> Result<Done, UpkeepError> {
    let (config, named) = (&controller.config, arguments.texts("backend"));
    let is_git = |name: &str| matches!(name, "git" | "gitfs");
    let enabled = &config.settings.fileserver_backend;
    let is_enabled =
        |name: &str| (enabled.iter()).any(|it| it == name || (is_git(it) && is_git(name)));
    let chosen = Vec::from_iter(named.iter().filter(|name| !name.starts_with('-')));
    for name in chosen.iter().filter(|name| !is_enabled(name)) {
        log::warn!("`{name}` is not in fileserver_backend, so it has nothing to update");
    }
    // As in Salt, `-git` counts only where no backend is named without a minus.
    let is_wanted = match chosen.is_empty() {
        true => !named.iter().any(|name| is_git(&name[1..])),
        false => chosen.iter().any(|name| is_git(name)),
    };
    let is_ok = !(is_wanted && is_enabled("git"))
        || git::update_gitfs(config, &arguments.texts("remotes"))?;
    let value = is_ok.into();
    Ok(Done { value, is_ok })
}

pub fn git_pillar(controller: &Controller, arguments: &Arguments) -> Result<Done, UpkeepError> {
    let (branch, repo) = (arguments.text("branch"), arguments.text("repo"));
    let outcomes = git::update_pillar(&controller.config, branch.as_deref(), repo.as_deref())?;
    Ok(Done::unless_any_is_false(outcomes))
}

pub fn mine(controller: &Controller, arguments: &Arguments) -> Result<Done, UpkeepError> {
    if arguments.text("tgt").is_none() {
        return Err(BadArgument("mine.update needs a target, such as '*'".to_owned()).into());
    }
    let mut controller = controller.clone();
    controller.open_store().map_err(Refusal::from)?;
    let hosts = controller.choose_for_operator(&manage::target(arguments)?)?;
    if hosts.is_empty() {
        return Err(Refusal::NoHosts.into());
    }
    mine_of(&controller, arguments, hosts)
}

/// The controller has its store open.
pub fn mine_of(
    controller: &Controller,
    arguments: &Arguments,
    hosts: Vec<Host>,
) -> Result<Done, UpkeepError> {
    let functions = mine_functions(arguments)?;
    let clears = arguments.flag("clear", false)?;
    let store = controller.store()?.clone();
    let work = Work::Call {
        function: "mine.update".to_owned(),
        args: Args::new(),
    };
    let policy = settings::patience(&controller.config, None)?;
    let updating = async {
        let services = Services {
            mine_store: Some(store),
            ..controller.unrecorded_services(&work, &hosts).await?
        };
        let (config, connector) = (&controller.config, Arc::clone(&services.connector));
        let update = MineUpdate {
            hosts,
            functions,
            clears,
        };
        let outcomes = fleet::update_mine(Arc::clone(config), policy, services, update).await;
        connector.close().await;
        Ok::<_, Refusal>(outcomes)
    };
    Ok(Done::unless_any_is_false(controller.block_on(updating)??))
}

fn mine_functions(arguments: &Arguments) -> Result<Vec<String>, BadArgument> {
    let given = arguments.as_args().named.get("mine_functions");
    let Some(defined) = given.and_then(Value::as_dict) else {
        return Ok(arguments.texts("mine_functions"));
    };
    let name = |(name, definition): (Value, Value)| match definition.is_truthy() {
        true => Err(BadArgument(format!(
            "mine.update cannot define {name}: a host answers only as its own mine_functions say. \
             Define it there, and give just its name here"
        ))),
        false => Ok(name.to_string()),
    };
    defined.iter().map(name).collect()
}

/// Each job takes modules straight from the tree, so the answer is that of a Salt master that is
/// up to date. It does read the tree, and tells of the modules that no job will use.
pub fn sync_all(controller: &Controller, arguments: &Arguments) -> Result<Done, UpkeepError> {
    for name in ["extmod_whitelist", "extmod_blacklist"] {
        if arguments.text(name).is_some() {
            log::warn!("{name} has no effect: jobs use the modules of the state tree as they are");
        }
    }
    let mut wanted = arguments.texts("saltenv");
    if wanted.is_empty() {
        wanted.push("base".to_owned());
    }
    let snapshot = Snapshot::new(&controller.config);
    let (environments, mut unused) = (snapshot.environments()?, BTreeSet::new());
    for env in &wanted {
        let named = |name: &str| environments.iter().find(|it| it.0 == name);
        let Some((_, listing)) = named(env).or_else(|| named(ANY_ENV)) else {
            log::warn!("the state tree has no environment `{env}`");
            continue;
        };
        let folders = (listing.files.keys()).filter_map(|it| it.strip_prefix('_')?.split_once('/'));
        unused.extend(folders.map(|(kind, _)| kind));
    }
    let kinds = || SYNCED.split(' ');
    for kind in kinds().filter(|kind| unused.contains(kind) && !modules::KINDS.contains(kind)) {
        log::warn!("salt://_{kind} is not used: there are no custom modules of that kind");
    }
    let nothing_new = kinds().map(|kind| (kind, Vec::<Value>::new()));
    Ok(Done::unless_any_is_false(nothing_new.collect()))
}

/// The answer of a master that has nothing new of one kind.
pub fn sync_one(controller: &Controller, arguments: &Arguments) -> Result<Done, UpkeepError> {
    let value = Vec::<Value>::new().into();
    Ok(Done {
        value,
        ..sync_all(controller, arguments)?
    })
}

pub fn sleep(_: &Controller, arguments: &Arguments) -> Result<Done, UpkeepError> {
    std::thread::sleep(time_to_sleep(arguments)?);
    Ok(Done {
        value: true.into(),
        is_ok: true,
    })
}

pub fn time_to_sleep(arguments: &Arguments) -> Result<Duration, BadArgument> {
    let given = arguments.as_args().named.get("s_time");
    let time = given.map_or(Some(Duration::from_secs(10)), as_seconds);
    time.ok_or_else(|| BadArgument("s_time must be a number of seconds".to_owned()))
}
