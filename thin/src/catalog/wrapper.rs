//! The host's side of a custom wrapper: it has the controller run it, and runs what that calls.

use std::sync::atomic::{AtomicU64, Ordering};

use rsalt_value::{Args, Value};
use rsalt_wire::{Answer, Question, WrapperStep};

use crate::error::{Error, Result, bail, guarded};
use crate::host::Host;
use crate::host::link::Controller;

static CALLS: AtomicU64 = AtomicU64::new(0);

pub struct Wrapper<'a> {
    host: &'a Host,
    controller: &'a dyn Controller,
}

impl<'a> Wrapper<'a> {
    /// As under salt-ssh, a state that runs sees no wrapper, and neither do its templates.
    pub fn find(host: &'a Host, function: &str) -> Option<Self> {
        host.needs().of_wrapper(function)?;
        let controller = host.link().controller()?;
        let is_in_state = host.state_argument("__id__").is_some();
        (!is_in_state).then_some(Self { host, controller })
    }

    /// The controller keeps the wrapper's value, and puts it in the place of this one.
    pub fn run_as_job(&self) -> Result<Value> {
        self.host.pillar()?;
        let grains = self.host.grains().deep_copy();
        self.converse(WrapperStep::ForJob { grains })
    }

    pub fn run_for_template(&self, function: &str, args: Args) -> Result<Value> {
        self.host.pillar()?;
        self.converse(WrapperStep::ForTemplate {
            grains: self.host.grains().deep_copy(),
            claims: self.controller.claims(),
            function: function.to_owned(),
            args,
        })
    }

    fn converse(&self, mut step: WrapperStep) -> Result<Value> {
        let (call, mut number) = (CALLS.fetch_add(1, Ordering::Relaxed), 0);
        loop {
            let question = Question::Wrapper {
                call,
                number,
                step: Box::new(step),
            };
            step = match self.controller.ask(question)? {
                Answer::Value(value) => return Ok(value),
                Answer::Call(function, args) => WrapperStep::Returned(self.serve(&function, args)),
                _ => bail!("the controller's answer does not fit the question"),
            };
            number += 1;
        }
    }

    /// To a wrapper, as in Salt, any exit code but 0 is an exception.
    fn serve(&self, function: &str, args: Args) -> Result<Value, String> {
        let call = || match self.host.call_with_retcode(function, args)? {
            done if done.retcode == 0 => Ok(done.value),
            done => Err(Error::new(format!(
                "The command resulted in a non-zero exit code: {}",
                done.value
            ))),
        };
        guarded(call).map_err(|error| format!("Error running '{function}': {error}"))
    }
}
