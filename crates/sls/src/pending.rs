//! Stands in for `functions` and `pattern` until they land.
pub mod pattern {
    pub fn glob(pattern: &str, text: &str) -> bool {
        pattern
            .strip_suffix('*')
            .map_or(pattern == text, |start| text.starts_with(start))
    }
}
pub mod functions {
    use crate::{CallError, Context};
    use rsalt_value::{Args, Dict, Value};
    pub enum Function {}
    impl Function {
        pub fn call(&self, _: &Context, _: Args) -> Result<Value, CallError> {
            match *self {}
        }
    }
    pub fn find(_: &str) -> Option<&'static Function> {
        None
    }
    pub mod merge {
        use super::*;
        pub fn merge(_: &Dict, b: &Dict, _: &str, _: bool) -> Result<Dict, CallError> {
            Ok(b.clone())
        }
    }
    pub mod matching {
        use super::*;
        pub fn matches(context: &Context, _: &str, target: &str) -> Result<bool, CallError> {
            Ok(crate::pattern::glob(target, &context.id))
        }
    }
}
