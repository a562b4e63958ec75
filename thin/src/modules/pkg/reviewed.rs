//! Holds an install to the versions of the plan that the run applies.

use std::collections::BTreeMap;

use super::{Package, PackageSpec, Packages};
use crate::prelude::*;

impl Packages<'_> {
    /// Puts each reviewed version in place of today's choice. One that the repositories no longer
    /// have is left, so that the check of the plan sees the difference.
    pub fn prefer_reviewed(&self, chosen: &mut BTreeMap<String, String>) -> Result<()> {
        let host = self.tool.host;
        let mut moved = Vec::new();
        for (name, version) in chosen.iter() {
            let reviewed = host.reviewed_version(name).filter(|it| it != version);
            moved.extend(reviewed.map(|reviewed| (name.clone(), reviewed.to_owned())));
        }
        if moved.is_empty() {
            return Ok(());
        }
        let offered = self.offered(&Vec::from_iter(moved.iter().map(|(name, _)| &**name)))?;
        moved.retain(|(name, version)| offered.get(name).is_some_and(|all| all.contains(version)));
        chosen.extend(moved);
        Ok(())
    }

    /// A version is named only where the tool would choose another, since apk would keep to it
    /// for ever.
    pub(super) fn pin_reviewed(
        &self,
        requests: &[&PackageSpec],
        items: &mut [Package],
    ) -> Result<()> {
        let reviewed = |request: &PackageSpec| {
            let version = self.tool.host.reviewed_version(&request.name)?.to_owned();
            let admits = |wanted| self.satisfies(std::slice::from_ref(&version), &wanted);
            let is_admitted = request.constraint().is_none_or(admits);
            is_admitted.then_some(version)
        };
        let pinned = requests.iter().filter(|it| reviewed(it).is_some());
        let names = Vec::from_iter(pinned.map(|request| request.name.as_str()));
        if names.is_empty() {
            return Ok(());
        }
        let candidates = self.manager.candidates(&self.tool, &names)?;
        for (request, item) in requests.iter().zip(items) {
            let chosen = item.version.as_ref().or(candidates.get(&item.name));
            if let Some(version) = reviewed(request).filter(|it| Some(it) != chosen) {
                item.version = Some(version);
            }
        }
        Ok(())
    }
}
