//! Calls a function by name: ours, or else through the bridge.

use rsalt_diagnostic::closest_name;
use rsalt_sls::Context;
use rsalt_value::{Args, Dict};

use super::{dry_run, exists, find, function_names, templates};
use crate::bridge::{self, Natives, Need, Outcome};
use crate::error::{Error, ErrorKind, Result, guarded};
use crate::host::{Dispatch, Host, Return, edit_lock};
use crate::registry::{Effect, Given, Signature};
use crate::states;

/// `salt-call`'s exit code for a function that it does not have.
const NOT_AVAILABLE: i32 = 255;

/// Runs a job's function. A failure becomes the value, with an exit code that is not zero.
pub fn call(host: &Host, name: &str, args: Args) -> Return {
    match guarded(|| host.call_with_retcode(name, args)) {
        Ok(mut result) => {
            let denies = |key| result.value.get(key).is_some_and(|flag| !flag.is_truthy());
            if result.retcode == 0 && (denies("result") || denies("success")) {
                result.retcode = 1;
            }
            result
        }
        Err(error) if error.kind == ErrorKind::Unknown => Return::new(error.message, NOT_AVAILABLE),
        Err(error) => Return::new(format!("Error running '{name}': {error}"), 1),
    }
}

pub struct Catalog;

impl Natives for Catalog {
    fn has_function(&self, name: &str) -> bool {
        exists(name)
    }

    fn function(&self, name: &str) -> Option<&'static Signature> {
        find(name).map(|function| function.signature)
    }

    fn state(&self, family: &str, function: &str) -> Option<&'static Signature> {
        states::find(family, function).map(|state| state.signature)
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
            Ok(Outcome::Done(result)) => Ok(result),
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

    fn function_names(&self) -> Vec<String> {
        function_names()
    }

    fn state_names(&self) -> Vec<String> {
        states::all().map(|(name, _)| name).collect()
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
