//! `--out grouped`: hosts that gave the same answer share an entry.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rsalt_output::{Format, Style, render};
use rsalt_value::{Value, dict};

use super::answer::Answer;

#[derive(Default)]
pub(super) struct Groups(IndexMap<String, (Answer, Vec<(usize, String)>)>);

impl Groups {
    /// `place` is the host's place in the roster.
    pub fn add(&mut self, place: usize, host: &str, mut answer: Answer) {
        answer.value = rsalt_result::without_times(&answer.value);
        let group = self
            .0
            .entry(answer.value.repr())
            .or_insert((answer, Vec::new()));
        group.1.push((place, host.to_owned()));
    }

    /// The largest group first, so that the odd ones end up next to the prompt.
    pub fn render(self, style: &Style) -> Vec<String> {
        let style = style.with("state_output_profile", false);
        let mut groups: Vec<_> = self.0.into_values().collect();
        groups.iter_mut().for_each(|(_, hosts)| hosts.sort());
        groups.sort_by_key(|(_, hosts)| (Reverse(hosts.len()), hosts[0].0));
        let entry = |(answer, hosts): (Answer, Vec<(usize, String)>)| {
            let names: Vec<_> = hosts.into_iter().map(|(_, name)| name).collect();
            let label = match names.as_slice() {
                [only] => only.clone(),
                _ => format!("{} ({} hosts)", fold(&names), names.len()),
            };
            let format = answer.format.filter(|format| *format == Format::Highstate);
            let style = style.with_failed(answer.is_error.then(|| label.clone()));
            render(
                format.unwrap_or(Format::Nested),
                &Value::from(dict! {label => answer.value}),
                &style,
            )
        };
        groups.into_iter().map(entry).collect()
    }
}

/// `web1, web2, web3, db` gives `web[1-3], db`.
pub(super) fn fold(names: &[String]) -> String {
    let label = |run: &[String]| match (run, numbered(&run[0]), numbered(&run[run.len() - 1])) {
        ([_, _, _, ..], Some([before, first, after]), Some([_, last, _])) => {
            format!("{before}[{first}-{last}]{after}")
        }
        _ => run.join(", "),
    };
    names
        .chunk_by(|a, b| successor(a).as_ref() == Some(b))
        .map(label)
        .collect::<Vec<_>>()
        .join(", ")
}

/// A name's last number, and what stands on each side of it.
fn numbered(name: &str) -> Option<[&str; 3]> {
    let end = name.rfind(|letter: char| letter.is_ascii_digit())? + 1;
    let before = name[..end].trim_end_matches(|letter: char| letter.is_ascii_digit());
    Some([before, &name[before.len()..end], &name[end..]])
}

fn successor(name: &str) -> Option<String> {
    let [before, digits, after] = numbered(name)?;
    let next = digits.parse::<u64>().ok()?.checked_add(1)?;
    Some(format!("{before}{next:00$}{after}", digits.len().min(20)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn runs_of_numbers_fold() {
        let names = "web08.eu web09.eu web10.eu web12.eu db1 db2 mail".split(' ');
        let folded = super::fold(&names.map(String::from).collect::<Vec<_>>());
        assert_eq!(folded, "web[08-10].eu, web12.eu, db1, db2, mail");
    }
}
