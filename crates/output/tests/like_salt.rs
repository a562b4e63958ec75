//! The outputters against Salt's recorded text.

use rsalt_output::{Format, Style, render};
use rsalt_value::{Dict, Value, dict, json};

#[test]
fn every_case_matches_byte_for_byte() {
    let cases = rsalt_yaml::load(include_str!("cases.yaml")).unwrap();
    let answers = json::parse(include_str!("answers.json")).unwrap();
    let items = |value: &Value, key| value.get(key).unwrap().to_vec().unwrap();
    let mut wrong = Vec::new();
    for suite in items(&cases, "suites") {
        for settings in items(&suite, "settings") {
            let mut style = Style::new(settings.as_dict().unwrap().clone());
            if settings.get("color").is_some() {
                style = style.colored(&Dict::new());
            }
            let format = settings.get("output").unwrap().to_string().parse().unwrap();
            for name in items(&suite, "data") {
                let data = cases.get("data").unwrap().get(&name.to_string()).unwrap();
                let ours = render(format, &data, &style);
                let salts = answers
                    .get(&format!("{name} {settings}"))
                    .unwrap()
                    .to_string();
                if ours != salts {
                    wrong.push(format!("{name} {settings}\n{ours}\n-- Salt:\n{salts}\n"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn no_format_passes_a_control_character_on() {
    let hostile = "a\x1b]0;title\x07\x1b[2J\rb\x08\u{9b}31m\0\x7f";
    let state = dict! {
        "result" => false, "comment" => hostile, "start_time" => hostile, "warnings" => [hostile],
        "changes" => dict! {hostile => [hostile]},
    };
    let tag = [hostile; 4].join("_|-");
    for answer in [
        Value::from(hostile),
        [hostile].into(),
        dict! {tag => state}.into(),
    ] {
        let data = dict! {hostile => answer}.into();
        for (name, format) in Format::NAMES {
            for mode in ["full", "terse"] {
                let text = render(format, &data, &Style::new(dict! {"state_output" => mode}));
                assert!(
                    !text.contains(|c: char| c.is_control() && c != '\n'),
                    "{name}: {text:?}"
                );
            }
        }
    }
}

#[test]
fn a_table_keeps_the_lines_that_a_long_cell_wraps_to() {
    let data = dict! {"h" => [["one two three", "x"]]}.into();
    let text = render(
        Format::Table,
        &data,
        &Style::new(dict! {"out.table.width" => 8}),
    );
    assert!(
        text.contains("| one two | x |\n    |  three  |   |"),
        "{text}"
    );
}
