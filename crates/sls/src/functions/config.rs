//! `config.*`: one lookup over settings, grains and pillar.

use rsalt_value::{Args, Dict, Result, Value, dict};

use super::traverse::{lookup, typed_key};
use super::{Call, Function, function, merge};

#[rustfmt::skip]
const OPTION: Function = function("config.option",
    "value, default=None, omit_opts=False, omit_grains=False, omit_pillar=False, omit_master=False, omit_all=False, wildcard=False",
    "A top-level value from the settings, else the grains, else the pillar.", option);

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Function] = &[
    function("config.get",
        "key, default='', delimiter=':', merge=None, omit_opts=False, omit_pillar=False, omit_master=False, omit_grains=False",
        "A nested value from the settings, else the grains, else the pillar; or all of them merged.", get),
    OPTION,
    function("config.merge", "value, default='', omit_opts=False, omit_master=False, omit_pillar=False",
        "A top-level list or dict, joined from the settings and the pillar.", joined),
    function("config.items", "", "All settings, and the grains.", items),
    function("config.dot_vals", "value", "The settings whose names start with this and a dot.", dot_vals),
    function("config.backup_mode", "backup=''", "The argument, or else the setting `backup_mode`.",
        |call| if call.flag("backup") { Ok(call.get("backup")) } else { OPTION.call(call.context, Args::new().arg("backup_mode")).map_err(rsalt_value::Error::new) }),
    function("config.manage_mode", "mode", "A file mode as four digits.", manage_mode),
    function("config.valid_fileproto", "uri", "Whether files can be fetched from such an address.", valid_fileproto),
];

fn items(call: &Call<'_>) -> Result<Value> {
    let items = call.context.opts.shallow_copy();
    items.insert("grains", call.context.grains.clone());
    Ok(items.into())
}

fn built_in() -> Dict {
    dict! {
        "aliases.file" => "/etc/aliases",
        "ca.cert_base_path" => "/etc/pki",
        "hosts.file" => "/etc/hosts",
        "test.foo" => "unconfigured",
    }
}

fn master(call: &Call<'_>) -> Dict {
    call.context.pillar.get_dict("master").unwrap_or_default()
}

/// The places to look in, the strongest first.
fn sources(call: &Call<'_>, is_omitted: impl Fn(&str) -> bool) -> Vec<Dict> {
    let context = call.context;
    let sources = [
        ("omit_opts", context.opts.clone()),
        ("omit_grains", context.grains.clone()),
        ("omit_pillar", context.pillar.clone()),
        ("omit_master", master(call)),
    ];
    let wanted = sources
        .into_iter()
        .filter(|(switch, _)| !is_omitted(switch));
    wanted
        .map(|(_, source)| source)
        .chain([built_in()])
        .collect()
}

fn get(call: &Call<'_>) -> Result<Value> {
    let (key, delimiter) = (call.get("key"), call.text("delimiter")?);
    let found = if call.get("merge").is_none() {
        sources(call, |switch| call.flag(switch))
            .iter()
            .find_map(|source| lookup(source, &key, &delimiter))
    } else {
        lookup(
            merged_sources(call, &call.text("key")?, &delimiter),
            &key,
            &delimiter,
        )
    };
    match found {
        Some(address)
            if address
                .as_str()
                .is_some_and(|text| text.starts_with("sdb://")) =>
        {
            call.delegate("sdb.get", Args::new().arg(address))
        }
        found => Ok(found.unwrap_or_else(|| call.get("default"))),
    }
}

/// Merges only the top-level key that is asked for, which leaves the costly grains unread.
/// As in Salt, the `omit_` switches have no effect on a merge.
fn merged_sources(call: &Call<'_>, key: &str, delimiter: &str) -> Dict {
    let top = key.split(delimiter).next().unwrap_or(key);
    let spellings = [Some(top.into()), typed_key(top)];
    let strategy = if call.get("merge").as_str() == Some("overwrite") {
        "overwrite"
    } else {
        "recurse"
    };
    let merge_lists = call.context.flag("pillar_merge_lists", false);
    sources(call, |_| false)
        .iter()
        .rev()
        .fold(Dict::new(), |merged, source| {
            let entries = spellings
                .iter()
                .flatten()
                .filter_map(|key| Some((key.clone(), source.get_value(key)?)));
            merge::merge(&merged, &entries.collect(), strategy, merge_lists)
        })
}

fn option(call: &Call<'_>) -> Result<Value> {
    let sources = sources(call, |switch| call.flag("omit_all") || call.flag(switch));
    let default = Some(call.get("default")).filter(|default| !default.is_none());
    if !call.flag("wildcard") {
        let found = sources
            .iter()
            .find_map(|source| source.get_value(&call.get("value")));
        return Ok(found.or(default).unwrap_or_else(|| "".into()));
    }
    let wanted = call.text("value")?;
    let entries = sources.iter().rev().flatten();
    let found: Dict = entries
        .filter(|(key, _)| rsalt_pattern::glob(&wanted, &key.to_string()))
        .collect();
    Ok(default
        .filter(|_| found.is_empty())
        .unwrap_or_else(|| found.into()))
}

fn joined(call: &Call<'_>) -> Result<Value> {
    let (context, key) = (call.context, call.get("value"));
    let sources = [
        ("omit_opts", &context.opts),
        ("omit_master", &master(call)),
        ("omit_pillar", &context.pillar),
    ];
    let wanted = sources.iter().filter(|(switch, _)| !call.flag(switch));
    let found = wanted
        .filter_map(|(_, source)| source.get_value(&key))
        .filter(|value| !value.is_none());
    let joined = found.reduce(|strong, weak| match (&strong, &weak) {
        (Value::Dict(strong), Value::Dict(weak)) => {
            weak.iter().chain(strong).collect::<Dict>().into()
        }
        (Value::List(strong), Value::List(weak)) => strong.iter().chain(weak).collect(),
        _ => strong,
    });
    Ok(joined
        .or_else(|| built_in().get_value(&key))
        .unwrap_or_else(|| call.get("default")))
}

fn dot_vals(call: &Call<'_>) -> Result<Value> {
    let prefix = format!("{}.", call.get("value"));
    let entries = master(call).into_iter().chain(&call.context.opts);
    Ok(entries
        .filter(|(key, _)| key.to_string().starts_with(&prefix))
        .collect::<Dict>()
        .into())
}

fn manage_mode(call: &Call<'_>) -> Result<Value> {
    let mode = call.get("mode");
    let digits = mode.to_string().replace("0o", "0");
    let digits = digits.trim_matches(['"', '\'']).trim_start_matches('0');
    Ok((!mode.is_none()).then(|| format!("{digits:0>4}")).into())
}

fn valid_fileproto(call: &Call<'_>) -> Result<Value> {
    let address = call.text("uri")?.to_ascii_lowercase();
    let scheme = address.split_once(':').map_or("", |(scheme, _)| scheme);
    Ok(["salt", "file", "http", "https", "ftp", "swift", "s3"]
        .contains(&scheme)
        .into())
}
