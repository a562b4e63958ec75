//! Three fresh hosts become a web and database site, with Debian's own packages.

use rsalt_testkit::{Host, Kind, Ran, Site, program};

const WEB: &str = "
nginx:
  pkg.installed: []
  service.running:
    - enable: True
    - watch: [file: /etc/nginx/conf.d/shop.conf]

/etc/nginx/conf.d/shop.conf:
  file.managed:
    - contents: 'server { listen 8080; return 200 {{ grains.id }}; }'
    - require: [pkg: nginx]
";

const DB: &str = "
postgresql:
  pkg.installed: []
  service.running:
    - name: postgresql@15-main
    - require: [pkg: postgresql]

shop:
  postgres_user.present:
    - password: {{ pillar.db_password }}
    - encrypted: scram-sha-256
    - require: [service: postgresql]
  postgres_database.present:
    - owner: shop
    - require: [postgres_user: shop]
";

const FETCH: &str = "python3 -c \"import urllib.request as u; print(u.urlopen('http://127.0.0.1:8080').read().decode())\"";

#[test]
fn a_broken_service_is_explained_and_retried() {
    let start = |name| {
        Host::builder(Kind::Systemd)
            .name(name)
            .layer("server-debs")
            .start()
    };
    let [web1, web2, db1] = ["web1", "web2", "db1"].map(start);
    let site = Site::new(&[&web1, &web2, &db1]);
    site.write("salt/top.sls", "base: {'web*': [web], 'db*': [db]}")
        .write("salt/web.sls", WEB)
        .write("salt/db.sls", DB)
        .pillar("db_password: horse²");
    web2.sh("systemd-run --unit squatter python3 -m http.server 8080");

    site.rsalt(&["*", "state.apply", "test=True"]).ok();
    site.rsalt(&["*", "state.apply", "--jid", "first"])
        .exits(20);
    let report = Ran::of(
        site.command_for(program("rsalt-run"))
            .args(["jobs.report", "first"]),
    );
    for clue in [
        "web2",
        "TCP port 8080 is held by python3",
        "squatter.service",
    ] {
        assert!(report.stdout.contains(clue), "no {clue:?} in {report}");
    }

    web2.sh("systemctl stop squatter");
    let retried = site
        .rsalt(&["--retry-failed", "first", "--out=json", "--static"])
        .ok()
        .json();
    assert_eq!(
        Vec::from_iter(retried.as_object().unwrap().keys()),
        ["web2"]
    );
    assert_eq!([web1.sh(FETCH), web2.sh(FETCH)], ["web1\n", "web2\n"]);
    assert_eq!(
        db1.sh("PGPASSWORD=horse² psql -h 127.0.0.1 -U shop -Atc 'SELECT current_user'"),
        "shop\n"
    );
    site.rsalt(&["*", "state.apply", "--drift"]).ok();
}
