//! `salt-call --for-controller`: does what pillars and wrappers need done on the controller itself, one call
//! after another, so that a Python that one has started serves the next.

use std::io::{Read, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_value::{Args, Value, dict};
use rsalt_wire::{FrameError, LocalCall, LocalResult, LocalWork, read_frame};

use super::local::{Local, WrappedHost};
use super::{stdio, with_deep_stack};
use crate::bridge;
use crate::catalog::Catalog;
use crate::error::{ErrorKind, guarded};
use crate::host::Host;
use crate::host::link::{Call, LinkError};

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
    let (input, output) = stdio::take()?;
    let (input, output) = (Arc::new(Mutex::new(input)), Arc::new(Mutex::new(output)));
    let next = || read_frame::<LocalCall>(&mut *input.lock());
    // The controller hangs up when it has no more to ask.
    while let Ok(call) = next() {
        let wrapped = wrapped_host(Arc::clone(&input), Arc::clone(&output));
        let result = with_deep_stack(|| answer(call, wrapped))?;
        output.lock().write_all(&rsalt_wire::encode(&result)?)?;
    }
    bridge::stop();
    Ok(())
}

fn wrapped_host(
    input: Arc<Mutex<impl Read + Send + 'static>>,
    output: Arc<Mutex<impl Write + Send + 'static>>,
) -> WrappedHost {
    Box::new(move |function, args| {
        let exchange = || -> Result<Result<Value, String>, FrameError> {
            let call = LocalResult::Call(function.to_owned(), args);
            output.lock().write_all(&rsalt_wire::encode(&call)?)?;
            read_frame(&mut *input.lock())
        };
        let returned = exchange().map_err(LinkError::failed)?;
        returned.map_err(LinkError::Failed)
    })
}

fn answer(asked: LocalCall, wrapped: WrappedHost) -> LocalResult {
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
    let link = link.with_bundle(asked.bundle).with_wrapped_host(wrapped);
    let host = Host::new(Arc::new(link), &Catalog);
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
        LocalWork::Grains => {
            let grains = host.grains();
            Ok(dict! {"loaded" => grains.loaded(), "deferred" => grains.deferred_names()}.into())
        }
        LocalWork::Bridge { task, request } => bridge::perform(&host, &task, request),
    };
    match guarded(work) {
        Ok(value) => LocalResult::Value(value),
        Err(error) if error.kind == ErrorKind::Unknown => LocalResult::Unknown,
        Err(error) => LocalResult::Failed(error.message),
    }
}
