//! A crontab in Salt's layout: the user's own lines, a marker, and then the managed ones. Every
//! line keeps its place, since a variable such as `MAILTO` holds for the jobs below it.

use std::fmt::{self, Display};

use super::job::{IDENTIFIER, Job};

pub const MARKER: &str = "# Lines below here are managed by Salt, do not edit";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Present,
    New,
    Updated,
    Absent,
    Removed,
}

impl Outcome {
    pub fn is_change(self) -> bool {
        !matches!(self, Self::Present | Self::Absent)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Present => "present",
            Self::New => "new",
            Self::Updated => "updated",
            Self::Absent => "absent",
            Self::Removed => "removed",
        }
    }
}

enum Meaning {
    Marker,
    Variable { name: String, value: String },
    Job(Job),
    Other,
}

struct Item {
    /// A line with its end. A job has its comment lines too.
    text: String,
    meaning: Meaning,
}

impl Item {
    fn of_job(job: Job) -> Self {
        Self {
            text: job.to_string(),
            meaning: Meaning::Job(job),
        }
    }

    fn job(&self) -> Option<&Job> {
        match &self.meaning {
            Meaning::Job(job) => Some(job),
            _ => None,
        }
    }

    fn variable(&self) -> Option<(&str, &str)> {
        match &self.meaning {
            Meaning::Variable { name, value } => Some((name, value)),
            _ => None,
        }
    }

    fn is_other(&self) -> bool {
        matches!(self.meaning, Meaning::Other)
    }

    fn is_remark(&self) -> bool {
        self.is_other() && self.text.starts_with('#')
    }
}

#[derive(Default)]
pub struct Table {
    items: Vec<Item>,
}

impl Table {
    pub fn parse(text: &str) -> Self {
        let (mut table, mut is_managed) = (Self::default(), false);
        for whole in text.split_inclusive('\n') {
            let line = whole.trim_end_matches(['\r', '\n']);
            let mut text = format!("{}\n", whole.trim_end_matches('\n'));
            let meaning = if line == MARKER {
                is_managed = true;
                Meaning::Marker
            } else if let Some(job) = Job::parse(line) {
                let remarks = table.take_remarks(is_managed);
                text.insert_str(0, &remarks);
                if is_managed || !remarks.is_empty() {
                    Meaning::Job(job.labelled(&remarks))
                } else {
                    Meaning::Other
                }
            } else if is_managed
                && !line.trim_start().starts_with('#')
                && let Some((name, value)) = line.split_once('=')
            {
                Meaning::Variable {
                    name: name.trim().to_owned(),
                    value: value.trim_start().to_owned(),
                }
            } else {
                Meaning::Other
            };
            table.items.push(Item { text, meaning });
        }
        table
    }

    /// Takes the comment lines of the job that comes next. Among the user's own lines, that is
    /// only a line with an identifier.
    fn take_remarks(&mut self, is_managed: bool) -> String {
        let has_tag = |item: &Item| item.is_remark() && item.text.contains(IDENTIFIER);
        let backwards = || self.items.iter().rev();
        let count = if is_managed {
            let is_blank = |item: &Item| item.text.trim().is_empty();
            let mut near = backwards().take_while(|item| item.is_remark() || is_blank(item));
            let to_tag = near.position(has_tag).unwrap_or(0);
            to_tag
                + backwards()
                    .skip(to_tag)
                    .take_while(|item| item.is_remark())
                    .count()
        } else {
            usize::from(self.items.last().is_some_and(has_tag))
        };
        let remarks = self.items.drain(self.items.len() - count..);
        remarks.map(|item| item.text).collect()
    }

    /// The index of the marker, or where it would go.
    fn marker(&self) -> usize {
        let is_marker = |item: &Item| matches!(item.meaning, Meaning::Marker);
        self.items
            .iter()
            .position(is_marker)
            .unwrap_or(self.items.len())
    }

    fn ensure_marker(&mut self) {
        if self.marker() == self.items.len() {
            self.items.push(Item {
                text: format!("{MARKER}\n"),
                meaning: Meaning::Marker,
            });
        }
    }

    /// The lines above the marker.
    pub fn own_lines(&self) -> Vec<&str> {
        let above = &self.items[..self.marker()];
        above.iter().flat_map(|item| item.text.lines()).collect()
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.items.iter().filter_map(Item::job)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.items.iter().filter_map(Item::variable)
    }

