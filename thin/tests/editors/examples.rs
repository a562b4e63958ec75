//! Files on which an edit is easily wrong, each with the right outcome.

use serde_json::{Value, json};

use crate::{Folder, with};

/// The file, the state's arguments, and what the file becomes or what the refusal says.
type Example<'a> = (&'a str, Value, &'a str);

fn states<'a>(folder: &Folder, function: &'a str, examples: &[Example]) -> Vec<(&'a str, Value)> {
    let state = |(index, (before, arguments, _)): (usize, &Example)| {
        let path = folder.write(&index.to_string(), before);
        (function, with(arguments.clone(), "name", path))
    };
    examples.iter().enumerate().map(state).collect()
}

#[track_caller]
fn edits(function: &str, examples: &[Example]) {
    let folder = Folder::new();
    folder.converge(&states(&folder, function, examples));
    for (index, (_, arguments, after)) in examples.iter().enumerate() {
        assert_eq!(folder.read(&index.to_string()), *after, "{arguments}");
    }
}

#[track_caller]
fn refuses(function: &str, examples: &[Example]) {
    let folder = Folder::new();
    let results = folder.apply(&states(&folder, function, examples));
    for (index, ((before, _, words), result)) in examples.iter().zip(results).enumerate() {
        assert_eq!(result["result"], false, "{result:#}");
        assert!(
            result["comment"].as_str().unwrap().contains(words),
            "{result:#}"
        );
        assert_eq!(folder.read(&index.to_string()), *before);
    }
}

#[test]
fn ini_lines_keep_their_meaning_and_spacing() {
    let set = |key: &str, value: &str| json!({"sections": {"a": {key: value}}});
    edits(
        "ini.options_present",
        &[
            (
                "[a]\nk = 1\n[b] # two\nk = 1\n",
                set("k", "2"),
                "[a]\nk = 2\n[b] # two\nk = 1\n",
            ),
            (
                "[a]\nk = 1\n  deep = 1\n",
                set("k", "2"),
                "[a]\nk = 2\n  deep = 1\n",
            ),
            (
                "[a]\nk = 1\n  deep = 1\n",
                set("deep", "2"),
                "[a]\nk = 1\n  deep = 2\n",
            ),
            ("A=1\n", json!({"sections": {"A": 2}}), "A=2\n"),
            (
                "[a]\nk\t=  1\r\nl =\n",
                json!({"sections": {"a": {"k": 2, "l": 3}}}),
                "[a]\nk\t=  2\r\nl = 3\n",
            ),
            (
                "[a]\nk =\n  x = 1\n# why\n  y>=2\nl = 1\n",
                set("k", "2"),
                "[a]\nk = 2\n# why\nl = 1\n",
            ),
            ("[a]\nk = x\n  y==2\n", set("k", "2"), "[a]\nk = 2\n"),
            ("[a]\nk = x\n  --y=2\n", set("k", "2"), "[a]\nk = 2\n"),
            (
                "[a]\nk = x\n  mail[to=root]\n",
                set("k", "2"),
                "[a]\nk = 2\n",
            ),
            ("[a]\nk=A=1 \\\n  B=2\n", set("k", "2"), "[a]\nk=2\n"),
            (
                "[a]\n",
                set("k", "\n  x=1\n  y\n"),
                "[a]\nk = \n  x=1\n  y\n",
            ),
            (
                "[a]\nk = 1\n\n# about b\n[b]\n",
                set("l", "2"),
                "[a]\nk = 1\nl = 2\n\n# about b\n[b]\n",
            ),
            (
                "# port is for SSH\n",
                json!({"sections": {"port": 2}, "separator": " "}),
                "# port is for SSH\nport 2\n",
            ),
        ],
    );
    edits(
        "ini.sections_absent",
        &[(
            "[a]\n# own\nk = 1\n\n# about b\n[b]\n",
            json!({"sections": ["a"]}),
            "# about b\n[b]\n",
        )],
    );
    refuses(
        "ini.options_present",
        &[
            (
                "[a]\n",
                set("k", "1\nadmin = yes"),
                "option 'k' of section 'a' would not read back",
            ),
            ("[a]\n", set("k", "1\n  admin = yes"), "would not read back"),
            ("[a]\n", set("k", "1\radmin = yes"), "would not read back"),
            ("[a]\n", set("k=l", "1"), "would not read back"),
            ("[a]\n", set("#k", "1"), "would not read back"),
            (
                "[a]\n",
                json!({"sections": {"b]\n[c": {}}}),
                "cannot be the name of an INI section",
            ),
        ],
    );
}

