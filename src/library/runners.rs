//! Every runner function, for `rsalt-run` and the API. One row gives its name, its parameters, what
//! it does and its line in the manual.

use rsalt_value::Args;

use super::history::{self, HistoryQuery};
use super::manage::Listed;
use super::orchestrate::Form;
use super::upkeep::{self, Upkeep};
use crate::jobs::arguments::{Arguments, BadArgument};
use crate::jobs::queries::{self, Query};

pub struct Runner {
    pub name: &'static str,
    /// In order, with spaces between.
    pub parameters: &'static str,
    pub action: Action,
    pub about: &'static str,
}

/// The API offers the first three. The rest are the operator's alone.
#[derive(Clone, Copy)]
pub enum Action {
    /// Only reads the store.
    Query(Query),
    History(HistoryQuery),
    Ping(Listed),
    Upkeep(Upkeep),
    Orchestrate(Form),
    ClusterStatus,
    ClusterWorker,
    Bundle,
    Cancel,
    Collect,
    Flush,
    ListHeld,
    CloseHeld,
    FollowEvents,
    FollowJob,
    CheckTree,
}

pub const SLEEP: &str = "test.sleep";
const SYNC: &str = "saltenv extmod_whitelist extmod_blacklist";
const PING: &str = "tgt tgt_type timeout";

#[rustfmt::skip]
pub const RUNNERS: &[Runner] = &[
    runner("jobs.report", "jid", Action::Query(queries::by_outcome), "A job's hosts by outcome, each with its cause"),
    runner("jobs.follow", "jid", Action::FollowJob, "Show a job's output and results as they come, until it ends"),
    runner("jobs.plan", "jid", Action::Query(queries::plan), "Show a plan again"),
    runner("jobs.steps", "jid", Action::Query(queries::steps), "An orchestration's steps, each with its jobs"),
    runner("jobs.active", "", Action::Query(queries::active), "The jobs that are running"),
    runner("jobs.list_jobs", "search_function search_target start_time end_time", Action::Query(queries::list_jobs), "List jobs"),
    runner("jobs.list_jobs_filter", "count", Action::Query(queries::list_jobs_filter), "List the newest jobs"),
    runner("jobs.lookup_jid", "jid returned missing", Action::Query(queries::lookup_jid), "What each host returned"),
    runner("jobs.list_job", "jid", Action::Query(queries::list_job), "A job and its results"),
    runner("jobs.print_job", "jid", Action::Query(queries::print_job), "The same, under its jid"),
    runner("jobs.last_run", "function target", Action::Query(queries::last_run), "The newest job and its results"),
    runner("jobs.exit_success", "jid", Action::Query(queries::exit_success), "Whether each host ended ok"),
    runner("jobs.changes", "tgt since path state user until jid limit before tgt_type", Action::History(history::changes), "What changed on hosts, who did it, and the diffs"),
    runner("fleet.status", "tgt status sort tgt_type", Action::History(history::status), "Which hosts are in step, drifted, failed or unreachable"),
    runner("cluster.status", "", Action::ClusterStatus, "The cluster's workers, zones and jobs, and what is wrong"),
    runner("cluster.worker", "zone max_hosts name", Action::ClusterWorker, "Take the cluster's work, until told to stop"),
    runner("bridge.bundle", "", Action::Bundle, "Pack Salt for the hosts that need it and lack it"),
    runner("jobs.cancel", "jid terminate", Action::Cancel, "Stop a job, whichever process runs it"),
    runner("jobs.collect", "jid", Action::Collect, "Gather the results that hosts still hold"),
    runner("jobs.flush", "", Action::Flush, "Send MySQL the results that wait for it"),
    runner("jobs.import", "cachedir", Action::Upkeep(super::shared_store::import), "Copy this machine's job store into the shared one"),
    runner("jobs.vouch", "jid digest", Action::Upkeep(super::shared_store::vouch), "Review a shared job from before the cluster key, and allow it to be retried or undone"),
    runner("manage.status", PING, Action::Ping(Listed::Both), "Which hosts answer, and which do not"),
    runner("manage.up", PING, Action::Ping(Listed::Up), "The hosts that answer"),
    runner("manage.down", PING, Action::Ping(Listed::Down), "The hosts that do not"),
    runner("fileserver.update", "backend remotes", Action::Upkeep(upkeep::fileserver), "Fetch the gitfs remotes"),
    runner("git_pillar.update", "branch repo", Action::Upkeep(upkeep::git_pillar), "Fetch the git_pillar remotes"),
    runner("mine.get", "tgt fun tgt_type", Action::Upkeep(super::orchestrate::mine::get), "What hosts answer for one of their mine_functions"),
    runner("mine.update", "tgt tgt_type clear mine_functions", Action::Upkeep(upkeep::mine), "Renew the mine's last answers"),
    runner("saltutil.sync_all", SYNC, Action::Upkeep(upkeep::sync_all), "Read the tree's custom modules; jobs need no sync"),
    runner("saltutil.sync_modules", SYNC, Action::Upkeep(upkeep::sync_one), "The same"),
    runner("saltutil.sync_states", SYNC, Action::Upkeep(upkeep::sync_one), "The same"),
    runner("saltutil.sync_grains", SYNC, Action::Upkeep(upkeep::sync_one), "The same"),
    runner("saltutil.sync_runners", SYNC, Action::Upkeep(upkeep::sync_one), "The same"),
    runner(SLEEP, "s_time", Action::Upkeep(upkeep::sleep), "Wait, as between two steps"),
    runner("persist.list", "", Action::ListHeld, "The hosts whose connections are held"),
    runner("persist.stop", "", Action::CloseHeld, "Close those connections"),
    orchestrate("state.orchestrate", Form::Sls, "Run orchestration files: steps across hosts, as one job"),
    orchestrate("state.orch", Form::Sls, "The same"),
    orchestrate("state.sls", Form::Sls, "The same"),
    orchestrate("state.orchestrate_single", Form::Single, "Run one step"),
    orchestrate("state.orchestrate_high", Form::High, "Run steps that are given as data"),
    orchestrate("state.orchestrate_show_sls", Form::Show, "Show the steps of orchestration files"),
    orchestrate("state.orch_show_sls", Form::Show, "The same"),
    runner("state.event", "tagmatch count quiet pretty", Action::FollowEvents, "Follow the events of all jobs"),
    runner("tree.check", "tgt mods grains pillar saltenv pillarenv answers strict", Action::CheckTree, "Compile the state tree with no host"),
];

const fn runner(
    name: &'static str,
    parameters: &'static str,
    action: Action,
    about: &'static str,
) -> Runner {
    Runner {
        name,
        parameters,
        action,
        about,
    }
}

const fn orchestrate(name: &'static str, form: Form, about: &'static str) -> Runner {
    runner(name, form.parameters(), Action::Orchestrate(form), about)
}

impl Runner {
    pub fn named(name: &str) -> Option<&'static Self> {
        RUNNERS.iter().find(|runner| runner.name == name)
    }

    /// Positional text is read as a word of a command line.
    pub fn bind(&self, given: Args) -> Result<Arguments, BadArgument> {
        Arguments::bind(self.name, self.parameters, given)
    }
}
