//! Logging in with keys: the named files first, then the agent's.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use russh::client::AuthResult;
use russh::keys::agent::{AgentIdentity, AgentSessionBinding};
use russh::keys::{Algorithm, Certificate, HashAlg, PrivateKeyWithHashAlg};

use super::agent::Agent;
use super::key_file::{KeyFile, Private};
use super::{Credentials, Login};
use crate::ssh::client::{Session, timed_out};
use crate::ssh::error::{ConnectError, Result};
use crate::ssh::options::{Settings, read_text};
use crate::ssh::trust::describe;

/// A server lists its signature types right after the key exchange, or never.
const SIGNATURE_LIST_WAIT: Duration = Duration::from_millis(20);

/// Somewhere to find keys. Each is opened only when those before it have failed.
pub enum Source {
    File(PathBuf),
    Agent,
}

pub struct Offer {
    identity: AgentIdentity,
    holder: Holder,
    file: Option<PathBuf>,
}

#[derive(Clone)]
enum Holder {
    File(Arc<KeyFile>),
    Agent(Arc<Agent>),
}

pub fn sources(settings: &Settings, credentials: &Credentials) -> VecDeque<Source> {
    let files = credentials.keys.iter().cloned().map(Source::File);
    files
        .chain((!settings.identities_only).then_some(Source::Agent))
        .collect()
}

impl Login<'_> {
    pub(super) async fn has_key_to_offer(&mut self) -> bool {
        while self.offers.is_empty() {
            match self.sources.pop_front() {
                Some(Source::File(path)) => {
                    if let Err(reason) = self.queue_file(&path).await {
                        self.note(format!("key {}: not used: {reason}", path.display()));
                    }
                }
                Some(Source::Agent) => self.queue_agent().await,
                None => return false,
            }
        }
        true
    }

    async fn agent(&mut self) -> Option<Arc<Agent>> {
        let socket = self.settings.agent.as_ref()?;
        let agent = self.keyring.agents.get(socket, self.settings.timeout).await;
        agent
            .map_err(|reason| self.note(format!("agent {}: not used: {reason}", socket.display())))
            .ok()
    }

    async fn queue_agent(&mut self) {
        let Some(agent) = self.agent().await else {
            return;
        };
        for identity in &agent.identities {
            self.queue(identity.clone(), Holder::Agent(agent.clone()), None);
        }
    }

    async fn queue_file(&mut self, path: &std::path::Path) -> Result<(), String> {
        let file = self.keyring.files.get(path, false).await?;
        let public = match &file.public {
            Some(public) => public.clone(),
            None => file
                .unlock(self.credentials.passphrase.as_ref(), self.operator)
                .await?
                .public_key()
                .clone(),
        };
        let is_hardware = matches!(
            public.algorithm(),
            Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256
        );
        let mut holder = Holder::File(file.clone());
        if is_hardware || !matches!(file.private, Private::Plain(_)) {
            let holds_it = |agent: &Arc<Agent>| {
                agent
                    .identities
                    .iter()
                    .any(|held| held.public_key().key_data() == public.key_data())
            };
            match self.agent().await.filter(holds_it) {
                Some(agent) => holder = Holder::Agent(agent),
                None if is_hardware => {
                    return Err("a hardware key needs an agent, or `transport: openssh`".into());
                }
                None => {}
            }
        }
        let named = self
            .settings
            .certificate_files
            .iter()
            .filter_map(|path| Certificate::from_openssh(read_text(path).ok()?.trim()).ok());
        let certificates: Vec<_> = named.chain(file.certificate.clone()).collect();
        for certificate in certificates
            .into_iter()
            .filter(|certificate| certificate.public_key() == public.key_data())
        {
            self.queue(certificate.into(), holder.clone(), Some(path.into()));
        }
        self.queue(public.into(), holder, Some(path.into()));
        Ok(())
    }

    /// A key that is both in a file and in the agent costs only one of the server's tries.
    fn queue(&mut self, identity: AgentIdentity, holder: Holder, file: Option<PathBuf>) {
        let blob = match &identity {
            AgentIdentity::PublicKey { key, .. } => key.to_bytes(),
            AgentIdentity::Certificate { certificate, .. } => certificate.to_bytes(),
        };
        if blob.is_ok_and(|blob| self.queued_keys.insert(blob)) {
            self.offers.push_back(Offer {
                identity,
                holder,
                file,
            });
        }
    }

    pub(super) async fn offer_key(&mut self, session: &mut Session) -> Result<Option<AuthResult>> {
        let Some(offer) = self.offers.pop_front() else {
            return Ok(None);
        };
        let label = offer.label();
        log::debug!("{}: offering {label}", self.settings.address());
        let reply = match self.signature_hash(&offer.identity, session).await {
            Ok(hash) => self.send_offer(&offer, hash, session).await,
            Err(reason) => Err(Failure::Unusable(reason)),
        };
        match reply {
            Ok(reply) => {
                if self.note_reply(&label, &reply) {
                    self.accepted_key = offer.file;
                }
                Ok(Some(reply))
            }
            Err(Failure::Unusable(reason)) => {
                self.note(format!("{label}: not used: {reason}"));
                Ok(None)
            }
            Err(Failure::Link(error)) => Err(error),
        }
    }

    async fn signature_hash(
        &self,
        identity: &AgentIdentity,
        session: &Session,
    ) -> Result<Option<HashAlg>, String> {
        let allows = |algorithm: Algorithm| {
            let name = match identity {
                AgentIdentity::PublicKey { .. } => algorithm.as_str().into(),
                AgentIdentity::Certificate { .. } => algorithm.to_certificate_type(),
            };
            self.settings.algorithms.user_keys.allows(&name)
        };
        let excluded = || "PubkeyAcceptedAlgorithms excludes its type".to_owned();
        let key = identity.public_key();
        let Some(rsa) = key.key_data().rsa() else {
            return allows(key.algorithm()).then_some(None).ok_or_else(excluded);
        };
        if rsa.key_size() < self.settings.smallest_rsa_key {
            return Err("it is shorter than RequiredRSASize".into());
        }
        let hashes = self.settings.algorithms.user_keys.rsa_hashes();
        let mut hashes: Vec<_> = hashes
            .filter(|&hash| allows(Algorithm::Rsa { hash }))
            .collect();
        let wait = if hashes.contains(&None) {
            self.settings.timeout
        } else {
            SIGNATURE_LIST_WAIT
        };
        let listed = tokio::time::timeout(wait, session.handle.best_supported_rsa_hash()).await;
        match listed.ok().and_then(Result::ok) {
            Some(Some(Some(HashAlg::Sha512))) => {}
            // A server that lists no SHA-2 has only SHA-1.
            Some(None | Some(None)) => hashes.sort_by_key(Option::is_some),
            // RFC 8332 makes SHA-256 the one that a server with any SHA-2 has.
            _ => hashes.sort_by_key(|&hash| hash != Some(HashAlg::Sha256)),
        }
        hashes.first().copied().ok_or_else(excluded)
    }

    async fn send_offer(
        &self,
        offer: &Offer,
        hash: Option<HashAlg>,
        session: &mut Session,
    ) -> Result<AuthResult, Failure> {
        let user = &self.settings.user;
        let binding = session.handle.agent_session_binding().cloned();
        let handle = &mut session.handle;
        // With the key at hand, signing at once saves the round trip that asks if it would do.
        if let (AgentIdentity::PublicKey { .. }, Holder::File(file)) =
            (&offer.identity, &offer.holder)
            && let Some(key) = file.if_unlocked(self.credentials.passphrase.as_ref())
            && let Some(key) = key.for_outright_use()
        {
            let request =
                handle.authenticate_publickey_direct(user, PrivateKeyWithHashAlg::new(key, hash));
            return self.in_time(request).await.map_err(Failure::Link);
        }
        let (signing, is_signing) = tokio::sync::watch::channel(false);
        let mut signer = Signer {
            login: self,
            holder: &offer.holder,
            binding,
            signing,
        };
        let request = async {
            match offer.identity.clone() {
                AgentIdentity::PublicKey { key, .. } => {
                    handle
                        .authenticate_publickey_with(user, key, hash, &mut signer)
                        .await
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    handle
                        .authenticate_certificate_with(user, certificate, hash, &mut signer)
                        .await
                }
            }
        };
        tokio::select! {
            reply = request => reply,
            () = silence(is_signing, self.settings.timeout) => Err(Failure::Link(timed_out(self.settings, "while logging in"))),
        }
    }
}

