//! Who gets in, and what they may then do.

use std::process::Command;

use rsalt_testkit::{Host, Ran, Site, program};
use serde_json::json;

use super::{Api, PASSWORD, configure, curl};

#[test]
fn nothing_but_health_and_the_empty_page_is_open() {
    let site = Site::new(&[]);
    let api = Api::of(&site);
    for path in ["/health", "/app", "/app/main.js", "/app/icon.svg"] {
        api.get("", path).is(200);
    }
    let document = api.get(&api.login("admin"), "/openapi.json").is(200);
    let mut tried = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        let path = path.replace(['{', '}'], "");
        for token in ["", "0123456789abcdef"] {
            if methods.get("get").is_some() && path != "/health" {
                api.get(token, &path).is(401);
                tried += 1;
            }
            if methods.get("post").is_some() {
                let command = json!({"client": "local", "tgt": "*", "fun": "test.ping"});
                api.post(token, &path, command).is(401);
                tried += 1;
            }
        }
    }
    assert!(tried >= 54, "{tried}");
}

#[test]
fn every_released_route_still_answers() {
    let site = Site::new(&[]);
    let api = Api::of(&site);
    api.get("", "/no/route").is(404);
    for route in crate::compatibility::names_of("routes") {
        let reply = api.get("", &route.replace(['{', '}'], ""));
        assert!([200, 401, 405].contains(&reply.0), "{route}: {reply:?}");
    }
}

#[test]
fn a_login_ends_by_logout_by_age_and_with_its_password() {
    let site = Site::new(&[]);
    let api = Api::of(&site);
    let (leaving, staying) = (api.login("admin"), api.login("admin"));
    api.post(&leaving, "/logout", json!({})).is(200);
    api.get(&leaving, "/").is(401);
    api.get(&staying, "/").is(200);

    let brief =
        json!({"username": "admin", "password": PASSWORD, "eauth": "file", "token_expire": 0});
    let brief = api.post("", "/login", brief).is(200);
    api.get(brief["return"][0]["token"].as_str().unwrap(), "/")
        .is(401);

    for _ in 0..10 {
        api.try_login("pinger", "guess").is(401);
    }
    api.try_login("pinger", PASSWORD).is(429);

    site.write("htpasswd", "");
    api.get(&staying, "/").is(401);
}

#[test]
fn rules_limit_targets_functions_arguments_and_sight() {
    let host = Host::debian();
    let mut site = Site::new(&[&host]);
    site.add("db1", &host, json!({}));
    let api = Api::of(&site);
    let [admin, pinger, webmaster] = ["admin", "pinger", "webmaster"].map(|user| api.login(user));
    let inline = json!({"new1": {"host": "127.0.0.1", "port": host.port()}});

    for (token, job, status) in [
        (&webmaster, json!({"tgt": "web1", "fun": "test.ping"}), 202),
        (&webmaster, json!({"tgt": "*", "fun": "test.ping"}), 403),
        (
            &webmaster,
            json!({"tgt": "web1", "fun": "cmd.run", "arg": ["uptime"]}),
            202,
        ),
        (
            &webmaster,
            json!({"tgt": "web1", "fun": "cmd.run", "arg": ["uptime; id"]}),
            403,
        ),
        (
            &webmaster,
            json!({"tgt": "web1", "fun": "cmd.run", "arg": ["uptime", "shell=/bin/rm"]}),
            403,
        ),
        (
            &webmaster,
            json!({"tgt": "web1", "fun": "cmd.run", "arg": ["uptime", "/", "in"]}),
            403,
        ),
        (
            &webmaster,
            json!({"tgt": "web1", "fun": "test.ping", "raw_shell": true}),
            403,
        ),
        (
            &pinger,
            json!({"tgt": "*", "fun": "test.ping_and_more"}),
            403,
        ),
        (
            &pinger,
            json!({"tgt": "key:a*", "tgt_type": "pillar", "fun": "test.ping"}),
            403,
        ),
        (
            &pinger,
            json!({"tgt": "*", "fun": "test.ping", "hosts": inline}),
            403,
        ),
        (
            &admin,
            json!({"tgt": "*", "fun": "test.ping", "hosts": inline}),
            202,
        ),
        (
            &webmaster,
            json!({"tgt": "web1", "fun": "grains.get", "arg": ["os"]}),
            403,
        ),
        (
            &admin,
            json!({"tgt": "*", "fun": "test.ping", "hosts": {"db1": inline["new1"]}}),
            400,
        ),
    ] {
        let reply = api.post(token, "/jobs", job.clone());
        assert_eq!(reply.0, status, "{job}: {reply:?}");
    }

    let own = api.submit(&pinger, json!({"tgt": "db1", "fun": "test.ping"}));
    assert_eq!(api.outcomes(&admin, &own), json!({"db1": "ok"}));
    for route in ["", "/report", "/events"] {
        api.get(&pinger, &format!("/jobs/{own}{route}")).is(200);
        api.get(&webmaster, &format!("/jobs/{own}{route}")).is(404);
    }
    for route in ["cancel", "retry"] {
        api.post(&webmaster, &format!("/jobs/{own}/{route}"), json!({}))
            .is(404);
    }
    let listed = api.get(&pinger, "/jobs").is(200);
    assert_eq!(
        Vec::from_iter(listed["return"][0].as_object().unwrap().keys()),
        [&own]
    );
    let lookup = json!({"client": "runner", "fun": "jobs.lookup_jid", "jid": own});
    assert!(
        !api.post(&webmaster, "/", lookup)
            .1
            .to_string()
            .contains("db1")
    );
}

