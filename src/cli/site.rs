//! The settings of one command, and those that it takes over from an earlier job.

use std::path::PathBuf;
use std::sync::Arc;

use rsalt_value::Dict;
use rsalt_wire::Jid;

use super::exit::Failure;
use super::flags::{self, Takes};
use super::{ask, saltfile};
use crate::config::{self, paths};
use crate::jobs::check_vouched;
use crate::library::again::Lookup;
use crate::library::elsewhere::overrides_here;
use crate::library::undo::{UNDO, is_preview};
use crate::library::{Controller, Job, cluster, settings};
use crate::model::{self, Caution, Host, JobSpec, Work};
use crate::output::StatusLine;
use crate::roster::Target;

const ASK_AFTER_A_JOB: [&str; 4] = [
    "saltutil.find_job",
    "saltutil.kill_job",
    "saltutil.signal_job",
    "saltutil.term_job",
];

/// Whether the function's first argument is a jid.
pub fn takes_a_jid(function: &str) -> bool {
    function == UNDO || ASK_AFTER_A_JOB.contains(&function)
}

pub struct Site {
    pub controller: Controller,
    /// What the command line set.
    flags: Dict,
}

impl Site {
    pub fn load(flags: Dict) -> Result<Self, Failure> {
        Self::load_with(flags, saltfile::SECTIONS)
    }

    pub fn load_with(flags: Dict, sections: &[&str]) -> Result<Self, Failure> {
        let settings = saltfile::read(flags.get_str("saltfile"), sections)?;
        Self::load_over(flags, settings)
    }

    /// This command's flags over the settings that a job was started with. The config folder,
    /// the Saltfile and from here on the working directory are the job's.
    pub fn as_for(&self, job: &JobSpec) -> Result<Self, Failure> {
        // Before any path in it is read.
        check_vouched(job)?;
        if let Some(site) = &job.elsewhere {
            return self.as_for_job_of(site, job);
        }
        let inputs = job.inputs.as_ref();
        let recorded = inputs.filter(|_| !self.flags.contains_key("saltfile"));
        let sections = match job.provenance.is_copy {
            true => saltfile::COPY_SECTIONS,
            false => saltfile::SECTIONS,
        };
        let settings = match recorded.map(|inputs| &inputs.saltfile) {
            None => saltfile::read(self.flags.get_str("saltfile"), sections)?,
            Some(None) => Dict::new(),
            Some(Some(path)) if !path.exists() => {
                log::warn!("the job's Saltfile {} is gone", path.display());
                Dict::new()
            }
            Some(Some(path)) => saltfile::read(Some(path.display().to_string()), sections)?,
        };
        settings.update(&job.overrides);
        settings.extend(
            job.provenance
                .on_cluster
                .then_some((cluster::SETTING, true)),
        );
        // Only the default folder may be missing, and only while it is not named.
        let is_named =
            |folder: &&PathBuf| folder.exists() || **folder != self.controller.config.config_dir;
        let folder = inputs.map(|inputs| &inputs.config_dir).filter(is_named);
        settings.extend(folder.map(|folder| ("config_dir", folder.display().to_string())));
        let flags = with_absolute_paths(&self.flags);
        if let Some(folder) = inputs.and_then(|inputs| inputs.working_dir.as_ref())
            && let Err(error) = std::env::set_current_dir(folder)
        {
            log::warn!(
                "relative paths start here, not in the job's folder {}: {error}",
                folder.display()
            );
        }
        let mut site = Self::load_over(flags, settings)?;
        site.controller.store = self.controller.store.clone();
        Ok(site)
    }

    /// The files stay this site's, and only the job's other settings are laid over them.
    fn as_for_job_of(&self, other_site: &str, job: &JobSpec) -> Result<Self, Failure> {
        let settings = saltfile::read(self.flags.get_str("saltfile"), saltfile::SECTIONS)?;
        settings.update(&overrides_here(job));
        let mut site = Self::load_over(self.flags.shallow_copy(), settings)?;
        site.controller.store = self.controller.store.clone();
        site.controller.check_finds_hosts_alike(job)?;
        StatusLine::say(&format!(
            "Job {} was started at {other_site}. From here it has this site's roster, keys, states and pillar.",
            job.jid
        ));
        Ok(site)
    }

