//! Binds arguments to a signature, as Python does.

use rsalt_value::{Args, Dict, Error, Result, Value};

use crate::{CallError, Context};

/// A function or a filter.
pub struct Function {
    pub name: &'static str,
    /// The parameters in Python's notation: `key, default='', *args, **kwargs`.
    pub signature: &'static str,
    pub doc: &'static str,
    run: fn(&Call<'_>) -> Result<Value>,
}

pub(crate) const fn function(
    name: &'static str,
    signature: &'static str,
    doc: &'static str,
    run: fn(&Call<'_>) -> Result<Value>,
) -> Function {
    Function {
        name,
        signature,
        doc,
        run,
    }
}

struct Parameter {
    name: &'static str,
    default: Option<&'static str>,
    /// `None` if it can only be given by name.
    position: Option<usize>,
}

impl Function {
    pub fn call(&self, context: &Context, args: Args) -> Result<Value, CallError> {
        if let Some(fault) = self.fault_in(&args) {
            return Err(CallError::Failed(format!(
                "{}({}) {fault}",
                self.name, self.signature
            )));
        }
        let run = |args| {
            let call = Call {
                function: self,
                context,
                args,
            };
            (self.run)(&call).map_err(CallError::failed)
        };
        if self.is_observation(&args) {
            return context.functions.observe(self.name, args, &run);
        }
        run(args)
    }

    /// Whether the result depends on the machine, the clock or chance. The controller compiles a
    /// host's states too, and must not answer these from its own disk.
    #[rustfmt::skip]
    fn is_observation(&self, args: &Args) -> bool {
        match self.name {
            "which" | "is_empty" | "is_text_file" | "is_bin_file" | "list_files" | "file_hashsum"
            | "hashutil.digest_file" | "hashutil.base64_encodefile"
            | "strftime" | "date_format" | "gen_mac" | "random_str" | "random_sample" | "random_shuffle"
            | "random.rand_int" | "random.sample" | "random.shuffle" | "random.get_str" => true,
            "slsutil.renderer" => args.get(0, "path").is_some_and(|path| {
                path.is_truthy() && !path.as_str().is_some_and(|path| path.starts_with("salt://"))
            }),
            _ => false,
        }
    }

    fn parameters(&self) -> impl Iterator<Item = Parameter> {
        let mut positional = true;
        self.signature
            .split(", ")
            .enumerate()
            .filter_map(move |(index, text)| {
                if text.is_empty() || text.starts_with('*') {
                    positional = false;
                    return None;
                }
                let (name, default) = text
                    .split_once('=')
                    .map_or((text, None), |(a, b)| (a, Some(b)));
                Some(Parameter {
                    name,
                    default,
                    position: positional.then_some(index),
                })
            })
    }

    fn positional_count(&self) -> usize {
        self.parameters()
            .filter(|parameter| parameter.position.is_some())
            .count()
    }

    fn has_parameter(&self, name: &str) -> bool {
        self.parameters().any(|parameter| parameter.name == name)
    }

    fn fault_in(&self, args: &Args) -> Option<String> {
        let (given, most) = (args.positional.len(), self.positional_count());
        if given > most && !self.signature.contains("*args") {
            return Some(format!(
                "takes at most {most} positional arguments, but got {given}"
            ));
        }
        if !self.signature.contains("**")
            && let Some(name) = args.named.keys().find(|name| !self.has_parameter(name))
        {
            return Some(format!("got an unexpected keyword argument '{name}'"));
        }
        self.parameters().find_map(
            |Parameter {
                 name,
                 default,
                 position,
             }| {
                match (
                    position.is_some_and(|index| index < given),
                    args.named.contains_key(name),
                ) {
                    (true, true) => Some(format!("got multiple values for argument '{name}'")),
                    (false, false) if default.is_none() => {
                        Some(format!("is missing the argument '{name}'"))
                    }
                    _ => None,
                }
            },
        )
    }
}

/// Arguments that fit their function's signature.
pub(crate) struct Call<'a> {
    function: &'a Function,
    pub context: &'a Context,
    args: Args,
}

impl Call<'_> {
    fn parameter(&self, name: &str) -> Option<Parameter> {
        let found = self
            .function
            .parameters()
            .find(|parameter| parameter.name == name);
        debug_assert!(
            found.is_some(),
            "{} has no parameter {name}",
            self.function.name
        );
        found
    }

