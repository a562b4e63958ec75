//! Runs a job and shows it, until it ends or the operator stops it.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use rsalt_diagnostic::Diagnostic;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep_until};

use super::background::{self, Side};
use super::exit::{self, Failure};
use super::pause::{self, Question};
use super::screen::{self, Screen};
use super::signals::obey_signals;
use crate::jobs::changes_nothing;
use crate::library::{self, Controller, Run, Summary};
use crate::model::{Cause, Config, Ending, Event, HostResult, Job, Rollback, Work, signatures};
use crate::output::{
    Alarm, Printer, Progress, Spool, StatusLine, Tally, hosts, some_of, split_hint,
};
use crate::persist::{HolderTasks, Persist};
use crate::ssh::Prompter;

const REDRAW: Duration = Duration::from_millis(250);
/// How long after Ctrl-C the hosts that were only connecting take to drop out.
const SETTLE: Duration = Duration::from_millis(100);
pub const NAMES_SHOWN: usize = 20;

pub fn run(controller: Controller, order: library::Job, screen: Screen) -> Result<u8, Failure> {
    if controller.config.settings.ssh_async {
        return in_the_background(controller, order);
    }
    // An open store has a thread, so it is too late to fork, and the job only borrows.
    if Persist::is_wanted(&controller.config)
        && controller.store.is_none()
        && !controller.config.settings.ssh_cluster
    {
        return and_hold_connections(controller, order, screen);
    }
    let runtime = runtime(order.chosen().len())?;
    let ended = show(&runtime, controller, order, screen);
    // An unanswered question may still hold a thread.
    runtime.shutdown_background();
    ended
}

fn and_hold_connections(
    mut controller: Controller,
    order: library::Job,
    screen: Screen,
) -> Result<u8, Failure> {
    let release = match background::fork().map_err(cannot_start)? {
        Side::Command(code) => return Ok(code),
        Side::Background(release) => release,
    };
    let holders = controller.holders.insert(HolderTasks::default()).clone();
    let runtime = runtime(order.chosen().len())?;
    let code = show(&runtime, controller, order, screen).unwrap_or_else(Failure::report);
    if release.detach(code).is_ok() && code != exit::INTERRUPTED {
        runtime.block_on(holders.finished());
    }
    runtime.shutdown_background();
    Ok(code)
}

fn show(
    runtime: &Runtime,
    mut controller: Controller,
    mut order: library::Job,
    screen: Screen,
) -> Result<u8, Failure> {
    let config = Arc::clone(&controller.config);
    let (ask, questions) = pause::channel();
    order.ask = controller.prompter.is_some().then_some(ask);
    let prompter = controller.prompter.clone();
    controller.opens_store = true;
    let spool = Spool::new(screen.sink()?, &config.cachedir).map_err(cannot_start)?;
    let (count, started) = (order.chosen().len(), Instant::now());
    let mut run = match runtime.block_on(controller.start(order)) {
        Ok(run) => run,
        Err(refusal) => {
            // Warnings may still be on their way.
            let _ = spool.close();
            return Err(refusal.into());
        }
    };
    let watched = runtime.block_on(async {
        let mut watcher = Watcher::new(run.job(), screen.printer(run.job(), spool));
        watcher.lists_untouched_last = screen.is_for_a_reader();
        watcher.lists_steps = screen.shows_progress && watcher.job.spec.is_orchestration();
        match announcement(&config, &watcher.job) {
            text if screen.uses_stdout() => watcher.printer.line(text),
            // Hosts are at work now, so a closed stdout must not end the job.
            text => drop(screen::print_text(text)),
        }
        let followed = watcher
            .follow(&mut run, screen.shows_progress, questions, prompter)
            .await;
        followed.map(|()| watcher).map_err(cannot_start)
    });
    let Watcher {
        job,
        printer,
        tally,
        alarm,
        code,
        was_interrupted,
        ..
    } = watched?;
    let written = printer.finish();
    // Its jid is the way to undo, retry or look up a job that may have changed its one host.
    let is_a_look = changes_nothing(&job.work, &config);
    if count + usize::from(!is_a_look) >= screen.summary_from {
        StatusLine::say_painted(&tally.render(
            &job.spec.jid,
            started.elapsed(),
            &screen.summary_style,
        ));
    }
    tell_of_the_unfinished(&job, &tally);
    if let Some(text) = alarm.render(job.spec.jid.as_str(), &screen.summary_style) {
        StatusLine::say_painted(&text);
    }
    written.map_err(screen::lost)?;
    let has_drifted = config.settings.drift && !tally.changed().is_empty();
    if has_drifted {
        StatusLine::say(&format!("Drift on {}", listed(&tally.changed())));
    }
    Ok(match code {
        _ if was_interrupted => exit::INTERRUPTED,
        exit::OK if has_drifted => exit::DRIFT,
        code => code,
    })
}

