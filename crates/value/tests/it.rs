use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rsalt_value::{Dict, Value, dict, from_value, json, list, to_value};
use serde::{Deserialize, Serialize};

#[test]
fn cbor_keeps_keys_bytes_and_large_numbers() {
    let original = Value::from(dict! {
        1 => Value::bytes([0xff, 0]),
        () => list![i128::MAX, i128::MIN + 1, u64::MAX, -1, 0.5, true],
        Value::tuple([1, 2]) => "pair",
    });
    let mut encoded = Vec::new();
    ciborium::into_writer(&original, &mut encoded).unwrap();
    let decoded: Value = ciborium::from_reader(encoded.as_slice()).unwrap();
    assert_eq!(decoded.repr(), original.repr());
    assert_eq!(to_value(&original).unwrap(), original);
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Site {
    ports: Vec<u16>,
    mode: Option<Mode>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Mode {
    Plain,
    Proxy { to: String },
}

#[test]
fn typed_values_round_trip_and_errors_name_the_field() {
    for mode in [
        None,
        Some(Mode::Plain),
        Some(Mode::Proxy { to: "app".into() }),
    ] {
        let site = Site {
            ports: vec![80],
            mode,
        };
        assert_eq!(from_value::<Site>(to_value(&site).unwrap()).unwrap(), site);
    }
    let error = from_value::<Vec<Site>>(Value::from(list![dict! { "ports" => list![80, "x"] }]))
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "`[0].ports[1]`: invalid type: string \"x\", expected u16"
    );
}

#[test]
fn json_is_pythons() {
    let text =
        r#"{"b": [1, 1.0, 1e+16, NaN, -Infinity, null], "a": "\u00e9\ud83d\ude00\n", "c": {}}"#;
    assert_eq!(json::dump(&json::parse(text).unwrap()).unwrap(), text);
    assert_eq!(
        json::dump(&dict! { 1 => Value::bytes(*b"a\xff") }.into()).unwrap(),
        r#"{"1": "a\ufffd"}"#
    );
    assert_eq!(
        json::parse("[1,\n]").unwrap_err().message(),
        "Expecting value: line 2 column 1 (char 4)"
    );
    assert!(json::parse(&"[".repeat(100_000)).is_err());
}

#[test]
fn cyclic_and_deep_values_are_safe() {
    let cycle = list![1];
    cycle.push(&cycle);
    assert_eq!(cycle.deep_copy().to_string(), "[1, [...]]");
    let deep = (0..100_000).fold(Value::None, |inner, _| list![dict! { "k" => inner }].into());
    assert!(deep.repr().contains("..."));
    for value in [cycle.into(), deep] {
        assert!(
            json::dump(&value).is_err()
                && to_value(&value).is_err()
                && from_value::<Value>(&value).is_err()
        );
        assert_eq!(
            value.compare(&value.deep_copy()).is_some(),
            value == value.deep_copy()
        );
    }
}

#[test]
fn deferred_keys_are_computed_once_and_only_when_read() {
    let (grains, runs) = (dict! { "os" => "Debian" }, Arc::new(AtomicUsize::new(0)));
    let (counter, seen_by_provider): (_, Dict) = (runs.clone(), grains.clone());
    grains.defer(["fqdn", "domain", "absent"], move || {
        counter.fetch_add(1, Ordering::Relaxed);
        dict! { "fqdn" => seen_by_provider.contains_key("fqdn"), "domain" => "computed" }
    });
    grains.insert("domain", "set");
    let copy = grains.deep_copy();
    assert!(grains.contains_key("os") && !grains.contains_key("other") && !grains.is_empty());
    assert_eq!(copy.loaded().len(), 2);
    assert_eq!(copy.deferred_names(), ["fqdn", "absent"]);
    assert_eq!(runs.load(Ordering::Relaxed), 0);
    assert_eq!(copy.get("fqdn"), Some(false.into()));
    assert_eq!(
        grains.to_string(),
        "{'os': 'Debian', 'domain': 'set', 'fqdn': False}"
    );
    assert_eq!(runs.load(Ordering::Relaxed), 1);
}
