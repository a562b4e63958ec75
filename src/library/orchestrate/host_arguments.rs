//! The arguments of `salt.state` and `salt.function`, as a job and the terms on which it is judged.

use rsalt_arguments::words;
use rsalt_sls::slots::is_slot;
use rsalt_value::{Args, Dict, List, Value};

use crate::config::{as_flag, as_seconds, as_texts};
use crate::library::{Job, settings};
use crate::model::{BadSetting, Caution, Config, Pace, Work};
use crate::roster::{Target, TargetKind};

#[rustfmt::skip]
pub(super) const OF_BOTH: [&str; 13] = [
    "tgt", "tgt_type", "expr_form", "ssh", "roster", "ret", "expect_minions", "fail_minions",
    "allow_fail", "timeout", "stages", BEFORE, AFTER,
];
#[rustfmt::skip]
pub(super) const OF_STATE: [&str; 10] = [
    "highstate", "sls", "top", "test", "pillar", "pillarenv", "exclude", "concurrent", "queue",
    "orchestration_jid",
];
pub(super) const OF_FUNCTION: [&str; 3] = ["arg", "kwarg", "fail_function"];
/// Each is the setting `ssh_NAME`.
#[rustfmt::skip]
pub(super) const ROLLOUT: [&str; 11] = [
    "batch", "batch_wait", "max_failures", "subset", "deadline", "health", "health_timeout",
    "rollback", "rollback_all", "confirm_timeout", "no_undo",
];
pub(super) const BEFORE: &str = "before_each";
pub(super) const AFTER: &str = "after_each";
/// These three are Salt's, and fail only their own step.
pub(super) const SALTS_COMPLAINTS: [&str; 3] = [
    "No highstate or sls specified, no execution made",
    "Passed invalid value for 'allow_fail', must be an int",
    "Must pass in boolean for value of 'concurrent'",
];

pub(super) struct HostStep {
    /// Its hosts are not chosen yet.
    pub job: Job,
    pub is_state: bool,
    pub is_dry: bool,
    pub has_empty_list: bool,
    /// Those of the controller that the step changes.
    pub settings: Dict,
    pub expect_minions: Option<bool>,
    pub fail_minions: Vec<String>,
    pub allow_fail: usize,
    pub fail_function: Option<String>,
    pub before: Vec<Wrap>,
    pub after: Vec<Wrap>,
}

/// A state that a rolling step runs for each host.
pub(super) struct Wrap {
    pub function: String,
    pub args: Dict,
}

/// A mapping, or a list of mappings as SLS files have them. It is a copy.
pub(super) fn as_mapping(value: &Value) -> Option<Dict> {
    let all = Dict::new();
    match value {
        Value::Dict(one) => all.update(one),
        Value::List(items) => {
            for item in items {
                all.update(item.as_dict()?);
            }
        }
        _ => return None,
    }
    Some(all)
}

/// With each text of `arg` read as a word of a command line, as Salt does. That comes before slots
/// are filled, so that what a host returned stays one argument.
pub(super) fn parsed(function: &str, args: Dict) -> Dict {
    let given = args.get("arg").filter(|it| !it.is_none() && !is_slot(it));
    let (Some(given), "salt.function" | "salt.runner") = (given, function) else {
        return args;
    };
    let items = match &given {
        Value::Str(text) => text.split_whitespace().map(Value::from).collect(),
        other => other.to_vec().unwrap_or_else(|| vec![other.clone()]),
    };
    let (positional, named) = (List::new(), Dict::new());
    for item in items {
        match item.as_str().filter(|_| !is_slot(&item)) {
            Some(word) => {
                let read = words::parse(&[word.to_owned()]);
                read.positional
                    .into_iter()
                    .for_each(|it| positional.push(it));
                named.extend(read.named);
            }
            None => positional.push(item),
        }
    }
    args.insert("arg", positional);
    match args.get("kwarg").filter(|it| !it.is_none()) {
        Some(Value::Dict(own)) => named.update(&own),
        Some(_) if named.is_empty() => return args,
        Some(other) => named.extend([("kwarg", other)]),
        None => {}
    }
    args.extend((!named.is_empty()).then_some(("kwarg", named)));
    args
}

