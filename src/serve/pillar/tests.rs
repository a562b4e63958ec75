//! Holds shared pillars to those that each host would get alone.

use std::fs;
use std::sync::Barrier;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rsalt_value::{dict, list};
use tempfile::TempDir;

use super::*;
use crate::model::Work;
use crate::serve::gpg::Gpg;

const PLAIN: [&str; 3] = ["Plain-Text-0", "Plain-Text-1", "1007"];

struct Site {
    _folder: TempDir,
    server: PillarServer,
}

/// The pillar and its secrets, or the faults.
type Outcome = Result<(String, BTreeSet<String>), Vec<String>>;

fn armored(number: usize) -> String {
    format!("-----BEGIN PGP MESSAGE-----{number}-----END PGP MESSAGE-----")
}

/// As it arrives.
fn outcome(pillar: &Encoded, secrets: &[Value]) -> (String, BTreeSet<String>) {
    let pillar: Value = pillar.decode().unwrap();
    (pillar.repr(), secrets.iter().map(Value::repr).collect())
}

impl Site {
    fn new(files: &[(impl AsRef<str>, String)], settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().join("srv/pillar");
        fs::create_dir_all(&root).unwrap();
        for (name, text) in files {
            fs::write(root.join(name.as_ref()), text).unwrap();
        }
        let settings = rsalt_yaml::load(settings).unwrap();
        let config = Config::under(folder.path()).replacing(&[], settings.as_dict().unwrap());
        let config = Arc::new(config);
        let snapshot = Snapshot::new(&config);
        let messages = PLAIN.iter().enumerate();
        let gpg = Gpg::knowing(messages.map(|(number, it)| (armored(number), Value::from(*it))));
        let calls = LocalCalls::new(Arc::clone(&config), Arc::new(gpg), &snapshot);
        let secrets = Arc::new(JobSecrets::new(&config, &Work::Collect, &[]));
        Self {
            server: PillarServer::new(config, &snapshot, calls, secrets),
            _folder: folder,
        }
    }

    fn of_one_file(text: &str) -> Self {
        let top = "base: {'*': [file]}".to_owned();
        Self::new(&[("top.sls", top), ("file.sls", text.to_owned())], "{}")
    }

    fn render(
        &self,
        id: &str,
        grains: &Dict,
        query: &PillarQuery,
    ) -> Result<Rendered, Diagnostics> {
        let (deferred, unsteady) = (vec!["fqdn".to_owned()], Mutex::default());
        (self.server).render(&Host::new(id), grains, deferred, query.clone(), &unsteady)
    }

    fn shared(&self, id: &str, grains: &Dict, query: &PillarQuery) -> Outcome {
        match self.render(id, grains, query).map_err(|it| it.details())? {
            Rendered::Pillar(pillar) => Ok(outcome(&pillar.encoded, &pillar.secrets)),
            Rendered::NeedGrains(names) => Err(names),
        }
    }

    fn pillar(&self, id: &str, grains: &Dict) -> String {
        self.shared(id, grains, &PillarQuery::default()).unwrap().0
    }

    /// With no shared file, and encoded and searched as a whole.
    fn alone(&self, id: &str, grains: &Dict, query: &PillarQuery) -> Outcome {
        let (server, host) = (&self.server, Host::new(id));
        let calls = Arc::new(PillarCalls::new(Arc::clone(&server.functions)));
        let context = Context {
            id: id.to_owned(),
            grains: grains_cache::under_roster(&host, grains),
            opts: opts::for_pillar(&server.config, &host),
            files: server.snapshot.pillar_roots(),
            functions: calls.clone(),
            ..Context::default()
        };
        let query = pillar::Query {
            overrides: query.overrides.clone(),
            ..pillar::Query::default()
        };
        let pillar = pillar::compile(&context, server.snapshot.pillar_roots(), &query);
        let (pillar, mut encoded) = (pillar.map_err(|it| it.details())?, Encoded::default());
        encoded.push(&pillar).unwrap();
        let secrets = (server.rules).secrets(&pillar.into(), &calls.take_decrypted());
        Ok(outcome(&encoded, &secrets))
    }

