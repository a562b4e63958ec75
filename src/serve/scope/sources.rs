//! The files that compiled states use: their `salt://` sources, and what those import.

use rsalt_sls::slots::{self, Slot};
use rsalt_sls::{Chunk, Context, Files, Source, render_by_engine, render_template};
use rsalt_tree::{ANY_ENV, Address, Lookup, LookupKind};
use rsalt_value::{Args, Dict, Value, dict};

use super::calls::{in_env, text};
use super::python::literal_addresses;
use super::replay::Replay;
use crate::model::signatures;

/// Their sources are templates unless they are told otherwise.
const JINJA_BY_DEFAULT: [&str; 4] = [
    "cp.get_template",
    "file.append",
    "file.blockreplace",
    "file.prepend",
];
/// The only native functions whose source may be a folder.
const FOLDER_TAKERS: [&str; 3] = ["cp.cache_dir", "cp.get_dir", "file.recurse"];
/// A template with none of these words cannot reach another file, and is not rendered here.
const REACHING_WORDS: [&str; 4] = ["import", "include", "extends", "salt"];

/// How deep in an argument an address is looked for.
const MAX_DEPTH: usize = 20;

/// What a function does with its sources.
pub struct Usage {
    pub engine: Option<String>,
    takes_folders: bool,
    /// Whether they are pip's, which name further files.
    are_requirements: bool,
    variables: Dict,
}

impl Usage {
    pub fn of(function: &str, arguments: &Dict, is_native: bool) -> Self {
        let default = JINJA_BY_DEFAULT.contains(&function).then(|| "jinja".into());
        let engine = arguments
            .get("template")
            .or(default)
            .filter(Value::is_truthy);
        Self {
            engine: engine.map(|engine| engine.to_string()),
            takes_folders: !is_native || FOLDER_TAKERS.contains(&function),
            are_requirements: function.starts_with("pip.") || function.starts_with("virtualenv"),
            variables: arguments.shallow_copy(),
        }
    }

    /// For a file that Python may render, with variables that only it knows.
    pub fn for_python() -> Self {
        Self::of("cp.get_template", &Dict::new(), true)
    }

    fn variables(&self, own: Dict) -> Dict {
        let variables =
            Dict::from_iter(["user", "group", "mode", "attrs"].map(|name| (name, Value::None)));
        variables.update(&self.variables);
        // A state has made four digits of it by then.
        let mode = text(&variables, "mode").filter(|mode| mode.parse::<u16>().is_ok());
        variables.extend(mode.map(|mode| ("mode", format!("{mode:0>4}"))));
        variables.update(&own);
        for layer in ["defaults", "context"] {
            variables.update(&self.variables.get_dict(layer).unwrap_or_default());
        }
        variables.deep_copy()
    }
}

impl Replay {
    pub fn follow_chunks(&self, context: &Context, chunks: &[Chunk]) {
        let accumulated = accumulators(chunks);
        for chunk in chunks {
            let env = text(&chunk.low, "saltenv").unwrap_or_else(|| chunk.env.clone());
            self.follow_chunk(&in_env(context, Some(env)), chunk, &accumulated);
        }
    }

