use std::os::unix::fs::PermissionsExt;

use super::{Results, converge, debian};

/// Serves `/opt/www` on ports 8000 and 8443, and logs each status to `/opt/log`.
const SERVER: &str = r#"
mkdir /opt/www && cd /opt/www && echo payload > app && sha256sum app > SUMS
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
$new -subj /CN=authority -keyout ../ca.key -out ../ca.pem
$new -subj /CN=localhost -keyout ../key.pem -out ../cert.pem -CA ../ca.pem -CAkey ../ca.key \
    -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
sed -i 's/^hosts:.*/hosts: myhostname resolve files/' /etc/nsswitch.conf
python3 - >/opt/log 2>&1 <<'END' &
import http.server, socketserver, ssl, threading
class Handler(http.server.SimpleHTTPRequestHandler):
    def log_request(self, code, size=None):
        print(self.path, int(code), flush=True)
    def answer(self, code, body=b"", **headers):
        self.send_response(code)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
    def do_GET(self):
        if self.path == "/moved":
            self.answer(302, Location="/app")
        elif self.path == "/short":
            self.answer(200, b"half", **{"Content-Length": 99})
        elif self.path == "/tagged":
            self.answer(304) if self.headers["If-None-Match"] else self.answer(200, b"payload\n", ETag='"1"')
        elif self.path == "/private":
            self.answer(200, b"payload\n") if self.headers["Authorization"] == "Basic dTpwQHNz" else self.answer(401)
        else:
            super().do_GET()
plain, secure = (socketserver.TCPServer(("127.0.0.1", port), Handler) for port in (8000, 8443))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/opt/cert.pem", "/opt/key.pem")
secure.socket = context.wrap_socket(secure.socket, server_side=True)
threading.Thread(target=secure.serve_forever).start()
print("ready", flush=True)
plain.serve_forever()
END
"#;
const MD5: &str = "249c850f62ea50feb918b095fc56d763";

fn managed(states: &[(&str, &str, &str)]) -> String {
    let state = |(name, url, more): &(&str, &str, &str)| {
        format!("{name}: {{file.managed: [name: /srv/{name}, source: {url}, {more}]}}\n")
    };
    states.iter().map(state).collect()
}

#[test]
fn downloads_are_checked_and_not_repeated() {
    let (host, site) = debian(SERVER);
    host.wait_until("grep ready /opt/log");
    let hash = format!("source_hash: md5={MD5}");

    let refused = Results::of(
        &site,
        &managed(&[
            ("untrusted", "'https://localhost:8443/app'", &hash),
            ("wrong", "'http://127.0.0.1:8000/SUMS'", &hash),
            ("missing", "'http://127.0.0.1:8000/none'", &hash),
            (
                "short",
                "'http://127.0.0.1:8000/short'",
                "skip_verify: true",
            ),
            ("denied", "'http://u:guess@127.0.0.1:8000/private'", &hash),
            ("closed", "'http://127.0.0.1:9/app'", &hash),
        ]),
        &[],
    );
    refused.failed_with("untrusted", "trusted certificates");
    refused.failed_with("wrong", "does not match actual checksum");
    refused.failed_with("missing", "HTTP 404");
    refused.failed_with("short", "Failed to cache");
    refused.failed_with(
        "denied",
        "http://<redacted>@127.0.0.1:8000/private: HTTP 401",
    );
    refused.failed_with("closed", "refused");
    assert_eq!(host.sh("ls -A /srv"), "");

    Results::of(
        &site,
        &managed(&[(
            "unverified",
            "'https://localhost:8443/moved'",
            "verify_ssl: false, skip_verify: true",
        )]),
        &[],
    )
    .all_succeeded();
    host.sh("cat /opt/ca.pem >> /etc/ssl/certs/ca-certificates.crt");
    converge(
        &site,
        &managed(&[
            ("trusted", "'https://localhost:8443/app?secure'", &hash),
            (
                "listed",
                "['http://127.0.0.1:8000/none', 'http://127.0.0.1:8000/app']",
                "source_hash: 'http://127.0.0.1:8000/SUMS'",
            ),
            ("login", "'http://u:p%40ss@127.0.0.1:8000/private'", &hash),
            ("tagged", "'http://127.0.0.1:8000/tagged'", "use_etag: true"),
        ]),
    );
    assert_eq!(host.sh("cat /srv/*"), "payload\n".repeat(5));
    assert_eq!(
        host.sh("grep -a -e secure -e tagged /opt/log"),
        "/app?secure 200\n/tagged 200\n/tagged 304\n"
    );
}

/// salt-ssh loses all three on the way; a minion keeps them.
#[test]
fn recurse_keeps_links_modes_and_empty_directories() {
    let (host, site) = debian("mkdir -p /srv/app/run && touch /srv/app/run/stray /srv/app/lib");
    site.write("salt/app/run", "")
        .write("salt/app/lib/part", "");
    std::fs::set_permissions(site.path("salt/app/run"), PermissionsExt::from_mode(0o750)).unwrap();
    std::fs::create_dir(site.path("salt/app/empty")).unwrap();
    std::os::unix::fs::symlink("lib", site.path("salt/app/link")).unwrap();

    converge(&site, "
/srv/app:
  file.recurse: [source: 'salt://app', keep_symlinks: true, include_empty: true, file_mode: keep, clean: true]");

    let listing = host.sh("cd /srv/app && find * -printf '%p %y %m\n' | sort");
    assert_eq!(
        listing,
        "empty d 755\nlib d 755\nlib/part f 644\nlink l 777\nrun f 750\n"
    );
}

#[test]
fn a_backup_can_be_restored() {
    let (host, site) = debian("echo old > /srv/app.conf");

    converge(
        &site,
        "/srv/app.conf: {file.managed: [contents: new, backup: minion]}",
    );
    site.rsalt(&["*", "file.restore_backup", "/srv/app.conf", "0"])
        .ok();

    assert_eq!(host.read("/srv/app.conf"), "old\n");
    let backups = site
        .rsalt(&["*", "file.list_backups", "/srv/app.conf", "--out=json"])
        .json();
    assert_eq!(
        host.read(backups["web1"]["0"]["Location"].as_str().unwrap()),
        "new\n"
    );
}
