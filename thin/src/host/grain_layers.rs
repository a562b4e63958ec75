//! A host's grains, weakest first: its own facts, the site's `_grains`, `/etc/salt/grains`, those
//! that `grains.setval` stored, and the roster's.

#![allow(clippy::disallowed_methods, reason = "files of the state folder")]

use std::collections::BTreeSet;
use std::fmt;
use std::io::{ErrorKind, Write};
use std::path::Path;

use rsalt_value::{Dict, Value, dict, json};
use rsalt_wire::ChangedGrains;

use super::resource::Restorable;
use super::{Change, Changer, Host, edit_lock, grains};
use crate::error::{Error, Explain, Result, bail};

const STATIC_FILE: &str = "/etc/salt/grains";
const OS_RELEASE: &str = "/etc/os-release";
const STORE: &str = "grains.json";
const STORE_VERSION: i64 = 1;

#[derive(Default, serde::Deserialize)]
struct Store {
    grains: Dict,
    /// Grains of the static file that were deleted. That file is the operator's, and stays as it is.
    #[serde(default)]
    removed: BTreeSet<String>,
}

impl Host {
    pub fn grains(&self) -> Dict {
        let known = self.machine.grains.lock();
        if let Some(grains) = &*known.borrow() {
            return grains.clone();
        }
        let grains = self.core_grains();
        known.replace(Some(grains.clone()));
        self.add_layers(&grains);
        grains
    }

    /// Why the site's `_grains` could not be read.
    pub fn grain_failure(&self) -> Option<String> {
        self.grains();
        self.machine.grain_failure.lock().clone()
    }

    pub fn grain_text(&self, name: &str) -> Option<String> {
        let grain = self.grains().get(name).filter(|value| !value.is_none());
        grain.map(|value| value.to_string())
    }

    /// The next use of the grains reads them afresh.
    pub fn forget_grains(&self) {
        self.machine.grains.lock().take();
    }

    /// Does a job's work, and reads the grains again if what they come from has changed.
    pub fn watching_grains<T>(&self, work: impl FnOnce() -> T) -> (T, Option<Box<ChangedGrains>>) {
        let store = self.link().call().state_dir.join(STORE);
        let sources = || {
            let files = [store.as_path(), STATIC_FILE.as_ref(), OS_RELEASE.as_ref()];
            let name = rustix::system::uname().nodename().to_owned();
            (files.map(|path| std::fs::read(path).ok()), name)
        };
        let before = sources();
        let done = work();
        let changed = (sources() != before).then(|| {
            self.forget_grains();
            let grains = self.grains();
            Box::new(ChangedGrains {
                grains: grains.loaded(),
                deferred: grains.deferred_names(),
            })
        });
        (done, changed)
    }

    fn core_grains(&self) -> Dict {
        let all = grains::core(self.id());
        // As in Salt, the reverse lookups of every address are made only on request.
        let wants_fqdns = self.option("enable_fqdns_grains");
        if !wants_fqdns.is_some_and(|wanted| wanted.is_truthy()) {
            all.insert("fqdns", Vec::<Value>::new());
        }
        all
    }

    fn add_layers(&self, all: &Dict) {
        let call = self.link().call();
        let warn = |error: Error| self.warn(format!("Some grains are missing. {error}"));
        let from_site = self.dispatch().site_grains(self, all);
        let failure = from_site.as_ref().err();
        *self.machine.grain_failure.lock() = failure.map(|it| format!("No state ran: {it}"));
        let from_site = from_site.map_err(warn).unwrap_or_default();
        if !from_site.is_empty() {
            // One of them may have read a pillar that was rendered without them.
            self.forget_pillar();
        }
        all.update(&from_site);
        let from_file = read_static().map_err(warn).unwrap_or_default();
        let store = read_store(&call.state_dir.join(STORE))
            .map_err(warn)
            .unwrap_or_default();
        for name in &store.removed {
            from_file.remove(name);
        }
        all.update(&from_file);
        all.update(&store.grains);
        all.update(&call.grains.deep_copy());
        all.insert("id", call.id.as_str());
    }

    /// The grains to build a change on: with what other jobs have stored since this one began, and
    /// with the store claimed.
    pub fn grains_to_change(&self) -> Dict {
        let (all, call) = (self.grains(), self.link().call());
        let path = call.state_dir.join(STORE);
        // A failure of either comes again in `store_grains`.
        if edit_lock::may_change()
            && edit_lock::claim(&path).is_ok()
            && let Ok(store) = read_store(&path)
        {
            let is_overridden = |name: &str| name == "id" || call.grains.contains_key(name);
            let stored = store.grains.iter();
            all.extend(stored.filter(|(name, _)| !is_overridden(&name.to_string())));
        }
        all
    }
}

