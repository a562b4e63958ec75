//! Compiles one host's pillar.

mod external;
mod include;
mod merger;
pub mod sharing;
mod top;

use std::sync::Arc;

use rsalt_diagnostic::{Diagnostic, Diagnostics};
use rsalt_value::{Dict, Value};

pub use self::external::read_ahead;
use self::include::Includes;
use self::merger::Merger;
use self::sharing::{Sharer, Unshared};
pub use self::top::trusted_grains;
use crate::catalog::Catalog;
pub use crate::context::{External, Query};
use crate::files::{Tree, TreeKind};
use crate::{CallError, Context, Files, render, seen};

/// The pillar of the context's host, from the files of `pillar_roots` and from `ext_pillar`. The
/// context's own pillar plays no part.
///
/// Errors hide what may be secret.
pub fn compile(
    context: &Context,
    roots: Arc<dyn Files>,
    query: &Query,
) -> Result<Dict, Diagnostics> {
    compile_sharing(context, roots, query, &Unshared)
}

/// As [`compile`]. Parts of the result may be other hosts' too, so only a deep copy may be changed.
pub fn compile_sharing(
    context: &Context,
    roots: Arc<dyn Files>,
    query: &Query,
    sharer: &dyn Sharer,
) -> Result<Dict, Diagnostics> {
    seen::masking_faults(context, || compile_unmasked(context, roots, query, sharer))
}

/// Salt's words for a fault, if they name files and quote nothing from them.
pub fn discreet_message(fault: &Diagnostic) -> Option<String> {
    const HARMLESS: [&str; 3] = ["Specified SLS '", "SLS '", "Include Declaration in SLS '"];
    let message = &fault.message;
    if let Some(rest) = message.strip_prefix("Rendering SLS '") {
        let (sls, _) = rest.split_once("' failed: ")?;
        return Some(format!(
            "Rendering SLS '{sls}' failed. Please see master log for details."
        ));
    }
    let is_harmless = HARMLESS.iter().any(|start| message.starts_with(start));
    is_harmless.then(|| message.clone())
}

fn compile_unmasked(
    context: &Context,
    roots: Arc<dyn Files>,
    query: &Query,
    sharer: &dyn Sharer,
) -> Result<Dict, Diagnostics> {
    let configured = context.opts.get_dict("pillar").unwrap_or_default();
    let context = &Context {
        pillar: configured.deep_copy(),
        opts: settings_for(context, query),
        ..context.clone()
    };
    let merger = Merger::new(context);
    let mut errors = Diagnostics::default();
    let mut catalog = catalog(roots)?;
    let found = configured.deep_copy();
    if context.flag("ext_pillar_first", false) {
        external::merge_into(&found, context, &merger, &mut errors);
        let informed = Context {
            pillar: found.deep_copy(),
            ..context.clone()
        };
        merge_files(
            &found,
            (context, &informed),
            &mut catalog,
            sharer,
            &mut errors,
        );
    } else {
        merge_files(
            &found,
            (context, context),
            &mut catalog,
            sharer,
            &mut errors,
        );
        if errors.is_empty() {
            external::merge_into(&found, context, &merger, &mut errors);
        }
    }
    // Only with `ext_pillar` does one source see the data of another.
    if context
        .option("ext_pillar")
        .is_some_and(|it| it.is_truthy())
    {
        seen::note(&Value::from(found.clone()));
    }
    if context.flag("pillar_opts", false) {
        found.insert("master", context.opts.deep_copy());
    }
    // As under salt-ssh, no template sees `pillar=`. So a host cannot use it to select data.
    let overrides = query.overrides.clone().unwrap_or_default();
    let mut pillar = overrides.deep_copy();
    merger.merge(&pillar, &found);
    merger.merge(&pillar, &overrides.deep_copy());
    if let Some(setting) = context.option("decrypt_pillar") {
        pillar = pillar.deep_copy();
        decrypt(context, &setting, &pillar, &mut errors);
    }
    errors.or_ok(pillar)
}

