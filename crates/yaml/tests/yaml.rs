use rsalt_value::{Dict, Value, dict, json};
use rsalt_yaml::{DumpError, DumpOptions, KeyOrder, Style, decode, dump, load, parse};

fn options(given: &Dict) -> DumpOptions {
    let number = |name| {
        given
            .get(name)
            .and_then(|value| value.as_u64())
            .map(|n| n as usize)
    };
    DumpOptions {
        flow: given
            .get("default_flow_style")
            .and_then(|value| value.as_bool()),
        key_order: if given.contains_key("sort_keys") {
            KeyOrder::Kept
        } else {
            KeyOrder::Sorted
        },
        width: number("width").unwrap_or(80),
        indent: number("indent").unwrap_or(2),
        allow_unicode: !given.contains_key("allow_unicode"),
        explicit_start: given.contains_key("explicit_start"),
        explicit_end: given.contains_key("explicit_end"),
        style: match given.get_str("default_style").as_deref() {
            Some("\"") => Style::DoubleQuoted,
            Some("'") => Style::SingleQuoted,
            Some("|") => Style::Literal,
            _ => Style::Plain,
        },
    }
}

/// `record.py` makes the cases.
#[test]
fn gives_the_answers_of_salt() {
    let cases = std::fs::read_to_string("tests/recorded.jsonl").unwrap();
    let mut wrong = Vec::new();
    for line in cases.lines() {
        let case = json::parse(line).unwrap().as_dict().unwrap().clone();
        let (ours, salts) = if let Some(text) = case.get_str("load") {
            (
                load(&text).ok().map(|value| value.repr()),
                case.get_str("value"),
            )
        } else {
            let value = load(&case.get_str("dump").unwrap()).unwrap();
            (
                dump(&value, &options(&case.get_dict("options").unwrap())).ok(),
                case.get_str("text"),
            )
        };
        if ours != salts {
            wrong.push(format!("{line}\n   ours: {ours:?}"));
        }
    }
    wrong.sort_by_key(String::len);
    assert!(cases.lines().count() > 100);
    assert!(
        wrong.is_empty(),
        "{} differ:\n{}",
        wrong.len(),
        wrong[..wrong.len().min(20)].join("\n")
    );
}

#[test]
fn reads_the_forms_that_state_trees_use() {
    for (text, expected) in [
        (
            "mode: 0644\nport: 22:22\nday: 2020-01-01",
            "{'mode': 644, 'port': 1342, 'day': '2020-01-01'}",
        ),
        (
            "a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}",
            "{'a': {'x': 1, 'y': 2}, 'b': {'x': 1, 'y': 3}}",
        ),
        ("<<: [{x: 1}, {y: 2}]", "{'y': 2, 'x': 1}"),
        ("a: |\n  no final break", "{'a': 'no final break'}"),
        ("\u{feff}a: [1,\n2]", "{'a': [1, 2]}"),
        ("!!binary YQ", "b'a'"),
        ("，: 1", "{'，': 1}"),
    ] {
        assert_eq!(load(text).unwrap().repr(), expected);
    }
}

#[test]
fn keeps_positions_and_text() {
    let root = parse("é: 1\nweb:\n  passwd: 0123\n").unwrap();
    let node = root.get("web").unwrap().get("passwd").unwrap();
    assert_eq!(
        (
            node.position.line,
            node.position.column,
            node.position.offset
        ),
        (3, 11, 21)
    );
    assert_eq!(
        (node.text(), node.to_value()),
        (Some("0123"), Value::Int(123))
    );
}

#[test]
fn errors_say_where_and_why() {
    let bomb: String = (1..40)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect();
    let chain: String = (1..200)
        .map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1))
        .collect();
    for (text, expected) in [
        (
            "a: 1\nb: 2\na: 3",
            "line 3, column 1: found conflicting ID 'a' (first used at line 1, column 1)",
        ),
        ("a:\n\tb: 1", "line 2, column 1: Illegal tab character"),
        (
            "a: 1\nb: \x1b",
            "line 2, column 4: control character U+001B",
        ),
        ("a: {{ b }}", "double curly braces"),
        ("a: [!t,b]", "quote it"),
        ("a: &a [*a]", "inside its own anchor"),
        (
            "a: 1\n---\nb: 2",
            "line 2, column 1: expected a single document",
        ),
        (&"[".repeat(100_000), "deeper than 128"),
        (&format!("a0: &a0 x\n{chain}"), "deeper than 128"),
        (&format!("a0: &a0 x\n{bomb}"), "aliases expand"),
    ] {
        let error = load(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn decodes_files_as_editors_save_them() {
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    let saved: [Vec<u8>; 4] = [
        "\u{feff}a: é\r\n".into(),
        utf16("\u{feff}a: é\r\n", u16::to_le_bytes),
        utf16("\u{feff}a: é\n", u16::to_be_bytes),
        utf16("\u{feff}a: é\r", u16::to_le_bytes),
    ];
    for bytes in saved {
        assert_eq!(decode(&bytes).unwrap(), "a: é\n");
    }
    let unmarked = decode(&utf16("a: é\r", u16::to_le_bytes)).unwrap_err();
    assert!(unmarked.message.contains("UTF-16 with no byte order mark"));
    let latin1 = decode(b"a: 1\nb: \xe9\n").unwrap_err().to_string();
    assert_eq!(
        latin1,
        "line 2, column 4: byte 0xe9 is not UTF-8; save the file as UTF-8"
    );
}

#[test]
fn dumps_ordered_and_deep_dicts() {
    let dumped = |dict: &Dict| dump(&dict.clone().into(), &DumpOptions::default());
    let mut dict = dict! {"b" => 1, "a" => 2};
    assert_eq!(dumped(&dict).unwrap(), "{a: 2, b: 1}\n");
    dict.set_ordered(true);
    assert_eq!(dumped(&dict).unwrap(), "{b: 1, a: 2}\n");
    for _ in 0..200 {
        dict = dict! {"a" => dict};
    }
    assert_eq!(dumped(&dict), Err(DumpError::TooDeep));
}

#[test]
fn a_surrogate_pair_is_one_character_in_double_quotes_alone() {
    let text =
        r#"{"\ud83d\ude00": ["a\uD83D\uDE00\\ud83d\u00e9", '"\ud83d\ude00"', \ud83d\ude00], z: 1}"#;
    let expected = dict! {
        "😀" => rsalt_value::list![r"a😀\ud83dé", r#""\ud83d\ude00""#, r"\ud83d\ude00"],
        "z" => 1,
    };
    let node = rsalt_yaml::parse(text).unwrap();
    assert_eq!(node.to_value(), expected.into());
    assert_eq!(node.get("z").unwrap().position.offset, text.len() - 2);
    assert!(rsalt_yaml::parse(r#""\ud83d alone""#).is_err());
}