impl Changer {
    /// Stores grains for later jobs, and shows them to this one. `None` removes a grain.
    pub fn store_grains(&self, changes: &[(String, Option<Value>)]) -> Result<()> {
        let apply = |grains: &Dict| {
            for (name, value) in changes {
                match value {
                    Some(value) => grains.insert(name, value.deep_copy()),
                    None => grains.remove(name),
                };
            }
        };
        let from_file = read_static().unwrap_or_default();
        let edit = |store: &mut Store| {
            apply(&store.grains);
            for (name, value) in changes {
                store.removed.remove(name);
                if value.is_none() && from_file.contains_key(name) {
                    store.removed.insert(name.clone());
                }
            }
            Ok(())
        };
        let names = StoredGrains(changes.iter().map(|(name, _)| name.clone()).collect());
        self.tracked(&names, || self.edit_store(edit))?;
        apply(&self.grains());

        let roster = &self.link().call().grains;
        for (name, _) in changes.iter().filter(|(name, _)| roster.contains_key(name)) {
            self.warn(format!(
                "The roster sets the grain '{name}', and later jobs will see its value"
            ));
        }
        Ok(())
    }

    fn edit_store(&self, edit: impl FnOnce(&mut Store) -> Result<()>) -> Result<()> {
        let dir = self.link().persistent_dir()?;
        let path = dir.join(STORE);
        let saving = || format!("Cannot store grains in {}", path.display());
        edit_lock::claim(&path)?;
        let mut store = read_store(&path)?;
        edit(&mut store)?;
        let stored = dict! {"version" => STORE_VERSION, "grains" => store.grains, "removed" => store.removed};
        let text = json::dump(&stored.into())?;
        let store = || -> Result<_> {
            let mut file = tempfile::NamedTempFile::new_in(&dir)?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            Ok(file.persist(&path)?)
        };
        let saved = self.make(Change::Write(&path), store);
        saved.map(drop).explain(saving)
    }
}

/// Some of the stored grains, by name.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct StoredGrains(Vec<String>);

impl fmt::Display for StoredGrains {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "grain {}", self.0.join(", "))
    }
}

impl Restorable for StoredGrains {
    const KIND: &'static str = "grains";
    /// Of each: its value as JSON, and whether it is among the removed.
    type State = Vec<(Option<String>, bool)>;

    fn read(&self, host: &Host) -> Result<Self::State> {
        let store = read_store(&host.link().call().state_dir.join(STORE))?;
        let read = |name: &String| -> Result<_> {
            let value = store.grains.get(name).map(|value| json::dump(&value));
            Ok((value.transpose()?, store.removed.contains(name)))
        };
        self.0.iter().map(read).collect()
    }

    fn restore(
        &self,
        changer: &Changer,
        before: &Self::State,
        _: Option<&Self::State>,
    ) -> Result<Vec<String>> {
        changer.edit_store(|store| {
            for (name, (value, is_removed)) in self.0.iter().zip(before) {
                match value {
                    Some(value) => store.grains.insert(name, json::parse(value)?),
                    None => store.grains.remove(name),
                };
                store.removed.remove(name);
                store.removed.extend(is_removed.then(|| name.clone()));
            }
            Ok(())
        })?;
        changer.forget_grains();
        Ok(Vec::new())
    }
}

fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read
            .map(Some)
            .explain(|| format!("Cannot read {}", path.display())),
    }
}

fn read_static() -> Result<Dict> {
    let Some(bytes) = read_if_present(Path::new(STATIC_FILE))? else {
        return Ok(Dict::new());
    };
    let text = rsalt_yaml::decode(&bytes).explain(|| STATIC_FILE)?;
    match rsalt_yaml::load(&text).explain(|| STATIC_FILE)? {
        Value::Dict(grains) => Ok(grains),
        Value::None => Ok(Dict::new()),
        _ => bail!("{STATIC_FILE} does not hold a dictionary"),
    }
}

fn read_store(path: &Path) -> Result<Store> {
    let Some(bytes) = read_if_present(path)? else {
        return Ok(Store::default());
    };
    let store = json::parse(&String::from_utf8_lossy(&bytes)).explain(|| path.display())?;
    if store.get("version").and_then(|version| version.as_i64()) != Some(STORE_VERSION) {
        bail!("{} is in an unknown format", path.display());
    }
    rsalt_value::from_value(store).explain(|| path.display())
}
