//! `salt-call --once`: one function for a pillar template, on the controller itself.

use std::io::Write;
use std::sync::Arc;

use rsalt_value::Args;
use rsalt_wire::{FrameError, Jid, LocalCall, LocalResult, read_frame};

use super::local::Local;
use super::{stdio, with_deep_stack};
use crate::error::ErrorKind;
use crate::host::Host;
use crate::host::link::Call;
use crate::registry;

pub fn serve() -> Result<(), FrameError> {
    let (mut input, mut output) = stdio::take()?;
    let LocalCall {
        id,
        function,
        positional,
        named,
        opts,
        grains,
        state_dir,
    } = read_frame(&mut input)?;
    // To a pillar template, `salt://` is the pillar tree, and there is no pillar yet.
    opts.insert(
        "file_roots",
        opts.remove("pillar_roots").unwrap_or_default(),
    );
    let call = Call {
        id,
        jid: Jid::now(),
        opts,
        grains,
        state_dir: state_dir.into(),
    };
    let host = Host::new(Arc::new(Local::new(call, &function)));
    let args = Args {
        positional,
        named: named.into_iter().collect(),
    };
    let result = match with_deep_stack(|| registry::guarded(|| host.call(&function, args)))? {
        Ok(value) => LocalResult::Value(value),
        Err(error) if error.kind == ErrorKind::Unknown => LocalResult::Unknown,
        Err(error) => LocalResult::Failed(error.message),
    };
    Ok(output.write_all(&rsalt_wire::encode(&result)?)?)
}