#[test]
fn no_request_sets_anything_on_the_controller() {
    let mut site = Site::new(&[]);
    site.add_entry("web1", json!({"host": "127.0.0.1", "port": 1}));
    let api = Api::of(&site);
    let admin = api.login("admin");
    let mark = site.path("mark");
    let touch = format!("touch {}", mark.display());
    for key in [
        "ssh_options",
        "ssh_priv",
        "priv",
        "roster",
        "roster_file",
        "ssh_pre_flight",
        "ssh_pre_hook",
        "remote_port_forwards",
        "transport",
        "minion_opts",
    ] {
        let value = format!("ProxyCommand={touch}");
        let job = json!({"client": "ssh", "tgt": "*", "fun": "test.ping", key: value});
        assert!(api.post(&admin, "/", job).is(400).to_string().contains(key));
        let hosts = json!({"new1": {"host": "127.0.0.1", "port": 1, key: value}});
        api.post(
            &admin,
            "/jobs",
            json!({"tgt": "*", "fun": "test.ping", "hosts": hosts}),
        )
        .is(400);
    }
    let template = format!("{{{{ salt['cmd.run']('{touch}') }}}}");
    let hosts = json!({"new1": {"host": "127.0.0.1", "port": 1, "grains": {"role": template}}});
    let jid = api.submit(
        &admin,
        json!({"tgt": "*", "fun": "test.ping", "hosts": hosts}),
    );
    assert_eq!(api.outcomes(&admin, &jid), json!({"new1": "not-connected"}));
    assert!(!mark.exists());

    let yaml = ["Content-Type: application/x-yaml"];
    api.send(
        &admin,
        "/jobs",
        &yaml,
        Some("{tgt: '*', fun: test.ping, hosts: {101: {port: 1}}}"),
    )
    .is(400);
    let level = |n: usize| format!(", &l{n} [{}]", format!("*l{}, ", n - 1).repeat(9));
    let laughs = format!("[&l0 x{}]", String::from_iter((1..7).map(level)));
    let job = json!({"tgt": "*", "fun": "test.ping", "arg": [format!("a={laughs}"), format!("b={laughs}")]});
    api.post(&admin, "/jobs", job).is(413);
    site.write("roster", "web1: [");
    let impostor = json!({"web1": {"host": "127.0.0.1", "port": 1}});
    assert_ne!(
        api.post(
            &admin,
            "/jobs",
            json!({"tgt": "*", "fun": "test.ping", "hosts": impostor})
        )
        .0,
        202
    );

    api.get(&admin, "/jobs/..%2F..%2Fmaster").is(404);
    let json = ["Content-Type: application/json"];
    api.send(&admin, "/jobs", &json, Some(&" ".repeat((1 << 20) + 1)))
        .is(413);
    api.send(&admin, "/jobs", &json, Some(&"[".repeat(100_000)))
        .is(400);
}

#[test]
fn it_is_closed_until_it_is_told_otherwise() {
    let site = Site::new(&[]);
    configure(&site);
    site.write(
        "master.d/api.conf",
        "rest_cherrypy: {host: 0.0.0.0, port: 0}",
    );
    let refused = Ran::of(&mut site.command_for(program("rsalt-api"))).exits(1);
    assert!(refused.stderr.contains("without TLS"), "{refused}");

    let mut certify = Command::new("openssl");
    certify.current_dir(site.folder()).args(
        "req -x509 -newkey ed25519 -nodes -keyout key.pem -out crt.pem -subj /CN=api \
         -addext subjectAltName=IP:127.0.0.1"
            .split_whitespace(),
    );
    Ran::of(&mut certify).ok();
    site.write(
        "master.d/api.conf",
        "rest_cherrypy: {port: 0, ssl_crt: crt.pem, ssl_key: key.pem}\nnetapi_enable_clients: []",
    );
    let api = Api::start(&site);
    assert!(api.url.starts_with("https://127.0.0.1:"), "{}", api.url);
    let authority = site.path("crt.pem").display().to_string();
    let form =
        format!("username=admin&password={PASSWORD}&eauth=file&client=ssh&tgt=*&fun=test.ping");
    let reply = curl(
        &format!("{}/run", api.url),
        &["--cacert", &authority],
        Some(&form),
    );
    assert!(reply.is(400).to_string().contains("Client disabled: 'ssh'"));
}
