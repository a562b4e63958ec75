use rsalt_value::{Args, Dict, List, Object, Value};

use crate::{Result, python};

/// A global function of the language.
pub(crate) struct Builtin(pub &'static str, pub fn(Args) -> Result<Value>);

impl Object for Builtin {
    fn type_name(&self) -> &str {
        "function"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> rsalt_value::Result<Value> {
        self.1(args).map_err(rsalt_value::Error::new)
    }
}

/// A method taken from its value without being called.
pub(crate) struct Method {
    /// In a list, which frees a long chain of methods without recursion.
    receiver: List,
    name: &'static str,
}

impl Method {
    pub fn value(receiver: &Value, name: &'static str) -> Value {
        Value::object(Self {
            receiver: rsalt_value::list![receiver],
            name,
        })
    }

    pub fn invoke(&self, args: Args) -> Result<Value> {
        python::call_method(&self.receiver.first().unwrap_or_default(), self.name, args)
    }
}

impl Object for Method {
    fn type_name(&self) -> &str {
        "builtin_function_or_method"
    }

    fn repr(&self) -> String {
        format!(
            "<built-in method {} of {} object>",
            self.name,
            self.receiver.first().unwrap_or_default().type_name()
        )
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> rsalt_value::Result<Value> {
        self.invoke(args).map_err(rsalt_value::Error::new)
    }
}

type WithContext = dyn Fn(&Dict, Args) -> Result<Value> + Send + Sync;

pub(crate) struct ContextFunction(pub Box<WithContext>);

/// A function that also gets the calling template's context: Jinja2's `pass_context`.
pub fn context_function(
    function: impl Fn(&Dict, Args) -> Result<Value> + Send + Sync + 'static,
) -> Value {
    Value::object(ContextFunction(Box::new(function)))
}

impl Object for ContextFunction {
    fn type_name(&self) -> &str {
        "function"
    }

    fn is_callable(&self) -> bool {
        true
    }
}
