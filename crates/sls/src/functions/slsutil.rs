//! `slsutil.*`

use rsalt_value::{Dict, Error, Result, Value};

use super::{Call, Function, function, merge, serializers};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("slsutil.update", "dest, upd, recursive_update=True, merge_lists=False", "Merges one dict into another, in place.", update),
    function("slsutil.merge", "obj_a, obj_b, strategy='smart', renderer='yaml', merge_lists=False", "Two dicts, merged into a new one.",
        |call| Ok(merged(call, &call.dict("obj_a")?, &call.dict("obj_b")?).into())),
    function("slsutil.merge_all", "lst, strategy='smart', renderer='yaml', merge_lists=False", "A list of dicts, merged into a new one.", merge_all),
    function("slsutil.serialize", "serializer, obj, **kwargs", "Writes data as yaml, json or configparser.",
        |call| Ok(serializers::serialize(&call.text("serializer")?, &call.get("obj"), &call.extra())?.into())),
    function("slsutil.deserialize", "serializer, stream_or_string", "Reads yaml, json or configparser text.",
        |call| serializers::deserialize(&call.text("serializer")?, &rsalt_yaml::decode(&call.bytes("stream_or_string")?).map_err(Error::new)?)),
    function("slsutil.boolstr", "value, true='true', false='false'", "One of two words for a truth value.",
        |call| Ok(call.get(if call.flag("value") { "true" } else { "false" }))),
    function("slsutil.banner", "width=72, commentchar='#', borderchar='#', blockstart=None, blockend=None, title=None, text=None, newline=False",
        "A comment block which says that a file is managed.", banner),
];

fn update(call: &Call<'_>) -> Result<Value> {
    let (target, update) = (call.dict("dest")?, call.dict("upd")?);
    if call.flag("recursive_update") {
        merge::update(&target, &update, call.flag("merge_lists"));
    } else {
        target.update(&update);
    }
    Ok(target.into())
}

fn merged(call: &Call<'_>, first: &Dict, second: &Dict) -> Dict {
    merge::merge(
        first,
        second,
        &call.get("strategy").to_string(),
        call.flag("merge_lists"),
    )
}

fn merge_all(call: &Call<'_>) -> Result<Value> {
    let mut all = Dict::new();
    for item in call.items("lst")? {
        all = merged(
            call,
            &all,
            item.as_dict()
                .ok_or("slsutil.merge_all: each item must be a dict")?,
        );
    }
    Ok(all.into())
}

/// The default wording is Salt's, since it is part of the managed file.
fn banner(call: &Call<'_>) -> Result<Value> {
    let text_or = |name, default: &str| {
        call.optional(name, Call::text)
            .map(|text| text.unwrap_or(default.to_owned()))
    };
    let title = text_or("title", "THIS FILE IS MANAGED BY SALT - DO NOT EDIT")?;
    let body = text_or(
        "text",
        "The contents of this file are managed by Salt. Any changes to this file may be \
         overwritten automatically and without warning.",
    )?;
    let length = |text: &str| text.chars().count();
    let (width, mark) = (call.size("width")?, call.text("commentchar")?);
    let (left, right) = (mark.trim_end(), mark.trim());
    let inner = width
        .checked_sub(length(left) + length(right) + 2)
        .filter(|inner| *inner > 0);
    let inner = inner.ok_or("Width is too small to render banner")?;
    let fill: String = call.text("borderchar")?.chars().take(1).collect();
    let border = format!("{mark}{}{right}", fill.repeat(inner + 2));
    let spacer = format!(
        "{mark}{}{mark}",
        " ".repeat(width.saturating_sub(length(&mark) * 2))
    );
    let framed = |line: &str, centred: bool| {
        let spare = inner - length(line);
        // Python's `center` puts the odd space on the left only in an odd width.
        let before = if centred {
            spare / 2 + (spare & inner & 1)
        } else {
            0
        };
        format!(
            "{left} {}{line}{} {right}",
            " ".repeat(before),
            " ".repeat(spare - before)
        )
    };
    let mut lines = Vec::from_iter(call.optional("blockstart", Call::text)?);
    lines.extend([border.clone(), spacer.clone()]);
    lines.extend(wrap(&title, inner).iter().map(|line| framed(line, true)));
    lines.push(spacer);
    lines.extend(wrap(&body, inner).iter().map(|line| framed(line, false)));
    lines.push(border);
    lines.extend(call.optional("blockend", Call::text)?);
    Ok((lines.join("\n") + if call.flag("newline") { "\n" } else { "" }).into())
}

/// Breaks lines at spaces, after a hyphen inside a word, and within a word that is too long.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let text: Vec<char> = text
        .chars()
        .map(|c| if c.is_ascii_whitespace() { ' ' } else { c })
        .collect();
    let is_word =
        |part: Option<&[char]>| part.is_some_and(|part| part.iter().all(|c| c.is_alphabetic()));
    let breaks_at = |at: usize| {
        at == text.len()
            || text[at] == ' '
            || text[at - 1] == ' '
            || text[at - 1] == '-'
                && at > 2
                && is_word(text.get(at - 3..at - 1))
                && is_word(text.get(at..at + 2))
    };
    let (mut lines, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let limit = text.len().min(start + width);
        let next_fits_a_line =
            |at: &usize| (at + 1..=text.len()).take(width).any(breaks_at) || *at == text.len();
        let end = (start + 1..=limit)
            .rfind(|&at| breaks_at(at))
            .filter(next_fits_a_line)
            .unwrap_or(limit);
        lines.push(
            text[start..end]
                .iter()
                .collect::<String>()
                .trim_end()
                .to_owned(),
        );
        start = end + text[end..].iter().take_while(|&&c| c == ' ').count();
    }
    lines.retain(|line| !line.is_empty());
    lines
}
