//! Comments lines out, and back in.

use rsalt_pattern::Regex;

use super::Edit;
use crate::host::fs::diff;
use crate::host::fs::text::lines;
use crate::modules::file::args::{AnyPath, OptionalText};
use crate::prelude::*;

#[derive(Arguments)]
pub struct Commenting {
    /// A regular expression that the lines start with, without the comment character.
    pub regex: String,
    /// What starts a comment. To comment out, it may have lines of its own before that.
    #[arg(default = "#", name = "char")]
    pub mark: String,
    /// The suffix of a copy of the old file; False for no copy.
    #[arg(default = ".bak")]
    pub backup: OptionalText,
}

impl Commenting {
    /// The part of the mark that stands on the line that it comments out.
    pub fn on_own_line(&self) -> &str {
        self.mark.rsplit(['\r', '\n']).next().unwrap_or_default()
    }

    /// Puts the mark before each matching line that has none, or else takes it off.
    pub fn edit(&self, path: &str, comment: bool) -> Result<Edit> {
        let own_line = self.on_own_line();
        if own_line.is_empty() || (!comment && own_line != self.mark) {
            bail!("char must be what starts a comment, such as '#'");
        }
        let edit = Edit::open(path, None)?;
        let regex = rsalt_pattern::regex(&self.regex)?;
        let mut new = String::new();
        for line in lines(edit.old()) {
            if !comment {
                new += &self.uncommented(line, &regex)?;
            } else if !line.trim_start().starts_with(own_line) && regex.matches_start(line)? {
                new.extend([&self.mark, line]);
            } else {
                new.push_str(line);
            }
        }
        Ok(edit.with(new))
    }

    fn uncommented(&self, line: &str, regex: &Regex) -> Result<String> {
        let mut line = line.to_owned();
        // A line may have been commented out twice.
        loop {
            let margin = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
            let Some(rest) = line[margin.len()..].strip_prefix(&self.mark) else {
                return Ok(line);
            };
            if !(regex.matches_start(rest)?
                || regex.matches_start(rest.trim_start())?
                || regex.matches_start(&format!("{margin}{rest}"))?)
            {
                return Ok(line);
            }
            line = format!("{margin}{}", rest.trim_start_matches(&self.mark));
        }
    }
}

/// Comments out the matching lines, or with `cmnt=False` brings them back. Returns a diff of
/// those lines, or False if there are none.
#[function(changing)]
pub fn comment_line(
    host: &Changer,
    path: AnyPath,
    #[arg(flatten)] commenting: Commenting,
    #[arg(default = true)] cmnt: bool,
) -> Result<Value> {
    let edit = commenting.edit(&path, cmnt)?;
    edit.write(host, commenting.backup.get())?;
    let (mut old, mut new) = (String::new(), String::new());
    let mut written = lines(edit.new_text()).into_iter();
    let lines_above = lines(&commenting.mark).len() - 1;
    for before in lines(edit.old()) {
        if let Some(after) = written.next().filter(|after| *after != before) {
            old += before;
            new.extend(
                [after]
                    .into_iter()
                    .chain(written.by_ref().take(lines_above)),
            );
        }
    }
    Ok(if edit.is_change() {
        diff::unified(&old, &new).into()
    } else {
        false.into()
    })
}

/// Comments out the matching lines.
#[function(changing)]
pub fn comment(
    host: &Changer,
    path: AnyPath,
    #[arg(flatten)] commenting: Commenting,
) -> Result<Value> {
    comment_line(host, path, commenting, true)
}

/// Takes the comment character off the matching lines.
#[function(changing)]
pub fn uncomment(
    host: &Changer,
    path: AnyPath,
    #[arg(flatten)] commenting: Commenting,
) -> Result<Value> {
    comment_line(host, path, commenting, false)
}