/// Runs a job without showing it.
pub fn quietly(controller: &Controller, order: library::Job) -> Result<Summary, Failure> {
    runtime(order.chosen().len())?
        .block_on(async { Ok(controller.start(order).await?.finish().await) })
}

fn in_the_background(mut controller: Controller, order: library::Job) -> Result<u8, Failure> {
    if order.pace.pause == Some(true) {
        return Err(Failure::Usage(
            "--async has no terminal for --pause to ask on".into(),
        ));
    }
    if controller.is_for_cluster(&order, order.chosen()) {
        (controller.prompter, controller.follows) = (None, false);
        let run = runtime(1)?.block_on(controller.start(order))?;
        return screen::print_text(announcement_of_async(run.jid()));
    }
    if controller.store.is_some() {
        return Err(Failure::Usage(
            "--async does not go with --retry-failed or --undo".into(),
        ));
    }
    let release = match background::fork().map_err(cannot_start)? {
        Side::Command(code) => return Ok(code),
        Side::Background(release) => release,
    };
    controller.prompter = None;
    controller.open_store()?;
    controller.store()?;
    runtime(order.chosen().len())?.block_on(async {
        let run = controller.start(order).await?;
        // Hosts are at work now, so nothing here may end the job.
        let _ = screen::print_text(announcement_of_async(run.jid()));
        let _ = release.detach(exit::OK);
        run.finish().await;
        Ok(exit::OK)
    })
}

fn announcement_of_async(jid: &str) -> String {
    format!("Executed command with job ID: {jid}")
}

pub fn runtime(hosts: usize) -> Result<Runtime, Failure> {
    crate::ssh::expect_connections(hosts);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder
        .worker_threads(hosts.clamp(1, cores))
        .enable_all()
        .build()
        .map_err(cannot_start)
}

fn cannot_start(error: io::Error) -> Failure {
    Diagnostic::error(format!("cannot start: {error}")).into()
}

fn announcement(config: &Config, job: &Job) -> String {
    let title = format!("Executing job with jid {}", job.spec.jid);
    match (config.settings.verbose, config.settings.show_jid) {
        (true, _) => format!("{title}\n{}\n\n", "-".repeat(title.len())),
        (false, true) => format!("jid: {}", job.spec.jid),
        (false, false) => String::new(),
    }
}

/// Takes in a job's events.
struct Watcher {
    job: Job,
    printer: Printer,
    progress: Progress,
    tally: Tally,
    alarm: Alarm,
    /// The warnings and hints that were shown, since most are the same on every host.
    remarks: HashSet<String>,
    code: u8,
    was_interrupted: bool,
    /// An answer for each would push the failure that stopped the rollout off the screen.
    lists_untouched_last: bool,
    lists_steps: bool,
}

impl Watcher {
    fn new(job: &Job, printer: Printer) -> Self {
        let (progress, tally, remarks) = Default::default();
        Self {
            job: job.clone(),
            printer,
            progress,
            tally,
            alarm: Alarm::default(),
            remarks,
            code: exit::OK,
            was_interrupted: false,
            lists_untouched_last: false,
            lists_steps: false,
        }
    }

    async fn follow(
        &mut self,
        run: &mut Run,
        shows_progress: bool,
        mut questions: mpsc::Receiver<Question>,
        prompter: Option<Arc<dyn Prompter>>,
    ) -> io::Result<()> {
        let mut interrupts = obey_signals(
            run.canceller(),
            run.is_submitted.then(|| run.jid().to_owned()),
        )?;
        let mut redraw = interval_at(Instant::now() + REDRAW, REDRAW);
        redraw.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (mut notice, mut question) = (None, None::<Question>);
        loop {
            let is_due = |it: &mut Question| self.progress.done() >= it.stage.ok + it.stage.not_ok;
            if let Some((question, prompter)) = question.take_if(is_due).zip(prompter.clone()) {
                question.ask(prompter, self.printer.written());
            }
            tokio::select! {
                biased;
                Some(still_waits) = interrupts.recv() => {
                    self.was_interrupted = true;
                    notice = still_waits.then(|| Instant::now() + SETTLE);
                }
                () = sleep_until(notice.unwrap_or_else(Instant::now)), if notice.is_some() => {
                    notice = None;
                    self.tell_of_the_running();
                }
                Some(asked) = questions.recv() => question = Some(asked),
                _ = redraw.tick(), if shows_progress => StatusLine::show(&self.progress.line()),
                event = run.next_exact() => match event {
                    Some(event) => self.take(&event),
                    None => break,
                },
            }
        }
        StatusLine::aside(|| Ok(()))
    }

