//! The `pkg` execution functions.

mod change;
mod query;
mod repositories;

use change::*;
use query::*;
use repositories::*;

use crate::prelude::*;

#[rustfmt::skip]
pub static FUNCTIONS: Family<Function> = Family::new("pkg", &[
    AUTOREMOVE, HOLD, INSTALL, PURGE, REFRESH_DB, REMOVE, UNHOLD, UPGRADE, UPGRADE.named("update"),
    FILE_DICT, FILE_LIST, GET_SELECTIONS, LATEST_VERSION, LATEST_VERSION.named("available_version"),
    LIST_HOLDS, LIST_PKGS, LIST_REPO_PKGS, LIST_UPGRADES, LIST_UPGRADES.named("list_updates"),
    NORMALIZE_NAME, OWNER, UPGRADE_AVAILABLE, VERSION, VERSION_CMP,
    DEL_REPO, GET_REPO, LIST_REPOS, MOD_REPO,
]);
