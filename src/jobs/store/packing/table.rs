//! Many rows of text that are much alike, as one short line.
//!
//! A row is its state's ID and name, then cells. Where a cell repeats one of those two, it has a
//! mark instead. The cells are stored column by column, and one that differs from the cell above
//! only in its digits is stored as the difference. That is deflated, and written in Base64.

use std::fmt::Write as _;
use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;

use super::Damaged;

pub const END_OF_CELL: char = '\n';
const END_OF_COLUMN: char = '\0';
const ID: &str = "\x01";
const NAME: &str = "\x02";
/// Alone, it repeats the cell above. A number after it is added to that cell's digits.
const AS_ABOVE: char = '\x03';

/// No more is packed, and so no more is unpacked, whoever wrote the row.
const MOST_BYTES: usize = 64 << 20;
const MOST_COLUMNS: usize = 64;
/// How many cells the row has, its ID, and its name.
const OWN_COLUMNS: usize = 3;
const MOST_DIGITS: usize = 18;
/// A shorter one would be found within other words.
const SHORTEST_NAME: usize = 3;

#[derive(Default)]
pub struct Table {
    columns: Vec<Column>,
    /// No less than a reader spends on it.
    bytes: usize,
}

#[derive(Default)]
struct Column {
    stored: String,
    above: String,
}

struct ColumnReader<'a> {
    stored: std::str::SplitTerminator<'a, char>,
    above: String,
}

impl Table {
    /// No text may hold a character below `\t`, and only `cells` an [`END_OF_CELL`]. It gives `None`
    /// once the table is too large.
    pub fn push(&mut self, id: &str, name: &str, cells: &str) -> Option<()> {
        let mark = |text: &str, part: &str, mark| match part.len() < SHORTEST_NAME {
            true => text.to_owned(),
            false => text.replace(part, mark),
        };
        let mut marked = mark(cells, name, NAME);
        if id != name {
            marked = mark(&marked, id, ID);
        }
        let count = marked.split(END_OF_CELL).count();
        let width = OWN_COLUMNS + count;
        self.bytes += id.len() + name.len() + cells.len() + OWN_COLUMNS;
        if width > MOST_COLUMNS || self.bytes > MOST_BYTES {
            return None;
        }
        (self.columns).resize_with(width.max(self.columns.len()), Column::default);
        let (count, name) = (count.to_string(), mark(name, id, ID));
        let row = [&*count, id, &*name].into_iter();
        for (column, cell) in (self.columns.iter_mut()).zip(row.chain(marked.split(END_OF_CELL))) {
            column.push(cell);
        }
        Some(())
    }

    pub fn pack(self) -> Option<String> {
        let mut deflater = ZlibEncoder::new(Vec::new(), Compression::new(4));
        for column in self.columns {
            write!(deflater, "{}{END_OF_COLUMN}", column.stored).ok()?;
        }
        deflater.try_finish().ok()?;
        let fits = deflater.total_in() <= MOST_BYTES as u64;
        fits.then(|| BASE64.encode(deflater.get_ref()))
    }
}

/// All the cells, row by row, with nothing between them.
pub fn unpack(packed: &str) -> Result<String, Damaged> {
    let deflated = BASE64.decode(packed).map_err(Damaged::by)?;
    let mut inflater = ZlibDecoder::new(deflated.as_slice()).take(MOST_BYTES as u64 + 1);
    let mut stored = String::new();
    inflater.read_to_string(&mut stored).map_err(Damaged::by)?;
    if stored.len() > MOST_BYTES {
        return Err(Damaged::TooLarge);
    }
    let columns = stored.split_terminator(END_OF_COLUMN).take(MOST_COLUMNS);
    let mut columns = Vec::from_iter(columns.map(|column| ColumnReader {
        stored: column.split_terminator(END_OF_CELL),
        above: String::new(),
    }));
    let [counts, ids, names, columns @ ..] = columns.as_mut_slice() else {
        return Err(Damaged::Misshapen);
    };
    let (mut text, mut name, mut room) = (String::new(), String::new(), MOST_BYTES);
    for _ in 0..counts.stored.clone().count() {
        let count: u8 = counts.next_cell()?.parse().map_err(Damaged::by)?;
        let id = ids.next_cell()?;
        spend(&mut room, id.len() + counts.above.len())?;
        name.clear();
        expand(names.next_cell()?, [id, ""], &mut name, &mut room)?;
        for column in columns.get_mut(..count.into()).ok_or(Damaged::Misshapen)? {
            expand(column.next_cell()?, [id, &name], &mut text, &mut room)?;
        }
    }
    Ok(text)
}

