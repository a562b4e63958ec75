//! Every kind of resource that an undo can restore.

use super::{
    access_undo, account, alternatives_undo, apache, cmd, cron, debconf, git, init, kmod, locale,
    mount, pip, pkg, sysctl,
};
use crate::host::StoredGrains;
use crate::host::resource::{Kind, kind};
use crate::host::shared_lines::SharedLines;

#[rustfmt::skip]
pub static KINDS: &[Kind] = &[
    kind::<SharedLines>(),
    kind::<StoredGrains>(),
    kind::<access_undo::Acls>(),
    kind::<access_undo::FirewalldFile>(),
    kind::<access_undo::IptablesTable>(),
    kind::<access_undo::NftTable>(),
    kind::<account::undo::AccountRecords>(),
    kind::<account::undo_home::NewHome>(),
    kind::<alternatives_undo::Alternatives>(),
    kind::<apache::EnabledLinks>(),
    kind::<cmd::UndoCommand>(),
    kind::<cron::undo::CronLines>(),
    kind::<debconf::Questions>(),
    kind::<git::undo::NewRepository>(),
    kind::<git::undo::Position>(),
    kind::<git::undo::Setting>(),
    kind::<init::undo::ServiceActivity>(),
    kind::<init::undo::ServiceBoot>(),
    kind::<init::undo::ServiceMask>(),
    kind::<kmod::LoadedModule>(),
    kind::<locale::GeneratedLocale>(),
    kind::<mount::undo::MountPoint>(),
    kind::<mount::undo::Swap>(),
    kind::<pip::undo::PythonPackages>(),
    kind::<pkg::undo::Hold>(),
    kind::<pkg::undo::Installed>(),
    kind::<sysctl::KernelSetting>(),
];
