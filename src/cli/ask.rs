//! Questions on the terminal.

use std::sync::Arc;

use rsalt_output::harmless;

use super::exit::Failure;
use super::flags;
use crate::model::Config;
use crate::output::StatusLine;
use crate::ssh::{Prompter, Terminal};

/// The settings, with the passwords that flags call for. With no terminal each is a line of stdin,
/// as in Salt.
pub fn passwords(mut config: Config) -> Result<Config, Failure> {
    if config.settings.ssh_askpass {
        config = config.with("ssh_passwd", password("ssh_askpass", "Password: ")?);
    }
    if config.settings.ssh_ask_sudo_pass {
        let answer = password("ssh_ask_sudo_pass", "Sudo password: ")?;
        config = config.with("ssh_sudo_password", answer);
    }
    Ok(config)
}

fn password(flag: &str, prompt: &str) -> Result<String, Failure> {
    let answer = match Terminal::open() {
        Some(terminal) => terminal.secret(prompt),
        None => std::io::stdin().lines().next().and_then(Result::ok),
    };
    answer.ok_or_else(|| Failure::Usage(format!("{} got no password", flags::spelling(flag))))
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
        self.confirm_while(question, &|| true)
    }

    fn confirm_while(&self, question: &str, is_open: &dyn Fn() -> bool) -> bool {
        StatusLine::aside(|| self.0.confirm_while(&harmless(question), is_open))
    }
}
