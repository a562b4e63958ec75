//! Undo of all that is not a plain file: a probe of the host is the same before a job and after its undo.

use rsalt_testkit::{Host, Kind, Site};

use crate::jobs::ask;
use crate::outcome::{Ended, run};

const ACCOUNTS: &str = "cd /etc; cat passwd group shadow gshadow subuid subgid 2>/dev/null || true
    find /home /srv -exec stat -c '%n %u %g %a' {} + | sort";

const REPOSITORY: &str = "
git config --global user.name a && git config --global user.email a@example.com
git init -qb main /srv/origin && cd /srv/origin
echo 1 > file && echo 1 > other && git add . && git commit -qm 1 && git tag old
git clone -q /srv/origin /srv/app
echo 2 > file && git commit -qam 2 && git tag -d old && git tag new";

struct Trial {
    host: Host,
    site: Site,
}

impl Trial {
    fn on(kind: Kind, layers: &[&str], setup: &str) -> Self {
        let builder = (layers.iter()).fold(Host::builder(kind), |host, it| host.layer(it));
        let host = builder.setup(setup).start();
        let site = Site::new(&[&host]);
        Self { host, site }
    }

    fn job(&self, jid: &str, sls: &str) -> Ended {
        self.site.write("salt/case.sls", sls);
        run(&self.site, &["--jid", jid, "web1", "state.apply", "case"])
    }

    fn undo(&self, jid: &str) -> Ended {
        let own = format!("{jid}0");
        run(&self.site, &["--jid", &own, "web1", "state.undo", jid])
    }

    #[track_caller]
    fn round_trip(&self, jid: &str, sls: &str, probe: &str) {
        let before = self.host.sh(probe);
        self.job(jid, sls).ok();
        assert_ne!(self.host.sh(probe), before);
        self.undo(jid).ok();
        assert_eq!(self.host.sh(probe), before);
    }

    /// Undoes a job that cannot be wholly undone, and finds the reason.
    #[track_caller]
    fn undo_says(&self, jid: &str, reason: &str) {
        let ended = self.undo(jid);
        assert!(ended.0.to_string().contains(reason), "{:#}", ended.0);
    }
}

const NEW_AND_CHANGED: &str = "
ops: {group.present: [gid: 3000]}
ann: {user.present: [groups: [ops, crew], password: $6$a$b, home: /srv/homes/ann, maxdays: 9]}
bob: {user.present: [uid: 2100, allow_uid_change: true, shell: /bin/false, password: $6$c$d,
      groups: [ops], home: /srv/bob, persist_home: true]}
crew: {group.present: [gid: 3100, addusers: [root]]}
cat: {user.absent: [purge: true]}
idle: group.absent";

fn accounts_come_back(kind: Kind) {
    let setup = "mkdir -p /etc/skel/.config; echo x > /etc/skel/.config/rc; touch /etc/shadow";
    let trial = Trial::on(kind, &[], setup);
    let earlier = "crew: group.present\nidle: group.present
cat: {user.present: [groups: [crew], password: $6$e$f]}\nbob: {user.present: [groups: [crew]]}";
    trial.job("1", earlier).ok();
    trial.host.sh("echo mine > /home/cat/notes");
    trial.round_trip("2", NEW_AND_CHANGED, ACCOUNTS);
    assert_eq!(trial.host.read("/home/cat/notes"), "mine\n");
    let before = trial.host.sh(ACCOUNTS);
    trial.undo("20").ok();
    trial
        .host
        .sh("id ann && ! id cat && test -e /srv/homes/ann/.config/rc");
    trial.undo("200").ok();
    assert_eq!(trial.host.sh(ACCOUNTS), before);

    trial
        .job(
            "3",
            "dan: user.present\nbob: {user.present: [shell: /bin/false]}",
        )
        .ok();
    let later = "eve: user.present\nbob: {user.present: [fullname: Bob]}";
    trial.job("4", later).ok();
    trial.host.sh("echo work > /home/dan/thesis");
    trial.undo_says("3", "/home/dan stays");
    trial
        .host
        .sh("id eve && grep -q '^bob:.*:Bob:/home/bob:/bin/sh$' /etc/passwd");
    assert_eq!(
        trial.host.sh("! grep dan /etc/passwd; ls -A /home/dan"),
        "thesis\n"
    );

    trial
        .job("5", "bob: {user.present: [fullname: Robert]}")
        .ok();
    trial.undo_says("4", "user bob");
    trial.host.sh("id eve && grep -q Robert /etc/passwd");
}

