//! How the lower layers call a function by name. The catalog, which knows them all, answers.

use rsalt_arguments::Signature;
use rsalt_sls::Context;
use rsalt_sls::bridge::Natives;
use rsalt_value::{Args, Dict, Value};

use super::Host;
use super::resource::Kind;
use crate::error::Result;

pub trait Dispatch: Natives + Sync {
    /// Calls ours, or else Python's.
    fn call(&self, host: &Host, name: &str, args: Args) -> Result<Return>;

    /// Never uses the bridge.
    fn call_native(&self, host: &Host, name: &str, args: Args) -> Result<Return>;

    fn signature(&self, function: &str) -> Option<&'static Signature>;

    /// The native functions, sorted.
    fn function_names(&self) -> Vec<String>;

    fn state_names(&self) -> Vec<String>;

    /// Whether we have a function, or Python has.
    fn can_call(&self, host: &Host, name: &str) -> bool;

    fn resource_kind(&self, name: &str) -> Option<&'static Kind>;

    fn template_context(&self, host: &Host, pillar: Dict) -> Context;

    /// What the site's `_grains` add to the host's own.
    fn site_grains(&self, host: &Host, core: &Dict) -> Result<Dict>;
}

#[derive(Clone, Debug)]
pub struct Return {
    pub value: Value,
    pub retcode: i32,
    /// Each error of the value, with its source line, snippet and hint.
    pub details: Vec<String>,
    pub outputter: Option<&'static str>,
}

impl Return {
    pub fn new(value: impl Into<Value>, retcode: i32) -> Self {
        Self {
            value: value.into(),
            retcode,
            details: Vec::new(),
            outputter: None,
        }
    }
}

impl<T: Into<Value>> From<T> for Return {
    fn from(value: T) -> Self {
        Self::new(value, 0)
    }
}
