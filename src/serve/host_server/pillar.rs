//! A host's question for its pillar, and what it may learn of a fault there.

use rsalt_diagnostic::Diagnostic;
use rsalt_value::Dict;
use rsalt_wire::{Answer, Claims, PillarQuery};

use super::HostServer;
use crate::serve::files::View;
use crate::serve::missing_pillar;

impl HostServer {
    /// A fault's full message can quote the pillar's source, with other hosts' secrets in it. So
    /// the host learns only where the fault is, and the operator gets the rest as a warning.
    pub(super) fn pillar(
        &self,
        grains: &Dict,
        deferred: Vec<String>,
        query: PillarQuery,
    ) -> Answer {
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
        let mut rendered = self.server.pillar.render(
            &self.host,
            grains,
            deferred.clone(),
            query.clone(),
            &self.unsteady,
        );
        if let Ok(Answer::Pillar(pillar, secrets)) = &rendered {
            let claims = Claims {
                grains: grains.clone(),
                deferred,
                ..Claims::default()
            };
            // If the tree cannot be read, the host hears why when it asks for the manifest.
            let taken = (self.scope.lock()).take_pillar(self.served(), &query, pillar, claims);
            if let Ok(Some(manifest)) = taken {
                let answer = Answer::PillarAndManifest(pillar.clone(), secrets.clone(), manifest);
                rendered = Ok(answer);
            }
        }
        if let Err(fault) = found {
            if self.view().is_ok_and(|view| !self.may_read_pillar(&view)) {
                let warning = format!("The run has no pillar: {}", fault.message);
                self.warnings.lock().insert(warning);
                self.missing_pillar.get_or_init(|| fault);
                rendered = rendered.map(|answer| Answer::WithoutPillarFolder(Box::new(answer)));
            } else {
                rendered = Err(fault.into());
            }
        }
        rendered.unwrap_or_else(|faults| Answer::PillarErrors(faults.iter().map(conceal).collect()))
    }

    pub(super) fn may_read_pillar(&self, view: &View) -> bool {
        let job = self.served().job;
        job.is_none_or(|(function, args)| missing_pillar::may_be_read(function, args, view))
    }
}
