//! `saltutil.sync_*`, which trees run before they use their own modules.

use std::convert::Infallible;

use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "saltutil",
    &[
        state::<Synced>("sync_all"),
        state::<Synced>("sync_beacons"),
        state::<Synced>("sync_clouds"),
        state::<Synced>("sync_engines"),
        state::<Synced>("sync_executors"),
        state::<Synced>("sync_grains"),
        state::<Synced>("sync_log_handlers"),
        state::<Synced>("sync_matchers"),
        state::<Synced>("sync_modules"),
        state::<Synced>("sync_output"),
        state::<Synced>("sync_outputters"),
        state::<Synced>("sync_pillar"),
        state::<Synced>("sync_proxymodules"),
        state::<Synced>("sync_renderers"),
        state::<Synced>("sync_resources"),
        state::<Synced>("sync_returners"),
        state::<Synced>("sync_sdb"),
        state::<Synced>("sync_serializers"),
        state::<Synced>("sync_states"),
        state::<Synced>("sync_thorium"),
        state::<Synced>("sync_tops"),
        state::<Synced>("sync_utils"),
        state::<Synced>("sync_wrapper"),
    ],
);

/// Changes nothing: each job brings the site's modules with it.
#[derive(Arguments)]
#[args(ignores(
    saltenv,
    refresh,
    extmod_whitelist,
    extmod_blacklist,
    clean_pillar_cache
))]
pub struct Synced {
    #[arg(name = "name")]
    _name: String,
}

impl State for Synced {
    type Plan = Infallible;

    fn check(&self, _run: &Run) -> Result<Check<Infallible>> {
        Ok(Check::satisfied("No updates to sync"))
    }

    fn apply(&self, plan: Infallible, _host: &Changer) -> Result<Report> {
        match plan {}
    }
}