    fn follow_chunk(&self, context: &Context, chunk: &Chunk, accumulated: &Dict) {
        let chunk = &self.with_slots_filled(context, chunk);
        let (function, arguments) = (chunk.function(), chunk.low.shallow_copy());
        let is_sites = self.follow_site_module(context, "states", &function);
        let is_native = !is_sites && signatures::states().contains_key(function.as_str());
        arguments.remove("__id__");
        let context = &self.with_command_pillar(context, &function, &arguments);
        let mut usage = Usage::of(&function, &arguments, is_native);
        // A site's state often hands its source to `file.managed`, as a template.
        if is_sites && usage.engine.is_none() && arguments.get("template").is_none() {
            usage.engine = Some("jinja".to_owned());
        }
        usage.variables.extend(
            accumulated
                .get(&chunk.name.to_string())
                .map(|all| ("accumulator", all)),
        );

        let takes_first = matches!(
            function.as_str(),
            "file.managed" | "file.recurse" | "archive.extracted"
        );
        if takes_first
            && !arguments
                .get("merge")
                .is_some_and(|merge| merge.is_truthy())
        {
            let mut is_found = false;
            for address in addresses(&arguments.remove("source").unwrap_or_default()) {
                if !is_found {
                    is_found = self.follow_source(context, &address, &usage);
                } else {
                    self.pass_over(context, &address);
                }
            }
        }
        for address in addresses(&arguments.clone().into()) {
            self.follow_source(context, &address, &usage);
        }
        if usage.engine.as_deref() == Some("jinja") {
            self.apart(context, |context| {
                self.follow_contents(context, &arguments, &usage)
            });
        }
        if chunk.state == "cmd" {
            self.follow_command(context, arguments.get("name"), &usage);
        }
        for (function, args) in calls_of(chunk) {
            self.apart(context, |context| {
                self.follow_call(context, &function, &args)
            });
        }
    }

    /// A slot that the host has yet to compute stays as it is written.
    fn with_slots_filled(&self, context: &Context, chunk: &Chunk) -> Chunk {
        let mut filled = chunk.clone();
        filled.low = chunk.low.shallow_copy();
        for (key, value) in chunk.low.iter() {
            let evaluate = |written: &Value| {
                let mut value = None;
                if let Some(slot) = Slot::of(written) {
                    self.apart(context, |context| {
                        let call = || context.call(slot.function, slot.args.clone()).ok();
                        value = self.unless_stopped(call).flatten().map(|it| slot.value(it));
                    });
                }
                value.ok_or(())
            };
            match slots::fill(&value, &evaluate) {
                Ok(value) => drop(filled.low.insert(key, value)),
                // A template would take the slot's text for its value.
                Err(()) if matches!(key.as_str(), Some("context" | "defaults")) => {
                    let known = value.as_dict().cloned().unwrap_or_default();
                    let known = known.iter().filter(|(_, value)| !slots::is_slot(value));
                    filled.low.insert(key, Dict::from_iter(known));
                }
                Err(()) => {}
            }
        }
        filled
    }

    /// With `template`, a command line is one too.
    pub fn follow_command(&self, context: &Context, line: Option<Value>, usage: &Usage) {
        let line = line.unwrap_or_default().to_string();
        if usage.engine.as_deref() == Some("jinja") && may_reach_files(&line) {
            self.apart(context, |context| {
                self.render_text(context, &line, &Dict::new());
            });
        }
    }

    fn follow_contents(&self, context: &Context, arguments: &Dict, usage: &Usage) {
        let lines = |value: Value| value.to_vec().unwrap_or_else(|| vec![value]);
        let keys = arguments.get("contents_pillar").into_iter().flat_map(lines);
        let from_pillar =
            keys.filter_map(|key| context.call("pillar.get", Args::new().arg(key)).ok());
        let parts = arguments
            .get("contents")
            .into_iter()
            .chain(from_pillar)
            .flat_map(lines);
        let contents = Vec::from_iter(parts.map(|part| part.to_string())).join("\n");
        if may_reach_files(&contents) {
            self.render_text(context, &contents, &usage.variables(Dict::new()));
        }
    }

    pub fn render_text(&self, context: &Context, text: &str, variables: &Dict) -> Option<String> {
        render_template(context, &Source::text("contents", text), variables).ok()
    }

    /// Spares the host asking about an address before the run.
    fn pass_over(&self, context: &Context, address: &str) {
        let files = readings(address).map(|address| Lookup::of_address(address, &context.saltenv));
        for file in files.into_iter().flatten() {
            self.grant(file.with_kind(LookupKind::PassedOver));
        }
    }

