//! Finds a function or state by name, and calls it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rsalt_value::{Args, Value};

use super::{Effect, Family, Function, Given, Return, StateFunction, closest, dry_run, pure};
use crate::bridge::{self, Need, Outcome};
use crate::error::{Error, ErrorKind, Result};
use crate::host::{Host, edit_lock};
use crate::{modules, states};

/// `salt-call`'s exit code for a function that it does not have.
const NOT_AVAILABLE: i32 = 255;

fn members<T>(families: &'static [&Family<T>]) -> impl Iterator<Item = (&'static str, &'static T)> {
    families
        .iter()
        .flat_map(|family| family.members.iter().map(|member| (family.name, member)))
}

/// Every function of this program, with its full name. Those of `rsalt_sls` are not among them.
pub fn functions() -> impl Iterator<Item = (String, &'static Function)> {
    members(modules::FAMILIES).map(|(family, it)| (format!("{family}.{}", it.name), it))
}

pub fn states() -> impl Iterator<Item = (String, &'static StateFunction)> {
    members(states::FAMILIES).map(|(family, it)| (format!("{family}.{}", it.name), it))
}

/// All that can be called, sorted.
pub fn function_names() -> Vec<String> {
    let mut names: Vec<_> = functions()
        .map(|(name, _)| name)
        .chain(pure::names())
        .collect();
    names.sort();
    names.dedup();
    names
}

pub fn find(name: &str) -> Option<&'static Function> {
    let wanted = name.split_once('.')?;
    let mut all = members(modules::FAMILIES);
    all.find(|(family, it)| (*family, it.name) == wanted)
        .map(|(_, it)| it)
}

pub fn find_state(family: &str, function: &str) -> Option<&'static StateFunction> {
    let mut all = members(states::FAMILIES);
    all.find(|(name, it)| *name == family && it.name == function)
        .map(|(_, it)| it)
}

pub fn exists(name: &str) -> bool {
    find(name).is_some() || pure::exists(name)
}

/// A function that does not exist changes nothing.
pub fn effect(name: &str) -> Effect {
    find(name).map_or(Effect::ReadOnly, |function| function.effect)
}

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

/// Turns a panic into an error, so that a bug of ours spoils one result and no more.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let literal = panic.downcast_ref::<&str>().copied();
        let cause = literal.or(panic.downcast_ref::<String>().map(String::as_str));
        let cause = cause.unwrap_or("no cause was given");
        Err(Error::new(format!(
            "salt-call has a bug, please report it: {cause}"
        )))
    })
}

impl Host {
    /// Calls an execution function by name.
    pub fn call(&self, name: &str, args: Args) -> Result<Value> {
        self.call_with_retcode(name, args)
            .map(|result| result.value)
    }

    pub fn call_with_retcode(&self, name: &str, mut args: Args) -> Result<Return> {
        let need = Need::of_function(&self.link().call().modules, name, &args.named);
        dry_run::check(self, name, need.as_ref(), &mut args)?;
        let Some(need) = need else {
            return self.call_native(name, args);
        };
        match bridge::call(self, &need, args.clone()) {
            Ok(Outcome::Done(result)) => Ok(result),
            // A site's module that does not load leaves the name to us, as it would to Salt.
            Ok(Outcome::Missing(_)) if exists(name) || need.is_guess() => {
                self.call_native(name, args)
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
    pub fn has_function(&self, name: &str) -> bool {
        let described = |need: Need| match bridge::describe(self, "modules", &need) {
            Ok(outcome) => matches!(outcome, Outcome::Done(_)),
            Err(_) => !need.is_guess(),
        };
        exists(name)
            || Need::of_function(&self.link().call().modules, name, []).is_some_and(described)
    }

    /// Never uses the bridge.
    pub fn call_native(&self, name: &str, args: Args) -> Result<Return> {
        let Some(function) = find(name) else {
            return pure::call(self, name, args)
                .ok_or_else(|| not_available(name))?
                .map(Return::from);
        };
        let may_change = matches!(function.effect, Effect::Changing);
        let mut result = edit_lock::scope(self, may_change, || {
            let mut given = Given::bind(name, function.signature, args.clone())?;
            for (_, warning) in given.warnings.drain(..) {
                self.warn(warning);
            }
            let mut run = || (function.run)(self, &mut given);
            match function.effect {
                Effect::ReadOnly => run(),
                Effect::Changing => self.changing(run),
            }
        })?;
        result.outputter = result.outputter.or(function.outputter);
        Ok(result)
    }
}

pub fn not_available(name: &str) -> Error {
    let hint = closest(name, function_names()).map(|known| format!(" Did you mean '{known}'?"));
    let message = format!("'{name}' is not available.{}", hint.unwrap_or_default());
    Error::of_kind(ErrorKind::Unknown, message)
}
