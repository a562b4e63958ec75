//! Text files as people save them: an edit sees plain text, and the file keeps its encoding,
//! byte order mark, line ends and stray bytes.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{UTF_16BE, UTF_16LE};

/// Bytes that are not UTF-8 are carried as these private-use characters.
const STRAY_BASE: u32 = 0x10_FF00;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Encoding {
    #[default]
    Utf8,
    /// UTF-8 with bytes that are not, as in a Latin-1 file.
    Mixed,
    Latin1,
    Ascii,
    Utf16Le,
    Utf16Be,
    Utf32Le,
    Utf32Be,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum LineEnd {
    #[default]
    Lf,
    CrLf,
    Cr,
}

/// How a text is stored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Format {
    encoding: Encoding,
    mark: bool,
    line_end: LineEnd,
}

impl Format {
    /// The format for one of Python's names for an encoding.
    pub fn named(name: &str) -> io::Result<Self> {
        let (encoding, mark) = match &*name.to_lowercase().replace(['-', '_'], "") {
            "utf8" => (Encoding::Utf8, false),
            "utf8sig" => (Encoding::Utf8, true),
            "latin1" | "iso88591" => (Encoding::Latin1, false),
            "ascii" | "usascii" => (Encoding::Ascii, false),
            "utf16" => (Encoding::Utf16Le, true),
            "utf16le" => (Encoding::Utf16Le, false),
            "utf16be" => (Encoding::Utf16Be, false),
            "utf32" => (Encoding::Utf32Le, true),
            "utf32le" => (Encoding::Utf32Le, false),
            "utf32be" => (Encoding::Utf32Be, false),
            _ => {
                return Err(io::Error::other(format!(
                    "The encoding '{name}' is not supported; use utf-8, utf-8-sig, utf-16, \
                     utf-32 (also with -le or -be), latin-1 or ascii"
                )));
            }
        };
        Ok(Self {
            encoding,
            mark,
            line_end: LineEnd::Lf,
        })
    }

    /// Judges a file by its start, so that its size costs nothing.
    pub fn of_file(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut head = Vec::new();
        if path.as_ref().is_file() {
            super::open(path)?.take(4096).read_to_end(&mut head)?;
        }
        let mut text = Text::decode(head, None).unwrap_or_default();
        // In a log, CR alone redraws a line, and the LF may come later.
        text.text
            .truncate(text.text.rfind('\n').map_or(0, |end| end + 1));
        Ok(text.with_plain_line_ends().format)
    }

    /// For text that goes after the start of a file.
    pub fn without_mark(self) -> Self {
        Self {
            mark: false,
            ..self
        }
    }

    /// The bytes with which every line ends.
    pub fn line_feed(self) -> io::Result<Vec<u8>> {
        let mut format = self.without_mark();
        if format.line_end == LineEnd::CrLf {
            format.line_end = LineEnd::Lf;
        }
        format.encode("\n")
    }

    /// Whether `character` can be stored.
    pub fn holds(self, character: char) -> bool {
        match self.encoding {
            Encoding::Ascii => character.is_ascii(),
            Encoding::Latin1 => u32::from(character) < 256,
            _ => true,
        }
    }

    pub fn encode(self, text: &str) -> io::Result<Vec<u8>> {
        let text = self.with_line_ends(text);
        if self.encoding == Encoding::Utf8 && !self.mark {
            return Ok(text.into_owned().into_bytes());
        }
        let mut bytes = Vec::with_capacity(text.len());
        for character in self
            .mark
            .then_some('\u{feff}')
            .into_iter()
            .chain(text.chars())
        {
            let code = u32::from(character);
            match self.encoding {
                _ if !self.holds(character) => {
                    let message =
                        format!("The file's encoding cannot hold the character U+{code:04X}");
                    return Err(io::Error::other(message));
                }
                Encoding::Ascii | Encoding::Latin1 => bytes.push(code as u8),
                Encoding::Mixed if code >= STRAY_BASE => bytes.push(code as u8),
                Encoding::Utf8 | Encoding::Mixed => {
                    bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
                }
                Encoding::Utf32Le => bytes.extend(code.to_le_bytes()),
                Encoding::Utf32Be => bytes.extend(code.to_be_bytes()),
                Encoding::Utf16Le | Encoding::Utf16Be => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        let little = self.encoding == Encoding::Utf16Le;
                        bytes.extend(if little {
                            unit.to_le_bytes()
                        } else {
                            unit.to_be_bytes()
                        });
                    }
                }
            }
        }
        Ok(bytes)
    }

    /// `text` as a report shows it: with the file's line ends, and stray bytes as Latin-1.
    pub fn display(self, text: &str) -> Cow<'_, str> {
        let text = self.with_line_ends(text);
        if self.encoding != Encoding::Mixed {
            return text;
        }
        let stray = |c: char| u32::from(c) >= STRAY_BASE;
        text.chars()
            .map(|c| if stray(c) { char::from(c as u8) } else { c })
            .collect()
    }

    fn with_line_ends(self, text: &str) -> Cow<'_, str> {
        let end = match self.line_end {
            LineEnd::Lf => return text.into(),
            LineEnd::CrLf => "\r\n",
            LineEnd::Cr => "\r",
        };
        text.replace("\r\n", "\n").replace('\n', end).into()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Text {
    pub text: String,
    pub format: Format,
}

impl Text {
    /// Reads a text file; `encoding` is for one that has no byte order mark.
    pub fn read(path: impl AsRef<Path>, encoding: Option<&str>) -> io::Result<Self> {
        let path = path.as_ref();
        let named = encoding.map(Format::named).transpose()?;
        Self::decode(super::read(path)?, named).ok_or_else(|| {
            let path = path.display();
            io::Error::other(format!(
                "Cannot perform string replacements on a binary file: {path}"
            ))
        })
    }

