//! Running a case's steps on a fresh host, through either program.

use std::process::Command;

use serde_json::{Map, Value, json};

use super::case::{Case, Stage};
use crate::salt::THIN_DIR;
use crate::{Host, Kind, Ran, Site};

/// What is kept of a state's result. The rest is times, or Salt's own book-keeping.
const STATE_FIELDS: [&str; 5] = ["name", "result", "changes", "comment", "__run_num__"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Player {
    Salt,
    Rsalt,
}

/// For each step by name: `exit`, then `states` or `return`, and `probe` if the case has one.
pub type Answers = Map<String, Value>;

pub fn play(case: &Case, player: Player) -> Result<Answers, String> {
    let steps = case.steps()?;
    // The unpacked thin belongs to root.
    let thin_is_ready = player == Player::Salt && !case.roster.contains_key("user");
    let host = start_host(case, player, thin_is_ready);
    let site = make_site(case, &host, thin_is_ready);
    let probe = || {
        case.probe
            .as_ref()
            .map(|script| host.run(&format!("exec 2>&1\n{script}")).stdout)
    };

    let mut answers = Answers::new();
    for step in steps {
        if step.stage == Some(Stage::Drifted) {
            host.sh(case
                .drift
                .as_deref()
                .ok_or("the step `drifted` needs `drift`")?);
        }
        let guarded = player == Player::Rsalt && step.stage == Some(Stage::Dry);
        let before = guarded.then(probe);
        let mut command = match player {
            Player::Salt => site.salt_command(case.salt),
            Player::Rsalt => site.command(),
        };
        let ran = Ran::of(
            command
                .args(["--out=json", "--static", host.name()])
                .args(&step.args),
        );
        let after = probe();
        if let Some(before) = before.filter(|before| *before != after) {
            let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
            return Err(format!(
                "the dry run changed the host\n--- before\n{before}--- after\n{after}"
            ));
        }
        let mut answer = answer_of(&ran, &host, &site);
        if let Some(text) = after {
            answer["probe"] = text.lines().collect();
        }
        answers.insert(step.name, answer);
    }
    Ok(answers)
}

fn start_host(case: &Case, player: Player, thin_is_ready: bool) -> Host {
    // Salt cannot run without Python, so Debian stands in for BusyBox.
    let kind = match (case.host, player) {
        (Kind::BusyBox, Player::Salt) => Kind::Debian,
        (kind, _) => kind,
    };
    let mut builder = case
        .layers
        .iter()
        .fold(Host::builder(kind), |host, layer| host.layer(layer));
    if thin_is_ready {
        builder = builder.top_folder(&case.salt.unpacked_thin());
    }
    builder.setup(&case.setup).start()
}

fn make_site(case: &Case, host: &Host, thin_is_ready: bool) -> Site {
    let mut settings = case.roster.clone();
    if thin_is_ready {
        settings.insert("thin_dir".to_owned(), THIN_DIR.into());
    }
    let mut site = Site::new(&[]);
    site.add(host.name(), host, settings.into());
    site.append("master", &case.master);
    if case.bundle {
        site.with_bundle();
    }
    if let Some(folder) = &case.site {
        site.copy_trees(folder);
    }
    if let Some(sls) = &case.sls {
        site.write("salt/case.sls", sls);
    }
    match &case.pillar {
        Some(Value::String(sls)) => site.pillar(sls),
        Some(data) => site.pillar(&format!("#!yaml\n{data:#}\n")),
        None => &site,
    };
    for (tree, files) in [("salt", &case.files), ("pillar", &case.pillar_files)] {
        for (path, content) in files {
            site.write(&format!("{tree}/{path}"), content);
        }
    }
    if let Some(script) = &case.prepare {
        Ran::of(
            Command::new("sh")
                .args(["-ec", script])
                .current_dir(site.path("salt")),
        )
        .ok();
    }
    site
}

fn answer_of(ran: &Ran, host: &Host, site: &Site) -> Value {
    let neutral = |text: &str| text.replace(&*site.folder().to_string_lossy(), "<site>");
    let stdout = neutral(&ran.stdout);
    let returned = serde_json::from_str::<Value>(&stdout)
        .ok()
        .and_then(|mut all| all.get_mut(host.name()).map(Value::take));
    match returned {
        Some(Value::Object(mut states)) if is_state_run(&states) => {
            states.values_mut().for_each(trim_state);
            json!({"exit": ran.code, "states": states})
        }
        Some(mut value) => {
            hide_pids(&mut value);
            json!({"exit": ran.code, "return": value})
        }
        None => json!({"exit": ran.code, "stdout": stdout, "stderr": neutral(&ran.stderr)}),
    }
}

fn is_state_run(returned: &Map<String, Value>) -> bool {
    !returned.is_empty()
        && returned
            .iter()
            .all(|(key, state)| key.contains("_|-") && state.is_object())
}

fn trim_state(state: &mut Value) {
    if let Some(fields) = state.as_object_mut() {
        fields.retain(|field, _| STATE_FIELDS.contains(&field.as_str()));
    }
    hide_pids(state);
}

fn hide_pids(value: &mut Value) {
    for (key, value) in value.as_object_mut().into_iter().flatten() {
        if key == "pid" && value.is_number() {
            *value = "<pid>".into();
        } else {
            hide_pids(value);
        }
    }
}
