//! The init system, the account, and other software of the host.

use rsalt_value::{Dict, Value, dict, json};

use crate::host::probe;

pub(super) fn package_architecture(family: &str) -> Option<String> {
    match family {
        "Debian" => probe::output("dpkg", &["--print-architecture"]),
        "RedHat" | "Suse" => probe::output("rpm", &["--eval", "%{_host_cpu}"]),
        _ => None,
    }
}

pub(super) fn init() -> Dict {
    let system = if probe::exists("/run/systemd/system") {
        Some("systemd")
    } else {
        first_process()
    };
    dict! { "init" => system.unwrap_or("unknown") }
}

fn first_process() -> Option<&'static str> {
    let command = probe::read("/proc/1/cmdline")?;
    let words: Vec<_> = command.split(['\0', ' ']).collect();
    if let Some(program) =
        probe::which(words.first()?).filter(|path| path.to_string_lossy().ends_with("bin/init"))
    {
        let content = probe::read(program)?.to_lowercase();
        return ["systemd", "sysvinit", "upstart"]
            .into_iter()
            .find(|name| content.contains(name));
    }
    let runs = |name| {
        words
            .iter()
            .any(|word| word.rsplit('/').next() == Some(name))
    };
    ["supervisord", "dumb-init", "tini", "runit"]
        .into_iter()
        .find(|name| runs(*name))
        .or(runs("my_init").then_some("runit"))
}

pub(super) fn systemd() -> Dict {
    let report = probe::which("localectl").and_then(|_| probe::output("systemctl", &["--version"]));
    let grain = report.as_ref().and_then(|report| {
        Some(dict! { "version" => report.split_whitespace().nth(1)?, "features" => report.lines().nth(1)? })
    });
    grain.map(|grain| ("systemd", grain)).into_iter().collect()
}

pub(super) fn settings() -> Dict {
    let grains = dict! { "transactional" => probe::which("transactional-update").is_some(), "locale_info" => locale() };
    grains.extend(
        probe::read("/proc/cmdline").map(|line| ("kernelparams", kernel_parameters(&line))),
    );
    if probe::which("selinuxenabled").is_some() {
        let enforce = probe::read("/sys/fs/selinux/enforce");
        let mode = enforce.as_ref().map_or("Disabled", |flag| {
            if flag == "1" {
                "Enforcing"
            } else {
                "Permissive"
            }
        });
        grains.insert(
            "selinux",
            dict! { "enabled" => enforce.is_some(), "enforced" => mode },
        );
    }
    grains
}

fn kernel_parameters(line: &str) -> Value {
    let mut quoted = false;
    let words = line.split(|c| {
        quoted ^= c == '"';
        c == ' ' && !quoted
    });
    let parameter = |word: String| match word.split_once('=') {
        Some((name, value)) => [name.into(), value.into()],
        None => [Value::from(word), Value::None],
    };
    words
        .filter(|word| !word.is_empty())
        .map(|word| parameter(word.replace('"', "")))
        .collect()
}

fn locale() -> Dict {
    let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
        .into_iter()
        .find_map(set)
        .unwrap_or_default();
    let (language, encoding) = locale.split_once('.').unwrap_or((&locale, "UTF-8"));
    let encoding = if encoding.eq_ignore_ascii_case("utf8") {
        "UTF-8"
    } else {
        encoding
    };
    dict! {
        "defaultlanguage" => if matches!(language, "" | "C" | "POSIX") { "en_US" } else { language },
        "defaultencoding" => encoding,
        "detectedencoding" => encoding.to_lowercase(),
        "timezone" => jiff::Zoned::now().strftime("%Z").to_string(),
    }
}

pub(super) fn account() -> Dict {
    let name = |flag| probe::output("id", &[flag]).unwrap_or_default();
    dict! { "username" => name("-un"), "groupname" => name("-gn") }
}

/// The host's own Python, if it has one. Formulas choose package names by it.
pub(super) fn python() -> Dict {
    const SCRIPT: &str = "import json, sys; print(json.dumps(dict(\
        pythonexecutable=sys.executable, pythonversion=list(sys.version_info), pythonpath=sys.path)))";
    let report =
        probe::output("python3", &["-I", "-c", SCRIPT]).and_then(|text| json::parse(&text).ok());
    report
        .as_ref()
        .and_then(Value::as_dict)
        .cloned()
        .unwrap_or_default()
}
