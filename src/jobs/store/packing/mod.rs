//! The `data` of a row of events, in either store. It is one of three texts:
//!
//! - a [`Record`] as JSON;
//! - `R` and a packed [`Table`] of that JSON, for a result with many states;
//! - `P` and a packed table of some of one host's state events, each as its time, a tab, its JSON
//!   and [`END_OF_EVENT`]. They are numbered in a row, and the last has the row's number.

mod table;

use std::fmt::{Display, Write};

use jiff::Timestamp;
use rsalt_output::as_json_data;
use rsalt_result::StateKey;
use rsalt_value::{Value, from_value, json, to_value};
use rsalt_wire::{Jid, StateLabel};

use self::table::{END_OF_CELL, Table};
use super::{NewEvent, Owed};
use crate::model::{HostReturn, Record};

/// The most events in one row. PostgreSQL's `event_numbers` steps by as much.
pub const MOST_PACKED: usize = 500;
/// Fewer gain little, and stay readable.
const FEWEST_PACKED: usize = 8;
/// Well within what the parser takes once the cells are joined.
const DEEPEST_PACKED: usize = rsalt_value::MAX_DEPTH / 2;
/// A host's progress is cut off at one frame's length, and JSON is longer.
const MOST_OF_A_HOST: usize = 4 * rsalt_wire::MAX_FRAME_LEN;
const END_OF_EVENT: char = '\x1e';

#[derive(Debug, thiserror::Error)]
pub enum Damaged {
    #[error("a packed event unpacks to more than is ever packed")]
    TooLarge,
    #[error("a packed event is incomplete")]
    Misshapen,
    #[error("{0}")]
    Unreadable(String),
}

pub struct PackedRow {
    pub jid: Jid,
    /// That of several events is the start which their `prog` tags share.
    pub tag: String,
    pub data: String,
    pub owed: Owed,
    pub time: Timestamp,
    /// How many events it holds.
    pub count: usize,
}

pub struct UnpackedRow {
    /// Each with its time, unless that is the row's.
    events: Vec<(Option<Timestamp>, Record)>,
    /// Of their JSON.
    pub bytes: usize,
}

impl Damaged {
    fn by(cause: impl Display) -> Self {
        Self::Unreadable(cause.to_string())
    }
}

impl PackedRow {
    pub fn of(event: &NewEvent) -> rsalt_value::Result<Self> {
        let packed = match &event.record {
            Record::HostDone(done) => pack_result(done),
            _ => None,
        };
        let plain = || to_json(&to_value(&event.record)?);
        Ok(Self {
            jid: event.jid.clone(),
            tag: event.record.tag(&event.jid),
            data: packed.map_or_else(plain, Ok)?,
            owed: event.owed,
            time: event.time,
            count: 1,
        })
    }

    /// For events of one host's states that are owed to nobody. One with no JSON is left out.
    pub fn of_progress(events: &[NewEvent]) -> Vec<Self> {
        let rows = |events: &[NewEvent]| match pack_progress(events) {
            Some(row) => vec![row],
            None => Vec::from_iter(events.iter().flat_map(Self::of)),
        };
        events.chunks(MOST_PACKED).flat_map(rows).collect()
    }
}

impl UnpackedRow {
    pub fn of(data: &str) -> Result<Self, Damaged> {
        let record = |text: &str| json::parse(text).and_then(from_value).map_err(Damaged::by);
        let timed = |text: &str| {
            let (time, text) = text.split_once('\t').ok_or(Damaged::Misshapen)?;
            let time = Timestamp::from_microsecond(time.parse().map_err(Damaged::by)?);
            Ok((Some(time.map_err(Damaged::by)?), record(text)?))
        };
        let (events, bytes) = match data.split_at_checked(1) {
            Some(("R", packed)) => {
                let text = table::unpack(packed)?;
                (vec![(None, record(&text)?)], text.len())
            }
            Some(("P", packed)) => {
                let text = table::unpack(packed)?;
                let events = text.split_terminator(END_OF_EVENT);
                if !(1..=MOST_PACKED).contains(&events.clone().count()) {
                    return Err(Damaged::Misshapen);
                }
                let events: Result<_, Damaged> = events.map(timed).collect();
                (events?, text.len())
            }
            _ => (vec![(None, record(data)?)], data.len()),
        };
        Ok(Self { events, bytes })
    }

    fn records(self) -> impl Iterator<Item = Record> {
        self.events.into_iter().map(|(_, record)| record)
    }

    /// For a row that holds one.
    pub fn record(self) -> Result<Record, Damaged> {
        self.records().next().ok_or(Damaged::Misshapen)
    }

    /// Those after `seen`, each with its number and time, from the row's.
    pub fn after(
        self,
        seen: i64,
        number: i64,
        time: Timestamp,
    ) -> impl Iterator<Item = (i64, Timestamp, Record)> {
        let first = number.saturating_sub(self.events.len() as i64 - 1);
        let numbered = (first..=number).zip(self.events);
        let unseen = numbered.filter(move |(number, _)| *number > seen);
        unseen.map(move |(number, (own, record))| (number, own.unwrap_or(time), record))
    }
}