    fn decode(bytes: Vec<u8>, named: Option<Format>) -> Option<Self> {
        let marked = match bytes[..] {
            [0xFF, 0xFE, 0, 0, ..] => Some((Encoding::Utf32Le, 4)),
            [0, 0, 0xFE, 0xFF, ..] => Some((Encoding::Utf32Be, 4)),
            [0xFF, 0xFE, ..] => Some((Encoding::Utf16Le, 2)),
            [0xFE, 0xFF, ..] => Some((Encoding::Utf16Be, 2)),
            [0xEF, 0xBB, 0xBF, ..] => Some((Encoding::Utf8, 3)),
            _ => None,
        };
        let mut encoding = marked.map_or(named.unwrap_or_default().encoding, |(it, _)| it);
        let body = &bytes[marked.map_or(0, |(_, length)| length)..];
        let whole = |of: &'static encoding_rs::Encoding| {
            of.decode_without_bom_handling_and_without_replacement(body)
        };
        let mark = marked.is_some();
        let text = match encoding {
            Encoding::Latin1 => latin1(body),
            Encoding::Utf16Le => whole(UTF_16LE)?.into_owned(),
            Encoding::Utf16Be => whole(UTF_16BE)?.into_owned(),
            Encoding::Utf32Le => utf32(body, u32::from_le_bytes)?,
            Encoding::Utf32Be => utf32(body, u32::from_be_bytes)?,
            _ if named.is_none() && is_binary(body) => return None,
            _ if !mark && str::from_utf8(body).is_ok() => String::from_utf8(bytes).ok()?,
            _ => {
                let mut text = String::with_capacity(body.len());
                for chunk in body.utf8_chunks() {
                    text.push_str(chunk.valid());
                    for &byte in chunk.invalid() {
                        encoding = Encoding::Mixed;
                        text.push(char::from_u32(STRAY_BASE + u32::from(byte))?);
                    }
                }
                text
            }
        };
        Some(Self {
            text,
            format: Format {
                encoding,
                mark,
                line_end: LineEnd::Lf,
            },
        })
    }

    /// If every line ends in CRLF, or in CR, shows LF instead, and stores the same again.
    pub fn with_plain_line_ends(mut self) -> Self {
        let is_crlf = |(end, _): (usize, &str)| {
            let line = &self.text[..end];
            line.ends_with('\r') && !line.ends_with("\r\r")
        };
        if self.text.contains('\n') && self.text.match_indices('\n').all(is_crlf) {
            self.text = self.text.replace("\r\n", "\n");
            self.format.line_end = LineEnd::CrLf;
        } else if !self.text.contains('\n') && self.text.contains('\r') {
            self.text = self.text.replace('\r', "\n");
            self.format.line_end = LineEnd::Cr;
        }
        self
    }
}

fn utf32(bytes: &[u8], code: fn([u8; 4]) -> u32) -> Option<String> {
    let character = |unit: &[u8]| char::from_u32(code(unit.try_into().ok()?));
    bytes.chunks(4).map(character).collect()
}

pub fn latin1(bytes: &[u8]) -> String {
    encoding_rs::mem::decode_latin1(bytes).into_owned()
}

/// Judges by the first 512 bytes, as Salt does.
pub fn is_binary(bytes: &[u8]) -> bool {
    rsalt_sls::filters::looks_binary(&bytes[..bytes.len().min(512)])
}

/// How much of its start tells a file's kind.
pub const SAMPLE: u64 = 8192;

/// Whether a file is no text in any encoding that we know, as an image is.
pub fn holds_no_text(path: &Path) -> io::Result<bool> {
    let mut head = Vec::new();
    super::open(path)?.take(SAMPLE).read_to_end(&mut head)?;
    Ok(starts_no_text(&head))
}

/// As [`holds_no_text`], for a file's [`SAMPLE`].
pub fn starts_no_text(head: &[u8]) -> bool {
    let is_marked = matches!(
        head,
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0, 0, 0xFE, 0xFF, ..]
    );
    let is_not_utf8 = str::from_utf8(head).is_err_and(|error| error.error_len().is_some());
    !is_marked && is_not_utf8 && is_binary(head)
}

/// The lines of `text`, each with its end.
pub fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_way_a_file_was_saved() {
        let cases: [(&[u8], &[u8]); 7] = [
            (b"a\n", b"a\nb\n"),
            (b"\xef\xbb\xbfa\r\n", b"\xef\xbb\xbfa\r\nb\r\n"),
            (b"\xff\xfea\0\n\0", b"\xff\xfea\0\n\0b\0\n\0"),
            (
                b"\0\0\xfe\xff\0\0\0a",
                b"\0\0\xfe\xff\0\0\0a\0\0\0b\0\0\0\n",
            ),
            (b"a\r", b"a\rb\r"),
            (b"a caf\xe9\n", b"a caf\xe9\nb\n"),
            (b"a\r\nmixed\n", b"a\r\nmixed\nb\n"),
        ];
        for (before, after) in cases {
            let file = Text::decode(before.to_vec(), None)
                .unwrap()
                .with_plain_line_ends();
            assert!(file.text.starts_with('a'));
            assert_eq!(
                file.format.encode(&format!("{}b\n", file.text)).unwrap(),
                after
            );
        }
        assert!(Text::decode(b"\x7fELF\0\0".to_vec(), None).is_none());
    }
}
