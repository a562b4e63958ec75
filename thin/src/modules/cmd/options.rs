//! The arguments that all ways of running a command share.

use std::io::Seek;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rsalt_sls::{Source, render_by_engine};
use rsalt_wire::{InputKind, PillarQuery, Streaming};

use super::{input, split_words};
use crate::define::{Umask, expected};
use crate::host::process::Command;
use crate::host::scratch;
use crate::prelude::*;

/// A command as one text, or already split into a program and its arguments.
#[derive(Clone)]
pub enum Line {
    Text(String),
    Words(Vec<String>),
}

impl Arg for Line {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::List(_) | Value::Tuple(_) => Vec::from_value(value).map(Self::Words),
            // YAML took the name of the program `true` or `false` for a boolean.
            Value::Bool(flag) => Ok(Self::Text(flag.to_string())),
            value => String::from_value(value).map(Self::Text),
        }
    }
}

#[derive(Clone)]
struct Environment(Dict);

impl Arg for Environment {
    const ABSENT: Option<&'static str> = Some("None");

    fn from_value(value: Value) -> Result<Self> {
        // On the command line a list or dictionary may arrive as its YAML text.
        let parsed = match value.as_str() {
            Some(text) => rsalt_yaml::load(text).map_err(|_| expected("a dictionary", &value))?,
            None => value,
        };
        let invalid = |_| Error::new("Invalidly-formatted 'env' parameter. See documentation.");
        Dict::from_value(parsed).map(Self).map_err(invalid)
    }
}

fn env_text(value: &Value) -> String {
    match value.is_none() {
        true => String::new(),
        false => value.to_string(),
    }
}

#[derive(Arguments, Clone)]
#[args(
    ignores(log_callback, use_vt, password, encoded_cmd, windows_codepage),
    unsupported(root)
)]
pub struct Options {
    /// The working directory. The default is the user's home.
    pub cwd: Option<PathBuf>,
    /// Input for the command. `\n` in it stands for a newline, unless `stdin_raw_newlines`.
    stdin: Option<String>,
    pub runas: Option<String>,
    group: Option<String>,
    pub shell: Option<String>,
    /// Whether a shell reads the command. If not, it is only split into words.
    pub python_shell: Option<bool>,
    env: Environment,
    clean_env: bool,
    /// `jinja` renders the command and `cwd`, or a script's content.
    pub template: Option<String>,
    pub saltenv: Option<String>,
    #[arg(default = true)]
    rstrip: bool,
    umask: Option<Umask>,
    /// Seconds, after which the command and its process group are killed.
    timeout: Option<Duration>,
    #[arg(default = true)]
    reset_system_locale: bool,
    /// Do not let the command's exit status fail the job.
    ignore_retcode: bool,
    hide_output: bool,
    /// With `quiet`, the output is not streamed.
    output_loglevel: Option<Value>,
    /// The same.
    quiet: Option<Value>,
    /// Do not wait for the command.
    pub bg: bool,
    prepend_path: Option<String>,
    /// Exit statuses that count as 0.
    success_retcodes: Words,
    /// Texts that make the command a success if its stdout holds one.
    success_stdout: Words,
    success_stderr: Words,
    stdin_raw_newlines: bool,
    /// `utf-8` or `latin-1`.
    output_encoding: Option<String>,
    /// Data to merge over the pillar that `template` sees.
    pillar: Option<Dict>,
    pillarenv: Option<String>,
}

/// How a command ended, by the user's measure of success.
pub struct Finished {
    pub pid: u32,
    /// `None` for a command that still runs in the background.
    pub retcode: Option<i32>,
    /// The job's exit code.
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.retcode.is_none_or(|retcode| retcode == 0)
    }

    pub fn to_dict(&self) -> Dict {
        dict! {
            "pid" => self.pid,
            "retcode" => self.retcode,
            "stdout" => &self.stdout,
            "stderr" => &self.stderr,
        }
    }

    pub fn into_return(self) -> Return {
        Return::new(self.to_dict(), self.exit_code)
    }
}

impl Options {
    pub fn run(&self, host: &Changer, line: &Line, merge_stderr: bool) -> Result<Finished> {
        self.run_for(host, Some(host), line, merge_stderr)
    }

