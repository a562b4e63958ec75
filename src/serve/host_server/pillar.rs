//! A host's question for its pillar, and what it may learn of a fault there.

use bytes::Bytes;
use rsalt_diagnostic::Diagnostic;
use rsalt_value::{Dict, Value};
use rsalt_wire::{Answer, Claims, Encoded, FrameError, PillarQuery, ToHost};

use super::{HostServer, Response};
use crate::serve::files::View;
use crate::serve::missing_pillar;
use crate::serve::pillar::Rendered;

/// An answer whose pillar is encoded already, in bytes that other hosts are sent too.
pub struct PillarAnswer {
    /// With empty stand-ins for the other two.
    answer: Answer,
    pillar: Encoded,
    secrets: Vec<Value>,
}

impl PillarAnswer {
    /// In pieces, to be written in order.
    pub fn frame(self, question: u64) -> Result<Vec<Bytes>, FrameError> {
        let answer = Ok(self.answer);
        let message = ToHost::Answer { question, answer };
        let pieces = self.pillar.frame(&message, &self.secrets)?;
        Ok(pieces.into_iter().map(Bytes::from_owner).collect())
    }
}

impl HostServer {
    /// A fault's full message can quote the pillar's source, with other hosts' secrets in it. So
    /// the host learns only where the fault is, and the operator gets the rest as a warning.
    pub(super) fn pillar(
        &self,
        grains: &Dict,
        deferred: Vec<String>,
        query: PillarQuery,
    ) -> Response {
        let conceal = |fault: &Diagnostic| {
            self.warnings.lock().insert(fault.to_string());
            let place = fault
                .location
                .as_ref()
                .map(|at| format!(" at {}:{}", at.file, at.line));
            let ours = format!(
                "Rendering the pillar failed{}. The controller shows why on stderr.",
                place.unwrap_or_default()
            );
            self.pillar_faults.lock().insert(ours.clone());
            rsalt_sls::pillar::discreet_message(fault).unwrap_or(ours)
        };
        let (saltenv, pillarenv) = (query.saltenv.as_deref(), query.pillarenv.as_deref());
        let found = self.server.pillar.check_roots(saltenv, pillarenv);
        let rendered = self.server.pillar.render(
            &self.host,
            grains,
            deferred.clone(),
            query.clone(),
            &self.unsteady,
        );
        let mut rendered = rendered.map(|rendered| match rendered {
            Rendered::NeedGrains(names) => (Answer::NeedGrains(names), None),
            Rendered::Pillar(pillar) => {
                let claims = Claims {
                    grains: grains.clone(),
                    deferred,
                    ..Claims::default()
                };
                let mut scope = self.scope.lock();
                // If the tree cannot be read, the host hears why when it asks for the manifest.
                let answer = match scope.take_pillar(self.served(), &query, &pillar.encoded, claims)
                {
                    Ok(Some(digest)) => Answer::PillarAndManifest(digest, Dict::new(), Vec::new()),
                    _ => Answer::Pillar(Dict::new(), Vec::new()),
                };
                (answer, Some((pillar.encoded, pillar.secrets)))
            }
        });
        if let Err(fault) = found {
            if self.view().is_ok_and(|view| !self.may_read_pillar(&view)) {
                let warning = format!("The run has no pillar: {}", fault.message);
                self.warnings.lock().insert(warning);
                self.missing_pillar.get_or_init(|| fault);
                rendered = rendered.map(|it| (Answer::WithoutPillarFolder(Box::new(it.0)), it.1));
            } else {
                rendered = Err(fault.into());
            }
        }
        match rendered {
            Ok((answer, Some((pillar, secrets)))) => Response::Pillar(PillarAnswer {
                answer,
                pillar,
                secrets,
            }),
            Ok((answer, None)) => Response::Answer(answer),
            Err(faults) => {
                Response::Answer(Answer::PillarErrors(faults.iter().map(conceal).collect()))
            }
        }
    }

    pub(super) fn may_read_pillar(&self, view: &View) -> bool {
        let job = self.served().job;
        job.is_none_or(|(function, args)| missing_pillar::may_be_read(function, args, view))
    }
}
