//! What Python may ask of us while it works.

use super::bundle;
use crate::define::{guarded, named};
use crate::prelude::*;

pub fn answer(host: &Host, question: &str, args: &[Value]) -> Result<Value> {
    let arg = |index: usize| args.get(index).cloned().unwrap_or_default();
    let text = |index| arg(index).to_string();
    let native = |name: &str, args| {
        let as_module = host.clone().with_shell_by_default(false);
        host.dispatch().call_native(&as_module, name, args)
    };
    Ok(match question {
        "bundle" => bundle::unpacked(host)?
            .map(|it| it.display().to_string())
            .into(),
        "warn" => {
            host.warn(text(0));
            Value::None
        }
        "call" => {
            let mut call = named(&Dict::from_value(arg(2))?);
            call.positional = arg(1).to_vec().unwrap_or_default();
            if let Some(listing) = known_listing(host, &text(0), &call)? {
                return Ok(listing);
            }
            guarded(|| native(&text(0), call))?.value
        }
        "call_host" => {
            let mut call = named(&Dict::from_value(arg(2))?);
            call.positional = arg(1).to_vec().unwrap_or_default();
            host.link().call_for_wrapper(&text(0), call)?
        }
        "state" => {
            let call = named(&Dict::from_value(arg(2))?).arg(arg(0)).arg(arg(1));
            let report = native("state.single", call)?.value;
            let entry = report.as_dict().and_then(|report| report.values().pop());
            entry.ok_or_else(|| Error::new(report.to_string()))?
        }
        "environments" => {
            let manifest = host.link().manifest()?;
            manifest.environments.iter().map(|env| &env.name).collect()
        }
        "list" => {
            let manifest = host.link().manifest()?;
            let none = rsalt_tree::Environment::default();
            let env = manifest.environment(&text(0)).unwrap_or(&none);
            Value::from(dict! {
                "files" => List::from_iter(env.files.keys()),
                "folders" => List::from_iter(&env.dirs),
                "links" => Dict::from_iter(&env.symlinks),
            })
        }
        "fetch" => {
            let (env, path) = (text(0), text(1));
            let (file, manifest) = (host.link().fetch(&env, &path)?, host.link().manifest()?);
            let found = file.zip(manifest.entry(&env, &path));
            Value::from(found.map(|(file, entry)| {
                dict! {"path" => file.display().to_string(), "mode" => entry.mode, "size" => entry.size}
            }))
        }
        _ => bail!("salt-call has no answer to '{question}'"),
    })
}

/// Salt's states list the whole tree to find one source. As under salt-ssh, they see the job's files.
fn known_listing(host: &Host, function: &str, args: &Args) -> Result<Option<Value>> {
    let Some(kind @ ("" | "_dirs" | "_symlinks")) = function.strip_prefix("cp.list_master") else {
        return Ok(None);
    };
    let text = |place, name| args.get(place, name).and_then(Value::as_str);
    let (manifest, none) = (host.link().manifest()?, rsalt_tree::Environment::default());
    let env = manifest.environment(text(0, "saltenv").unwrap_or(host.saltenv()));
    let env = env.unwrap_or(&none);
    let prefix = text(1, "prefix").unwrap_or_default().trim_matches('/');
    let fits = |path: &&String| path.starts_with(prefix);
    Ok(Some(match kind {
        "" => env.files.keys().filter(fits).collect(),
        "_dirs" => env.dirs.iter().filter(fits).collect(),
        _ => Dict::from_iter(env.symlinks.iter().filter(|(path, _)| fits(path))).into(),
    }))
}
