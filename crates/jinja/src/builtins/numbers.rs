use rsalt_value::{Args, Value};

use super::Filter;
use crate::Result;
use crate::error::bail;
use crate::params::{bind, no_args};
use crate::python::{self, Number, Operator, parse_int, to_float, truncate};
use crate::undefined::defined;

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("abs", |_, value, args| {
        no_args(args).and_then(|()| {
            python::sign(&value, Number::required(&value)?.float().is_sign_negative())
        })
    }),
    ("int", |_, value, args| int(&value, args)),
    ("float", |_, value, args| float(&value, args)),
    ("round", |_, value, args| round(&value, args)),
    ("filesizeformat", |_, value, args| file_size(&value, args)),
];

fn int(value: &Value, args: Args) -> Result<Value> {
    let [default, base] = bind(args, ["default", "base"])?;
    let exact = match (defined(value)?.as_str(), Number::of(value)) {
        (Some(text), _) => base
            .int_or(10)
            .map_or(Ok(None), |base| parse_int(text, base))?,
        (_, Some(number)) if !number.float().is_nan() => Some(number.int()?),
        _ => None,
    };
    match (exact, to_float(value).filter(|number| number.is_finite())) {
        (Some(number), _) => Ok(number.into()),
        (_, Some(number)) => truncate(number).map(Value::Int),
        _ => Ok(default.or(0)),
    }
}

fn float(value: &Value, args: Args) -> Result<Value> {
    let [default] = bind(args, ["default"])?;
    Ok(to_float(defined(value)?).map_or_else(|| default.or(0.0), Value::Float))
}

fn round(value: &Value, args: Args) -> Result<Value> {
    let [precision, method] = bind(args, ["precision", "method"])?;
    let number = Number::required(value)?;
    let direction = match method.optional_text()?.unwrap_or("common") {
        "common" if precision.value.as_ref().is_some_and(Value::is_none) => {
            return Ok(Number::required(&python::round(number, 0)?)?.int()?.into());
        }
        "common" => return python::round(number, precision.int_or(0)?),
        "ceil" => f64::ceil,
        "floor" => f64::floor,
        _ => bail!("method must be common, ceil or floor"),
    };
    let scale = Operator::Power.apply(&10.into(), &precision.or(0))?;
    let scaled = Number::required(&Operator::Multiply.apply(value, &scale)?)?.float();
    Operator::Divide.apply(&truncate(direction(scaled))?.into(), &scale)
}

fn file_size(value: &Value, args: Args) -> Result<Value> {
    let [binary] = bind(args, ["binary"])?;
    let bytes =
        to_float(defined(value)?).ok_or_else(|| format!("{} is not a number", value.repr()))?;
    let (base, prefixes, unit) = if binary.flag() {
        (1024f64, "KMGTPEZY", "iB")
    } else {
        (1000f64, "kMGTPEZY", "B")
    };
    if bytes < base {
        return Ok(if bytes == 1.0 {
            "1 Byte".into()
        } else {
            format!("{} Bytes", truncate(bytes)?).into()
        });
    }
    let (power, prefix) = (2..)
        .zip(prefixes.chars())
        .find(|(power, _)| bytes < base.powi(*power))
        .unwrap_or((9, 'Y'));
    Ok(format!("{:.1} {prefix}{unit}", base * bytes / base.powi(power)).into())
}
