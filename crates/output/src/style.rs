//! The settings that outputters follow.

use std::borrow::Cow;
use std::collections::HashSet;

use rsalt_value::{Dict, Value};

use crate::color::{Color, Palette};
use crate::text::without_controls;

#[derive(Clone, Default)]
pub struct Style {
    /// Under the names that Salt's master config gives them.
    settings: Dict,
    palette: Palette,
    keep_colors: bool,
    failed_hosts: HashSet<String>,
}

impl Style {
    /// A style with no colour.
    pub fn new(settings: Dict) -> Self {
        let keep_colors = settings
            .get("strip_colors")
            .is_some_and(|strip| !strip.is_truthy());
        Self {
            settings,
            palette: Palette::default(),
            keep_colors,
            failed_hosts: HashSet::new(),
        }
    }

    /// Adds colour. A theme maps names such as `RED` to codes such as `1;35`.
    pub fn colored(self, theme: &Dict) -> Self {
        Self {
            palette: Palette::themed(theme),
            ..self
        }
    }

    /// A copy with one setting changed.
    pub fn with(&self, name: &str, value: impl Into<Value>) -> Self {
        let settings = self.settings.shallow_copy();
        settings.insert(name, value);
        Self {
            settings,
            ..self.clone()
        }
    }

    /// A copy that shows the answers of these hosts as errors.
    pub fn with_failed(&self, hosts: impl IntoIterator<Item = String>) -> Self {
        Self {
            failed_hosts: hosts.into_iter().collect(),
            ..self.clone()
        }
    }

    pub(crate) fn has_failed(&self, host: &str) -> bool {
        self.failed_hosts.contains(host)
    }

    pub(crate) fn setting(&self, name: &str) -> Option<Value> {
        self.settings.get(name).filter(|value| !value.is_none())
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> bool {
        self.setting(name)
            .map_or(default, |value| value.is_truthy())
    }

    /// A number of columns.
    pub(crate) fn columns(&self, name: &str) -> Option<usize> {
        const MOST: u64 = 1000;
        Some(self.setting(name)?.as_u64()?.min(MOST) as usize)
    }

    pub(crate) fn code(&self, color: Color) -> &str {
        self.palette.code(color)
    }

    pub(crate) fn clean<'a>(&self, text: &'a str) -> Cow<'a, str> {
        without_controls(text, self.keep_colors)
    }

    /// Text from anywhere, made harmless and coloured.
    pub fn paint(&self, color: Color, text: &str) -> String {
        self.tint(color, &self.clean(text))
    }

    /// Colours text that is already harmless, and may hold colours of ours.
    pub(crate) fn tint(&self, color: Color, text: &str) -> String {
        [self.code(color), text, self.code(Color::End)].concat()
    }
}
