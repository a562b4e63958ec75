//! Reads grains back from the outputter `nested`, which shows 12 and '12' alike, and shows nothing
//! for an empty text or list. The grain's name settles those.

use rsalt_value::{Dict, MAX_DEPTH, Value};

const DICT: &str = "----------";
const INNER: &str = "|_";
/// Text, even if they look like a number.
const TEXTS: &str = "biosversion boardname domain fqdn host id kernelparams kernelrelease \
    localhost lsb_distrib_release machine_id nodename osrelease productname serialnumber version";
/// Lists when empty, beside all within another grain.
const LISTS: &str = "cpu_flags disks fqdn_ip4 fqdn_ip6 fqdns gpus ipv4 ipv6 osrelease_info \
    kernelparams pythonpath ssds systempath";

struct Line<'a> {
    number: usize,
    indent: usize,
    text: &'a str,
}

pub fn is_in(text: &str) -> bool {
    let mut pairs = text.lines().zip(text.lines().skip(1));
    pairs.any(|(host, next)| {
        !host.starts_with(' ') && host.ends_with(':') && next.strip_prefix("    ") == Some(DICT)
    })
}

pub fn parse(text: &str) -> Result<Value, String> {
    let lines = text.lines().zip(1..).map(|(line, number)| Line {
        number,
        indent: line.len() - line.trim_start_matches(' ').len(),
        text: line.trim(),
    });
    dict(&Vec::from_iter(lines.filter(|it| !it.text.is_empty())), 0)
}

/// Each line with those that are indented under it.
fn blocks<'a, 'b>(lines: &'a [Line<'b>]) -> impl Iterator<Item = (&'a Line<'b>, &'a [Line<'b>])> {
    let indent = lines.first().map_or(0, |it| it.indent);
    let blocks = lines.chunk_by(move |_, next| next.indent > indent);
    blocks.filter_map(<[Line]>::split_first)
}

fn dict(lines: &[Line], depth: usize) -> Result<Value, String> {
    let all = Dict::new();
    for (line, under) in blocks(lines) {
        let stray = || format!("line {}: a name and a colon were expected", line.number);
        let key = line.text.strip_suffix(':').ok_or_else(stray)?;
        all.insert(key, value(key, under, depth + 1)?);
    }
    Ok(all.into())
}

/// A host's grains are at depth 2.
fn value(name: &str, lines: &[Line], depth: usize) -> Result<Value, String> {
    let is_among = |names: &str| names.split(' ').any(|it| it == name);
    let scalar = |lines: Vec<&str>| match lines.join("\n") {
        text if is_among(TEXTS) && text != "None" => Value::from(text),
        text => typed(&text),
    };
    match lines {
        [first, ..] if depth > MAX_DEPTH => {
            Err(format!("line {}: it is nested too deep", first.number))
        }
        [] if is_among(LISTS) || (depth > 2 && !is_among(TEXTS)) => Ok(Vec::<Value>::new().into()),
        [first, rest @ ..] if first.text == DICT => dict(rest, depth),
        [first, ..] if first.text == INNER || first.text.starts_with("- ") => {
            let item = |(line, under): (&Line, &[Line])| match line.text.strip_prefix("- ") {
                Some(start) => {
                    let more = under.iter().map(|it| it.text);
                    Ok(scalar([start].into_iter().chain(more).collect()))
                }
                None => value(name, under, depth + 1),
            };
            blocks(lines)
                .map(item)
                .collect::<Result<Vec<_>, _>>()
                .map(Value::from)
        }
        _ => Ok(scalar(lines.iter().map(|it| it.text).collect())),
    }
}

fn typed(text: &str) -> Value {
    match (text, text.parse::<i64>()) {
        ("True", _) => true.into(),
        ("False", _) => false.into(),
        ("None", _) => Value::None,
        (_, Ok(number)) if number.to_string() == text => number.into(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    const SHOWN: &str = "\
web1:
    ----------
    dns:
        ----------
        domain:
        search:
    gpus:
        |_
          ----------
          vendor:
              none
    ipv6:
    osmajorrelease:
        12
    oscodename:
    osrelease:
        12
    osrelease_info:
        - 12
    roles:
        - two
          lines
        - 007
        - True
db1:
    ssh: connect to host db1: refused
";

    #[test]
    fn grains_get_their_types_back() {
        let expected = "{'web1': {'dns': {'domain': '', 'search': []}, \
            'gpus': [{'vendor': 'none'}], 'ipv6': [], 'osmajorrelease': 12, 'oscodename': '', \
            'osrelease': '12', 'osrelease_info': [12], 'roles': ['two\\nlines', '007', True]}, \
            'db1': 'ssh: connect to host db1: refused'}";
        for text in [SHOWN.to_owned(), SHOWN.replace('\n', "\r\n")] {
            assert!(super::is_in(&text));
            assert_eq!(super::parse(&text).unwrap().to_string(), expected);
        }
        let stray = super::parse(&format!("{SHOWN}2 hosts\n")).unwrap_err();
        assert!(stray.starts_with("line 27:"), "{stray}");
    }
}