fn expand(cell: &str, names: [&str; 2], out: &mut String, room: &mut usize) -> Result<(), Damaged> {
    for piece in cell.split_inclusive(['\x01', '\x02']) {
        let (plain, name) = match (piece.strip_suffix(ID), piece.strip_suffix(NAME)) {
            (Some(plain), _) => (plain, names[0]),
            (_, Some(plain)) => (plain, names[1]),
            _ => (piece, ""),
        };
        spend(room, piece.len().max(plain.len() + name.len()))?;
        out.extend([plain, name]);
    }
    Ok(())
}

fn spend(room: &mut usize, bytes: usize) -> Result<(), Damaged> {
    *room = room.checked_sub(bytes).ok_or(Damaged::TooLarge)?;
    Ok(())
}

impl Column {
    fn push(&mut self, cell: &str) {
        if cell == self.above {
            self.stored.push(AS_ABOVE);
        } else {
            match difference(&self.above, cell) {
                Some(step) => write!(self.stored, "{AS_ABOVE}{step}").unwrap_or_default(),
                None => self.stored.push_str(cell),
            }
            cell.clone_into(&mut self.above);
        }
        self.stored.push(END_OF_CELL);
    }
}

impl ColumnReader<'_> {
    fn next_cell(&mut self) -> Result<&str, Damaged> {
        let cell = self.stored.next().ok_or(Damaged::Misshapen)?;
        match cell.strip_prefix(AS_ABOVE) {
            None => cell.clone_into(&mut self.above),
            Some("") => {}
            Some(step) => self.above = stepped(&self.above, step).ok_or(Damaged::Misshapen)?,
        }
        Ok(&self.above)
    }
}

fn difference(above: &str, cell: &str) -> Option<i64> {
    if above.len() != cell.len() {
        return None;
    }
    let (mut step, mut count) = (0, 0);
    for (&old, &new) in above.as_bytes().iter().zip(cell.as_bytes()) {
        if old.is_ascii_digit() && new.is_ascii_digit() && count < MOST_DIGITS {
            (step, count) = (step * 10 + i64::from(new) - i64::from(old), count + 1);
        } else if old != new || old.is_ascii_digit() {
            return None;
        }
    }
    Some(step)
}

fn stepped(above: &str, step: &str) -> Option<String> {
    let (number, width) = digits(above)?;
    let number = u64::try_from(number.checked_add(step.parse().ok()?)?).ok()?;
    let number = format!("{number:0width$}");
    let mut new = number.chars();
    let letters = above.chars().map(|old| match old.is_ascii_digit() {
        true => new.next(),
        false => Some(old),
    });
    letters.collect()
}

/// All of a text's digits as one number, and how many they are.
fn digits(text: &str) -> Option<(i64, usize)> {
    let mut digits = text.bytes().filter(u8::is_ascii_digit);
    digits.try_fold((0, 0), |(number, count), digit| {
        (count < MOST_DIGITS).then(|| (number * 10 + i64::from(digit - b'0'), count + 1))
    })
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn packed(columns: &[&str]) -> String {
        let mut deflater = ZlibEncoder::new(Vec::new(), Compression::fast());
        write!(deflater, "{}", columns.join("\0")).unwrap();
        BASE64.encode(deflater.finish().unwrap())
    }

    #[test]
    fn any_rows_come_back() {
        let random = &mut StdRng::seed_from_u64(1);
        let words = ["", "0", "9", "007", "999999999", "abc", "é", "-", "abc1"];
        let mut text = |most: usize, between: &str| {
            let count = random.random_range(0..=most);
            Vec::from_iter((0..count).map(|_| words[random.random_range(0..words.len())]))
                .join(between)
        };
        let (mut table, mut whole) = (Table::default(), String::new());
        for _ in 0..5000 {
            let cells = [text(3, ""), text(3, "\n"), text(2, "")].concat();
            table.push(&text(2, ""), &text(2, ""), &cells).unwrap();
            whole += &cells.replace('\n', "");
        }
        assert_eq!(unpack(&table.pack().unwrap()).unwrap(), whole);
    }

    #[test]
    fn what_would_unpack_to_too_much_is_refused() {
        let long = "x".repeat(1 << 20) + "\n";
        let again = "\x03\n".repeat(100);
        for columns in [
            ["1\n", "\n", "\n", &"x".repeat(MOST_BYTES)],
            ["1\n", &long, "\n", &"\x01".repeat(100)],
            [&"1\n".repeat(100), &again, &again, &(long.clone() + &again)],
            [&"0\n".repeat(100), &(long.clone() + &again), &again, ""],
        ] {
            assert!(matches!(unpack(&packed(&columns)), Err(Damaged::TooLarge)));
        }
        for columns in [["2\n", "\n", "\n", "a\n"], ["1\n", "\n", "\n", "\x03-1\n"]] {
            assert!(matches!(unpack(&packed(&columns)), Err(Damaged::Misshapen)));
        }
    }
}
