//! Renders a template by walking its tree.

mod calls;
mod context;
mod expression;
mod inheritance;
mod look_ahead;
mod loops;
mod references;
mod statement;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rsalt_value::{Dict, Value};

use self::context::Context;
use self::look_ahead::LookAhead;
pub(crate) use self::loops::LoopState;
use crate::error::bail;
use crate::scope::{Initial, ScopeId, Slot, VarId};
use crate::undefined::{Missing, Undefined, note_misuse, take_misuse};
use crate::{Environment, Error, Rendered, Result, StepKind, Template, limits};

pub(crate) fn render(
    environment: &Environment,
    template: &Arc<Template>,
    variables: &Dict,
) -> Result<Rendered> {
    static RENDERS: AtomicUsize = AtomicUsize::new(0);
    let _baseline = limits::Baseline::mark();
    // A function that a template called may be rendering this one.
    let outer_misuse = take_misuse();
    let mut run = Run {
        environment,
        id: RENDERS.fetch_add(1, Ordering::Relaxed),
        autoescape: environment.autoescape,
        frames: Vec::new(),
        free_frames: Vec::new(),
        templates: HashMap::new(),
        modules: HashMap::new(),
        output: Rendered::default(),
        last_call: None,
        depth: 0,
        steps: 0,
        ahead: environment.misses.as_ref().map(LookAhead::new),
    };
    let visible = environment.globals.shallow_copy();
    visible.update(variables);
    let result = run.template(template, &Context::new(visible));
    let misuse = take_misuse();
    outer_misuse.unwrap_or_else(note_misuse);
    result
        .and(misuse)
        .and_then(|()| run.require_whole(0))
        .map(|()| run.output)
        .map_err(|error| error.at(template.source.locate(0)))
}

/// The state of one render.
pub(crate) struct Run<'e> {
    pub environment: &'e Environment,
    pub autoescape: bool,
    id: usize,
    /// Macros refer to frames by index, so that a frame holding its own macro is no cycle.
    frames: Vec<Frame>,
    free_frames: Vec<usize>,
    templates: HashMap<String, Arc<Template>>,
    /// Templates imported without context, by their address.
    modules: HashMap<usize, Value>,
    output: Rendered,
    /// The latest macro's result with its source map, for when it is printed unchanged.
    last_call: Option<(Arc<str>, Rendered)>,
    depth: usize,
    steps: usize,
    ahead: Option<LookAhead>,
}

/// The variables of one running template, block or macro.
struct Frame {
    template: Arc<Template>,
    context: Rc<Context>,
    slots: Vec<Option<Value>>,
    parent: Option<usize>,
    level: usize,
    /// Whether a value refers to the frame, which must then outlive its call.
    captured: bool,
    /// The template that this one extends, and the offset of the tag.
    extends: Option<(Arc<Template>, usize)>,
}

/// Where code is running.
#[derive(Clone, Copy)]
struct Here<'t> {
    template: &'t Template,
    frame: usize,
}

/// A frame as a value remembers it.
#[derive(Clone, Copy)]
struct Closure {
    run: usize,
    frame: usize,
}

