//! The states of `before_each` and `after_each`: running them for a host, and keeping them for an undo.

use std::sync::Arc;

use rsalt_secrets::texts_of;
use rsalt_sls::slots::is_slot;
use rsalt_value::{Args, Dict, Value};

use super::call::{Call, Ended};
use super::executor::Steps;
use super::host_arguments::{AFTER, BEFORE, HostStep, Wrap, call_arguments};
use crate::model::{CallSpec, Work};

/// In the states around a host, it stands for the host's id.
pub(super) const HOST: &str = "__host__";
/// Arguments that need the orchestration's own pillar or functions, or are commands that it does not store.
#[rustfmt::skip]
const NOT_FOR_LATER: [&str; 7] = [
    "contents_pillar", "template", "fail_function", "health", "onlyif", "unless", "check_cmd",
];

impl Steps<'_> {
    /// The step's two lists, unless they hold a secret or need more than their own text.
    pub fn wraps_to_store(&self, call: &Call, step: &HostStep) -> Option<Dict> {
        let lists = [BEFORE, AFTER].map(|name| Some((name, call.args.get(name)?)));
        let lists = Dict::from_iter(lists.into_iter().flatten());
        // Reading `arg` as words may have made a secret of a part of it.
        let read = step.before.iter().chain(&step.after).map(|it| &it.args);
        let texts = Vec::from_iter(read.chain([&lists]).flat_map(|it| texts_of(&it.into())));
        let is_plain = texts.iter().all(|it| {
            let text = it.to_string();
            !is_slot(it) && self.conductor.secrets.for_log(&text) == text
        });
        (is_plain && step.before.iter().chain(&step.after).all(stands_alone)).then_some(lists)
    }

    /// Of the children of earlier tries, only those count that came after the one at `since`.
    pub fn wrap(
        &self,
        main: &Call,
        id: &str,
        list: &str,
        wraps: &[Wrap],
        since: Option<usize>,
    ) -> Result<(), String> {
        for (number, wrap) in (1..).zip(wraps) {
            let name = format!("{} {number}", word_for(list));
            let args = dict_for_host(&wrap.args, id);
            args.extend((!args.contains_key("name")).then_some(("name", &main.id)));
            // The hosts of one batch all ask the same balancer.
            let queues = wrap.function == "salt.state" && !args.contains_key("queue");
            args.extend(queues.then_some(("queue", true)));
            let mut call = Call {
                title: format!("{}, {name}", main.title),
                function: wrap.function.clone(),
                args,
                snapshot: Arc::clone(&main.snapshot),
                reacts: false,
                ..main.with_part(&name)
            };
            let earlier = self.past.last_child(&call).map(|it| it.0);
            call.is_fresh = since.is_none() || earlier < since;
            let Ended {
                result, changes, ..
            } = self.perform(&call);
            if result.failed() {
                let said = changes
                    .stored
                    .get("ret")
                    .filter(|_| wrap.function == "salt.function");
                let said = said
                    .or(changes.stored.get("stderr"))
                    .map(|it| format!(" {it}"));
                let (function, comment) = (&wrap.function, result.comment);
                return Err(format!(
                    "{function} in `{list}` failed: {comment}{}",
                    said.unwrap_or_default()
                ));
            }
        }
        Ok(())
    }
}

fn stands_alone(Wrap { function, args }: &Wrap) -> bool {
    let name = Value::from(args.get("name")).to_string();
    let named = args.iter().map(|(name, it)| (name.to_string(), it));
    let own = Args {
        positional: Vec::new(),
        named: named.collect(),
    };
    let is_stored = |function: &str, args: Args| {
        let function = function.to_owned();
        let call = CallSpec::of(&Work::Call { function, args }, &[]);
        (call.positional.iter().chain(call.named.values())).all(|it| it.plain().is_some())
    };
    let is_harmless = |it: &Value| it.as_str() == Some(HOST) || matches!(it, Value::Bool(_));
    !NOT_FOR_LATER.iter().any(|it| args.contains_key(it))
        && match function.as_str() {
            "salt.function" => call_arguments(args).is_ok_and(|it| is_stored(&name, it)),
            "salt.state" => args.get("pillar").is_none_or(|pillar| {
                pillar
                    .as_dict()
                    .is_some_and(|it| it.values().iter().all(is_harmless))
            }),
            "salt.runner" => !name.starts_with("state."),
            "salt.parallel_runners" => false,
            _ => is_stored("state.single", own),
        }
}

/// Whether a child job of a rolling step, with this part, ran one of these states.
pub(super) fn is_wrap(part: &str) -> bool {
    let mut words = part.split(' ').skip(1);
    words.any(|it| [BEFORE, AFTER].map(word_for).contains(&it))
}

pub(super) fn left_out_of_service(id: &str) -> String {
    format!("`{AFTER}` did not run for {id}, which stays as `{BEFORE}` left it.")
}

fn word_for(list: &str) -> &str {
    list.trim_end_matches("_each")
}

fn dict_for_host(all: &Dict, id: &str) -> Dict {
    all.iter()
        .map(|(key, it)| (for_host(&key, id), for_host(&it, id)))
        .collect()
}

fn for_host(value: &Value, id: &str) -> Value {
    match value {
        Value::Str(text) => text.replace(HOST, id).into(),
        Value::List(items) => items.iter().map(|it| for_host(&it, id)).collect(),
        Value::Dict(all) => dict_for_host(all, id).into(),
        other => other.clone(),
    }
}