    /// The host as the command's template sees it.
    pub fn scope(&self, host: &Host) -> Host {
        let host = host.clone().with_saltenv(self.saltenv.as_deref());
        if self.pillar.is_none() && self.pillarenv.is_none() {
            return host;
        }
        host.with_pillar(PillarQuery {
            saltenv: None,
            pillarenv: self.pillarenv.clone(),
            overrides: self.pillar.clone(),
        })
    }

    /// With no changer, the user vouches that the command only asks, as that of `onlyif` does.
    pub fn run_for(
        &self,
        host: &Host,
        changer: Option<&Changer>,
        line: &Line,
        merge_stderr: bool,
    ) -> Result<Finished> {
        if let (Some(engine), Line::Text(text)) = (&self.template, line) {
            let (options, line) = self.rendered(host, engine, text)?;
            return options.run_for(host, changer, &line, merge_stderr);
        }
        let decode = self.decoder()?;
        let good_codes = self.success_retcodes.iter().map(|code| code.parse());
        let good_codes: Vec<i32> = (good_codes.collect::<Result<_, _>>())
            .map_err(|_| Error::invalid("success_retcodes must be a list of integers"))?;
        let command = changer
            .into_iter()
            .fold(self.command(host, line)?, Command::changing);
        let is_latin1 = decode(b"\xe9") == "é";
        let mut command = (self.configure(command).merge_stderr(merge_stderr))
            .streamed(self.streaming(host), is_latin1);
        if host.takes_stdin() && host.link().call().is_stdin_open {
            command = command.stdin_flowing(input::flowing_stdin(host));
        } else if host.takes_stdin() {
            command = command.stdin_from(received_stdin(host)?);
        }
        let mut finished = Finished {
            pid: 0,
            retcode: None,
            exit_code: 0,
            stdout: String::new(),
            stderr: String::new(),
            timed_out: false,
        };
        if self.bg {
            finished.pid = command.spawn()?;
            return Ok(finished);
        }

        let output = command.run_bytes()?;
        if output.truncated && host.needs_whole_output() {
            bail!("The command printed more than 16 MiB, which is too much to pass on");
        } else if output.truncated {
            host.warn("A command printed more than 16 MiB, and the rest was dropped");
        }
        finished.pid = output.pid;
        finished.timed_out = output.timed_out;
        (finished.stdout, finished.stderr) = (decode(&output.stdout), output.stderr);
        let said = |texts: &Words, stream: &str| texts.iter().any(|text| stream.contains(text));
        let retcode = if output.timed_out {
            finished.stdout = self.timeout_message(line);
            1
        } else if good_codes.contains(&output.code)
            || said(&self.success_stdout, &finished.stdout)
            || said(&self.success_stderr, &finished.stderr)
        {
            0
        } else {
            output.code
        };
        finished.retcode = Some(retcode);
        finished.exit_code = if self.ignore_retcode { 0 } else { retcode };
        for stream in [&mut finished.stdout, &mut finished.stderr] {
            if self.hide_output {
                stream.clear();
            } else if self.rstrip {
                stream.truncate(stream.trim_end().len());
            }
        }
        Ok(finished)
    }

    fn streaming(&self, host: &Host) -> Streaming {
        let is_quiet = |level: &Value| level.to_string().eq_ignore_ascii_case("quiet");
        let is_hidden = self.hide_output
            || self.output_loglevel.as_ref().is_some_and(is_quiet)
            || self.quiet.as_ref().is_some_and(Value::is_truthy);
        match is_hidden {
            true => Streaming::Off,
            false => host.streaming(),
        }
    }