/// What `arg` and `kwarg` hold.
pub(super) fn call_arguments(args: &Dict) -> Result<Args, String> {
    let positional = typed(args, "arg", "a list", Value::to_vec)?;
    let named = typed(args, "kwarg", "a mapping", as_mapping)?.unwrap_or_default();
    Ok(Args {
        positional: positional.unwrap_or_default(),
        named: named
            .iter()
            .map(|(name, it)| (name.to_string(), it))
            .collect(),
    })
}

pub(super) fn typed<T>(
    args: &Dict,
    name: &str,
    kind: &str,
    read: impl Fn(&Value) -> Option<T>,
) -> Result<Option<T>, String> {
    let wrong = || format!("`{name}` must be {kind}");
    let given = args.get(name).filter(|it| !it.is_none());
    given.map(|it| read(&it).ok_or_else(wrong)).transpose()
}

fn flag(args: &Dict, name: &str) -> Result<Option<bool>, String> {
    typed(args, name, "True or False", as_flag)
}

impl HostStep {
    /// A state run that every host must pass.
    pub fn plain(job: Job, is_dry: bool) -> Self {
        Self {
            job,
            is_state: true,
            is_dry,
            has_empty_list: false,
            settings: Dict::new(),
            expect_minions: None,
            fail_minions: Vec::new(),
            allow_fail: 0,
            fail_function: None,
            before: Vec::new(),
            after: Vec::new(),
        }
    }

    /// `usual` has the orchestration's own pace and safeguards.
    pub fn read(
        function: &str,
        args: &Dict,
        is_dry: bool,
        usual: &Job,
        config: &Config,
    ) -> Result<Self, String> {
        let is_state = function == "salt.state";
        let is_dry = is_dry || (is_state && flag(args, "test")? == Some(true));
        let allow_fail = typed(args, "allow_fail", "", |it| it.to_string().parse().ok());
        let allow_fail = allow_fail.map_err(|_| SALTS_COMPLAINTS[1])?.unwrap_or(0);
        let work = match is_state {
            true => state_run(args, is_dry, config)?,
            false => Work::Call {
                function: Value::from(args.get("name")).to_string(),
                args: call_arguments(args)?,
            },
        };
        let target = target(args)?;
        let has_empty_list = target.kind == TargetKind::List && target.expression.is_empty();
        let mut job = with_rollout(Job::of(target, work), args, config)?;
        job.pace = job.pace.over(&usual.pace);
        if is_state {
            job.caution = job.caution.over(&usual.caution);
        }
        let timeout = typed(args, "timeout", "a number of seconds", as_seconds)?;
        job.login_timeout = timeout.filter(|it| !it.is_zero()).or(usual.login_timeout);
        let policy = settings::policy(config, &job).map_err(|refusal| match refusal {
            crate::library::Refusal::Setting(bad) => about_a_step(&bad),
            other => other.to_string(),
        })?;
        let (before, after) = (wraps(args, BEFORE)?, wraps(args, AFTER)?);
        let is_rolling = !(before.is_empty() && after.is_empty());
        if is_rolling && policy.safeguards.rollback == crate::model::Rollback::All {
            return Err(format!(
                "`rollback_all` would change hosts that are back in service, so it does not go with `{BEFORE}` or `{AFTER}`. Use `rollback`"
            ));
        }
        let settings = Dict::new();
        for (name, setting) in [("roster", "roster"), ("ret", "return")] {
            let given = typed(args, name, "a name", crate::config::as_names)?;
            settings.extend(given.filter(|it| !it.is_empty()).map(|it| (setting, it)));
        }
        let spared = typed(args, "fail_minions", "a list of hosts", as_texts)?;
        let spared = spared.iter().flatten().flat_map(|it| it.split(','));
        Ok(Self {
            job,
            is_state,
            is_dry,
            has_empty_list,
            settings,
            expect_minions: flag(args, "expect_minions")?,
            fail_minions: spared.map(|it| it.trim().to_owned()).collect(),
            allow_fail,
            fail_function: args.get_str("fail_function"),
            before,
            after,
        })
    }
}

