//! What an undo does and says in each kind of case.

use serde_json::json;

use crate::Site;

const CONFIG: &str = "config: {file.managed: [name: '@/config', contents: new]}\n";

#[test]
fn states_are_undone_in_reverse_order_and_only_once() {
    let site = Site::new("echo old > config");
    let jid = site.apply(&format!("{CONFIG}flag: {{file.touch: [name: '@/flag']}}"));

    let dry = site.undo(&jid, &["test=True"]);
    assert_eq!(
        dry.items(),
        [
            "flag.touch: It would be undone",
            "config.managed: It would be undone"
        ]
    );
    assert_eq!(site.sh("cat config flag"), "new\n");

    let undone = site.undo(&jid, &[]);
    assert_eq!((undone.code, undone.items().len()), (0, 2));
    let changes = &undone.value["file_|-config_|-@/config_|-managed"]["changes"];
    assert_eq!(*changes, json!({"@/config": "restored"}));
    assert_eq!(site.sh("ls; cat config"), "config\nold\n");

    let by = site.last_jid().unwrap();
    site.sh("echo later > config");
    let second = site.undo(&jid, &[]);
    assert_eq!(
        second.items(),
        [format!(
            "undo.undo: Job {jid} was undone already, by job {by}"
        )]
    );
    assert_eq!(
        (second.code, site.sh("cat config")),
        (0, "later\n".to_owned())
    );
}

#[test]
fn a_run_that_changes_nothing_writes_nothing() {
    let site = Site::new("echo new > config");
    site.declare(&format!(
        "{CONFIG}guarded: {{cmd.run: [name: 'true', unless: [{{fun: cmd.run, cmd: echo yes}}]]}}"
    ));
    assert_eq!(site.call(&["state.apply", "case"]).code, 0);
    assert!(!site.path("state/undo-1").exists());

    let answer = site.undo("30000101", &[]);
    let comment =
        "undo.undo: No state of job 30000101 changed this host, so there is nothing to undo";
    assert_eq!((answer.code, answer.items()), (0, vec![comment.to_owned()]));
}

#[test]
fn what_has_moved_stops_the_whole_undo_unless_it_is_spared_or_forced() {
    let site = Site::new("echo old > config");
    let jid = site.apply(&format!("{CONFIG}flag: {{file.touch: [name: '@/flag']}}"));
    site.sh("echo mine > config");

    let refused = site.undo(&jid, &[]);
    assert_eq!(refused.code, 20);
    assert!(
        refused
            .value
            .as_str()
            .unwrap()
            .contains("after the job:\n  @/config\nUndo")
    );
    assert_eq!(site.sh("cat config flag"), "mine\n");

    let partial = site.undo(&jid, &["partial=True"]);
    let left = "config.not_undone: Not undone: @/config has changed since, and was left as it is";
    assert_eq!(partial.items(), ["flag.touch: It was undone", left]);
    assert_eq!((partial.code, site.sh("cat *")), (2, "mine\n".to_owned()));

    assert_eq!(site.undo(&jid, &["force=True"]).code, 0);
    assert_eq!(site.sh("cat *"), "old\n");
    assert_eq!(site.undo(&site.last_jid().unwrap(), &[]).code, 0);
    assert_eq!(site.sh("cat *"), "mine\n");
}

#[test]
fn files_written_since_into_a_new_folder_stay() {
    let site = Site::new(":");
    let jid =
        site.apply("app: {file.managed: [name: '@/app/config', contents: x, makedirs: true]}");
    site.sh("echo precious > app/data");

    let left = "app.not_undone: Not undone: @/app stays, since it holds what the job did not put there: data";
    assert_eq!(site.undo(&jid, &["test=True"]).items()[1], left);
    let undone = site.undo(&jid, &["force=True"]);
    assert_eq!((undone.code, &undone.items()[1][..]), (2, left));
    assert_eq!(site.sh("cat app/*"), "precious\n");
}

#[test]
fn a_log_that_grew_gets_its_mode_back_and_an_append_is_cut_in_place() {
    let site = Site::new("echo one > log; chmod 644 log; echo one > list; ln list twin");
    let jid = site.apply(
        "log: {file.managed: [name: '@/log', mode: '0600', replace: false]}\n\
         list: {file.append: [name: '@/list', text: two]}",
    );
    site.sh("echo two >> log");
    assert_eq!(site.undo(&jid, &[]).code, 0);
    assert_eq!(
        site.sh("stat -c %a log; cat log twin; stat -c %h list"),
        "644\none\ntwo\none\n2\n"
    );
}

