//! All that a login rests on, so that a held connection serves only who would have made the same.

use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rsalt_tree::Digest;

use super::Connector;
use crate::model::{Host, Identity, Secret, Transport};
use crate::ssh::error::Result;
use crate::ssh::options::{Route, Settings};

pub struct LoginInputs {
    /// The bastions and the target.
    way: Vec<Arc<Settings>>,
    credentials: Digest,
}

impl Connector {
    /// `None` where a connection should not outlast its job: it would leave the host a way into
    /// our agent or our network, or the system's `ssh` makes it.
    pub async fn terms(&self, host: &Host) -> Result<Option<LoginInputs>> {
        if host.transport != Transport::Embedded {
            return Ok(None);
        }
        let target = self.target(host).await?;
        if target.settings.forwarded_agent.is_some() || !target.settings.remote_forwards.is_empty()
        {
            return Ok(None);
        }
        let hops = self.hops(&target).await?.into_iter().map(|(_, hop)| hop);
        let way = Vec::from_iter(hops.chain([target.settings]));

        let own_key = match &host.identity {
            Identity::File(path) => self.local.expand_home(&path.to_string_lossy()),
            _ => self.config.default_key.clone(),
        };
        let secrets = [&host.passwd, &host.priv_passwd].map(|it| it.as_ref().map(Secret::expose));
        let mut text = format!("{:?}", (secrets, self.deploys_key()));
        for settings in &way {
            let mut keys = self.keys(None, settings);
            keys.push(own_key.clone());
            let certificates = Vec::from_iter(keys.iter().map(|key| certificate_of(key)));
            for file in [&keys, &certificates, &settings.certificate_files]
                .into_iter()
                .flatten()
            {
                let _ = write!(text, "{:?}", (file, stamp(file)));
            }
        }
        let credentials = Digest::of(text.as_bytes());
        Ok(Some(LoginInputs { way, credentials }))
    }

    /// A digest of where the host is, of the way there, and of the keys that it is known by.
    pub async fn whereabouts(&self, host: &Host) -> String {
        let mut text = host.address();
        // The system's `ssh` may know options that we cannot read. Then the roster's word is all.
        if let Ok(target) = self.target(host).await {
            let hops = self.hops(&target).await.into_iter().flatten();
            for settings in hops
                .map(|(_, hop)| hop)
                .chain([Arc::clone(&target.settings)])
            {
                text += &settings.address();
                if let Route::Command { command, .. } = &settings.route {
                    text += command;
                }
            }
            let keys = self.trust.record(&target.settings).into_iter();
            text.extend(keys.flat_map(|record| record.summary()));
        }
        Digest::of(text.as_bytes()).to_string()
    }

    /// With the host keys that are trusted now, to which a login may have added.
    pub fn digest(&self, terms: &LoginInputs) -> Option<Digest> {
        let mut text = terms.credentials.to_string();
        for settings in &terms.way {
            let trusted = self.trust.record(settings).ok()?.summary();
            let _ = write!(text, "{:?}", (settings.summary(), trusted));
        }
        Some(Digest::of(text.as_bytes()))
    }
}

fn certificate_of(key: &Path) -> PathBuf {
    let mut path = key.as_os_str().to_owned();
    path.push("-cert.pub");
    path.into()
}

fn stamp(file: &Path) -> Option<(u64, u64, i64, i64)> {
    let file = file.metadata().ok()?;
    Some((file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}
