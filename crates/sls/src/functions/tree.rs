//! Questions about the `salt://` tree.

use std::collections::BTreeSet;

use rsalt_value::{Error, Result, Value};

use super::paths::{dirname, joined, normpath};
use super::{Call, Function, function};
use crate::sls_names;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("cp.envs", "", "The environments of the state tree.", |call| Ok(call.context.files.envs().map_err(Error::new)?.into())),
    function("cp.list_master", "saltenv=None, prefix=''", "The files of the state tree.", |call| with_prefix(call, files(call)?)),
    function("cp.list_master_dirs", "saltenv=None, prefix=''", "The directories of the state tree.", |call| with_prefix(call, directories(&files(call)?))),
    function("cp.list_states", "saltenv=None", "The names of all SLS files.", states),
    function("slsutil.file_exists", "path, saltenv=None", "Whether the state tree has this file.",
        |call| Ok(files(call)?.contains(&call.text("path")?).into())),
    function("slsutil.dir_exists", "path, saltenv=None", "Whether the state tree has this directory.",
        |call| Ok(directories(&files(call)?).contains(&call.text("path")?).into())),
    function("slsutil.path_exists", "path, saltenv=None", "Whether the state tree has this file or directory.",
        |call| Ok(paths(call)?.contains(&call.text("path")?).into())),
    function("slsutil.findup", "startpath, filenames, saltenv=None", "The nearest file of these names in a directory of the state tree, or above it.", find_up),
];

fn files(call: &Call<'_>) -> Result<BTreeSet<String>> {
    Ok(call
        .context
        .files
        .list(&call.saltenv()?)
        .map_err(Error::new)?
        .into_iter()
        .collect())
}

fn directories(files: &BTreeSet<String>) -> BTreeSet<String> {
    let ancestors = files
        .iter()
        .flat_map(|file| file.match_indices('/').map(|(end, _)| &file[..end]));
    ancestors.map(str::to_owned).collect()
}

fn paths(call: &Call<'_>) -> Result<BTreeSet<String>> {
    let mut paths = files(call)?;
    paths.append(&mut directories(&paths));
    Ok(paths)
}

fn with_prefix(call: &Call<'_>, paths: BTreeSet<String>) -> Result<Value> {
    let prefix = call.text("prefix")?;
    Ok(paths
        .into_iter()
        .filter(|path| path.starts_with(prefix.trim_matches('/')))
        .collect())
}

fn states(call: &Call<'_>) -> Result<Value> {
    let names = sls_names(&*call.context.files, &call.saltenv()?);
    Ok(names.map_err(Error::new)?.into())
}

fn find_up(call: &Call<'_>) -> Result<Value> {
    let paths = paths(call)?;
    let start = if call.flag("startpath") {
        normpath(&call.text("startpath")?)
    } else {
        ".".to_owned()
    };
    if start != "." && !paths.contains(&start) {
        return Err(format!("Starting path not found in the state tree: {start}").into());
    }
    let names = call
        .get("filenames")
        .to_vec()
        .unwrap_or_else(|| vec![call.get("filenames")]);
    let upwards = std::iter::successors(Some(start.as_str()), |path| {
        (!path.is_empty()).then(|| dirname(path))
    });
    let mut candidates = upwards.flat_map(|path| {
        names
            .iter()
            .map(move |name| normpath(&joined(path, &name.to_string())))
    });
    Ok(candidates
        .find(|path| paths.contains(path))
        .ok_or("File pattern(s) not found in path ancestry")?
        .into())
}
