//! Seeded properties of single states, each on a starting point of its own: a dry run changes
//! nothing and predicts the real run, and a second run changes nothing.

use std::collections::BTreeMap;

use rsalt_testkit::{Host, Site};
use serde_json::{Map, Value, json};

const SEED: u64 = 0x5eed_0001;
const CASES: usize = 400;

/// All that a state here could change, including when it did.
const PROBE: &str = "find /srv -mindepth 1 -printf '%p %y %m %u %g %l %s %C@\\n' | sort
    find /var -name grains.json -exec cat {} +";

/// SplitMix64, so that no library's new version changes the cases.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// One value of each argument's list of choices. Null leaves the argument out.
    fn arguments(&mut self, choices: &Value) -> Vec<Value> {
        let chosen = choices
            .as_object()
            .unwrap()
            .iter()
            .map(|(key, all)| (key, self.pick(all.as_array().unwrap())));
        chosen
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| json!({key: value}))
            .collect()
    }
}

/// Shell commands that leave something at `$P`.
const STARTS: [&str; 9] = [
    ":",
    ": > $P",
    "printf 'a=1\\nb=2\\n' > $P",
    "printf 'a=1\\n#b=2' > $P; chmod 600 $P; chown deploy $P",
    "printf 'b=2\\r\\na=1\\r\\na=1\\r\\n' > $P",
    "mkdir $P",
    "mkdir -m 700 $P; touch $P/inside; chown -R deploy: $P",
    "echo a=1 > $P.real; ln -s $P.real $P",
    "ln -s $P.missing $P",
];

fn path_states() -> Value {
    let (user, mode) = (
        json!([null, "root", "deploy"]),
        json!([null, "0600", "0755"]),
    );
    json!({
        "file.managed": {"contents": [null, "a=1", ["a=1", "b=2"]], "user": user, "mode": mode, "replace": [null, false]},
        "file.directory": {"user": user, "mode": mode, "clean": [null, true], "force": [null, true]},
        "file.absent": {},
        "file.symlink": {"target": ["/missing", "/etc/hostname"], "force": [null, true]},
        "file.append": {"text": ["a=1", ["b=2", "c=3"]]},
        "file.replace": {"pattern": ["^a=\\d", "^c=\\d"], "repl": ["c=3"], "append_if_not_found": [null, true], "backup": [false]},
        "file.blockreplace": {"content": ["x", "x\ny"], "append_if_not_found": [true], "backup": [false]},
        "file.comment": {"regex": ["^a=1", "^b=2"], "backup": [false]},
        "file.uncomment": {"regex": ["b=2"], "backup": [false]},
        "file.serialize": {"dataset": [{"a": 1}, [1, 2]], "serializer": ["json", "yaml"], "mode": mode},
    })
}

fn grain_states() -> Value {
    let (value, flag) = (
        json!([1, "a", ["a"], ["a", "b"], {"k": 1}]),
        json!([null, true]),
    );
    json!({
        "grains.present": {"value": value, "force": flag},
        "grains.absent": {"destructive": flag, "force": flag},
        "grains.append": {"value": value, "convert": flag},
        "grains.list_present": {"value": value},
        "grains.list_absent": {"value": value},
    })
}

struct Cases {
    sls: Map<String, Value>,
    /// Each state's starting point, by ID.
    starts: BTreeMap<String, String>,
    setup: String,
    grains: Map<String, Value>,
}

fn generate() -> Cases {
    let mut dice = Dice(SEED);
    let states: Vec<_> = [path_states(), grain_states()]
        .iter()
        .flat_map(|it| it.as_object().unwrap().clone())
        .collect();
    let grain_starts = [
        json!(null),
        json!(1),
        json!("a"),
        json!([]),
        json!(["a", "a"]),
        json!({"k": 1}),
        json!({"k": ["b"]}),
    ];
    let mut cases = Cases {
        sls: Map::new(),
        starts: BTreeMap::new(),
        setup: String::new(),
        grains: Map::new(),
    };
    for id in (0..CASES).map(|number| format!("case{number}")) {
        let (function, choices) = dice.pick(&states);
        let (name, start) = if function.starts_with("grains.") {
            let start = (dice.below(8) > 0).then(|| dice.pick(&grain_starts));
            cases
                .grains
                .extend(start.clone().map(|start| (id.clone(), start)));
            (
                format!("{id}{}", dice.pick(&["", "", ":k"])),
                format!("{start:?}"),
            )
        } else {
            let start = dice.pick(&STARTS);
            cases.setup += &format!("P=/srv/{id}; {start}\n");
            (format!("/srv/{id}"), start.to_owned())
        };
        let mut arguments = dice.arguments(&choices);
        arguments.push(json!({"name": name}));
        cases.starts.insert(id.clone(), start);
        cases.sls.insert(id, json!({function: arguments}));
    }
    cases
}

/// Each state's entry, by ID.
fn apply(site: &Site, test: &str) -> BTreeMap<String, Value> {
    let output = site
        .rsalt(&[
            "--out=json",
            "--static",
            "web1",
            "state.apply",
            "cases",
            test,
        ])
        .json();
    let entries = output["web1"]
        .as_object()
        .unwrap_or_else(|| panic!("{output}"))
        .values();
    entries
        .map(|entry| (entry["__id__"].as_str().unwrap().to_owned(), entry.clone()))
        .collect()
}

fn has_changes(entry: &Value) -> bool {
    entry["changes"] != json!({})
}

fn fault(dry: &Value, first: &Value, second: &Value) -> Option<&'static str> {
    let predicted = match (dry["result"].as_bool(), first["result"].as_bool()) {
        (Some(true), Some(true)) => !has_changes(first),
        (None, Some(true)) => has_changes(first),
        // What is missing may come from an earlier state, so a dry run may be hopeful.
        (Some(false) | None, Some(false)) => true,
        _ => false,
    };
    if !predicted {
        Some("the dry run did not predict the real one")
    } else if has_changes(second) || second["result"] != first["result"] {
        Some("the second run was not at rest")
    } else {
        None
    }
}

#[test]
fn states_converge_in_one_run_that_a_dry_run_predicts() {
    let cases = generate();
    let host = Host::debian();
    host.sh(&cases.setup);
    host.sh(&format!(
        "mkdir -p /etc/salt; echo '{}' > /etc/salt/grains",
        json!(cases.grains)
    ));
    let site = Site::new(&[&host]);
    site.write("salt/cases.sls", format!("#!yaml\n{}", json!(cases.sls)));

    let before = host.sh(PROBE);
    let dry = apply(&site, "test=True");
    assert_eq!(host.sh(PROBE), before, "the dry run changed the host");
    let first = apply(&site, "test=False");
    let after = host.sh(PROBE);
    let second = apply(&site, "test=False");

    let describe = |(id, start): (&String, &String)| {
        let fault = fault(&dry[id], &first[id], &second[id])?;
        let runs = [&dry[id], &first[id], &second[id]]
            .map(|it| format!("{} {} {}", it["result"], it["comment"], it["changes"]));
        Some(format!(
            "{fault}: {} from `{start}`\n  {}",
            cases.sls[id],
            runs.join("\n  ")
        ))
    };
    let faults: Vec<_> = cases.starts.iter().filter_map(describe).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(host.sh(PROBE), after, "the second run changed the host");
    assert!(
        first.values().filter(|entry| has_changes(entry)).count() > CASES / 4,
        "too few cases did anything"
    );
}
