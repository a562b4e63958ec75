//! What the twin-host cases cannot show: events, round trips and bugs of our own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_sls::High;
use rsalt_sls::signatures::has_watch;
use rsalt_tree::Manifest;
use rsalt_wire::{MineQuery, PillarQuery, Progress};

use super::task::Tasks;
use crate::define::Mode;
use crate::host::link::{Call, Link, LinkError, LockRequest, StateLock};
use crate::prelude::*;

/// A controller with no files, which writes down what it is asked and told.
struct Recorder {
    call: Call,
    pillar: Result<Dict, LinkError>,
    log: Mutex<Vec<String>>,
}

impl Link for Recorder {
    fn call(&self) -> &Call {
        &self.call
    }

    fn manifest(&self) -> Result<Arc<Manifest>, LinkError> {
        Ok(Arc::default())
    }

    fn fetch(&self, _env: &str, _path: &str) -> Result<Option<PathBuf>, LinkError> {
        Ok(None)
    }

    fn prefetch(&self, sources: &[(String, String)]) -> Result<(), LinkError> {
        let sources: Vec<_> = sources
            .iter()
            .map(|(env, path)| format!("{env}:{path}"))
            .collect();
        self.log
            .lock()
            .push(format!("prefetch {}", sources.join(" ")));
        Ok(())
    }

    fn module_files(&self, _: &str) -> Result<Vec<(String, PathBuf)>, LinkError> {
        Ok(Vec::new())
    }

    fn take_bundle(&self) -> Result<Vec<u8>, LinkError> {
        Err(LinkError::failed("there is no bundle"))
    }

    fn pillar(&self, _grains: &Dict, _query: &PillarQuery) -> Result<Dict, LinkError> {
        self.log.lock().push("pillar".to_owned());
        self.pillar.clone()
    }

    fn decrypt(&self, _armored: &str) -> Result<Value, LinkError> {
        Err(LinkError::failed("no key"))
    }

    fn mine(&self, _query: &MineQuery) -> Result<Value, LinkError> {
        Err(LinkError::failed("no mine"))
    }

    fn push(&self, _file: &Path, _upload_path: &str) -> Result<(), LinkError> {
        Err(LinkError::failed("no uploads"))
    }

    fn progress(&self, progress: Progress) {
        self.log.lock().push(match progress {
            Progress::StateStarted(state) => {
                format!("start {} {}/{}", state.name, state.number, state.total)
            }
            Progress::StateFinished { state, report } => {
                format!("end {} {}", state.name, report.get("changes").unwrap())
            }
            Progress::Waiting(cause) => cause,
            Progress::Secrets(_) | Progress::Output(_) => return,
        });
    }

    fn warn(&self, message: String) {
        self.log.lock().push(format!("warning: {message}"));
    }

    fn lock_states(&self, LockRequest { queue, .. }: LockRequest) -> Result<StateLock, LinkError> {
        self.log.lock().push(format!("lock queue={queue}"));
        Ok(Box::new(()))
    }
}

fn host_with(pillar: Result<Dict, LinkError>) -> (Host, Arc<Recorder>) {
    let call = Call::local(
        "web1".to_owned(),
        dict! {"bridge" => false},
        Dict::new(),
        "/nonexistent".into(),
    );
    let recorder = Arc::new(Recorder {
        call,
        pillar,
        log: Mutex::default(),
    });
    (
        Host::new(recorder.clone(), &crate::catalog::Catalog),
        recorder,
    )
}

fn apply(sls: &str, args: Args) -> (Return, Vec<String>) {
    let (host, recorder) = host_with(Ok(Dict::new()));
    let result = crate::catalog::call(
        &host,
        "state.high",
        args.arg(rsalt_yaml::load(sls).unwrap()),
    );
    (result, recorder.log.lock().clone())
}

/// One field of each entry, in run order.
fn column(report: &Value, field: &str) -> Vec<String> {
    let entries = report
        .as_dict()
        .unwrap_or_else(|| panic!("no report: {report}"))
        .values();
    entries
        .iter()
        .map(|entry| entry.get(field).unwrap().to_string())
        .collect()
}