    fn take(&mut self, event: &Event) {
        self.progress.note(event);
        if let Some(line) = self
            .lists_steps
            .then(|| crate::output::ended_step(event))
            .flatten()
        {
            StatusLine::say(&line);
        }
        let is_untouched =
            matches!(event, Event::HostDone(it) if it.ending.cause() == Some(Cause::Untouched));
        if !(is_untouched && self.lists_untouched_last) {
            self.printer.show(event);
        }
        match event {
            Event::HostDone(result) => self.host_done(result),
            Event::HostRetrying { host, cause } => log::info!("{host}: trying again: {cause}"),
            Event::Progress {
                host,
                progress: rsalt_wire::Progress::Waiting(reason),
            } => log::info!("{host}: {reason}"),
            _ => {}
        }
    }

    fn host_done(&mut self, result: &HostResult) {
        self.tally.count(result);
        self.alarm.count(result);
        // A run tells it among its states.
        if let Some(account) = result.ending.account()
            && result.ending.state_counts().failed == 0
        {
            log::error!("{}: {account}", result.host);
        }
        self.code = self.code.max(exit::of_host(&result.ending));
        for detail in result.ending.details() {
            // One line alone says no more than the answer.
            if detail.contains('\n') && self.remarks.insert(detail.clone()) {
                log::error!("{}: {detail}", result.host);
            }
        }
        let remarks = match &result.ending {
            Ending::Replied(reply) => reply.warnings.clone(),
            Ending::NoReturn(fault) | Ending::NotConnected(fault) => {
                split_hint(fault).1.map(str::to_owned).into_iter().collect()
            }
        };
        for remark in remarks
            .iter()
            .filter(|remark| self.remarks.insert(remark.to_string()))
        {
            log::warn!("{}: {remark}", result.host);
        }
    }

    fn tell_of_the_running(&self) {
        let running = self.progress.running();
        if self.job.spec.is_orchestration() {
            StatusLine::say(
                "\nInterrupted: no more steps or hosts will start. Waiting for those at work.\n\
                 Press Ctrl-C again to stop waiting.",
            );
        } else if !running.is_empty() {
            StatusLine::say(&format!(
                "\nInterrupted: no more hosts will start. Waiting for {}\n\
                 Press Ctrl-C again to stop waiting.{}{}",
                listed(&running),
                reverting(&self.job, "If you stop waiting", &running),
                advice(&self.job, &running),
            ));
            if self.job.policy.safeguards.rollback == Rollback::All {
                StatusLine::say(
                    "If you wait, every host that succeeded is rolled back. If not, those that have ended keep the change.",
                );
            }
        }
    }
}

fn tell_of_the_unfinished(job: &Job, tally: &Tally) {
    let untouched = tally.with_cause(Cause::Untouched);
    if !untouched.is_empty() {
        StatusLine::say(&format!(
            "Stopped before the turn of {}",
            listed(&untouched)
        ));
    }
    let abandoned = tally.with_cause(Cause::Abandoned);
    if !abandoned.is_empty() && only_reads(&job.work) {
        StatusLine::say(&format!("Stopped waiting for {}", listed(&abandoned)));
    } else if !abandoned.is_empty() {
        StatusLine::say(&format!(
            "Job {} may still be running on {}{}{}",
            job.spec.jid,
            listed(&abandoned),
            reverting(job, "Unless it is confirmed", &abandoned),
            advice(job, &abandoned)
        ));
    }
}

/// A host keeps no record of such a job, so there is nothing to collect or stop.
fn only_reads(work: &Work) -> bool {
    (signatures::functions().get(work.function())).is_some_and(|it| it.is_read_only)
}

fn reverting(job: &Job, condition: &str, running: &[String]) -> String {
    let safeguards = &job.policy.safeguards;
    if !safeguards.rollback.is_on() {
        return String::new();
    }
    format!(
        "\n{condition}, the job will be rolled back on {}\n\
         Each waits {} s from the end of its run. To collect the results in that time confirms it.",
        listed(running),
        safeguards.confirm_timeout.as_secs_f64(),
    )
}

fn advice(Job { spec, work, .. }: &Job, running: &[String]) -> String {
    let jid = &spec.jid;
    if matches!(work, Work::Raw { .. }) {
        return "\nA raw command's result cannot be collected later.".to_owned();
    } else if only_reads(work) {
        return "\nThe job changes nothing, so it is safe to run again.".to_owned();
    }
    let ids = running.join(",");
    let quoted = shlex::try_quote(&ids)
        .ok()
        .filter(|_| running.len() <= NAMES_SHOWN);
    let target = quoted.map_or("'*'".to_owned(), |ids| format!("-L {ids}"));
    format!(
        "\n  To collect the results later: rsalt-run jobs.collect {jid}\
         \n  To stop the job:              rsalt-ssh {target} saltutil.term_job {jid}"
    )
}

pub fn listed(names: &[String]) -> String {
    format!("{}: {}", hosts(names.len()), some_of(names, NAMES_SHOWN))
}
