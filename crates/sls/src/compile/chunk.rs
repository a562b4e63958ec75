//! Low data: one call of a state function.

use std::fmt;

use rsalt_diagnostic::Location;
use rsalt_result::StateKey;
use rsalt_value::{Dict, Value};

use super::high::list_of;
use crate::place::Place;

/// One call of a state function, such as `pkg.installed` for one name.
#[derive(Clone)]
pub struct Chunk {
    pub id: String,
    /// A string, unless `names` holds something else.
    pub name: Value,
    /// The module, such as `pkg`.
    pub state: String,
    pub fun: String,
    /// Empty for high data that comes from no file.
    pub sls: String,
    pub env: String,
    /// Salt's low chunk: the arguments, the requisites as written, `order`, `__id__` and so on.
    pub low: Dict,
    /// Each target once for each kind. The `_in` forms stand on the state that they name.
    pub requisites: Vec<Requisite>,
    /// The targets of `listen` that do not exist. Salt reports them after the run.
    pub missing_listens: Vec<MissingListen>,
    /// For the target of a `prereq`: its dry run comes just before the chunk at this index.
    pub dry_run_before: Option<usize>,
    /// Orders the dry runs that come before the same chunk.
    pub dry_run_rank: usize,
    pub(super) place: Place,
    /// The dicts that the arguments came from. A later one wins.
    pub(super) settings: Vec<(Dict, Place)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Requisite {
    pub kind: RequisiteKind,
    /// An index into the list of chunks.
    pub target: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingListen {
    pub state: String,
    pub name: String,
}

/// Where states depend on one in several ways, the later kinds count for more in the run order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RequisiteKind {
    Onfail,
    OnfailAny,
    OnfailAll,
    Require,
    RequireAny,
    Onchanges,
    OnchangesAny,
    Watch,
    WatchAny,
    /// The target runs later, and this state runs only if the target is going to change.
    Prereq,
    /// The target has a `prereq` on this state, and runs earlier.
    Prerequired,
    /// No bearing on the order: this state reacts to the target's changes after the run.
    Listen,
}

const KINDS: [(RequisiteKind, &str); 12] = [
    (RequisiteKind::Onfail, "onfail"),
    (RequisiteKind::OnfailAny, "onfail_any"),
    (RequisiteKind::OnfailAll, "onfail_all"),
    (RequisiteKind::Require, "require"),
    (RequisiteKind::RequireAny, "require_any"),
    (RequisiteKind::Onchanges, "onchanges"),
    (RequisiteKind::OnchangesAny, "onchanges_any"),
    (RequisiteKind::Watch, "watch"),
    (RequisiteKind::WatchAny, "watch_any"),
    (RequisiteKind::Prereq, "prereq"),
    (RequisiteKind::Prerequired, "prerequired"),
    (RequisiteKind::Listen, "listen"),
];

impl RequisiteKind {
    /// The keyword in an SLS file.
    pub fn name(self) -> &'static str {
        KINDS[self as usize].1
    }

    pub fn from_name(name: &str) -> Option<Self> {
        KINDS
            .iter()
            .find(|(_, known)| *known == name)
            .map(|(kind, _)| *kind)
    }
}

impl Chunk {
    /// The key of this state in the result of a run.
    pub fn key(&self) -> StateKey {
        StateKey {
            module: self.state.clone(),
            id: self.id.clone(),
            name: self.name.to_string(),
            function: self.fun.clone(),
        }
    }

    /// Such as `pkg.installed`.
    pub fn function(&self) -> String {
        [self.state.as_str(), self.fun.as_str()].join(".")
    }

    /// [`Chunk::low`] without the requisites and the compiler's own keys. `name` is in it, and so
    /// are `unless`, `retry` and the other keywords that any state takes.
    pub fn arguments(&self) -> Dict {
        let is_compilers = |key: &str| {
            matches!(
                key,
                "state" | "fun" | "order" | "use" | "use_in" | "onfail_stop"
            ) || (key.starts_with("__") && key.ends_with("__"))
                || RequisiteKind::from_name(key.strip_suffix("_in").unwrap_or(key)).is_some()
        };
        (self.low).filtered(&|key| !key.as_str().is_some_and(is_compilers))
    }

    /// The line that names the function. Finding it takes time: ask when there is a fault.
    pub fn location(&self) -> Option<Location> {
        self.place.location()
    }

    /// The line that gives an argument, or else [`Chunk::location`].
    pub fn arg_location(&self, key: &str) -> Option<Location> {
        self.arg_place(key).location().or_else(|| self.location())
    }

    pub(super) fn arg_place(&self, key: &str) -> Place {
        let setting = self
            .settings
            .iter()
            .rev()
            .find(|(dict, _)| dict.contains_key(key));
        setting.map_or(Place::Nowhere, |(_, place)| place.key(key))
    }
}

impl fmt::Debug for Chunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Chunk")
            .field(&self.key().to_string())
            .field(&self.requisites)
            .finish()
    }
}

/// The chunks as `state.show_lowstate` shows them. The target of a `prereq` stands twice: for its
/// dry run, and for the real one.
pub fn lowstate(chunks: &[Chunk]) -> Value {
    let mut steps = Vec::new();
    for (index, chunk) in chunks.iter().enumerate() {
        steps.push(((index, usize::MAX), chunk));
        steps.extend(
            chunk
                .dry_run_before
                .map(|before| ((before, chunk.dry_run_rank), chunk)),
        );
    }
    steps.sort_by_key(|(position, _)| *position);
    list_of(steps.into_iter().map(|(_, chunk)| chunk.low.deep_copy()))
}
