//! A roster with an index must read as it does without.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rsalt_sls::Context;
use rsalt_value::dict;
use tempfile::TempDir;

use super::stored::{FOLDER, INDEXES_KEPT};
use super::{LEAST_BYTES, Origin};
use crate::roster::flat;

struct Site {
    folder: TempDir,
    context: Context,
}

/// Each setting with its place, or the error; and whether an excerpt gave them.
type Reading = (String, bool);

impl Site {
    fn with(roster: impl AsRef<[u8]>) -> Self {
        let site = Self {
            folder: tempfile::tempdir().unwrap(),
            context: Context::default(),
        };
        fs::write(site.path("roster"), roster).unwrap();
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn indexes(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path("cache").join(FOLDER));
        Vec::from_iter(files.into_iter().flatten().map(|it| it.unwrap().path()))
    }

    fn read_with(&self, cache: &str, ids: &[&str]) -> Reading {
        let (path, cache) = (self.path("roster"), self.path(cache));
        let entries = match flat::file(&path, &self.context, &cache, &|id| ids.contains(&id)) {
            Ok(entries) => entries,
            Err(fault) => return (fault.to_string(), false),
        };
        let (mut text, mut is_excerpt) = (String::new(), false);
        for entry in entries {
            for it in entry.settings {
                let said = format!("{} {}={}", entry.id, it.key, it.value());
                text += &format!("{said}\n{}\n", it.fault("here"));
                is_excerpt = matches!(*it.origin, Origin::Excerpt(_));
            }
        }
        (text, is_excerpt)
    }

    /// Nothing can be kept beneath a file.
    fn uncached(&self, ids: &[&str]) -> String {
        self.read_with("roster/cache", ids).0
    }

    fn read(&self, ids: &[&str]) -> Reading {
        self.read_with("cache", ids)
    }
}

fn large(roster: &str) -> String {
    format!("{roster}\n# {}\n", "-".repeat(LEAST_BYTES))
}

fn hosts(count: usize) -> String {
    let host = |n| format!("web{n}:\n  host: 127.0.0.{n}\n  passwd: hunter{n}\n");
    (0..count).map(host).collect()
}

/// `N` stands for the host's number, and `M` for an earlier one's.
const BLOCK_HOSTS: [&str; 17] = [
    "hN:\n  host: aN\n  port: 22\n",
    "hN: aN # é *aN\n\n",
    "'hN': {host: \"aN\", passwd: 'p&aN'}\n",
    "\"\\x68N\":\n  user: ü\\ud83d\n",
    "!!str hN:\n  passwd: \"\\ud83d\\ude00\"\n  user: u\n",
    "hN: &aN\n  user: uN\n  passwd: sN\n",
    "hN: &aN\n  <<: *a0\n  port: N\n",
    "hN:\n  <<: [*a0]\n  host: aN\n",
    "hN: *a0\n",
    "hN:\n  ssh_pre_hook: |+\n    hM: x\n\n",
    "hN:\n  passwd: \"one\nhM: two\"\n",
    "hN:\n",
    "hN: [a]\n",
    "hN:\n  grains:\n    roles:\n    - a\n  user:\n",
    "? hN\n: host: aN\n",
    "&kN hN:\n  host: *kN\n",
    "hN:\n  host: aN\n<<: {hM: merged}\n",
];
const FLOW_HOSTS: [&str; 4] = [
    "\"hN\": {\"host\": \"aN\", \"port\": 22}, ",
    "hN: aN,\n",
    "hN: {<<: *a0, user: é},\n  ",
    "hN, ",
];
const FAULTS: [&str; 5] = [
    "hM: again\n",
    "user: root\n",
    "hN: *aM\n",
    "hN:\n\thost: a\n",
    "<<: {mN: a}\n",
];

