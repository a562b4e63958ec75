//! The `salt` variable: `salt['module.function']` and `salt.module.function`.

use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_diagnostic::Diagnostic;
use rsalt_jinja::require_defined;
use rsalt_value::{Args, Error, Object, Result, Value};

use crate::{Context, pure};

/// All functions, or those of one module.
#[derive(Clone)]
pub(super) struct Salt {
    shared: Arc<Shared>,
    module: Option<String>,
}

struct Shared {
    context: Context,
    /// The last function that a template asked for in vain.
    missing: Mutex<Option<String>>,
    /// The last function that failed, and the template's error for it.
    failed: Mutex<Option<(String, String)>>,
}

impl Salt {
    pub fn new(context: &Context) -> Self {
        let shared = Shared {
            context: context.clone(),
            missing: Mutex::default(),
            failed: Mutex::default(),
        };
        Self {
            shared: Arc::new(shared),
            module: None,
        }
    }

    /// Rewords the error about an undefined value, if that value is a function.
    pub fn explain(&self, fault: Diagnostic) -> Diagnostic {
        let missing = self.shared.missing.lock().take();
        let is_meant = |name: &String| {
            let function = name.rsplit('.').next().unwrap_or(name);
            fault.message.contains("salt") && fault.message.contains(&format!("{function}'"))
        };
        let Some(name) = missing.filter(is_meant) else {
            return fault;
        };
        let message = format!("Jinja error: the function '{name}' is not available");
        Diagnostic {
            message,
            hint: None,
            ..fault
        }
        .suggest(&name, self.names())
    }

    /// Salt's words for an error, if a function raised it.
    pub fn failed_call(&self, message: &str) -> Option<String> {
        let failed = self.shared.failed.lock().take();
        let (name, error) = failed.filter(|(_, error)| message.ends_with(error))?;
        let cause = error.strip_prefix(&format!("{name}: ")).unwrap_or(&error);
        let cause = match pure::find(&name) {
            Some(_) => cause.to_owned(),
            None => format!(
                "The command resulted in a non-zero exit code: Error running '{name}': {cause}"
            ),
        };
        Some(format!(
            "Problem running salt function in Jinja template: {cause}"
        ))
    }

    fn names(&self) -> Vec<String> {
        let mut names = self.shared.context.functions.names();
        names.extend(pure::names().map(str::to_owned));
        names.sort_unstable();
        names.dedup();
        names
    }

    fn find(&self, name: &str) -> Option<Value> {
        let name = match &self.module {
            Some(module) => format!("{module}.{name}"),
            None if name.contains('.') => name.to_owned(),
            None => {
                return Some(Value::object(Self {
                    module: Some(name.to_owned()),
                    ..self.clone()
                }));
            }
        };
        if !self.shared.context.has_function(&name) {
            *self.shared.missing.lock() = Some(name);
            return None;
        }
        let shared = self.shared.clone();
        Some(Value::function(move |args| call(&shared, &name, args)))
    }
}

fn call(shared: &Shared, name: &str, args: Args) -> Result<Value> {
    // As in Salt, a pure function may be handed an undefined default that it never uses.
    if pure::find(name).is_none() {
        for value in args.positional.iter().chain(args.named.values()) {
            require_defined(value).map_err(|error| Error::new(error.message()))?;
        }
    }
    shared.context.call(name, args).map_err(|error| {
        let message = match error.to_string() {
            message if message.contains(name) => message,
            message => format!("{name}: {message}"),
        };
        *shared.failed.lock() = Some((name.to_owned(), message.clone()));
        Error::new(message)
    })
}

impl Object for Salt {
    fn type_name(&self) -> &str {
        "salt"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        let this = self.clone();
        match (name, &self.module) {
            ("get", None) => Some(Value::function(move |args| {
                let found = args.get(0, "key").and_then(|name| this.item(name));
                Ok(found
                    .or_else(|| args.get(1, "default").cloned())
                    .unwrap_or(Value::None))
            })),
            ("keys", None) => Some(Value::function(move |_| Ok(this.names().into()))),
            _ => self.find(name),
        }
    }

    fn item(&self, key: &Value) -> Option<Value> {
        self.find(key.as_str()?)
    }

    fn contains(&self, item: &Value) -> Option<bool> {
        let is_function = |name: &str| self.module.is_some() || name.contains('.');
        Some(
            item.as_str()
                .is_some_and(|name| is_function(name) && self.find(name).is_some()),
        )
    }

    fn iterate(&self) -> Option<Vec<Value>> {
        self.module
            .is_none()
            .then(|| self.names().into_iter().map(Value::from).collect())
    }

    fn is_truthy(&self) -> bool {
        true
    }
}
