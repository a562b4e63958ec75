//! Sources on web servers that redirect, change, go down, sign for themselves or lie behind a proxy.

use rsalt_testkit::{Host, Site};
use serde_json::json;

use super::{Results, converge, debian};

/// Serves `/opt/www` on 8000 and 8001, with TLS on 8443 and 8444, and is a proxy on 3128.
const SERVERS: &str = r#"
mkdir -p /opt/www && cd /opt/www && echo one | tee app 'é 1' && touch -d '2 days ago' app
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout -'
$new -addext subjectAltName=DNS:localhost > ../8443.pem && $new > ../8444.pem
python3 - >/opt/log 2>&1 <<'END' &
import http.server, os, socket, ssl, threading
class Handler(http.server.SimpleHTTPRequestHandler):
    def log_request(self, code, size=None):
        print(self.server.server_port, self.command, self.path, int(code), flush=True)
    def answer(self, code, body="", **headers):
        self.send_response(code)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())
    def do_CONNECT(self):
        server = socket.create_connection(("127.0.0.1", 8443))
        self.answer(200)
        def relay(source, sink):
            while data := source.recv(65536):
                sink.sendall(data)
        threading.Thread(target=relay, args=(self.connection, server)).start()
        relay(server, self.connection)
    def do_GET(self):
        moves = {"/same": "who", "/other": "//127.0.0.1:8001/who", "/raw": "/é 1".encode().decode("latin-1"), "/loop": "/loop"}
        if self.server.server_port == 3128:
            self.answer(200, f"{self.path} {self.headers['Host']} {self.headers['Proxy-Authorization']}\n")
        elif os.path.exists("/opt/status"):
            self.answer(int(open("/opt/status").read()))
        elif self.path in moves:
            self.answer(302, Location=moves[self.path])
        elif self.path == "/who":
            self.answer(200, f"{self.headers['Authorization']}\n")
        else:
            super().do_GET()
for port in (3128, 8000, 8001, 8443, 8444):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler)
    if port > 8400:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(f"/opt/{port}.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever).start()
print("ready", flush=True)
threading.Event().wait()
END
echo $! > /opt/pid
"#;

fn serving() -> (Host, Site) {
    let (host, site) = debian(SERVERS);
    host.wait_until("grep ready /opt/log");
    (host, site)
}

fn managed(sources: &[(&str, &str)]) -> String {
    let state = |(name, url): &(&str, &str)| {
        format!(
            "{name}: {{file.managed: [name: /srv/{name}, source: '{url}', skip_verify: true]}}\n"
        )
    };
    sources.iter().map(state).collect()
}

#[test]
fn skip_verify_asks_again_and_outlasts_its_server() {
    let (host, site) = serving();
    let sls = managed(&[("app", "http://127.0.0.1:8000/app")]);
    converge(&site, &sls);
    assert_eq!(
        host.sh("grep GET /opt/log | grep -o 'app .*'"),
        "app 200\napp 304\n"
    );

    host.sh("echo two > /opt/www/app");
    assert_eq!(converge(&site, &sls).changed(), ["app"]);

    for (text, age) in [("three", 3), ("two", 4)] {
        host.sh(&format!(
            "cd /opt/www && echo {text} > app && touch -d '{age} days ago' app"
        ));
        assert_eq!(converge(&site, &sls).changed(), ["app"]);
    }

    for status in [204, 206] {
        host.sh(&format!("echo {status} > /opt/status"));
        Results::of(&site, &sls, &[]).failed_with("app", &format!("HTTP {status}"));
    }
    host.sh("echo 404 > /opt/status");
    Results::of(&site, &sls, &[]).failed_with("app", "HTTP 404");
    for outage in ["echo 503 > /opt/status", "kill $(cat /opt/pid)"] {
        host.sh(outage);
        let ran = site.rsalt(&["*", "state.apply", "case"]).ok();
        assert!(
            ran.to_string()
                .contains("The copy of an earlier run is used"),
            "{ran}"
        );
    }
    assert_eq!(host.read("/srv/app"), "two\n");
}

#[test]
fn a_login_follows_a_redirect_on_the_same_origin_only() {
    let (host, site) = serving();

    converge(
        &site,
        &managed(&[
            ("same", "http://u:p@127.0.0.1:8000/same"),
            ("other", "http://u:p@127.0.0.1:8000/other"),
            ("raw", "http://127.0.0.1:8000/raw"),
            ("typed", "http://127.0.0.1:8000/é 1"),
        ]),
    );

    assert_eq!(
        host.sh("cd /srv && cat same other raw typed"),
        "Basic dTpw\nNone\none\none\n"
    );
    Results::of(
        &site,
        &managed(&[("loop", "http://127.0.0.1:8000/loop")]),
        &[],
    )
    .failed_with("loop", "redirects");
}

#[test]
fn a_self_signed_certificate_counts_once_it_is_trusted() {
    let (host, site) = serving();
    let sls = managed(&[
        ("listed", "https://localhost:8443/app"),
        ("common", "https://localhost:8444/app"),
    ]);
    let refused = Results::of(&site, &sls, &[]);
    refused.failed_with("listed", "trusted certificates");
    refused.failed_with("common", "trusted certificates");

    host.sh("for port in 8443 8444; do openssl x509 -in /opt/$port.pem; done >> /etc/ssl/certs/ca-certificates.crt
        echo '127.0.0.1 other.test' >> /etc/hosts");
    converge(&site, &sls);

    let misnamed = managed(&[
        ("listed", "https://other.test:8443/app"),
        ("common", "https://other.test:8444/app"),
    ]);
    let refused = Results::of(&site, &misnamed, &[]);
    refused.failed_with("listed", "not valid for name");
    refused.failed_with("common", "not valid for name");
}

#[test]
fn a_proxy_comes_from_the_settings_or_the_environment() {
    let (host, site) = serving();
    host.sh("openssl x509 -in /opt/8443.pem >> /etc/ssl/certs/ca-certificates.crt");
    let sls = managed(&[
        ("plain", "http://localhost:8000/app?v=1"),
        ("secure", "https://localhost:8443/app"),
        ("exempt", "http://127.0.0.1:8000/app"),
    ]);
    let survey = "cd /srv && cat plain secure exempt && rm * && grep -c CONNECT /opt/log";
    host.write("/opt/case.sls", &sls);
    site.rsalt(&["*", "test.ping"]).ok();

    host.sh("https_proxy=127.0.0.1:3128 $(find /tmp/.salt -name salt-call) --local --file-root /opt state.apply case");
    assert_eq!(host.sh(survey), "one\none\none\n1\n");

    let settings = json!({"proxy_host": "127.0.0.1", "proxy_port": 3128, "no_proxy": ["127.0.0.1"],
        "proxy_username": "u", "proxy_password": "p"});
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({"minion_opts": settings}));
    Results::of(&site, &sls, &[]).all_succeeded();
    assert_eq!(
        host.sh(survey),
        "http://localhost:8000/app?v=1 localhost:8000 Basic dTpw\none\none\n3\n"
    );
}
