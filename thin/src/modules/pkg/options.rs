//! The arguments that every `pkg` state and function may take.

use std::time::Duration;

use super::Kind;
use crate::define::named;
use crate::prelude::*;

/// As in Salt, an option that is meant for another package manager has no effect.
#[derive(Arguments, Clone)]
#[args(
    ignores(
        skip_suggestions,
        watch_flags,
        use_context,
        split_arch,
        output_loglevel
    ),
    unsupported(
        pkg_verify,
        root,
        branch,
        diff_attr,
        normalize = true,
        verify_ssl = true,
        novendorchange = true
    )
)]
pub struct Options {
    /// Take packages from this repository; on apt, from this release.
    #[arg(alias = "repo")]
    pub fromrepo: Option<String>,
    /// Accept packages that are not signed.
    pub skip_verify: bool,
    /// Compare versions without their epoch. By default, if the wanted version is exact and has none.
    pub ignore_epoch: Option<bool>,
    /// Lift a hold to change a package, and put it back. apt always does.
    pub update_holds: bool,
    /// Download, but do not install.
    #[arg(alias = "download_only")]
    pub downloadonly: bool,
    /// More variables for the package manager's environment.
    pub env: Dict,
    /// How many seconds to wait for another process to release the package manager's lock.
    #[arg(default = 600)]
    pub lock_timeout: Duration,
    /// apt: whether to install recommended packages too.
    pub install_recommends: Option<bool>,
    /// apt: upgrade the packages that are installed, and leave the others out.
    pub only_upgrade: bool,
    /// apt: take the package's configuration files over edited ones.
    pub force_conf_new: bool,
    /// apt: go ahead despite downgrades, holds and missing signatures.
    pub force_yes: bool,
    /// apt: let an upgrade downgrade packages.
    pub allow_downgrades: bool,
    /// apt: skip a refresh if the lists are younger than this many seconds.
    pub cache_valid_time: Option<Duration>,
    /// apt: a list that a refresh cannot fetch is an error. A state's `failhard` is the engine's.
    #[arg(skip)]
    pub every_list: bool,
    /// An install must remove no package.
    #[arg(skip)]
    pub keeps_others: bool,
    /// apt and zypper: let an upgrade add and remove packages.
    pub dist_upgrade: Option<bool>,
    /// dnf: repositories to switch on for this call.
    pub enablerepo: Words,
    /// dnf: repositories to switch off for this call.
    pub disablerepo: Words,
    /// dnf: the excludes to disregard.
    pub disableexcludes: Option<String>,
    /// dnf: packages to leave out.
    pub exclude: Words,
    /// dnf: settings, as `key=value`.
    pub setopt: Words,
    /// dnf: only security upgrades.
    pub security: bool,
    /// dnf: the smallest upgrades that fix a bug.
    pub minimal: bool,
    /// zypper: leave recommended packages out.
    pub no_recommends: bool,
    /// zypper: not supported.
    pub resolve_capabilities: bool,
    /// pacman: upgrade the whole system along with an install.
    pub sysupgrade: bool,
}

impl Options {
    pub fn defaults() -> Result<Self> {
        Self::bind(named(&Dict::new()))
    }

    pub(super) fn check(&self, kind: Kind) -> Result<()> {
        if self.resolve_capabilities && kind == Kind::Zypper {
            bail!("The argument 'resolve_capabilities' is not supported: name the package itself");
        }
        Ok(())
    }
}
