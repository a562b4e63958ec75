//! A frame is a big-endian `u32` length and that many bytes of CBOR.

use std::io::{self, Read};

use ciborium_ll::{Decoder, Header};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const HEADER_LEN: usize = 4;
pub const MAX_FRAME_LEN: usize = 64 << 20;
/// One byte of CBOR can become a hundred in memory, so the number of values has its own limit.
pub(crate) const MAX_VALUES: usize = 2_000_000;

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("a message of {0} bytes is over the limit of 64 MiB")]
    TooLong(usize),
    #[error("a message holds more than {MAX_VALUES} values")]
    TooManyValues,
    #[error("a message is malformed: {0}")]
    Malformed(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The whole frame of a message. It refuses what [`decode`] would refuse for its size.
pub fn encode(message: &impl Serialize) -> Result<Vec<u8>, FrameError> {
    let mut frame = Vec::with_capacity(512);
    frame.extend([0; HEADER_LEN]);
    ciborium::into_writer(message, &mut frame).map_err(malformed)?;
    let (header, body) = frame.split_at_mut(HEADER_LEN);
    if body.len() > MAX_FRAME_LEN {
        return Err(FrameError::TooLong(body.len()));
    }
    limit_values(body)?;
    header.copy_from_slice(&(body.len() as u32).to_be_bytes());
    Ok(frame)
}

/// The length of the body that follows a header.
pub fn body_len(header: [u8; HEADER_LEN]) -> Result<usize, FrameError> {
    match u32::from_be_bytes(header) as usize {
        len if len > MAX_FRAME_LEN => Err(FrameError::TooLong(len)),
        len => Ok(len),
    }
}

/// The message in a frame's body.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, FrameError> {
    limit_values(body)?;
    ciborium::from_reader(body).map_err(malformed)
}

/// Reads the next message from a blocking stream.
pub fn read_frame<T: DeserializeOwned>(stream: &mut impl Read) -> Result<T, FrameError> {
    let mut header = [0; HEADER_LEN];
    stream.read_exact(&mut header)?;
    let mut body = vec![0; body_len(header)?];
    stream.read_exact(&mut body)?;
    decode(&body)
}

fn limit_values(mut body: &[u8]) -> Result<(), FrameError> {
    for room in (1..=MAX_VALUES).rev() {
        // Each value takes at least a byte, so a short body needs no count.
        if body.len() < room {
            return Ok(());
        }
        body = after_one_value(body)?;
    }
    Err(FrameError::TooManyValues)
}

/// The items of a container count as values of their own.
pub(crate) fn after_one_value(mut body: &[u8]) -> Result<&[u8], FrameError> {
    let header = Decoder::from(&mut body).pull();
    match header.map_err(|error| malformed(format_args!("{error:?}")))? {
        Header::Bytes(Some(len)) | Header::Text(Some(len)) => {
            body.get(len..).ok_or_else(|| malformed("it is cut short"))
        }
        _ => Ok(body),
    }
}

pub(crate) fn malformed(cause: impl std::fmt::Display) -> FrameError {
    FrameError::Malformed(cause.to_string())
}

#[cfg(test)]
mod tests {
    use rsalt_value::{Value, dict, list};

    use super::*;
    use crate::FromHost;

    #[test]
    fn values_keep_their_order_and_types() {
        let value = Value::from(dict! {"z" => list![1, 2.5, "x"], "a" => Value::None});
        let frame = encode(&value).unwrap();
        let back: Value = read_frame(&mut frame.as_slice()).unwrap();
        assert_eq!(back.repr(), value.repr());
    }

    #[test]
    fn hostile_frames_are_refused() {
        assert!(matches!(body_len([0xff; 4]), Err(FrameError::TooLong(_))));
        let wide = [&[0x9f][..], &vec![0xa0; 3_000_000], &[0xff]].concat();
        assert!(matches!(
            decode::<Value>(&wide),
            Err(FrameError::TooManyValues)
        ));
        let deep = vec![0x81; 100_000];
        assert!(matches!(
            decode::<Value>(&deep),
            Err(FrameError::Malformed(_))
        ));
        let claims_much = [0x9b, 0x0f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff];
        assert!(decode::<Value>(&claims_much).is_err());
        assert!(decode::<FromHost>(b"garbage").is_err());
    }
}
