//! The trees of one case, in memory.

use std::sync::Arc;

use indexmap::IndexMap;
use rsalt_diagnostic::Diagnostics;
use rsalt_sls::top::Matches;
use rsalt_sls::{CallError, Chunk, Context, Files, Functions, compile, pillar};
use rsalt_value::{Args, Dict, Value, dict};

const BEGIN: &str = "-----BEGIN PGP MESSAGE----- for tests: ";
const END: &str = " -----END PGP MESSAGE-----";

pub struct Site(Dict);

pub fn main() -> Matches {
    Matches::from([("base".to_owned(), vec!["main".to_owned()])])
}

/// A message that decrypts to `plain` and a line end.
pub fn cipher(plain: &str) -> String {
    format!("{BEGIN}{plain}{END}")
}

impl Site {
    pub fn new(case: &Value) -> Self {
        Self(case.as_dict().unwrap().clone())
    }

    pub fn with_main(sls: &str) -> Self {
        Self(dict! { "files" => dict! { "main.sls" => sls } })
    }

    /// The host `web1`, with its pillar.
    pub fn context(&self) -> Result<Context, Diagnostics> {
        let mut context = Context {
            id: "web1".to_owned(),
            grains: dict! {
                "id" => "web1", "os" => "Debian", "os_family" => "Debian", "kernel" => "Linux",
                "ipv4" => vec!["10.1.2.3"],
            },
            opts: self.0.get_dict("opts").unwrap_or_default(),
            files: self.tree("files"),
            functions: Arc::new(Keys),
            ..Context::default()
        };
        let query = pillar::Query {
            overrides: self.0.get_dict("overrides"),
            ..Default::default()
        };
        context.pillar = pillar::compile(&context, self.tree("pillar_files"), &query)?;
        Ok(context)
    }

    pub fn chunks(&self) -> Result<Vec<Chunk>, Diagnostics> {
        let has_watch = |module: &str| ["cmd", "pkg", "service", "test"].contains(&module);
        compile::chunks(&self.context()?, &main(), &[], &has_watch)
    }

    /// A file's name may start with its environment and a colon.
    fn tree(&self, key: &str) -> Arc<dyn Files> {
        let mut tree = Memory::default();
        for (name, content) in self.0.get_dict(key).unwrap_or_default() {
            let name = name.to_string();
            let (env, path) = name.split_once(':').unwrap_or(("base", &name));
            let bytes = content
                .as_str()
                .map(str::as_bytes)
                .or(content.as_bytes())
                .unwrap();
            tree.0
                .entry(env.to_owned())
                .or_default()
                .insert(path.to_owned(), bytes.to_vec());
        }
        Arc::new(tree)
    }
}

#[derive(Default)]
struct Memory(IndexMap<String, IndexMap<String, Vec<u8>>>);

impl Files for Memory {
    fn envs(&self) -> Result<Vec<String>, CallError> {
        Ok(self.0.keys().cloned().collect())
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallError> {
        Ok(self
            .0
            .get(env)
            .into_iter()
            .flat_map(IndexMap::keys)
            .cloned()
            .collect())
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallError> {
        Ok(self.0.get(env).and_then(|files| files.get(path)).cloned())
    }
}

struct Keys;

impl Functions for Keys {
    fn call(&self, _: &Context, name: &str, _: Args) -> Result<Value, CallError> {
        Err(CallError::Unknown(name.to_owned()))
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }

    fn decrypt(&self, armored: &str) -> Result<Value, CallError> {
        let plain = armored
            .strip_prefix(BEGIN)
            .and_then(|rest| rest.strip_suffix(END));
        plain
            .map(|plain| format!("{plain}\n").into())
            .ok_or_else(|| CallError::failed("no key fits"))
    }
}