    /// Less that of the top file.
    fn renders(&self) -> usize {
        self.server.shared.usage().0 - 1
    }
}

const KEYS: [&str; 9] = [
    "users", "app", "db", "password", "secrets", "name", "value", "user", "u3",
];
const SCALARS: [&str; 20] = [
    "7",
    "DB_PASSWORD",
    "'https://ada:Url-Login-1@db/'",
    "'has Plain-Text-1 in it'",
    "[a, b]",
    "[b, {password: In-A-List}]",
    "{{ grains.role }}",
    "{{ grains.get('rare', 'none') | string | tojson }}",
    "{{ salt['grains.get']('nested:zone') }}",
    "{{ salt['config.get']('role') }}",
    "{{ salt['grains.filter_by']({'web': 1, 'db': 2}, 'role') }}",
    "{{ grains.tags | tojson }}",
    "Of-{{ grains.id }}",
    "Of-{{ opts.id }}",
    "{{ salt['match.glob']('h1') }}",
    "{{ salt['random.seed'](1000) }}",
    "{{ grains | length }}",
    "{{ given | default([]) | tojson }}",
    "{{ pillar.get('left', 'nothing') }}",
    "{{ table | tojson }}",
];
const STATEMENTS: [&str; 9] = [
    "{% do table.update({'by': grains.id}) %}",
    "{% do table.list.append(grains.role) %}",
    "{% do grains.tags.append('added') %}",
    "{% do grains.update({'role': 'web'}) %}",
    "{% do grains.nested.update({'zone': 'a'}) %}",
    "{% do grains.pop('rare', None) %}",
    "{% do pillar.update({'left': grains.id}) %}",
    "{% if given is defined %}{% do given.append(grains.role) %}{% endif %}",
    "{% if grains.id == 'h2' %}{{ raise(table.token) }}{% endif %}",
];
const SETTINGS: [&str; 9] = [
    "{}",
    "{}",
    "{}",
    "pillar_merge_lists: true",
    "pillar_source_merging_strategy: overwrite",
    "pillar_includes_override_sls: true",
    "{mask_pillar: ['app:*', 'users:u1*'], unmask_pillar: ['db:*']}",
    "decrypt_pillar: ['users:u3', 'app']",
    "{pillar: {left: configured, users: {u3: {uid: 0}}}}",
];
const FILES: usize = 5;

