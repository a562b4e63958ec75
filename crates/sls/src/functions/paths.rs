//! The `file.*` functions that only work on the text of a path.

use rsalt_value::{Result, Value};

use super::{Call, Function, function};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("file.basename", "path", "The last part of a path.", |call| Ok(call.text("path")?.rsplit('/').next().into())),
    function("file.dirname", "path", "A path without its last part.", |call| Ok(dirname(&call.text("path")?).into())),
    function("file.normpath", "path", "A path without doubled slashes, `.` and `..`.", |call| Ok(normpath(&call.text("path")?).into())),
    function("file.join", "*args", "Joins paths. An absolute one drops those before it.", join),
];

pub fn dirname(path: &str) -> &str {
    let head = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    Some(head.trim_end_matches('/'))
        .filter(|trimmed| !trimmed.is_empty())
        .unwrap_or(head)
}

pub fn normpath(path: &str) -> String {
    let root = match path.len() - path.trim_start_matches('/').len() {
        0 => "",
        // POSIX gives exactly two slashes a meaning of their own.
        2 => "//",
        _ => "/",
    };
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || root.is_empty() && parts.last().is_none_or(|last| *last == "..") {
            parts.push(part);
        } else {
            parts.pop();
        }
    }
    let path = root.to_owned() + &parts.join("/");
    if path.is_empty() {
        ".".to_owned()
    } else {
        path
    }
}

pub fn joined(base: &str, part: &str) -> String {
    match base {
        _ if base.is_empty() || part.starts_with('/') => part.to_owned(),
        _ if base.ends_with('/') => format!("{base}{part}"),
        _ => format!("{base}/{part}"),
    }
}

/// `*args`, which must all be strings.
pub(crate) fn parts<'a>(call: &'a Call<'_>) -> Result<Vec<&'a str>> {
    let text = |part: &'a Value| {
        part.as_str()
            .ok_or_else(|| format!("a path cannot hold a {}", part.type_name()).into())
    };
    call.rest().iter().map(text).collect()
}

fn join(call: &Call<'_>) -> Result<Value> {
    Ok(parts(call)?
        .iter()
        .fold(String::new(), |base, part| joined(&base, part))
        .into())
}
