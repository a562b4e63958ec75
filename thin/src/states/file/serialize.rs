use rsalt_sls::functions::traverse::traverse;
use rsalt_sls::functions::{merge, serializers};

use super::target::{Content, Target, Update};
use crate::host::edit_lock;
use crate::host::fs::WantedMode;
use crate::host::fs::text::Text;
use crate::prelude::*;

/// Salt's word for the side of a change on which a key does not exist.
const NO_VALUE: &str = "<_null_>";

/// Stores data in a file, in a format such as YAML or JSON.
#[derive(Arguments)]
#[args(ignores(env), unsupported(deserializer_opts))]
pub struct Serialize {
    #[arg(flatten)]
    target: Target,
    mode: Option<WantedMode>,
    dataset: Option<Value>,
    /// The pillar key with the data.
    dataset_pillar: Option<String>,
    #[arg(default = "yaml", alias = "formatter")]
    serializer: String,
    /// Options of the format, such as `indent`.
    serializer_opts: Dict,
    /// Merge the data into that of an existing file.
    merge_if_exists: bool,
}

impl Serialize {
    fn dataset(&self, host: &Host) -> Result<Value> {
        match (&self.dataset, &self.dataset_pillar) {
            (Some(_), Some(_)) => bail!("Only one of 'dataset' and 'dataset_pillar' is permitted"),
            (Some(dataset), None) => Ok(dataset.clone()),
            (None, Some(key)) => traverse(&host.pillar()?.into(), key, ":")
                .ok_or_else(|| Error::new(format!("Pillar {key} does not exist"))),
            (None, None) => bail!("Neither 'dataset' nor 'dataset_pillar' was defined"),
        }
    }

    fn text(&self, format: &str, data: &Value) -> Result<String> {
        let unicode = self.target.encoding.get().is_some();
        let options = match format {
            "yaml" => dict! { "default_flow_style" => false, "allow_unicode" => unicode },
            "json" => {
                dict! { "indent" => 2, "separators" => [",", ": "], "sort_keys" => true }
            }
            _ => Dict::new(),
        };
        options.update(&self.serializer_opts);
        Ok(serializers::serialize(format, data, &options)? + "\n")
    }

    fn existing(&self, format: &str) -> Result<Option<Dict>> {
        if self.merge_if_exists {
            edit_lock::claim(&self.target.name)?;
        }
        if !self.merge_if_exists || !self.target.name.path().is_file() {
            return Ok(None);
        }
        let text = Text::read(&self.target.name, self.target.encoding.get())?.text;
        if text.trim().is_empty() {
            return Ok(None);
        }
        match serializers::deserialize_to_rewrite(format, &text)
            .explain(|| "Failed to deserialize existing data")?
        {
            Value::Dict(data) => Ok(Some(data)),
            Value::None => Ok(None),
            _ => bail!("merge_if_exists needs a dictionary in {}", self.target.name),
        }
    }
}

/// The `old` and `new` value of each key of `new` that differs.
fn differences(old: &Dict, new: &Dict) -> Dict {
    let changed = new
        .iter()
        .filter(|(key, value)| old.get_value(key).as_ref() != Some(value));
    changed
        .map(|(key, value)| {
            let change = match (old.get_value(&key), &value) {
                (Some(Value::Dict(old)), Value::Dict(new)) => differences(&old, new),
                (old, _) => {
                    dict! { "old" => old.unwrap_or_else(|| NO_VALUE.into()), "new" => value }
                }
            };
            (key, change)
        })
        .collect()
}

impl State for Serialize {
    type Plan = Update;

    fn check(&self, run: &Run) -> Result<Check<Update>> {
        if let Some(check) = self.target.precheck()? {
            return Ok(check);
        }
        let (name, format) = (&self.target.name, self.serializer.to_lowercase());
        let mut data = self.dataset(run)?;
        let mut merged_in = None;
        if let Some(existing) = self.existing(&format)? {
            let Some(addition) = data.as_dict() else {
                bail!("merge_if_exists needs a dictionary as the dataset")
            };
            let merged = merge::merge(&existing, addition, "recurse", false);
            merged_in = Some(differences(&existing, &merged));
            data = merged.into();
        }
        let has_the_data = merged_in.as_ref().is_some_and(Dict::is_empty);
        let content = if has_the_data {
            None
        } else {
            Some(Content::Text(self.text(&format, &data)?))
        };
        let mode = self.mode.as_ref().map(|mode| mode.for_file(name));
        let owner = self.target.ownership.resolve(run, mode.transpose()?)?;
        let update = self.target.compare(run, content, &owner)?;
        if update.changes.is_empty() {
            let merged = || Check::satisfied(format!("The file {name} is in the correct state"));
            return Ok(if has_the_data {
                merged()
            } else {
                self.target.satisfied()
            });
        }
        if let Some(merged_in) = merged_in.filter(|_| !has_the_data && self.target.show_changes) {
            update.changes.insert("diff", merged_in);
        }
        let changes = update.changes.clone();
        let check = Check::needs(
            update,
            format!("Dataset will be serialized and stored into {name}"),
            changes,
        );
        Ok(owner
            .gate(check)
            .promising(Promise::File(name.path().to_owned())))
    }

    fn apply(&self, update: Update, run: &Changer) -> Result<Report> {
        self.target.apply(update, run)
    }
}
