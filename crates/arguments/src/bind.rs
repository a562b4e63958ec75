//! Gives each value of a call to its parameter.

use rsalt_value::{Args, Value};

use crate::{Param, SignaturePart};

/// A call's values by parameter, and what did not fit. Each caller words its own refusal.
#[derive(Default)]
pub struct Bound {
    /// Each parameter, with its value if it was given one.
    pub params: Vec<(Param, Option<Value>)>,
    /// `*args`
    pub rest: Vec<Value>,
    /// The positional values that nothing takes.
    pub surplus: Vec<Value>,
    /// The named values that no parameter takes, which `**kwargs` would.
    pub strays: Vec<(String, Value)>,
    /// The first parameter that was given both by place and by name. It has the named value.
    pub repeated: Option<&'static str>,
}

impl Bound {
    /// Groups must be opened already, as by [`crate::Signature::flat`].
    pub fn new(parts: impl IntoIterator<Item = SignaturePart>, args: Args) -> Self {
        let (mut bound, mut values) = (Self::default(), args.positional.into_iter());
        let parts = parts.into_iter();
        bound.params.reserve(parts.size_hint().0);
        for part in parts {
            match part {
                SignaturePart::Param(param) => bound.params.push((param, values.next())),
                SignaturePart::Rest(_) => bound.rest.extend(&mut values),
                SignaturePart::Group(_) | SignaturePart::Extra(_) => {}
            }
        }
        bound.surplus.extend(values);
        let mut others = Vec::new();
        for (name, value) in args.named {
            match bound.params.iter_mut().find(|it| it.0.name == name) {
                Some((param, given)) => {
                    let earlier = given.replace(value);
                    bound.repeated = bound.repeated.or(earlier.map(|_| param.name));
                }
                None => others.push((name, value)),
            }
        }
        // An alias counts only where the name itself was not used.
        for (name, value) in others {
            match (bound.params.iter_mut()).find(|it| it.0.aliases.contains(&name.as_str())) {
                Some((_, given)) => _ = given.get_or_insert(value),
                None => bound.strays.push((name, value)),
            }
        }
        bound
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        let (_, value) = self.params.iter().find(|(param, _)| param.name == name)?;
        value.as_ref()
    }

    /// The first parameter that has neither a value nor a default.
    pub fn missing(&self) -> Option<&'static str> {
        let mut params = self.params.iter();
        let found = params.find(|(param, value)| param.default.is_none() && value.is_none());
        found.map(|(param, _)| param.name)
    }

    pub fn into_named(self) -> impl Iterator<Item = (&'static str, Value)> {
        (self.params.into_iter()).filter_map(|(param, value)| Some((param.name, value?)))
    }
}