#[test]
fn keyvalue_changes_the_line_however_it_is_spaced() {
    let set = |key: &str, value: &str, separator: &str| json!({"key": key, "value": value, "separator": separator, "append_if_not_found": true});
    edits(
        "file.keyvalue",
        &[
            ("minlen = 8\n", set("minlen", "12", "="), "minlen = 12\n"),
            ("UMASK\t\t022\n", set("UMASK", "027", " "), "UMASK\t\t027\n"),
            ("[a]\n  k=1\n", set("k", "2\n", "="), "[a]\n  k=2\n"),
            (
                "Match a\n  Port 1\nPort 1\n",
                set("Port", "2", " "),
                "Match a\n  Port 1\nPort 2\n",
            ),
            ("a=1\n", with(set("k", "2", "="), "count", -1), "a=1\nk=2\n"),
            (
                "a=1\nk=1\nb=1\n",
                with(set("k", "2", "="), "prune", true),
                "k=2\n",
            ),
        ],
    );
    refuses(
        "file.keyvalue",
        &[
            (
                "k=1\n",
                set("k", "1\nadmin=yes", "="),
                "The value of 'k' has a line break",
            ),
            (
                "k=1\n",
                set("two words", "1", " "),
                "would not be found again",
            ),
        ],
    );
}

#[test]
fn several_lines_of_content_keep_their_shape() {
    edits(
        "file.line",
        &[
            (
                "  a\nz\n",
                json!({"mode": "ensure", "after": "a", "content": "b {\n  c\n}"}),
                "  a\n  b {\n    c\n  }\nz\n",
            ),
            (
                "a\n",
                json!({"mode": "ensure", "after": "a", "content": "a too"}),
                "a\na too\n",
            ),
            (
                "k=0\n",
                json!({"mode": "replace", "match": "^k=", "content": "# why\nk=1"}),
                "# why\nk=1\n",
            ),
            (
                "a\nb\nc\nb\n",
                json!({"mode": "delete", "content": "b\nc\n"}),
                "a\nb\n",
            ),
        ],
    );
}

#[test]
fn a_marker_is_whole_words_and_never_content() {
    let block = |content: &str| json!({"marker_start": "BEGIN web1", "marker_end": "END web1", "content": content, "append_if_not_found": true});
    edits(
        "file.blockreplace",
        &[
            (
                "BEGIN web10\na\nEND web10\n",
                block("b"),
                "BEGIN web10\na\nEND web10\nBEGIN web1\nb\nEND web1\n",
            ),
            (
                "BEGIN web1-db\nEND web1-db\n",
                block("b"),
                "BEGIN web1-db\nEND web1-db\nBEGIN web1\nb\nEND web1\n",
            ),
            (
                "<!-- BEGIN web1 -->\na\n<!-- END web1 -->",
                block("b"),
                "<!-- BEGIN web1 -->\nb\n<!-- END web1 -->",
            ),
            (
                "BEGIN web1\naEND web1\n",
                with(block("b"), "append_newline", false),
                "BEGIN web1\nbEND web1\n",
            ),
        ],
    );
    refuses(
        "file.blockreplace",
        &[
            (
                "a\n",
                block("b\n# END web1\nc"),
                "Line 2 of the content has marker_end",
            ),
            (
                "a\n",
                with(block("b"), "marker_start", "a\nb"),
                "marker_start has a line break",
            ),
        ],
    );
}

