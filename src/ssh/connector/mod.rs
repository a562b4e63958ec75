//! From a roster entry to a connection: options, route, host key, login.

mod bastion;
mod handshake;
mod terms;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;

use super::client::Session;
use super::connection::Via;
use super::descriptors::{DescriptorPermit, Load, Priority};
use super::error::{ConnectError, Result};
use super::link::Pacing;
use super::login::{Credentials, Keyring};
use super::options::{ConfigFiles, Directive, Local, RemoteForward, Route, Settings, from_roster};
use super::prompt::{Operator, Prompter};
use super::trust::{Questions, Trust};
use super::{Connection, embedded, key_deploy, openssh};
use crate::model::{Config, Host, Identity, Transport};
use bastion::Bastions;

const USUAL_KEYS: [&str; 3] = [".ssh/id_ed25519", ".ssh/id_ecdsa", ".ssh/id_rsa"];

/// Opens the connections of one job. Files are read when first needed, and only once.
pub struct Connector {
    config: Arc<Config>,
    local: Local,
    operator: Operator,
    targets: Vec<Arc<Host>>,
    config_files: OnceLock<Result<ConfigFiles>>,
    keyring: Keyring,
    trust: Trust,
    questions: Questions,
    survey: tokio::sync::OnceCell<()>,
    bastions: Bastions,
    pacing: Pacing,
}

/// A target, or a bastion on the way to one.
struct Destination<'a> {
    /// The target, also where this is one of its bastions.
    host: &'a Host,
    settings: Arc<Settings>,
    /// The bastion just before it.
    through: Option<Arc<Session>>,
    is_bastion: bool,
}

impl Connector {
    /// With no prompter, whatever would need a question is an error.
    pub fn new(config: Arc<Config>, prompter: Option<Arc<dyn Prompter>>) -> Self {
        Self {
            config,
            local: Local::current(),
            operator: Operator::new(prompter),
            targets: Vec::new(),
            config_files: OnceLock::new(),
            keyring: Keyring::default(),
            trust: Trust::default(),
            questions: Questions::default(),
            survey: Default::default(),
            bastions: Bastions::default(),
            pacing: Pacing::default(),
        }
    }

    /// Names all the hosts of the job, so that their unknown keys make one question.
    pub fn with_targets(self, mut targets: Vec<Arc<Host>>) -> Self {
        targets.retain(|host| host.ruled_out.is_none());
        Self { targets, ..self }
    }

    /// Each step that waits on the network has the host's timeout; a question has none.
    pub async fn connect(&self, host: &Host, priority: Priority) -> Result<Connection> {
        let connection = async {
            let key = self.own_key(host).await;
            let (connection, accepted_key) = self.open(host, key.as_deref(), priority).await?;
            match key.filter(|key| self.deploys_key() && Some(key) != accepted_key.as_ref()) {
                None => Ok(connection),
                Some(key) => {
                    self.deploy(connection, host, &key).await?;
                    Ok(self.open(host, Some(&key), priority).await?.0)
                }
            }
        };
        // Boxed, so that the caller's task does not stay this large for the connection's life.
        connection.boxed().await
    }

    /// Hangs up on the bastions, once they have been sent all that was written.
    pub async fn close(&self) {
        self.bastions.close().await;
    }

    fn deploys_key(&self) -> bool {
        self.config.settings.ssh_key_deploy
    }

    async fn deploy(&self, connection: Connection, host: &Host, key: &Path) -> Result<()> {
        let unusable = |reason| {
            ConnectError::config(format!("Cannot deploy the key {}: {reason}", key.display()))
        };
        let file = self.keyring.files.get(key, false).await.map_err(unusable)?;
        let public = file
            .public
            .as_ref()
            .ok_or_else(|| unusable("its .pub file is missing".into()))?;
        key_deploy::install(
            &connection,
            public,
            host.timeout.unwrap_or(Host::DEFAULT_TIMEOUT),
        )
        .await?;
        log::info!("{}: deployed the key {}", host.id, key.display());
        connection.close().await;
        Ok(())
    }