    /// Grants an address, and says whether it exists.
    pub fn follow_source(&self, context: &Context, address: &str, usage: &Usage) -> bool {
        if address.contains(' ') {
            self.pass_over(context, address);
        }
        for address in readings(address) {
            let file = Lookup::of_address(address, &context.saltenv);
            let Some(file) = file.filter(|_| self.may_climb(address)) else {
                continue;
            };
            self.grant(file.clone());
            if usage.takes_folders {
                self.grant(file.with_kind(LookupKind::Folder));
            }
            let Some(env) = self.whole.manifest.environment(&file.env) else {
                continue;
            };
            if env.files.contains_key(&file.path) {
                self.follow_file(context, &file, usage, dict! {"source" => address});
                return true;
            }
            if usage.takes_folders && (file.path.is_empty() || env.dirs.contains(&file.path)) {
                let root = text(&usage.variables, "name").unwrap_or_default();
                for (path, _) in env.files_under(&file.path) {
                    let relative = path[file.path.len()..].trim_start_matches('/');
                    let own = dict! {
                        "name" => format!("{}/{relative}", root.trim_end_matches('/')),
                        "source" => format!("salt://{path}?saltenv={}", file.env),
                    };
                    self.follow_file(
                        context,
                        &Lookup::new(LookupKind::File, &file.env, path),
                        usage,
                        own,
                    );
                }
                return true;
            }
        }
        false
    }

    pub fn follow_file(&self, context: &Context, file: &Lookup, usage: &Usage, own: Dict) {
        if usage.are_requirements {
            self.follow_requirements(file);
        }
        let Some(engine) = &usage.engine else { return };
        if engine == "jinja" && !self.text(file).is_some_and(|text| may_reach_files(&text)) {
            return;
        }
        if let Ok(source) = Source::salt(context, &file.env, &file.path) {
            // What counts is what it looks up. The host reports its faults.
            self.apart(context, |context| {
                let _ = render_by_engine(context, engine, &source, &usage.variables(own));
            });
        }
    }

    fn follow_requirements(&self, file: &Lookup) {
        let folder = file.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        for line in self.text(file).unwrap_or_default().lines() {
            let words = Vec::from_iter(line.split_whitespace());
            if let ["-r" | "--requirement" | "-c" | "--constraint", name, ..] = words[..]
                && let Some(other) =
                    Lookup::of_address(&format!("salt://{folder}/{name}"), &file.env)
            {
                let is_new = self.notes.lock().grant.lookups.insert(other.clone());
                if is_new {
                    self.follow_requirements(&other);
                }
            }
        }
    }

    /// Addresses parted by commas. One that names no environment holds in all.
    pub fn grant_extras(&self, addresses: &str) {
        for address in addresses
            .split(',')
            .map(str::trim)
            .filter(|address| !address.is_empty())
        {
            let address = Address::lenient(address);
            let envs = self
                .whole
                .manifest
                .environments
                .iter()
                .map(|env| env.name.as_str());
            for env in envs
                .filter(|env| *env != ANY_ENV)
                .chain([self.job_env.as_str()])
            {
                if let Some(file) = address.file(env) {
                    self.grant(file.with_kind(LookupKind::Folder));
                    self.grant(file.with_kind(LookupKind::Exists));
                    self.grant(file);
                }
            }
        }
    }
}

/// The name of a script may go on with its arguments.
fn readings(address: &str) -> [&str; 2] {
    [address, address.split(' ').next().unwrap_or(address)]
}

fn may_reach_files(template: &str) -> bool {
    REACHING_WORDS.iter().any(|word| template.contains(word))
}

