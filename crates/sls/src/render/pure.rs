//! The table of pure functions. It lives with the renderer because each starts the other: a
//! template calls functions, and `slsutil.renderer` renders a template.

use std::collections::HashMap;
use std::sync::LazyLock;

use rsalt_tree::Address;
use rsalt_value::{Args, Error, Result, Value};

use super::render_with;
use crate::functions::{self, Call, Function, function};
use crate::{CallError, Context, Source, seen};

#[rustfmt::skip]
static RENDERER: Function = function("slsutil.renderer", "path=None, string=None, default_renderer='jinja|yaml', saltenv=None, **kwargs",
    "Renders a file or a string, as an SLS file would be.", render);

pub fn all() -> impl Iterator<Item = &'static Function> {
    functions::all().chain([&RENDERER])
}

pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|function| function.name)
}

pub fn find(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> =
        LazyLock::new(|| all().map(|function| (function.name, function)).collect());
    BY_NAME.get(name).copied()
}

impl Context {
    /// Calls a pure function, or else one of [`Context::functions`].
    pub fn call(&self, name: &str, args: Args) -> Result<Value, CallError> {
        let answer = match find(name).filter(|_| !self.functions.replaces(name)) {
            Some(function) => function.call(self, args),
            None => self.functions.call(self, name, args),
        }?;
        // A fault is of little use without the grain that it quotes.
        if !["grains.get", "grains.item", "grains.items"].contains(&name) {
            seen::note(&answer);
        }
        Ok(answer)
    }

    pub fn has_function(&self, name: &str) -> bool {
        find(name).is_some() || self.functions.has(name)
    }
}

fn render(call: &Call<'_>) -> Result<Value> {
    let source = match (call.flag("path"), call.flag("string")) {
        (false, false) => return Err("Must pass path or string.".into()),
        (true, true) => return Err("Must not pass both path and string.".into()),
        (false, true) => Source::text("<string>", &call.text("string")?),
        (true, false) => fetch(call, &call.text("path")?)?,
    };
    render_with(
        call.context,
        &source,
        &call.text("default_renderer")?,
        &call.extra(),
    )
    .map_err(|fault| Error::new(fault.summary()))
}

fn fetch(call: &Call<'_>, address: &str) -> Result<Source> {
    let Some(Address { path, env }) = Address::parse(address) else {
        let path = address.strip_prefix("file://").unwrap_or(address);
        let text = std::fs::read(path)
            .map_err(Error::new)
            .and_then(|bytes| rsalt_yaml::decode(&bytes).map_err(Error::new));
        return Ok(Source::text(
            path,
            &text.map_err(|error| format!("Could not read {path}: {error}"))?,
        ));
    };
    let default_env = call.saltenv()?;
    Source::salt(call.context, env.unwrap_or(&default_env), &path).map_err(Error::new)
}

#[cfg(test)]
mod tests {
    use rsalt_value::{Args, Value, dict, list};

    use crate::{Context, filters};

    /// A function that reads a parameter which its signature lacks panics in this build.
    #[test]
    fn no_function_or_filter_panics_on_any_kind_of_argument() {
        let context = Context {
            pillar: dict! {"a" => dict! {"a" => 1}},
            ..Context::default()
        };
        let kinds: [Value; 5] = [
            "a".into(),
            2.into(),
            list!["a"].into(),
            dict! {"a" => 1}.into(),
            Value::None,
        ];
        for function in super::all().chain(filters::all()) {
            for (first, rest) in kinds
                .iter()
                .flat_map(|it| kinds.iter().map(move |rest| (it, rest)))
            {
                for count in 0..5 {
                    let values = [first].into_iter().chain([rest; 4]).take(count);
                    let args = values.fold(Args::new(), |args, value| args.arg(value.deep_copy()));
                    let _ = function.call(&context, args);
                }
            }
        }
        let keys = context.call("pillar.keys", Args::new().arg("a"));
        assert_eq!(keys, Ok(list!["a"].into()));
    }
}
