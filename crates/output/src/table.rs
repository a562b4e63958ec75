//! `--out table`: each list becomes a table, and other values are left out.

use std::mem::discriminant;

use rsalt_value::Value;

use crate::Style;
use crate::color::Color;
use crate::nested::sorted;
use crate::text::width;

/// `None` where a list holds something that is not a row.
pub(crate) fn render(data: &Value, style: &Style) -> Option<String> {
    let setting = |name: &str| style.setting(&format!("out.table.{name}"));
    let text =
        |name, usual: &str| setting(name).map_or(usual.to_owned(), |value| value.to_string());
    let mut page = Page {
        style,
        lines: Vec::new(),
        rows_key: setting("rows_key").map(|key| key.to_string()),
        labels_key: setting("labels_key").map(|key| key.to_string()),
        has_header: style.flag("out.table.has_header", true),
        separate_rows: style.flag("out.table.separate_rows", true),
        rule: text("row_delimiter", "-"),
        between: text("delim", " | "),
        prefix: text("prefix", "| "),
        suffix: text("suffix", " |"),
        justify: text("justify", "center").to_lowercase(),
        cell_width: style.columns("out.table.width").unwrap_or(50),
    };
    let indent = style.columns("out.table.nested_indent").unwrap_or(0);
    if let (Some(title), Some(_)) = (setting("title"), &page.rows_key) {
        page.line(indent, Color::White, &title.to_string(), "\n");
    }
    page.value(data, indent)?;
    Some(page.lines.join("\n"))
}

struct Page<'a> {
    style: &'a Style,
    lines: Vec<String>,
    rows_key: Option<String>,
    labels_key: Option<String>,
    has_header: bool,
    separate_rows: bool,
    rule: String,
    between: String,
    prefix: String,
    suffix: String,
    justify: String,
    cell_width: usize,
}

impl Page<'_> {
    fn value(&mut self, value: &Value, indent: usize) -> Option<()> {
        let dict = match value {
            Value::Dict(dict) => dict,
            Value::List(rows) if self.rows_key.is_none() => {
                return self.table(&rows.to_vec(), None, indent);
            }
            _ => return Some(()),
        };
        let entries = match &self.rows_key {
            None => sorted(dict),
            Some(key) => match dict.get(key) {
                Some(rows) => vec![(key.clone(), rows)],
                None => {
                    return sorted(dict)
                        .iter()
                        .try_for_each(|entry| self.value(&entry.1, indent));
                }
            },
        };
        for (key, value) in entries {
            if self.rows_key.is_none() {
                self.line(indent, Color::DarkGray, &key, ":");
                self.line(indent, Color::DarkGray, "----------", "");
            }
            let labels = self.labels_key.as_ref().and_then(|key| dict.get(key));
            match value.to_vec() {
                Some(rows) => self.table(&rows, labels, indent)?,
                None => self.value(&value, indent + 4)?,
            }
        }
        Some(())
    }

    fn table(&mut self, rows: &[Value], labels: Option<Value>, indent: usize) -> Option<()> {
        let is_like = |first| {
            rows.iter()
                .all(|row| discriminant(row) == discriminant(first))
        };
        let Some(first) = rows.first().filter(|first| is_like(first)) else {
            return Some(());
        };
        let labels = match (labels, first) {
            (Some(labels), _) => Some(cells(&labels)?),
            (None, Value::Dict(row)) => {
                Some(sorted(row).iter().map(|cell| title(&cell.0)).collect())
            }
            (None, _) => None,
        };
        let has_header = self.has_header && labels.is_some();
        let rows: Option<Vec<_>> = labels
            .map(Some)
            .into_iter()
            .chain(rows.iter().map(cells))
            .collect();
        let rows: Vec<Vec<String>> = rows?
            .iter()
            .map(|row| row.iter().map(|cell| self.wrap(cell)).collect())
            .collect();
        self.draw(&rows, has_header, indent + 4);
        Some(())
    }

    fn draw(&mut self, rows: &[Vec<String>], has_header: bool, indent: usize) {
        let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
        for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
            widths[column] = cell.split('\n').map(width).fold(widths[column], usize::max);
        }
        let frame = width(&self.prefix) + width(&self.suffix);
        let gaps = width(&self.between) * widths.len().saturating_sub(1);
        let rule = self
            .rule
            .repeat(frame + gaps + widths.iter().sum::<usize>());
        if self.separate_rows {
            self.line(indent, Color::LightGray, &rule, "");
        }
        for (index, row) in rows.iter().enumerate() {
            let cells: Vec<Vec<&str>> = row.iter().map(|cell| cell.split('\n').collect()).collect();
            for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let piece =
                    |column: usize| cells.get(column).and_then(|cell| cell.get(line).copied());
                let padded = |(column, width)| self.pad(piece(column).unwrap_or(""), width);
                let pieces: Vec<_> = widths.iter().copied().enumerate().map(padded).collect();
                let text = format!(
                    "{}{}{}",
                    self.prefix,
                    pieces.join(&self.between),
                    self.suffix
                );
                self.line(indent, Color::White, &text, "");
            }
            if self.separate_rows || (has_header && index == 0) {
                self.line(indent, Color::LightGray, &rule, "");
            }
        }
    }

    fn wrap(&self, cell: &str) -> String {
        let mut wrapped = String::new();
        let mut column = 0;
        for (index, word) in cell.split(' ').enumerate() {
            if index > 0 {
                let is_full = column + word.split('\n').next().map_or(0, width) >= self.cell_width;
                wrapped.push(if is_full { '\n' } else { ' ' });
                column = if is_full { 0 } else { column + 1 };
            }
            wrapped.push_str(word);
            column = word
                .rsplit_once('\n')
                .map_or(column + width(word), |(_, tail)| width(tail));
        }
        wrapped
    }

    fn pad(&self, text: &str, columns: usize) -> String {
        let spare = columns - width(text);
        let left = match self.justify.as_str() {
            "left" => 0,
            "right" => spare,
            // Python's `str.center` puts the odd space on the left in a column of odd width.
            _ => spare / 2 + (spare & columns & 1),
        };
        format!("{}{text}{}", " ".repeat(left), " ".repeat(spare - left))
    }

    fn line(&mut self, indent: usize, color: Color, text: &str, suffix: &str) {
        self.lines.push(format!(
            "{}{}{suffix}",
            " ".repeat(indent),
            self.style.paint(color, text)
        ));
    }
}

fn cells(row: &Value) -> Option<Vec<String>> {
    match row {
        Value::Dict(row) => Some(sorted(row).iter().map(|cell| cell.1.to_string()).collect()),
        Value::List(row) => row
            .iter()
            .map(|cell| cell.as_str().map(str::to_owned))
            .collect(),
        Value::Str(cell) => Some(vec![cell.to_string()]),
        _ => None,
    }
}

/// `mount_point` gives `Mount Point`.
fn title(key: &str) -> String {
    let mut label = String::new();
    let mut in_word = false;
    for letter in key.replace('_', " ").chars() {
        match in_word {
            true => label.extend(letter.to_lowercase()),
            false => label.extend(letter.to_uppercase()),
        }
        in_word = letter.is_alphabetic();
    }
    label
}