/// Every `salt://` address in a value, in order.
pub fn addresses(value: &Value) -> Vec<String> {
    fn collect(value: &Value, depth: usize, found: &mut Vec<String>) {
        let inner = match (value.as_str(), value.as_dict()) {
            (Some(text), _) if text.starts_with(slots::PREFIX) => {
                return found.extend(literal_addresses(text).map(str::to_owned));
            }
            (Some(text), _) => {
                return found.extend(parted(text).map(str::to_owned));
            }
            // A source may be the key of its hash.
            (_, Some(dict)) => dict.iter().flat_map(|(key, value)| [key, value]).collect(),
            _ => value.to_vec().unwrap_or_default(),
        };
        for value in inner.iter().filter(|_| depth < MAX_DEPTH) {
            collect(value, depth + 1, found);
        }
    }
    let mut found = Vec::new();
    collect(value, 0, &mut found);
    found
}

/// The address that a text is, or those that it lists with commas.
fn parted(text: &str) -> impl Iterator<Item = &str> {
    let is_address = |text: &&str| Lookup::of_address(text, "").is_some();
    let parts = Vec::from_iter(text.split(',').map(str::trim));
    let is_list = parts.iter().skip(1).any(is_address);
    let all = if is_list { parts } else { vec![text] };
    all.into_iter().filter(is_address)
}

/// For each managed file, the texts of `file.accumulated` by their name.
fn accumulators(chunks: &[Chunk]) -> Dict {
    let files = Dict::new();
    for chunk in chunks
        .iter()
        .filter(|chunk| chunk.function() == "file.accumulated")
    {
        let (file, name) = (
            text(&chunk.low, "filename").unwrap_or_default(),
            chunk.name.to_string(),
        );
        let of_file = files.get_dict(&file).unwrap_or_default();
        let mut texts = of_file
            .get(&name)
            .and_then(|texts| texts.to_vec())
            .unwrap_or_default();
        let added = chunk.low.get("text").unwrap_or_default();
        texts.extend(added.to_vec().unwrap_or_else(|| vec![added]));
        of_file.insert(name, texts);
        files.insert(file, of_file);
    }
    files
}

/// The functions that a state calls: those of `module.run`, and of its conditions.
fn calls_of(chunk: &Chunk) -> Vec<(String, Args)> {
    let items = |value: Value| value.to_vec().unwrap_or_else(|| vec![value]);
    let by_keys = |named: &Dict| {
        let pairs = named
            .iter()
            .chain(named.get_dict("kwargs").unwrap_or_default());
        let pairs = pairs.filter(|(key, _)| {
            !matches!(
                key.as_str(),
                Some("name" | "fun" | "args" | "kwargs" | "get_return")
            )
        });
        Args {
            positional: named.get("args").map(items).unwrap_or_default(),
            named: pairs
                .map(|(key, value)| (key.to_string().trim_start_matches("m_").to_owned(), value))
                .collect(),
        }
    };
    let conditions = ["onlyif", "unless"]
        .into_iter()
        .filter_map(|name| chunk.low.get(name));
    let conditions = conditions
        .flat_map(items)
        .filter_map(|condition| condition.as_dict().cloned());
    let mut calls =
        Vec::from_iter(conditions.filter_map(|call| Some((call.get_str("fun")?, by_keys(&call)))));
    if chunk.state != "module" {
        return calls;
    }
    let arguments = chunk.arguments();
    if !arguments
        .keys()
        .iter()
        .any(|key| key.to_string().contains('.'))
    {
        calls.push((chunk.name.to_string(), by_keys(&arguments)));
    }
    for (key, given) in arguments {
        let (key, mut args) = (key.to_string(), Args::new());
        for item in items(given).into_iter().filter(|item| !item.is_none()) {
            match item {
                Value::Dict(pairs) => args
                    .named
                    .extend(pairs.iter().map(|(key, value)| (key.to_string(), value))),
                value => args.positional.push(value),
            }
        }
        // A key may go on after the function's name, as in `cmd.run:second`.
        calls.extend(
            key.split(':')
                .next()
                .filter(|name| name.contains('.'))
                .map(|name| (name.to_owned(), args)),
        );
    }
    calls
}
