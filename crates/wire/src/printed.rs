//! A running command's output as messages: whole lines, in batches of a bounded size.

use std::collections::VecDeque;
use std::ops::Not;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// In bytes. The rest of a longer line is only in the result.
const LONGEST_LINE: usize = 4096;
/// A batch ends once its lines weigh this much.
const BATCH_WEIGHT: usize = 64 << 10;
const LINE_OVERHEAD: usize = 24;
/// Enough to find a secret that began on the line before.
const CONTEXT: usize = 48;
/// Lets the lines of a busy command gather.
const LIVE_PAUSE: Duration = Duration::from_millis(50);
const SLOW: Duration = Duration::from_secs(2);
const SLOW_PAUSE: Duration = Duration::from_millis(500);
/// How many bytes wait for the next batch. Live, they then go at once; else the oldest give way.
const MOST_WAITING: usize = 32 << 10;

/// How much of a command's output is sent while it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Streaming {
    #[default]
    Off,
    /// Its latest lines, once it has taken some seconds. A quick command costs nothing.
    WhenSlow,
    /// Every line, as it comes.
    Live,
}

/// Lines that a host's commands printed. The names here are part of the job store's format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Printed {
    /// The number of the first line, among all that the host has printed in the job.
    pub first: u64,
    /// How many lines were left out just before these.
    pub skipped: u64,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Line {
    pub text: String,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_stderr: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_cut: bool,
    /// The end of what the stream had before, where the batch does not show it. Masking takes it away.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
}

impl Printed {
    /// No honest host sends a longer frame of lines.
    pub const MAX_FRAME_LEN: usize = 4 * BATCH_WEIGHT;

    /// The number of the line that follows these.
    pub fn next(&self) -> u64 {
        self.first.saturating_add(self.lines.len() as u64)
    }

    /// For a reader who has had the lines before `next`. `None` if these are among them.
    pub fn after(mut self, next: &mut u64) -> Option<Self> {
        self.skipped = self.first.checked_sub(*next)?;
        *next = self.next();
        (!self.lines.is_empty()).then_some(self)
    }

    /// As part of a longer series of lines, which has come as far as `next`.
    #[must_use]
    pub fn renumbered(mut self, next: &mut u64) -> Self {
        self.first = next.saturating_add(self.skipped);
        *next = self.next();
        self
    }

    /// About how many bytes it takes to keep.
    pub fn weight(&self) -> usize {
        self.lines.iter().map(Line::weight).sum()
    }
}

impl Line {
    pub fn stream(&self) -> &'static str {
        if self.is_stderr { "stderr" } else { "stdout" }
    }

    /// With a sign, if it was cut.
    pub fn shown(&self) -> String {
        [self.text.as_str(), if self.is_cut { " [...]" } else { "" }].concat()
    }

    fn weight(&self) -> usize {
        self.text.len() + self.before.as_ref().map_or(0, String::len) + LINE_OVERHEAD
    }
}

/// Cuts one command's output into lines. A carriage return ends one too, as in a progress bar.
pub struct LineCutter {
    streaming: Streaming,
    not_before: Instant,
    /// What was read, each with whether it is stderr. It is cut only if it is to be sent.
    waiting: VecDeque<(bool, Vec<u8>)>,
    waiting_len: usize,
    streams: [Stream; 2],
    count: u64,
    skipped: u64,
    batches: Vec<Printed>,
    batch_weight: usize,
}

#[derive(Default)]
struct Stream {
    line: Vec<u8>,
    fate: Fate,
    after_return: bool,
    /// The last bytes before `line`, less the line ends.
    before: Vec<u8>,
    /// Whether the open batch shows those.
    is_continued: bool,
}

/// What becomes of the line that is being read.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Fate {
    #[default]
    Kept,
    /// Its start has been sent.
    Cut,
    /// Its start has given way.
    Skipped,
}

impl LineCutter {
    pub fn new(streaming: Streaming) -> Self {
        let wait = match streaming {
            Streaming::Live => Duration::ZERO,
            Streaming::WhenSlow | Streaming::Off => SLOW,
        };
        Self {
            streaming,
            not_before: Instant::now() + wait,
            waiting: VecDeque::new(),
            waiting_len: 0,
            streams: Default::default(),
            count: 0,
            skipped: 0,
            batches: Vec::new(),
            batch_weight: 0,
        }
    }

