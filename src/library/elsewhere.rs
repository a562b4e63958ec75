//! Going on with a job that another site started, through a shared store. Its paths mean nothing
//! here, so this site's own config, roster and tree serve. All of this blocks.

use rsalt_value::Dict;

use super::{Controller, Job, Refusal};
use crate::jobs::{ROSTER_PATHS, TREE_PATHS, check_vouched, is_local_path, own_paths};
use crate::model::{Inputs, JobSpec, Work};

impl Controller {
    /// Those that the job takes over from an earlier one.
    pub(crate) fn inputs_for(&self, job: &Job) -> Option<Inputs> {
        let earlier = job.earlier.as_ref()?;
        let inputs = earlier.inputs.clone()?;
        Some(match earlier.elsewhere {
            None => inputs,
            Some(_) => Inputs {
                options: inputs.options,
                ..self.own_inputs()
            },
        })
    }

    pub(super) fn own_inputs(&self) -> Inputs {
        Inputs {
            own_paths: own_paths(&self.overrides),
            ..Inputs::of(&self.config)
        }
    }

    /// Whether the stored job that this one goes on with can be trusted, and means the same here.
    pub(crate) fn check_earlier(&self, job: &Job) -> Result<(), Refusal> {
        let Some(earlier) = &job.earlier else {
            return Ok(());
        };
        check_vouched(earlier)?;
        // What these hang on has been checked.
        if job.provenance.is_automatic || job.provenance.parent.is_some() {
            return self.check_has_no_other_controller(earlier);
        }
        self.check_finds_hosts_alike(earlier)?;
        if let Work::Collect = job.work {
            return Ok(());
        }
        if job.provenance.undo_of.is_none() {
            self.check_paths_are_set(earlier, &TREE_PATHS)?;
        }
        if let (Some(site), true) = (&earlier.elsewhere, earlier.provenance.is_copy) {
            return Err(only_there(earlier, "copies files of", site));
        }
        if !earlier.is_orchestration() {
            return Ok(());
        }
        let store = self.store()?.strict();
        let mut jobs = store.family(earlier.family())?;
        while let Some(next) = jobs.pop() {
            match next.is_orchestration() {
                true => jobs.extend(store.children(&next.jid)?),
                false => self.check_has_no_other_controller(&next)?,
            }
        }
        Ok(())
    }

    pub(crate) fn check_finds_hosts_alike(&self, stored: &JobSpec) -> Result<(), Refusal> {
        self.check_has_no_other_controller(stored)?;
        match stored.inventory {
            Some(_) => Ok(()),
            None => self.check_paths_are_set(stored, &ROSTER_PATHS),
        }
    }

    pub(super) fn check_has_no_other_controller(&self, job: &JobSpec) -> Result<(), Refusal> {
        if !job.is_on_controller || job.is_orchestration() {
            return Ok(());
        }
        let reaches_cluster = || self.on_cluster_if(true).config.settings.ssh_cluster;
        match (&job.elsewhere, job.provenance.on_cluster) {
            (_, true) if reaches_cluster() => Ok(()),
            (_, true) => Err(Refusal::job(format!(
                "job {} worked on a worker's own machine, so it cannot go on with --no-cluster",
                job.jid
            ))),
            (Some(site), false) => Err(only_there(job, "worked on the controller of", site)),
            (None, false) => Ok(()),
        }
    }

    /// A job that passed over its site's usual roster or tree must not get the usual one here.
    fn check_paths_are_set(&self, stored: &JobSpec, names: &[&str]) -> Result<(), Refusal> {
        let (Some(site), Some(inputs)) = (&stored.elsewhere, &stored.inputs) else {
            return Ok(());
        };
        let ours = own_paths(&self.overrides);
        let mut theirs = inputs.own_paths.iter();
        match theirs.find(|name| names.contains(&name.as_str()) && !ours.contains(name)) {
            None => Ok(()),
            Some(name) => Err(Refusal::job(format!(
                "job {} was started at {site} with its own `{name}`{}. Go on with it there, or set `{name}` for this command too, by a flag or a Saltfile",
                stored.jid,
                (stored.overrides.get(name)).map_or(String::new(), |path| format!(", {path}")),
            ))),
        }
    }
}

/// The job's own settings, as far as they hold at this site.
pub fn overrides_here(job: &JobSpec) -> Dict {
    let all = job.overrides.iter();
    Dict::from_iter(
        all.filter(|(name, _)| job.elsewhere.is_none() || !is_local_path(&name.to_string())),
    )
}

fn only_there(job: &JobSpec, deed: &str, site: &str) -> Refusal {
    Refusal::job(format!(
        "job {} {deed} {site}, so only that site can go on with it",
        job.jid
    ))
}

#[cfg(test)]
mod tests {
    use rsalt_value::Args;

    use super::*;
    use crate::library::again::job_of;
    use crate::model::{CallSpec, Config};

    #[test]
    fn what_hangs_on_another_sites_files_is_refused() {
        let here = Controller::new(Config::under("/nowhere".as_ref()).into());
        let (function, args) = ("state.apply".to_owned(), Args::new());
        let work = Work::Call { function, args };
        let mut usual = JobSpec::new(CallSpec::of(&work, &[]), "ada".into());
        usual.inputs = Some(here.own_inputs());
        let [mut copy, mut local, mut branch] = [(); 3].map(|()| usual.clone());
        copy.provenance.is_copy = true;
        local.is_on_controller = true;
        branch.inputs.as_mut().unwrap().own_paths = vec!["file_roots".into()];
        for (mut job, words) in [
            (copy, "copies files of"),
            (local, "on the controller of"),
            (branch, "its own `file_roots`"),
        ] {
            here.check_earlier(&job_of(&job, work.clone())).unwrap();
            job.elsewhere = Some("there".into());
            let refusal = here.check_earlier(&job_of(&job, work.clone())).unwrap_err();
            assert!(refusal.to_string().contains(words), "{refusal}");
        }
    }
}
