//! Serves what the operator sent with a job: its script, and its command's stdin.

use std::sync::Arc;

use rsalt_value::Value;
use rsalt_wire::{Answer, InputKind};

use super::ServeError;
use crate::model::Feed;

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
    let piece = Arc::clone(input.ok_or_else(lacking)?).piece(offset).await;
    let piece = piece.map_err(|error| ServeError::Failed(error.to_string()))?;
    Ok(Answer::Value(Value::bytes(piece.to_vec())))
}
