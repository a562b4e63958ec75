//! Questions about the `salt://` tree.

use std::collections::BTreeSet;

use rsalt_tree::{Lookup, LookupKind};
use rsalt_value::{Error, Result, Value};

use super::paths::{dirname, joined, normpath};
use super::{Call, Function, function};
use crate::sls_names;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("cp.envs", "", "The environments of the state tree.", |call| Ok(call.context.files.envs().map_err(Error::new)?.into())),
    function("cp.list_master", "saltenv=None, prefix=''", "The files of the state tree.", |call| listing(call, LookupKind::FileNames, files)),
    function("cp.list_master_dirs", "saltenv=None, prefix=''", "The directories of the state tree.", |call| listing(call, LookupKind::FolderNames, folders)),
    function("cp.list_states", "saltenv=None", "The names of all SLS files.", states),
    function("slsutil.file_exists", "path, saltenv=None", "Whether the state tree has this file.",
        |call| Ok(has(call, &call.text("path")?, files)?.into())),
    function("slsutil.dir_exists", "path, saltenv=None", "Whether the state tree has this directory.",
        |call| Ok(has(call, &call.text("path")?, folders)?.into())),
    function("slsutil.path_exists", "path, saltenv=None", "Whether the state tree has this file or directory.",
        |call| Ok(has(call, &call.text("path")?, paths)?.into())),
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

fn folders(call: &Call<'_>) -> Result<BTreeSet<String>> {
    call.context
        .files
        .folders(&call.saltenv()?)
        .map_err(Error::new)
}

fn paths(call: &Call<'_>) -> Result<BTreeSet<String>> {
    let mut paths = files(call)?;
    paths.append(&mut folders(call)?);
    Ok(paths)
}

type Lister = fn(&Call<'_>) -> Result<BTreeSet<String>>;

fn look_up(call: &Call<'_>, kind: LookupKind, path: &str) -> Result<()> {
    let lookup = Lookup::new(kind, &call.saltenv()?, path);
    call.context.files.look_up(lookup).map_err(Error::new)
}

fn has(call: &Call<'_>, path: &str, list: Lister) -> Result<bool> {
    look_up(call, LookupKind::Exists, path)?;
    Ok(list(call)?.contains(path))
}

fn listing(call: &Call<'_>, kind: LookupKind, list: Lister) -> Result<Value> {
    let prefix = call.text("prefix")?;
    let prefix = prefix.trim_matches('/');
    look_up(call, kind, prefix)?;
    let paths = list(call)?.into_iter();
    Ok(paths.filter(|path| path.starts_with(prefix)).collect())
}

fn states(call: &Call<'_>) -> Result<Value> {
    look_up(call, LookupKind::SlsNames, "*")?;
    let names = sls_names(&*call.context.files, &call.saltenv()?);
    Ok(names.map_err(Error::new)?.into())
}

fn find_up(call: &Call<'_>) -> Result<Value> {
    let start = if call.flag("startpath") {
        normpath(&call.text("startpath")?)
    } else {
        ".".to_owned()
    };
    if start != "." && !has(call, &start, paths)? {
        return Err(format!("Starting path not found in the state tree: {start}").into());
    }
    let names = call
        .get("filenames")
        .to_vec()
        .unwrap_or_else(|| vec![call.get("filenames")]);
    let upwards = std::iter::successors(Some(start.as_str()), |path| {
        (!path.is_empty()).then(|| dirname(path))
    });
    let candidates = upwards.flat_map(|path| {
        names
            .iter()
            .map(move |name| normpath(&joined(path, &name.to_string())))
    });
    for path in candidates {
        if has(call, &path, paths)? {
            return Ok(path.into());
        }
    }
    Err("File pattern(s) not found in path ancestry".into())
}
