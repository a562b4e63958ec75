//! Python's `textwrap`.

/// Python's `str.isspace`.
pub fn is_space(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '\x1c'..='\x1f')
}

/// `\w`
pub fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

pub struct Wrapper {
    /// At least 1.
    pub width: usize,
    pub break_long_words: bool,
    pub break_on_hyphens: bool,
}

fn is_blank(chunk: &[char]) -> bool {
    chunk.iter().all(|&letter| is_space(letter))
}

/// Whether a line may break inside a word, before `at`: after a hyphen, or around a `--` dash.
fn breaks_at(text: &[char], at: usize) -> bool {
    let is = |offset: isize, test: fn(char) -> bool| {
        at.checked_add_signed(offset)
            .and_then(|index| text.get(index))
            .is_some_and(|&c| test(c))
    };
    let letter = |offset| is(offset, |c| is_word(c) && !c.is_ascii_digit());
    let hyphen = |offset| is(offset, |c| c == '-');
    let dash = |start: isize, end: isize| {
        end - start >= 2
            && is(start - 1, |c| is_word(c) || "!\"'&.,?".contains(c))
            && is(end, is_word)
    };
    let follows_word = hyphen(-1) && letter(-2) && (letter(-3) || (hyphen(-3) && letter(-4)));
    let precedes_word = letter(0) && (letter(1) || (hyphen(1) && letter(2)));
    let run_of_hyphens = |step: isize, first: isize| {
        (0..)
            .take_while(|count| hyphen(first + count * step))
            .count() as isize
    };
    (follows_word && precedes_word)
        || (!hyphen(-1) && dash(0, run_of_hyphens(1, 0)))
        || (!hyphen(0) && dash(-run_of_hyphens(-1, -1), 0))
}

impl Wrapper {
    /// The words and the runs of spaces, last first.
    fn chunks<'a>(&self, text: &'a [char]) -> Vec<&'a [char]> {
        let is_gap = |at: usize| matches!(text[at], ' ' | '\t');
        let (mut chunks, mut end) = (Vec::new(), text.len());
        for at in (0..text.len()).rev() {
            if at == 0
                || is_gap(at) != is_gap(at - 1)
                || (self.break_on_hyphens && breaks_at(text, at))
            {
                chunks.push(&text[at..end]);
                end = at;
            }
        }
        chunks
    }

    pub fn wrap(&self, line: &str) -> Vec<String> {
        let text = Vec::from_iter(line.chars());
        let (mut chunks, mut lines) = (self.chunks(&text), Vec::new());
        while !chunks.is_empty() {
            chunks.pop_if(|chunk| !lines.is_empty() && is_blank(chunk));
            let (mut line, mut room) = (Vec::new(), self.width);
            while let Some(chunk) = chunks.pop_if(|chunk| chunk.len() <= room) {
                room -= chunk.len();
                line.push(chunk);
            }
            if let Some(long) = chunks.pop_if(|chunk| {
                chunk.len() > self.width && (self.break_long_words || line.is_empty())
            }) {
                let (head, tail) = long.split_at(self.cut(long, room));
                line.push(head);
                chunks.extend(Some(tail).filter(|tail| !tail.is_empty()));
            }
            line.pop_if(|chunk| is_blank(chunk));
            if !line.is_empty() {
                lines.push(String::from_iter(line.concat()));
            }
        }
        lines
    }

    /// How much of a word that is longer than a line goes into `room`.
    fn cut(&self, word: &[char], room: usize) -> usize {
        if !self.break_long_words {
            return word.len();
        }
        let hyphen = word[..room].iter().rposition(|&letter| letter == '-');
        hyphen
            .filter(|&at| self.break_on_hyphens && word[..at].iter().any(|&letter| letter != '-'))
            .map_or(room, |at| at + 1)
    }
}