struct Writer {
    random: StdRng,
    anchors: usize,
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.random).unwrap()
    }

    fn value(&mut self, depth: usize) -> String {
        match self.random.random_range(0..20) {
            0 => format!("'{}'", armored(self.random.random_range(0..PLAIN.len()))),
            1 | 2 if self.anchors > 0 => format!("*a{}", self.random.random_range(0..self.anchors)),
            3 if depth == 0 => {
                let entry = |n| format!("u{n}: {{uid: {}, password: Pw-{n}-Of-Many}}", 1000 + n);
                format!("{{ {} }}", Vec::from_iter((0..40).map(entry)).join(", "))
            }
            4..11 if depth < 3 => {
                let mapping = format!("{{ {} }}", self.entries(depth + 1).join(", "));
                self.anchors += 1;
                format!("&a{} {mapping}", self.anchors - 1)
            }
            11 | 12 => self.pick(&SCALARS).to_owned(),
            _ => self.pick(&SCALARS[..7]).to_owned(),
        }
    }

    fn entries(&mut self, depth: usize) -> Vec<String> {
        let mut entries = Vec::new();
        for key in KEYS {
            if self.random.random_ratio(if depth == 0 { 2 } else { 1 }, 4) {
                entries.push(format!("{key}: {}", self.value(depth)));
            }
        }
        entries
    }

    /// It includes only those after it.
    fn file(&mut self, number: usize) -> String {
        self.anchors = 0;
        let mut lines = vec![
            self.pick(&["", "#!jinja|yaml|gpg"]).to_owned(),
            "{% import_yaml 'table.yaml' as table %}".to_owned(),
        ];
        if self.random.random_ratio(1, 3) {
            lines.push(self.pick(&STATEMENTS).to_owned());
        }
        let mut includes = Vec::new();
        for other in number + 1..FILES {
            let options = [
                "{}",
                "{key: secrets}",
                "{key: app}",
                "{defaults: {given: [1]}}",
            ];
            if self.random.random_ratio(1, 3) {
                includes.push(format!("f{other}: {}", self.pick(&options)));
            }
        }
        lines.push(format!("include: [{}]", includes.join(", ")));
        lines.extend(self.entries(0));
        lines.join("\n")
    }

    fn site(&mut self) -> Site {
        let mut files = Vec::from_iter((0..FILES).map(|n| (format!("f{n}.sls"), self.file(n))));
        let top = "base: {'*': [f0, f3], 'G@role:web': [f1], 'h[12]': [f2], 'h[135]': [f4]}";
        let table = "{list: [x], token: Table-Token, zone: {{ grains.nested.zone }} }";
        files
            .extend([("top.sls", top), ("table.yaml", table)].map(|it| (it.0.into(), it.1.into())));
        Site::new(&files, self.pick(&SETTINGS))
    }

    fn host(&mut self) -> (Dict, PillarQuery) {
        let grains = dict! {
            "role" => self.pick(&["web", "db"]),
            "nested" => dict! {"zone" => self.pick(&["a", "a", "b"])},
            "tags" => list!["t"],
            "fqdn" => "known",
        };
        let rare = [Value::Int(1), Value::Bool(true), Value::Float(1.0)];
        if self.random.random_ratio(1, 2) {
            grains.insert("rare", rare.choose(&mut self.random).unwrap());
        }
        let overrides = dict! {"users" => dict! {"u3" => dict! {"shell" => "typed"}}};
        let query = PillarQuery {
            overrides: self.random.random_ratio(1, 5).then_some(overrides),
            ..PillarQuery::default()
        };
        (grains, query)
    }
}

#[test]
fn each_host_gets_the_pillar_and_secrets_that_it_would_get_alone() {
    let seeds = std::env::var("RSALT_PILLARS").map_or(12, |it| it.parse().unwrap());
    let (mut pillars, mut reused) = (0, 0);
    for seed in 0..seeds {
        let random = StdRng::seed_from_u64(seed);
        let mut writer = Writer { random, anchors: 0 };
        let site = writer.site();
        let hosts = Vec::from_iter((0..6).map(|number| (format!("h{number}"), writer.host())));
        // The second round would show what a later host has left in an earlier one's data.
        for (id, (grains, query)) in hosts.iter().chain(&hosts[..2]) {
            let shared = site.shared(id, grains, query);
            assert_eq!(shared, site.alone(id, grains, query), "seed {seed}, {id}");
            let Ok(Rendered::Pillar(pillar)) = site.render(id, grains, query) else {
                continue;
            };
            let is_masked = |it: &&Value| it.to_string().len() > 5 && it.as_str() != Some("typed");
            let open = site.server.config.opts().contains_key("unmask_pillar");
            for secret in pillar.secrets.iter().filter(is_masked).filter(|_| !open) {
                assert!(site.server.secrets.are_in(secret), "seed {seed}: {secret}");
            }
            pillars += 1;
        }
        reused += site.server.shared.reused() as u64;
    }
    // Most pillars render, and hosts share more than the top file.
    assert!(pillars > seeds * 4, "{pillars}");
    assert!(reused > seeds * 2, "{reused}");
}

