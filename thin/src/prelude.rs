//! What every file of functions or states needs.

pub use rsalt_value::{Args, Dict, List, Value, dict, list};

pub use crate::define::{
    Arg, Arguments, Check, Family, Function, Promise, Report, Return, Run, State, StateFunction,
    Words, function, state,
};
pub(crate) use crate::error::bail;
pub use crate::error::{Error, Explain, Result};
pub use crate::host::{Changer, Changing, Fact, Host};
