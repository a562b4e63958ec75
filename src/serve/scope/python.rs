//! The files that Python code uses. The controller runs none, and does not believe what a host
//! says came of it, so the addresses that stand in its text count, and those in the pillar.

use rsalt_sls::{CallError, Context, Files};
use rsalt_tree::{Lookup, LookupKind, imports, modules, secrets};
use rsalt_value::{Args, Dict, Value, dict, json};
use rsalt_wire::CallId;

use super::calls::{by_name, in_env};
use super::replay::Replay;
use super::sources::{Usage, addresses};

/// Code with none of these words takes no folder.
const FOLDER_WORDS: [&str; 3] = ["recurse", "get_dir", "cache_dir"];
const LISTING_WORDS: [(&str, LookupKind); 3] = [
    ("list_master_dirs", LookupKind::FolderNames),
    ("list_master", LookupKind::FileNames),
    ("list_states", LookupKind::SlsNames),
];

impl Replay {
    /// Modules call each other, so a host gets them all, as under salt-ssh.
    pub fn grant_site_modules(&self, context: &Context) {
        let site = &self.python.read().modules;
        if site.0.is_empty() {
            return;
        }
        for env in &self.whole.manifest.environments {
            let is_module =
                |path: &&String| modules::name_in_tree(path).is_some_and(modules::is_for_hosts);
            for path in env.files.keys().filter(is_module) {
                self.grant(Lookup::new(LookupKind::File, &env.name, path));
            }
        }
        for module in site.of_kind("grains") {
            self.follow_site_module(context, "grains", &module.stem);
        }
    }

    /// Says whether the site has a module for this function or family.
    pub fn follow_site_module(&self, context: &Context, kind: &str, function: &str) -> bool {
        let site = &self.python.read().modules;
        let family = function.split('.').next().unwrap_or(function);
        let mut is_sites = false;
        for module in site.of_family(kind, family) {
            is_sites = true;
            let (path, package) = (module.path(), format!("_{}/{}", module.kind, module.stem));
            if !self.notes.lock().followed.insert(CallId::new(
                &path,
                &Args::new().arg(context.saltenv.as_str()),
            )) {
                continue;
            }
            for env in &self.whole.manifest.environments {
                for (path, _) in env
                    .files
                    .get_key_value(&path)
                    .into_iter()
                    .chain(env.files_under(&package))
                {
                    let text = self.text(&Lookup::new(LookupKind::File, &env.name, path));
                    self.follow_python(context, &context.saltenv, &text.unwrap_or_default());
                }
            }
        }
        is_sites
    }

    /// A renderer or a template engine of the bridge. An SLS file gives only those includes that
    /// the host claims and its text names.
    pub fn follow_python_template(
        &self,
        context: &Context,
        task: &str,
        request: &Dict,
    ) -> Result<Value, CallError> {
        let part = |name| request.get_str(name).unwrap_or_default();
        let text = part("text");
        self.follow_python(context, &part("saltenv"), &text);
        self.follow_site_module(context, "renderers", &part("name"));
        self.follow_imports(&part("saltenv"), &part("path"), &text);
        let claimed = self.answer(&CallId::bridge(task, request))?;
        if part("sls").is_empty() {
            return Ok(claimed);
        }
        let mut notes = self.notes.lock();
        notes.has_python_states = true;
        if text
            .lines()
            .next()
            .is_some_and(|line| line.starts_with("#!") && line.contains("gpg"))
        {
            let file = Lookup::new(LookupKind::File, &part("saltenv"), &part("path"));
            let written = self.text(&file).unwrap_or_default();
            notes
                .grant
                .pgp_messages
                .extend(secrets::pgp_messages(&written).map(secrets::pgp_fingerprint));
        }
        let data = claimed.as_str().map_or_else(
            || claimed.clone(),
            |text| rsalt_yaml::load(text).unwrap_or_default(),
        );
        let words = Vec::from_iter(
            text.split(|letter: char| !letter.is_alphanumeric() && !"._-*/".contains(letter)),
        );
        let is_written = |include: &Value| {
            let names = include
                .as_dict()
                .map_or_else(|| vec![include.clone()], Dict::values);
            names
                .iter()
                .all(|name| name.as_str().is_some_and(|name| words.contains(&name)))
        };
        let includes = data
            .get("include")
            .and_then(|all| all.to_vec())
            .unwrap_or_default();
        let known = Value::from(
            dict! {"include" => Vec::from_iter(includes.into_iter().filter(is_written))},
        );
        match claimed {
            Value::Str(_) => json::dump(&known)
                .map(Value::from)
                .map_err(CallError::failed),
            _ => Ok(known),
        }
    }