    /// The index of the job that `wanted` stands for.
    fn find(&self, wanted: &Job) -> Option<usize> {
        let first = |fits: &dyn Fn(&Job) -> bool| {
            self.items
                .iter()
                .position(|item| item.job().is_some_and(fits))
        };
        let is_same = |job: &Job| {
            job.command == wanted.command && job.times == wanted.settled(Some(job)).times
        };
        first(&|job| job.identifier.is_some() && job.identifier == wanted.identifier)
            // A state that names no identifier stores the command as one.
            .or_else(|| {
                first(&|job| is_same(job) && job.identifier.iter().all(|it| *it == job.command))
            })
            .or_else(|| first(&|job| job.is(&wanted.command, None)))
    }

    pub fn set_job(&mut self, wanted: &Job) -> Outcome {
        let Some(index) = self.find(wanted) else {
            self.add_job(wanted.settled(None));
            return Outcome::New;
        };
        let old = self.items[index].job();
        let new = wanted.settled(old);
        let is_right = old == Some(&new);
        let mut position = 0..;
        let copies = self.remove(|item| {
            position.next() > Some(index)
                && new.identifier.is_some()
                && item
                    .job()
                    .is_some_and(|job| job.identifier == new.identifier)
        });
        if is_right {
            return if copies.is_change() {
                Outcome::Updated
            } else {
                Outcome::Present
            };
        }
        // Above the marker, the first lines of a long comment would be taken for the user's.
        if index < self.marker() && new.comment.iter().any(|text| text.contains('\n')) {
            self.items.remove(index);
            self.add_job(new);
        } else {
            self.items[index] = Item::of_job(new);
        }
        Outcome::Updated
    }

    /// As in Salt, jobs with a time such as `@reboot` come last. Comments at the end stay there,
    /// or they would become the job's.
    fn add_job(&mut self, job: Job) {
        self.ensure_marker();
        let follows = |item: &&Item| {
            item.is_other() || (!job.is_special() && item.job().is_some_and(Job::is_special))
        };
        let index = self.items.len() - self.items.iter().rev().take_while(follows).count();
        self.items.insert(index, Item::of_job(job));
    }

    pub fn remove_jobs(&mut self, matches: impl Fn(&Job) -> bool) -> Outcome {
        self.remove(|item| item.job().is_some_and(&matches))
    }

    /// Sets the first line of this name. A later one is there for the jobs below it.
    pub fn set_variable(&mut self, name: &str, value: &str) -> Outcome {
        let value = match value.trim_start() {
            "" => "\"\"",
            value => value,
        };
        let new = Item {
            text: format!("{name}={value}\n"),
            meaning: Meaning::Variable {
                name: name.to_owned(),
                value: value.to_owned(),
            },
        };
        let is_named = |item: &Item| item.variable().is_some_and(|(own, _)| own == name);
        match self.items.iter().position(is_named) {
            Some(index) if self.items[index].variable() == new.variable() => Outcome::Present,
            Some(index) => {
                self.items[index] = new;
                Outcome::Updated
            }
            None => {
                self.ensure_marker();
                let start = self.marker() + 1;
                let leading = self.items[start..]
                    .iter()
                    .take_while(|it| it.variable().is_some());
                let index = start + leading.count();
                self.items.insert(index, new);
                Outcome::New
            }
        }
    }

    pub fn remove_variable(&mut self, name: &str) -> Outcome {
        self.remove(|item| item.variable().is_some_and(|(own, _)| own == name))
    }

    fn remove(&mut self, mut matches: impl FnMut(&Item) -> bool) -> Outcome {
        let before = self.items.len();
        self.items.retain(|item| !matches(item));
        if self.items.len() < before {
            Outcome::Removed
        } else {
            Outcome::Absent
        }
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.items
            .iter()
            .try_for_each(|item| out.write_str(&item.text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_written_by_hand_below_the_marker_survive() {
        let text = format!("{MARKER}\nA = b\n1\t2 * * *  job  x\n# last\n");
        assert_eq!(Table::parse(&text).to_string(), text);
    }

    #[test]
    fn a_random_time_is_chosen_once() {
        let job = Job::parse("9:12 random * * * job").unwrap();
        let mut table = Table::default();
        assert_eq!(table.set_job(&job).word(), "new");
        let minute = table.jobs().next().unwrap().times[0].parse::<u32>();
        assert!((9..=12).contains(&minute.unwrap()));
        assert_eq!(
            Table::parse(&table.to_string()).set_job(&job).word(),
            "present"
        );
    }
}