    /// The key that the roster names, or else the default one if it exists or can be made.
    async fn own_key(&self, host: &Host) -> Option<PathBuf> {
        let (path, is_default) = match &host.identity {
            Identity::AgentForwarding => return None,
            Identity::File(path) => (self.local.expand_home(&path.to_string_lossy()), false),
            Identity::Default => (self.config.default_key.clone(), true),
        };
        match self
            .keyring
            .files
            .get(&path, is_default || self.deploys_key())
            .await
        {
            Err(reason) if is_default && !self.deploys_key() && !path.exists() => {
                log::debug!(
                    "{}: going without the default key {}: {reason}",
                    host.id,
                    path.display()
                );
                None
            }
            _ => Some(path),
        }
    }

    /// The connection, and the key file that the host accepted if we know it.
    async fn open(
        &self,
        host: &Host,
        key: Option<&Path>,
        priority: Priority,
    ) -> Result<(Connection, Option<PathBuf>)> {
        if host.transport == Transport::OpenSsh {
            let permit = DescriptorPermit::take(priority, Load::Indirect).await;
            let mut options = self.given_options(host);
            // Where nothing names a user, ssh takes the local one, and we take root.
            if let Ok(files) = self.config_files()
                && let Ok(false) = files.names_user(&host.host, &options, &self.local).await
            {
                options.push(Directive::new("User", Host::DEFAULT_USER));
            }
            let request = openssh::LoginRequest {
                host,
                key,
                options,
                config_file: self.config.ssh_config_file.as_deref(),
                passwords: &self.keyring.passwords,
                pacing: &self.pacing,
                may_prompt: self.operator.is_present(),
            };
            let via = Via::OpenSsh(request.connect().await?);
            return Ok((Connection { via, permit }, None));
        }
        let mut destination = self.target(host).await?;
        let load = match destination.settings.route {
            Route::Direct => Load::Socket,
            _ => Load::Indirect,
        };
        let permit = DescriptorPermit::take(priority, load).await;
        self.pass_bastions(&mut destination).await?;
        let credentials = Credentials {
            keys: self.keys(key, &destination.settings),
            passphrase: host.priv_passwd.clone(),
            password: host.passwd.clone(),
            ask_password: false,
        };
        let (session, accepted_key) = self.log_in(&destination, &credentials).await?;
        let via = Via::Embedded(embedded::Connection::new(session).await?);
        Ok((Connection { via, permit }, accepted_key))
    }

    /// As with `ssh`, the usual keys in `~/.ssh` count only where none is named.
    fn keys(&self, own: Option<&Path>, settings: &Settings) -> Vec<PathBuf> {
        let named: Vec<_> = own
            .map(PathBuf::from)
            .into_iter()
            .chain(settings.identity_files.clone())
            .collect();
        if !named.is_empty() {
            return named;
        }
        USUAL_KEYS
            .iter()
            .map(|name| self.local.home.join(name))
            .filter(|path| path.exists())
            .collect()
    }

    fn given_options(&self, host: &Host) -> Vec<Directive> {
        let known_hosts = self.config.settings.known_hosts_file.as_deref();
        let mut given = from_roster(host, known_hosts.and_then(Path::to_str));
        if host.identity == Identity::AgentForwarding {
            given.push(Directive::new("ForwardAgent", "yes"));
        }
        given
    }

    fn config_files(&self) -> Result<&ConfigFiles> {
        let load = || ConfigFiles::load(self.config.ssh_config_file.as_deref(), &self.local);
        self.config_files
            .get_or_init(load)
            .as_ref()
            .map_err(Clone::clone)
    }

    async fn settings(
        &self,
        alias: &str,
        default_user: &str,
        given: &[Directive],
    ) -> Result<Settings> {
        Settings::resolve(
            alias,
            default_user,
            given,
            self.config_files()?,
            &self.local,
        )
        .await
    }

    async fn target<'a>(&self, host: &'a Host) -> Result<Destination<'a>> {
        let mut settings = self
            .settings(&host.host, Host::DEFAULT_USER, &self.given_options(host))
            .await?;
        for forward in &host.remote_port_forwards {
            settings
                .remote_forwards
                .push(RemoteForward::parse(forward)?);
        }
        Ok(Destination {
            host,
            settings: Arc::new(settings),
            through: None,
            is_bastion: false,
        })
    }
}
