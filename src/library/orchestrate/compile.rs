//! Renders an orchestration's files, with the controller's own grains and pillar.

use std::sync::Arc;

use rsalt_diagnostic::Diagnostics;
use rsalt_sls::top::Matches;
use rsalt_sls::{CallError, Chunk, High, compile};
use rsalt_value::{Value, dict};
use rsalt_wire::PillarQuery;

use super::request::{Request, Source};
use super::runner_value;
use crate::library::{Controller, Refusal};
use crate::model::{Host, Work};
use crate::secrets::JobSecrets;
use crate::serve::{ControllerContext, Snapshot};

/// Templates can call runners, as `salt.saltutil.runner('manage.up')` does.
pub(super) fn context(
    controller: &Controller,
    request: &Request,
    snapshot: &Arc<Snapshot>,
    secrets: &Arc<JobSecrets>,
) -> Result<ControllerContext, Diagnostics> {
    let query = PillarQuery {
        saltenv: request.saltenv.clone(),
        pillarenv: request.pillarenv.clone(),
        overrides: request.pillar.clone(),
    };
    let caller = controller.clone();
    let runner = move |args| runner_value::for_template(&caller, args).map_err(CallError::failed);
    let own = ControllerContext::new(&controller.config, snapshot, secrets, query, runner)?;
    own.context.opts.insert("test", request.is_dry);
    Ok(own)
}

pub(super) fn high(own: &ControllerContext, request: &Request) -> Result<High, Diagnostics> {
    let context = &own.context;
    match &request.source {
        Source::Sls(names) => {
            let matches = Matches::from([(context.saltenv.clone(), names.clone())]);
            compile::high(context, &matches, &request.exclude)
        }
        Source::High(data) => High::from_value(context, data),
        Source::Undo { .. } => Ok(High::default()),
    }
}

pub(super) fn lower(own: &ControllerContext, high: &High) -> Result<Vec<Chunk>, Diagnostics> {
    let has_watch = |family: &str| own.context.functions.has_watch(family);
    high.lower(&own.context, &has_watch)
}

impl Controller {
    /// `state.orchestrate_show_sls`, and whether the files compile. It blocks.
    pub(crate) fn show_orchestration(&self, work: &Work) -> Result<(Value, bool), Refusal> {
        let request = Request::read(work, &self.config).map_err(Refusal::job)?;
        let secrets = Arc::new(JobSecrets::new(&self.config, work, &[]));
        let own = context(self, &request, &Snapshot::new(&self.config), &secrets);
        let compiled = own.and_then(|own| {
            let high = high(&own, &request);
            secrets.add(&own.take_secrets());
            high
        });
        let is_ok = compiled.is_ok();
        let value = compiled.map_or_else(|errors| errors.messages().into(), |it| it.to_value());
        let id = Host::controller(&self.config).id;
        Ok((
            dict! {id => secrets.value_for_operator(&value)}.into(),
            is_ok,
        ))
    }
}
