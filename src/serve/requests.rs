//! What `state.request` has asked of each host. The host keeps the request, and only its digest is
//! kept here, so that no host can get the files of an SLS by saying that it was requested.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use rsalt_tree::Digest;
use rsalt_value::{Args, Dict};

use super::scope::by_name;
use super::{ServeError, make_private_dir};
use crate::model::{Config, ServedFiles};

/// The number in the name is the format's version.
const FOLDER: &str = "requests-1";

/// `args` are those of a `state.request`.
pub fn remember(config: &Config, id: &str, args: &Args) -> io::Result<()> {
    let arguments = by_name("state.request", args);
    let (folder, path) = (config.cachedir.join(FOLDER), path(config, id, &arguments));
    make_private_dir(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(digest(&arguments).as_bytes())?;
    file.persist(path)?;
    Ok(())
}

/// The arguments of the `state.apply` that a `state.run_request` with `args` comes to.
pub fn resolve(config: &Config, id: &str, args: &Args, stored: &Dict) -> Result<Args, ServeError> {
    let own = by_name("state.run_request", args);
    let remembered = std::fs::read_to_string(path(config, id, &own));
    let is_ours = remembered.is_ok_and(|it| it == digest(stored));
    if !is_ours && config.settings.file_scope != ServedFiles::All {
        return Err(ServeError::Refused(
            "the host's request is not the last that this controller made; run state.request again"
                .to_owned(),
        ));
    }
    own.remove("name");
    let named = stored.iter().filter(|(name, _)| is_kept(&name.to_string()));
    let named = named.chain(own.iter());
    Ok(Args {
        positional: Vec::new(),
        named: named.map(|(name, it)| (name.to_string(), it)).collect(),
    })
}

fn is_kept(argument: &str) -> bool {
    !["name", "test"].contains(&argument)
}

fn digest(arguments: &Dict) -> String {
    let given = arguments.iter().filter(|(_, value)| !value.is_none());
    let mut texts = BTreeMap::from_iter(given.map(|(name, it)| (name.to_string(), it.repr())));
    texts.retain(|name, _| is_kept(name));
    Digest::of(format!("{texts:?}").as_bytes()).to_string()
}

fn path(config: &Config, id: &str, arguments: &Dict) -> PathBuf {
    let name = arguments.get("name").filter(|name| !name.is_none());
    let name = name.map_or("default".to_owned(), |name| name.to_string());
    let both = Digest::of(format!("{id}\n{name}").as_bytes());
    config.cachedir.join(FOLDER).join(both.to_string())
}