impl Run<'_> {
    pub fn undefined(&self, missing: Missing) -> Value {
        Undefined::value(missing, self.environment.strict_undefined)
    }

    pub fn undefined_because(&self, reason: impl Into<String>) -> Value {
        self.undefined(Missing::Described(reason.into()))
    }

    fn step(&mut self) -> Result<()> {
        self.steps += 1;
        limits::check(
            self.steps,
            limits::MAX_STEPS,
            "loop passes, macro calls and includes in one render",
        )
    }

    /// Runs `body` in a new frame for `scope`.
    fn in_frame<T>(
        &mut self,
        template: &Arc<Template>,
        scope: ScopeId,
        context: Rc<Context>,
        parent: Option<usize>,
        body: impl FnOnce(&mut Self, Here<'_>) -> Result<T>,
    ) -> Result<T> {
        let here = Here {
            template,
            frame: self.open_frame(template, scope, context, parent)?,
        };
        self.enter(here, scope);
        self.depth += 1;
        let result = body(self, here);
        self.depth -= 1;
        if !self.frames[here.frame].captured {
            self.frames[here.frame].slots.clear();
            self.free_frames.push(here.frame);
        }
        result
    }

    fn open_frame(
        &mut self,
        template: &Arc<Template>,
        scope: ScopeId,
        context: Rc<Context>,
        parent: Option<usize>,
    ) -> Result<usize> {
        self.step()?;
        limits::check(
            self.depth,
            limits::MAX_RECURSION,
            "levels of macro calls and includes: is there a cycle?",
        )?;
        let scope = &template.scopes.scopes[scope];
        let slots = vec![None; scope.slots];
        let frame = Frame {
            template: template.clone(),
            context,
            slots,
            parent,
            level: scope.level,
            captured: false,
            extends: None,
        };
        if let Some(index) = self.free_frames.pop() {
            self.frames[index] = frame;
            return Ok(index);
        }
        self.frames.push(frame);
        Ok(self.frames.len() - 1)
    }

    fn close_over(&mut self, here: Here<'_>) -> Closure {
        let mut next = Some(here.frame);
        while let Some(index) = next {
            self.frames[index].captured = true;
            next = self.frames[index].parent;
        }
        Closure {
            run: self.id,
            frame: here.frame,
        }
    }

    fn reopen(&self, closure: Closure) -> Result<(Arc<Template>, Rc<Context>)> {
        if closure.run != self.id {
            bail!("a macro, block or loop cannot be used outside the render that defined it");
        }
        let frame = &self.frames[closure.frame];
        Ok((frame.template.clone(), frame.context.clone()))
    }

    fn context(&self, here: Here<'_>) -> &Rc<Context> {
        &self.frames[here.frame].context
    }

    fn enter(&mut self, here: Here<'_>, scope: ScopeId) {
        let scopes = &here.template.scopes;
        for &(var, initial) in &scopes.scopes[scope].initial {
            let var = &scopes.vars[var];
            self.frames[here.frame].slots[var.slot.index] = match initial {
                Initial::Unset => None,
                Initial::Copy(slot) => self.read(here, slot),
                Initial::Context if &*var.name == "self" => Some(self.template_reference(here)),
                Initial::Context => self.context(here).get(&var.name),
            };
        }
    }

    fn read(&self, here: Here<'_>, slot: Slot) -> Option<Value> {
        let mut frame = &self.frames[here.frame];
        while frame.level > slot.level {
            frame = &self.frames[frame.parent?];
        }
        frame.slots[slot.index].clone()
    }

    fn write(&mut self, here: Here<'_>, var: VarId, value: Value) {
        self.frames[here.frame].slots[here.template.scopes.vars[var].slot.index] = Some(value);
    }

    /// Assigns to a variable. At the top level it joins the context, and perhaps the exports.
    fn define(&mut self, here: Here<'_>, id: VarId, value: Value, export: bool) {
        let var = &here.template.scopes.vars[id];
        if var.top_level {
            self.context(here).set(&var.name, &value, export);
        }
        self.write(here, id, value);
    }

    /// Runs `body` and returns what it printed.
    fn capture<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Rendered, T)> {
        let outer = std::mem::take(&mut self.output);
        let skipped = self.skipped();
        let result = body(self);
        let printed = std::mem::replace(&mut self.output, outer);
        let result = result?;
        self.require_whole(skipped).map(|()| (printed, result))
    }

    /// Gives an operation's error its place. A misused undefined value explains more than the
    /// error that followed from it.
    fn placed<T>(&self, here: Here<'_>, at: usize, result: Result<T>) -> Result<T> {
        match take_misuse().and(result) {
            Err(error) if error.location().is_none() => Err(self.place_error(here, at, error)),
            result => result,
        }
    }

    /// Like [`Run::placed`], for an operation that may have failed in other template code.
    fn traced<T>(&self, here: Here<'_>, at: usize, kind: StepKind, result: Result<T>) -> Result<T> {
        match result {
            Err(error) if error.location().is_some() => {
                Err(error.through(kind, here.template.source.locate(at)))
            }
            result => self.placed(here, at, result),
        }
    }

    fn place_error(&self, here: Here<'_>, mut at: usize, mut error: Error) -> Error {
        let source = &here.template.source;
        if let Some((name, read_at)) = error.variable() {
            let is_here = source
                .text
                .get(read_at..)
                .is_some_and(|rest| rest.starts_with(&*name));
            if is_here && source.line(read_at) == source.line(at) {
                at = read_at;
            }
            let assigned = here
                .template
                .scopes
                .vars
                .iter()
                .filter(|var| var.assigned)
                .map(|var| var.name.to_string());
            error = error.suggest(&name, assigned.chain(self.context(here).names()));
        }
        error.at(source.locate(at))
    }
}
