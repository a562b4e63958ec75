//! What `external_auth` lets a user do.

use rsalt_pattern::Regex;
use rsalt_value::{Args, Dict, List, Value, dict};

use crate::model::Work;

/// The right to give hosts in a request.
const INLINE_HOSTS: &str = "hosts";
/// The right to run orchestrations. No rule for runners gives it.
const ORCHESTRATE: &str = "orchestrate";

#[derive(Clone, Default)]
pub struct Rules {
    /// For the reply to a login.
    pub as_written: Vec<Value>,
    pub gives_hosts: bool,
    grants: Vec<Grant>,
    runners: Vec<Regex>,
    /// For the names of SLS files.
    orchestrations: Vec<Regex>,
}

#[derive(Clone)]
struct Grant {
    /// A compound expression. `None` is every host.
    target: Option<String>,
    function: Regex,
    /// All of it, in the words of the rule.
    described: Dict,
    /// Whether the rule lists the arguments, even as none.
    is_limited: bool,
    /// `None` takes any value.
    args: Vec<Option<Regex>>,
    kwargs: Vec<(String, Option<Regex>)>,
}

/// Where a user may run some work.
pub enum Reach<'a> {
    Everywhere,
    /// Compound expressions.
    Within(Vec<&'a str>),
}

impl Rules {
    /// Adds one user's list. An error says what is wrong with it.
    pub fn add(&mut self, rules: &Value) -> Result<(), String> {
        for rule in items(rules) {
            match &rule {
                Value::Str(text) => match text.strip_prefix('@') {
                    Some(module) => self.add_special(module, &".*".into())?,
                    None => self.add_grants(None, &rule)?,
                },
                Value::Dict(targets) => {
                    for (target, functions) in targets {
                        let target = target.to_string();
                        match target.strip_prefix('@') {
                            Some(module) => self.add_special(module, &functions)?,
                            None => self.add_grants(Some(&target), &functions)?,
                        }
                    }
                }
                _ => return Err(format!("{} is not a rule", rule.repr())),
            }
            self.as_written.push(rule);
        }
        Ok(())
    }

    pub fn reach(&self, work: &Work) -> Reach<'_> {
        let grants = self.grants.iter().filter(|grant| grant.covers(work));
        let targets = grants.map(|grant| grant.target.as_deref());
        targets
            .collect::<Option<_>>()
            .map_or(Reach::Everywhere, Reach::Within)
    }

    /// Whether the function may be run at all, on some host and with some arguments.
    pub fn mentions(&self, function: &str) -> bool {
        self.grants.iter().any(|it| fits(&it.function, function))
    }

    pub fn described(&self) -> Vec<Dict> {
        Vec::from_iter(self.grants.iter().map(|grant| grant.described.clone()))
    }

    pub fn orchestrates(&self) -> bool {
        !self.orchestrations.is_empty()
    }

    pub fn may_orchestrate(&self, sls: &str) -> bool {
        self.orchestrations.iter().any(|rule| fits(rule, sls))
    }

    pub fn may_use_runner(&self, function: &str) -> bool {
        self.runners.iter().any(|rule| fits(rule, function))
    }

    /// Whether the user may read every host's pillar anyway.
    pub fn may_see_pillar(&self) -> bool {
        let work = Work::Call {
            function: "pillar.items".to_owned(),
            args: Args::new(),
        };
        matches!(self.reach(&work), Reach::Everywhere)
    }

    fn add_special(&mut self, module: &str, functions: &Value) -> Result<(), String> {
        let prefix = match module {
            INLINE_HOSTS => {
                self.gives_hosts = true;
                return Ok(());
            }
            ORCHESTRATE => {
                for name in items(functions) {
                    let text = name
                        .as_str()
                        .ok_or("'@orchestrate' takes names of SLS files")?;
                    self.orchestrations.push(whole(text)?);
                }
                return Ok(());
            }
            "wheel" | "wheels" => return Ok(()),
            "runner" | "runners" => String::new(),
            _ => format!(r"{}\.", rsalt_pattern::escape(module)),
        };
        for function in items(functions) {
            let text = function.as_str();
            let text = text.ok_or("a runner's arguments cannot be limited")?;
            self.runners.push(whole(&format!("{prefix}(?:{text})"))?);
        }
        Ok(())
    }

    fn add_grants(&mut self, target: Option<&str>, functions: &Value) -> Result<(), String> {
        let target = target.filter(|target| *target != "*");
        for function in items(functions) {
            let limited = match function {
                Value::Dict(limited) => limited,
                name => Dict::from_iter([(name, Dict::new())]),
            };
            for (name, limits) in limited {
                self.grants.push(Grant::new(target, &name, &limits)?);
            }
        }
        Ok(())
    }
}

impl Grant {
    fn new(target: Option<&str>, function: &Value, limits: &Value) -> Result<Self, String> {
        let wrong = || format!("under {function}, expected `args: [...]` or `kwargs: {{...}}`");
        let (mut args, mut kwargs) = (List::new(), Dict::new());
        for (key, value) in limits.as_dict().ok_or_else(wrong)? {
            match (key.as_str(), value) {
                (Some("args"), Value::List(given)) => args = given,
                (Some("kwargs"), Value::Dict(given)) => kwargs = given,
                _ => return Err(wrong()),
            }
        }
        let limit = |value: Value| match value {
            Value::None => Ok(None),
            value => whole(&value.to_string()).map(Some),
        };
        let named = |(name, value): (Value, Value)| Ok((name.to_string(), limit(value)?));
        Ok(Self {
            target: target.map(str::to_owned),
            function: whole(&function.to_string())?,
            described: dict! {
                "target" => target,
                "function" => function.to_string(),
                "any_arguments" => !limits.is_truthy(),
                "args" => args.clone(),
                "kwargs" => kwargs.clone(),
            },
            is_limited: limits.is_truthy(),
            args: args.iter().map(limit).collect::<Result<_, _>>()?,
            kwargs: kwargs.iter().map(named).collect::<Result<_, String>>()?,
        })
    }

    fn covers(&self, work: &Work) -> bool {
        let args = match work {
            Work::Call { args, .. } => args.clone(),
            Work::Raw { command } => Args::new().arg(command.as_str()),
            Work::Collect => return false,
        };
        let allows = |limit: &Option<Regex>, given: Option<&Value>| {
            given.is_some_and(|value| limit.iter().all(|rule| fits(rule, &value.to_string())))
        };
        // Salt lets further arguments pass, though `shell=` or `env=` change what a command does.
        let has_others =
            args.positional.len() > self.args.len() || args.named.len() > self.kwargs.len();
        let mut by_place = self.args.iter().enumerate();
        fits(&self.function, work.function())
            && !(self.is_limited && has_others)
            && by_place.all(|(place, limit)| allows(limit, args.positional.get(place)))
            && (self.kwargs.iter()).all(|(name, limit)| allows(limit, args.named.get(name)))
    }
}

fn items(value: &Value) -> Vec<Value> {
    match value {
        Value::None => Vec::new(),
        Value::List(items) => items.to_vec(),
        one => vec![one.clone()],
    }
}

/// Salt matches only the start, so that its `cmd.run: {args: [uptime]}` lets `uptime; rm` pass.
fn whole(rule: &str) -> Result<Regex, String> {
    rsalt_pattern::regex(rule)
        .and_then(|_| rsalt_pattern::regex(&format!(r"(?:{rule})\Z")))
        .map_err(|error| format!("`{rule}` is not a regular expression: {error}"))
}

fn fits(rule: &Regex, text: &str) -> bool {
    rule.matches_start(text) == Ok(true)
}
