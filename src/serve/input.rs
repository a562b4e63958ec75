//! Serves what the operator sent with a job: its script, and its command's stdin.

use std::sync::Arc;
use std::time::Duration;

use rsalt_value::Value;
use rsalt_wire::{Answer, INPUT_PIECE, InputKind};
use tokio::time::{Instant, timeout, timeout_at};

use super::ServeError;
use crate::model::Feed;

/// A host does not end its job while a question is open, so a silent pipe must not keep one open.
const SILENCE: Duration = Duration::from_millis(250);
/// A pipe holds little, and each answer costs a round trip.
const GATHERING: Duration = Duration::from_millis(10);

pub(super) async fn piece(
    feed: Option<&Feed>,
    kind: InputKind,
    offset: u64,
) -> Result<Answer, ServeError> {
    let input = feed.and_then(|feed| match kind {
        InputKind::Stdin => feed.stdin.as_ref(),
        InputKind::Script => feed.script.as_ref(),
    });
    let lacking = || ServeError::Failed("this controller does not have the job's input".to_owned());
    let input = input.ok_or_else(lacking)?;
    let patience = if input.has_ended() {
        Duration::MAX
    } else {
        SILENCE
    };
    let Ok(piece) = timeout(patience, Arc::clone(input).piece(offset)).await else {
        return Ok(Answer::Value(Value::None));
    };
    let piece = piece.map_err(|error| ServeError::Failed(error.to_string()))?;
    let (mut bytes, until) = (piece.to_vec(), Instant::now() + GATHERING);
    while (1..INPUT_PIECE).contains(&bytes.len()) && !input.has_ended() {
        let more = Arc::clone(input).piece(offset + bytes.len() as u64);
        // The next question meets any fault again.
        let Ok(Ok(more)) = timeout_at(until, more).await else {
            break;
        };
        bytes.extend_from_slice(&more);
    }
    bytes.truncate(INPUT_PIECE);
    Ok(Answer::Value(Value::bytes(bytes)))
}
