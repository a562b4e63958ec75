//! `file_tree`: each folder is a mapping, and each file a value.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rsalt_value::{Args, Dict, Value};

use super::{bind, check_relative};
use crate::functions::{matching, merge};
use crate::limits::MAX_SOURCE_BYTES;
use crate::{Context, Diagnostic, Source, pattern, render_with};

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
        options,
    };
    let pillar = Dict::new();
    for root in roots(context, &reader.options)? {
        for folder in folders_of_host(context, &root)? {
            let data = reader.folder(&folder, "", &mut Vec::new())?;
            merge::update(&pillar, &data, false);
        }
    }
    Ok(pillar)
}

fn roots(context: &Context, options: &Dict) -> Result<Vec<PathBuf>, Diagnostic> {
    let root = options.get_str("root_dir").map(PathBuf::from);
    let root = root.ok_or_else(|| Diagnostic::error("it needs a `root_dir`"))?;
    if root.is_absolute() {
        fs::read_dir(&root).map_err(|error| unreadable(&root, &error))?;
        return Ok(vec![root]);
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
        if exists(&folder)?
            && matching::matches(context, "nodegroup", &name).map_err(Diagnostic::error)?
        {
            folders.push(folder);
        }
    }
    let own = root.join("hosts").join(&context.id);
    folders.extend(exists(&own)?.then_some(own));
    Ok(folders)
}

fn exists(path: &Path) -> Result<bool, Diagnostic> {
    path.try_exists().map_err(|error| unreadable(path, &error))
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot read {}: {error}", path.display()))
}

struct Reader {
    context: Context,
    options: Dict,
}

impl Reader {
    fn is_on(&self, option: &str) -> bool {
        self.options.get(option).is_some_and(|on| on.is_truthy())
    }

    /// `prefix` is the folder's path below that of the host or group. `above` holds the real
    /// paths of the folders that led here.
    fn folder(
        &self,
        folder: &Path,
        prefix: &str,
        above: &mut Vec<PathBuf>,
    ) -> Result<Dict, Diagnostic> {
        let fault = |error| unreadable(folder, &error);
        let real = folder.canonicalize().map_err(fault)?;
        if above.contains(&real) {
            let message = format!("{} links to a folder that holds it", folder.display());
            return Err(Diagnostic::error(message));
        }
        above.push(real);
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut entries = entries.map_err(fault)?;
        entries.sort_by_key(fs::DirEntry::file_name);
        let data = Dict::new();
        for entry in entries {
            let (path, name) = (entry.path(), entry.file_name());
            let name = name.to_string_lossy();
            let relative = format!("{prefix}{name}");
            let value = match path.is_dir() {
                true if path.is_symlink() && !self.is_on("follow_dir_links") => Dict::new().into(),
                true => self.folder(&path, &format!("{relative}/"), above)?.into(),
                false => self.file(&path, &relative)?,
            };
            data.insert(name.as_ref(), value);
        }
        above.pop();
        Ok(data)
    }

    fn file(&self, path: &Path, relative: &str) -> Result<Value, Diagnostic> {
        let metadata = path.metadata().map_err(|error| unreadable(path, &error))?;
        if !metadata.is_file() || metadata.len() > MAX_SOURCE_BYTES as u64 {
            return Err(Diagnostic::error(format!(
                "{} is not a regular file of at most {} MiB",
                path.display(),
                MAX_SOURCE_BYTES >> 20
            )));
        }
        let mut bytes = fs::read(path).map_err(|error| unreadable(path, &error))?;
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
            pattern::glob(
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
