//! `for` loops. Items are fetched and filtered only when needed, as the body may change the list
//! or what the filter reads.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_value::{Args, Object, Value};

use super::statement::Flow;
use super::{Closure, Here, Run};
use crate::Result;
use crate::ast::Expr;
use crate::error::bail;
use crate::params::one_arg;
use crate::python::Cursor;

/// A running loop, which is also the value of `loop`.
pub(crate) struct LoopState {
    closure: Closure,
    /// Which of the template's loops this is.
    definition: usize,
    depth: usize,
    progress: Mutex<Progress>,
}

struct Progress {
    source: Cursor,
    /// Items that passed the filter and are still to come.
    ahead: VecDeque<Value>,
    /// Items started so far.
    count: usize,
    current: Option<Value>,
    previous: Option<Value>,
    last_changed: Option<Value>,
}

impl LoopState {
    pub const METHODS: [&str; 2] = ["changed", "cycle"];

    pub fn call_method(&self, name: &str, args: Args) -> Result<Value> {
        if name == "changed" {
            let values = Value::tuple(args.positional);
            let last = self.progress.lock().last_changed.replace(values.clone());
            return Ok((last != Some(values)).into());
        }
        let Some(index) = self
            .progress
            .lock()
            .count
            .saturating_sub(1)
            .checked_rem(args.positional.len())
        else {
            bail!("no items for cycling given")
        };
        Ok(args.positional[index].clone())
    }

    fn advance(&self) -> Option<Value> {
        let mut progress = self.progress.lock();
        let item = progress.ahead.pop_front()?;
        progress.count += 1;
        progress.previous = progress.current.replace(item.clone());
        Some(item)
    }
}

impl Object for LoopState {
    fn type_name(&self) -> &str {
        "LoopContext"
    }

    fn is_callable(&self) -> bool {
        true
    }
}

impl Run<'_> {
    pub(super) fn for_loop(&mut self, here: Here<'_>, index: usize, items: &Expr) -> Result<Flow> {
        let source = Cursor::new(&self.evaluate(here, items)?);
        let source = self.placed(here, items.at, source)?;
        match here.template.loops[index].recursive {
            Some(_) => self.recursive_level(here.frame, index, source, 0),
            None => self.passes(here, index, source, 0),
        }
    }

    fn recursive_level(
        &mut self,
        outer: usize,
        index: usize,
        source: Cursor,
        depth: usize,
    ) -> Result<Flow> {
        let (template, context) = (
            self.frames[outer].template.clone(),
            self.frames[outer].context.clone(),
        );
        let scope = template.loops[index].recursive.unwrap_or_default();
        self.in_frame(&template, scope, context, Some(outer), |run, here| {
            run.passes(here, index, source, depth)
        })
    }

    /// `loop(items)`
    pub(super) fn recurse(&mut self, state: &LoopState, args: Args) -> Result<Value> {
        if self.reopen(state.closure)?.0.loops[state.definition]
            .recursive
            .is_none()
        {
            bail!("the loop must be marked `recursive` to be called");
        }
        let source = Cursor::new(&one_arg(args, "iterable")?)?;
        let outer = self.frames[state.closure.frame]
            .parent
            .unwrap_or(state.closure.frame);
        let (printed, _) = self
            .capture(|run| run.recursive_level(outer, state.definition, source, state.depth + 1))?;
        Ok(self.output_value(printed))
    }

    fn passes(
        &mut self,
        here: Here<'_>,
        index: usize,
        source: Cursor,
        depth: usize,
    ) -> Result<Flow> {
        let definition = &here.template.loops[index];
        // Only through `loop` can the state outlive the frame.
        let closure = if definition.variable.is_some() {
            self.close_over(here)
        } else {
            Closure {
                run: self.id,
                frame: here.frame,
            }
        };
        let progress = Progress {
            source,
            ahead: VecDeque::new(),
            count: 0,
            current: None,
            previous: None,
            last_changed: None,
        };
        let state = Arc::new(LoopState {
            closure,
            definition: index,
            depth,
            progress: Mutex::new(progress),
        });
        // As in Jinja2, `else` runs unless some pass reaches the end of the body.
        let mut completed_a_pass = false;
        while self.look_ahead(here, &state, 1)? > 0
            && let Some(item) = state.advance()
        {
            self.enter(here, definition.body.scope);
            self.assign(here, &definition.target, item)?;
            if let Some(var) = definition.variable {
                self.write(here, var, Value::Object(state.clone()));
            }
            match self.statements(here, &definition.body.statements)? {
                Flow::Next => completed_a_pass = true,
                Flow::Continue => {}
                Flow::Break => break,
            }
        }
        match &definition.otherwise {
            Some(otherwise) if !completed_a_pass => self.body(here, otherwise),
            _ => Ok(Flow::Next),
        }
    }

    /// Fetches items until `wanted` are waiting or none is left, and returns how many are waiting.
    fn look_ahead(&mut self, here: Here<'_>, state: &LoopState, wanted: usize) -> Result<usize> {
        loop {
            let mut progress = state.progress.lock();
            let item = if progress.ahead.len() < wanted {
                progress.source.next()?
            } else {
                None
            };
            let Some(item) = item else {
                return Ok(progress.ahead.len());
            };
            drop(progress);
            self.step()?;
            if let Some((scope, target, test)) = &here.template.loops[state.definition].filter {
                self.enter(here, *scope);
                self.assign(here, target, item.clone())?;
                if !self.condition(here, test)? {
                    continue;
                }
            }
            state.progress.lock().ahead.push_back(item);
        }
    }

    pub(super) fn loop_attribute(
        &mut self,
        state: &LoopState,
        name: &str,
    ) -> Result<Option<Value>> {
        let (template, _) = self.reopen(state.closure)?;
        let wanted = match name {
            "length" | "revindex" | "revindex0" => usize::MAX,
            "last" | "nextitem" => 1,
            _ => 0,
        };
        let left = self.look_ahead(
            Here {
                template: &template,
                frame: state.closure.frame,
            },
            state,
            wanted,
        )?;
        let progress = state.progress.lock();
        Ok(Some(match name {
            "index" => progress.count.into(),
            "index0" => progress.count.saturating_sub(1).into(),
            "first" => (progress.count == 1).into(),
            "last" => (left == 0).into(),
            "length" => (progress.count + left).into(),
            "revindex" => (left + 1).into(),
            "revindex0" => left.into(),
            "depth" => (state.depth + 1).into(),
            "depth0" => state.depth.into(),
            "previtem" => progress
                .previous
                .clone()
                .unwrap_or_else(|| self.undefined_because("there is no previous item")),
            "nextitem" => progress
                .ahead
                .front()
                .cloned()
                .unwrap_or_else(|| self.undefined_because("there is no next item")),
            _ => return Ok(None),
        }))
    }
}
