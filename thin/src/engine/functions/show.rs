//! The functions that render states without running them.

use indexmap::IndexSet;
use rsalt_sls::{compile, top};

use super::options::{RunOptions, named_sls};
use crate::prelude::*;

/// Returns the SLS files that the top file gives this host, by environment.
#[function(read_only)]
pub fn show_top(host: &Host, #[arg(flatten)] options: RunOptions) -> Result<Return> {
    options.show(host, &|context| Ok(top::matches(context)?.into()))
}

/// Returns the high data of all that the top file gives this host.
#[function(read_only)]
pub fn show_highstate(host: &Host, #[arg(flatten)] options: RunOptions) -> Result<Return> {
    options.show(host, &|context| {
        Ok(compile::written(context, &top::matches(context)?)?)
    })
}

/// Returns the low chunks of all that the top file gives this host, in run order.
#[function(read_only)]
pub fn show_lowstate(host: &Host, #[arg(flatten)] options: RunOptions) -> Result<Return> {
    options.show(host, &|context| {
        Ok(compile::lowstate(
            &options.chunks(context, &top::matches(context)?)?,
        ))
    })
}

/// Returns the SLS files that have states in this host's highstate, in run order.
#[function(read_only)]
pub fn show_states(host: &Host, #[arg(flatten)] options: RunOptions) -> Result<Return> {
    options.show(host, &|context| {
        let chunks = options.chunks(context, &top::matches(context)?)?;
        let names: IndexSet<_> = chunks.iter().map(|chunk| &chunk.sls).collect();
        Ok(names.into_iter().collect())
    })
}

/// Returns the high data of SLS files.
#[function(read_only)]
pub fn show_sls(
    host: &Host,
    #[arg(required)] mods: Words,
    #[arg(flatten)] options: RunOptions,
) -> Result<Return> {
    options.show(host, &|context| {
        Ok(compile::high(context, &named_sls(context, &mods), &options.excluded())?.to_value())
    })
}

/// Returns the low chunks of SLS files, in run order.
#[function(read_only)]
pub fn show_low_sls(
    host: &Host,
    #[arg(required)] mods: Words,
    #[arg(flatten)] options: RunOptions,
) -> Result<Return> {
    options.show(host, &|context| {
        Ok(compile::lowstate(
            &options.chunks(context, &named_sls(context, &mods))?,
        ))
    })
}

/// Says whether these SLS files exist and render.
#[function(read_only)]
pub fn sls_exists(
    host: &Host,
    #[arg(required)] mods: Words,
    #[arg(flatten)] options: RunOptions,
) -> Result<bool> {
    Ok(show_sls(host, mods, options)?.retcode == 0)
}

/// Says whether these SLS files declare all of these IDs.
#[function(read_only)]
pub fn id_exists(
    host: &Host,
    #[arg(required)] ids: Words,
    #[arg(required)] mods: Words,
    #[arg(flatten)] options: RunOptions,
) -> Result<Return> {
    options.show(host, &|context| {
        let chunks = options.chunks(context, &named_sls(context, &mods))?;
        Ok(ids
            .iter()
            .all(|id| chunks.iter().any(|chunk| chunk.id == *id))
            .into())
    })
}