#[test]
fn a_run_locks_and_prefetches_once_and_then_reports_each_state() {
    let (result, log) = apply(
        "
        a: {cmd.wait_script: [source: salt://a.sh, order: 1]}
        b: {cmd.wait_script: [source: 'salt://b.sh?saltenv=dev', order: 2]}",
        Args::new().kwarg("queue", true),
    );
    assert_eq!(result.retcode, 0, "{}", result.value);
    let expected = [
        "lock queue=true",
        "pillar",
        "prefetch base:a.sh dev:b.sh",
        "start a 0/2",
        "end a {}",
        "start b 1/2",
        "end b {}",
    ];
    assert_eq!(log, expected);
}

#[test]
fn a_concurrent_run_takes_no_lock_and_an_inner_run_shares_the_outer_one() {
    let locks = |log: Vec<String>| log.iter().filter(|line| line.starts_with("lock")).count();
    assert_eq!(
        locks(apply("a: {test: [nop]}", Args::new().kwarg("concurrent", true)).1),
        0
    );
    let (result, log) = apply(
        "a: {module.run: [state.single: [test.nop, inner]]}",
        Args::new(),
    );
    assert_eq!((result.retcode, locks(log)), (0, 1));
}

#[test]
fn a_failed_pillar_stops_the_run_before_any_state() {
    let (host, recorder) = host_with(Err(LinkError::Pillar(vec![
        "Rendering SLS 'db' failed".into(),
    ])));
    let result = crate::catalog::call(&host, "state.single", Args::new().arg("test.nop").arg("a"));
    assert_eq!(result.retcode, 5);
    let messages = [
        "Pillar failed to render with the following messages:",
        "Rendering SLS 'db' failed",
    ];
    assert_eq!(result.value, Value::from(messages));
    assert_eq!(*recorder.log.lock(), ["lock queue=false", "pillar"]);
}

#[test]
fn events_hold_no_hidden_changes() {
    let (result, log) = apply(
        "
        shy: {module.run: [name: test.echo, text: hunter2, show_changes: false]}
        mute: {test.succeed_with_changes: [name: swordfish, no_log: true]}",
        Args::new(),
    );
    assert!(result.value.to_string().contains("hunter2"));
    assert_eq!(log.iter().filter(|line| line.starts_with("end")).count(), 2);
    let leaks = |line: &&String| {
        ["hunter2", "swordfish", "pretended"]
            .iter()
            .any(|it| line.contains(it))
    };
    assert_eq!(log.iter().find(leaks), None);
}

#[test]
fn a_wrong_argument_fails_its_state_alone_and_says_why() {
    let (result, log) = apply(
        "
        a: {test.show_notification: [order: 1]}
        b: {cmd.wait: [timeout: soon, order: 2]}
        c: {test.check_pillar: [presnet: x, order: 3]}
        d: {test.show_notification: [text: '__slot__:salt:test.echo(a', order: 4]}
        e: {cmd.wait: [run_as: web, requires: [a], cdw: /, order: 5]}",
        Args::new(),
    );
    let expected = [
        "Missing parameter text for state test.show_notification\n",
        "Invalid value for 'timeout': expected a number, found other text",
        "'presnet' is an invalid keyword argument for 'test.check_pillar'. Did you mean 'present'?",
        "Malformed slot: write it as __slot__:salt:module.function(argument, name=value)",
        "",
    ];
    assert_eq!(column(&result.value, "comment"), expected);
    let warnings: Vec<_> = log
        .iter()
        .filter_map(|line| line.strip_prefix("warning: "))
        .collect();
    let expected = [
        "cmd.wait has no argument 'run_as'. Did you mean 'runas'?",
        "cmd.wait has no argument 'requires'. Did you mean 'require'?",
        "cmd.wait has no argument 'cdw', so it was ignored. Did you mean 'cwd'?",
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn a_call_that_cannot_be_made_says_why() {
    let (host, _) = host_with(Ok(Dict::new()));
    for (function, args, retcode, message) in [
        (
            "test.pnig",
            Args::new(),
            255,
            "'test.pnig' is not available.",
        ),
        (
            "test.echo",
            Args::new(),
            1,
            "echo() missing 1 required positional argument: 'text'",
        ),
        (
            "test.ping",
            Args::new().arg(1),
            1,
            "ping() takes 0 positional arguments but 1 was given",
        ),
        (
            "test.echo",
            Args::new().arg(1).kwarg("text", 2),
            1,
            "multiple values for argument 'text'",
        ),
        (
            "state.apply",
            Args::new().kwarg("test", "Flase"),
            1,
            "expected True or False",
        ),
        (
            "state.apply",
            Args::new().kwarg("mock", true),
            1,
            "'mock' of state.apply is not supported",
        ),
        (
            "state.apply",
            Args::new().kwarg("tset", true),
            1,
            "Did you mean 'test'?",
        ),
    ] {
        let result = crate::catalog::call(&host, function, args);
        assert!(
            result.value.to_string().contains(message),
            "{}",
            result.value
        );
        assert_eq!(result.retcode, retcode, "{message}");
    }
}

/// Panics when it is applied.
#[derive(Arguments)]
struct Buggy {
    name: String,
}

impl State for Buggy {
    type Plan = ();

    fn check(&self, _run: &Run) -> Result<Check<()>> {
        Ok(Check::needs((), "", Dict::new()))
    }

    fn apply(&self, (): (), _: &Changer) -> Result<Report> {
        panic!("{} broke", self.name)
    }
}

#[test]
fn a_panic_fails_only_its_state() {
    static BUGGY: StateFunction = state::<Buggy>("buggy");
    let sls = "{a: {test.buggy: [order: 1]}, b: {test.buggy: [parallel: true, order: 2]}, c: {test.nop: [order: 3]}}";
    let (host, _) = host_with(Ok(Dict::new()));
    let context = host.context().unwrap();
    let high = High::from_value(&context, &rsalt_yaml::load(sls).unwrap()).unwrap();
    let chunks = high.lower(&context, &has_watch).unwrap();
    let tasks = Tasks::new(&chunks, |family, name| {
        crate::states::find(family, name).or(Some(&BUGGY))
    });
    let steps = rsalt_engine::steps(&chunks, None);
    let report = super::take_steps(&host, &tasks, &steps, Mode::Real)
        .to_dict()
        .into();
    assert_eq!(column(&report, "result"), ["False", "False", "True"]);
    assert_eq!(
        column(&report, "comment")[0],
        "salt-call has a bug, please report it: a broke"
    );
}
