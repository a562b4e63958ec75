//! A small SSH server that runs commands in one folder, for one key.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use russh::keys::{Algorithm, PrivateKey, PublicKey};
use russh::server::{Auth, ChannelOpenHandle, Config, Handler, Msg, Session, VerifiedPublicKey};
use russh::{Channel, ChannelId};
use tokio::io::copy;
use tokio::net::TcpListener;
use tokio::process::{Child, Command};

/// Returns the port, and the host's key.
pub async fn start(home: PathBuf, authorized: PublicKey) -> crate::Result<(u16, PublicKey)> {
    let key = PrivateKey::random(&mut rand::rng(), Algorithm::Ed25519)?;
    let host_key = key.public_key().clone();
    let config = Arc::new(Config {
        keys: vec![key],
        ..Config::default()
    });
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let _ = stream.set_nodelay(true);
            let visit = Visit {
                home: home.clone(),
                authorized: authorized.clone(),
                channels: HashMap::new(),
            };
            tokio::spawn(russh::server::run_stream(config.clone(), stream, visit));
        }
    });
    Ok((port, host_key))
}

struct Visit {
    home: PathBuf,
    authorized: PublicKey,
    channels: HashMap<ChannelId, Channel<Msg>>,
}

impl Handler for Visit {
    type Error = russh::Error;

    async fn auth_publickey(
        &mut self,
        _: &str,
        key: VerifiedPublicKey<'_>,
    ) -> Result<Auth, Self::Error> {
        Ok(if key.public_key.key_data() == self.authorized.key_data() {
            Auth::Accept
        } else {
            Auth::reject()
        })
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        self.channels.insert(channel.id(), channel);
        reply.accept().await;
        Ok(())
    }

    async fn exec_request(
        &mut self,
        id: ChannelId,
        command: &[u8],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        let channel = self
            .channels
            .remove(&id)
            .ok_or(russh::Error::WrongChannel)?;
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", std::str::from_utf8(command)?])
            .current_dir(&self.home)
            .env_clear();
        shell
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .env("HOME", &self.home)
            .env("TMPDIR", &self.home);
        let child = shell
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        tokio::spawn(relay(channel, child));
        session.channel_success(id)
    }
}

async fn relay(channel: Channel<Msg>, mut child: Child) -> Option<()> {
    const STDERR: u32 = 1;
    let (mut input, output) = channel.split();
    let mut stdin = child.stdin.take()?;
    tokio::spawn(async move { copy(&mut input.make_reader(), &mut stdin).await });
    let (stdout, stderr) = (child.stdout.take()?, child.stderr.take()?);
    tokio::try_join!(output.data(stdout), output.extended_data(STDERR, stderr)).ok()?;
    let code = child
        .wait()
        .await
        .ok()?
        .code()
        .map_or(255, i32::unsigned_abs);
    output.exit_status(code).await.ok()?;
    output.close().await.ok()
}
