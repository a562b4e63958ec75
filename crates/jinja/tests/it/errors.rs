use std::collections::HashMap;

use rsalt_jinja::{Environment, Error, ErrorKind};
use rsalt_value::dict;

fn failure(text: &str) -> Error {
    let files = [
        (
            "lib",
            "{% macro port(site) %}\n  {{ site.prot }}\n{% endmacro %}",
        ),
        (
            "page",
            "{% from 'lib' import port %}\n{{ port({'port': 80}) }}",
        ),
        ("broken", "\n{{ 1 + }}"),
        ("again", "{% include 'again' %}"),
        ("child", "{% extends 'child' %}"),
    ];
    let mut environment = Environment::new();
    environment.strict_undefined = true;
    environment.set_loader(HashMap::from(
        files.map(|(name, text)| (name.to_owned(), text.to_owned())),
    ));
    environment
        .render_str(text, &dict! { "grains" => dict! {} })
        .expect_err(text)
}

#[test]
fn errors_say_what_where_and_what_to_try() {
    for (text, expected) in [
        (
            "{% set a = {{ b }}\n\nc && d",
            "<template>:1:17: expected token ':', got '}'\nhint: inside a tag, write a variable without `{{ }}`",
        ),
        (
            "{% if 1 %}{{ a && b }}{% endif %}",
            "<template>:1:16: unexpected char '&'",
        ),
        (
            "é\r\n é {{ grians.os }}",
            "<template>:2:7: 'grians' is undefined\nhint: did you mean `grains`?",
        ),
        (
            "{{ 1 | uper }}",
            "<template>:1:8: No filter named 'uper'\nhint: did you mean `upper`?",
        ),
        (
            "{{ [].apend(1) }}",
            "<template>:1:7: 'list object' has no attribute 'apend'\nhint: did you mean `append`?",
        ),
        (
            "{{ 'a' | indent(frist=1) }}",
            "<template>:1:10: filter `indent`: got an unexpected keyword argument 'frist'\nhint: did you mean `first`?",
        ),
        (
            "a\n{% if 1 %}\nb",
            "<template>:2:1: Unexpected end of template: this tag has no 'endif'",
        ),
        (
            "{% if 1 %}{% endfi %}",
            "<template>:1:14: Encountered unknown tag 'endfi'\nhint: did you mean `endif`?",
        ),
        (
            "{% if {{ a }} %}",
            "<template>:1:12: expected token ':', got '}'\nhint: inside a tag, write a variable without `{{ }}`",
        ),
        (
            "{% include 'nope' %}",
            "<template>:1:12: template not found: nope",
        ),
        (
            "{% import 'broken' as b %}",
            "broken:2:8: expected an expression, got 'end of print statement'\n  imported from <template>:1:11",
        ),
        (
            "{% from 'lib' import prot %}{{ prot() }}",
            "<template>:1:32: the template 'lib' does not export the name 'prot'\nhint: did you mean `port`?",
        ),
        (
            "{% include 'page' %}",
            "lib:2:11: 'dict object' has no attribute 'prot'\n  called from page:2:4\n  included from <template>:1:12\nhint: did you mean `port`?",
        ),
    ] {
        assert_eq!(failure(text).to_string(), expected);
    }
}

#[test]
fn runaway_templates_hit_a_limit() {
    let growing = |start: &str, next: &str| {
        format!(
            "{{% set ns = namespace(v={start}) %}}{{% for _ in range(999) %}}{{% set ns.v = {next} %}}{{% endfor %}}"
        )
    };
    for text in [
        "{% include 'again' %}".into(),
        "{% extends 'child' %}".into(),
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".into(),
        "{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}".into(),
        format!("{{% macro m() %}}{{{{ m(){} }}}}{{% endmacro %}}{{{{ m() }}}}", "|trim".repeat(250)),
        "{% set a, b = [[1]]|groupby(0) + [[1]]|groupby(0) %}{{ a.list.append(a) }}{{ b.list.append(b) }}{{ a == b }}".into(),
        "{{ range(10**9) }}".into(),
        "{{ 'a' * 10**12 }}".into(),
        "{{ [1] * 10**12 }}".into(),
        "{{ '%999999999999d' % 1 }}".into(),
        "{{ 'a'.center(10**30) }}".into(),
        "{{ 9 ** 999 }}".into(),
        "{% set a = 'a' * 10**6 %}{% for _ in range(99) %}{{ a }}{% endfor %}".into(),
        growing("'a'", "ns.v ~ ns.v"),
        growing("[1]", "ns.v + ns.v"),
        growing("1", "(ns.v,)"),
        format!("{{{{ {}1{} }}}}", "(".repeat(9999), ")".repeat(9999)),
        format!("{{{{ 1{} }}}}", "+1".repeat(9999)),
        format!("{{{{ {}1 }}}}", "not ".repeat(9999)),
        "{% if 1 %}".repeat(9999),
    ] {
        let error = failure(&text);
        assert_eq!(error.kind(), ErrorKind::Limit, "{text:.80}: {error}");
        assert!(error.location().is_some() && error.trace().len() < 5, "{error}");
    }
}

#[test]
fn damaged_templates_never_panic() {
    let environment = Environment::new();
    let mut failures = 0;
    for line in include_str!("../oracle/cases.txt")
        .lines()
        .filter(|line| line.starts_with('{'))
    {
        for (at, letter) in line.char_indices().step_by(3) {
            let (before, after) = (&line[..at], &line[at + letter.len_utf8()..]);
            for text in [before.to_owned(), format!("{before}é{after}")] {
                if let Err(error) = environment.render_str(&text, &dict! {}) {
                    assert!(error.location().is_some(), "{text}");
                    failures += 1;
                }
            }
        }
    }
    assert!(failures > 1000);
}