fn random_roster(random: &mut StdRng) -> Vec<u8> {
    let is_flow = random.random_bool(0.25);
    let mut text = ["", "# hosts\n", "---\n"][random.random_range(0..3)].to_owned();
    text += match is_flow {
        true => "{h0: &a0 {user: u0}, ",
        false => "h0: &a0\n  user: u0\n",
    };
    for number in 1..30 {
        let shapes = match (is_flow, random.random_range(0..150)) {
            (true, _) => &FLOW_HOSTS[..],
            (false, 0) => &FAULTS,
            (false, 1..60) => &BLOCK_HOSTS,
            (false, _) => &BLOCK_HOSTS[..3],
        };
        let earlier = random.random_range(0..number).to_string();
        let shape = shapes[random.random_range(0..shapes.len())];
        text += &shape
            .replace('N', &number.to_string())
            .replace('M', &earlier);
    }
    let text = large(&(text + if is_flow { "}" } else { "" }));
    match random.random_range(0..5) {
        0 => text.replace('\n', "\r\n").into(),
        1 => format!("\u{feff}{text}").into(),
        2 => (format!("\u{feff}{text}").encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect(),
        _ => text.into(),
    }
}

#[test]
fn random_rosters_read_alike_with_an_index() {
    let rosters = std::env::var("RSALT_ROSTERS").map_or(12, |it| it.parse().unwrap());
    let mut excerpts = 0;
    for seed in 0..rosters {
        let random = &mut StdRng::seed_from_u64(seed);
        let site = Site::with(random_roster(random));
        site.read(&[]);
        for _ in 0..2 {
            let ids = [(); 4].map(|()| format!("h{}", random.random_range(0..31)));
            let ids = ids.each_ref().map(String::as_str);
            let (found, is_excerpt) = site.read(&ids);
            assert_eq!(found, site.uncached(&ids), "seed {seed}, {ids:?}");
            excerpts += u64::from(is_excerpt);
        }
    }
    assert!(excerpts >= rosters / 2, "only {excerpts} used an index");
}

#[test]
fn a_change_that_keeps_size_and_mtime_is_seen() {
    let site = Site::with(large(&hosts(9)));
    site.read(&[]);
    assert!(site.read(&["web3"]).1);
    let path = site.path("roster");
    let modified = path.metadata().unwrap().modified().unwrap();
    let change = |old, new| {
        fs::write(&path, large(&hosts(9).replace(old, new))).unwrap();
        let file = fs::File::open(&path).unwrap();
        file.set_modified(modified).unwrap();
    };
    change("127.0.0.3", "127.0.3.3");
    assert!(site.read(&["web3"]).0.contains("host=127.0.3.3"));
    change("web6", "web5");
    for _ in 0..2 {
        assert!(site.read(&["web3"]).0.contains("conflicting ID"));
    }
}

#[test]
fn small_rosters_and_templates_have_no_index() {
    let small = Site::with(hosts(200));
    small.read(&["web3"]);
    assert!(!small.path("cache").exists());

    let template = Site::with(large(&(hosts(9) + "{{ opts.id }}: there")));
    for id in ["one", "two"] {
        template.context.opts.insert("id", id);
        assert!(template.read(&[id]).0.contains("host=there"));
    }
    assert!(template.indexes().is_empty());

    let by_setting = Site::with(large(&(hosts(9) + "<'db'>: there\nlast: a")));
    by_setting.read(&[]);
    assert_eq!(by_setting.indexes().len(), 1);
    let syntax = dict! {"variable_start_string" => "<", "variable_end_string" => ">"};
    by_setting.context.opts.insert("jinja_env", syntax);
    assert!(by_setting.read(&["db"]).0.contains("host=there"));
}

#[test]
fn a_damaged_or_foreign_index_is_replaced() {
    let site = Site::with(large(&hosts(9)));
    let other = Site::with(large(&format!("db: a\n{}", hosts(9))));
    let (expected, _) = site.read(&["web3"]);
    other.read(&[]);
    let index = site.indexes().remove(0);
    let good = fs::read(&index).unwrap();
    assert_eq!(good.len(), 32 + 9 * 8, "it holds offsets alone");
    assert_eq!(index.metadata().unwrap().permissions().mode() & 0o77, 0);

    let mut flipped = good.clone();
    flipped[32 + 3 * 8] ^= 1;
    let foreign = fs::read(&other.indexes()[0]).unwrap();
    for bad in [&[], &good[..32 + 2 * 8], &flipped, &foreign] {
        fs::write(&index, bad).unwrap();
        assert_eq!(site.read(&["web3"]), (expected.clone(), false));
        assert_eq!(fs::read(&index).unwrap(), good);
    }
    fs::remove_file(&index).unwrap();
    fs::create_dir(&index).unwrap();
    assert_eq!(site.read(&["web3"]), (expected, false));
}

#[test]
fn runs_at_once_agree_and_old_indexes_go() {
    let site = Site::with(large(&hosts(9)));
    let expected = site.uncached(&["web3"]);
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| assert_eq!(site.read(&["web3"]).0, expected));
        }
    });
    assert_eq!(site.indexes().len(), 1);
    for count in 10..11 + INDEXES_KEPT {
        fs::write(site.path("roster"), large(&hosts(count))).unwrap();
        site.read(&[]);
    }
    assert_eq!(site.indexes().len(), INDEXES_KEPT);
}
