//! Binds variables to slots, by Jinja2's rules.
//!
//! A template, block or macro runs in a frame, and the scopes inside it (loops, `with`) take their
//! slots from that frame. A scope that assigns to a name has its own slot for it. The slot starts
//! with the enclosing scope's value or else the context's, unless the scope's first mention of the
//! name is an unconditional assignment: then the context's value is hidden from the start.

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) type ScopeId = usize;
/// A name as one scope sees it.
pub(crate) type VarId = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mention {
    Read,
    Assign,
    AssignInBranch,
    Parameter,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Slot {
    /// How many frames enclose the one that holds the slot.
    pub level: usize,
    pub index: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Initial {
    Unset,
    Context,
    Copy(Slot),
}

pub(crate) struct Var {
    pub name: Arc<str>,
    pub slot: Slot,
    pub assigned: bool,
    /// Assigned at the template's top level, and so part of its context.
    pub top_level: bool,
    first: Mention,
}

pub(crate) struct Scope {
    pub parent: Option<ScopeId>,
    pub vars: Vec<VarId>,
    /// What to do on entering the scope.
    pub initial: Vec<(VarId, Initial)>,
    /// For a scope that starts a frame, the frame's size.
    pub slots: usize,
    pub level: usize,
    frame: ScopeId,
    by_name: HashMap<Arc<str>, VarId>,
}

#[derive(Default)]
pub(crate) struct Scopes {
    pub scopes: Vec<Scope>,
    pub vars: Vec<Var>,
}

impl Scopes {
    pub const ROOT: ScopeId = 0;

    pub fn add(&mut self, parent: Option<ScopeId>, starts_frame: bool) -> ScopeId {
        let id = self.scopes.len();
        let frame = if starts_frame {
            id
        } else {
            parent.unwrap_or(id)
        };
        self.scopes.push(Scope {
            parent,
            vars: Vec::new(),
            initial: Vec::new(),
            slots: 0,
            level: 0,
            frame,
            by_name: HashMap::new(),
        });
        id
    }

    /// Gives a scope a frame of its own after all.
    pub fn start_frame(&mut self, scope: ScopeId) {
        self.scopes[scope].frame = scope;
    }

    pub fn mention(&mut self, scope: ScopeId, name: &str, mention: Mention) -> VarId {
        let id = self.scopes[scope]
            .by_name
            .get(name)
            .copied()
            .unwrap_or_else(|| {
                let (id, name) = (self.vars.len(), Arc::<str>::from(name));
                self.scopes[scope].by_name.insert(name.clone(), id);
                self.scopes[scope].vars.push(id);
                let top_level = scope == Self::ROOT;
                self.vars.push(Var {
                    name,
                    slot: Slot::default(),
                    assigned: false,
                    top_level,
                    first: mention,
                });
                id
            });
        self.vars[id].assigned |= mention != Mention::Read;
        if mention == Mention::Parameter {
            self.vars[id].first = mention;
        }
        id
    }

    /// `scope`, then those around it.
    pub fn chain(&self, scope: Option<ScopeId>) -> impl Iterator<Item = &Scope> {
        let get = |id: Option<ScopeId>| id.map(|id| &self.scopes[id]);
        std::iter::successors(get(scope), move |scope| get(scope.parent))
    }

    /// Assigns the slots, once every mention is known. A scope comes after its parent.
    pub fn bind(&mut self) {
        for id in 0..self.scopes.len() {
            let parent = self.scopes[id].parent;
            if let Some(parent) = parent {
                let starts_frame = self.scopes[id].frame == id;
                self.scopes[id].level = self.scopes[parent].level + usize::from(starts_frame);
                if !starts_frame {
                    self.scopes[id].frame = self.scopes[parent].frame;
                }
            }
            for var in self.scopes[id].vars.clone() {
                self.bind_var(id, var);
            }
        }
    }

    fn bind_var(&mut self, scope: ScopeId, id: VarId) {
        let Scope {
            parent,
            frame,
            level,
            ..
        } = self.scopes[scope];
        let var = &self.vars[id];
        let outer = self
            .chain(parent)
            .find_map(|scope| scope.by_name.get(&var.name));
        let initial = match (outer.map(|&outer| self.vars[outer].slot), var.first) {
            (Some(slot), _) if !var.assigned => return self.vars[id].slot = slot,
            (_, Mention::Parameter) | (None, Mention::Assign) => Initial::Unset,
            (Some(slot), _) => Initial::Copy(slot),
            (None, _) => Initial::Context,
        };
        self.vars[id].slot = Slot {
            level,
            index: self.scopes[frame].slots,
        };
        self.scopes[frame].slots += 1;
        self.scopes[scope].initial.push((id, initial));
    }
}
