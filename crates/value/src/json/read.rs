use crate::{Dict, Error, List, MAX_DEPTH, MAX_VALUES, Result, Value};

/// `json.loads(text)`, with its messages. A byte order mark is skipped.
pub fn parse(text: &str) -> Result<Value> {
    let mut reader = Reader {
        text: text.strip_prefix('\u{feff}').unwrap_or(text),
        at: 0,
        values: 0,
    };
    let value = reader.value(0)?;
    reader.skip_space();
    if reader.rest().is_empty() {
        Ok(value)
    } else {
        Err(reader.error("Extra data"))
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    values: usize,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn error(&self, message: &str) -> Error {
        let before = &self.text[..self.at];
        let line = before.matches('\n').count() + 1;
        let column = before
            .chars()
            .rev()
            .take_while(|&letter| letter != '\n')
            .count()
            + 1;
        Error::new(format!(
            "{message}: line {line} column {column} (char {})",
            before.chars().count()
        ))
    }

    fn skip_space(&mut self) {
        self.at = self.text.len()
            - self
                .rest()
                .trim_start_matches([' ', '\t', '\n', '\r'])
                .len();
    }

    fn eat(&mut self, word: &str) -> bool {
        self.skip_space();
        let found = self.rest().starts_with(word);
        if found {
            self.at += word.len();
        }
        found
    }

    fn expect(&mut self, word: &str, message: &str) -> Result<()> {
        if self.eat(word) {
            Ok(())
        } else {
            Err(self.error(message))
        }
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(self.error(&format!("Nested more than {MAX_DEPTH} levels deep")));
        }
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(self.error(&format!("More than {MAX_VALUES} values")));
        }
        if self.eat("\"") {
            return self.string();
        }
        if self.eat("[") {
            let list = List::new();
            while !self.eat("]") {
                if !list.is_empty() {
                    self.expect(",", "Expecting ',' delimiter")?;
                }
                list.push(self.value(depth + 1)?);
            }
            return Ok(list.into());
        }
        if self.eat("{") {
            let dict = Dict::new();
            while !self.eat("}") {
                if !dict.is_empty() {
                    self.expect(",", "Expecting ',' delimiter")?;
                }
                self.expect("\"", "Expecting property name enclosed in double quotes")?;
                let key = self.string()?;
                self.expect(":", "Expecting ':' delimiter")?;
                dict.insert(key, self.value(depth + 1)?);
            }
            return Ok(dict.into());
        }
        self.scalar()
    }

    fn scalar(&mut self) -> Result<Value> {
        let words = [
            ("null", Value::None),
            ("true", true.into()),
            ("false", false.into()),
            ("NaN", f64::NAN.into()),
            ("Infinity", f64::INFINITY.into()),
            ("-Infinity", f64::NEG_INFINITY.into()),
        ];
        if let Some((_, value)) = words.into_iter().find(|(word, _)| self.eat(word)) {
            return Ok(value);
        }
        let bytes = self.rest().as_bytes();
        let digits = |from: usize| {
            bytes
                .iter()
                .skip(from)
                .take_while(|byte| byte.is_ascii_digit())
                .count()
        };
        let mut end = usize::from(bytes.first() == Some(&b'-'));
        end += match digits(end) {
            0 => return Err(self.error("Expecting value")),
            _ if bytes[end] == b'0' => 1,
            count => count,
        };
        if bytes.get(end) == Some(&b'.') && digits(end + 1) > 0 {
            end += 1 + digits(end + 1);
        }
        if matches!(bytes.get(end), Some(b'e' | b'E')) {
            let start = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
            if digits(start) > 0 {
                end = start + digits(start);
            }
        }
        let literal = &self.rest()[..end];
        let number = match literal.contains(['.', 'e', 'E']) {
            true => literal.parse().ok().map(Value::Float),
            false => literal.parse().ok().map(Value::Int),
        };
        let number = number.ok_or_else(|| self.error("Integer does not fit in 128 bits"))?;
        self.at += end;
        Ok(number)
    }

    fn string(&mut self) -> Result<Value> {
        let start = self.at - 1;
        let mut out = String::new();
        loop {
            let rest = self.rest();
            let Some(end) = rest.find(|letter| matches!(letter, '"' | '\\' | '\0'..='\x1f')) else {
                self.at = start;
                return Err(self.error("Unterminated string starting at"));
            };
            out.push_str(&rest[..end]);
            self.at += end;
            match rest.as_bytes()[end] {
                b'\\' => out.push(self.escape()?),
                b'"' => {
                    self.at += 1;
                    return Ok(out.into());
                }
                _ => return Err(self.error("Invalid control character at")),
            }
        }
    }

    fn escape(&mut self) -> Result<char> {
        let letter = match self.rest().as_bytes().get(1) {
            Some(&byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(b'b') => '\x08',
            Some(b'f') => '\x0c',
            Some(b'u') => {
                let first = self
                    .code_unit()
                    .ok_or_else(|| self.error("Invalid \\uXXXX escape"))?;
                self.at += 6;
                let decoded =
                    char::decode_utf16([first].into_iter().chain(self.code_unit())).next();
                let letter = decoded
                    .and_then(Result::ok)
                    .unwrap_or(char::REPLACEMENT_CHARACTER);
                self.at += 6 * (letter.len_utf16() - 1);
                return Ok(letter);
            }
            _ => return Err(self.error("Invalid \\escape")),
        };
        self.at += 2;
        Ok(letter)
    }

    fn code_unit(&self) -> Option<u16> {
        let digits = self.rest().strip_prefix("\\u")?.get(..4)?;
        u16::from_str_radix(digits, 16)
            .ok()
            .filter(|_| !digits.starts_with('+'))
    }
}