#[test]
fn a_removed_tree_comes_back_with_its_hard_links_and_pipes() {
    let site = Site::new(
        "mkdir -p d/e; echo x > d/a; ln d/a d/e/b; mkfifo d/pipe; touch -d 2001-02-03 d/e",
    );
    let look = "stat -c '%n %a %F %Y' d/* d/e/b; stat -c %h d/a";
    let before = site.sh(look);
    let jid = site.apply("'@/d': file.absent");
    assert_eq!(site.undo(&jid, &[]).code, 0);
    assert_eq!(site.sh(look), before);
}

#[test]
fn what_watched_fires_again_on_the_old_content_with_no_tree() {
    let site = Site::new("echo old > config; echo 'echo next >> $1' > ../salt/next.sh");
    let jid = site.apply(&format!(
        "{CONFIG}\
         last: {{cmd.wait: [name: 'echo last $(cat @/config) >> @/log', listen: [file: config]]}}\n\
         first: {{cmd.run: [name: 'echo first $(cat @/config) >> @/log', onchanges: [file: config]]}}\n\
         next: {{cmd.wait_script: [name: 'salt://next.sh @/log', watch: [cmd: first]]}}\n\
         idle: {{cmd.wait: [name: 'echo idle >> @/log']}}"
    ));
    site.sh("rm log ../salt/*");

    let undone = site.undo(&jid, &[]);
    assert_eq!(
        (undone.code, undone.items().len()),
        (0, 4),
        "{:#}",
        undone.value
    );
    assert_eq!(site.sh("cat log; rm log"), "first old\nnext\nlast old\n");

    assert_eq!(site.undo(&site.last_jid().unwrap(), &[]).code, 0);
    assert_eq!(site.sh("cat log"), "first new\nnext\nlast new\n");
}

#[test]
fn a_reaction_that_fails_is_owed_to_the_next_undo() {
    let site = Site::new("echo old > config; touch works");
    let jid = site.apply(&format!(
        "{CONFIG}reload: {{cmd.wait: [name: 'rm @/works', watch: [file: config]]}}"
    ));
    assert_eq!(site.undo(&jid, &[]).code, 2);
    site.sh("touch works");
    assert_eq!(site.undo(&jid, &[]).code, 0);
    assert_eq!(site.sh("ls"), "config\n");
    assert_eq!(site.undo(&jid, &[]).code, 0);
}

#[test]
fn what_has_no_way_back_goes_ahead_and_is_listed() {
    let site = Site::new("echo old > config; echo s3cret > key; truncate -s 51M big");
    let jid = site.apply(&format!(
        "{CONFIG}\
         command: {{cmd.run: [name: 'true']}}\n\
         key: {{file.absent: [name: '@/key', undo: false]}}\n\
         big: {{file.absent: [name: '@/big']}}"
    ));
    site.sh("! grep -r s3cret ../state/undo-1");
    let undone = site.undo(&jid, &[]);
    assert_eq!(
        undone.items(),
        [
            "config.managed: It was undone",
            "command.not_undone: Not undone: The command has no `undo` argument",
            "key.not_undone: Not undone: It has `undo: False`, so nothing was kept",
            "big.not_undone: Not undone: @/big was not kept: it replaces more than 50 MB",
        ]
    );
    assert_eq!((undone.code, site.sh("cat *")), (2, "old\n".to_owned()));
}

#[test]
fn a_move_that_was_not_kept_is_not_taken_for_the_jobs_own_file() {
    let site = Site::new("echo precious > data");
    let jid = site.apply(&format!(
        "{CONFIG}move: {{file.rename: [name: '@/config', source: '@/data', force: true, undo: false]}}"
    ));
    assert_eq!(site.undo(&jid, &[]).code, 20);
    assert_eq!(site.sh("cat *"), "precious\n");
}

#[test]
fn a_file_that_the_jobs_own_command_edited_has_not_moved() {
    let site = Site::new("echo old > config");
    let jid = site.apply(&format!(
        "{CONFIG}edit: {{cmd.run: [name: 'echo more >> @/config']}}"
    ));
    assert_eq!(site.undo(&jid, &[]).code, 2);
    assert_eq!(site.sh("cat config"), "old\n");
}

#[test]
fn a_command_as_undo_of_a_file_state_is_an_error() {
    let site = Site::new(":");
    site.declare("f: {file.touch: [name: '@/f', undo: 'rm f']}");
    let said = site.call(&["state.apply", "case"]).items();
    assert_eq!(
        said,
        ["f.touch: `undo` takes True or False in file.touch. Only a cmd state takes a command"]
    );
    assert_eq!(site.sh("ls"), "");
}

