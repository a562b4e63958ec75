//! The cases of tests/command_line, against what salt-ssh answered.

use std::fs;
use std::process::Command;

use fancy_regex::Regex;
use rsalt_testkit::{Host, PASSWORD, Ran, Salt, Site, client_key, repository};
use serde_json::{Map, Value, json};

const MIXED_SLS: &str = "
fine: test.succeed_without_changes
changes: {test.succeed_with_changes: [{name: other}]}
breaks: test.fail_without_changes
";

/// What differs from run to run.
const NOISE: &str =
    r#"(?<=Started: )[\d:.]+|(?<=Duration: )[\d.]+|(?<=run time:).*|(?<="pid": )\d+"#;

#[test]
fn command_lines_answer_as_salt_ssh_does() {
    let folder = repository().join("tests/command_line");
    let cases = rsalt_yaml::load(&fs::read_to_string(folder.join("cases.yaml")).unwrap()).unwrap();
    let cases = serde_json::to_value(cases).unwrap();
    let recorded = fs::read_to_string(folder.join("salt.json")).unwrap_or("{}".into());
    let recorded: Map<String, Value> = serde_json::from_str(&recorded).unwrap();
    let is_recording = std::env::var_os("RSALT_RECORD").is_some();

    let host = Host::debian();
    let (mut answers, mut wrong) = (Map::new(), Vec::new());
    for (name, case) in cases.as_object().unwrap() {
        let mut input = case.clone();
        let ours_differs = input.as_object_mut().unwrap().shift_remove("ours");
        let mut expected = match recorded.get(name).filter(|answer| answer["input"] == input) {
            Some(answer) => answer.clone(),
            None if is_recording => answer(&host, &input, |site| site.salt_command(Salt::V3008)),
            None => panic!("{name} has no recorded answer: see the head of cases.yaml"),
        };
        answers.insert(name.clone(), expected.clone());
        for (field, value) in ours_differs
            .iter()
            .flat_map(|ours| ours.as_object().unwrap())
        {
            expected[field] = value.clone();
        }
        let ours = answer(&host, &input, Site::command);
        if ["stdout", "code"]
            .iter()
            .any(|field| ours[field] != expected[field])
        {
            let show =
                |it: &Value| format!("exit {}\n{}", it["code"], it["stdout"].as_str().unwrap());
            wrong.push(format!(
                "== {name}: {}-- expected: {}",
                show(&ours),
                show(&expected)
            ));
        }
    }
    if is_recording {
        fs::write(
            folder.join("salt.json"),
            format!("{:#}\n", Value::from(answers)),
        )
        .unwrap();
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn answer(host: &Host, input: &Value, program: impl Fn(&Site) -> Command) -> Value {
    let site = site(host);
    let (folder, port) = (site.folder().display().to_string(), host.port().to_string());
    let fill = |text: &Value| {
        let text = text
            .as_str()
            .unwrap_or_default()
            .replace("$SITE", &folder)
            .replace("$PORT", &port);
        text.replace("$KEY", client_key().to_str().unwrap())
    };
    let pairs = |key: &str| input[key].as_object().into_iter().flatten();
    site.append("master", &fill(&input["master"]));
    for (path, text) in pairs("files") {
        site.write(path, fill(text));
    }
    host.sh("rm -f /tmp/flown");
    let mut command = program(&site);
    command.args(shlex::split(&fill(&input["run"])).unwrap());
    let Ran {
        code, mut stdout, ..
    } = Ran::of(command.envs(pairs("env").map(|(name, value)| (name, fill(value)))));
    if let Some(path) = input["shows"].as_str() {
        stdout += &format!("{path}:\n{}", fs::read_to_string(site.path(path)).unwrap());
    }
    let stdout = stdout.replace(&folder, "$SITE").replace(&port, "$PORT");
    json!({"input": input, "code": code, "stdout": Regex::new(NOISE).unwrap().replace_all(&stdout, "_")})
}

fn site(host: &Host) -> Site {
    let mut site = Site::new(&[]);
    for id in ["web1", "web2", "db1"] {
        site.add(id, host, json!({}));
    }
    site.add("deploy", host, json!({"user": "deploy"}));
    site.add("fred", host, json!({"user": "fred", "passwd": PASSWORD}));
    site.add_entry(
        "down",
        json!({"host": "127.0.0.1", "port": 1, "priv": client_key()}),
    );
    site.write("salt/mixed.sls", MIXED_SLS);
    // Any key will do as the default one, and making one is slow.
    fs::create_dir(site.path("pki/ssh")).unwrap();
    fs::copy(client_key(), site.path("pki/ssh/salt-ssh.rsa")).unwrap();
    site
}