    /// As [`Self::meet_the_operator`], for some hosts of a stored job. A password that only the
    /// job's flags call for is not asked for if the roster has one for each of these.
    pub fn meet_the_operator_for(&mut self, job: &JobSpec, ids: &[String]) -> Result<(), Failure> {
        type Lacks = fn(&Host) -> bool;
        let settings = &self.controller.config.settings;
        let questions: [(&str, bool, Lacks); 2] = [
            ("ssh_askpass", settings.ssh_askpass, |host| {
                host.passwd.is_none()
            }),
            ("ssh_ask_sudo_pass", settings.ssh_ask_sudo_pass, |host| {
                host.escalation.is_some() && host.sudo_password.is_none()
            }),
        ];
        for (flag, is_on, lacks) in questions {
            if is_on && !self.flags.contains_key(flag) && !job.is_orchestration() {
                let hosts = self.controller.look_up(job, ids, Lookup::Anywhere)?;
                let is_needed = hosts.values().flatten().any(lacks);
                self.controller.config = Arc::new(self.controller.config.with(flag, is_needed));
            }
        }
        self.meet_the_operator()
    }

    /// Asks for the passwords that the flags call for, and lets jobs ask for more.
    pub fn meet_the_operator(&mut self) -> Result<(), Failure> {
        self.controller.prompter = ask::prompter();
        self.controller.config = Arc::new(ask::passwords((*self.controller.config).clone())?);
        Ok(())
    }

    /// There is at least one.
    pub fn hosts_for(&self, target: &Target) -> Result<Vec<Host>, Failure> {
        let hosts = self.controller.choose_for_operator(target)?;
        super::found(hosts).map_err(|_| self.no_match())
    }

    pub fn no_match(&self) -> Failure {
        Failure::NotInRoster(self.controller.records().roster().sources())
    }

    pub fn open_store(&mut self) -> Result<crate::jobs::Store, Failure> {
        self.controller.open_store()?;
        Ok(self.controller.store()?.clone())
    }

    /// `last` is this user's newest job.
    pub fn stored_job(&mut self, jid: &Jid) -> Result<JobSpec, Failure> {
        let user = model::operator();
        Ok(self.open_store()?.named(jid, &|job| job.is_by(&user))?)
    }

    /// With a jid in place of `last`, for a function that takes one.
    pub fn with_last_jid(&self, mut job: Job) -> Result<Job, Failure> {
        if let Work::Call { function, args } = &mut job.work
            && takes_a_jid(function)
            && let Some(word) = args.positional.first_mut().or(args.named.get_mut("jid"))
            && let Some(Ok(last)) = word
                .as_str()
                .filter(|it| *it == "last")
                .map(str::parse::<Jid>)
        {
            let store = crate::jobs::open_store(&self.controller.config)?;
            let user = model::operator();
            // Asking after a job is a job too.
            let is_own = |it: &JobSpec| {
                it.is_by(&user)
                    && !ASK_AFTER_A_JOB.contains(&it.call.function.as_str())
                    && !(function == UNDO && is_preview(it, &self.controller.config))
            };
            *word = store.named(&last, &is_own)?.jid.as_str().into();
        }
        Ok(job)
    }

    /// Safeguards in files are for the jobs that they fit, but those that were typed must fit this
    /// one. A bad flag is refused here, before a question is asked or a file is written.
    pub fn with_own_flags(&self, mut job: Job) -> Result<Job, Failure> {
        let config = &self.controller.config;
        job.pace = config.settings.pace.clone();
        job.caution = Caution::of(&self.flags).over(&job.caution);
        settings::policy(config, &job)?;
        Ok(job)
    }

    /// `settings` are the Saltfile's, and a job's own.
    fn load_over(flags: Dict, settings: Dict) -> Result<Self, Failure> {
        if flags.contains_key("ssh_passwd") && !flags.contains_key("ssh_askpass") {
            settings.remove("ssh_askpass");
        }
        config::lay_over(&settings, &flags);
        let config_dir = settings.get_str("config_dir");
        let config = config::load(config_dir.as_deref().map(AsRef::as_ref), &settings)?;
        // The password is not stored, so whoever comes back to the job is asked.
        if flags.contains_key("ssh_passwd") {
            settings.insert("ssh_askpass", true);
        }
        let mut controller = Controller::new(Arc::new(config));
        controller.overrides = settings;
        Ok(Self { controller, flags })
    }
}

fn with_absolute_paths(given: &Dict) -> Dict {
    let absolute = given.shallow_copy();
    for flag in flags::all().filter(|flag| matches!(flag.takes, Takes::One("FILE" | "DIR"))) {
        let is_path = |text: &String| !matches!(text.as_str(), "" | "agent-forwarding");
        if let Some(path) = given.get_str(flag.setting).filter(is_path) {
            absolute.insert(flag.setting, paths::absolute(path).display().to_string());
        }
    }
    absolute
}
