//! Becoming another user with sudo, su or doas. The password goes out only in answer to that
//! program's own prompt, between the login scripts' end and the shim's start, and only once.

use bytes::Bytes;

use super::AttemptError;
use super::inbox::Inbox;
use crate::model::{Cause, Escalation, Host, Secret};
use crate::ssh::{PasswordGuard, Trial, Writer};

/// One try at becoming the other user.
pub struct Escalator<'a> {
    host: &'a Host,
    method: Escalation,
    withholds_password: bool,
    guard: &'a PasswordGuard,
    /// Present while the password that we sent awaits its verdict.
    trial: Option<Trial>,
}

impl<'a> Escalator<'a> {
    pub fn new(host: &'a Host, guard: &'a PasswordGuard) -> Option<Self> {
        let method = host.escalation?;
        Some(Self {
            host,
            method,
            guard,
            trial: None,
            withholds_password: false,
        })
    }

    pub fn withholding_password(self, withholds_password: bool) -> Self {
        Self {
            withholds_password,
            ..self
        }
    }

    /// What `become.sh` takes after the mark.
    pub fn arguments(&self) -> [&'a str; 3] {
        let has_password = if self.password().is_some() {
            "yes"
        } else {
            "no"
        };
        [
            self.program(),
            self.host.sudo_user.as_deref().unwrap_or("root"),
            has_password,
        ]
    }

    /// The roster's `become_flags`. Ansible's usual `-n` would keep a password from being asked.
    pub fn flags(&self) -> String {
        let flags = self.host.become_flags.iter().map(String::as_str);
        Vec::from_iter(flags.filter(|flag| *flag != "-n")).join(" ")
    }

    /// doas reads a password only from a terminal.
    pub fn needs_terminal(&self) -> bool {
        self.method == Escalation::Doas && self.password().is_some()
    }

    /// Gives the password if the output ends in the prompt, and says whether it did.
    pub async fn answer_prompt(
        &mut self,
        mark: &str,
        inbox: &mut Inbox,
        writer: &mut Writer,
    ) -> Result<bool, AttemptError> {
        if !self.is_prompt(mark, &inbox.buffer) && !self.is_prompt(mark, &inbox.stray) {
            return Ok(false);
        }
        inbox.buffer.clear();
        inbox.stray.clear();
        if self.trial.is_some() {
            return Err(self.failure(inbox));
        }
        let password = self.password().ok_or_else(|| self.wants_password())?;
        let login = self.host.user.as_deref().unwrap_or_default();
        self.trial = Some(self.guard.admit(login, password).await.ok_or_else(|| {
            self.fault("was not given the password, so as not to lock the account: other hosts refused it and none took it")
        })?);
        let line = Bytes::from(format!("{}\n", password.expose()));
        writer
            .write_all(line)
            .await
            .map_err(|_| AttemptError::link_lost())?;
        Ok(true)
    }

    pub fn succeeded(self) {
        self.trial
            .into_iter()
            .for_each(|trial| trial.conclude(true));
    }

    /// Why the program asked again, or ended without starting the shim.
    pub fn failure(&mut self, inbox: &Inbox) -> AttemptError {
        if let Some(expired) = inbox.expiry() {
            return expired.into();
        }
        let words = inbox.last_words();
        let [_, user, _] = self.arguments();
        let says = |text| words.contains(text);
        match self.trial.take() {
            Some(trial)
                if words.is_empty()
                    || says("Authentication fail")
                    || says("incorrect password") =>
            {
                trial.conclude(false);
                self.fault("refused the password; check sudo_password in the roster")
            }
            _ if says("must have a tty") => self.fault(&format!(
                "wants a terminal; set tty: True in the roster{words}"
            )),
            _ if says("password is required")
                || says("Authentication required")
                || says("authentication is required") =>
            {
                self.wants_password()
            }
            // sudo quotes the whole shim, which leaves only the end of its refusal.
            _ if String::from_utf8_lossy(&inbox.stray).contains(&format!("' as {user} on ")) => {
                self.fault(&format!(
                    "is not allowed to run /bin/sh as {user}; allow that in sudoers, or if it allows `sudo -i`, set become_flags: -i in the roster"
                ))
            }
            _ => self.fault(&format!("failed{words}")),
        }
    }

    fn is_prompt(&self, mark: &str, output: &[u8]) -> bool {
        let last_line = output
            .rsplit(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default();
        let line = String::from_utf8_lossy(last_line);
        let line = line.trim();
        match self.method {
            Escalation::Sudo => {
                let prompt = format!("{mark}%password:");
                // sudo-rs puts it in brackets, before PAM's own.
                line.ends_with(&prompt) || line.contains(&format!("[sudo: {prompt}]"))
            }
            Escalation::Doas => line.starts_with("doas (") && line.ends_with("password:"),
            Escalation::Su => line.eq_ignore_ascii_case("password:"),
        }
    }

    fn password(&self) -> Option<&'a Secret> {
        // su wants the other user's password, so the login's is no guess for it.
        let login = self
            .host
            .passwd
            .as_ref()
            .filter(|_| self.method != Escalation::Su);
        let password = self.host.sudo_password.as_ref().or(login);
        password.filter(|_| !self.withholds_password)
    }

    fn program(&self) -> &'static str {
        match self.method {
            Escalation::Sudo => "sudo",
            Escalation::Su => "su",
            Escalation::Doas => "doas",
        }
    }

    fn wants_password(&self) -> AttemptError {
        self.fault("wants a password and none is set; put sudo_password in the roster, or pass --ask-sudo-pass")
    }

    fn fault(&self, what: &str) -> AttemptError {
        AttemptError::permanent(Cause::Sudo, format!("{} {what}", self.program()))
    }
}