    /// The argument, unless it was left to its default.
    pub fn given(&self, name: &str) -> Option<Value> {
        self.args
            .get(self.parameter(name)?.position.unwrap_or(usize::MAX), name)
            .cloned()
    }

    pub fn get(&self, name: &str) -> Value {
        self.given(name)
            .unwrap_or_else(|| match self.parameter(name).and_then(|p| p.default) {
                None | Some("None") => Value::None,
                Some(truth @ ("True" | "False")) => (truth == "True").into(),
                Some(text) => text
                    .parse()
                    .map_or_else(|_| text.trim_matches('\'').into(), Value::Int),
            })
    }

    /// Reads an argument with `read`, unless it is `None`.
    pub fn optional<T>(&self, name: &str, read: fn(&Self, &str) -> Result<T>) -> Result<Option<T>> {
        (!self.get(name).is_none())
            .then(|| read(self, name))
            .transpose()
    }

    pub fn wrong_type(&self, name: &str, wanted: &str) -> Error {
        let (function, value) = (self.function.name, self.get(name));
        Error::new(format!(
            "{function}: `{name}` must be {wanted}, not {}",
            value.type_name()
        ))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name).is_truthy()
    }

    pub fn text(&self, name: &str) -> Result<String> {
        self.get(name)
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| self.wrong_type(name, "a string"))
    }

    pub fn bytes(&self, name: &str) -> Result<Vec<u8>> {
        self.get(name)
            .as_bytes()
            .map(Vec::from)
            .ok_or_else(|| self.wrong_type(name, "a string"))
    }

    pub fn int(&self, name: &str) -> Result<i64> {
        self.get(name)
            .as_i64()
            .ok_or_else(|| self.wrong_type(name, "an integer"))
    }

    /// The length of something that is to be made.
    pub fn size(&self, name: &str) -> Result<usize> {
        let size = usize::try_from(self.int(name)?)
            .ok()
            .filter(|size| *size <= MAX_ITEMS);
        size.ok_or_else(|| {
            format!(
                "{}: `{name}` must be from 0 to {MAX_ITEMS}",
                self.function.name
            )
            .into()
        })
    }

    pub fn dict(&self, name: &str) -> Result<Dict> {
        self.get(name)
            .as_dict()
            .cloned()
            .ok_or_else(|| self.wrong_type(name, "a dict"))
    }

    /// What a loop over the argument yields.
    pub fn items(&self, name: &str) -> Result<Vec<Value>> {
        items_of(&self.get(name)).map_err(|_| self.wrong_type(name, "a list"))
    }

    /// The argument `saltenv`, or else the environment of the caller.
    pub fn saltenv(&self) -> Result<String> {
        Ok(self
            .optional("saltenv", Self::text)?
            .unwrap_or_else(|| self.context.saltenv.clone()))
    }

    /// `*args`
    pub fn rest(&self) -> &[Value] {
        self.args
            .positional
            .get(self.function.positional_count()..)
            .unwrap_or_default()
    }

    /// `**kwargs`
    pub fn extra(&self) -> Dict {
        let extra = self
            .args
            .named
            .iter()
            .filter(|(name, _)| !self.function.has_parameter(name));
        extra
            .map(|(name, value)| (name.as_str(), value.clone()))
            .collect()
    }

    /// Calls another function, which may need the host.
    pub fn delegate(&self, name: &str, args: Args) -> Result<Value> {
        self.context.call(name, args).map_err(Error::new)
    }
}

/// The longest list that a function makes from nothing.
pub(crate) const MAX_ITEMS: usize = 1 << 20;

/// What a loop over the value yields.
pub(crate) fn items_of(value: &Value) -> Result<Vec<Value>> {
    match (value, value.as_str()) {
        (_, Some(text)) => Ok(text.chars().map(|c| c.to_string().into()).collect()),
        (Value::Dict(dict), _) => Ok(dict.keys()),
        (Value::Bytes(bytes), _) => Ok(bytes.iter().map(|&byte| Value::Int(byte.into())).collect()),
        _ => value
            .to_vec()
            .ok_or_else(|| format!("'{}' object is not iterable", value.type_name()).into()),
    }
}

/// Salt's reading of a switch: a number above zero, or `true` in any case.
pub fn is_true(value: &Value) -> bool {
    match value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
    {
        Some(number) => number.trunc() > 0.0 || value.as_str().is_some() && number > 0.0,
        None => value
            .as_str()
            .map_or(value.is_truthy(), |text| text.eq_ignore_ascii_case("true")),
    }
}
