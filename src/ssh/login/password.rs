//! Logging in with a password, sent outright or in answer to the server's questions.
//! A host sees it once per login, whichever way it goes.

use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Turn, Prompt};

use super::Login;
use super::password_guard::{MOST_REFUSALS, Trial};
use crate::model::Secret;
use crate::ssh::client::Session;
use crate::ssh::error::{Cause, ConnectError, Result, printable};

const MOST_QUESTIONS: usize = 10;

pub fn password_withheld() -> String {
    format!(
        "password: not tried, so as not to lock the account: {MOST_REFUSALS} hosts refused it and none took it"
    )
}

impl Login<'_> {
    /// The password with leave to send it, if there is one and the fleet has not ruled it out.
    async fn take_password(&mut self) -> Option<(Secret, Trial)> {
        if std::mem::replace(&mut self.password_spent, true) {
            return None;
        }
        let user = &self.settings.user;
        let password = match &self.credentials.password {
            Some(password) => password.clone(),
            None => {
                self.operator?
                    .remembered_secret(format!("{user}@{}'s password: ", self.settings.hostname))
                    .await?
            }
        };
        let trial = self.keyring.passwords.admit(user, &password).await;
        if trial.is_none() {
            self.note(password_withheld());
        }
        Some((password, trial?))
    }

    pub(super) async fn send_password(
        &mut self,
        session: &mut Session,
    ) -> Result<Option<AuthResult>> {
        let Some((password, trial)) = self.take_password().await else {
            return Ok(None);
        };
        log::debug!("{}: sending the password", self.settings.address());
        let reply = self
            .in_time(
                session
                    .handle
                    .authenticate_password(&self.settings.user, password.expose()),
            )
            .await?;
        let accepted = self.note_reply("password", &reply);
        trial.conclude(accepted);
        Ok(Some(reply))
    }

    pub(super) async fn converse(&mut self, session: &mut Session) -> Result<Option<AuthResult>> {
        self.dialogue_spent = true;
        log::debug!("{}: trying keyboard-interactive", self.settings.address());
        let mut turn = self
            .in_time(
                session
                    .handle
                    .authenticate_keyboard_interactive_start(&self.settings.user, None),
            )
            .await?;
        let mut trial = None;
        let mut heard = String::new();
        for _ in 0..MOST_QUESTIONS {
            let reply = match turn {
                Turn::Success => AuthResult::Success,
                Turn::Failure {
                    remaining_methods,
                    partial_success,
                } => AuthResult::Failure {
                    remaining_methods,
                    partial_success,
                },
                Turn::InfoRequest {
                    instructions,
                    prompts,
                    ..
                } => {
                    heard += &format!("{instructions}\n");
                    let mut answers = Vec::new();
                    for prompt in prompts.iter().take(MOST_QUESTIONS) {
                        heard += &format!("{}\n", prompt.prompt);
                        ConnectError::from_login_output(heard.as_bytes()).map_or(Ok(()), Err)?;
                        // To send a blank would count as a failed try against the account.
                        let Some(answer) = self.answer(prompt, &mut trial).await else {
                            trial.into_iter().for_each(|trial| trial.conclude(false));
                            return Err(self.denied(session));
                        };
                        answers.push(answer.expose().to_owned());
                    }
                    turn = self
                        .in_time(
                            session
                                .handle
                                .authenticate_keyboard_interactive_respond(answers),
                        )
                        .await?;
                    continue;
                }
            };
            let accepted = self.note_reply("keyboard-interactive", &reply);
            if !accepted {
                ConnectError::from_login_output(heard.as_bytes()).map_or(Ok(()), Err)?;
            }
            trial.into_iter().for_each(|trial| trial.conclude(accepted));
            return Ok(Some(reply));
        }
        Err(ConnectError::new(
            Cause::Auth,
            "Permission denied: the host does not stop asking questions",
        ))
    }

    async fn answer(&mut self, prompt: &Prompt, trial: &mut Option<Trial>) -> Option<Secret> {
        let question = printable(&prompt.prompt);
        log::debug!("{}: the host asks {question:?}", self.settings.address());
        let has_password = self.credentials.password.is_some() || self.credentials.ask_password;
        if has_password && !self.password_spent && wants_password(prompt) {
            let (password, leave) = self.take_password().await?;
            *trial = Some(leave);
            return Some(password);
        }
        let Some(operator) = self.operator else {
            self.note(format!(
                "keyboard-interactive: no terminal on which to answer {question:?}"
            ));
            return None;
        };
        operator
            .secret(format!(
                "({}@{}) {question} ",
                self.settings.user, self.settings.hostname
            ))
            .await
    }
}

/// PAM asks in the host's language, so any hidden question will do but one for a second factor.
fn wants_password(prompt: &Prompt) -> bool {
    const SECOND_FACTORS: [&str; 7] =
        ["code", "passcode", "token", "otp", "oath", "pin", "yubikey"];
    let question = prompt.prompt.to_lowercase();
    let mut words = question.split(|c: char| !c.is_alphanumeric());
    !prompt.echo
        && !question.contains("one-time")
        && !words.any(|word| SECOND_FACTORS.contains(&word))
}