#[test]
fn accounts_with_shadow_utils() {
    accounts_come_back(Kind::Debian);
}

#[test]
fn accounts_on_busybox() {
    accounts_come_back(Kind::BusyBox);
}

#[test]
fn shared_files_keep_what_others_wrote_since() {
    let setup = "echo '1 1 * * * theirs' | crontab -; echo '192.0.2.1 old' >> /etc/hosts
        mount -t tmpfs stand-in /proc/sys; mkdir /proc/sys/vm; echo 60 > /proc/sys/vm/swappiness";
    let trial = Trial::on(Kind::Debian, &[], setup);
    let key = "AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";
    let sls = format!(
        "report: {{cron.present: [minute: 5]}}\nsweep: {{cron.present: [user: fred]}}
db: {{host.present: [ip: 192.0.2.2]}}\nold: {{host.absent: [ip: 192.0.2.1]}}
{key}: {{ssh_auth.present: [user: deploy, enc: ssh-ed25519]}}
vm.swappiness: {{sysctl.present: [value: 10]}}\nrole: {{grains.present: [value: web]}}"
    );
    let probe = "crontab -l; ls /var/spool/cron/crontabs
        cat /etc/hosts ~deploy/.ssh/authorized_keys /proc/sys/vm/* /etc/sysctl.conf";
    trial.round_trip("1", &sls, probe);

    trial.job("2", &sls).ok();
    let later = "backup: cron.present\ncache: {host.present: [ip: 192.0.2.3]}
rack: {grains.present: [value: 7]}";
    trial.job("3", later).ok();
    trial
        .host
        .sh("echo '# later' >> ~deploy/.ssh/authorized_keys");
    trial.undo("2").ok();
    let now = trial.host.sh(probe);
    for kept in [
        "theirs",
        "managed by Salt",
        "backup",
        "cache",
        "1 old",
        "# later",
    ] {
        assert!(now.contains(kept), "no {kept} in {now}");
    }
    assert!(!now.contains("report") && !now.contains(key) && !now.contains("192.0.2.2"));
    let grains = run(&trial.site, &["web1", "grains.item", "role", "rack"]);
    assert_eq!(*grains.ok(), serde_json::json!({"rack": 7}));
}

#[test]
fn services_run_again_on_their_earlier_units() {
    let setup = r"for name in up down boot; do
printf '[Service]\nExecStart=sleep 600\n[Install]\nWantedBy=multi-user.target\n' > /etc/systemd/system/$name.service
done; systemctl daemon-reload; systemctl enable --now up boot";
    let trial = Trial::on(Kind::Systemd, &[], setup);
    let probe = "for name in up down boot; do
        systemctl show -p ActiveState,UnitFileState,NeedDaemonReload $name; done
        ps -o args= -C sleep | sort; readlink /etc/localtime; ls /etc/systemd/system/*.service";
    let unit = |name: &str, command: &str| {
        format!(
            "/etc/systemd/system/{name}.service:
  file.replace: [pattern: sleep 600, repl: {command}, backup: false]\n"
        )
    };
    let sls = unit("up", "sleep 700")
        + &unit("down", "sleep 800")
        + &unit("boot", "sleep 900")
        + "up: {service.running: [watch: [/etc/systemd/system/up.service]]}
down: {service.running: [enable: true, listen: [/etc/systemd/system/down.service]]}
boot: {service.dead: [enable: false]}\ncron: service.masked
Asia/Tokyo: timezone.system";
    trial.round_trip("1", &sls, probe);

    let before = trial.host.sh(probe);
    let broken = unit("up", "/bin/false")
        + "up: {service.running: [init_delay: 0.2, watch: [/etc/systemd/system/up.service]]}";
    assert_eq!(trial.job("2", &broken).outcome(), "failed");
    trial.undo("2").ok();
    assert_eq!(trial.host.sh(probe), before);

    // A start that fails is tried again by the next undo.
    trial.job("3", "up: service.dead").ok();
    trial.host.sh(r"cd /etc/systemd/system; mkdir up.service.d
        printf '[Service]\nExecStartPre=/bin/false\n' > up.service.d/fail.conf; systemctl daemon-reload");
    trial.undo("3").is("failed", "up.service");
    trial
        .host
        .sh("rm -r /etc/systemd/system/up.service.d; systemctl daemon-reload");
    run(&trial.site, &["web1", "state.undo", "3"]).ok();
    assert_eq!(trial.host.sh(probe), before);
}

#[test]
fn a_service_that_is_also_enabled_restarts_as_planned_and_again_in_the_undo() {
    let setup = r"echo old > /etc/app.conf
printf '[Service]\nExecStartPre=cp /etc/app.conf /run/seen\nExecStart=sleep 999\n[Install]\nWantedBy=multi-user.target\n' > /etc/systemd/system/app.service";
    let trial = Trial::on(Kind::Systemd, &[], setup);
    trial.host.sh("systemctl start app");
    let sls = "/etc/app.conf: {file.managed: [contents: new]}
app: {service.running: [enable: true, watch: [/etc/app.conf]]}";
    trial.site.write("salt/case.sls", sls);
    let plan = trial.site.rsalt(&["web1", "state.apply", "case", "--plan"]);
    let both = "set to be enabled\n      Service is set to be restarted";
    assert!(plan.stdout.contains(both), "{}", plan.stdout);
    let probe = "cat /run/seen; systemctl is-enabled app || true";
    trial.job("1", sls).ok();
    assert_eq!(trial.host.sh(probe), "new\nenabled\n");
    trial.undo("1").ok();
    assert_eq!(trial.host.sh(probe), "old\ndisabled\n");
}

#[test]
fn an_init_script_is_stopped_and_leaves_its_runlevels() {
    let setup = r#"cat > /etc/init.d/app <<'END'
#!/bin/sh
### BEGIN INIT INFO
# Provides: app
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
case $1 in start) touch /run/app ;; stop) rm /run/app ;; status) test -e /run/app ;; esac
END
chmod +x /etc/init.d/app; touch /run/initctl"#;
    let probe = "find /etc/rc?.d /run -name '*app'";
    let sls = "app: {service.running: [enable: true]}";
    Trial::on(Kind::Debian, &[], setup).round_trip("1", sls, probe);
}

#[test]
fn apt_takes_no_other_package_along() {
    let setup = "apt-get install -qy alpha=1.0-1 bravo delta=1.0-1; apt-mark hold delta";
    let trial = Trial::on(Kind::Debian, &["apt-repo"], setup);
    let sls = "needy: pkg.installed\nalpha: pkg.latest\nbravo: pkg.removed
charlie: {pkg.installed: [hold: true]}\ndelta: pkg.unheld
testing: {pkgrepo.managed: [name: 'deb [signed-by=/etc/apt/keyrings/test.gpg] file:/srv/apt testing main',
          file: /etc/apt/sources.list.d/test.list, key_url: /srv/apt/key.asc, aptkey: false]}";
    let probe = "dpkg -l | grep '^.i'; find /etc/apt -type f | sort";
    trial.round_trip("1", sls, probe);
    trial.host.sh("test -e /etc/needy.conf");

    trial.job("2", "needy: pkg.installed").ok();
    trial.host.sh("apt-get install -qy greedy");
    trial.undo_says("2", "would change greedy");
    trial
        .host
        .sh("cd /usr/share; test -e greedy -a -e libneed -a ! -e needy");
    trial.host.sh("apt-get remove -qy greedy");
    run(&trial.site, &["web1", "state.undo", "2"]).ok();
    trial.host.sh("test ! -e /usr/share/libneed");

    trial.job("3", "alpha: pkg.latest").ok();
    trial.host.sh(": > /etc/apt/sources.list; apt-get clean");
    trial.undo_says("3", "Version 1.0-1 of package alpha can no longer be had");
}

#[test]
fn rpm_packages() {
    for (tool, install) in [("dnf", "dnf -qy install"), ("zypper", "zypper -qn install")] {
        let setup = format!("{install} alpha-1.0 bravo");
        let sls = "needy: pkg.installed\nalpha: pkg.latest\nbravo: pkg.removed";
        Trial::on(Kind::Debian, &["rpm-repo", tool], &setup).round_trip("1", sls, "rpm -qa | sort");
    }
}

#[test]
fn pacman_keeps_its_lists_in_a_dry_run_and_downgrades_from_its_cache() {
    let setup = "cp /srv/pacman/old/alpha* /var/cache/pacman/pkg; rm /var/lib/pacman/sync/*
        pacman --noconfirm -U /srv/pacman/old/alpha*";
    let trial = Trial::on(Kind::Debian, &["pacman"], setup);
    let probe = "ls /var/lib/pacman/sync; cat /var/log/pacman.log";
    let before = trial.host.sh(probe);
    let args = ["web1", "state.single", "pkg.latest", "alpha", "test=True"];
    run(&trial.site, &args).is("ok", "2.0-1");
    assert_eq!(trial.host.sh(probe), before);
    trial.round_trip("1", "needy: pkg.installed\nalpha: pkg.latest", "pacman -Q");
}

#[test]
fn a_checkout_moves_back_and_later_work_stays() {
    let trial = Trial::on(Kind::Debian, &[], REPOSITORY);
    trial.host.sh("echo unsaved > /srv/app/other");
    let sls = "
app: {git.latest: [name: /srv/origin, target: /srv/app, force_checkout: true, branch: next]}
new: {git.detached: [name: /srv/origin, target: /srv/sites/new, rev: new]}
user.name: {git.config_set: [value: b, global: true]}";
    let probe = "ls /srv; cd /srv/app; cat file other .git/HEAD; git show-ref --heads --tags
        git config --list";
    trial.round_trip("1", sls, probe);

    trial
        .job(
            "2",
            "new: {git.latest: [name: /srv/origin, target: /srv/new]}",
        )
        .ok();
    trial.host.sh("echo draft > /srv/new/draft");
    trial.undo_says("2", "It holds later work");
    assert_eq!(trial.host.read("/srv/new/draft"), "draft\n");

    trial.job("3", sls).ok();
    let head = trial
        .host
        .sh("cd /srv/app; git commit -q --allow-empty -m 3; git rev-parse HEAD");
    trial.undo_says("3", "the repository /srv/app");
    assert_eq!(trial.host.sh("git -C /srv/app rev-parse HEAD"), head);
}

#[test]
fn a_dry_run_of_git_learns_no_host_key_and_refuses_a_changed_one() {
    let setup = format!(
        "{REPOSITORY}\nssh-keygen -qN '' -t ed25519 -f /srv/key; cat /srv/key.pub >> ~/.ssh/authorized_keys
        mkdir -p /run/sshd; /usr/sbin/sshd -oListenAddress=127.0.0.1:2222"
    );
    let trial = Trial::on(Kind::Debian, &[], &setup);
    let sls =
        "ssh://127.0.0.1:2222/srv/origin: {git.latest: [target: /srv/new, identity: /srv/key]}";
    trial.site.write("salt/case.sls", sls);
    let dry_run = || run(&trial.site, &["web1", "state.apply", "case", "test=True"]);
    dry_run().is("ok", "would be cloned");
    trial.host.sh("test ! -e ~/.ssh/known_hosts");
    (trial.host).sh("echo \"[127.0.0.1]:2222 $(cat /srv/key.pub)\" > ~/.ssh/known_hosts");
    dry_run().is("failed", "Host key verification failed");
}

#[test]
fn a_command_is_undone_as_it_was_run() {
    let trial = Trial::on(Kind::Debian, &[], "install -do fred /srv/app");
    trial.site.write("salt/make.sh", "touch /srv/made");
    let sls = r#"
a: {cmd.run: [name: touch a, cwd: /srv/app, runas: fred, shell: /bin/bash, env: {TOKEN: hunter22},
    undo: 'rm a; echo "$(id -un) $TOKEN ${BASH:+bash}" > undone']}
salt://make.sh: {cmd.script: [undo: rm /srv/made]}
b: {cmd.wait: [name: touch /srv/b, undo: rm /srv/b, watch: [a]]}
c: {cmd.run: [name: echo changed=no, stateful: true, undo: touch /srv/wrong]}"#;
    trial.round_trip("1", sls, "find /srv ! -name undone | sort");
    assert_eq!(trial.host.read("/srv/app/undone"), "fred hunter22 bash\n");

    let sls = "a: {cmd.run: [name: ':', env: {X: hunter22}, undo: 'echo no $X; exit 3']}";
    trial.job("2", sls).ok();
    let ended = trial.undo("2");
    ended.is("failed", "failed with status 3: no");
    assert!(!ended.0.to_string().contains("hunter22"));
}

#[test]
fn settings_of_the_system() {
    let setup = "update-alternatives --install /usr/bin/pick pick /bin/true 1 --slave /usr/bin/pick2 pick2 /bin/ls
        echo 'app app/port string 80' | debconf-set-selections
        mkdir /srv/old; mount -t tmpfs -o size=1m old /srv/old";
    let sls = "
add: {alternatives.install: [name: pick, link: /usr/bin/pick, path: /bin/false, priority: 2]}
drop: {alternatives.remove: [name: pick, path: /bin/true]}
app: {debconf.set: [data: {app/port: {type: string, value: 81}, app/new: {type: string, value: x}}]}
/srv/new: {mount.mounted: [device: new, fstype: tmpfs, mkmnt: true]}
/srv/old: {mount.mounted: [device: old, fstype: tmpfs, opts: [noexec, size=2m]]}
site: {apache_module.enabled: [name: ssl]}\nen_GB.ISO-8859-15: locale.present";
    let probe = "update-alternatives --query pick; debconf-get-selections | grep ^app; locale -a
        grep /srv /proc/mounts; cat /etc/fstab /etc/locale.gen; ls /srv /etc/apache2/mods-enabled";
    Trial::on(Kind::Debian, &["apache"], setup).round_trip("1", sls, probe);
}

#[test]
fn a_new_python_package_is_removed() {
    let setup = r"python3 -m venv --without-pip --system-site-packages /srv/venv; cd /srv
        mkdir app-1.dist-info; printf 'Metadata-Version: 2.1\nName: app\nVersion: 1\n' > app-1.dist-info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > app-1.dist-info/WHEEL; touch app-1.dist-info/RECORD
        zip -qr app-1-py3-none-any.whl app-1.dist-info";
    let sls =
        "app: {pip.installed: [bin_env: /srv/venv/bin/python, no_index: true, find_links: /srv]}";
    Trial::on(Kind::Debian, &[], setup).round_trip("1", sls, "find /srv/venv | sort");
}

#[test]
fn a_plan_marks_what_cannot_be_undone_or_predicted() {
    let trial = Trial::on(
        Kind::BusyBox,
        &[],
        "truncate -s 51M /srv/big; echo a > /srv/small",
    );
    let sls = "
bare: {cmd.run: [name: ':']}\npaired: {cmd.run: [name: ':', undo: ':']}
call: {module.run: [name: test.ping]}\ndata: mysql_database.present
/srv/big: file.absent\n/srv/small: {file.managed: [contents: b, undo: false]}
/srv/new: {file.managed: [contents: a]}\nedit: {file.append: [name: /srv/new, text: b]}
app: service.running";
    trial.site.write("salt/case.sls", sls);
    let args = ["web1", "state.apply", "case", "--plan", "--jid=p"];
    trial.site.rsalt(&args).ok();
    let plan = ask(&trial.site, &["jobs.plan", "p"]);
    let marks = |change: &serde_json::Value| {
        let words = ["id", "cannot_be_undone", "cannot_be_predicted"];
        words
            .map(|key| change[key].as_str().unwrap_or("-"))
            .join(" ")
    };
    let marks = Vec::from_iter(plan["changes"].as_array().unwrap().iter().map(marks));
    let expected = [
        "bare command command",
        "paired - command",
        "call function function",
        "data sql depends-on-earlier",
        "/srv/big too-large -",
        "/srv/small declined -",
        "/srv/new - -",
        "edit - depends-on-earlier",
        "app - depends-on-earlier",
    ];
    assert_eq!(marks, expected, "{plan:#}");
}

#[test]
fn packet_filters_come_back_and_a_chain_that_the_job_did_not_touch_stays() {
    let setup = "iptables -N old; iptables -A old -m comment --comment \"it's\" -j DROP
        iptables -A FORWARD -j old; nft add table inet kept";
    let trial = Trial::on(Kind::Debian, &["firewalls"], setup);
    let sls = "
jump: {iptables.delete: [chain: FORWARD, jump: old]}
old: iptables.chain_absent
new: iptables.chain_present
rule: {iptables.append: [chain: FORWARD, jump: new, save: /srv/rules]}
closed: {iptables.set_policy: [chain: FORWARD, policy: DROP]}
added: {nftables.table_present: [family: inet]}
own: {nftables.chain_present: [family: inet, table: kept]}";
    let probe = "iptables -S; nft list tables inet; nft list table inet kept; ls /srv";
    let before = trial.host.sh(probe);
    trial.job("1", sls).ok();
    assert_ne!(trial.host.sh(probe), before);
    trial.host.sh("iptables -N docker");
    trial.undo("1").ok();
    trial.host.sh("iptables -X docker");
    assert_eq!(trial.host.sh(probe), before);
}

#[test]
fn a_new_default_zone_of_firewalld_goes() {
    let setup = "sed -i 's/^DefaultZone=.*/DefaultZone=trusted/; s/^IPv6_rpfilter=.*/IPv6_rpfilter=no/' \
        /etc/firewalld/firewalld.conf; systemctl start firewalld";
    let trial = Trial::on(Kind::Systemd, &["firewalls"], setup);
    let sls = "shop: {firewalld.present: [default: true, services: [ssh]]}";
    trial.round_trip(
        "1",
        sls,
        "firewall-cmd --get-default-zone; firewall-cmd --get-zones",
    );
}

#[test]
fn acls_patches_links_and_pipes_come_back() {
    let setup = "mkdir -p /srv/app/empty; cd /srv/app; echo old | tee a 'b c' gone forced";
    let trial = Trial::on(Kind::Debian, &[], setup);
    let patch = "--- a\n+++ a\n@@ -1 +1 @@\n-old\n+new\n--- b c\t\n+++ b c\t\n@@ -1 +1 @@\n-old\n+new\n\
        --- gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n--- /dev/null\n+++ sub/made\n@@ -0,0 +1 @@\n+new\n";
    trial.site.write("salt/fix.patch", patch);
    let sls = "
/srv/app: {file.patch: [source: salt://fix.patch]}
/srv/app/forced: {file.hardlink: [target: /srv/app/a, force: true]}
/srv/app/pipe: {file.mknod: [ntype: p]}
/srv/app/empty: file.pruned
shared: {acl.present: [name: /srv/app, acl_type: user, acl_name: fred, perms: rwX, recurse: true]}";
    let probe = "cd /srv; find . | sort | xargs -d '\\n' getfacl; grep -r . . | sort";
    trial.round_trip("1", sls, probe);
}