    fn follow_python(&self, context: &Context, env: &str, code: &str) {
        let takes_folders = FOLDER_WORDS.iter().any(|word| code.contains(word));
        let pillar = code.contains("pillar").then(|| context.pillar.clone());
        let mut in_pillar = addresses(&pillar.into());
        in_pillar.retain(|address| self.may_climb(address));
        for address in literal_addresses(code).chain(in_pillar.iter().map(String::as_str)) {
            let Some(file) = Lookup::of_address(address, env) else {
                continue;
            };
            // One that ends in a slash may be the start of a computed name.
            if takes_folders && (!address.ends_with('/') || is_whole_source(code, address)) {
                self.grant(file.with_kind(LookupKind::Folder));
            }
            let text = self.text(&file).unwrap_or_default();
            let is_new = |role: &str| {
                let visit = CallId::new(&format!("{role} {file}"), &Args::new());
                self.notes.lock().followed.insert(visit)
            };
            if (code.contains("template") || code.contains("render")) && is_new("template") {
                self.follow_imports(&file.env, &file.path, &text);
                self.notes.lock().python_templates.push(file.clone());
            }
            // One file of pyobjects imports the next.
            if file.path.ends_with(".sls") && text.starts_with("#!py") && is_new("code") {
                self.follow_python(context, &file.env, &text);
            }
            self.grant(file);
        }
        let mut listed = code.to_owned();
        for (word, kind) in LISTING_WORDS {
            if listed.contains(word) {
                self.grant(Lookup::new(
                    kind,
                    env,
                    if kind == LookupKind::SlsNames {
                        "*"
                    } else {
                        ""
                    },
                ));
                listed = listed.replace(word, "");
            }
        }
        for module in &self.python.read().modules.0 {
            if module.is_used_by(code) {
                self.follow_site_module(context, &module.kind, &module.stem);
            }
        }
    }

    /// Finds the imports whose names are computed, as those of `map.jinja` are. They come last, so
    /// that their calls do not take the answers of the SLS files.
    pub fn follow_python_templates(&self, context: &Context, function: &str, args: &Args) {
        if self.notes.lock().python_templates.is_empty() {
            return;
        }
        let named = by_name(function, args);
        let Some(context) = self.state_context(context, function, args, &named) else {
            return;
        };
        self.notes.lock().is_running = true;
        let next = || self.notes.lock().python_templates.pop();
        while let Some(file) = next() {
            let context = in_env(&context, Some(file.env.clone()));
            self.follow_file(&context, &file, &Usage::for_python(), Dict::new());
        }
    }

    /// What a template names to import, for one whose variables only Python knows.
    fn follow_imports(&self, env: &str, path: &str, template: &str) {
        for path in imports::guess(path, template) {
            let file = Lookup::new(LookupKind::File, env, &path);
            if self
                .notes
                .lock()
                .followed
                .insert(CallId::new(&file.to_string(), &Args::new()))
            {
                self.follow_imports(env, &path, &self.text(&file).unwrap_or_default());
                self.grant(file);
            }
        }
    }
}

/// Whether the code gives this address as a `source`, with nothing added to it.
fn is_whole_source(code: &str, address: &str) -> bool {
    code.match_indices(address).any(|(start, _)| {
        let before = code[..start].trim_end_matches(['"', '\'', ' ', ':', '=']);
        let after = code[start + address.len()..].trim_start_matches(['"', '\'', ' ']);
        before.ends_with("source") && after.starts_with([',', ')', '}', '\n'])
    })
}

pub fn literal_addresses(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("salt://").flat_map(|(start, _)| {
        let ends = |letter: char| letter.is_whitespace() || "\"'`,()[]{}<>".contains(letter);
        let word = text[start..].split(ends).next();
        // In quotes, a name may have blanks.
        let quote = text[..start].chars().next_back();
        let quote = quote.filter(|letter| "\"'".contains(*letter));
        let quoted = quote.and_then(|quote| text[start..].split([quote, '\n']).next());
        word.into_iter().chain(quoted.filter(|_| quoted != word))
    })
}