/// Of some rows of one host.
pub fn records_of(rows: &[String]) -> Result<Vec<Record>, Damaged> {
    let (mut records, mut gained) = (Vec::new(), 0);
    for data in rows {
        let row = UnpackedRow::of(data)?;
        gained += row.bytes.saturating_sub(data.len());
        if gained > MOST_OF_A_HOST {
            return Err(Damaged::TooLarge);
        }
        records.extend(row.records());
    }
    Ok(records)
}

/// `data` need be given only where the tag ends in a slash.
pub fn tags_of(jid: &Jid, tag: String, data: Option<&str>) -> Result<Vec<String>, Damaged> {
    let Some(data) = data else {
        return Ok(vec![tag]);
    };
    let tags = Vec::from_iter(UnpackedRow::of(data)?.records().map(|it| it.tag(jid)));
    // They differ from the row's by a word and a number, so they cannot fill the memory.
    let are_its_own = tags.iter().all(|own| own.len() < tag.len() + 32);
    are_its_own.then_some(tags).ok_or(Damaged::TooLarge)
}

fn pack_result(done: &HostReturn) -> Option<String> {
    let states = done.value.as_dict()?;
    if states.len() < FEWEST_PACKED {
        return None;
    }
    let mut table = Table::default();
    table.push("", "", r#"{"HostDone":{"value":{"#)?;
    for (place, (key, report)) in states.iter().enumerate() {
        let key = quoted(key.as_str()?)?;
        let StateKey { id, name, .. } = StateKey::parse(&key)?;
        let mut cells = [if place == 0 { "" } else { "," }, &key, ":"].concat();
        add_report(&mut cells, &report)?;
        table.push(&id, &name, &cells)?;
    }
    let value = Value::None;
    let rest = to_value(&HostReturn {
        value,
        ..done.clone()
    })
    .ok()?;
    rest.as_dict()?.remove("value");
    let rest = to_json(&rest).ok()?;
    table.push("", "", &["},", rest.strip_prefix('{')?, "}"].concat())?;
    Some(format!("R{}", table.pack()?))
}

fn pack_progress(events: &[NewEvent]) -> Option<PackedRow> {
    let last = events.last().filter(|_| events.len() >= FEWEST_PACKED)?;
    let (mut table, mut cells, mut of_host) = (Table::default(), String::new(), "");
    for event in events {
        let (kind, host, state, report) = match &event.record {
            Record::StateStarted { host, state } => ("StateStarted", host, state, None),
            Record::StateFinished {
                host,
                state,
                report,
            } => ("StateFinished", host, state, Some(report)),
            _ => return None,
        };
        of_host = host;
        let StateLabel {
            id,
            name,
            function,
            sls,
            number,
            total,
        } = state;
        let [host, id, name, function, sls] = [host, id, name, function, sls].map(|it| quoted(it));
        let (host, id, name, function, sls) = (host?, id?, name?, function?, sls?);
        let time = event.time.as_microsecond();
        cells.clear();
        write!(
            cells,
            "{time}\t\n{{\"{kind}\":{{\"host\":{host},\"state\":{{\"id\":{id},\"name\":{name},\"total\":{total},\n\
             \"function\":{function},\n\"sls\":{sls},\n\"number\":{number}}}"
        )
        .ok()?;
        if let Some(report) = report {
            cells.push_str("\n,\"report\":");
            add_report(&mut cells, report)?;
        }
        cells.extend(['}', '}', END_OF_EVENT]);
        table.push(id.trim_matches('"'), name.trim_matches('"'), &cells)?;
    }
    Some(PackedRow {
        jid: last.jid.clone(),
        tag: format!("salt/job/{}/prog/{of_host}/", last.jid),
        data: format!("P{}", table.pack()?),
        owed: Owed::default(),
        time: last.time,
        count: events.len(),
    })
}

/// A cell for each of its fields.
fn add_report(cells: &mut String, report: &Value) -> Option<()> {
    cells.push('{');
    for (place, (key, value)) in report.as_dict()?.iter().enumerate() {
        cells.extend((place > 0).then_some(','));
        cells.push(END_OF_CELL);
        add_quoted(cells, key.as_str()?)?;
        cells.push(':');
        match &value {
            Value::Str(text) => add_quoted(cells, text)?,
            _ if nests_within(&value, DEEPEST_PACKED) => cells.push_str(&to_json(&value).ok()?),
            _ => return None,
        }
    }
    cells.push('}');
    Some(())
}

fn nests_within(value: &Value, depth: usize) -> bool {
    let inner = match value {
        Value::Dict(dict) => dict.values(),
        Value::Object(_) => return false,
        _ => value.to_vec().unwrap_or_default(),
    };
    (inner.iter()).all(|it| depth > 0 && nests_within(it, depth - 1))
}

fn quoted(text: &str) -> Option<String> {
    let mut out = String::with_capacity(text.len() + 2);
    add_quoted(&mut out, text).map(|()| out)
}

fn add_quoted(out: &mut String, text: &str) -> Option<()> {
    match text
        .bytes()
        .any(|it| it < b' ' || it == b'"' || it == b'\\')
    {
        true => out.push_str(&serde_json::to_string(text).ok()?),
        false => out.extend(["\"", text, "\""]),
    }
    Some(())
}

fn to_json(value: &Value) -> rsalt_value::Result<String> {
    json::dump_whole(&as_json_data(value), &Default::default())
}
