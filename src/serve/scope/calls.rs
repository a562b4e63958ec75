//! The files that a call uses, be it the job's own, a template's or a state's.

use rsalt_diagnostic::Diagnostics;
use rsalt_sls::top::{self, Matches};
use rsalt_sls::{Chunk, Context, Functions, High, Source, compile, functions, pure};
use rsalt_tree::Address;
use rsalt_value::{Args, Dict, Value, dict};
use rsalt_wire::{CallId, PillarQuery};

use super::replay::Replay;
use super::sources::{Usage, addresses};
use crate::model::signatures;

/// As on a host.
const MAX_NESTING: usize = 16;

/// They take an address, and never read its file.
const NAMING_ONLY: [&str; 3] = ["cp.cache_dest", "cp.convert_cache_path", "cp.is_cached"];

/// The pillar that a state function asks for, if not its caller's.
pub fn pillar_query(function: &str, args: &Args) -> Option<PillarQuery> {
    let named = by_name(function, args);
    let query = PillarQuery {
        saltenv: text(&named, "saltenv"),
        pillarenv: text(&named, "pillarenv"),
        overrides: named.get_dict("pillar"),
    };
    let is_given =
        query.saltenv.is_some() || query.pillarenv.is_some() || query.overrides.is_some();
    (function.starts_with("state.") && is_given).then_some(query)
}

impl Replay {
    pub fn follow_job(&self, context: &Context, function: &str, args: &Args) {
        if function == "mine.answer" {
            let name = args
                .positional
                .first()
                .map(Value::to_string)
                .unwrap_or_default();
            for settings in [&context.opts, &context.pillar] {
                let offered = settings
                    .get("mine_functions")
                    .and_then(|all| all.get(&name));
                self.follow_arguments(context, &name, &dict! {"offered" => offered});
            }
        }
        // A state run starts by asking for its pillar.
        let query = pillar_query(function, args).unwrap_or_default();
        if !function.starts_with("state.") || self.sent_pillar(&query).is_some() {
            self.follow_call(context, function, args);
        }
    }

    pub fn follow_call(&self, context: &Context, function: &str, args: &Args) {
        if let Some(pure) = pure::find(function).filter(|_| !self.replaces(function)) {
            // What counts is what it looks up.
            let _ = pure.call(context, args.clone());
            return;
        }
        self.follow_site_module(context, "modules", function);
        if function.starts_with("saltcheck.") {
            self.follow_saltcheck(context, function, &by_name(function, args));
        }
        if !function.starts_with("state.") {
            return self.follow_arguments(context, function, &by_name(function, args));
        }
        let mut notes = self.notes.lock();
        let call = CallId::new(&format!("{function} in {}", context.saltenv), args);
        if notes.depth > MAX_NESTING || !notes.followed.insert(call) {
            return;
        }
        notes.depth += 1;
        let was_running = notes.is_running;
        drop(notes);
        self.follow_states(context, function, args);
        let mut notes = self.notes.lock();
        (notes.depth, notes.is_running) = (notes.depth - 1, was_running);
    }

    fn follow_arguments(&self, context: &Context, function: &str, named: &Dict) {
        if NAMING_ONLY.contains(&function) {
            return;
        }
        let context = &in_env(context, text(named, "saltenv"));
        let context = &self.with_command_pillar(context, function, named);
        if function == "cp.list_master_symlinks" {
            let prefix = text(named, "prefix").unwrap_or_default();
            let kind = rsalt_tree::LookupKind::Links;
            self.grant(rsalt_tree::Lookup::new(
                kind,
                &context.saltenv,
                prefix.trim_matches('/'),
            ));
        }
        let mut usage = Usage::of(
            function,
            named,
            signatures::functions().contains_key(function),
        );
        let mut found = addresses(&named.clone().into());
        // To these, `template` means the address and not the content.
        if matches!(function, "cp.get_file" | "cp.get_dir") && usage.engine.take().is_some() {
            let path = text(named, "path").unwrap_or_default();
            found = Vec::from_iter(self.render_text(context, &path, &Dict::new()));
        }
        for address in found {
            self.follow_source(context, &address, &usage);
        }
        if function.starts_with("cmd.") {
            self.follow_command(context, named.get("cmd"), &usage);
        }
    }

    /// A command's template may have a pillar of its own, which this takes out of `named`.
    pub fn with_command_pillar(&self, context: &Context, function: &str, named: &Dict) -> Context {
        let mut context = context.clone();
        if function.starts_with("cmd.") {
            let query = PillarQuery {
                saltenv: None,
                pillarenv: text(named, "pillarenv"),
                overrides: named.remove("pillar").and_then(|it| it.as_dict().cloned()),
            };
            if query.pillarenv.is_some() || query.overrides.is_some() {
                context.pillar = self.sent_pillar(&query).unwrap_or(context.pillar);
            }
        }
        context
    }

    fn follow_states(&self, outer: &Context, function: &str, args: &Args) {
        let named = by_name(function, args);
        let Some(context) = self.state_context(outer, function, args, &named) else {
            return;
        };
        let Some((chunks, faults)) =
            self.unless_stopped(|| compile_states(&context, function, &named))
        else {
            return;
        };
        let mut notes = self.notes.lock();
        // No state runs if any fails to compile. But beside Python's, ours may fail here alone.
        if !faults.is_empty() && !notes.has_python_states {
            if notes.depth == 1 {
                notes.faults = faults.details();
            }
            return;
        }
        let only_shows = function.starts_with("state.show_") || function.ends_with("_exists");
        if !only_shows {
            notes.is_running = true;
            drop(notes);
            self.change_grains(&context);
            self.follow_chunks(&context, &chunks);
        }
    }

