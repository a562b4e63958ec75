//! `salt-call --for-controller`: does what pillars need done on the controller itself, one call
//! after another, so that a Python that one has started serves the next.

use std::io::Write;
use std::sync::Arc;

use rsalt_value::Args;
use rsalt_wire::{FrameError, LocalCall, LocalResult, LocalWork, read_frame};

use super::local::Local;
use super::{stdio, with_deep_stack};
use crate::bridge;
use crate::catalog::Catalog;
use crate::error::{ErrorKind, guarded};
use crate::host::Host;
use crate::host::link::Call;

/// Functions run what these name, and a host must not choose a program on the controller.
const PROGRAM_GRAINS: [&str; 6] = [
    "path",
    "pythonexecutable",
    "pythonpath",
    "saltpath",
    "shell",
    "systempath",
];

pub fn serve() -> Result<(), FrameError> {
    let (mut input, mut output) = stdio::take()?;
    // The controller hangs up when it has no more to ask.
    while let Ok(call) = read_frame(&mut input) {
        let result = with_deep_stack(|| answer(call))?;
        output.write_all(&rsalt_wire::encode(&result)?)?;
    }
    bridge::stop();
    Ok(())
}

fn answer(asked: LocalCall) -> LocalResult {
    for name in PROGRAM_GRAINS {
        asked.grains.remove(name);
    }
    let opts = asked.opts;
    // To a pillar template, `salt://` is the pillar tree, and there is no pillar yet.
    opts.insert(
        "file_roots",
        opts.remove("pillar_roots").unwrap_or_default(),
    );
    let call = Call {
        on_controller: true,
        ..Call::local(asked.id, opts, asked.grains, asked.state_dir.into())
    };
    let link = Local::new(call, "pillar.items").with_modules(asked.module_files);
    let host = Host::new(Arc::new(link.with_bundle(asked.bundle)), &Catalog);
    let work = || match asked.work {
        LocalWork::Call {
            function,
            positional,
            named,
        } => {
            let named = named.into_iter().collect();
            host.call(&function, Args { positional, named })
        }
        LocalWork::Has(function) => Ok(host.has_function(&function).into()),
        LocalWork::Bridge { task, request } => bridge::perform(&host, &task, request),
    };
    match guarded(work) {
        Ok(value) => LocalResult::Value(value),
        Err(error) if error.kind == ErrorKind::Unknown => LocalResult::Unknown,
        Err(error) => LocalResult::Failed(error.message),
    }
}
