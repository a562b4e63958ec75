use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rsalt_value::{Value, dict, list};

use super::*;

fn set(secrets: &[&str]) -> Secrets {
    let mut set = Secrets::default();
    secrets.iter().for_each(|secret| set.add(&secret.into()));
    set
}

/// With `#` for the mask.
fn masked(secrets: &[&str], text: &str) -> String {
    Mask::new([&set(secrets)]).text(text).replace(MASK, "#")
}

fn yaml(text: &str) -> Value {
    rsalt_yaml::load(text).unwrap()
}

fn sorted(values: Vec<Value>) -> String {
    let mut texts = Vec::from_iter(values.iter().map(Value::to_string));
    texts.sort();
    texts.join(" ")
}

#[test]
fn names_are_judged_by_whole_words() {
    let secret = "password db_password PGPASSWORD rolepassword passwd connection_pass mysql.pass \
        apiKey api_key private_key AWS_SECRET_ACCESS_KEY token secret_id password_hash password2 \
        secret_key_base credentials passphrase JWTSecret APIToken clientsecret authtoken rootpass \
        api_key_prod db_pass_old pass_phrase Authorization";
    let harmless = "private_ip proxy_pass public_key key keys bypass passenger tokenizer keyboard \
        password_file token_ttl PasswordAuthentication access_key_id secretary pass_num gpg_key \
        ServerTokens max_tokens api_key_file authorization_url ProxyPass";
    for name in secret.split(' ') {
        assert!(is_secret_name(name), "{name}");
    }
    for name in harmless.split(' ') {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn short_and_common_values_leave_a_report_readable() {
    let secrets = ["abc", "true", "postgres", "8080", "hunter2"];
    for (text, expected) in [
        ("abc is true", "abc is true"),
        ("postgresql runs as postgres", "postgresql runs as #"),
        ("mysql -ppostgres -P 8080 18080", "mysql -p# -P # 18080"),
        ("xhunter2x hunter2hunter2", "x#x #"),
    ] {
        assert_eq!(masked(&secrets, text), expected);
    }
}

#[test]
fn a_secret_that_starts_or_overlaps_another_is_masked_whole() {
    let secrets = ["s3cret", "s3cret-long", "long-Tail", "s3cret-m"];
    assert_eq!(masked(&secrets, "s3cret-long-Tail s3cret-x"), "# #-x");
}

#[test]
fn escaped_forms_are_masked() {
    let secret = "it's \"é\"/a\\b c";
    for form in [
        r#"it's \"\u00e9\"/a\\b c"#,
        r#"it's \"é\"/a\\b c"#,
        r#"it\'s "é"/a\\b c"#,
        r#"it'"'"'s "é"/a\b c"#,
        r#"it\u0027s \"\u00e9\"/a\\b c"#,
        r"it&#39;s &#34;é&#34;/a\b c",
        r"it&apos;s &quot;é&quot;/a\b c",
        r#"it's\ "é"/a\\b\ c"#,
        "it%27s%20%22%C3%A9%22/a%5Cb%20c",
        "it%27s+%22%C3%A9%22%2Fa%5Cb+c",
    ] {
        assert_eq!(masked(&[secret], &format!("<{form}>")), "<#>");
    }
}

#[test]
fn base64_is_masked_at_any_offset_and_across_lines() {
    let secret = "Tr0ub4dor&3-horse";
    assert_eq!(masked(&[secret], &STANDARD.encode(secret)), "#");
    for offset in 0..120 {
        let encoded = STANDARD.encode(format!("{}{secret}\n", "u".repeat(offset)));
        assert!(masked(&[secret], &encoded).contains('#'), "{offset}");
        let lines = encoded.as_bytes().chunks(76).map(String::from_utf8_lossy);
        let wrapped: String = lines.map(|line| format!("+{line}\n")).collect();
        let wrapped = format!("--- \n+++ \n@@ -0 +1 @@\n{wrapped}");
        assert!(masked(&[secret], &wrapped).contains('#'), "{offset}");
    }
}

#[test]
fn a_long_secret_is_masked_line_by_line() {
    let (first, second) = ("Ab1/".repeat(16), "Zy9+x".repeat(5));
    let key = format!("-----BEGIN KEY-----\n{first}\n{second}\n-----END KEY-----\n");
    let text = format!("  -----BEGIN KEY-----\n  {first}\n  {second}\n  -----END KEY-----\n");
    let expected = "  -----BEGIN KEY-----\n  #\n  #\n  -----END KEY-----\n";
    assert_eq!(masked(&[&key], &text), expected);
}

#[test]
fn a_rotated_secret_is_masked_on_the_removed_line() {
    for (lines, expected) in [
        (
            "-workers = 2\n-db = \"OLD\";\n+workers = 4\n+db = \"n3w-one\";\n port = 1\n",
            "-workers = 2\n-db = \"#\";\n+workers = 4\n+db = \"#\";\n port = 1\n",
        ),
        (
            "-\"OLD\",\n+\"n3w-one\",\n ]\n-\"port\": 1\n+\"port\": 2\n",
            "-\"#\",\n+\"#\",\n ]\n-\"port\": 1\n+\"port\": 2\n",
        ),
        ("-O=LD\n+n3w-one\n", "-#\n+#\n"),
        ("-db = O+LD+db = n3w-one", "-db = #+db = #"),
        (
            "-url: pg://a:OLD@x\n+url: pg://b:n3w-one@x\n",
            "-url: #\n+url: pg://b:#@x\n",
        ),
        ("-db OLD\n a\n+db n3w-one\n", "-db #\n a\n+db #\n"),
        (
            "-db_password = OLD\n-password: no\n-port = 1\n",
            "-db_password = #\n-password: no\n-port = 1\n",
        ),
        (
            "-workers = 2\n+workers = 4\n db = n3w-one\n",
            "-workers = 2\n+workers = 4\n db = #\n",
        ),
    ] {
        let diff = |lines| format!("--- \n+++ \n@@ -1 +1 @@\n{lines}");
        assert_eq!(masked(&["n3w-one"], &diff(lines)), diff(expected));
    }
}

#[test]
fn a_result_keeps_its_fields_and_its_states_stay_apart() {
    let entry = dict! {
        "result" => true,
        "comment" => "comment",
        "changes" => dict! {"pid" => 4321, "pin" => 4321, "old" => "OLD", "new" => "first-1"},
    };
    let report = dict! {
        "file_|-a_|-first-1_|-managed" => &entry,
        "file_|-a_|-second-2_|-managed" => list![Value::bytes(&b"\xfffirst-1"[..])],
    };
    let secrets = set(&["first-1", "second-2", "comment", "managed", "4321", "True"]);
    let before = report.to_string();
    let shown = Mask::new([&secrets]).value(&report.clone().into());
    assert_eq!(
        shown.to_string().replace(MASK, "#"),
        "{'file_|-a_|-#_|-managed': {'result': True, 'comment': '#', 'changes': {'pid': 4321, \
         'pin': '#', 'old': '#', 'new': '#'}}, 'file_|-a_|-#(2)_|-managed': [b'\\xff#']}"
    );
    assert_eq!(report.to_string(), before);
}

#[test]
fn a_pillars_secrets_go_by_key_shape_origin_and_setting() {
    let pillar = yaml(
        "{db: {password: A, dsn: B, user: no1, url: 'pg://ada:C@db/x'}, tokens: [{ci: D}],
          ssl_key: /etc/ssl/no2, note: 'is plain-E!', release: plain-F, build_token: no3, dsn: no4}",
    );
    let settings =
        dict! {"mask_pillar" => "db:ds*", "unmask_pillar" => list!["release", "build_*"]};
    let decrypted = ["plain-E", "plain-F", "of-another-host"].map(Value::from);
    let found = PillarRules::of(&settings).secrets(&pillar, &decrypted);
    assert_eq!(sorted(found), "A B C D plain-E");
}

#[test]
fn a_text_gives_its_secrets_away_by_their_shape() {
    for (pillar, expected) in [
        ("env: [DB_PASSWORD=one-A, PORT=5432]", "one-A"),
        (
            "env: [{name: API_TOKEN, value: one-A}, {name: A, value: open}]",
            "one-A",
        ),
        ("a: 'Server=db;Password=one-A;Port=1'", "one-A"),
        ("a: 'https://x/?token=one-A&b=open'", "one-A"),
        ("a: run --secret='one é' -H 'Bearer two-2'", "one é two-2"),
        ("a: 'pg://ada:one%40A@db'", "one%40A one@A"),
        ("token: 'pg://ada:one-A@db'", "one-A pg://ada:one-A@db"),
        (
            "a: run --password=$WORD token=`cat x` --password-file=name",
            "",
        ),
        ("a: connect(password=args.password, token=read())", ""),
        (
            "a: sed s/password=.*//; mount -o credentials=/data/share",
            "",
        ),
    ] {
        let found = PillarRules::default().secrets(&yaml(pillar), &[]);
        assert_eq!(sorted(found), expected, "{pillar}");
    }
}

#[test]
fn what_only_describes_a_secret_is_none() {
    let pillar = yaml(
        "{credentials: {username: deploy, host: db1.lan, port: 5432, password: A},
          passwords: {user: B, owner: C}, nsswitch: {passwd: [files, systemd]},
          /etc/passwd: {user: root, mode: '0644'}, ssl_key: /data/certs/web, tls_key: web.key,
          api_key: /Ab/Cd, sealed-secrets: {namespace: kube-system, version: 2.14.0}}",
    );
    let found = PillarRules::default().secrets(&pillar, &[]);
    assert_eq!(sorted(found), "/Ab/Cd A B C");
}

