//! A pure function, and the arguments of a call to it.

use rsalt_arguments::{Bound, Param, SignaturePart};
use rsalt_tree::Address;
use rsalt_value::{Args, Dict, Error, Result, Value};

use crate::{CallError, Context, seen};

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

impl Function {
    pub fn call(&self, context: &Context, args: Args) -> Result<Value, CallError> {
        if !context.functions.permits(self.name) {
            return Err(CallError::Unknown(self.name.to_owned()));
        }
        let bind = |args: Args| {
            let (name, signature) = (self.name, self.signature);
            let bound = self.bind(args);
            bound.map_err(|fault| CallError::Failed(format!("{name}({signature}) {fault}")))
        };
        let run = |args: Args| -> Result<Value, CallError> {
            let call = Call {
                function: self,
                context,
                bound: bind(args)?,
            };
            (self.run)(&call).map_err(CallError::failed)
        };
        if self.is_observation(&args) {
            bind(args.clone())?;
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
            | "random_hash" | "rand_str"
            | "random.rand_int" | "random.sample" | "random.shuffle" | "random.get_str" => true,
            "slsutil.renderer" => args.get(0, "path").is_some_and(|path| {
                path.is_truthy() && path.as_str().and_then(Address::parse).is_none()
            }),
            _ => false,
        }
    }

    fn bind(&self, args: Args) -> Result<Bound, String> {
        let given = args.positional.len();
        let parts = self
            .signature
            .split_terminator(", ")
            .map(SignaturePart::parse);
        let bound = Bound::new(parts, args);
        let stray = bound.strays.first();
        Err(if !bound.surplus.is_empty() {
            let most = given - bound.surplus.len();
            format!("takes at most {most} positional arguments, but got {given}")
        } else if let Some((name, _)) = stray.filter(|_| !self.signature.contains("**")) {
            format!("got an unexpected keyword argument '{name}'")
        } else if let Some(name) = bound.repeated {
            format!("got multiple values for argument '{name}'")
        } else if let Some(name) = bound.missing() {
            format!("is missing the argument '{name}'")
        } else {
            return Ok(bound);
        })
    }
}

/// Arguments that fit their function's signature.
pub(crate) struct Call<'a> {
    function: &'a Function,
    pub context: &'a Context,
    bound: Bound,
}

impl Call<'_> {
    fn parameter(&self, name: &str) -> Option<&(Param, Option<Value>)> {
        let found = self.bound.params.iter().find(|it| it.0.name == name);
        debug_assert!(
            found.is_some(),
            "{} has no parameter {name}",
            self.function.name
        );
        found
    }

    /// The argument, unless it was left to its default.
    pub fn given(&self, name: &str) -> Option<Value> {
        self.parameter(name)?.1.clone()
    }

    pub fn get(&self, name: &str) -> Value {
        self.given(name)
            .unwrap_or_else(|| match self.parameter(name).and_then(|it| it.0.default) {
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
        &self.bound.rest
    }

    /// `**kwargs`
    pub fn extra(&self) -> Dict {
        (self.bound.strays.iter())
            .map(|(name, value)| (name.as_str(), value.clone()))
            .collect()
    }

    /// Calls a function that needs the host.
    pub fn delegate(&self, name: &str, args: Args) -> Result<Value> {
        let answer = self.context.functions.call(self.context, name, args);
        answer.inspect(seen::note).map_err(Error::new)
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
