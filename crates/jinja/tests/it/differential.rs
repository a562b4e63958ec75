//! Renders the same templates here and in Python's Jinja2.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use rsalt_jinja::Environment;
use rsalt_value::{Dict, Value, from_value, json};

fn ask_python(arguments: &[&str]) -> Value {
    let home = std::env::var("RSALT_TEST_HOME").unwrap_or_else(|_| "/var/tmp/rsalt-test".into());
    let output = Command::new(Path::new(&home).join("salt/bin/python"))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oracle"))
        .args(["-B", "oracle.py"])
        .args(arguments)
        .output()
        .expect("the reference Python is missing: run scripts/setup");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    json::parse(str::from_utf8(&output.stdout).unwrap()).unwrap()
}

fn environment(case: &Dict) -> Environment {
    let mut environment = Environment::new();
    environment.strict_undefined = true;
    environment
        .set_loader(from_value::<HashMap<String, String>>(case.get("files").unwrap()).unwrap());
    let syntax = &mut environment.syntax;
    for (name, value) in case.get_dict("options").unwrap() {
        let (flag, text) = (value.is_truthy(), value.to_string());
        match name.as_str().unwrap() {
            "strict" => environment.strict_undefined = flag,
            "autoescape" => environment.autoescape = flag,
            "trim_blocks" => syntax.trim_blocks = flag,
            "lstrip_blocks" => syntax.lstrip_blocks = flag,
            "keep_trailing_newline" => syntax.keep_trailing_newline = flag,
            "newline_sequence" => syntax.newline_sequence = text,
            "block_start_string" => syntax.block_start_string = text,
            "block_end_string" => syntax.block_end_string = text,
            "variable_start_string" => syntax.variable_start_string = text,
            "variable_end_string" => syntax.variable_end_string = text,
            "comment_start_string" => syntax.comment_start_string = text,
            "comment_end_string" => syntax.comment_end_string = text,
            "line_statement_prefix" => syntax.line_statement_prefix = Some(text),
            "line_comment_prefix" => syntax.line_comment_prefix = Some(text),
            other => panic!("unknown option {other}"),
        }
    }
    environment
}

fn compare(arguments: &[&str]) {
    let answer = ask_python(arguments);
    let variables = answer.as_dict().unwrap().get_dict("variables").unwrap();
    let cases: Vec<Dict> = from_value(answer.get("cases").unwrap()).unwrap();
    let rendered = cases
        .iter()
        .filter(|case| case.contains_key("output"))
        .count();
    assert!(
        rendered > cases.len() / 2,
        "only {rendered} of {} cases render in Python",
        cases.len()
    );
    let mut differences = Vec::new();
    for case in &cases {
        let ours =
            environment(case).render_str(&case.get_str("text").unwrap(), &variables.deep_copy());
        if ours.as_ref().ok() != case.get_str("output").as_ref() {
            let theirs = case.get("output").or(case.get("error")).unwrap();
            let [text, options, files] =
                ["text", "options", "files"].map(|key| case.get(key).unwrap());
            let ours = ours.map(Value::from).map_err(|error| error.to_string());
            differences.push(format!(
                "{text:?}\n  given: {options} {files}\n  theirs: {theirs:?}\n  ours: {ours:?}"
            ));
        }
    }
    differences.sort_by_key(String::len);
    assert!(
        differences.is_empty(),
        "{} of {} differ:\n{}",
        differences.len(),
        cases.len(),
        differences.join("\n")
    );
}

#[test]
fn written_templates_match_jinja2() {
    compare(&["written", "cases.txt"]);
}

#[test]
fn generated_templates_match_jinja2() {
    let setting = |name, default: &str| std::env::var(name).unwrap_or_else(|_| default.into());
    compare(&[
        "generated",
        &setting("JINJA_SEED", "1"),
        &setting("JINJA_CASES", "1500"),
    ]);
}