    /// `None` until the host has asked for the run's pillar.
    pub fn state_context(
        &self,
        outer: &Context,
        function: &str,
        args: &Args,
        named: &Dict,
    ) -> Option<Context> {
        let mut context = in_env(outer, text(named, "saltenv"));
        if let Some(query) = pillar_query(function, args) {
            context.pillar = self.sent_pillar(&query)?;
        }
        let opts = outer.opts.shallow_copy();
        opts.extend(
            ["saltenv", "pillarenv"]
                .into_iter()
                .filter_map(|name| Some((name, text(named, name)?))),
        );
        let test = ["test", "Test", "TEST"]
            .into_iter()
            .find_map(|name| named.get(name));
        let test = test
            .filter(|test| !test.is_none())
            .map(|test| functions::is_true(&test));
        opts.extend(
            matches!(function, "state.test" | "state.request")
                .then_some(true)
                .or(test)
                .map(|test| ("test", test)),
        );
        if let Some(top) = text(named, "topfn") {
            opts.insert("state_top", Address::lenient(&top).to_string());
        }
        Some(Context { opts, ..context })
    }
}

/// As much as compiles of the states of a `state.*` function.
pub fn compile_states(
    context: &Context,
    function: &str,
    named: &Dict,
) -> (Vec<Chunk>, Diagnostics) {
    let has_watch = |_: &str| true;
    let of_high = |data: Value| {
        High::from_value(context, &data).and_then(|high| high.lower(context, &has_watch))
    };
    let of_one = |state: String, arguments: &Dict| {
        let (family, member) = state.split_once('.').unwrap_or_default();
        let is_own =
            |key: &str| !matches!(key, "state" | "fun" | "pillar") && !key.starts_with("__");
        let own = arguments.iter().filter(|(key, _)| is_own(&key.to_string()));
        let body = own.map(|(key, value)| Value::from(dict! {key => value}));
        let body = Vec::from_iter(body.chain([member.into()]));
        of_high(dict! {"state" => dict! {family => body}}.into())
    };
    let data = named.get("data").unwrap_or_default();
    let mods = words(named.get("mods").unwrap_or_default());
    let matches = match function.trim_start_matches("state.") {
        "high" => Err(of_high(data)),
        "single" => {
            let arguments = Dict::from_iter(named.get("__env__").map(|env| ("saltenv", env)));
            arguments.update(named);
            Err(of_one(text(named, "fun").unwrap_or_default(), &arguments))
        }
        "low" => {
            let low = data.as_dict().cloned().unwrap_or_default();
            let part = |name| text(&low, name).unwrap_or_default();
            Err(of_one(format!("{}.{}", part("state"), part("fun")), &low))
        }
        "template_str" => {
            let source = Source::text("<template-str>", &text(named, "tem").unwrap_or_default());
            let high = High::from_template(context, &source);
            Err(high.and_then(|high| high.lower(context, &has_watch)))
        }
        "show_top" => Err(top::matches(context).map(|_| Vec::new())),
        _ if !mods.is_empty() => {
            let names = mods.iter().map(Value::to_string).collect();
            Ok(Matches::from([(context.saltenv.clone(), names)]))
        }
        "apply" | "test" | "request" | "highstate" | "top" | "show_highstate" | "show_lowstate"
        | "show_states" => top::matches(context).map_err(Err),
        _ => Err(Ok(Vec::new())),
    };
    match matches {
        Ok(mut matches) => {
            if let Some(names) = named.get("whitelist").filter(|names| !names.is_none()) {
                let names = Vec::from_iter(words(names).iter().map(Value::to_string));
                matches = top::whitelisted(&matches, &names);
            }
            let excluded = words(named.get("exclude").unwrap_or_default());
            let compiled = compile::attempt(context, &matches, &excluded, &has_watch);
            (compiled.chunks, compiled.errors)
        }
        Err(Ok(chunks)) => (chunks, Diagnostics::default()),
        Err(Err(faults)) => (Vec::new(), faults),
    }
}

/// The arguments, with those given by position under their names, or else their places.
pub fn by_name(function: &str, args: &Args) -> Dict {
    let signature = signatures::functions().get(function).into_iter();
    let mut names =
        signature.flat_map(|signature| signature.required.iter().chain(&signature.optional));
    let named = Dict::new();
    for (place, value) in args.positional.iter().enumerate() {
        let name = names
            .next()
            .map_or_else(|| place.to_string(), |name| (*name).to_owned());
        named.insert(name, value.clone());
    }
    named.extend(args.named.clone());
    named
}

pub fn text(named: &Dict, name: &str) -> Option<String> {
    named
        .get(name)
        .filter(|value| !value.is_none())
        .map(|value| value.to_string())
}

pub fn in_env(context: &Context, env: Option<String>) -> Context {
    Context {
        saltenv: env.unwrap_or_else(|| context.saltenv.clone()),
        ..context.clone()
    }
}

/// A list, or names parted by commas.
fn words(value: Value) -> Vec<Value> {
    match &value {
        Value::None => Vec::new(),
        Value::Str(names) => {
            let names = names.split(',').map(str::trim);
            names
                .filter(|name| !name.is_empty())
                .map(Value::from)
                .collect()
        }
        _ => value.to_vec().unwrap_or_else(|| vec![value.clone()]),
    }
}
