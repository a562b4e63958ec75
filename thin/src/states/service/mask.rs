//! `service.masked` and `service.unmasked`.

use crate::modules::init::systemd;
use crate::prelude::*;

#[derive(Arguments)]
pub struct Mask {
    pub name: String,
    /// The mask that lasts until the next boot, not the permanent one.
    pub runtime: bool,
}

impl Mask {
    fn word(&self, masked: bool) -> String {
        format!(
            "{}{}masked",
            if self.runtime { "runtime " } else { "" },
            if masked { "" } else { "un" }
        )
    }

    fn changes(&self, masked: bool) -> Dict {
        dict! {self.word(true) => dict! {"old" => !masked, "new" => masked}}
    }

    pub fn check(&self, masked: bool, host: &Host) -> Result<Check<()>> {
        if host.which("systemctl").is_none() {
            bail!("Service masking not available on this minion");
        }
        let (name, word) = (&self.name, self.word(masked));
        Ok(match systemd::is_masked(name, self.runtime) == masked {
            true if masked => Check::satisfied(format!("Service {name} is already {word}")),
            true => Check::satisfied(format!("Service {name} was already {word}")),
            false => Check::needs(
                (),
                format!("Service {name} would be {word}"),
                self.changes(masked),
            ),
        })
    }

    pub fn apply(&self, masked: bool, host: &Changer) -> Result<Report> {
        systemd::set_masked(host, &self.name, self.runtime, masked)?;
        Ok(Report::new(
            format!("Service {} was {}", self.name, self.word(masked)),
            self.changes(masked),
        ))
    }
}

/// Makes sure that systemd refuses to start a service.
#[derive(Arguments)]
#[args(strict)]
pub struct Masked {
    #[arg(flatten)]
    mask: Mask,
}

impl State for Masked {
    type Plan = ();

    fn check(&self, run: &Run) -> Result<Check<()>> {
        self.mask.check(true, run)
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        self.mask.apply(true, run)
    }
}

/// Makes sure that a service is not masked.
#[derive(Arguments)]
#[args(strict)]
pub struct Unmasked {
    #[arg(flatten)]
    mask: Mask,
}

impl State for Unmasked {
    type Plan = ();

    fn check(&self, run: &Run) -> Result<Check<()>> {
        self.mask.check(false, run)
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        self.mask.apply(false, run)
    }
}