#[test]
fn a_host_id_stays_and_a_key_that_is_a_secret_does_not() {
    let (secrets, ids) = (
        set(&["prod", "correcthorsebattery"]),
        ["prod-web1".to_owned()].into(),
    );
    let answer = dict! {"prod-web1" => "prod is on prod-web1.", "correcthorsebattery" => 1};
    let shown = Mask::new([&secrets]).sparing(&ids).value(&answer.into());
    assert_eq!(
        shown.to_string().replace(MASK, "#"),
        "{'prod-web1': '# is on prod-web1.', '#': 1}"
    );
}

#[test]
fn a_predicted_diff_masks_the_rotated_secret() {
    let comment = |old, new| format!("x\nPredicted diff:\n\r\t\t- db={old}\n\r\t\t+ db={new}\n");
    assert_eq!(
        masked(&["n3w-one"], &comment("OLD", "n3w-one")),
        comment("#", "#")
    );
}

#[test]
fn each_value_of_a_decrypted_document_is_secret() {
    let plain = "a: plain-A\nb: [plain-B]\n";
    let found = PillarRules::default().secrets(&yaml(plain), &in_decrypted(&plain.into()));
    assert_eq!(sorted(found), "plain-A plain-B");
}

#[test]
fn an_error_may_not_quote_the_pillar() {
    let pillar = yaml("{p: hunter2, role: web, root: /srv/webapp, other: not-quoted}");
    let message = "no attribute 'hunter2' for web in /srv/webapp";
    let quoted = PillarRules::default().quoted_in(message, &pillar);
    assert_eq!(sorted(quoted), "hunter2");
}

#[test]
fn each_of_many_alike_secrets_is_found() {
    let secrets = Vec::from_iter((0..3000).map(|number| format!("shared-start-{number}-end")));
    let text = secrets.join(" shared-start-x ");
    let secrets = Vec::from_iter(secrets.iter().map(String::as_str));
    assert_eq!(
        masked(&secrets, &text),
        ["#"; 3000].join(" shared-start-x ")
    );
}

#[test]
fn the_secrets_that_a_mask_came_upon_mask_the_same_alone() {
    let mut all = Secrets::default();
    let secrets = ["Zq8-XK4w-Vm2", "QY7p-Jd5-WT9r", "unused-Hb3-NC6s", "x1"].map(Value::from);
    all.extend(&secrets);
    let value = Value::from(dict! {
        "stdout" => "WnE4LVhLNHctVm0y and QY7p-Jd\n5-WT9r",
        "new" => "x1",
    });
    let found = Found::default();
    let masked = Mask::new([&all]).noting(Some(&found)).value(&value);
    let mut needed = Secrets::default();
    needed.extend(&found.among(&all));
    assert_eq!(secrets.map(|it| needed.has(&it)), [true, true, false, true]);
    assert_eq!(Mask::new([&needed]).value(&value).repr(), masked.repr());
}
