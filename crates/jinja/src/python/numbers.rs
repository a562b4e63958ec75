//! Arithmetic, and conversion to numbers.

use rsalt_value::Value;

use super::{Operator, is_space};
use crate::error::bail;
use crate::undefined::defined;
use crate::{Error, Result, limits};

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Int(i128),
    Float(f64),
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(number) => number.into(),
            Number::Float(number) => number.into(),
        }
    }
}

fn overflow() -> Error {
    limits::exceeded("the integer does not fit in 128 bits".into())
}

impl Number {
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Bool(flag) => Some(Self::Int((*flag).into())),
            Value::Int(number) => Some(Self::Int(*number)),
            Value::Float(number) => Some(Self::Float(*number)),
            _ => None,
        }
    }

    pub fn required(value: &Value) -> Result<Self> {
        Self::of(defined(value)?)
            .ok_or_else(|| format!("a number is required, not {}", value.type_name()).into())
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Int(number) => number as f64,
            Self::Float(number) => number,
        }
    }

    pub fn int(self) -> Result<i128> {
        match self {
            Self::Int(number) => Ok(number),
            Self::Float(number) => truncate(number),
        }
    }

    pub fn apply(self, operator: Operator, other: Self) -> Result<Value> {
        if other.float() == 0.0
            && matches!(
                operator,
                Operator::Divide | Operator::FloorDivide | Operator::Modulo
            )
        {
            bail!("division by zero");
        }
        let (Self::Int(a), Self::Int(b)) = (self, other) else {
            return float_operation(operator, self.float(), other.float());
        };
        let rounds_down = |rest: i128| rest != 0 && (rest < 0) != (b < 0);
        let result = match operator {
            Operator::Add => a.checked_add(b),
            Operator::Subtract => a.checked_sub(b),
            Operator::Multiply => a.checked_mul(b),
            Operator::FloorDivide => a
                .checked_div(b)
                .map(|quotient| quotient - i128::from(rounds_down(a % b))),
            Operator::Modulo => a
                .checked_rem(b)
                .map(|rest| if rounds_down(rest) { rest + b } else { rest }),
            Operator::Power if b >= 0 => u32::try_from(b)
                .ok()
                .and_then(|exponent| a.checked_pow(exponent)),
            Operator::Power | Operator::Divide => {
                return float_operation(operator, a as f64, b as f64);
            }
        };
        result.map(Value::Int).ok_or_else(overflow)
    }
}

fn float_operation(operator: Operator, a: f64, b: f64) -> Result<Value> {
    let modulo = || match a % b {
        0.0 => 0.0f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    Ok(Value::Float(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        Operator::Modulo => modulo(),
        Operator::FloorDivide => match ((a - a % b) / b).round() - f64::from(modulo() != a % b) {
            0.0 => 0.0f64.copysign(a / b),
            quotient => quotient,
        },
        Operator::Power => match a.powf(b) {
            power if !power.is_finite() && a.is_finite() && b.is_finite() => {
                bail!("{a} ** {b} has no finite, real result")
            }
            power => power,
        },
    }))
}

pub(crate) fn sign(value: &Value, negative: bool) -> Result<Value> {
    match Number::of(defined(value)?) {
        Some(Number::Int(number)) if negative => {
            number.checked_neg().map(Value::Int).ok_or_else(overflow)
        }
        Some(Number::Float(number)) if negative => Ok((-number).into()),
        Some(number) => Ok(number.into()),
        None => bail!(
            "bad operand type for unary {}: '{}'",
            if negative { '-' } else { '+' },
            value.type_name()
        ),
    }
}

/// Python's `int` of a float.
pub(crate) fn truncate(number: f64) -> Result<i128> {
    if !number.is_finite() {
        bail!("cannot convert float {} to integer", Value::Float(number));
    }
    if number.abs() < i128::MAX as f64 {
        Ok(number as i128)
    } else {
        Err(overflow())
    }
}

/// Python's `round`: a tie goes to the even digit.
pub(crate) fn round(number: Number, digits: i64) -> Result<Value> {
    let to_multiple = |whole: i128, has_fraction: bool| {
        let Some(unit) = u32::try_from(-digits)
            .ok()
            .and_then(|zeros| 10i128.checked_pow(zeros))
        else {
            return Ok(0);
        };
        let (units, rest) = ((whole / unit).abs(), (whole % unit).abs());
        let up = rest > unit / 2 || (rest == unit / 2 && (has_fraction || units % 2 == 1));
        (units + i128::from(up))
            .checked_mul(unit * whole.signum())
            .ok_or_else(overflow)
    };
    Ok(match number {
        Number::Int(whole) if digits < 0 => to_multiple(whole, false)?.into(),
        Number::Float(real) if real.is_finite() && digits < 0 => {
            (to_multiple(truncate(real)?, real.fract() != 0.0)? as f64)
                .copysign(real)
                .into()
        }
        Number::Float(real) if digits < 330 => format!("{real:.*}", digits.max(0) as usize)
            .parse()
            .unwrap_or(real)
            .into(),
        _ => number.into(),
    })
}

/// The text without its underscores, if each stands between two digits.
fn without_underscores(text: &str, radix: u32) -> Option<String> {
    let is_digit = |letter: char| letter.is_digit(radix);
    let is_between_digits = |(at, _): (usize, &str)| {
        text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit)
    };
    text.match_indices('_')
        .all(is_between_digits)
        .then(|| text.replace('_', ""))
}

/// Python's `int(text, base)`; `None` where it raises a `ValueError`.
pub(crate) fn parse_int(text: &str, base: i64) -> Result<Option<i128>> {
    let text = text.trim_matches(is_space).to_ascii_lowercase();
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find(|(prefix, radix)| unsigned.starts_with(prefix) && (base == 0 || base == *radix));
    let (digits, radix) = match prefixed {
        Some((_, radix)) => (
            unsigned[2..].strip_prefix('_').unwrap_or(&unsigned[2..]),
            radix,
        ),
        None => (unsigned, if base == 0 { 10 } else { base }),
    };
    let Some(radix) = u32::try_from(radix)
        .ok()
        .filter(|radix| (2..=36).contains(radix))
    else {
        return Ok(None);
    };
    let digits = without_underscores(digits, radix)
        .filter(|digits| !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)));
    let magnitude = digits
        .map(|digits| i128::from_str_radix(&digits, radix).map_err(|_| overflow()))
        .transpose()?;
    Ok(magnitude.map(|magnitude| {
        if text.starts_with('-') {
            -magnitude
        } else {
            magnitude
        }
    }))
}

fn parse_float(text: &str) -> Option<f64> {
    without_underscores(text.trim_matches(is_space), 10)?
        .parse()
        .ok()
}

/// Python's `float`; `None` where it raises.
pub(crate) fn to_float(value: &Value) -> Option<f64> {
    match value.as_bytes() {
        Some(bytes) => parse_float(str::from_utf8(bytes).ok()?),
        None => Number::of(value).map(Number::float),
    }
}