    pub fn take_in(&mut self, is_stderr: bool, bytes: &[u8]) {
        if self.streaming == Streaming::Off || bytes.is_empty() {
            return;
        }
        self.waiting.push_back((is_stderr, bytes.to_vec()));
        self.waiting_len += bytes.len();
        while self.streaming == Streaming::WhenSlow
            && self.waiting_len > MOST_WAITING
            && let Some((is_stderr, mut oldest)) = self.waiting.pop_front()
        {
            let kept = oldest.split_off(oldest.len().min(self.waiting_len - MOST_WAITING));
            self.waiting_len -= oldest.len();
            self.skip(is_stderr, &oldest);
            if !kept.is_empty() {
                self.waiting.push_front((is_stderr, kept));
            }
        }
    }

    /// When [`Self::take_due`] will have something to give, if no more is taken in.
    pub fn due_at(&self) -> Option<Instant> {
        (self.waiting_len > 0).then_some(self.not_before)
    }

    pub fn take_due(&mut self) -> Vec<Printed> {
        let now = Instant::now();
        if self.waiting_len <= MOST_WAITING && self.due_at().is_none_or(|due| due > now) {
            return Vec::new();
        }
        let is_live = self.streaming == Streaming::Live;
        self.not_before = now + if is_live { LIVE_PAUSE } else { SLOW_PAUSE };
        self.cut_waiting();
        std::mem::take(&mut self.batches)
    }

    /// All that is left, once the command has ended.
    pub fn finish(&mut self) -> Vec<Printed> {
        let was_quick = self.count == 0 && Instant::now() < self.not_before;
        if self.streaming != Streaming::Live && was_quick {
            return Vec::new();
        }
        self.cut_waiting();
        for is_stderr in [false, true] {
            if !self.stream(is_stderr).line.is_empty() {
                self.send_line(is_stderr, false);
            }
        }
        std::mem::take(&mut self.batches)
    }

    fn stream(&mut self, is_stderr: bool) -> &mut Stream {
        &mut self.streams[usize::from(is_stderr)]
    }

    fn skip(&mut self, is_stderr: bool, bytes: &[u8]) {
        self.skipped += bytes.iter().filter(|byte| **byte == b'\n').count() as u64;
        let stream = self.stream(is_stderr);
        let line = std::mem::take(&mut stream.line);
        stream.pass(&line);
        stream.pass(bytes);
        stream.after_return = false;
        stream.fate = match bytes.ends_with(b"\n") {
            true => Fate::Kept,
            false => Fate::Skipped,
        };
    }

    fn cut_waiting(&mut self) {
        self.waiting_len = 0;
        while let Some((is_stderr, bytes)) = self.waiting.pop_front() {
            for piece in bytes.split_inclusive(is_line_end) {
                match piece.split_last() {
                    Some((end, text)) if is_line_end(end) => {
                        self.extend_line(is_stderr, text);
                        self.end_line(is_stderr, *end);
                    }
                    _ => self.extend_line(is_stderr, piece),
                }
            }
        }
    }

    fn extend_line(&mut self, is_stderr: bool, text: &[u8]) {
        let stream = self.stream(is_stderr);
        stream.after_return &= text.is_empty();
        if stream.fate != Fate::Kept {
            return stream.pass(text);
        }
        stream.line.extend_from_slice(text);
        if stream.line.len() > LONGEST_LINE {
            // Half a letter would hide that a secret begins here.
            let starts_letter = |at: &usize| stream.line[*at] & 0xc0 != 0x80;
            let end = (LONGEST_LINE - 3..=LONGEST_LINE).rfind(starts_letter);
            let rest = stream.line.split_off(end.unwrap_or(LONGEST_LINE));
            self.send_line(is_stderr, true);
            let stream = self.stream(is_stderr);
            stream.fate = Fate::Cut;
            stream.pass(&rest);
        }
    }

