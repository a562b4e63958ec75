//! Runs the states of one template that is not in the tree.

use rsalt_sls::{High, Source};

use super::options::RunOptions;
use crate::host::fs;
use crate::prelude::*;

/// Applies a text in the form of an SLS file. It cannot include another.
#[function(changing, outputter = "highstate")]
pub fn template_str(
    host: &Host,
    tem: String,
    #[arg(flatten)] options: RunOptions,
) -> Result<Return> {
    run(host, &Source::text("<template-str>", &tem), &options)
}

/// As `state.template_str`, for an SLS file on the host. The controller cannot read it, so name
/// the `salt://` files that it uses in `extra_filerefs`.
#[function(changing, outputter = "highstate")]
pub fn template(host: &Host, tem: String, #[arg(flatten)] options: RunOptions) -> Result<Return> {
    let path = format!("{}.sls", tem.strip_suffix(".sls").unwrap_or(&tem));
    run(host, &Source::bytes(&path, &fs::read(&path)?)?, &options)
}

fn run(host: &Host, source: &Source, options: &RunOptions) -> Result<Return> {
    options.run(host, None, &|context| {
        let has_watch = |family: &str| context.functions.has_watch(family);
        Ok(High::from_template(context, source)?.lower(context, &has_watch)?)
    })
}
