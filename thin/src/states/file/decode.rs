//! A file whose content is given in base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rsalt_sls::functions::traverse::traverse;

use crate::host::fs::Perms;
use crate::host::fs::hash::Algorithm;
use crate::modules::file::args::{AbsPath, OptionalText};
use crate::prelude::*;

/// Writes a file from base64.
#[derive(Arguments)]
#[args(strict, ignores(encoding_type))]
pub struct Decode {
    name: AbsPath,
    encoded_data: OptionalText,
    /// The pillar key with the data.
    contents_pillar: OptionalText,
    /// The kind of hash that the changes show.
    #[arg(default = "md5")]
    checksum: String,
}

impl State for Decode {
    /// The content, and the changes.
    type Plan = (Vec<u8>, Dict);

    fn check(&self, run: &Run) -> Result<Check<Self::Plan>> {
        let mut encoded = match (self.encoded_data.get(), self.contents_pillar.get()) {
            (Some(data), None) => data.to_owned(),
            (None, Some(key)) => match traverse(&run.pillar()?.into(), key, ":") {
                Some(data) => String::from_value(data)?,
                None => bail!("Pillar data not found."),
            },
            (None, None) => {
                bail!("Specify either the 'encoded_data' or 'contents_pillar' argument.")
            }
            _ => bail!("Specify only one 'encoded_data' or 'contents_pillar' argument."),
        };
        encoded.retain(|character| !character.is_whitespace());
        let Ok(content) = STANDARD.decode(encoded) else {
            bail!("The data is not valid base64")
        };
        let (path, algorithm) = (self.name.path(), self.checksum.parse::<Algorithm>()?);
        let old = path
            .is_file()
            .then(|| algorithm.of_file(path))
            .transpose()?;
        let new = algorithm.of(&mut &content[..])?;
        if old.as_ref() == Some(&new) {
            return Ok(Check::satisfied("File is in the correct state."));
        }
        let changes = dict! {"old" => old.clone(), "new" => new};
        let predicted = old.map(|_| changes.clone()).unwrap_or_default();
        let check = Check::needs((content, changes), "File is set to be updated.", predicted);
        Ok(check.promising(Promise::File(path.into())))
    }

    fn apply(&self, (content, changes): Self::Plan, host: &Changer) -> Result<Report> {
        host.write(&self.name, &content, Perms::KEEP)?;
        Ok(Report::new("File was updated.", changes))
    }
}