#[test]
fn a_journal_expires_and_its_content_goes() {
    let site = Site::new("echo old > config");
    let jid = site.apply(CONFIG);
    assert_eq!(
        site.sh("stat -c %a ../state/undo-1 ../state/undo-1/*"),
        "700\n600\n"
    );
    site.sh("touch -d '15 days ago' ../state/undo-1/*");
    let expired = json!(format!(
        "Job {jid} cannot be undone: its journal expired after 14 days"
    ));
    assert_eq!(site.undo(&jid, &[]).value, expired);

    site.apply(CONFIG);
    assert_eq!(site.sh("cat ../state/undo-1/*"), "");
    let answer = site.undo(&jid, &[]);
    assert_eq!((answer.code, answer.value), (1, expired));
    assert_eq!(site.undo("20200101000000000000", &[]).code, 1);
}

#[test]
fn the_oldest_journal_makes_room_for_a_new_one() {
    let site = Site::new("echo old > config; head -c 2000000 /dev/zero > large");
    let oldest = site.apply(CONFIG);
    site.sh("truncate -s 499M ../state/undo-1/*; touch -d '1 hour ago' ../state/undo-1/*");
    let kept = site.apply("'@/flag': file.touch");
    let newest = site.apply("'@/large': file.absent");

    let evicted = format!(
        "Job {oldest} cannot be undone: its journal was removed to make room for newer ones"
    );
    assert_eq!(site.undo(&oldest, &[]).value, json!(evicted));
    assert_eq!(site.undo(&newest, &[&kept]).code, 0);
    assert_eq!(site.sh("ls"), "config\nlarge\n");
}

#[test]
fn a_torn_end_is_passed_over_and_damage_is_told() {
    let site = Site::new("echo old > config");
    let jid = site.apply(CONFIG);
    site.sh("for log in ../state/undo-1/*; do printf '{\"content\":99}\\npart' >> $log; done");
    assert_eq!(site.undo(&jid, &[]).code, 0);
    assert_eq!(site.undo(&jid, &[]).items().len(), 1);

    let jid = site.apply(CONFIG);
    site.sh(&format!("sed -i '2s/^./!/' ../state/undo-1/{jid}*"));
    let answer = site.undo(&jid, &[]);
    assert!(
        answer
            .value
            .as_str()
            .unwrap()
            .contains("it is damaged at byte")
    );
    assert_eq!(
        (answer.code, site.sh("cat config")),
        (1, "new\n".to_owned())
    );
}

#[test]
fn nothing_is_restored_through_a_link_that_has_taken_a_folders_place() {
    let site = Site::new("mkdir d elsewhere; echo old > d/f; echo other > elsewhere/f");
    let jid = site.apply("f: {file.managed: [name: '@/d/f', contents: new]}");
    site.sh("rm -r d; ln -s elsewhere d");
    assert_eq!(site.undo(&jid, &[]).code, 20);
    let forced = site.undo(&jid, &["force=True"]);
    assert_eq!(
        forced.items(),
        ["f.managed: Could not restore @/d/f: a link has taken the place of a folder above it"]
    );
    assert_eq!(site.sh("cat elsewhere/f"), "other\n");
}

#[test]
fn after_an_undo_a_changed_archive_is_extracted_again() {
    let pack = |text| {
        format!("mkdir -p ../s/app; echo {text} > ../s/app/v; tar -C ../s -cf ../salt/app.tar app")
    };
    let site = Site::new(&pack("one"));
    let tree = |site: &Site| {
        let hash = site.sh("sha256sum ../salt/app.tar | cut -c -64");
        format!(
            "'@/opt': {{archive.extracted: [source: 'salt://app.tar', source_hash_update: true, source_hash: '{}']}}",
            hash.trim()
        )
    };
    site.apply(&tree(&site));
    site.sh(&pack("two"));
    let jid = site.apply(&tree(&site));
    assert_eq!(site.undo(&jid, &[]).code, 0);
    assert_eq!(site.sh("cat opt/app/v"), "one\n");
    site.apply(&tree(&site));
    assert_eq!(site.sh("cat opt/app/v"), "two\n");
}

#[test]
fn a_change_that_a_loop_of_links_stopped_leaves_nothing_to_undo() {
    let site = Site::new("ln -s loop loop");
    site.declare(&format!(
        "{CONFIG}'@/loop/d': {{file.directory: [makedirs: true]}}"
    ));
    assert_eq!(site.call(&["state.apply", "case"]).code, 2);
    let undone = site.undo(&site.last_jid().unwrap(), &[]);
    assert_eq!(undone.items(), ["config.managed: It was undone"]);
}
