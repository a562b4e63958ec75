//! `ini.*`

mod document;
mod syntax;

pub use document::{Dialect, Document};

use crate::modules::file::args::AnyPath;
use crate::prelude::*;

pub static FUNCTIONS: Family<Function> = Family::new(
    "ini",
    &[
        GET_INI,
        GET_OPTION,
        GET_SECTION,
        REMOVE_OPTION,
        REMOVE_SECTION,
        SET_OPTION,
    ],
);

/// All options of an INI file: those outside any section, and each section as a dictionary.
#[function(read_only)]
pub fn get_ini(file_name: AnyPath, #[arg(flatten)] dialect: Dialect) -> Result<Dict> {
    let document = Document::open(&file_name, &dialect)?;
    let all = document.options("");
    all.extend(
        document
            .sections()
            .iter()
            .map(|section| (section, document.options(section))),
    );
    Ok(all)
}

/// The options of a section.
#[function(read_only)]
pub fn get_section(
    file_name: AnyPath,
    section: String,
    #[arg(flatten)] dialect: Dialect,
) -> Result<Dict> {
    Ok(Document::open(&file_name, &dialect)?.options(&section))
}

/// The value of an option, or None. A `section` of None is the top of the file.
#[function(read_only)]
pub fn get_option(
    file_name: AnyPath,
    section: Option<String>,
    option: String,
    #[arg(flatten)] dialect: Dialect,
) -> Result<Option<Value>> {
    Ok(Document::open(&file_name, &dialect)?
        .options(&section.unwrap_or_default())
        .get(&option))
}

/// Sets options, given as `{section: {option: value}}`, and returns the changes.
#[function(changing)]
pub fn set_option(
    host: &Changer,
    file_name: AnyPath,
    sections: Dict,
    #[arg(flatten)] dialect: Dialect,
    no_spaces: bool,
) -> Result<Dict> {
    let mut document = Document::open(&file_name, &dialect)?;
    document.no_spaces = no_spaces;
    let changes = Dict::new();
    for (name, body) in sections.iter().map(|(name, body)| (name.to_string(), body)) {
        let change = match body.as_dict() {
            Some(options) => {
                Some(document.set_all(&name, options)).filter(|change| !change.is_empty())
            }
            None => document.set("", &name, &body),
        };
        changes.extend(change.map(|change| (name, change)));
    }
    document.into_edit()?.write(host, None)?;
    Ok(changes)
}

/// Removes an option, and returns the value that it had.
#[function(changing)]
pub fn remove_option(
    host: &Changer,
    file_name: AnyPath,
    section: Option<String>,
    option: String,
    #[arg(flatten)] dialect: Dialect,
) -> Result<Option<Value>> {
    let mut document = Document::open(&file_name, &dialect)?;
    let value = document.remove(&section.unwrap_or_default(), &option);
    document.into_edit()?.write(host, None)?;
    Ok(value)
}

/// Removes a section, and returns the options that it had.
#[function(changing)]
pub fn remove_section(
    host: &Changer,
    file_name: AnyPath,
    section: String,
    #[arg(flatten)] dialect: Dialect,
) -> Result<Option<Dict>> {
    let mut document = Document::open(&file_name, &dialect)?;
    let options = document.remove_section(&section);
    document.into_edit()?.write(host, None)?;
    Ok(options)
}
