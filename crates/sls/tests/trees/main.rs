//! Whole trees, from the cases beside this file. `record.py` asks Salt for the expected answers.

mod site;

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use rsalt_diagnostic::Diagnostics;
use rsalt_sls::compile::{self, RequisiteKind};
use rsalt_sls::{Source, limits, render_template, top};
use rsalt_value::{Dict, Value, dict, json};

use self::site::{Site, cipher};

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/trees", name]
        .iter()
        .collect()
}

fn cases(name: &str) -> Dict {
    let cases = rsalt_yaml::load(&fs::read_to_string(path(&format!("{name}.yaml"))).unwrap());
    cases.unwrap().as_dict().unwrap().clone()
}

fn recorded(name: &str) -> Dict {
    let answers = json::parse(&fs::read_to_string(path(&format!("{name}.salt.json"))).unwrap());
    answers.unwrap().as_dict().unwrap().clone()
}

fn assert_as_salt(name: &str, answer: impl Fn(&Site, &Value) -> Result<Value, Diagnostics>) {
    let (cases, salts) = (cases(name), recorded(name));
    assert_eq!(cases.keys(), salts.keys(), "run record.py");
    let mut report = String::new();
    for ((name, case), salts) in cases.iter().zip(salts.values()) {
        match answer(&Site::new(&case), &case) {
            Ok(ours) if ours == salts => {}
            Ok(ours) => writeln!(report, "{name}\n  Salt: {salts}\n  here: {ours}").unwrap(),
            Err(errors) => writeln!(report, "{name}\n{errors}").unwrap(),
        }
    }
    assert!(report.is_empty(), "{report}");
}

fn compiled(site: &Site, case: &Value) -> Result<Value, Diagnostics> {
    let context = site.context()?;
    if let Some(template) = case.get("template") {
        let source = Source::salt(&context, "base", &template.to_string())?;
        return Ok(render_template(&context, &source, &Dict::new())?.into());
    }
    let high = compile::high(&context, &site::main(), &[])?;
    Ok(dict! { "high" => high.to_value(), "low" => compile::lowstate(&site.chunks()?) }.into())
}

#[test]
fn trees_compile_as_in_salt() {
    assert_as_salt("compile", compiled);
}

#[test]
fn templates_render_as_in_salt() {
    assert_as_salt("render", compiled);
}

#[test]
fn top_files_match_as_in_salt() {
    assert_as_salt("top", |site, _| Ok(top::matches(&site.context()?)?.into()));
}

#[test]
fn pillars_compile_as_in_salt() {
    assert_as_salt("pillar", |site, _| Ok(site.context()?.pillar.into()));
}

#[test]
fn random_requisites_run_in_salts_order() {
    for (sls, salts) in recorded("order") {
        let names = Site::with_main(&sls.to_string())
            .chunks()
            .ok()
            .map(|chunks| {
                let low = compile::lowstate(&chunks).to_vec().unwrap();
                Vec::from_iter(
                    low.iter()
                        .map(|chunk| chunk.get("name").unwrap().to_string()),
                )
                .join(" ")
            });
        assert_eq!(Value::from(names), salts, "{sls}");
    }
}

/// `RSALT_BLESS=1` rewrites the expected messages.
#[test]
fn errors_say_what_and_where() {
    let mut told = String::new();
    for (name, case) in cases("errors") {
        let site = Site::new(&case);
        let errors = site
            .context()
            .and_then(|context| top::matches(&context))
            .and_then(|_| site.chunks());
        writeln!(told, "======== {name}\n{}\n", errors.unwrap_err()).unwrap();
    }
    if env::var_os("RSALT_BLESS").is_some() {
        fs::write(path("errors.txt"), &told).unwrap();
    }
    assert!(!told.contains("hunter2"), "{told}");
    assert!(
        told == fs::read_to_string(path("errors.txt")).unwrap(),
        "now:\n{told}"
    );
}

