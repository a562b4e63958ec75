//! `wordwrap`.

use rsalt_value::{Args, Value, Wrapper, lines};

use crate::Result;
use crate::error::bail;
use crate::params::{self, bind, size};
use crate::python;
use crate::run::Run;

pub(super) fn word_wrap(run: &mut Run<'_>, value: Value, args: Args) -> Result<Value> {
    let [width, long_words, separator, hyphens] = bind(
        args,
        [
            "width",
            "break_long_words",
            "wrapstring",
            "break_on_hyphens",
        ],
    )?;
    let wrapper = Wrapper {
        width: size(width.int_or(79)?),
        break_long_words: long_words.flag_or(true),
        break_on_hyphens: hyphens.flag_or(true),
    };
    let mut wrapped = Vec::new();
    for line in lines(params::text(&value)?) {
        if wrapper.width == 0 {
            bail!("the width must be at least 1");
        }
        let parts = Some(wrapper.wrap(line)).filter(|parts| !parts.is_empty());
        wrapped.extend(
            parts
                .unwrap_or(vec![String::new()])
                .into_iter()
                .map(Value::from),
        );
    }
    python::join(
        separator
            .optional_text()?
            .unwrap_or(&run.environment.syntax.newline_sequence),
        &wrapped,
        false,
    )
}