    /// The arguments that say where and as whom a command runs.
    pub(super) fn setting(&self, host: &Host) -> Dict {
        let is_hidden = host
            .state_argument("no_log")
            .is_some_and(|it| it.is_truthy());
        let setting = dict! {
            "cwd" => self.cwd.as_ref(),
            "runas" => self.runas.as_deref().or(host.runas()),
            "group" => self.group.as_deref(),
            "shell" => self.shell.as_deref(),
            "python_shell" => true,
            "env" => self.env.0.iter().map(|(name, value)| (name, env_text(&value))).collect::<Dict>(),
            "clean_env" => self.clean_env,
            "prepend_path" => self.prepend_path.as_deref(),
            "reset_system_locale" => self.reset_system_locale,
            "umask" => self.umask.map(|umask| format!("{:o}", umask.0)),
            "timeout" => self.timeout.map(|timeout| timeout.as_secs_f64()),
            "hide_output" => self.hide_output || is_hidden,
        };
        setting.iter().filter(|(_, it)| !it.is_none()).collect()
    }

    pub fn rendered(&self, host: &Host, engine: &str, line: &str) -> Result<(Self, Line)> {
        let context = self.scope(host).context()?;
        let render = |text: &str| {
            render_by_engine(&context, engine, &Source::text("cmd", text), &Dict::new())
        };
        let cwd = self
            .cwd
            .as_ref()
            .map(|cwd| render(&cwd.to_string_lossy()))
            .transpose()?;
        let options = Self {
            template: None,
            cwd: cwd.map(PathBuf::from),
            ..self.clone()
        };
        Ok((options, Line::Text(render(line)?)))
    }

    fn command(&self, host: &Host, line: &Line) -> Result<Command> {
        let words = match line {
            Line::Text(text) if self.python_shell.unwrap_or(host.shell_by_default()) => {
                return Ok(host.command(self.shell_path(host)?).args(["-c", text]));
            }
            Line::Text(text) => &split_words(text)?,
            Line::Words(words) => words,
        };
        let (program, args) = words
            .split_first()
            .ok_or_else(|| Error::invalid("The command is empty"))?;
        Ok(host.command(program).args(args))
    }

    pub fn shell_path(&self, host: &Host) -> Result<PathBuf> {
        let shell = self.shell.clone().unwrap_or_else(|| host.default_shell());
        let path = host.which(Path::new(&shell));
        path.ok_or_else(|| Error::new(format!("The shell {shell} is not available")))
    }

    fn configure(&self, mut command: Command) -> Command {
        if let Some(cwd) = self.cwd.as_ref().filter(|cwd| !cwd.as_os_str().is_empty()) {
            command = command.cwd(cwd);
        }
        match &self.stdin {
            Some(input) if self.stdin_raw_newlines => command = command.stdin(input.as_str()),
            Some(input) => command = command.stdin(input.replace("\\n", "\n")),
            None => {}
        }
        for (name, value) in &self.env.0 {
            command = command.env(name.to_string(), env_text(&value));
        }
        command
            .runas(self.runas.as_deref())
            .group(self.group.as_deref())
            .clean_env(self.clean_env)
            .keep_locale(!self.reset_system_locale)
            .prepend_path(self.prepend_path.as_deref())
            .umask(self.umask.map(|umask| umask.0))
            .timeout(self.timeout)
    }

    fn decoder(&self) -> Result<fn(&[u8]) -> String> {
        let name = self.output_encoding.as_deref().unwrap_or("utf8");
        match name.to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" | "ascii" => Ok(|bytes| String::from_utf8_lossy(bytes).into_owned()),
            "latin1" | "iso88591" => Ok(|bytes| bytes.iter().copied().map(char::from).collect()),
            _ => bail!("The output_encoding '{name}' is not supported: use utf-8 or latin-1"),
        }
    }

    fn timeout_message(&self, line: &Line) -> String {
        let shown = match line {
            Line::Text(text) => text.clone(),
            Line::Words(words) => Value::from(words.as_slice()).to_string(),
        };
        let seconds = self.timeout.unwrap_or_default().as_secs_f64();
        format!("{shown} : Timed out after {seconds} seconds")
    }
}

fn received_stdin(host: &Host) -> Result<std::fs::File> {
    let folder = host.link().persistent_dir()?;
    let receive = || -> Result<std::fs::File> {
        let mut file = scratch::unnamed_in(&folder)?;
        input::receive(host, InputKind::Stdin, &mut file)?;
        file.rewind()?;
        Ok(file)
    };
    receive().explain(|| {
        format!(
            "The command was not started, as its input did not reach {}",
            folder.display()
        )
    })
}
