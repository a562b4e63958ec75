//! Content that a state gives inline, or takes from the pillar or the grains.

use rsalt_sls::functions::traverse::traverse;

use super::target::Content;
use crate::modules::file::template::Template;
use crate::prelude::*;

#[derive(Arguments)]
pub struct Contents {
    /// The text, or a list of lines.
    contents: Option<Value>,
    /// The pillar key, or keys, with the text.
    contents_pillar: Option<Vec<String>>,
    /// The grain, or grains, with the text.
    contents_grains: Option<Vec<String>>,
    /// End the text with a line end.
    #[arg(default = true)]
    contents_newline: bool,
    /// What separates the parts of a key.
    #[arg(default = ":")]
    contents_delimiter: String,
    /// False makes empty contents an error.
    #[arg(default = true)]
    allow_empty: bool,
}

impl Contents {
    /// How many of the three ways to give contents are used.
    pub fn count(&self) -> usize {
        let given = [
            self.contents.is_some(),
            self.contents_pillar.is_some(),
            self.contents_grains.is_some(),
        ];
        given.into_iter().filter(|&given| given).count()
    }

    fn look_up(&self, kind: &str, data: Dict, keys: &[String]) -> Result<Value> {
        let data = Value::from(data);
        let find = |key: &String| {
            let found = traverse(&data, key, &self.contents_delimiter);
            found.ok_or_else(|| Error::new(format!("{kind} {key} does not exist")))
        };
        let mut values = keys.iter().map(find).collect::<Result<Vec<_>>>()?;
        if values.len() == 1 {
            return Ok(values.remove(0));
        }
        Ok(values
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join("\n")
            .into())
    }

    /// `None` if no contents are given, or their key holds null.
    pub fn read(&self, host: &Host, template: &Template) -> Result<Option<Content>> {
        let (value, origin) = match (&self.contents_pillar, &self.contents_grains) {
            (Some(keys), _) => (
                self.look_up("Pillar", host.pillar()?, keys)?,
                format!("contents_pillar {}", keys.join(", ")),
            ),
            (_, Some(keys)) => (
                self.look_up("Grain", host.grains(), keys)?,
                format!("contents_grains {}", keys.join(", ")),
            ),
            _ => (self.contents.clone().into(), "'contents'".to_owned()),
        };
        if value.is_none() {
            return Ok(None);
        }
        if !self.allow_empty && !value.is_truthy() {
            bail!(
                "{origin} value would result in empty contents. Set allow_empty to True to allow \
                 the managed file to be empty."
            );
        }
        let parts = match &value {
            Value::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) if !text.contains('\0') => vec![text.to_owned()],
                _ if template.is_given() => {
                    bail!("The {origin} value is binary data, so it cannot be a template")
                }
                _ => return Ok(Some(Content::Bytes(bytes.to_vec()))),
            },
            Value::List(_) | Value::Tuple(_) => value
                .to_vec()
                .unwrap_or_default()
                .iter()
                .map(Value::to_string)
                .collect(),
            other => vec![other.to_string()],
        };
        if parts.is_empty() {
            bail!(
                "Contents specified by contents/contents_pillar/contents_grains is not a string or \
                 list of strings, and is not binary data. SLS is likely malformed."
            );
        }
        let mut text: String = parts
            .iter()
            .flat_map(|part| part.lines())
            .flat_map(|line| [line, "\n"])
            .collect();
        if !self.contents_newline {
            text.truncate(text.trim_end_matches('\n').len());
        }
        if template.is_given() {
            text = template.render_text(host, &text, &Dict::new())?;
        }
        Ok(Some(Content::Text(text)))
    }
}
