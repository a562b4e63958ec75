use super::contents::Contents;
use super::target::{Content, Target, Update};
use crate::host::fs::{self, Mode};
use crate::host::link::Destination;
use crate::modules::file::args::FileMode;
use crate::modules::file::large_source::LargeSource;
use crate::modules::file::ownership::Owner;
use crate::modules::file::source::{NONE_FOUND, Origin, Place, Source};
use crate::modules::file::template::Template;
use crate::prelude::*;

const DRY_RUN_NOTE: &str =
    "Note: No changes made, actual changes may\nbe different due to other states.";

/// Gives a file its content, owner and mode.
#[derive(Arguments)]
#[args(ignores(
    env,
    win_owner,
    win_perms,
    win_deny_perms,
    win_inheritance,
    win_perms_reset
))]
#[args(unsupported(selinux, ignore_ordering, ignore_whitespace, ignore_comment_characters))]
pub struct Managed {
    #[arg(flatten)]
    target: Target,
    /// Such as `'0644'` or `g+w`, or `keep` for the mode of the source.
    mode: Option<FileMode>,
    #[arg(flatten)]
    source: Source,
    #[arg(flatten)]
    contents: Contents,
    #[arg(flatten)]
    template: Template,
    /// False leaves the content of an existing file alone.
    #[arg(default = true)]
    replace: bool,
    /// Further variables for the template.
    #[arg(extra)]
    extra: Dict,
}

pub enum Plan {
    Write(Update),
    /// The content is not this state's to change, or is known by its hash to be right.
    Permissions(Update),
}

impl Managed {
    fn refuse_conflicts(&self) -> Result<()> {
        let inline = self.contents.count();
        let others = "'contents', 'contents_pillar', or 'contents_grains'";
        if inline > 0 && self.source.is_given() {
            bail!("'source' cannot be used in combination with {others}");
        }
        if inline > 0 && self.mode == Some(FileMode::Keep) {
            bail!("Mode preservation cannot be used in combination with {others}");
        }
        if inline > 1 {
            bail!("Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted");
        }
        Ok(())
    }

    fn fetch(&self, origin: &Origin, owner: &Owner, run: &Run) -> Result<Content> {
        if let Some(large) = origin.large(run)?
            && (!self.template.is_given() || self.holds_no_text(&large, run)?)
        {
            return Ok(Content::Large(large));
        }
        if !self.template.is_given() {
            return Ok(Content::File(origin.fetch(run)?));
        }
        if let Place::Local(source) = &origin.place
            && fs::check_replacement(source, &self.target.path()).is_err()
        {
            bail!("Source file cannot be the same as destination");
        }
        // As among the files of a `file.recurse`.
        let file = match &origin.place {
            Place::Tree { env, path } if is_known_as_text(run, env, path)? => None,
            _ => Some(origin.fetch(run)?),
        };
        let file = match file {
            Some(file) if fs::text::holds_no_text(&file)? => return Ok(Content::File(file)),
            file => file,
        };
        let variables = dict! {
            "name" => &self.target.name,
            "source" => origin.to_string(),
            "user" => owner.given.user.clone(),
            "group" => owner.given.group.clone(),
            "mode" => owner.perms.mode,
            "attrs" => self.target.attrs,
        };
        variables.update(&self.extra);
        if let Some(accumulated) = run.job().accumulators.of_file(&self.target.name) {
            variables.insert("accumulator", accumulated);
        }
        Ok(Content::Rendered(self.template.render_fetched(
            run,
            origin,
            file.as_deref(),
            &variables,
        )?))
    }

    fn holds_no_text(&self, source: &LargeSource, run: &Run) -> Result<bool> {
        let path = self.target.path();
        Ok(match source.is_at(run, &path) {
            true => fs::text::holds_no_text(&path)?,
            false => fs::text::starts_no_text(&source.head(run)?),
        })
    }

    fn check_permissions(&self, owner: &Owner, run: &Run) -> Result<Check<Plan>> {
        let name = &self.target.name;
        let update = self.target.compare(run, None, owner)?;
        let not_updated = format!("File {name} not updated");
        if update.changes.is_empty() {
            let comment = format!("File {name} exists with proper permissions. No changes made.");
            return Ok(Check::satisfied(comment).or_in_a_dry_run(not_updated));
        }
        let comment = match (
            update.changes.get("mode"),
            fs::stat(name)?.as_ref().map(Mode::of),
        ) {
            (Some(new), Some(old)) => {
                format!(
                    "File {name} will be updated with permissions {new} from its current state of {old}"
                )
            }
            _ => not_updated,
        };
        let changes = update.changes.clone();
        Ok(Check::needs(Plan::Permissions(update), comment, changes))
    }

    fn check_content(
        &self,
        content: Option<Content>,
        owner: &Owner,
        run: &Run,
    ) -> Result<Check<Plan>> {
        let update = self.target.compare(run, content, owner)?;
        if update.changes.is_empty() {
            return Ok(self.target.satisfied());
        }
        Ok(self.pending(Some(update)))
    }

