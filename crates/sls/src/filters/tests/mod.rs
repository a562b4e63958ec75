//! Filters, pure functions, patterns and arguments against the answers that `record.py` got from Salt.

use std::sync::Arc;

use rsalt_arguments::words;
use rsalt_jinja::Environment;
use rsalt_value::{Args, Dict, Error, List, Value, dict, json};

use crate::{CallError, Context, Files, functions, pure};

struct Tree(Dict);

impl Files for Tree {
    fn envs(&self) -> Result<Vec<String>, CallError> {
        Ok(vec!["base".to_owned()])
    }

    fn list(&self, _env: &str) -> Result<Vec<String>, CallError> {
        Ok(self.0.keys().iter().map(Value::to_string).collect())
    }

    fn read(&self, _env: &str, path: &str) -> Result<Option<Vec<u8>>, CallError> {
        Ok(self.0.get_str(path).map(String::into_bytes))
    }
}

fn environment() -> Environment {
    let host = rsalt_yaml::load(include_str!("host.yaml")).unwrap();
    let part = |name| host.as_dict().unwrap().get_dict(name).unwrap();
    let context = Context {
        id: "web1".to_owned(),
        grains: part("grains"),
        pillar: part("pillar"),
        opts: part("opts"),
        files: Arc::new(Tree(part("files"))),
        ..Context::default()
    };
    let mut environment = super::environment(&context);
    environment.strict_undefined = true;
    let callable = |name: &'static str| {
        let context = context.clone();
        (
            name,
            Value::function(move |args| context.call(name, args).map_err(Error::new)),
        )
    };
    environment.globals.update(&dict! {
        "salt" => pure::names().map(callable).collect::<Dict>(),
        "odict" => Value::function(|args: Args| {
            let dict = Dict::ordered();
            let pairs = args.positional[0].to_vec().unwrap().into_iter().map(|pair| pair.to_vec().unwrap());
            dict.extend(pairs.map(|pair| (pair[0].clone(), pair[1].clone())));
            Ok(dict.into())
        }),
        "argument" => Value::function(|args: Args| {
            let parsed = words::parse(&[args.positional[0].to_string()]);
            Ok(Value::tuple([Value::from(parsed.positional), parsed.named.into()]))
        }),
    });
    environment
}

fn evaluate(environment: &Environment, expression: &str) -> Result<String, String> {
    let kept = List::new();
    let template = format!("{{{{ kept.append(({expression})) }}}}");
    environment
        .render_str(&template, &dict! { "kept" => kept.clone() })
        .map_err(|error| error.to_string())?;
    Ok(plain(kept.pop().unwrap()).repr())
}

fn plain(value: Value) -> Value {
    match value {
        Value::Tuple(items) => Value::tuple(items.iter().cloned().map(plain)),
        Value::Object(object) => object.to_plain().unwrap(),
        other => other,
    }
}

#[test]
fn give_the_answers_of_salt() {
    let environment = environment();
    let (mut unrecorded, mut wrong) = (
        Vec::from_iter(include_str!("cases.txt").lines().skip(1)),
        Vec::new(),
    );
    for line in include_str!("recorded.jsonl").lines() {
        let case = json::parse(line).unwrap().to_vec().unwrap();
        let (expression, salts) = (case[0].as_str().unwrap(), case[1].as_str());
        unrecorded.retain(|case| *case != expression);
        let ours = evaluate(&environment, expression);
        if ours.as_deref().ok() != salts {
            wrong.push(format!("{expression}\n  Salt: {salts:?}\n  ours: {ours:?}"));
        }
    }
    assert!(unrecorded.is_empty(), "run record.py for {unrecorded:?}");
    assert!(
        wrong.is_empty(),
        "{} differ:\n{}",
        wrong.len(),
        wrong.join("\n")
    );
}

#[test]
fn refuse_with_the_cause() {
    let environment = environment();
    for (expression, expected) in [
        (
            "salt['pillar.get']('a', defualt=1)",
            "unexpected keyword argument 'defualt'",
        ),
        (
            "salt['match.compound']('web* db*')",
            "expected `and` or `or` before `db*`",
        ),
        (
            "salt['match.compound']('N@none')",
            "node group `none` is not in `nodegroups`",
        ),
        ("salt['match.compound']('( ' * 1000)", "nests too deeply"),
        (
            "salt['match.ipcidr']('10.1.2.3/8')",
            "did you mean 10.0.0.0/8?",
        ),
        (
            "salt['slsutil.serialize']('yaml', 1, canonical=true)",
            "does not support canonical=True",
        ),
        (
            "'a' | regex_search('(a')",
            "regular expression `(a`: missing )",
        ),
        ("'::/0' | network_hosts", "more than 1048576 hosts"),
        ("range(200) | permutations", "more than 1048576 items"),
    ] {
        let error = evaluate(&environment, expression).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn lookups_leave_other_deferred_grains_unread() {
    let context = Context {
        grains: dict! { "os" => "Debian" },
        ..Context::default()
    };
    context.grains.defer(["fqdn"], Dict::new);
    for args in [
        Args::new().arg("os"),
        Args::new().arg("no:such").kwarg("merge", "recurse"),
    ] {
        context.call("config.get", args).unwrap();
    }
    assert!(functions::matching::matches(&context, "compound", "G@os:Deb*").unwrap());
    assert_eq!(context.grains.deferred_names(), ["fqdn"]);
}

#[test]
fn the_manual_lists_every_filter() {
    let manual = include_str!("../../../../../docs/data.md");
    for filter in super::all() {
        assert!(
            manual.contains(&format!("`{}`", filter.name)),
            "{}",
            filter.name
        );
    }
}