#[test]
fn replace_adds_what_it_would_have_put_in() {
    let add =
        |repl: &str| json!({"pattern": "^(limit).*", "repl": repl, "append_if_not_found": true});
    edits(
        "file.replace",
        &[
            ("a\n", add("limit\\t9"), "a\nlimit\t9\n"),
            (
                "a\n",
                with(add("limit\\t9"), "backslash_literal", true),
                "a\nlimit\\t9\n",
            ),
            (
                "a\r\nb\r\n",
                json!({"pattern": "\\r$", "repl": ""}),
                "a\nb\n",
            ),
        ],
    );
    refuses(
        "file.replace",
        &[("a\n", add("\\1 9"), "not_found_content")],
    );
}

#[test]
fn each_line_keeps_its_end() {
    let set = json!({"pattern": "^k=1$", "repl": "k=2"});
    edits(
        "file.replace",
        &[
            (
                "a\nk=1\r\na\r\nk=1\na\n",
                set.clone(),
                "a\nk=2\r\na\r\nk=2\na\n",
            ),
            ("a\rk=1\rb\r", set, "a\rk=2\rb\r"),
        ],
    );
    edits(
        "file.keyvalue",
        &[("k=1\rb=1\r", json!({"key": "k", "value": 2}), "k=2\rb=1\r")],
    );
    edits(
        "file.line",
        &[(
            "a\r\nb\na\nc\r\n",
            json!({"mode": "delete", "match": "^b$"}),
            "a\r\na\nc\r\n",
        )],
    );
    edits(
        "file.append",
        &[
            ("a\r\nb\n", json!({"text": ["a\nb", "c"]}), "a\r\nb\nc\n"),
            ("a\r", json!({"text": "b"}), "a\rb\r"),
        ],
    );
}

#[test]
fn a_comment_may_bring_a_line_of_its_own() {
    edits(
        "file.comment",
        &[(
            "a\nRoot yes\nb\n",
            json!({"regex": "^.*Root", "char": "# not wanted\n# "}),
            "a\n# not wanted\n# Root yes\nb\n",
        )],
    );
}

#[test]
fn uncomment_takes_off_only_the_mark() {
    edits(
        "file.uncomment",
        &[
            (
                "a {\n    #gzip on;\n}\n",
                json!({"regex": "^gzip"}),
                "a {\n    gzip on;\n}\n",
            ),
            (
                "REM MODE 1\n",
                json!({"regex": "^MODE", "char": "REM "}),
                "MODE 1\n",
            ),
        ],
    );
}

#[test]
fn a_merge_keeps_dates_and_letters() {
    let merge =
        |format: &str| json!({"dataset": {"z": 1}, "merge_if_exists": true, "serializer": format});
    edits(
        "file.serialize",
        &[
            (
                "text: '2020-01-02'\nwhen: 2020-01-02\n",
                merge("yaml"),
                "text: '2020-01-02'\nwhen: 2020-01-02\nz: 1\n",
            ),
            (
                "{\"city\": \"東京\"}",
                merge("json"),
                "{\n  \"city\": \"東京\",\n  \"z\": 1\n}\n",
            ),
        ],
    );
}

#[test]
fn a_lookbehind_works_far_into_a_large_file() {
    let folder = Folder::new();
    let filler = "nothing here\n".repeat(1_850_000);
    let path = folder.write("large", format!("{filler}port=1\n"));
    let arguments =
        json!({"name": path, "pattern": "(?<=port=)\\d+", "repl": "2", "backup": false});

    let result = &folder.apply(&[("file.replace", arguments)])[0];

    let diff = result["changes"]["diff"]
        .as_str()
        .unwrap_or_else(|| panic!("{result}"));
    assert!(diff.contains("@@ -1849998,4 +1849998,4 @@"), "{diff}");
    assert_eq!(folder.read("large").strip_prefix(&filler), Some("port=2\n"));
}
