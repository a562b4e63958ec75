//! Compiles one host's pillar.

mod include;
mod top;

use std::sync::Arc;

use rsalt_value::{Dict, Value};

use self::include::Includes;
pub use self::top::trusted_grains;
use crate::catalog::{Catalog, Tree, TreeKind};
use crate::functions::merge;
use crate::{CallError, Context, Diagnostic, Diagnostics, Files, render};

/// What a call may say about its pillar.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub saltenv: Option<String>,
    /// Use this environment alone. It defaults to the setting of that name.
    pub pillarenv: Option<String>,
    /// Data to merge over the result, from `pillar=`.
    pub overrides: Option<Dict>,
}

/// The pillar of the context's host, from the files of `pillar_roots`. The context's own pillar
/// plays no part.
///
/// The snippets in errors hide the values in pillar files.
pub fn compile(
    context: &Context,
    roots: Arc<dyn Files>,
    query: &Query,
) -> Result<Dict, Diagnostics> {
    let configured = context.opts.get_dict("pillar").unwrap_or_default();
    let context = &Context {
        pillar: configured.deep_copy(),
        ..context.clone()
    };
    if context.flag("ext_pillar", false) {
        let fault = Diagnostic::error(
            "external pillars are not supported, and the `ext_pillar` setting names some",
        );
        return Err(fault
            .hint("move their data into `pillar_roots`, or remove the setting")
            .into());
    }
    let merger = Merger::new(context);
    let mut errors = Diagnostics::default();
    let mut catalog = catalog(roots)?;
    let mut pillar = configured.deep_copy();
    let overrides = query.overrides.clone().unwrap_or_default();
    merger.merge(&mut pillar, overrides.deep_copy())?;

    for (env, assignments) in top::assignments(context, &mut catalog, query, &mut errors) {
        let mut includes = Includes::new(context, &mut catalog, &env, &merger, &mut errors);
        for data in includes.render_all(&assignments) {
            merger.merge(&mut pillar, data)?;
        }
    }
    if context.flag("pillar_opts", false) {
        pillar.insert("master", context.opts.deep_copy());
    }
    merger.merge(&mut pillar, overrides.deep_copy())?;
    decrypt(context, &pillar, &mut errors);
    errors.or_ok(pillar)
}

fn catalog(files: Arc<dyn Files>) -> Result<Catalog, Diagnostic> {
    Catalog::new(Tree {
        kind: TreeKind::Pillar,
        files,
    })
}

/// The `pillar_source_merging_strategy` and `pillar_merge_lists` settings.
struct Merger {
    strategy: String,
    merge_lists: bool,
}

impl Merger {
    fn new(context: &Context) -> Self {
        let strategy = context.text_option("pillar_source_merging_strategy");
        Self {
            strategy: strategy.unwrap_or_else(|| "smart".to_owned()),
            merge_lists: context.flag("pillar_merge_lists", false),
        }
    }

    /// Only the keys that both have take part, so that each file costs its own size.
    fn merge(&self, pillar: &mut Dict, data: Dict) -> Result<(), Diagnostic> {
        let shared = data
            .keys()
            .into_iter()
            .filter_map(|key| Some((key.clone(), pillar.get_value(&key)?)));
        let merged = merge::merge(&shared.collect(), &data, &self.strategy, self.merge_lists);
        pillar.update(&merged);
        Ok(())
    }
}

/// Decrypts the parts that the `decrypt_pillar` setting names.
fn decrypt(context: &Context, pillar: &Dict, errors: &mut Diagnostics) {
    let Some(setting) = context.option("decrypt_pillar") else {
        return;
    };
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
