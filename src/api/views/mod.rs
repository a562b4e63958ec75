//! The routes that show jobs in small pieces, so that no size of fleet or result stalls a reader.

mod hosts;
mod job;
mod list;
mod me;
mod recent;
mod result;
mod review;

use std::ops::Range;
use std::sync::Arc;

use axum::Router;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::routing::get;
use jiff::Timestamp;
use rsalt_pattern::glob;
use rsalt_result::RunResult;
use rsalt_value::{Dict, Value};

use self::recent::Recent;
use super::exchange::{Problem, Result, form};
use super::{Server, order};
use crate::config::as_flag;
use crate::model::{HostReturn, Plan};

/// Of the patterns in one filter.
const MAX_PATTERNS: usize = 100;

pub fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/me", get(me::show))
        .route("/job-list", get(list::show))
        .route("/jobs/{jid}/summary", get(job::show))
        .route("/jobs/{jid}/review", get(review::show))
        .route("/jobs/{jid}/hosts", get(hosts::show))
        .route("/jobs/{jid}/hosts/{id}", get(result::show))
}

#[derive(Default)]
pub struct Readings {
    results: Recent<(Option<HostReturn>, RunResult)>,
    plans: Recent<Plan>,
}

/// A query string. An empty parameter, as a form sends it, counts as not given.
pub struct Parameters(Dict);

/// Globs, in any letter case. A word with no wildcard is looked for anywhere in the text.
struct Patterns(Vec<String>);

/// The part of a list that is asked for.
struct Window {
    offset: usize,
    limit: usize,
}

impl<S: Sync> FromRequestParts<S> for Parameters {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let all = form(parts.uri.query().unwrap_or_default());
        Ok(Self(all.iter().filter(|it| it.1.is_truthy()).collect()))
    }
}

impl Parameters {
    fn only(&self, known: &[&str]) -> Result<()> {
        order::only(&self.0, known, "a parameter")
    }

    fn read<T>(&self, name: &str, kind: &str, of: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        order::typed(&self.0, name, kind, |value| of(value.as_str()?))
    }

    fn text(&self, name: &str) -> Result<Option<String>> {
        self.read(name, "given once", |text| Some(text.to_owned()))
    }

    fn flag(&self, name: &str) -> Result<Option<bool>> {
        order::typed(&self.0, name, "true or false", as_flag)
    }

    fn time(&self, name: &str) -> Result<Option<Timestamp>> {
        let kind = "a time such as 2026-03-16T19:00:00Z";
        self.read(name, kind, |text| text.parse().ok())
    }

    fn choice<T: Copy>(&self, name: &str, known: &[(&str, T)]) -> Result<Option<T>> {
        self.read(name, &listed("one of", known), |text| chosen(known, text))
    }

    /// With commas between them.
    fn choices<T: Copy>(&self, name: &str, known: &[(&str, T)]) -> Result<Option<Vec<T>>> {
        self.read(name, &listed("some of", known), |text| {
            text.split(',').map(|word| chosen(known, word)).collect()
        })
    }

    fn patterns(&self, name: &str) -> Result<Patterns> {
        let text = self.text(name)?.unwrap_or_default().to_lowercase();
        let words = text.split([',', ' ']).filter(|word| !word.is_empty());
        let words = Vec::from_iter(words.map(str::to_owned));
        match words.len() > MAX_PATTERNS {
            true => Err(Problem::invalid(format!(
                "`{name}` may have {MAX_PATTERNS} patterns"
            ))),
            false => Ok(Patterns(words)),
        }
    }

    fn limit(&self, usual: usize, most: usize) -> Result<usize> {
        let limit = self.read("limit", &format!("a number from 1 to {most}"), |text| {
            text.parse().ok().filter(|it| (1..=most).contains(it))
        })?;
        Ok(limit.unwrap_or(usual))
    }

    fn window(&self, usual: usize, most: usize) -> Result<Window> {
        let offset = self.read("offset", "a number", |text| text.parse().ok())?;
        Ok(Window {
            offset: offset.unwrap_or(0),
            limit: self.limit(usual, most)?,
        })
    }
}

impl Patterns {
    fn fit(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        let fits = |pattern: &String| match pattern.contains(['*', '?', '[']) {
            true => glob(pattern, &text),
            false => text.contains(pattern),
        };
        self.0.is_empty() || self.0.iter().any(fits)
    }
}

impl Window {
    fn within(&self, total: usize) -> Range<usize> {
        self.offset.min(total)..self.offset.saturating_add(self.limit).min(total)
    }
}

fn chosen<T: Copy>(known: &[(&str, T)], word: &str) -> Option<T> {
    let row = known.iter().find(|row| row.0 == word.trim());
    row.map(|row| row.1)
}

fn listed<T>(amount: &str, known: &[(&str, T)]) -> String {
    let names = Vec::from_iter(known.iter().map(|row| row.0));
    format!("{amount} {}", names.join(", "))
}

fn is_among<T: PartialEq>(wanted: &Option<Vec<T>>, one: T) -> bool {
    wanted.as_ref().is_none_or(|all| all.contains(&one))
}

/// The offset of the next page, if there is one.
fn next_offset(end: usize, total: usize) -> Value {
    (end < total).then_some(end).into()
}
