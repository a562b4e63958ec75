//! What the two ends say to each other.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use rsalt_tree::modules::SiteModules;
use rsalt_tree::{Chunk, Digest, Manifest};
use rsalt_value::{Args, Dict, Value};
use serde::{Deserialize, Serialize};

use crate::{
    Claims, CopyAnswer, CopyQuestion, Divergence, Guard, HostPlan, Jid, JobCaption, PlanStep,
    Printed, Setback, Streaming,
};

/// What the address of a script starts with, if the operator sends it with the job.
pub const SENT_SCRIPT: &str = "controller://";
/// The answer to [`Question::Input`] is this long, unless it is the last.
pub const INPUT_PIECE: usize = 1 << 20;
/// The most that one [`Question::Ranges`] may ask for.
pub const MAX_RANGES: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
pub enum ToHost {
    /// Start the job, or attach to it if this jid has started before. Safe to repeat.
    Run(Box<JobRequest>),
    /// Follow or collect a job, and never start it.
    Attach {
        jid: Jid,
        place: RecordPlace,
        wipe: bool,
    },
    /// As `Attach`, over a login made since the host said [`FromHost::Unconfirmed`].
    Confirm {
        jid: Jid,
        place: RecordPlace,
        wipe: bool,
    },
    /// A piece of a file that [`Question::Files`] or [`Question::Ranges`] asked for. Pieces come in
    /// order, and that question's answer comes before any other.
    Data {
        key: Digest,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
        last: bool,
    },
    Answer {
        question: u64,
        answer: Result<Answer, String>,
    },
    /// The controller has stored the reply, so the host may forget it.
    Ack,
}

#[derive(Serialize, Deserialize)]
pub enum FromHost {
    /// The job is running, now or since an earlier connection.
    Started {
        pid: u32,
        /// False for a job that changes nothing. It ends with its link, and may be run again.
        recorded: bool,
    },
    /// The job did not start, and why.
    Refused(String),
    /// Sent again after a re-attach until it is answered.
    Ask {
        id: u64,
        question: Question,
    },
    /// Numbered from 0. After a re-attach the controller skips the numbers that it has seen.
    Progress {
        number: u64,
        progress: Progress,
    },
    /// The latest are sent again after a re-attach, and known by their lines' numbers.
    Printed(Printed),
    /// The run went well, and is undone unless [`ToHost::Confirm`] comes in time. The reply
    /// follows either way.
    Unconfirmed {
        within: Duration,
    },
    Reply(Reply),
    /// There is no reply to give.
    Gone(Gone),
}

/// Where a job's records are on a host.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecordPlace {
    /// The roster id. One machine can stand in a roster twice, and each entry runs the job.
    pub id: String,
    /// Replaces the default persistent folder.
    pub state_dir: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct JobRequest {
    pub jid: Jid,
    /// The first job of those that this one tries again, or else `jid`.
    pub family: Jid,
    pub plan: Option<PlanStep>,
    pub place: RecordPlace,
    pub function: String,
    pub positional: Vec<Value>,
    pub named: Vec<(String, Value)>,
    /// Those in the arguments.
    pub secrets: SecretValues,
    /// Who started the job, as `user@controller`.
    pub started_by: String,
    /// `None` for a call that the controller makes for its own ends.
    pub caption: Option<JobCaption>,
    /// The settings that templates see as `opts`.
    pub opts: Dict,
    /// The roster's grains, which win over the host's own.
    pub grains: Dict,
    /// The digest of this host's manifest, where the controller expects it to be needed.
    pub manifest: Option<Digest>,
    pub modules: SiteModules,
    /// The controller's bundle of Salt, which [`Question::Files`] may ask for.
    pub bundle: Option<Digest>,
    /// The `PATH` to run with. It may mention `$PATH`.
    pub path: Option<String>,
    pub umask: Option<u32>,
    pub guard: Option<Guard>,
    /// Remove the thin and the file cache once the reply is acknowledged.
    pub wipe: bool,
    pub journal: Journaling,
    pub streaming: Streaming,
    /// Whether the job's own command is to be given [`InputKind::Stdin`].
    pub has_stdin: bool,
    /// Whether that has yet to end. It then flows to the running command, and a question for it
    /// may be answered with null: nothing new so far.
    pub is_stdin_open: bool,
}

/// Whether a state run keeps what it replaces, so that it can be undone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Journaling {
    Off,
    /// What cannot be kept goes ahead, and is listed.
    #[default]
    On,
    /// What is too large to keep, or finds no room, fails instead.
    Required,
}

/// How far a job that has changed its host can be undone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalSummary {
    pub is_kept: bool,
    /// Each as `ID: why`, up to a hundred.
    pub not_undoable: Vec<String>,
}

/// Values to mask.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SecretValues {
    pub everywhere: Vec<Value>,
    /// The operator who typed these may see them again.
    pub when_stored: Vec<Value>,
}

impl From<Vec<Value>> for SecretValues {
    fn from(everywhere: Vec<Value>) -> Self {
        Self {
            everywhere,
            when_stored: Vec::new(),
        }
    }
}

impl std::fmt::Debug for SecretValues {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SecretValues").finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    pub value: Value,
    pub retcode: i32,
    /// Each error of the value as a person needs it: with its source line, snippet and hint.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// The outputter that suits the value, such as `highstate`.
    pub outputter: Option<String>,
    /// Things for the operator to know that are not part of the value.
    pub warnings: Vec<String>,
    /// From the dry run of a plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Box<HostPlan>>,
    /// For the controller's cache, if the job changed any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grains: Option<Box<ChangedGrains>>,
    /// `None` if no state changed anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub journal: Option<JournalSummary>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setback: Option<Box<Setback>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub divergences: Vec<Divergence>,
}

