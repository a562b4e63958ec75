//! What of its site a job needs, and which jobs no worker can do.

use rsalt_sls::pure;

use super::{ParcelError, Result};
use crate::model::{Config, Host, Job, Work, signatures, zone_name};
use crate::serve::bridge::SitePython;

/// Their own functions read neither the tree nor the pillar.
const SELF_CONTAINED: [&str; 6] = ["disk", "grains", "network", "service", "status", "test"];
/// Their own functions read the tree only where an argument says so.
const BY_ARGUMENT: [&str; 4] = ["cmd", "config", "pillar", "pkg"];
/// They call any other.
const CALLERS: [&str; 2] = ["test.cross_test", "test.try"];

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Needs {
    Nothing,
    /// With the site's Python modules.
    Pillar,
    /// The tree, and the whole roster for the mine.
    All,
}

/// A function that is not known to need less gets all. It blocks.
pub(super) fn of(work: &Work, python: &SitePython) -> Needs {
    let (function, args) = match work {
        Work::Raw { .. } => return Needs::Nothing,
        Work::Collect => return Needs::All,
        Work::Call { function, args } => (function.as_str(), args),
    };
    let mut values = args.positional.iter().chain(args.named.values());
    let names_files = values.any(|it| {
        ["salt:", "{{", "{%"]
            .iter()
            .any(|sign| it.repr().contains(sign))
    });
    let is_native = (signatures::functions().contains_key(function)
        || pure::find(function).is_some())
        && !CALLERS.contains(&function)
        && python.needs().of_function(function, []).is_none()
        && python.needs().of_wrapper(function).is_none();
    let family = function.split('.').next().unwrap_or_default();
    let is_contained = SELF_CONTAINED.contains(&family);
    if !is_native || names_files || args.named.contains_key("template") {
        Needs::All
    } else if is_contained && python.read().controller_files.is_empty() {
        Needs::Nothing
    } else if is_contained || BY_ARGUMENT.contains(&family) {
        Needs::Pillar
    } else {
        Needs::All
    }
}

/// Refuses what works only on the machine where the job is typed.
pub fn check(config: &Config, job: &Job, hosts: &[Host]) -> Result<()> {
    let unfit = |why: &str| Err(ParcelError::Unfit(why.to_owned()));
    let function = job.work.function();
    if job.spec.provenance.is_copy {
        return unfit(
            "rsalt-cp does not run on the cluster, since workers cannot reach your files. \
             Add --no-cluster, or put them in the state tree for cp.get_file or file.managed",
        );
    } else if matches!(function, "cp.push" | "cp.push_dir") {
        return unfit(&format!(
            "{function} does not run on the cluster, since its files would land on the workers. \
             Read them with file.read, or run it on a worker's machine with --no-cluster"
        ));
    } else if matches!(function, "state.request" | "state.run_request") {
        return unfit(&format!(
            "{function} does not run on the cluster, since one machine keeps the request. \
             Use --plan and --apply-plan"
        ));
    } else if config.settings.ssh_key_deploy {
        return unfit(
            "--key-deploy does not go with --cluster, since each worker has its own key. \
             Run it on each worker's machine, or add their keys with ssh_auth.present",
        );
    } else if job.feed.stdin.as_ref().is_some_and(|it| !it.has_ended()) {
        return unfit(
            "a job on the cluster takes all of its input with it, and stdin is long or still \
             open. Add --stdin to wait for its end, or give `< /dev/null`",
        );
    }
    for host in hosts {
        if let Some((zone, Err(kind))) = host.zone.as_ref().map(|it| (it, zone_name(it))) {
            let id = &host.id;
            return unfit(&format!(
                "`zone` of host `{id}` must be {kind}, not {zone:?}"
            ));
        }
    }
    Ok(())
}
