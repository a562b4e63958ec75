//! What a program that embeds the engine relies on.

use std::collections::HashMap;
use std::sync::Arc;

use rsalt_jinja::{
    Environment, ErrorKind, Loader, Rendered, Result, Tag, Template, context_function,
};
use rsalt_value::{Value, dict, json};

#[test]
fn added_tags_filter_a_file_or_their_body() {
    let mut environment = Environment::new();
    environment.syntax.tags = vec![
        Tag::Import {
            name: "import_json",
            filter: "parse",
        },
        Tag::Capture {
            name: "load_json",
            end: "endload",
            filter: "parse",
        },
        Tag::Group {
            name: "profile",
            end: "endprofile",
        },
    ];
    environment.add_filter("parse", |_, value, _| {
        Ok(json::parse(Rendered::of(&value).unwrap().text())?)
    });
    environment.set_loader(HashMap::from([
        ("data".to_owned(), "[{{ 1 + 1 }}]".to_owned()),
        ("map".to_owned(), "{% import_json 'data' as a %}".to_owned()),
    ]));
    let text = "{% from 'map' import a %}{% profile as 'x' %}{% load_json as b %}[{{ a }}]{% endload %}{% endprofile %}{{ b[0][0] + 1 }}";
    assert_eq!(environment.render_str(text, &dict! {}).unwrap(), "3");
}

struct Folders;

impl Loader for Folders {
    fn resolve(&self, name: &str, from: &str) -> String {
        name.replace("./", &from[..from.rfind('/').map_or(0, |slash| slash + 1)])
    }

    fn load(&self, name: &str, environment: &Environment) -> Result<Option<Arc<Template>>> {
        environment.globals.insert("file", name);
        Template::parse(name, "{{ file }}", &environment.syntax).map(Some)
    }
}

#[test]
fn a_loader_resolves_names_and_changes_globals() {
    let mut environment = Environment::new();
    environment.set_loader(Folders);
    environment.globals.insert("file", "first");
    let template = Template::parse(
        "web/init",
        "{% import './map' as map %}{{ map }} {{ file }}",
        &environment.syntax,
    )
    .unwrap();
    let rendered = std::thread::spawn(move || environment.render(&template, &dict! {}))
        .join()
        .unwrap();
    assert_eq!(rendered.unwrap().text(), "web/map first");
}

#[test]
fn hooks_see_values_and_context() {
    let mut environment = Environment::new();
    environment.strict_undefined = true;
    environment.set_finalize(|value| {
        Ok(if value.is_none() {
            "null".into()
        } else {
            value
        })
    });
    environment.add_test("short", |_, value, _| Ok(value.to_string().len() < 2));
    environment.globals.insert(
        "peek",
        context_function(|context, _| Ok(context.get("a").into())),
    );
    environment.globals.insert(
        "show",
        Value::function(|args| Ok(args.positional[0].to_string().into())),
    );
    let render = |text| environment.render_str(text, &dict! {});
    assert_eq!(
        render("{{ peek() }} {% set a = 1 %}{{ peek() is short }} {{ show(2, missing) }}").unwrap(),
        "null True 2"
    );
    assert_eq!(
        render("{% do show(missing) %}").unwrap_err().kind(),
        ErrorKind::Undefined
    );
}

#[test]
fn output_maps_back_to_its_source() {
    let mut environment = Environment::new();
    environment.set_loader(HashMap::from([(
        "lib".to_owned(),
        "{% macro m() %}\n\n in_macro{% endmacro %}".to_owned(),
    )]));
    let text = "{% from 'lib' import m -%}\n{# a\nb #}\n  plain {{ 6 * 7 }}{{ m() }}\nlast";
    let template = Template::parse("top", text, &environment.syntax).unwrap();
    let rendered = environment.render(&template, &dict! {}).unwrap();
    for (part, place, literal) in [
        ("plain", "top:4:3", true),
        ("2", "top:4:9", false),
        ("in_macro", "lib:3:2", true),
        ("last", "top:5:1", true),
    ] {
        let origin = rendered
            .origin(rendered.text().find(part).unwrap())
            .unwrap();
        assert_eq!(
            (origin.location.to_string().as_str(), origin.literal),
            (place, literal)
        );
    }
}

#[test]
fn ordered_dicts_have_their_own_methods() {
    let dict = dict! { "a" => 1, "b" => 2, "c" => 3 };
    dict.set_ordered(true);
    let text = "{% do d.move_to_end('a') %}{% do d.move_to_end('c', false) %}{{ d.popitem(last=false) }} {{ d.keys() }}";
    let rendered = Environment::new().render_str(text, &dict! { "d" => dict });
    assert_eq!(rendered.unwrap(), "('c', 3) odict_keys(['b', 'a'])");
}
