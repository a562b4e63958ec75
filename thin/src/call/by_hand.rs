//! `salt-call --local FUNCTION ARGUMENTS…`, typed on the host.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lexopt::prelude::*;
use rsalt_output::{Format, Style};
use rsalt_tree::modules;

use super::execute;
use super::local::Local;
use crate::host::link::Call;
use crate::host::{Link, leftovers, state_dir};
use crate::prelude::{Dict, Error, Explain, Result, Value, bail, dict, list};

const USAGE: &str = "\
Usage: salt-call --local [OPTIONS] FUNCTION [ARGUMENTS]...

Runs one function on this host, with no controller.

Options:
      --out FORMAT        nested, highstate, json, yaml, txt, ...
      --out-indent N      How far to indent; -1 puts JSON on one line
      --no-color          Do not colour the output
  -c, --config-dir DIR    Where the file `minion` is [default: /etc/salt]
      --file-root DIR     The state tree [default: /srv/salt]
      --pillar-root DIR   The pillar tree [default: /srv/pillar]
      --id ID             The minion id [default: the host name]
      --metadata          Print the job's id, function and exit code beside its result
      --retcode-passthrough  Exit with the function's own code, not just 0 or 1
  -V, --version           Print the version
";

#[derive(Default)]
struct Options {
    config_dir: Option<PathBuf>,
    format: Option<Format>,
    no_color: bool,
    pass_retcode: bool,
    with_metadata: bool,
    /// Settings that flags lay over the minion file.
    overrides: Dict,
    words: Vec<String>,
}

/// Returns the exit code.
pub fn run(words: &[String]) -> Result<u8> {
    let Some(options) = parse(words)? else {
        return Ok(0);
    };
    let Some((function, arguments)) = options.words.split_first() else {
        bail!("name a function to run\n\n{USAGE}");
    };
    let opts = settings(
        options
            .config_dir
            .as_deref()
            .unwrap_or(Path::new("/etc/salt")),
    )?;
    opts.update(&options.overrides);
    let node = || {
        rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned()
    };
    let call = Call::local(
        opts.get_str("id").unwrap_or_else(node),
        opts.clone(),
        opts.get_dict("grains").unwrap_or_default(),
        state_dir::locate(opts.get_str("state_dir").as_deref()),
    );
    let link = Local::new(call, function);
    let roots = Vec::from_iter(link.roots("file_roots")?.into_iter().flat_map(|env| env.1));
    let link = link.with_modules(modules::files(&modules::folders(&roots, "_")));
    rsalt_arguments::words::check_test(arguments).map_err(io::Error::other)?;
    let mut args = rsalt_arguments::words::parse(arguments);
    rsalt_arguments::words::keep_versions(function, arguments, &mut args);
    leftovers::sweep(&link.call().state_dir);
    leftovers::begin(&link.call().state_dir, &link.call().jid, None);
    let metadata = dict! {
        "jid" => link.call().jid.as_str(),
        "id" => &link.call().id,
        "fun" => function,
        "fun_args" => arguments.to_vec(),
    };
    let mut reply = execute(Arc::new(link), function, args);
    if options.with_metadata {
        metadata.insert("return", reply.value);
        metadata.insert("retcode", reply.retcode);
        (reply.value, reply.outputter) = (metadata.into(), None);
    }

    for detail in reply.details.iter().filter(|it| it.contains('\n')) {
        eprintln!("error: {}", rsalt_output::harmless(detail));
    }
    let suited = reply.outputter.and_then(|name| name.parse().ok());
    let format = options.format.or(suited).unwrap_or(Format::Nested);
    let style = match Style::new(opts) {
        plain if options.no_color || !io::stdout().is_terminal() => plain,
        plain => plain.colored(&Dict::new()),
    };
    print(&(rsalt_output::render(format, &dict! {"local" => reply.value}.into(), &style) + "\n"))?;
    Ok(match reply.retcode {
        code if options.pass_retcode => u8::try_from(code).unwrap_or(1),
        code => u8::from(code != 0),
    })
}

/// `None` if the words asked only for help or the version.
fn parse(words: &[String]) -> Result<Option<Options>> {
    let mut options = Options::default();
    let mut parser = lexopt::Parser::from_args(words);
    let root = |folder: String| dict! {"base" => list![folder]};
    while let Some(word) = parser.next()? {
        let (setting, value): (_, Value) = match word {
            Long("file-root") => ("file_roots", root(parser.value()?.string()?).into()),
            Long("pillar-root") => ("pillar_roots", root(parser.value()?.string()?).into()),
            Long("id") => ("id", parser.value()?.string()?.into()),
            Long("out-indent" | "output-indent") => {
                ("output_indent", parser.value()?.parse::<i64>()?.into())
            }
            Long("state-output") => ("state_output", parser.value()?.string()?.into()),
            other => {
                match other {
                    // There is no other mode.
                    Long("local") => {}
                    // Nothing is logged.
                    Short('l') | Long("log-level") => drop(parser.value()?),
                    Long("metadata") => options.with_metadata = true,
                    Long("out" | "output") => options.format = Some(parser.value()?.parse()?),
                    Long("no-color" | "no-colour") => options.no_color = true,
                    Long("retcode-passthrough") => options.pass_retcode = true,
                    Short('c') | Long("config-dir") => {
                        options.config_dir = Some(parser.value()?.into())
                    }
                    Short('h') | Long("help") => return print(USAGE).map(|()| None),
                    Short('V') | Long("version") => {
                        return print(concat!(
                            "salt-call (rsalt-ssh) ",
                            env!("CARGO_PKG_VERSION"),
                            "\n"
                        ))
                        .map(|()| None);
                    }
                    Value(word) => options.words.push(word.string()?),
                    unknown => bail!("{}; see --help", unknown.unexpected()),
                }
                continue;
            }
        };
        options.overrides.insert(setting, value);
    }
    Ok(Some(options))
}

/// The defaults, then `minion`, then `minion.d/*.conf`.
fn settings(config_dir: &Path) -> Result<Dict> {
    let opts = dict! {
        "__cli" => "salt-call",
        "file_roots" => dict! {"base" => list!["/srv/salt"]},
        "pillar_roots" => dict! {"base" => list!["/srv/pillar"]},
    };
    let drop_ins = fs::read_dir(config_dir.join("minion.d"))
        .into_iter()
        .flatten()
        .flatten();
    let mut files = Vec::from_iter(
        drop_ins
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|ending| ending == "conf")),
    );
    files.sort();
    for file in [config_dir.join("minion")]
        .into_iter()
        .chain(files)
        .filter(|file| file.exists())
    {
        let load = || match rsalt_yaml::load(&rsalt_yaml::decode(&fs::read(&file)?)?)? {
            Value::None => Ok(Dict::new()),
            Value::Dict(settings) => Ok(settings),
            _ => Err(Error::new("it must be a mapping of settings")),
        };
        opts.update(&load().explain(|| file.display().to_string())?);
    }
    Ok(opts)
}

fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
