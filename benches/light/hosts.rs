//! Usage: light-hosts COUNT
//!
//! One SSH server that stands in for many hosts, on every loopback address. The key exchange and
//! the login are real. In place of the shim and `salt-call` it only speaks their wire, and answers
//! `True` once COUNT requests are waiting. It prints its port and host key, and ends with stdin.

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use rsalt_wire::{FromHost, GREETING, Reply, ToHost};
use russh::keys::{Algorithm, PrivateKey};
use russh::server::{Auth, ChannelOpenHandle, Config, Handler, Msg, Session, VerifiedPublicKey};
use russh::{Channel, ChannelId, Preferred, kex};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;
use tokio::sync::Barrier;

type Result<T, E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

#[tokio::main]
async fn main() -> Result<()> {
    let count = std::env::args().nth(1).ok_or("usage: light-hosts COUNT")?;
    let everyone = Arc::new(Barrier::new(count.parse()?));
    let socket = TcpSocket::new_v4()?;
    socket.bind_device(Some(b"lo"))?;
    socket.bind(SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)))?;
    let listener = socket.listen(u16::MAX.into())?;

    let key = PrivateKey::random(&mut rand::rng(), Algorithm::Ed25519)?;
    let port = listener.local_addr()?.port();
    println!("{port} {}", key.public_key().to_openssh()?);
    let config = Arc::new(Config {
        keys: vec![key],
        // As with the benchmark's real hosts.
        preferred: Preferred {
            kex: [kex::CURVE25519].as_slice().into(),
            ..Preferred::default()
        },
        ..Config::default()
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let _ = stream.set_nodelay(true);
            let visit = Visit {
                everyone: Arc::clone(&everyone),
                channel: None,
            };
            tokio::spawn(russh::server::run_stream(config.clone(), stream, visit));
        }
    });
    tokio::io::stdin().read_to_end(&mut Vec::new()).await?;
    Ok(())
}

struct Visit {
    everyone: Arc<Barrier>,
    channel: Option<Channel<Msg>>,
}

impl Handler for Visit {
    type Error = russh::Error;

    async fn auth_publickey(
        &mut self,
        _: &str,
        _: VerifiedPublicKey<'_>,
    ) -> Result<Auth, Self::Error> {
        Ok(Auth::Accept)
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        self.channel = Some(channel);
        reply.accept().await;
        Ok(())
    }

    async fn exec_request(
        &mut self,
        id: ChannelId,
        command: &[u8],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        let command = String::from_utf8_lossy(command);
        let mark = (command.rsplit_once(" 'sh' '")).and_then(|(_, words)| words.split('\'').next());
        let (Some(mark), Some(channel)) = (mark, self.channel.take()) else {
            return session.channel_failure(id);
        };
        tokio::spawn(answer(channel, mark.to_owned(), Arc::clone(&self.everyone)));
        session.channel_success(id)
    }
}

async fn answer(channel: Channel<Msg>, mark: String, everyone: Arc<Barrier>) -> Result<()> {
    let mut stream = channel.into_stream();
    let greeting = format!("{mark}: {GREETING}\n");
    stream.write_all(greeting.as_bytes()).await?;
    let mut request = vec![0; rsalt_wire::body_len(stream.read_u32().await?.to_be_bytes())?];
    stream.read_exact(&mut request).await?;
    let ToHost::Run(_) = rsalt_wire::decode(&request)? else {
        return Err("expected a request".into());
    };
    let started = FromHost::Started {
        pid: 1,
        recorded: false,
    };
    stream.write_all(&rsalt_wire::encode(&started)?).await?;
    everyone.wait().await;
    let reply = FromHost::Reply(Reply {
        value: true.into(),
        retcode: 0,
        plan: None,
        details: Vec::new(),
        outputter: None,
        warnings: Vec::new(),
        grains: None,
        journal: None,
        setback: None,
        divergences: Vec::new(),
    });
    Ok(stream.write_all(&rsalt_wire::encode(&reply)?).await?)
}