#[test]
fn requisites_point_at_chunks() {
    let sls = "
        late: {cmd.run: [{watch: [early]}, {listen: [{cmd: nowhere}]}]}
        early: {test.nop: [{listen_in: [{cmd: late}]}]}
        guard: {test.nop: [{prereq: [late]}]}";
    let chunks = Site::with_main(sls).chunks().unwrap();
    let links = |chunk: &compile::Chunk| {
        Vec::from_iter(
            chunk
                .requisites
                .iter()
                .map(|link| (link.kind, chunks[link.target].id.as_str())),
        )
    };
    assert_eq!(
        Vec::from_iter(chunks.iter().map(|chunk| &chunk.id)),
        ["early", "guard", "late"]
    );
    assert_eq!(links(&chunks[1]), [(RequisiteKind::Prereq, "late")]);
    let expected = [
        (RequisiteKind::Watch, "early"),
        (RequisiteKind::Prerequired, "guard"),
        (RequisiteKind::Listen, "early"),
    ];
    assert_eq!(links(&chunks[2]), expected);
    assert_eq!(chunks[2].dry_run_before, Some(1));
    assert_eq!(chunks[2].missing_listens[0].name, "nowhere");
}

#[test]
fn a_requisite_with_no_effect_is_a_warning() {
    let sls = "
        astray: {test.nop: [], require: [{sls: gone}]}
        web: pkg.installed
        daemon: {service.running: [{name: web}]}
        conf: {test.nop: [{require_in: [{pkg: web}]}, {watch_in: [{service: web}]}]}";
    let context = Site::with_main(sls).context().unwrap();
    let compiled = compile::attempt(&context, &site::main(), &[], &|_| true);
    assert!(compiled.errors.is_empty(), "{}", compiled.errors);
    let lines = compiled
        .warnings
        .iter()
        .map(|warning| warning.location.as_ref().unwrap().line);
    assert_eq!(Vec::from_iter(lines), [2, 5]);
}

#[test]
fn gpg_values_are_decrypted() {
    let (one, two) = (cipher("one"), cipher("two"));
    let case = dict! {
        "opts" => dict! { "decrypt_pillar" => vec!["late:part"] },
        "pillar_files" => dict! {
            "top.sls" => "base: {'*': [a, b]}",
            "a.sls" => format!("#!jinja|yaml|gpg\nkeys: ['{one}', 'x {one}{two}\n\n', 5]"),
            "b.sls" => format!("late: {{part: {{k: '{two}'}}, kept: '{two}'}}"),
        },
    };
    let pillar = Site::new(&case.into()).context().unwrap().pillar;
    let expected =
        format!("{{keys: [one, \"x one\\ntwo\", 5], late: {{part: {{k: two}}, kept: '{two}'}}}}");
    assert_eq!(Value::from(pillar), rsalt_yaml::load(&expected).unwrap());
}

#[test]
fn a_file_compiles_however_it_was_saved() {
    let text = "#!jinja|yaml\n{% set x = 'é' %}\na:\n  test.nop:\n    - name: |\n        {{ x }}\n        y\n";
    let windows = text.replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{windows}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        format!("\u{feff}{text}").into_bytes(),
        windows.into_bytes(),
        utf16,
    ] {
        let case = dict! { "files" => dict! { "main.sls" => Value::bytes(bytes) } };
        assert_eq!(
            Site::new(&case.into()).chunks().unwrap()[0].name,
            Value::from("é\ny\n")
        );
    }
}

#[test]
fn limits_refuse_and_say_so() {
    let files =
        Dict::from_iter((0..200).map(|n| (format!("s{n}.sls"), format!("include: [s{}]", n + 1))));
    files.insert("main.sls", "include: [s0]");
    let deep = Site::new(&dict! { "files" => files }.into())
        .chunks()
        .unwrap_err();
    assert!(
        deep.to_string().contains("nested more than 100 deep"),
        "{deep}"
    );

    let large = Site::with_main(&"#".repeat(limits::MAX_SOURCE_BYTES + 1))
        .chunks()
        .unwrap_err();
    assert!(large.to_string().contains("too large"), "{large}");

    let many = "{% for n in range(150) %}\ns{{ n }}: {test.nop: [{require: [gone]}]}\n{% endfor %}";
    let many = Site::with_main(many).chunks().unwrap_err().messages();
    assert_eq!(
        (many.len(), many[100].as_str()),
        (101, "50 more are not shown")
    );
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let sls = "s0: test.nop\n{% for n in range(1, 5000) %}
s{{ n }}: {test.nop: [{require_in: [s{{ n - 1 }}]}]}\n{% endfor %}";
    let chunks = Site::with_main(sls).chunks().unwrap();
    assert_eq!(
        (chunks[0].id.as_str(), chunks[4999].id.as_str()),
        ("s4999", "s0")
    );
}
