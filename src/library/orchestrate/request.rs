//! What an orchestration is asked to run.

use rsalt_diagnostic::closest_name;
use rsalt_value::{Args, Dict, List, Value, dict};
use rsalt_wire::Jid;

use crate::config::{as_flag, as_names};
use crate::jobs::arguments::BadArgument;
use crate::model::{Config, ORCHESTRATE, ORCHESTRATE_UNDO, Work};

const SINGLE: &str = "runner.state.orchestrate_single";
const HIGH: &str = "runner.state.orchestrate_high";
const OPTIONS: [&str; 6] = ["saltenv", "test", "exclude", "pillar", "pillarenv", "queue"];

/// Which of Salt's runners it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Sls,
    Single,
    High,
    Show,
}

pub(super) enum Source {
    Sls(Vec<String>),
    High(Value),
    /// The tries of another orchestration, newest first.
    Undo {
        tries: Vec<Jid>,
        is_forced: bool,
    },
}

pub(super) struct Request {
    pub source: Source,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    pub pillar: Option<Dict>,
    pub exclude: Vec<Value>,
    pub is_dry: bool,
}

impl Form {
    /// In order, with spaces between.
    pub const fn parameters(self) -> &'static str {
        match self {
            Self::Sls => "mods saltenv test exclude pillar pillarenv",
            Self::Single => "fun name test queue pillar",
            Self::High => "data test queue pillar",
            Self::Show => "mods saltenv test queue pillar pillarenv",
        }
    }

    /// The work with what it must be given by place, and all else by name.
    pub fn work(self, given: Args) -> Result<Work, BadArgument> {
        let (function, required) = match self {
            Self::Sls | Self::Show => (ORCHESTRATE, 1),
            Self::Single => (SINGLE, 2),
            Self::High => (HIGH, 1),
        };
        let names = Vec::from_iter(self.parameters().split(' '));
        let (mut named, mut positional) = (given.named, Vec::new());
        if given.positional.len() > names.len() {
            return Err(BadArgument(format!("it takes only {}", names.join(", "))));
        }
        for (name, value) in names.iter().zip(given.positional) {
            if named.insert((*name).to_owned(), value).is_some() {
                return Err(BadArgument(format!("`{name}` is given twice")));
            }
        }
        for name in &names[..required] {
            let missing = || BadArgument(format!("give `{name}`; it takes {}", names.join(", ")));
            positional.push(named.shift_remove(*name).ok_or_else(missing)?);
        }
        named.retain(|_, value| !value.is_none());
        let (function, args) = (function.to_owned(), Args { positional, named });
        Ok(Work::Call { function, args })
    }
}

impl Request {
    pub fn read(work: &Work, config: &Config) -> Result<Self, BadArgument> {
        let bad = |message: &str| BadArgument(message.to_owned());
        let args = crate::model::arguments_of(work).into_owned();
        let mut named = args.named;
        let [saltenv, test, exclude, pillar, pillarenv, _] =
            OPTIONS.map(|name| named.shift_remove(name).filter(|it| !it.is_none()));
        if let Some(slip) = named.keys().find(|it| it.eq_ignore_ascii_case("test")) {
            return Err(unknown(slip));
        }
        let source = match (work.function(), &args.positional[..]) {
            (ORCHESTRATE, [mods]) => {
                let names = as_names(mods).filter(|names| !names.is_empty());
                Source::Sls(names.ok_or_else(|| bad("name an SLS file, or several with commas"))?)
            }
            (HIGH, [data]) => Source::High(data.clone()),
            (SINGLE, [function, name]) => {
                let function = function.to_string();
                let parts = function.split_once('.');
                let (module, member) = parts.ok_or_else(|| bad("Invalid function passed"))?;
                let body = List::from_iter(named.drain(..).map(|(key, it)| dict! {key => it}));
                body.push(member);
                Source::High(dict! {name.to_string() => dict! {module => body}}.into())
            }
            (ORCHESTRATE_UNDO, jids) => {
                let tries = jids.iter().map(|it| it.to_string().parse::<Jid>());
                Source::Undo {
                    tries: (tries.collect::<Result<_, _>>()).map_err(|it| bad(&it.to_string()))?,
                    is_forced: named.shift_remove("force").is_some_and(|it| it.is_truthy()),
                }
            }
            _ => return Err(bad("an orchestration takes its other arguments by name")),
        };
        if let Some(stray) = named.keys().next() {
            return Err(unknown(stray));
        }
        let is_dry = test.map_or(Some(config.settings.test), |it| as_flag(&it));
        let pillar = pillar.map(|it| it.as_dict().cloned());
        let no_dict = || bad("Pillar data must be formatted as a dictionary");
        Ok(Self {
            source,
            saltenv: saltenv.map(|it| it.to_string()),
            pillarenv: pillarenv.map(|it| it.to_string()),
            pillar: pillar.map(|it| it.ok_or_else(no_dict)).transpose()?,
            exclude: match exclude {
                Some(Value::Str(names)) => names.split(',').map(|it| it.trim().into()).collect(),
                Some(other) => other.to_vec().unwrap_or_else(|| vec![other]),
                None => Vec::new(),
            },
            is_dry: is_dry.ok_or_else(|| bad("test must be True or False"))?,
        })
    }
}

fn unknown(name: &str) -> BadArgument {
    let advice = match name {
        "orchestration_jid" => "Use --jid".to_owned(),
        "pillar_enc" => "Decrypt the pillar before you pass it".to_owned(),
        _ => match closest_name(&name.to_lowercase(), OPTIONS) {
            Some(meant) => format!("Did you mean `{meant}`?"),
            None => format!("It takes {}", OPTIONS.join(", ")),
        },
    };
    BadArgument(format!("an orchestration does not take `{name}`. {advice}"))
}
