//! Calls a function by name: ours, or else through the bridge.

use rsalt_diagnostic::closest_name;
use rsalt_sls::Context;
use rsalt_sls::bridge::Natives;
use rsalt_value::{Args, Dict, Value};

use super::wrapper::Wrapper;
use super::{dry_run, exists, failure, find, function_names, templates};
use crate::bridge::{self, Need, Outcome};
use crate::define::{Effect, Given, Signature};
use crate::error::{Error, ErrorKind, Result, guarded};
use crate::host::resource::Kind;
use crate::host::{Dispatch, Host, Return, edit_lock};
use crate::modules::resources;
use crate::states;

/// Runs a job's function. A failure becomes the value, with an exit code that is not zero.
pub fn call(host: &Host, name: &str, args: Args) -> Return {
    let run = || match Wrapper::find(host, name) {
        Some(wrapper) => wrapper.run_as_job().map(Return::from),
        None => host.call_with_retcode(name, args.clone()),
    };
    match guarded(run) {
        Ok(mut result) => {
            let denies = |key| result.value.get(key).is_some_and(|flag| !flag.is_truthy());
            if result.retcode == 0 && (denies("result") || denies("success")) {
                result.retcode = 1;
            }
            result
        }
        Err(error) => failure::answer(host, name, args, &error),
    }
}

const FOREIGN_SOURCES: [&str; 3] = ["ftp://", "s3://", "swift://"];

pub struct Catalog;

impl Natives for Catalog {
    fn has_function(&self, name: &str) -> bool {
        exists(name)
    }

    fn has_state(&self, name: &str) -> bool {
        let parts = name.split_once('.');
        parts.is_some_and(|(family, function)| states::find(family, function).is_some())
    }

    fn refuses(&self, function: &str, argument: &str, value: &Value) -> bool {
        find(function).is_some_and(|function| function.signature.refuses(argument, value))
    }

    fn foreign_argument(&self, state: &str, arguments: &Dict) -> Option<String> {
        let (family, function) = state.split_once('.')?;
        let signature = states::find(family, function)?.signature;
        let is_foreign_source = |source: &Value| {
            let url = source.as_str().unwrap_or_default();
            FOREIGN_SOURCES.iter().any(|scheme| url.starts_with(scheme))
        };
        arguments.iter().find_map(|(key, value)| {
            let key = key.as_str()?;
            let is_foreign = match key {
                "provider" if !signature.knows(key) => value.is_truthy(),
                "compare_operator" if family == "loop" => !states::until::has_operator(&value),
                "source" | "source_hash" if signature.takes(key) => {
                    is_foreign_source(&value)
                        || value.to_vec().iter().flatten().any(is_foreign_source)
                }
                _ => signature.refuses(key, &value),
            };
            is_foreign.then(|| key.to_owned())
        })
    }
}

impl Dispatch for Catalog {
    fn call(&self, host: &Host, name: &str, mut args: Args) -> Result<Return> {
        let need = host.needs().of_function(name, &args.named);
        dry_run::check(host, name, need.as_ref(), &mut args)?;
        let Some(need) = need else {
            return self.call_native(host, name, args);
        };
        match bridge::call(host, &need, args.clone()) {
            Ok(Outcome::Done(result)) => {
                host.note_not_undoable(format!(
                    "It called {name} in Python, which keeps no journal"
                ));
                Ok(result)
            }
            // A site's module that does not load leaves the name to us, as it would to Salt.
            Ok(Outcome::Missing(_)) if exists(name) || need.is_guess() => {
                self.call_native(host, name, args)
            }
            Ok(Outcome::Missing(reason)) => Err(Error::of_kind(ErrorKind::Unknown, reason)),
            Err(error) if error.kind == ErrorKind::NoBridge && need.is_guess() => {
                Err(not_available(name))
            }
            Err(error) => Err(error),
        }
    }

    /// Where the bridge cannot say, a function of Salt's or the site's counts as there, so that
    /// calling it tells what is lacking.
    fn can_call(&self, host: &Host, name: &str) -> bool {
        let described = |need: Need| match bridge::describe(host, &need) {
            Ok(outcome) => matches!(outcome, Outcome::Done(_)),
            Err(_) => !need.is_guess(),
        };
        exists(name) || host.needs().of_function(name, []).is_some_and(described)
    }

    fn call_native(&self, host: &Host, name: &str, args: Args) -> Result<Return> {
        let Some(function) = find(name) else {
            return templates::call_pure(host, name, args)
                .ok_or_else(|| not_available(name))?
                .map(Return::from);
        };
        let may_change = matches!(function.effect, Effect::Changing);
        let mut result = edit_lock::scope(host, may_change, || {
            let mut given = Given::bind(name, function.signature, args.clone())?;
            for (_, warning) in given.warnings.drain(..) {
                host.warn(warning);
            }
            function.call(host, &mut given)
        })?;
        result.outputter = result.outputter.or(function.outputter);
        Ok(result)
    }

    fn signature(&self, function: &str) -> Option<&'static Signature> {
        find(function).map(|function| function.signature)
    }

    fn function_names(&self) -> Vec<String> {
        function_names()
    }

    fn state_names(&self) -> Vec<String> {
        states::all().map(|(name, _)| name).collect()
    }

    fn resource_kind(&self, name: &str) -> Option<&'static Kind> {
        resources::KINDS.iter().find(|kind| kind.name == name)
    }

    fn template_context(&self, host: &Host, pillar: Dict) -> Context {
        templates::context(host, pillar)
    }

    fn site_grains(&self, host: &Host, core: &Dict) -> Result<Dict> {
        bridge::site_grains(host, core)
    }
}

fn not_available(name: &str) -> Error {
    let hint =
        closest_name(name, function_names()).map(|known| format!(" Did you mean '{known}'?"));
    let message = format!("'{name}' is not available.{}", hint.unwrap_or_default());
    Error::of_kind(ErrorKind::Unknown, message)
}
