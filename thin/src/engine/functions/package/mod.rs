//! `state.pkg`: runs the `salt_state.tgz` in which salt-ssh sends compiled states to a host.

mod link;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rsalt_secrets::PillarRules;
use rsalt_sls::High;
use rsalt_value::json;

use self::link::PackageLink;
use super::options::RunOptions;
use crate::bridge;
use crate::host::fs::hash::Algorithm;
use crate::host::fs::{self, Perms};
use crate::host::scratch;
use crate::modules::archive::{Archive, Format, Kind};
use crate::prelude::*;

/// Applies a package of states as salt-ssh makes it: `lowstate.json`, the pillar, the grains, and
/// a folder of files for each environment.
#[function(changing, outputter = "highstate")]
pub fn pkg(
    host: &Host,
    pkg_path: PathBuf,
    /// The package's checksum. If it has another, nothing runs.
    pkg_sum: String,
    hash_type: String,
    #[arg(flatten)] options: RunOptions,
) -> Result<Return> {
    let algorithm: Algorithm = hash_type.parse()?;
    let actual = algorithm.of_file(&pkg_path)?;
    if !actual.eq_ignore_ascii_case(&pkg_sum) {
        let path = pkg_path.display();
        bail!("The {hash_type} checksum of {path} is {actual}, not {pkg_sum}");
    }
    let folder = scratch::folder()?;
    // The pillar is in it.
    let root = folder.path().join("package");
    let private = Perms::KEEP.with_mode(Some(fs::Mode::new(0o700)));
    scratch::make_dirs(&root, private)?;
    unpack(host, &pkg_path, &root).explain(|| pkg_path.display())?;

    let lowstate = read(&root, "lowstate.json")?.and_then(|it| it.to_vec());
    let Some(lowstate) = lowstate else {
        bail!("{} has no list in lowstate.json", pkg_path.display());
    };
    let chunks = lowstate.iter().map(|chunk| chunk.as_dict().cloned());
    let Some(chunks) = chunks.collect::<Option<Vec<Dict>>>() else {
        // Salt packs the errors of its compile in their place.
        return Ok(Return::new(lowstate, 1));
    };
    let part =
        |name: &str| Dict::from_value(read(&root, name)?.unwrap_or_else(|| Dict::new().into()));
    let pillar = part("pillar.json")?;
    let secrets = PillarRules::of(host.opts()).secrets(&pillar.clone().into(), &[]);
    host.link().mask(secrets);
    let link = PackageLink::new(host, &root, pillar, &part("roster_grains.json")?)?;
    // A Python that is running has the tree's modules, not the package's.
    bridge::stop();
    let ran = options.run(&host.clone().with_link(Arc::new(link)), None, &|context| {
        let has_watch = |family: &str| context.functions.has_watch(family);
        Ok(High::from_lowstate(context, &chunks)?.lower(context, &has_watch)?)
    });
    bridge::stop();
    ran
}

/// salt-ssh packs plain files alone. With no link among them, no name can lead out of `root`.
fn unpack(host: &Host, package: &Path, root: &Path) -> Result<()> {
    Archive::open(host, package, Format::Tar, None)?.each(&mut |member, content| {
        let name = &member.name;
        if name.is_absolute() || name.iter().any(|part| part == "..") {
            bail!("its member '{}' would leave its folder", name.display());
        }
        let path = root.join(name);
        match member.kind {
            Kind::Folder => scratch::make_dirs(&path, Perms::KEEP)?,
            Kind::File => {
                scratch::make_dirs(path.parent().unwrap_or(root), Perms::KEEP)?;
                scratch::fill(&path, content, Perms::KEEP.with_mode(member.mode))?;
            }
            _ => bail!("its member '{}' is not a plain file", name.display()),
        }
        Ok(())
    })
}

fn read(root: &Path, name: &str) -> Result<Option<Value>> {
    let path = root.join(name);
    if !path.is_file() {
        return Ok(None);
    }
    let text = fs::text::Text::read(&path, None)?.text;
    json::parse(&text).map(Some).explain(|| name)
}
