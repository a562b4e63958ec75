//! What `grains=` gives: grains for every host, or the output of `grains.items` for many.

use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Dict, Value, json};
use serde::de::IgnoredAny;

use crate::model::Host;

#[derive(Default)]
pub struct GivenGrains {
    for_all: Dict,
    /// A host that gave no grains has its error here.
    by_host: Dict,
}

impl GivenGrains {
    /// `is_host` says whether the roster has an id.
    pub fn sort(given: &Dict, is_host: &dyn Fn(&str) -> bool) -> Self {
        let is_an_answer = |(id, grains): (Value, Value)| grains.get("id") == Some(id);
        let is_a_hosts =
            |(id, grains): (Value, Value)| grains.as_dict().is_some() && is_host(&id.to_string());
        let is_failure = |(_, answer): (Value, Value)| answer.get("retcode").is_some();
        // `salt-call` names no host.
        let local = given.get_dict("local").filter(|it| it.contains_key("id"));
        match local {
            Some(grains) if given.len() == 1 => Self::for_all(grains),
            _ if given.iter().any(is_an_answer)
                || given.iter().all(is_a_hosts)
                || given.iter().all(is_failure) =>
            {
                let by_id = given.iter().map(|(id, grains)| (id.to_string(), grains));
                Self {
                    by_host: by_id.collect(),
                    ..Self::default()
                }
            }
            _ => Self::for_all(given.clone()),
        }
    }

    fn for_all(for_all: Dict) -> Self {
        Self {
            for_all,
            ..Self::default()
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = String> {
        self.by_host.keys().into_iter().map(|id| id.to_string())
    }

    /// The answer of a lone host also serves for a host of another name.
    pub fn lend_to(&self, id: &str) {
        if let [(_, grains)] = &self.by_host.entries()[..] {
            self.by_host.insert(id, grains.clone());
        }
    }

    /// The error is a warning that the output has none for this host.
    pub fn of(&self, host: &Host) -> Result<Dict, Diagnostic> {
        if self.by_host.is_empty() {
            return Ok(self.for_all.clone());
        }
        let answer = self.by_host.get_dict(&host.id);
        answer
            .filter(|it| !it.contains_key("retcode"))
            .ok_or_else(|| {
                Diagnostic::warning("`grains` has the grains of other hosts, and none for these")
                    .hint("run `grains.items` again, or leave these hosts out of the target")
            })
    }
}

/// A file as the outputters `nested`, `json` and `yaml` write it: one document, or one for each host.
pub fn parse(text: &str) -> Result<Value, String> {
    if super::nested::is_in(text) {
        return super::nested::parse(text);
    }
    let documents = json_documents(text).filter(|all| !all.is_empty());
    match documents {
        Some(all) => Ok(all.iter().flatten().collect::<Dict>().into()),
        None => rsalt_yaml::load(text).map_err(|error| {
            format!("{error}. It must be JSON, YAML or the usual output of a job")
        }),
    }
}

fn json_documents(text: &str) -> Option<Vec<Dict>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut documents, mut start) = (Vec::new(), 0);
    while let Some(document) = stream.next() {
        document.ok()?;
        let end = stream.byte_offset();
        documents.push(json::parse(&text[start..end]).ok()?.as_dict()?.clone());
        start = end;
    }
    Some(documents)
}
