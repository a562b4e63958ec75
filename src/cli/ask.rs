//! Questions on the terminal.

use std::sync::Arc;

use rsalt_output::harmless;

use super::exit::Failure;
use super::flags;
use crate::model::Config;
use crate::output::StatusLine;
use crate::ssh::{Prompter, Terminal};

/// The flag that asks, the setting that takes the answer, and the prompt.
const PASSWORDS: [(&str, &str, &str); 2] = [
    ("ssh_askpass", "ssh_passwd", "Password: "),
    ("ssh_ask_sudo_pass", "ssh_sudo_password", "Sudo password: "),
];

/// Asks for the passwords that flags call for. With no terminal each is a line of stdin, as in Salt.
pub fn passwords(config: &Config) -> Result<(), Failure> {
    for (flag, setting, prompt) in PASSWORDS.into_iter().filter(|row| config.is_on(row.0)) {
        let answer = match Terminal::open() {
            Some(terminal) => terminal.secret(prompt),
            None => std::io::stdin().lines().next().and_then(Result::ok),
        };
        let unanswered = || Failure::Usage(format!("{} got no password", flags::spelling(flag)));
        config
            .master
            .insert(setting, answer.ok_or_else(unanswered)?);
    }
    Ok(())
}

/// Whom to ask while a job runs, if anyone is there.
pub fn prompter() -> Option<Arc<dyn Prompter>> {
    Some(Arc::new(Undisturbed(Terminal::open()?)))
}

/// Holds back the progress line and answers while a question is open.
struct Undisturbed(Terminal);

impl Prompter for Undisturbed {
    fn secret(&self, prompt: &str) -> Option<String> {
        StatusLine::aside(|| self.0.secret(&harmless(prompt)))
    }

    fn confirm(&self, question: &str) -> bool {
        StatusLine::aside(|| self.0.confirm(&harmless(question)))
    }
}
