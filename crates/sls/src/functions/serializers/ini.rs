//! The format of Python's `configparser`.

use indexmap::IndexMap;
use rsalt_value::{Dict, Result, Value};

const DEFAULTS: &str = "DEFAULT";

/// Python's limit on references that lead to further references.
const MAX_REFERENCES: usize = 10;

type Section = IndexMap<String, String>;

pub(super) fn write(data: &Value) -> Result<String> {
    let not_sections = "configparser can only serialize a dict of dicts";
    let mut sections = data.as_dict().ok_or(not_sections)?.entries();
    sections.sort_by_key(|(name, _)| name.as_str() != Some(DEFAULTS));
    let mut text = String::new();
    for (name, section) in sections {
        let options = section.as_dict().ok_or(not_sections)?;
        if options.is_empty() && name.as_str() == Some(DEFAULTS) {
            continue;
        }
        text += &format!("[{name}]\n");
        let options: Dict = options
            .iter()
            .map(|(key, value)| (key.to_string().to_lowercase(), value))
            .collect();
        for (key, value) in options {
            if value.is_none() {
                return Err(format!("option `{key}` of section `{name}` has no value").into());
            }
            text += &format!("{key} = {}\n", value.to_string().replace('\n', "\n\t"));
        }
        text.push('\n');
    }
    Ok(text)
}

pub(super) fn read(text: &str) -> Result<Value> {
    let mut sections = sections(text)?;
    let defaults = sections.shift_remove(DEFAULTS).unwrap_or_default();
    let data = Dict::new();
    for (name, own) in sections {
        let mut options = defaults.clone();
        options.extend(own);
        let values = options
            .iter()
            .map(|(key, value)| Ok((key.as_str(), interpolate(value, &options, 0)?)));
        data.insert(name, values.collect::<Result<Dict>>()?);
    }
    Ok(data.into())
}

fn sections(text: &str) -> Result<IndexMap<String, Section>> {
    let mut sections = IndexMap::<String, Section>::new();
    let mut option_indent = usize::MAX;
    for (index, raw) in text.lines().enumerate() {
        let (line, indent) = (raw.trim(), raw.len() - raw.trim_start().len());
        let fault = |cause: &str| format!("line {}: {cause}", index + 1);
        if line.starts_with(['#', ';']) {
            continue;
        }
        if line.is_empty() || indent > option_indent {
            if let Some((_, value)) = sections
                .last_mut()
                .and_then(|(_, section)| section.last_mut())
            {
                value.extend(["\n", line]);
            }
        } else if let Some((name, _)) = line
            .strip_prefix('[')
            .and_then(|rest| rest.rsplit_once(']'))
        {
            option_indent = usize::MAX;
            if sections.insert(name.to_owned(), Section::new()).is_some() {
                return Err(fault("the section is repeated").into());
            }
        } else {
            option_indent = indent;
            let (_, section) = sections
                .last_mut()
                .ok_or_else(|| fault("expected a [section] first"))?;
            let (key, value) = line
                .split_once(['=', ':'])
                .ok_or_else(|| fault("expected `key = value`"))?;
            if section
                .insert(key.trim().to_lowercase(), value.trim().to_owned())
                .is_some()
            {
                return Err(fault("the option is repeated").into());
            }
        }
    }
    Ok(sections)
}

/// Fills in `%(option)s` and `%%`.
fn interpolate(value: &str, options: &Section, depth: usize) -> Result<String> {
    let (mut result, mut rest) = (String::new(), value.trim_end());
    while let Some((before, after)) = rest.split_once('%') {
        result.push_str(before);
        if let Some(after) = after.strip_prefix('%') {
            result.push('%');
            rest = after;
            continue;
        }
        let reference = after
            .strip_prefix('(')
            .and_then(|name| name.split_once(")s"));
        let (name, after) = reference.ok_or("a `%` must be followed by `%` or `(option)s`")?;
        let usable = depth < MAX_REFERENCES && result.len() < 1 << 20;
        let target = options.get(&name.to_lowercase()).filter(|_| usable);
        result += &interpolate(
            target.ok_or_else(|| format!("cannot fill in %({name})s"))?,
            options,
            depth + 1,
        )?;
        rest = after;
    }
    Ok(result + rest)
}
