//! A guess at the files that a template will import, made without rendering it.

use crate::address::{Address, join};

const TAGS: [&str; 7] = [
    "from",
    "import",
    "include",
    "extends",
    "import_yaml",
    "import_json",
    "import_text",
];

/// Paths that may not exist. A name is often built as `tplroot ~ "/map.jinja"`, so each quoted
/// word is tried in every folder above the template.
pub fn guess(template_path: &str, text: &str) -> Vec<String> {
    let tags = text.split("{%").skip(1);
    let tags = tags.filter_map(|rest| Some(rest.split_once("%}")?.0));
    let imports = tags.filter(|tag| {
        let mut words = tag.trim_start_matches(['-', '+']).split_whitespace();
        words.next().is_some_and(|word| TAGS.contains(&word))
    });
    let names = imports.flat_map(|tag| tag.split(['"', '\'']).skip(1).step_by(2));
    let folders = Vec::from_iter(template_path.split('/'));
    let folders = &folders;
    names
        .flat_map(|name| {
            (0..folders.len())
                .filter_map(move |depth| join(&folders[..depth], Address::without_scheme(name)))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn plain_relative_and_built_names_are_found() {
        for (text, expected) in [
            ("{% include 'common/head.txt' %}", "common/head.txt"),
            (
                "{%- import_text \"./key.pub\" as key -%}",
                "web/files/key.pub",
            ),
            ("{% extends '../base.conf' %}", "web/base.conf"),
            (
                "{% from tplroot ~ '/map.jinja' import web %}",
                "web/map.jinja",
            ),
        ] {
            let guessed = super::guess("web/files/site.conf", text);
            assert!(guessed.iter().any(|path| path == expected), "{guessed:?}");
        }
        assert!(super::guess("a", "{% set from = 'b' %} {% include '../c' %} {%").is_empty());
    }
}
