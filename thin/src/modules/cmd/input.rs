//! What the operator sent with the job: a script, or a command's stdin.

use std::io::Write;

use rsalt_secrets::{PillarRules, long_texts};
use rsalt_wire::{Answer, INPUT_PIECE, InputKind, Progress, Question, SecretValues};

use crate::host::process::{Flowed, Source};
use crate::prelude::*;

/// Input up to here may be a password, and is kept out of the store.
const SHORT_TEXT: u64 = 64 << 10;

/// All of it comes before the command starts, so a lost link never gives it a part for the whole.
pub fn receive(host: &Host, kind: InputKind, file: &mut dyn Write) -> Result<()> {
    let mut offset = 0;
    loop {
        let piece = ask(host, kind, offset)?;
        let Some(bytes) = piece.as_bytes() else {
            bail!("the controller's answer does not fit the question");
        };
        file.write_all(bytes)?;
        offset += bytes.len() as u64;
        if bytes.len() < INPUT_PIECE {
            return Ok(());
        }
    }
}

/// For a pipe that has yet to end, and may never.
pub fn flowing_stdin(host: &Host) -> Source {
    let (host, mut offset) = (host.clone(), 0);
    Box::new(move || {
        let piece = ask(&host, InputKind::Stdin, offset).map_err(|error| error.to_string())?;
        let Some(bytes) = piece.as_bytes() else {
            return Ok(Flowed::Bytes(Vec::new()));
        };
        offset += bytes.len() as u64;
        if let Some(text) = str::from_utf8(bytes).ok().filter(|_| offset < SHORT_TEXT) {
            host.link().progress(Progress::Secrets(SecretValues {
                everywhere: Vec::new(),
                when_stored: long_texts(&text.into(), &PillarRules::default()),
            }));
        }
        Ok(match bytes {
            [] => Flowed::End,
            _ => Flowed::Bytes(bytes.to_vec()),
        })
    })
}

fn ask(host: &Host, kind: InputKind, offset: u64) -> Result<Value> {
    let Some(controller) = host.link().controller() else {
        bail!("only a controller can send a job its input");
    };
    match controller.ask(Question::Input { kind, offset })? {
        Answer::Value(piece) => Ok(piece),
        _ => bail!("the controller's answer does not fit the question"),
    }
}
