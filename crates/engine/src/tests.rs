//! The scheduler, over states that only say what their function's name tells them to.

use std::time::Duration;

use rsalt_result::{StateKey, StateResult};
use rsalt_sls::{Chunk, Context, High};
use rsalt_value::{Value, dict};

use super::*;

struct Fake<'a>(&'a [Chunk]);

impl Executor for Fake<'_> {
    fn attempt(&self, attempt: Attempt) -> Option<StateResult> {
        let function = &*self.0[attempt.step.state()].fun;
        let mut state = StateResult::new(Some(true), format!("{:?}", attempt.pass));
        match function {
            "change" => state.changes = dict! {"new" => 1}.into(),
            "fail" | "flake" => state.result = Some(attempt.is_retry),
            "panic" => panic!("on purpose"),
            _ => {}
        }
        Some(state)
    }

    fn not_found(&self, _state: usize, function: &str) -> String {
        function.to_owned()
    }

    fn retry(&self, state: usize) -> Result<Option<Retry>, String> {
        Ok((self.0[state].fun == "flake").then_some(Retry {
            until: true,
            attempts: 3,
            interval: Duration::from_millis(20),
            splay: 0,
        }))
    }

    fn runs_alone(&self, _state: usize) -> bool {
        false
    }
}

impl Observer for () {
    fn started(&mut self, _turn: &Turn) {}

    fn finished(&mut self, turn: Turn, result: StateResult) -> (StateKey, StateResult) {
        (turn.key, result)
    }

    fn is_owed(&self, _step: Step, _trigger: usize) -> bool {
        false
    }
}

/// Each state's number, ID, outcome and last word.
fn summary(sls: &str) -> Vec<String> {
    let (context, data): (_, Value) = (Context::default(), rsalt_yaml::load(sls).unwrap());
    let high = High::from_value(&context, &data).unwrap();
    let chunks = high.lower(&context, &|_| true).unwrap();
    let options = Options {
        mode: Mode::Real,
        failhard: false,
        max_parallel: 0,
    };
    let ended = run(
        &chunks,
        &steps(&chunks, None),
        options,
        &Fake(&chunks),
        &mut (),
    );
    Vec::from_iter(ended.states.iter().map(|(key, it)| {
        let (outcome, word) = (it.outcome().as_str(), it.comment.rsplit([' ', '\n']).next());
        format!("{} {} {outcome} {}", it.run_number, key.id, word.unwrap())
    }))
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let link = |n: usize| format!("s{n}: {{x.nop: [require: [s{}]]}}\n", n + 1);
    let states = summary(&((0..5000).map(link).collect::<String>() + "s5000: {x: [fail]}"));
    assert_eq!(states[0], "0 s5000 failed Main");
    assert_eq!(states[5000..], ["5000 s0 failed .s1"]);
    assert!(states.iter().all(|state| state.contains(" failed ")));
}

#[test]
fn parallel_states_wait_for_their_requisites_and_a_panic_fails_only_its_own() {
    let sls = "
        a: {x.flake: [parallel: true, order: 1]}
        b: {x.panic: [require: [a], parallel: true, order: 2]}
        c: {x.nop: [onchanges: [b], parallel: true, order: 3]}
        d: {x.nop: [onfail: [b], require: [c], order: 4]}";
    let expected = "0 a ok Main, 1 b failed thread, 2 c skipped changed, 3 d ok Main";
    assert_eq!(summary(sls).join(", "), expected);
}

#[test]
fn retries_and_reactions_take_numbers_and_listen_outlasts_failhard() {
    let sls = "
        a: {x.change: [order: 1]}
        b: {x.flake: [listen: [x: a], order: 2]}
        c: {x.fail: [watch: [a], failhard: true, order: 3]}
        d: {x.nop: [order: 4]}";
    let expected = "0 a changed Main, 2 b ok Main, 4 c failed Watch, 6 listener_b ok Watch";
    assert_eq!(summary(sls).join(", "), expected);
}
