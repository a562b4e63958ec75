//! Runs with many states, which are stored packed.

use rsalt_wire::StateLabel;

use super::*;
use crate::jobs::store::packing::PackedRow;

/// The events of each state, and the result.
fn run(count: usize, name: impl Fn(usize) -> String, changes: &Value) -> (Vec<NewEvent>, Value) {
    let (mut events, states, host) = (Vec::new(), dict! {}, "web1".to_owned());
    for number in 0..count {
        let (name, micros) = (name(number), number * 61 + number * number % 37);
        let id = if number % 3 == 0 { "a" } else { &name };
        let report = Value::from(dict! {
            "name" => &name,
            "changes" => changes,
            "result" => true,
            "comment" => format!("File {name} is in the correct state"),
            "__run_num__" => number,
            "start_time" => format!("09:59:59.{micros:06}"),
            "duration" => (micros % 90) as f64 / 1000.0,
            "__id__" => id,
        });
        states.insert(format!("file_|-{id}_|-{name}_|-managed"), &report);
        let state = StateLabel {
            id: id.to_owned(),
            name,
            function: "file.managed".to_owned(),
            sls: "many".to_owned(),
            number,
            total: count,
        };
        let started = Record::StateStarted {
            host: host.clone(),
            state: state.clone(),
        };
        let finished = Record::StateFinished {
            host: host.clone(),
            state,
            report,
        };
        events.extend([started, finished].map(|record| NewEvent {
            time: Timestamp::from_microsecond(1_800_000_000_000_000 + micros as i64).unwrap(),
            ..event("first", record)
        }));
    }
    (events, states.into())
}

fn events_after(store: &Store, mut number: i64) -> Vec<(i64, String)> {
    let mut all = Vec::new();
    loop {
        let page = store.events_after(number, Some(&jid("first"))).unwrap();
        number = page.events.last().map_or(number, |it| it.number);
        all.extend((page.events.iter()).map(|it| (it.number, it.tag() + &it.json())));
        if !page.is_full {
            return all;
        }
    }
}

pub async fn packed_states_read_as_they_were_given(store: &Store) {
    add(store, job("first", 0)).await.unwrap();
    let odd = json::parse(r#"[NaN, 1.0, 100000000000000000000000, "\u0001\n\u001e"]"#).unwrap();
    let name = |number| format!("/é\"\\\0\x02/{number}\"");
    let (events, states) = run(300, name, &dict! {1 => odd}.into());
    let stored = Arc::new(store.job(&jid("first")).unwrap());
    let shown = |record: &Record, time| {
        let event = StoredEvent {
            number: 0,
            job: Arc::clone(&stored),
            time,
            record: record.clone(),
            owed: Owed::default(),
            is_unvouched: false,
        };
        event.tag() + &event.json()
    };
    let done = answer("first", None, states);
    let mut expected = Vec::from_iter(events.iter().map(|it| shown(&it.record, it.time)));
    expected.push(shown(&Record::HostDone(done.record.clone()), done.time));
    let last_tag = events[599].record.tag(&jid("first"));
    store.mark_running(jid("first"), "web1".into()).await;
    store.add_progress(events).await;
    store.add_result(done, None, false).await.unwrap();

    let all = events_after(store, 0);
    assert!(all[1..].iter().map(|it| &it.1).eq(&expected));
    assert!(all.is_sorted_by(|a, b| a.0 < b.0));
    for seen in [0, 7, 500, 501] {
        assert!(events_after(store, all[seen].0) == all[seen + 1..]);
    }
    let tags = store.tags(&jid("first")).unwrap();
    assert!(tags.len() == 602 && tags.contains(&last_tag));
    let finished = store.finished_states(&jid("first"), "web1").unwrap();
    assert_eq!(finished.len(), 300);
    let result = store.result_of(&jid("first"), "web1").unwrap().unwrap();
    assert_eq!(result.value.as_dict().unwrap().len(), 300);
}

#[test]
fn an_unchanged_state_takes_a_few_bytes() {
    let size = |name: fn(usize) -> String| {
        let (mut events, states) = run(1000, name, &dict! {}.into());
        events.retain(|it| it.record.is_salts());
        let done = Record::HostDone(answer("first", None, states).record);
        let mut rows = PackedRow::of_progress(&events);
        rows.push(PackedRow::of(&event("first", done)).unwrap());
        rows.iter().map(|row| row.data.len()).sum::<usize>()
    };
    let numbered = size(|number| format!("/srv/many/{number}.conf"));
    let scattered = size(|number| format!("/etc/{:x}.conf", number * 2_654_435_761 % (1 << 24)));
    assert!(
        numbered < 15_000 && scattered < 30_000,
        "{numbered}, {scattered}"
    );
}

#[test]
fn what_nests_too_deep_to_be_read_is_refused() {
    let deep = (0..rsalt_value::MAX_DEPTH - 2).fold(Value::None, |inner, _| vec![inner].into());
    let (_, states) = run(10, |number| number.to_string(), &deep);
    let done = Record::HostDone(answer("first", None, states).record);
    assert!(PackedRow::of(&event("first", done)).is_err());
}
