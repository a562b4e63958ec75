use rsalt_value::{Args, Value};

use super::spec::{Spec, ascii};
use crate::error::bail;
use crate::objects::{Markup, escape_html};
use crate::python::{attribute, item};
use crate::undefined::{Missing, Undefined, defined};
use crate::{Result, limits};

/// Python's `str.format`. With `escape`, that of markup.
pub(in crate::python) fn format_braces(format: &str, args: &Args, escape: bool) -> Result<String> {
    Formatter {
        args,
        escape,
        next_automatic: 0,
        is_numbered: false,
    }
    .expand(format, 0)
}

struct Formatter<'a> {
    args: &'a Args,
    escape: bool,
    next_automatic: usize,
    is_numbered: bool,
}

/// The offset of the first of `stops` that is outside `open` and `close`.
fn find_outside(text: &str, stops: &[char], open: char, close: char) -> Option<usize> {
    let mut depth = 0usize;
    text.find(|letter| {
        let found = depth == 0 && stops.contains(&letter);
        depth = (depth + usize::from(letter == open)).saturating_sub(usize::from(letter == close));
        found
    })
}

impl Formatter<'_> {
    fn expand(&mut self, mut rest: &str, depth: usize) -> Result<String> {
        if depth > 2 {
            bail!("Max string recursion exceeded");
        }
        let mut out = String::new();
        while let Some(start) = rest.find(['{', '}']) {
            let (brace, after) = rest[start..].split_at(1);
            out.push_str(&rest[..start]);
            rest = if let Some(after) = after.strip_prefix(brace) {
                out.push_str(brace);
                after
            } else {
                let end = find_outside(after, &['}'], '{', '}').filter(|_| brace == "{");
                let end =
                    end.ok_or_else(|| format!("Single '{brace}' encountered in format string"))?;
                out.push_str(&self.field(&after[..end], depth)?);
                &after[end + 1..]
            };
            limits::check_text(out.len())?;
        }
        Ok(out + rest)
    }

    fn field(&mut self, field: &str, depth: usize) -> Result<String> {
        let (path, rest) =
            field.split_at(find_outside(field, &['!', ':'], '[', ']').unwrap_or(field.len()));
        let (conversion, spec) = rest.split_once(':').unwrap_or((rest, ""));
        let value = self.look_up(path)?;
        let value = match conversion {
            "" => value,
            "!s" => value.to_string().into(),
            "!r" => value.repr().into(),
            "!a" => ascii(&value).into(),
            _ => bail!("Unknown conversion specifier {conversion}"),
        };
        let text = match self.expand(spec, depth + 1)?.as_str() {
            "" => value.to_string(),
            spec => Spec::parse(spec)?.format(defined(&value)?)?,
        };
        Ok(if self.escape && !Markup::is(&value) {
            escape_html(&text)
        } else {
            text
        })
    }

    fn look_up(&mut self, path: &str) -> Result<Value> {
        let (name, mut rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
        let mut value = self.argument(name)?;
        while !rest.is_empty() {
            let owner = defined(&value)?;
            let (key, found);
            if let Some(after) = rest.strip_prefix('.') {
                let name;
                (name, rest) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
                key = Value::from(name);
                found = attribute(owner, name).or_else(|| item(owner, &key));
            } else {
                let name;
                (name, rest) = rest
                    .strip_prefix('[')
                    .and_then(|after| after.split_once(']'))
                    .ok_or("Missing ']' in format string")?;
                key = name
                    .parse::<u64>()
                    .map_or_else(|_| name.into(), Value::from);
                found = item(owner, &key).or_else(|| attribute(owner, name));
            }
            value = found.unwrap_or_else(|| {
                Undefined::value(
                    Missing::Member {
                        owner: owner.clone(),
                        key,
                    },
                    true,
                )
            });
        }
        Ok(value)
    }

    fn argument(&mut self, name: &str) -> Result<Value> {
        let index =
            match name.parse() {
                Ok(index) => {
                    self.is_numbered = true;
                    index
                }
                Err(_) if name.is_empty() => {
                    self.next_automatic += 1;
                    self.next_automatic - 1
                }
                Err(_) => {
                    return self.args.named.get(name).cloned().ok_or_else(|| {
                        format!("the format needs an argument named '{name}'").into()
                    });
                }
            };
        if self.is_numbered && self.next_automatic > 0 {
            bail!("cannot switch between manual and automatic field numbering");
        }
        self.args.positional.get(index).cloned().ok_or_else(|| {
            format!("Replacement index {index} out of range for positional args tuple").into()
        })
    }
}
