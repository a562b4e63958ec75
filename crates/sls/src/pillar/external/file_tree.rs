//! `file_tree`: each folder is a mapping, and each file a value.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Args, Dict, Value};

use super::{bind, check_relative};
use crate::functions::{matching, merge};
use crate::read_once::{Folder, Node};
use crate::{Context, ReadOnce, Source, render_with};

const PARAMETERS: [&str; 8] = [
    "root_dir",
    "follow_dir_links",
    "debug",
    "keep_newline",
    "render_default",
    "renderer_blacklist",
    "renderer_whitelist",
    "template",
];

pub(super) fn compute(context: &Context, args: &Args) -> Result<Dict, Diagnostic> {
    let options = bind(args, &PARAMETERS)?;
    let opts = context.opts.shallow_copy();
    for name in ["renderer_blacklist", "renderer_whitelist"] {
        opts.insert(name, options.get(name));
    }
    let reader = Reader {
        context: Context {
            opts,
            ..context.clone()
        },
        disk: context.functions.pillar_disk(),
        options,
    };
    let pillar = Dict::new();
    for root in roots(&reader)? {
        for path in folders_of_host(context, &root)? {
            let folder = match reader.node(&path)? {
                Node::Folder(folder) => folder,
                Node::Missing => continue,
                Node::File(_) => return Err(not_a_folder(&path)),
            };
            let data = reader.folder((&path, &folder), "", &mut Vec::new())?;
            merge::update(&pillar, &data, false);
        }
    }
    Ok(pillar)
}

/// Each folder that `root_dir` may mean.
pub(super) fn folders(args: &Args, roots: &[(String, Vec<PathBuf>)]) -> Vec<PathBuf> {
    let Some(root) = args
        .get(0, "root_dir")
        .map(|root| PathBuf::from(root.to_string()))
    else {
        return Vec::new();
    };
    if root.is_absolute() {
        return vec![root];
    }
    let folders = roots.iter().flat_map(|(_, folders)| folders);
    folders.map(|folder| folder.join(&root)).collect()
}

fn roots(reader: &Reader) -> Result<Vec<PathBuf>, Diagnostic> {
    let Reader {
        context, options, ..
    } = reader;
    let root = options.get_str("root_dir").map(PathBuf::from);
    let root = root.ok_or_else(|| Diagnostic::error("it needs a `root_dir`"))?;
    if root.is_absolute() {
        return match reader.node(&root)? {
            Node::Folder(_) => Ok(vec![root]),
            _ => Err(not_a_folder(&root)),
        };
    }
    let env = context.text_option("pillarenv").ok_or_else(|| {
        Diagnostic::error("`root_dir` is relative, and no `pillarenv` says to what")
            .hint("give an absolute path, or set `pillarenv`")
    })?;
    check_relative("environment", &env)?;
    let all = context.opts.get_dict("pillar_roots").unwrap_or_default();
    let folders = all.get_list(&env).or_else(|| all.get_list("__env__"));
    let join = |folder: Value| Path::new(&folder.to_string().replace("__env__", &env)).join(&root);
    Ok(folders.into_iter().flatten().map(join).collect())
}

/// Those of its node groups, and then its own.
fn folders_of_host(context: &Context, root: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    check_relative("id", &context.id)?;
    let groups = context.opts.get_dict("nodegroups").unwrap_or_default();
    let mut names = Vec::from_iter(groups.keys().iter().map(Value::to_string));
    names.sort();
    let mut folders = Vec::new();
    for name in names {
        let folder = root.join("nodegroups").join(&name);
        if !matches!(
            context.functions.pillar_disk().node(&folder),
            Ok(Node::Missing)
        ) && matching::matches(context, "nodegroup", &name).map_err(Diagnostic::error)?
        {
            folders.push(folder);
        }
    }
    folders.push(root.join("hosts").join(&context.id));
    Ok(folders)
}

fn not_a_folder(path: &Path) -> Diagnostic {
    Diagnostic::error(format!(
        "cannot read {}: there is no such folder",
        path.display()
    ))
}

struct Reader {
    context: Context,
    options: Dict,
    disk: Arc<ReadOnce>,
}

impl Reader {
    fn is_on(&self, option: &str) -> bool {
        self.options.get(option).is_some_and(|on| on.is_truthy())
    }

    fn node(&self, path: &Path) -> Result<Node, Diagnostic> {
        self.disk.node(path).map_err(Diagnostic::error)
    }

    /// `prefix` is the folder's path below that of the host or group. `above` holds the folders
    /// that led here.
    fn folder(
        &self,
        (place, folder): (&Path, &Folder),
        prefix: &str,
        above: &mut Vec<(u64, u64)>,
    ) -> Result<Dict, Diagnostic> {
        if above.contains(&folder.identity) {
            let message = format!("{} links to a folder that holds it", place.display());
            return Err(Diagnostic::error(message));
        }
        above.push(folder.identity);
        let data = Dict::new();
        for name in &folder.names {
            let (path, relative) = (place.join(name), format!("{prefix}{name}"));
            let value = match self.node(&path)? {
                Node::Folder(inner) if inner.is_link && !self.is_on("follow_dir_links") => {
                    Dict::new().into()
                }
                Node::Folder(inner) => self
                    .folder((&path, &inner), &format!("{relative}/"), above)?
                    .into(),
                Node::File(bytes) => self.file(&path, bytes.to_vec(), &relative)?,
                Node::Missing => {
                    let message = format!("cannot read {}: it leads to no file", path.display());
                    return Err(Diagnostic::error(message));
                }
            };
            data.insert(name.as_str(), value);
        }
        above.pop();
        Ok(data)
    }

    fn file(&self, path: &Path, mut bytes: Vec<u8>, relative: &str) -> Result<Value, Diagnostic> {
        if bytes.ends_with(b"\n") && !self.keeps_newline(relative)? {
            bytes.pop();
        }
        let pipe = self.options.get_str("render_default");
        let names_renderers = bytes.starts_with(b"#!") && !bytes.starts_with(b"#!/");
        if self.is_on("template") && (names_renderers || pipe.is_some()) {
            let source = Source::bytes(&path.display().to_string(), &bytes)?.secret();
            let pipe = pipe.unwrap_or_default();
            return render_with(&self.context, &source, &pipe, &Dict::new());
        }
        Ok(String::from_utf8(bytes)
            .map_or_else(|error| Value::bytes(error.into_bytes()), Value::from))
    }

    fn keeps_newline(&self, relative: &str) -> Result<bool, Diagnostic> {
        // Salt names a file at the top `./name`, and a site's patterns may count on it.
        let dotted = format!("./{relative}");
        let fits = |glob: Value| {
            let glob = glob.to_string();
            rsalt_pattern::glob(
                &glob,
                if relative.contains('/') {
                    relative
                } else {
                    &dotted
                },
            )
        };
        match self.options.get("keep_newline").unwrap_or(false.into()) {
            Value::Bool(keep) => Ok(keep),
            Value::List(globs) => Ok(globs.iter().any(fits)),
            _ => Err(Diagnostic::error(
                "`keep_newline` must be True, False or a list of globs",
            )),
        }
    }
}
