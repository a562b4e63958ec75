//! A secret that a state hands to a tool is on no command line.

use std::process::Command;

use rsalt_testkit::{Host, Ran, Site};

use crate::outcome::run;

const TOKEN: &str = "t0ken-of-ours";

/// Serves the folder in its argument to the logins in `logins` there, and writes its port to
/// `port` there. While a client waits, it copies every command line that it can see to `seen`.
const SERVER: &str = r#"
import base64, glob, http.server, os, sys
os.chdir(sys.argv[1])
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        with open('seen', 'ab') as seen:
            for path in glob.glob('/proc/[0-9]*/cmdline'):
                try: seen.write(open(path, 'rb').read() + b'\n')
                except OSError: pass
        login = base64.b64decode(self.headers.get('Authorization', '').removeprefix('Basic '))
        if login.decode() in open('logins').read().split():
            return super().do_GET()
        self.send_response(401)
        self.send_header('WWW-Authenticate', 'Basic realm="test"')
        self.end_headers()
server = http.server.HTTPServer(('127.0.0.1', 0), Handler)
print(server.server_port, file=open('port', 'w'), flush=True)
server.serve_forever()"#;

const COMMIT: &str = "git add -A; git -c user.name=test -c user.email=test@example.com \
                      commit -qm change --allow-empty; git update-server-info";

/// A Python project whose build only copies a wheel.
const PROJECT: &str =
    "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']";
const BACKEND: &str = "
import os, shutil
def build_wheel(folder, *rest):
    return os.path.basename(shutil.copy('/srv/www/delta-1.1-py3-none-any.whl', folder))";

fn serve(host: &Host, logins: &str) -> String {
    host.write("/srv/server.py", SERVER);
    host.write("/srv/www/logins", logins);
    host.sh("setsid python3 /srv/server.py /srv/www >/dev/null 2>&1 </dev/null &");
    host.wait_until("test -s /srv/www/port");
    format!("127.0.0.1:{}", host.read("/srv/www/port").trim())
}

#[track_caller]
fn saw_no_token(seen: &str, program: &str, token: &str) {
    assert!(seen.contains(program), "{seen}");
    assert!(!seen.contains(token), "{seen}");
}

#[test]
fn git_gets_a_token_that_stands_for_the_user() {
    let host = Host::debian();
    let server = serve(&host, &format!("{TOKEN}: ada:stored"));
    host.sh(&format!(
        "git init -q /srv/www/app; cd /srv/www/app; {COMMIT}
         git clone -q http://{TOKEN}@{server}/app/.git /srv/older; {COMMIT}; : > /srv/www/seen
         git config --global credential.helper store
         echo http://ada:stored@{server} > ~/.git-credentials"
    ));
    let site = Site::new(&[&host]);
    let state = |user: &str, id: &str| {
        format!(
            "{id}: {{git.latest: [name: 'http://{user}@{server}/app/.git', target: /srv/{id}]}}\n"
        )
    };
    let sls = state(TOKEN, "new") + &state(TOKEN, "older") + &state("ada", "named");
    site.write("salt/case.sls", sls);
    run(&site, &["web1", "state.apply", "case"]).is("ok", "fast-forwarded");
    run(&site, &["web1", "git.fetch", "/srv/older"]).ok();
    saw_no_token(&host.read("/srv/www/seen"), "git-remote-http", TOKEN);
    assert!(
        !host
            .sh("cat /srv/new/.git/config ~/.git-credentials")
            .contains(TOKEN)
    );
}

#[test]
fn git_gets_a_secret_setting_in_private() {
    let host = Host::debian();
    host.write(
        "/usr/local/bin/git",
        "#!/bin/sh\necho \"$@\" >> /tmp/seen; exec /usr/bin/git \"$@\"\n",
    );
    host.sh(
        "chmod +x /usr/local/bin/git; install -m 666 /dev/null /tmp/seen; cd ~deploy
         printf '[a]\\n\\ttoken = old\\n\\tb = c\\n' > linked; chmod 640 linked
         chown deploy: linked; ln -s linked .gitconfig",
    );
    let site = Site::new(&[&host]);
    let value = format!("{TOKEN} \"$x\" \\n; #");
    let set = |value: &str| {
        let value = format!("value={value}");
        run(
            &site,
            &[
                "web1",
                "git.config_set",
                "a.token",
                &value,
                "global=True",
                "user=deploy",
            ],
        )
    };
    set(&value).ok();
    assert_eq!(
        host.sh("cd ~deploy; stat -c '%a %U' linked; /usr/bin/git config -f linked -l"),
        format!("640 deploy\na.token={value}\na.b=c\n")
    );
    saw_no_token(&host.read("/tmp/seen"), "a.token", TOKEN);
    host.sh("touch ~deploy/linked.lock");
    set("another").is("failed", "Cannot set a.token");
    host.sh("test -e ~deploy/linked.lock");
}

