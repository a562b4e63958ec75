//! What the operator sent with the job: a script, or a command's stdin.

use std::io::Write;

use rsalt_wire::{Answer, INPUT_PIECE, InputKind, Question};

use crate::prelude::*;

/// All of it comes before the command starts, so a lost link never gives it a part for the whole.
pub fn receive(host: &Host, kind: InputKind, file: &mut dyn Write) -> Result<()> {
    let Some(controller) = host.link().controller() else {
        bail!("only a controller can send a job its input");
    };
    let mut offset = 0;
    loop {
        let piece = match controller.ask(Question::Input { kind, offset })? {
            Answer::Value(piece) => piece,
            _ => Value::None,
        };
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
