use rsalt_value::{Args, Value};

use crate::error::bail;
use crate::params::{bind, no_args, size};
use crate::python::{Number, truncate};
use crate::{Result, limits};

pub(super) const INT_METHODS: [&str; 5] = [
    "as_integer_ratio",
    "bit_count",
    "bit_length",
    "conjugate",
    "to_bytes",
];
pub(super) const FLOAT_METHODS: [&str; 3] = ["as_integer_ratio", "conjugate", "is_integer"];

pub(super) fn call(owner: &Value, name: &str, args: Args) -> Result<Value> {
    let number = Number::required(owner)?;
    if name == "to_bytes" {
        return to_bytes(number.int()?, args);
    }
    no_args(args)?;
    Ok(match (name, number) {
        ("bit_count", _) => number.int()?.unsigned_abs().count_ones().into(),
        ("bit_length", _) => (u128::BITS - number.int()?.unsigned_abs().leading_zeros()).into(),
        ("is_integer", _) => (number.float().fract() == 0.0).into(),
        ("as_integer_ratio", Number::Int(whole)) => Value::tuple([whole, 1]),
        ("as_integer_ratio", Number::Float(mut numerator)) => {
            let mut denominator = 1.0;
            while numerator.is_finite() && numerator.fract() != 0.0 {
                (numerator, denominator) = (numerator * 2.0, denominator * 2.0);
            }
            Value::tuple([truncate(numerator)?, truncate(denominator)?])
        }
        _ => number.into(),
    })
}

fn to_bytes(number: i128, args: Args) -> Result<Value> {
    let [length, order, signed] = bind(args, ["length", "byteorder", "signed"])?;
    let length = size(length.int_or(1)?);
    limits::check_text(length)?;
    let value_bits = (length * 8).saturating_sub(signed.flag().into()).min(127);
    if number >> value_bits != -i128::from(number < 0 && signed.flag()) {
        bail!("{number} does not fit in {length} byte(s)");
    }
    let mut bytes = number.to_le_bytes().to_vec();
    bytes.resize(length, if number < 0 { 0xff } else { 0 });
    match order.optional_text()? {
        Some("little") => {}
        Some("big") | None => bytes.reverse(),
        Some(_) => bail!("byteorder must be either 'little' or 'big'"),
    }
    Ok(Value::bytes(bytes))
}
