//! Logins for the `git` that another program runs, as pip does for `git+https://…`.

use indexmap::IndexMap;

use super::remote::{server_of, setting, split_login};
use crate::host::process::Command;
use crate::prelude::*;

/// A user and a password, by server.
#[derive(Default)]
pub struct Logins(IndexMap<String, (String, String)>);

impl Logins {
    /// Takes the login out of an address. It stays there if its server already has another.
    pub fn take_from(&mut self, address: &str) -> String {
        let (bare, Some(login)) = split_login(address) else {
            return address.to_owned();
        };
        match *self.0.entry(server_of(&bare)).or_insert(login.clone()) == login {
            true => bare,
            false => address.to_owned(),
        }
    }

    pub fn give_to(&self, mut command: Command, host: &Host) -> Command {
        if self.0.is_empty() {
            return command;
        }
        let mut settings = Vec::from_iter(host.env_var("GIT_CONFIG_PARAMETERS"));
        for (index, (server, (user, password))) in self.0.iter().enumerate() {
            let (key, variable) = (
                format!("credential.{server}"),
                format!("RSALT_GIT_PASSWORD_{index}"),
            );
            settings.push(setting(&format!("{key}.username={user}")));
            // For a bare name, a helper of the user's own may know the password.
            settings.extend((!password.is_empty()).then(|| setting(&format!("{key}.helper="))));
            let helper = format!(r#"!f() {{ printf 'password=%s\n' "${variable}"; }}; f"#);
            settings.push(setting(&format!("{key}.helper={helper}")));
            command = command.env(variable, password);
        }
        command.env("GIT_CONFIG_PARAMETERS", settings.join(" "))
    }
}