#[test]
fn a_file_is_rendered_once_for_each_value_of_what_it_reads() {
    for (text, renders) in [
        ("a: 1", 1),
        ("a: {{ [2, 1] | sort | tojson }}", 1),
        ("a: {{ grains.role }}", 2),
        ("a: {{ grains['role'] }} {{ 'rare' in grains }}", 2),
        (
            "a: {{ salt['grains.get']('role') }}{{ salt.pillar.get('b', 1) }}",
            2,
        ),
        ("a: {{ grains.get('rare') }} {{ opts.renderer }}", 1),
    ] {
        let site = Site::of_one_file(text);
        let mut packed = Vec::new();
        for (number, role) in ["web", "db", "web", "db"].into_iter().enumerate() {
            let (id, query) = (format!("h{number}"), PillarQuery::default());
            let rendered = site.render(&id, &dict! {"role" => role}, &query);
            let Ok(Rendered::Pillar(pillar)) = rendered else {
                panic!("{text}");
            };
            packed.push(pillar.data.get("a").unwrap());
        }
        assert_eq!(site.renders(), renders, "{text}");
        // A text or a list that is shared is at one address.
        let is_shared = match (&packed[0], &packed[2]) {
            (Value::Str(first), Value::Str(third)) => Arc::ptr_eq(first, third),
            (first, third) => first.identity() == third.identity(),
        };
        assert!(is_shared, "{text}");
    }
}

#[test]
fn chance_and_the_clock_are_asked_for_each_host() {
    for expression in [
        "range(99999) | random",
        "[range(99999)] | map('random') | first",
        "lipsum(1, False) | md5",
        "999999999 | random_hash",
        "salt['random.get_str'](20, punctuation=False)",
        "None | strftime('%s%f')",
    ] {
        let site = Site::of_one_file(&format!("a: x{{{{ {expression} }}}}"));
        let pillars = ["h1", "h2", "h3"].map(|id| site.pillar(id, &Dict::new()));
        assert!(BTreeSet::from(pillars).len() > 1, "{expression}");
    }
}

#[test]
fn a_costly_grain_is_asked_of_each_host_whose_render_reads_it() {
    let site = Site::of_one_file("a: {{ grains.get('fqdn') if grains.role == 'web' else 0 }}");
    let query = PillarQuery::default();
    for id in ["h1", "h2"] {
        let wanted = site.shared(id, &dict! {"role" => "web"}, &query);
        assert_eq!(wanted, Err(vec!["fqdn".to_owned()]));
        let pillar = site.pillar(id, &dict! {"role" => "web", "fqdn" => id});
        assert_eq!(pillar, format!("{{'a': '{id}'}}"));
    }
    assert_eq!(site.pillar("h3", &dict! {"role" => "db"}), "{'a': 0}");
}

#[test]
fn of_hosts_that_arrive_at_once_one_renders() {
    let site = Site::of_one_file("{% for n in range(1000) %}\nk{{ n }}: {{ n }}\n{% endfor %}");
    let gate = Barrier::new(8);
    let render = |number: usize| {
        gate.wait();
        site.pillar(&format!("h{number}"), &Dict::new())
    };
    let pillars = std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..8).map(|number| scope.spawn(move || render(number))));
        BTreeSet::from_iter(threads.into_iter().map(|it| it.join().unwrap()))
    });
    assert_eq!((pillars.len(), site.renders()), (1, 1));
}

#[test]
fn what_is_kept_does_not_grow_with_hosts_that_all_differ() {
    const HOSTS: usize = 60;
    let large = "a: {{ grains.id }}\n\
                 {% set large = salt['slsutil.boolstr'](1, 'x' * 500000) %}";
    let mut files = Vec::from_iter((0..HOSTS).map(|n| (format!("h{n}.sls"), large.to_owned())));
    let top = "base: {'*': [common, {{ grains.id }}]}";
    files.extend([("top.sls", top), ("common.sls", "b: 1")].map(|it| (it.0.into(), it.1.into())));
    let site = Site::new(&files, "{}");
    let weights = Vec::from_iter((0..HOSTS).map(|number| {
        let pillar = site.pillar(&format!("h{number}"), &Dict::new());
        assert_eq!(pillar, format!("{{'b': 1, 'a': 'h{number}'}}"));
        site.server.shared.usage().1
    }));
    assert!(weights[10] > 5_000_000, "{weights:?}");
    assert!(weights[HOSTS - 1] <= weights[HOSTS / 2], "{weights:?}");
    // The top file was given up on, and the common one never rendered again.
    assert_eq!(site.server.shared.usage().0, 16 + 1 + HOSTS);
}