fn about_a_step(bad: &BadSetting) -> String {
    bad.under(&format!("`{}`", bad.name.trim_start_matches("ssh_")))
}

pub(super) fn target(args: &Dict) -> Result<Target, String> {
    let given = args.get("tgt").filter(|it| !it.is_none());
    let given = given.ok_or("give `tgt`, the hosts that the step is for")?;
    let kind = args
        .get("tgt_type")
        .or(args.get("expr_form"))
        .map(|it| it.to_string());
    let named =
        |name: String| TargetKind::named(&name).ok_or(format!("`{name}` is not a tgt_type"));
    match (kind.map(named).transpose()?, given.as_list()) {
        (None | Some(TargetKind::List), Some(_)) => Ok(Target::list(
            &as_texts(&given).ok_or("`tgt` must list names")?,
        )),
        (Some(_), Some(_)) => Err("a list in `tgt` needs `tgt_type: list`".to_owned()),
        (kind, None) => Ok(Target::new(
            kind.unwrap_or(TargetKind::Glob),
            given.to_string(),
        )),
    }
}

fn state_run(args: &Dict, is_dry: bool, config: &Config) -> Result<Work, String> {
    let given = |name| args.get(name).filter(Value::is_truthy);
    let (function, mut call) = match (given("highstate"), given("top"), given("sls")) {
        (Some(_), ..) => ("state.highstate", Args::new()),
        (_, Some(top), _) => ("state.top", Args::new().arg(top)),
        (.., Some(sls)) => {
            let names = as_texts(&sls).ok_or("`sls` must be a name, or a list of names")?;
            ("state.sls", Args::new().arg(names.join(",")))
        }
        _ => return Err(SALTS_COMPLAINTS[0].to_owned()),
    };
    typed(args, "concurrent", "", Value::as_bool).map_err(|_| SALTS_COMPLAINTS[2])?;
    typed(args, "pillar", "a mapping", |it| it.as_dict().cloned())?;
    for name in [
        "pillar",
        "pillarenv",
        "saltenv",
        "exclude",
        "queue",
        "concurrent",
    ] {
        call.named
            .extend(given(name).map(|it| (name.to_owned(), it)));
    }
    if is_dry || config.settings.test {
        call = call.kwarg("test", is_dry);
    }
    let (function, args) = (function.to_owned(), call);
    Ok(Work::Call { function, args })
}

fn with_rollout(mut job: Job, args: &Dict, config: &Config) -> Result<Job, String> {
    for name in ["rollback", "rollback_all", "no_undo"] {
        flag(args, name)?;
    }
    let setting = |name: &&str| Some((format!("ssh_{name}"), args.get(name)?));
    let settings = Dict::from_iter(ROLLOUT.iter().filter_map(setting));
    let stages = typed(args, "stages", "sizes such as 1,10%,100%", as_texts)?;
    // As in Salt, `failhard` stops a batch. With none, all hosts have started by then.
    let fails_hard = flag(args, "failhard")?.or(flag(&config.opts(), "failhard")?);
    if fails_hard == Some(true) && (stages.is_some() || args.contains_key("batch")) {
        settings.insert("ssh_failhard", true);
    }
    (job.pace, job.caution) = (Pace::of(&settings), Caution::of(&settings));
    match stages {
        Some(_) if args.contains_key("batch") => {
            Err("give `batch` or `stages`, not both".to_owned())
        }
        Some(sizes) => Ok(job.stages(&sizes.join(","))),
        None => Ok(job),
    }
}

pub(super) fn wraps(args: &Dict, name: &str) -> Result<Vec<Wrap>, String> {
    let wrap = |item: &Value| {
        let [(function, given)] = &item.as_dict()?.entries()[..] else {
            return None;
        };
        let function = function.as_str().filter(|it| it.contains('.'))?.to_owned();
        let args = parsed(&function, as_mapping(given)?);
        Some(Wrap { function, args })
    };
    let kind = "a list of states, each as `- salt.function:` with its arguments beneath";
    let all = typed(args, name, kind, |it| {
        it.to_vec()?.iter().map(wrap).collect()
    });
    Ok(all?.unwrap_or_default())
}
