//! A site's PGP key.

use std::process::Command;

use crate::{Ran, Site};

/// Its agent ends with it.
pub struct Gpg(std::path::PathBuf);

impl Gpg {
    pub fn of(site: &Site) -> Self {
        site.write("gpgkeys/gpg.conf", "");
        let gpg = Self(site.path("gpgkeys"));
        gpg.run("--passphrase= --quick-generate-key site future-default", "");
        gpg
    }

    pub fn encrypt(&self, plain: &str) -> String {
        self.run("--armor --encrypt --recipient site", plain)
    }

    /// The same, as a YAML scalar.
    pub fn scalar(&self, plain: &str) -> String {
        serde_json::json!(self.encrypt(plain)).to_string()
    }

    fn run(&self, args: &str, input: &str) -> String {
        let mut command = Command::new("gpg");
        command.arg("--homedir").arg(&self.0).arg("--batch");
        Ran::with_input(command.args(args.split(' ')), input.as_bytes())
            .ok()
            .stdout
    }
}

impl Drop for Gpg {
    fn drop(&mut self) {
        let mut command = Command::new("gpgconf");
        command.arg("--homedir").arg(&self.0);
        Ran::of(command.args(["--kill", "all"]));
    }
}
