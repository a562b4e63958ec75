//! Renders a pillar file so that other hosts can have the result.
//!
//! The render is sealed: it has no host's id, works on copies of the grains, settings and pillar, and
//! is refused all that could tell one host or one moment from another. So its result follows from
//! what it read alone, and holds for any host for which those [`Inputs`] are the same.

mod data;
mod permitted;
mod seal;

use std::sync::Arc;

use rsalt_diagnostic::{Diagnostic, Hide};
use rsalt_value::{Dict, Value};

use self::data::{freeze, is_same, weight};
use self::seal::{Import, Seal};
use crate::files::Tree;
use crate::place::{self, Place};
use crate::{Context, Document, Functions, Source, render_node, seen};

/// Keeps rendered files for more than one host.
pub trait Sharer: Send + Sync {
    /// `None` if the host must render the file itself. One pillar must not get the same data
    /// twice, where it would count as an alias: see [`SharedFile::copy`].
    fn render(&self, context: &Context, source: &Source, vars: &Dict) -> Option<SharedFile>;
}

pub struct Unshared;

impl Sharer for Unshared {
    fn render(&self, _: &Context, _: &Source, _: &Dict) -> Option<SharedFile> {
        None
    }
}

/// A rendered file. A clone has the same data, which nobody may change.
#[derive(Clone)]
pub struct SharedFile {
    pub data: Value,
    /// A guess at the bytes that it holds.
    pub weight: usize,
    document: Arc<Document>,
    /// What faults are masked by.
    seen: Value,
}

impl SharedFile {
    #[must_use]
    pub fn copy(&self) -> Self {
        Self {
            data: self.data.deep_copy(),
            ..self.clone()
        }
    }
}

/// A file's address, and the SLS name that it was asked for by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FileName(String, Option<String>);

impl FileName {
    pub fn of(source: &Source) -> Self {
        Self(source.name.clone(), source.sls.clone())
    }
}

/// All that a sealed render of one [`FileName`] read.
pub struct Inputs {
    text: Arc<str>,
    hide: Hide<'static>,
    saltenv: String,
    vars: Value,
    /// For each of [`dicts`], in the order of reading. A key may have been missing.
    entries: [Vec<(String, Option<Value>)>; 3],
    imports: Vec<Import>,
}

fn dicts(context: &Context) -> [&Dict; 3] {
    [&context.opts, &context.pillar, &context.grains]
}

fn is_same_entry(left: Option<&Value>, right: Option<&Value>) -> bool {
    match (left, right) {
        (Some(left), Some(right)) => is_same(left, right),
        _ => left.is_none() && right.is_none(),
    }
}

impl Inputs {
    /// It stops at the first difference, so it wants no costly grain that a render would not.
    pub fn hold_for(&self, context: &Context, source: &Source, vars: &Dict) -> bool {
        let has_all = |(dict, entries): (&Dict, &Vec<(String, Option<Value>)>)| {
            (entries.iter()).all(|(key, old)| is_same_entry(old.as_ref(), dict.get(key).as_ref()))
        };
        let is_unchanged = |Import { env, path, bytes }: &Import| {
            let tree = source.home.as_ref().map(|(tree, ..)| tree);
            tree.is_some_and(|tree| tree.files.read(env, path).is_ok_and(|now| now == *bytes))
        };
        (self.hide, &self.saltenv) == (source.hide, &context.saltenv)
            && is_same(&self.vars, &vars.into())
            && self.text == source.text
            && dicts(context).into_iter().zip(&self.entries).all(has_all)
            && self.imports.iter().all(is_unchanged)
    }

    /// A guess at the bytes that it holds.
    pub fn weight(&self) -> usize {
        let values = self.entries.iter().flatten().flat_map(|it| &it.1);
        let imports = self.imports.iter().flat_map(|it| &it.bytes);
        let values = values.chain([&self.vars]).map(weight);
        self.text.len() + values.chain(imports.map(Vec::len)).sum::<usize>()
    }
}

/// What a render read, and its result unless a host with those inputs must render the file itself.
/// Of `functions` it uses only decryption. Nothing in `context` or `vars` is changed.
pub fn render_sealed(
    context: &Context,
    source: &Source,
    vars: &Dict,
    functions: Arc<dyn Functions>,
) -> Option<(Inputs, Option<SharedFile>)> {
    let (tree, env, path) = source.home.clone()?;
    let seal = Arc::new(Seal::new(tree.files, functions));
    let sealed = Context {
        id: String::new(),
        grains: context.grains.deep_copy(),
        pillar: context.pillar.deep_copy(),
        opts: context.opts.deep_copy(),
        saltenv: context.saltenv.clone(),
        files: seal.other_files(),
        functions: seal.clone(),
        templates: context.templates.clone(),
    };
    let (old_vars, own_vars) = (Value::from(vars.deep_copy()), vars.deep_copy());
    // An earlier file may have left a macro there, which would reach past the seal.
    let is_data = |dict: &Dict| is_same(&dict.into(), &dict.into());
    if !dicts(context).into_iter().chain([vars]).all(is_data) {
        return None;
    }
    let tree = Tree {
        kind: tree.kind,
        files: seal.imports(),
    };
    let own_source = Source {
        home: Some((tree, env, path)),
        ..source.clone()
    };

    dicts(&sealed).into_iter().for_each(Dict::watch);
    let draws = rsalt_jinja::random_draws();
    let (document, seen) = seen::during(|| render_node(&sealed, &own_source, &own_vars));
    let mut holds = !seal.is_broken()
        && draws == rsalt_jinja::random_draws()
        && is_same(&old_vars, &own_vars.into());
    // Later files would see what a template changed, so it must do that for each host.
    let entries = std::array::from_fn(|place| {
        let (original, copy) = (dicts(context)[place], dicts(&sealed)[place]);
        let keys = copy.take_reads();
        holds &= keys.is_some();
        Vec::from_iter(keys.into_iter().flatten().map(|key| {
            let value = original.get(&key);
            holds &= is_same_entry(value.as_ref(), copy.get(&key).as_ref());
            (key, value.map(|it| it.deep_copy()))
        }))
    });
    let inputs = Inputs {
        text: Arc::clone(&source.text),
        hide: source.hide,
        saltenv: context.saltenv.clone(),
        vars: old_vars,
        entries,
        imports: seal.take_imports(),
    };
    let file = document.ok().filter(|_| holds).and_then(|document| {
        let (data, seen) = (document.value(), Value::from(seen));
        freeze(&data).then(|| SharedFile {
            // The document has the data once more.
            weight: 2 * weight(&data) + weight(&seen),
            data,
            document: Arc::new(document),
            seen,
        })
    });
    Some((inputs, file))
}

/// As [`place::placed`], but the data may be other hosts' too.
pub(super) fn placed(
    sharer: &dyn Sharer,
    context: &Context,
    source: &Source,
    vars: &Dict,
) -> Result<(Value, Place), Diagnostic> {
    let Some(file) = sharer.render(context, source, vars) else {
        return place::placed(context, source, vars);
    };
    seen::note(&file.seen);
    Ok((file.data, Place::Root(file.document)))
}