#[test]
fn gitfs_gets_a_token_that_stands_for_the_user() {
    // The server sees this whole machine's processes, so the token is this test's alone.
    let token = format!("gitfs-{}", std::process::id());
    let host = Host::busybox();
    let site = Site::new(&[&host]);
    site.write("www/app/motd", "hello")
        .write("www/logins", format!("{token}:"))
        .write("server.py", SERVER)
        .write(".gitconfig", "[credential]\nhelper = store\n");
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("git init -qb master; {COMMIT}")]);
    Ran::of(shell.current_dir(site.path("www/app"))).ok();
    let mut server = Command::new("python3");
    server.args([site.path("server.py"), site.path("www")]);
    let mut server = server.stderr(std::process::Stdio::null()).spawn().unwrap();
    let port = loop {
        match std::fs::read_to_string(site.path("www/port")) {
            Ok(port) if port.ends_with('\n') => break port,
            _ => assert!(server.try_wait().unwrap().is_none()),
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    };
    let address = format!("127.0.0.1:{}", port.trim());
    site.write(
        ".git-credentials",
        format!("http://other:account@{address}\n"),
    )
    .append(
        "master",
        &format!(
            "fileserver_backend: [gitfs]\ngitfs_remotes: ['http://{token}@{address}/app/.git']\n"
        ),
    );
    let ran = site.rsalt(&["box1", "cp.get_file_str", "salt://motd"]);
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(ran.stdout.contains("hello"), "{ran}");
    let seen = std::fs::read(site.path("www/seen")).unwrap();
    saw_no_token(&String::from_utf8_lossy(&seen), "git-remote-http", &token);
}

#[test]
fn pip_gets_the_logins_of_addresses() {
    let host = Host::debian();
    let server = serve(&host, &format!("ada:{TOKEN}"));
    host.sh(r#"python3 -m venv --without-pip --system-site-packages /srv/env; cd /srv/www
echo charlie > list.txt
python3 - <<'END'
import zipfile
for name in "alpha", "bravo", "charlie", "delta", "echo":
    for version in "1.1", "1.10":
        with zipfile.ZipFile(f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            info = f"{name}-{version}.dist-info"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
END"#);
    host.write("/srv/www/delta/pyproject.toml", PROJECT);
    host.write("/srv/www/delta/backend.py", BACKEND);
    host.sh(&format!("cd /srv/www/delta; git init -q; {COMMIT}"));
    let site = Site::new(&[&host]);
    let url = format!("http://ada:{TOKEN}@{server}");
    let common = format!("bin_env: /srv/env, no_index: true, find_links: '{url}/'");
    site.write(
        "salt/case.sls",
        format!(
            "a: {{pip.installed: [pkgs: [alpha==1.10, 'bravo @ {url}/bravo-1.1-py3-none-any.whl'], {common}]}}
b: {{pip.installed: [requirements: '{url}/list.txt', {common}]}}
c: {{pip.installed: [name: 'git+{url}/delta/.git#egg=delta', {common}]}}
d: {{pip.installed: [name: echo, bin_env: /srv/env, no_index: true, extra_args: [-q, -f: '{url}/']]}}"
        ),
    );
    run(&site, &["web1", "state.apply", "case"]).ok();
    assert_eq!(
        host.sh("cd /srv/env/lib/*/site-packages; echo *"),
        "alpha-1.10.dist-info bravo-1.1.dist-info charlie-1.10.dist-info delta-1.1.dist-info \
         echo-1.10.dist-info\n"
    );
    saw_no_token(&host.read("/srv/www/seen"), "--requirement", TOKEN);
}

#[test]
fn mount_and_its_helpers_get_secrets_in_private() {
    let host = Host::debian();
    // No server is at hand, so the helpers only note what they were given.
    let helper = r#"#!/bin/sh
cat /proc/$PPID/cmdline /proc/$$/cmdline >> /run/seen
file=$(echo "$4" | sed -n 's/.*secretfile=\([^,]*\).*/\1/p')
echo "$PASSWD${file:+$(stat -c %a "$file"):$(cat "$file")}" >> /run/given
"#;
    host.write("/sbin/mount.ceph", helper);
    host.write("/sbin/mount.cifs", helper);
    host.write(
        "/usr/local/bin/mount",
        "#!/bin/sh\necho \"$@\" >> /run/seen; exec /bin/mount \"$@\"\n",
    );
    host.sh("chmod +x /sbin/mount.c* /usr/local/bin/mount");
    let site = Site::new(&[&host]);
    let mount = |device: &str, fstype: &str, opts: &str| {
        let (fstype, opts) = (format!("fstype={fstype}"), format!("opts={opts}{TOKEN}"));
        run(
            &site,
            &["web1", "mount.mount", "/mnt", device, &fstype, &opts],
        )
    };
    mount("127.0.0.1:/", "ceph", "name=app,secret=").ok();
    mount("//127.0.0.1/share", "cifs", "user=ada,password=").ok();
    mount("//127.0.0.1/share", "cifs", "user=ada%").ok();
    assert_eq!(
        host.read("/run/given"),
        format!("600:{TOKEN}\n{TOKEN}\n{TOKEN}\n")
    );
    // ramfs has no helper, and takes any option.
    mount("none", "ramfs", "noexec,secret=").ok();
    assert_eq!(host.sh("findmnt -no FSTYPE -O noexec /mnt"), "ramfs\n");
    saw_no_token(&host.read("/run/seen"), "name=app", TOKEN);
}
