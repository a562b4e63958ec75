//! A site's own Python modules, as far as their text tells. With this, a job knows without
//! starting Python whether a call is one of theirs.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The folders that hold modules, each written with `_` in front in a state tree.
pub const KINDS: [&str; 10] = [
    "grains",
    "modules",
    "pillar",
    "renderers",
    "sdb",
    "serializers",
    "states",
    "tops",
    "utils",
    "wrapper",
];

/// Hosts run no module of these kinds.
const CONTROLLER_KINDS: [&str; 3] = ["pillar", "tops", "wrapper"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SiteModules(pub Vec<SiteModule>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SiteModule {
    /// One of [`KINDS`].
    pub kind: String,
    /// The name of its file or package.
    pub stem: String,
    /// The names that its functions may go by.
    pub families: Vec<String>,
    pub functions: Vec<String>,
    /// Whether it imports Salt as it loads, or calls a module of the site that does.
    pub needs_salt: bool,
}

/// The folders of modules in these roots, each with its kind. `prefix` is what their names
/// start with.
pub fn folders(roots: &[PathBuf], prefix: &str) -> Vec<(&'static str, PathBuf)> {
    let all = roots
        .iter()
        .flat_map(|root| KINDS.map(|kind| (kind, root.join(format!("{prefix}{kind}")))));
    all.filter(|(_, folder)| folder.is_dir()).collect()
}

/// Each file in those folders, under a path such as `modules/ufw.py`.
pub fn files(folders: &[(&'static str, PathBuf)]) -> Vec<(String, PathBuf)> {
    let mut files = Vec::new();
    for (kind, folder) in folders {
        let walk = walkdir::WalkDir::new(folder).follow_links(true);
        for entry in walk.sort_by_file_name().into_iter().flatten() {
            let path = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            let path = format!("{kind}/{}", path.display());
            if entry.file_type().is_file() && is_source(&path) {
                files.push((path, entry.into_path()));
            }
        }
    }
    files
}

/// For a path of a state tree such as `_modules/ufw.py`, the name that [`files`] would give it.
pub fn name_in_tree(path: &str) -> Option<&str> {
    let name = path.strip_prefix('_')?;
    let (kind, _) = name.split_once('/')?;
    (KINDS.contains(&kind) && is_source(name)).then_some(name)
}

/// Whether hosts run the module of a path such as `modules/ufw.py`.
pub fn is_for_hosts(name: &str) -> bool {
    !CONTROLLER_KINDS.contains(&name.split('/').next().unwrap_or(name))
}

/// Compiled files would be stale, or those of another Python.
fn is_source(path: &str) -> bool {
    !path.ends_with(".pyc")
}

impl SiteModules {
    /// From the result of [`files`].
    pub fn read(files: &[(String, PathBuf)]) -> Self {
        let read = |(path, file): &(String, PathBuf)| {
            let (kind, name) = path.split_once('/')?;
            let stem = name
                .strip_suffix("/__init__.py")
                .or_else(|| name.strip_suffix(".py"))?;
            let is_module = !stem.starts_with(['_', '.']) && !stem.contains('/');
            let text = is_module.then(|| text_of(file))?;
            Some((SiteModule::parse(kind, stem, &text), text))
        };
        let (mut modules, texts): (Vec<_>, Vec<_>) = files.iter().filter_map(read).unzip();
        let mut settled = false;
        while !std::mem::replace(&mut settled, true) {
            for (index, text) in texts.iter().enumerate() {
                let is_used = |other: &SiteModule| other.needs_salt && other.is_used_by(text);
                if !modules[index].needs_salt && modules.iter().any(is_used) {
                    (modules[index].needs_salt, settled) = (true, false);
                }
            }
        }
        Self(modules)
    }

    /// A host must know the names of wrappers, to pass their calls on.
    #[must_use]
    pub fn for_hosts(&self) -> Self {
        let modules = self
            .0
            .iter()
            .filter(|module| module.kind == "wrapper" || is_for_hosts(&module.kind));
        Self(modules.cloned().collect())
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &SiteModule> {
        self.0.iter().filter(move |module| module.kind == kind)
    }

    pub fn of_family(&self, kind: &str, family: &str) -> impl Iterator<Item = &SiteModule> {
        self.of_kind(kind)
            .filter(move |module| module.families.iter().any(|name| name == family))
    }

    /// The module that has a function such as `ufw.enable`.
    pub fn defining<'a>(&'a self, kind: &'a str, name: &'a str) -> Option<&'a SiteModule> {
        let (family, function) = name.split_once('.')?;
        self.of_family(kind, family)
            .find(|module| module.functions.iter().any(|name| name == function))
    }
}

fn text_of(file: &Path) -> String {
    let bytes = fs::read(file).unwrap_or_default();
    encoding_rs::UTF_8.decode(&bytes).0.into_owned()
}

impl SiteModule {
    /// How messages name it.
    pub fn path(&self) -> String {
        format!("_{}/{}.py", self.kind, self.stem)
    }

    fn parse(kind: &str, stem: &str, text: &str) -> Self {
        let mut module = Self {
            kind: kind.to_owned(),
            stem: stem.to_owned(),
            families: vec![stem.to_owned()],
            functions: Vec::new(),
            needs_salt: false,
        };
        // The statement at the left margin that the line belongs to.
        let mut inside = "";
        for line in text.lines() {
            if line.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') {
                let (first, second) = (word(line), line.split_whitespace().nth(1));
                let second = word(second.unwrap_or_default());
                inside = if first == "def" { second } else { first };
                match first {
                    "import" | "from" => module.needs_salt |= ["salt", "saltext"].contains(&second),
                    "def" if !second.starts_with('_') => module.functions.push(second.to_owned()),
                    _ => {}
                }
            }
            let returned = line.trim_start().strip_prefix("return ");
            match (inside, returned) {
                ("__virtualname__", _) => module.families.extend(quoted_words(line)),
                ("__virtual__", Some(value)) if !value.contains("False,") => {
                    module.families.extend(quoted_words(value).take(1));
                }
                ("__func_alias__", _) => module.functions.extend(quoted_words(line)),
                _ => {}
            }
        }
        module
    }

    pub fn is_used_by(&self, text: &str) -> bool {
        let dunder = match self.kind.as_str() {
            "modules" => "__salt__",
            "states" => "__states__",
            "utils" => "__utils__",
            _ => return false,
        };
        self.families.iter().any(|family| {
            let uses = ['"', '\''].map(|quote| format!("{dunder}[{quote}{family}."));
            uses.iter().any(|call| text.contains(call))
        })
    }
}

fn word(text: &str) -> &str {
    let end = text.find(|letter: char| !letter.is_alphanumeric() && letter != '_');
    &text[..end.unwrap_or(text.len())]
}

fn quoted_words(line: &str) -> impl Iterator<Item = String> {
    let quoted = line.split(['"', '\'']).skip(1).step_by(2);
    quoted
        .filter(|text| !text.is_empty() && word(text) == *text)
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_tells_names_and_the_need_for_salt() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        write(
            "_modules/mine.py",
            "\u{feff}from salt.utils import path\r\n__func_alias__ = {\r\n  'list_': 'list'}\r\n\
             def __virtual__():\r\n    return 'pkg'\r\ndef list_():\r\n    def inner(): pass\r\n",
        );
        write("_states/a/__init__.py", "def b(): __salt__['pkg.list']()");
        write("_states/c.py", "import salty\ndef d():\n  import salt");
        let site = SiteModules::read(&files(&folders(&[root.path().into()], "_")));
        let needs_salt = |kind, name| site.defining(kind, name).map(|it| it.needs_salt);
        assert_eq!(needs_salt("modules", "pkg.list"), Some(true));
        assert_eq!(needs_salt("modules", "pkg.inner"), None);
        assert_eq!(needs_salt("states", "a.b"), Some(true));
        assert_eq!(needs_salt("states", "c.d"), Some(false));
    }
}
