//! `saltutil.sync_*`. Every job brings the site's modules as they are, so nothing is left to sync.

use crate::bridge;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "saltutil",
    &[
        REFRESH_MODULES,
        SYNC_ALL,
        SYNC_MODULES.named("sync_beacons"),
        SYNC_MODULES.named("sync_clouds"),
        SYNC_MODULES.named("sync_engines"),
        SYNC_MODULES.named("sync_executors"),
        SYNC_MODULES.named("sync_grains"),
        SYNC_MODULES.named("sync_log_handlers"),
        SYNC_MODULES.named("sync_matchers"),
        SYNC_MODULES,
        SYNC_MODULES.named("sync_output"),
        SYNC_MODULES.named("sync_outputters"),
        SYNC_MODULES.named("sync_pillar"),
        SYNC_MODULES.named("sync_proxymodules"),
        SYNC_MODULES.named("sync_renderers"),
        SYNC_MODULES.named("sync_resources"),
        SYNC_MODULES.named("sync_returners"),
        SYNC_MODULES.named("sync_sdb"),
        SYNC_MODULES.named("sync_serializers"),
        SYNC_MODULES.named("sync_states"),
        SYNC_MODULES.named("sync_thorium"),
        SYNC_MODULES.named("sync_tops"),
        SYNC_MODULES.named("sync_utils"),
        SYNC_MODULES.named("sync_wrapper"),
    ],
);

/// The keys of `sync_all`'s answer.
const KINDS: &str = "tops clouds beacons modules states sdb grains renderers returners output \
    utils log_handlers executors proxymodules engines thorium serializers matchers resources \
    pillar wrapper";

#[derive(Arguments)]
#[args(ignores(extmod_whitelist, extmod_blacklist, clean_pillar_cache))]
pub struct Syncing {
    #[arg(name = "saltenv")]
    _saltenv: Option<Value>,
    /// Have the bridge look for Python packages afresh.
    #[arg(default = true)]
    refresh: bool,
}

/// Returns an empty list: each job brings the site's modules with it.
#[function(read_only)]
pub fn sync_modules(host: &Host, #[arg(flatten)] options: Syncing) -> Result<List> {
    if options.refresh {
        bridge::reload(host);
    }
    Ok(List::new())
}

/// Returns an empty list for each kind of module: each job brings them with it.
#[function(read_only)]
pub fn sync_all(host: &Host, #[arg(flatten)] options: Syncing) -> Result<Dict> {
    sync_modules(host, options)?;
    Ok(KINDS.split(' ').map(|kind| (kind, List::new())).collect())
}

/// Has the bridge look for Python packages afresh.
#[function(read_only, kwargs)]
pub fn refresh_modules(host: &Host) -> Result<bool> {
    bridge::reload(host);
    Ok(true)
}
