//! Files, directories and links.

mod accumulated;
mod attributes;
mod cached;
mod clean;
mod contents;
mod decode;
mod directory;
mod edit;
mod extend;
mod keyvalue;
mod managed;
mod new_file;
mod node;
mod patch;
mod presence;
mod pruned;
mod recurse;
mod retention;
mod serialize;
mod symlink;
mod target;
mod tidied;
mod transfer;
mod written;

use crate::prelude::*;

pub static STATES: Family<StateFunction> = Family::new(
    "file",
    &[
        state::<presence::Absent>("absent"),
        state::<accumulated::Accumulated>("accumulated"),
        state::<extend::Append>("append"),
        state::<edit::BlockReplace>("blockreplace"),
        state::<cached::Cached>("cached"),
        state::<edit::Comment>("comment"),
        state::<transfer::Copy>("copy"),
        state::<decode::Decode>("decode"),
        state::<directory::Directory>("directory"),
        state::<presence::Exists>("exists"),
        state::<node::HardLink>("hardlink"),
        state::<keyvalue::KeyValue>("keyvalue"),
        state::<edit::Line>("line"),
        state::<managed::Managed>("managed"),
        state::<presence::Missing>("missing"),
        state::<node::Node>("mknod"),
        state::<cached::NotCached>("not_cached"),
        state::<patch::Patch>("patch"),
        state::<extend::Prepend>("prepend"),
        state::<pruned::Pruned>("pruned"),
        state::<recurse::Recurse>("recurse"),
        state::<transfer::Rename>("rename"),
        state::<edit::Replace>("replace"),
        state::<retention::RetentionSchedule>("retention_schedule"),
        state::<serialize::Serialize>("serialize"),
        state::<symlink::Symlink>("symlink"),
        state::<tidied::Tidied>("tidied"),
        state::<presence::Touch>("touch"),
        state::<edit::Uncomment>("uncomment"),
    ],
);

/// The failure of a state that edits a file which is not there. A dry run lets it pass if an
/// earlier state would have made the file.
fn missing_file<Plan>(run: &Run, name: &str, error: String) -> Result<Check<Plan>> {
    if run.promised(&Promise::File(name.into())) {
        let comment = format!("File {name} would be edited once an earlier state has made it");
        return Ok(Check::blocked(Error::new(error), comment, Dict::new()));
    }
    Err(Error::new(error))
}
