//! Whole templates, `extends` and blocks.

use std::rc::Rc;
use std::sync::Arc;

use rsalt_value::{Args, Object, Value};

use super::context::Context;
use super::{Closure, Here, Run};
use crate::ast::Expr;
use crate::error::bail;
use crate::params::no_args;
use crate::scope::ScopeId;
use crate::{Result, StepKind, Template};

/// `self`
struct TemplateReference(Closure);

impl Object for TemplateReference {
    fn type_name(&self) -> &str {
        "TemplateReference"
    }
}

/// `super` or `self.name`: a block as the `generation`th ancestor that has it defines it.
pub(super) struct BlockReference {
    closure: Closure,
    name: Arc<str>,
    generation: usize,
}

impl Object for BlockReference {
    fn type_name(&self) -> &str {
        "BlockReference"
    }

    fn is_callable(&self) -> bool {
        true
    }
}

fn register_blocks(context: &Context, template: &Arc<Template>) {
    for (index, block) in template.blocks.iter().enumerate() {
        context
            .blocks
            .borrow_mut()
            .entry(block.name.clone())
            .or_default()
            .push((template.clone(), index));
    }
}

fn definition(context: &Context, name: &str, generation: usize) -> Option<(Arc<Template>, usize)> {
    context.blocks.borrow().get(name)?.get(generation).cloned()
}

impl Run<'_> {
    pub(super) fn template(
        &mut self,
        template: &Arc<Template>,
        context: &Rc<Context>,
    ) -> Result<()> {
        register_blocks(context, template);
        self.escaping(self.environment.autoescape, |run| {
            run.root(template, context)
        })
    }

    fn root(&mut self, template: &Arc<Template>, context: &Rc<Context>) -> Result<()> {
        self.in_frame(
            template,
            template.root.scope,
            context.clone(),
            None,
            |run, here| {
                run.statements(here, &template.root.statements)?;
                let Some((parent, at)) = run.frames[here.frame].extends.take() else {
                    return Ok(());
                };
                let result = run.root(&parent, context);
                run.traced(here, at, StepKind::Extends, result)
            },
        )
    }

    pub(super) fn extends(&mut self, here: Here<'_>, name: &Expr) -> Result<()> {
        if self.is_muted(here) {
            bail!("extended multiple times");
        }
        let parent = self.find_template(here, name, StepKind::Extends)??;
        register_blocks(self.context(here), &parent);
        self.frames[here.frame].extends = Some((parent, name.at));
        Ok(())
    }

    pub(super) fn block_tag(
        &mut self,
        here: Here<'_>,
        index: usize,
        scope: Option<ScopeId>,
    ) -> Result<()> {
        let (block, mut context) = (&here.template.blocks[index], self.context(here).clone());
        if block.required && definition(&context, &block.name, 1).is_none() {
            bail!("Required block '{}' not found", block.name);
        }
        if let Some(scope) = scope {
            context = Context::with_blocks(self.visible(here, scope), context.blocks.clone());
        }
        self.block(context, &block.name, 0)
    }

    fn block(&mut self, context: Rc<Context>, name: &Arc<str>, generation: usize) -> Result<()> {
        let Some((template, index)) = definition(&context, name, generation) else {
            bail!("there is no block called '{name}'")
        };
        let block = &template.blocks[index];
        self.in_frame(&template, block.body.scope, context, None, |run, here| {
            if let Some(var) = block.parent {
                let closure = run.close_over(here);
                let parent = run.parent_block(closure, name, generation)?;
                run.write(here, var, parent);
            }
            run.statements(here, &block.body.statements).map(drop)
        })
    }

    fn block_reference(
        &self,
        closure: Closure,
        name: &str,
        generation: usize,
    ) -> Result<Option<Value>> {
        let (_, context) = self.reopen(closure)?;
        Ok(definition(&context, name, generation).map(|_| {
            Value::object(BlockReference {
                closure,
                name: name.into(),
                generation,
            })
        }))
    }

    fn parent_block(&self, closure: Closure, name: &str, generation: usize) -> Result<Value> {
        let parent = self.block_reference(closure, name, generation + 1)?;
        Ok(parent.unwrap_or_else(|| {
            self.undefined_because(format!("there is no parent block called '{name}'"))
        }))
    }

    pub(super) fn template_reference(&mut self, here: Here<'_>) -> Value {
        Value::object(TemplateReference(self.close_over(here)))
    }

    /// `self.name` and `super.super`
    pub(super) fn block_attribute(&self, owner: &Value, name: &str) -> Result<Option<Value>> {
        if let Some(TemplateReference(closure)) = owner.downcast_ref() {
            return self.block_reference(*closure, name, 0);
        }
        let block = owner
            .downcast_ref::<BlockReference>()
            .filter(|_| name == "super");
        block
            .map(|block| self.parent_block(block.closure, &block.name, block.generation))
            .transpose()
    }

    pub(super) fn call_block_reference(
        &mut self,
        block: &BlockReference,
        args: Args,
    ) -> Result<Value> {
        no_args(args)?;
        let (_, context) = self.reopen(block.closure)?;
        let (printed, ()) =
            self.capture(|run| run.block(context, &block.name, block.generation))?;
        Ok(self.output_value(printed))
    }
}
