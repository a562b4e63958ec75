use rsalt_value::{Args, Value};

use super::random_below;
use crate::objects::Markup;
use crate::params::{bind, size};
use crate::{Result, limits};

const WORDS: &str = "lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor \
    incididunt ut labore et dolore magna aliqua enim ad minim veniam quis nostrud exercitation";

/// Paragraphs of random placeholder text.
pub(super) fn lipsum(args: Args) -> Result<Value> {
    let [count, html, fewest, most] = bind(args, ["n", "html", "min", "max"])?;
    let (count, fewest, most) = (
        size(count.int_or(5)?),
        size(fewest.int_or(20)?),
        size(most.int_or(100)?),
    );
    limits::check_items(count.saturating_mul(most.max(fewest).max(1)))?;
    let words: Vec<&str> = WORDS.split(' ').collect();
    let paragraphs = (0..count).map(|_| {
        let length = fewest + random_below(most.saturating_sub(fewest));
        let chosen: Vec<&str> = (1..length)
            .map(|_| words[random_below(words.len())])
            .collect();
        format!("Lorem {}.", chosen.join(" "))
    });
    Ok(match html.flag_or(true) {
        true => Markup::value(
            paragraphs
                .map(|text| format!("<p>{text}</p>"))
                .collect::<Vec<_>>()
                .join("\n"),
        ),
        false => paragraphs.collect::<Vec<_>>().join("\n\n").into(),
    })
}