/// A host's grains at the end of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangedGrains {
    pub grains: Dict,
    /// The names of the costly grains that were not read.
    pub deferred: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gone {
    /// The host has no record of the job.
    NeverStarted,
    /// The reply was given and acknowledged before.
    Collected,
    /// The host booted again while the job ran.
    Rebooted,
    /// A signal ended the job.
    Signalled(i32),
    /// The job's process ended without a trace, as after SIGKILL.
    Killed,
    /// As `Killed`, and a command of the job still runs, with this PID.
    KilledMidCommand(u32),
    /// As `Killed`, on a host whose logind ends a user's processes at logout.
    KilledAtLogout,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Progress {
    StateStarted(StateLabel),
    StateFinished {
        state: StateLabel,
        /// The state's entry in the report, less the changes that it hides.
        report: Value,
    },
    /// The job waits for something, such as another state run or a package lock.
    Waiting(String),
    /// It travels as [`FromHost::Printed`].
    Output(Printed),
    /// To be masked in all that follows. It is never stored or shown.
    Secrets(SecretValues),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateLabel {
    pub id: String,
    pub name: String,
    /// Such as `file.managed`.
    pub function: String,
    pub sls: String,
    /// The state's place in the run, from 0.
    pub number: usize,
    pub total: usize,
}

/// All that a host may ask of the controller.
#[derive(Clone, Serialize, Deserialize)]
pub enum Question {
    Manifest,
    /// The manifest of all that the job compiles to, now that the host knows more.
    WiderManifest(Claims),
    /// The content of files in the manifest, by key.
    Files(Vec<Digest>),
    /// How a large file in the manifest is cut.
    Chunks(Digest),
    /// Parts of a file in the manifest, in order and apart. They come end to end, as the file `key`.
    Ranges {
        file: Digest,
        ranges: Vec<Range<u64>>,
        key: Digest,
    },
    Pillar {
        /// The grains that the host has read so far.
        grains: Dict,
        /// The names of the costly grains that it has not.
        deferred: Vec<String>,
        query: PillarQuery,
    },
    /// A PGP message that the job's files decrypt.
    Decrypt(String),
    Mine(MineQuery),
    Copy(CopyQuestion),
    /// What `master_tops` gives a host with these grains.
    MasterTops(Dict),
    /// The arguments of the stored request that `state.run_request` is about to run.
    RunRequest(Dict),
    /// One step of a call of a custom wrapper. The numbers tell a repeated question from a new one.
    Wrapper {
        call: u64,
        number: u64,
        step: Box<WrapperStep>,
    },
    /// A piece of what the operator sent with the job.
    Input {
        kind: InputKind,
        offset: u64,
    },
    /// A piece of a file for `cp.push`. Pieces come in order.
    Push {
        path: String,
        offset: u64,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
        last: bool,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum InputKind {
    Stdin,
    Script,
}

/// A wrapper runs on the controller, and has the host run the functions that it calls.
#[derive(Clone, Serialize, Deserialize)]
pub enum WrapperStep {
    /// Run the job's own function.
    ForJob { grains: Dict },
    /// Run a template's call, which the controller must find in its own compile.
    ForTemplate {
        grains: Dict,
        claims: Claims,
        function: String,
        args: Args,
    },
    /// What came of the last [`Answer::Call`].
    Returned(Result<Value, String>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PillarQuery {
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// Data to merge over the result, from `pillar=`.
    pub overrides: Option<Dict>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MineQuery {
    pub target: String,
    pub target_type: String,
    /// The name of one of the targets' `mine_functions`.
    pub function: String,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Done,
    Manifest {
        digest: Digest,
        manifest: Manifest,
    },
    Chunks(Vec<Chunk>),
    /// With the secrets in it.
    Pillar(Dict, Vec<Value>),
    /// The digest of the manifest that the job compiles to with this pillar. Like `Pillar` it ends
    /// with the pillar and its secrets, which the controller has as [`Encoded`](crate::Encoded).
    PillarAndManifest(Digest, Dict, Vec<Value>),
    /// One of those two, for a run that is not expected to read a pillar whose folder is missing.
    WithoutPillarFolder(Box<Answer>),
    /// The pillar failed to render, with one message for each fault.
    PillarErrors(Vec<String>),
    /// The pillar reads these deferred grains: ask again with them.
    NeedGrains(Vec<String>),
    Value(Value),
    /// Other hosts' data, with the secrets in it.
    Mine(Value, Vec<Value>),
    Copy(CopyAnswer),
    /// A wrapper wants this function run on the host.
    Call(String, Args),
}

/// What a pillar needs done on the controller itself, by `salt-call --for-controller`.
#[derive(Serialize, Deserialize)]
pub struct LocalCall {
    pub id: String,
    pub work: LocalWork,
    pub opts: Dict,
    pub grains: Dict,
    pub state_dir: String,
    /// The site's Python files, each under a path such as `pillar/cmdb.py`.
    pub module_files: Vec<(String, PathBuf)>,
    pub bundle: Option<(Digest, PathBuf)>,
}

#[derive(Serialize, Deserialize)]
pub enum LocalWork {
    Call {
        function: String,
        positional: Vec<Value>,
        named: Vec<(String, Value)>,
    },
    /// Whether there is such a function.
    Has(String),
    /// The cheap grains of the controller under `loaded`, and the names of the rest under `deferred`.
    Grains,
    Bridge {
        task: String,
        request: Dict,
    },
}

#[derive(Serialize, Deserialize)]
pub enum LocalResult {
    Value(Value),
    Unknown,
    Failed(String),
    /// A wrapper wants this function run on its host. The next frame is a `Result<Value, String>`.
    Call(String, Args),
}
