//! The ways in which people save a text file.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16,
    Latin1,
}

pub const PLAIN: &[Encoding] = &[Encoding::Utf8, Encoding::Latin1];
pub const ANY: &[Encoding] = &[
    Encoding::Utf8,
    Encoding::Utf8WithMark,
    Encoding::Utf16,
    Encoding::Latin1,
];

#[derive(Clone, Copy, Debug)]
pub struct Saved {
    encoding: Encoding,
    line_end: &'static str,
    ends_last_line: bool,
}

impl Saved {
    pub fn choose(random: &mut StdRng, encodings: &[Encoding]) -> Self {
        Self {
            encoding: *encodings.choose(random).unwrap(),
            line_end: if random.random_bool(0.4) {
                "\r\n"
            } else {
                "\n"
            },
            ends_last_line: random.random_bool(0.7),
        }
    }

    pub fn with_unix_line_ends(self) -> Self {
        Self {
            line_end: "\n",
            ..self
        }
    }

    pub fn encode(self, lines: &[String]) -> Vec<u8> {
        let mut text = lines.join(self.line_end);
        if self.ends_last_line || lines.len() == 1 || lines.last().is_some_and(String::is_empty) {
            text += self.line_end;
        }
        match self.encoding {
            Encoding::Utf8 => text.into_bytes(),
            Encoding::Utf8WithMark => format!("\u{feff}{text}").into_bytes(),
            Encoding::Utf16 => format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
            Encoding::Latin1 => text.chars().map(|c| u8::try_from(c).unwrap()).collect(),
        }
    }

    /// Strict, so that equal lines were equal bytes.
    pub fn decode(self, bytes: &[u8]) -> Vec<String> {
        let text = match self.encoding {
            Encoding::Utf8 => String::from_utf8(bytes.into()).unwrap(),
            Encoding::Utf8WithMark => {
                String::from_utf8(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap().into()).unwrap()
            }
            Encoding::Utf16 => {
                let units = bytes.strip_prefix(b"\xff\xfe").unwrap().chunks(2);
                let units: Vec<_> = units.map(|it| u16::from_le_bytes([it[0], it[1]])).collect();
                String::from_utf16(&units).unwrap()
            }
            Encoding::Latin1 => bytes.iter().copied().map(char::from).collect(),
        };
        let lines: Vec<_> = text
            .split_terminator(self.line_end)
            .map(str::to_owned)
            .collect();
        assert!(
            !lines.concat().contains(['\r', '\n', '\u{feff}']),
            "{self:?}: {text:?}"
        );
        lines
    }
}
