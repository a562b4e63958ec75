//! Salt's colours.

use rsalt_value::Dict;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Color {
    Red,
    LightRed,
    Green,
    LightYellow,
    Cyan,
    DarkGray,
    LightGray,
    White,
    End,
}

/// Each colour's name in a theme, and its usual code, in the order of [`Color`].
const CODES: [(&str, &str); 9] = [
    ("RED", "0;31"),
    ("LIGHT_RED", "0;1;31"),
    ("GREEN", "0;32"),
    ("LIGHT_YELLOW", "0;1;33"),
    ("CYAN", "0;36"),
    ("DARK_GRAY", "0;1;30"),
    ("LIGHT_GRAY", "0;37"),
    ("WHITE", "0;1;37"),
    ("ENDC", "0;0"),
];

/// The escape sequence of each colour. The default has none.
#[derive(Clone, Default)]
pub(crate) struct Palette([String; CODES.len()]);

impl Palette {
    pub fn themed(theme: &Dict) -> Self {
        Self(CODES.map(|(name, usual)| match theme.get(name) {
            Some(code) => format!("\x1b[{code}m"),
            None => format!("\x1b[{usual}m"),
        }))
    }

    pub fn code(&self, color: Color) -> &str {
        &self.0[color as usize]
    }
}