/// Ends when the server has been silent for too long. Time spent on a passphrase is not its fault.
async fn silence(mut is_signing: tokio::sync::watch::Receiver<bool>, limit: Duration) {
    while let Ok(Ok(())) = tokio::time::timeout(limit, is_signing.changed()).await {
        let _ = is_signing.wait_for(|signing| !signing).await;
    }
}

impl Offer {
    fn label(&self) -> String {
        let kind = if matches!(self.identity, AgentIdentity::Certificate { .. }) {
            "certificate"
        } else {
            "key"
        };
        let place = self
            .file
            .as_ref()
            .map_or("in the agent".into(), |path| path.display().to_string());
        format!(
            "{kind} {place} ({})",
            describe(self.identity.public_key().key_data())
        )
    }
}

enum Failure {
    /// This key cannot sign, but another may.
    Unusable(String),
    Link(ConnectError),
}

impl From<russh::SendError> for Failure {
    fn from(_: russh::SendError) -> Self {
        Self::Link(russh::Error::SendError.into())
    }
}

/// Signs once the server has said that the key would do.
struct Signer<'a> {
    login: &'a Login<'a>,
    holder: &'a Holder,
    binding: Option<AgentSessionBinding>,
    signing: tokio::sync::watch::Sender<bool>,
}

impl russh::Signer for Signer<'_> {
    type Error = Failure;

    async fn auth_sign(
        &mut self,
        identity: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
    ) -> Result<Vec<u8>, Failure> {
        let Login {
            settings,
            credentials,
            operator,
            ..
        } = self.login;
        self.signing.send_replace(true);
        let signed = match self.holder {
            Holder::Agent(agent) => {
                // A certificate from a file may belong to a key that the agent holds bare.
                let bare = identity.public_key().into_owned();
                let is_bare = |held: &&AgentIdentity| matches!(held, AgentIdentity::PublicKey { key, .. } if key.key_data() == bare.key_data());
                let held = agent.identities.iter().find(is_bare).unwrap_or(identity);
                agent
                    .sign(self.binding.as_ref(), held, hash, data, settings.timeout)
                    .await
            }
            Holder::File(file) => {
                let key = file
                    .unlock(credentials.passphrase.as_ref(), *operator)
                    .await;
                key.and_then(|key| {
                    key.append_signature(hash, data)
                        .map_err(|error| format!("it cannot sign: {error}"))
                })
            }
        };
        self.signing.send_replace(false);
        signed.map_err(Failure::Unusable)
    }
}