    /// Without an update, for a source that an earlier state of a dry run would have made.
    fn pending(&self, update: Option<Update>) -> Check<Plan> {
        let name = &self.target.name;
        let comment = format!("The file {name} is set to be changed\n{DRY_RUN_NOTE}");
        let check = match update {
            Some(update) => {
                let changes = update.changes.clone();
                Check::needs(Plan::Write(update), comment, changes)
            }
            None => Check::blocked(
                Error::new("The source does not exist"),
                comment,
                Dict::new(),
            ),
        };
        check.promising(Promise::File(name.path().to_owned()))
    }

    fn check_source(&self, owner: &Owner, run: &Run) -> Result<Check<Plan>> {
        let name = &self.target.name;
        let mut origin = self.source.choose(run, name)?;
        if origin.promised(run).is_some() {
            return Ok(self.pending(None));
        }
        if matches!(origin.place, Place::Tree { .. }) {
            origin.checksum = None;
        }
        let owner = match self.mode {
            Some(FileMode::Keep) => &owner.with_mode(origin.mode(run)?),
            _ => owner,
        };
        if let Some(checksum) = origin
            .checksum
            .as_ref()
            .filter(|_| origin.place == Place::Web)
            && !self.template.is_given()
            && name.path().is_file()
            && checksum.matches(name)?
        {
            return self.check_permissions(owner, run);
        }
        if let Place::Tree { env, path } = &origin.place
            && !self.template.is_given()
            && run.holds_tree_file(name.path(), env, path)?
        {
            return self.check_content(None, owner, run);
        }
        self.check_content(Some(self.fetch(&origin, owner, run)?), owner, run)
    }
}

/// This spares a small template the trips to the disk.
fn is_known_as_text(host: &Host, env: &str, path: &str) -> Result<bool> {
    let content = host.small_tree_file(env, path)?;
    Ok(content.is_some_and(|it| str::from_utf8(&it).is_ok()))
}

/// Salt words most faults of a source more briefly in a dry run.
fn unmanageable(cause: Error) -> Check<Plan> {
    let error = Error::new(format!("Unable to manage file: {cause}"));
    let preview = if cause.message == NONE_FOUND {
        error.clone()
    } else {
        cause
    }
    .into();
    Check::Blocked { error, preview }
}

impl State for Managed {
    type Plan = Plan;

    fn check(&self, run: &Run) -> Result<Check<Plan>> {
        self.refuse_conflicts()?;
        if self.extra.contains_key("file_mode") {
            run.warn("The 'file_mode' argument of file.managed is ignored. Use 'mode' to set permissions.");
        }
        let inline = self.contents.read(run, &self.template)?;
        if let Some(check) = self.target.precheck()? {
            return Ok(check);
        }
        let mode = if let Some(FileMode::Given(mode)) = &self.mode {
            Some(mode.for_file(&self.target.name)?)
        } else {
            None
        };
        let owner = self.target.ownership.resolve(run, mode)?;
        let has_content = inline.is_some() || self.source.is_given();
        let check = if !(self.replace && has_content) && self.target.name.path().exists() {
            self.check_permissions(&owner, run)?
        } else if self.source.is_given() {
            self.check_source(&owner, run).unwrap_or_else(unmanageable)
        } else {
            self.check_content(inline, &owner, run)?
        };
        Ok(owner.gate(check))
    }

    fn apply(&self, plan: Plan, run: &Changer) -> Result<Report> {
        match plan {
            Plan::Write(update) => self.target.apply(update, run),
            Plan::Permissions(update) => Ok(Report {
                comment: String::new(),
                ..self.target.apply(update, run)?
            }),
        }
    }

    fn may_spare_sources(low: &Dict) -> bool {
        low.get_str("source").is_none()
    }

    /// Of a list of sources, only the first that exists is read.
    fn prefetches(&self, url: &str, run: &Run) -> bool {
        let in_tree = |url: &&str| {
            Origin::new(run, url).is_ok_and(|origin| {
                origin.place != Place::Web && origin.exists(run).unwrap_or(false)
            })
        };
        let mut candidates = self.source.source.iter().filter_map(Value::as_str);
        let is_fallback = candidates.find(in_tree).is_some_and(|first| first != url)
            && candidates.any(|later| later == url);
        !is_fallback
    }

    fn destinations(&self, url: &str, run: &Run) -> Option<Vec<Destination>> {
        (self.source.source.iter()).find(|it| it.as_str() == Some(url))?;
        let Place::Tree { env, path } = Origin::new(run, url).ok()?.place else {
            return None;
        };
        let place = self.target.path();
        let is_left_alone = match place.exists() {
            true => !self.replace,
            false => !self.target.create,
        };
        Some(Vec::from_iter(
            (!is_left_alone).then_some(((env, path), place)),
        ))
    }
}