    fn end_line(&mut self, is_stderr: bool, end: u8) {
        let stream = self.stream(is_stderr);
        let is_blank = stream.line.is_empty();
        match std::mem::take(&mut stream.fate) {
            Fate::Kept if is_blank && (stream.after_return || end == b'\r') => {
                return stream.after_return &= end == b'\r';
            }
            Fate::Kept => self.send_line(is_stderr, false),
            Fate::Skipped => self.skipped += 1,
            Fate::Cut => {}
        }
        self.stream(is_stderr).after_return = end == b'\r';
    }

    fn send_line(&mut self, is_stderr: bool, is_cut: bool) {
        if self.batches.is_empty() || self.batch_weight >= BATCH_WEIGHT || self.skipped > 0 {
            let skipped = std::mem::take(&mut self.skipped);
            self.count += skipped;
            self.batch_weight = 0;
            (self.streams.iter_mut()).for_each(|stream| stream.is_continued = false);
            self.batches.push(Printed {
                first: self.count,
                skipped,
                lines: Vec::new(),
            });
        }
        let stream = self.stream(is_stderr);
        let bytes = std::mem::take(&mut stream.line);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let line = Line {
            text: text(&bytes),
            is_stderr,
            is_cut,
            before: (!stream.is_continued).then(|| text(&stream.before)),
        };
        stream.pass(&bytes);
        stream.is_continued = !is_cut;
        self.count += 1;
        self.batch_weight += line.weight();
        if let Some(batch) = self.batches.last_mut() {
            batch.lines.push(line);
        }
    }
}

impl Stream {
    fn pass(&mut self, bytes: &[u8]) {
        let last = &bytes[bytes.len().saturating_sub(2 * CONTEXT)..];
        (self.before).extend(last.iter().filter(|byte| !is_line_end(byte)));
        (self.before).drain(..self.before.len().saturating_sub(CONTEXT));
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(bytes: &[u8], read_len: usize) -> Vec<String> {
        let (mut cutter, mut batches) = (LineCutter::new(Streaming::Live), Vec::new());
        for read in bytes.chunks(read_len) {
            cutter.take_in(false, read);
            cutter.not_before = Instant::now();
            batches.extend(cutter.take_due());
        }
        batches.extend(cutter.finish());
        let mut next = 0;
        for batch in &batches {
            assert_eq!(batch.clone().after(&mut next).unwrap().skipped, 0);
            assert!(batch.clone().after(&mut next).is_none());
            assert!(crate::encode(batch).unwrap().len() <= Printed::MAX_FRAME_LEN);
        }
        let lines = batches.iter().flat_map(|batch| &batch.lines);
        lines.map(Line::shown).collect()
    }

    #[test]
    fn lines_are_the_same_however_they_are_read() {
        let long = format!("x{}", "é".repeat(5000));
        let text = format!("één\n\ntty\r\n\r\n\r10%\r20%\r\r\n{long}\nlast");
        let cut = format!("{} [...]", &long[..LONGEST_LINE - 1]);
        for read_len in [1, 2, 3, 7, 4096, 1 << 16] {
            assert_eq!(
                lines_of(text.as_bytes(), read_len),
                ["één", "", "tty", "", "10%", "20%", &cut, "last"]
            );
        }
    }

    #[test]
    fn a_flood_comes_in_small_frames() {
        assert_eq!(lines_of(&b"\n".repeat(100_000), 1 << 16).len(), 100_000);
        assert_eq!(lines_of(&[0xff; 1 << 20], 1 << 16).len(), 1);
    }

    #[test]
    fn unasked_a_quick_command_sends_nothing_and_a_slow_one_its_latest_lines() {
        let text = String::from_iter((0..100_000).map(|number| format!("{number}\n")));
        let mut cutter = LineCutter::new(Streaming::WhenSlow);
        cutter.not_before += Duration::from_secs(3600);
        for read in text.as_bytes().chunks(50_001) {
            cutter.take_in(true, read);
            assert!(cutter.take_due().is_empty() && cutter.waiting_len <= MOST_WAITING);
        }
        assert!(cutter.finish().is_empty());
        cutter.not_before = Instant::now();
        let batches = cutter.take_due();
        assert_eq!(batches[0].lines[0].text, batches[0].skipped.to_string());
        assert_eq!(batches.last().unwrap().next(), 100_000);
    }
}