/// The merged data of more pillar trees. Each is the `files` of its context, in its `saltenv`.
pub fn compile_trees(
    context: &Context,
    trees: &[Context],
    sharer: &dyn Sharer,
) -> Result<Dict, Diagnostics> {
    let (merged, mut errors) = (Dict::new(), Diagnostics::default());
    for tree in trees {
        let opts = tree.opts.shallow_copy();
        opts.extend(["pillarenv", "saltenv"].map(|name| (name, tree.saltenv.as_str())));
        let tree = &Context {
            opts,
            pillar: context.pillar.deep_copy(),
            ..tree.clone()
        };
        let (data, mut catalog) = (Dict::new(), catalog(Arc::clone(&tree.files))?);
        merge_files(&data, (tree, tree), &mut catalog, sharer, &mut errors);
        Merger::new(context).merge(&merged, &data);
    }
    errors.or_ok(merged)
}

/// The context's settings, with the environments that the query chose.
fn settings_for(context: &Context, query: &Query) -> Dict {
    let from_saltenv =
        (query.saltenv.clone()).filter(|_| context.flag("pillarenv_from_saltenv", false));
    let pillarenv = query.pillarenv.clone().or(from_saltenv);
    let opts = context.opts.shallow_copy();
    opts.extend(pillarenv.map(|env| ("pillarenv", env)));
    opts.extend(query.saltenv.clone().map(|env| ("saltenv", env)));
    opts
}

/// Merges in the files that the top file assigns. The top file itself is rendered in the first
/// context. Its targets and the files go by the second.
fn merge_files(
    pillar: &Dict,
    (for_top, context): (&Context, &Context),
    catalog: &mut Catalog,
    sharer: &dyn Sharer,
    errors: &mut Diagnostics,
) {
    let merger = Merger::new(context);
    for (env, assignments) in top::assignments(for_top, context, catalog, sharer, errors) {
        let mut includes = Includes::new(context, catalog, &env, &merger, sharer, errors);
        for data in includes.render_all(&assignments) {
            merger.merge(pillar, &data);
        }
    }
}

fn catalog(files: Arc<dyn Files>) -> Result<Catalog, Diagnostic> {
    Catalog::new(Tree {
        kind: TreeKind::Pillar,
        files,
    })
}

/// Decrypts the parts that the `decrypt_pillar` setting names.
fn decrypt(context: &Context, setting: &Value, pillar: &Dict, errors: &mut Diagnostics) {
    let delimiter = context
        .text_option("decrypt_pillar_delimiter")
        .unwrap_or_else(|| ":".to_owned());
    let default = context
        .text_option("decrypt_pillar_default")
        .unwrap_or_else(|| "gpg".to_owned());
    let items = setting
        .as_list()
        .map_or_else(|| vec![setting.clone()], |list| list.to_vec());
    let entries = |item: Value| {
        item.as_dict()
            .map_or_else(|| vec![(item.clone(), Value::None)], Dict::entries)
    };
    for (path, renderer) in items.into_iter().flat_map(entries) {
        let path = path.to_string();
        let mut keys: Vec<_> = path.split(&delimiter).collect();
        let key = keys.pop().unwrap_or_default();
        let parent = keys
            .into_iter()
            .try_fold(pillar.clone(), |dict, key| dict.get_dict(key));
        let Some((value, parent)) = parent.and_then(|parent| Some((parent.get(key)?, parent)))
        else {
            continue;
        };
        let plain = match renderer.as_str().unwrap_or(&default) {
            "gpg" => render::decrypt_value(context, &value),
            other => Err(CallError::failed(format!(
                "the renderer `{other}` cannot decrypt; use gpg"
            ))),
        };
        match plain {
            Ok(plain) => drop(parent.insert(key, plain)),
            Err(error) => errors.push(Diagnostic::error(format!(
                "Failed to decrypt pillar key '{path}': {error}"
            ))),
        }
    }
}
