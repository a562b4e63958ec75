//! What salt-api's clients send, and the OpenAPI document.

use std::process::Command;

use rsalt_testkit::{Host, Ran, Site, test_home};
use serde_json::json;

use super::{Api, PASSWORD, curl};

fn client(site: &Site, name: &str) -> Command {
    let mut command = Command::new(test_home().join("clients/bin").join(name));
    command
        .env_clear()
        .env("HOME", site.folder())
        .current_dir(site.folder());
    command
}

#[test]
fn pepper_works_unchanged() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let api = Api::of(&site);
    let pepper = |args: &[&str]| {
        let mut command = client(&site, "pepper");
        command.args([
            "-u",
            &api.url,
            "-a",
            "file",
            "--username=admin",
            "--password",
            PASSWORD,
        ]);
        Ran::of(command.args(args)).ok().json()["return"][0].take()
    };
    assert_eq!(pepper(&["*", "test.ping"])["web1"]["ret"], true);
    assert_eq!(
        pepper(&["--run-uri", "-L", "web1", "cmd.run", "pwd", "cwd=/srv"])["web1"]["ret"],
        "/srv"
    );
    assert_eq!(
        pepper(&["--client=ssh", "*", "test.ping"])["web1"]["return"],
        true
    );
    assert_eq!(
        pepper(&["--client=runner", "manage.up"])["return"],
        json!(["web1"])
    );

    let started = pepper(&["--client=local_async", "*", "test.echo", "later"]);
    let jid = started["jid"].as_str().unwrap();
    api.outcomes(&api.login("admin"), jid);
    let lookup = ["--client=runner", "jobs.lookup_jid", &format!("jid={jid}")];
    assert_eq!(pepper(&lookup)["return"], json!({"web1": "later"}));
}

#[test]
fn forms_yaml_cookies_and_the_stream_of_all_events_work() {
    let host = Host::debian();
    let site = Site::new(&[&host]);
    let api = Api::of(&site);
    let jar = site.path("cookies").display().to_string();
    let form = format!("username=admin&password={PASSWORD}&eauth=file");
    curl(&format!("{}/login", api.url), &["-c", &jar], Some(&form)).is(200);

    let form = Some("client=local&tgt=*&fun=test.echo&arg=hello");
    assert_eq!(
        curl(&api.url, &["-b", &jar], form).is(200),
        json!({"return": [{"web1": "hello"}]})
    );
    curl(
        &api.url,
        &["-b", &jar, "-H", "Origin: http://127.0.0.1:1"],
        form,
    )
    .is(401);

    let token = api.login("admin");
    let yaml = [
        "Content-Type: application/x-yaml",
        "Accept: application/x-yaml",
    ];
    let reply = api.send(
        &token,
        "/",
        &yaml,
        Some("- {client: local, tgt: web1, fun: test.ping}"),
    );
    assert_eq!(
        reply.is(200).as_str().unwrap().trim(),
        "return:\n- web1: true"
    );
    assert_eq!(
        api.get(&token, "/minions/web1").is(200)["return"][0]["web1"]["os"],
        "Debian"
    );

    let address = format!("{}/events?token={token}", api.url);
    let stream = curl(&address, &["-m", "2", "-H", "Last-Event-ID: 0"], None).is(200);
    assert_eq!(stream.as_str().unwrap().matches("/ret/web1\n").count(), 3);
}

#[test]
fn the_server_keeps_to_its_openapi_document() {
    let mut site = Site::new(&[]);
    site.add_entry("web1", json!({"host": "127.0.0.1", "port": 1}));
    let api = Api::of(&site);
    // This user may name no host of their own, so a made-up address is never dialled.
    let header = format!("X-Auth-Token: {}", api.login("pinger"));
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
    let mut command = client(&site, "schemathesis");
    command
        .args([
            "run",
            &format!("{}/openapi.json", api.url),
            "-H",
            &header,
            "--checks",
            checks,
        ])
        .args([
            "--exclude-path-regex",
            "^/(events|logout)$",
            "--phases",
            "examples,fuzzing",
        ])
        .args([
            "--seed",
            "1",
            "--max-examples",
            "20",
            "--suppress-health-check",
            "all",
        ]);
    let ran = Ran::of(&mut command).ok();
    let document = api.get(&api.login("admin"), "/openapi.json").is(200);
    let paths = document["paths"].as_object().unwrap().values();
    let all = paths.flat_map(|path| [path.get("get"), path.get("post")]);
    let tested = format!("Tested: {}", all.flatten().count() - 2);
    assert!(ran.stdout.contains(&tested), "{ran}");
}
