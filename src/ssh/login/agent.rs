//! SSH agents, shared by all the logins of a job.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use russh::keys::agent::client::AgentClient;
use russh::keys::agent::{AgentIdentity, AgentSessionBinding};
use russh::keys::{Error, HashAlg};
use tokio::net::UnixStream;
use tokio::sync::{Mutex, Semaphore};

/// An agent signs one request at a time, and its backlog and descriptors are few.
const MOST_CONNECTIONS: usize = 4;

pub struct Agent {
    socket: PathBuf,
    pub identities: Vec<AgentIdentity>,
    connections: Semaphore,
}

#[derive(Default)]
pub struct Agents(Mutex<HashMap<PathBuf, Result<Arc<Agent>, String>>>);

impl Agents {
    /// Lists an agent's keys once per job.
    pub async fn get(&self, socket: &Path, timeout: Duration) -> Result<Arc<Agent>, String> {
        let mut agents = self.0.lock().await;
        if let Some(agent) = agents.get(socket) {
            return agent.clone();
        }
        let listing = async {
            AgentClient::connect_uds(socket)
                .await?
                .request_identities()
                .await
        };
        let agent = match tokio::time::timeout(timeout, listing).await {
            Ok(Ok(identities)) => Ok(Arc::new(Agent {
                socket: socket.into(),
                identities,
                connections: Semaphore::new(MOST_CONNECTIONS),
            })),
            Ok(Err(error)) => Err(error.to_string()),
            Err(_) => Err("it does not answer".into()),
        };
        agents.entry(socket.into()).or_insert(agent).clone()
    }
}

impl Agent {
    /// Returns `data` with its signature appended.
    pub async fn sign(
        &self,
        binding: Option<&AgentSessionBinding>,
        identity: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
        timeout: Duration,
    ) -> Result<Vec<u8>, String> {
        let _turn = self.connections.acquire().await;
        let signing = async {
            connect(&self.socket, binding, false)
                .await?
                .sign_request(identity, hash, data)
                .await
        };
        match tokio::time::timeout(timeout, signing).await {
            Ok(signed) => signed.map_err(|error| format!("the agent did not sign: {error}")),
            Err(_) => Err("the agent did not sign in time".into()),
        }
    }
}

/// The binding tells the agent which host is asking, so that it can enforce `ssh-add -h`.
pub async fn connect(
    socket: &Path,
    binding: Option<&AgentSessionBinding>,
    forwarded: bool,
) -> Result<AgentClient<UnixStream>, Error> {
    let mut agent = AgentClient::connect_uds(socket).await?;
    if let Some(binding) = binding
        && let Err(error) = agent.bind_session(binding, forwarded).await
    {
        log::debug!("the agent does not bind to sessions: {error}");
    }
    Ok(agent)
}
