//! What the controller learns while it compiles a host's job.

use std::collections::{HashMap, HashSet};

use rsalt_tree::Lookup;
use rsalt_wire::CallId;

use super::grant::Grant;

#[derive(Default)]
pub struct Notes {
    pub grant: Grant,
    /// The files that were rendered, by environment and path.
    pub texts: HashMap<(String, String), String>,
    /// The place of the answer that is due next.
    pub next_answer: usize,
    /// Whether the states are compiled, and their templates' turn has come.
    pub is_running: bool,
    pub followed: HashSet<CallId>,
    pub depth: usize,
    /// Whether Python has declared states, which are unknown here.
    pub has_python_states: bool,
    /// The files that Python may render as templates.
    pub python_templates: Vec<Lookup>,
    pub faults: Vec<String>,
    /// Why a file could not be read here, so that what it names is unknown.
    pub unread: Option<String>,
    pub wrapper_calls: HashSet<CallId>,
}
