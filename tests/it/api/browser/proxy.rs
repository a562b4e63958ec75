//! A proxy in front of the server, which serves it under `/ops` and can fail as real ones do.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::spawn;

use parking_lot::Mutex;

use crate::api::Api;

const BAD_GATEWAY: &[u8] = b"HTTP/1.1 502 Bad Gateway\r\nContent-Type: text/html\r\n\
    Connection: close\r\n\r\n<h1>502 Bad Gateway</h1>";

pub struct Proxy {
    pub url: String,
    /// With none, each request gets a 502.
    upstream: Arc<Mutex<Option<String>>>,
}

impl Proxy {
    pub fn start(api: &Api) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            url: format!("http://{}/ops", listener.local_addr().unwrap()),
            upstream: Arc::default(),
        };
        proxy.lead_to(Some(api));
        let upstream = Arc::clone(&proxy.upstream);
        spawn(move || {
            for client in listener.incoming().flatten() {
                let upstream = Arc::clone(&upstream);
                spawn(move || {
                    let _ = relay(&client, &upstream);
                    client.shutdown(Shutdown::Both)
                });
            }
        });
        proxy
    }

    pub fn lead_to(&self, api: Option<&Api>) {
        *self.upstream.lock() = api.map(|api| api.url.replace("http://", ""));
    }
}

fn relay(mut client: &TcpStream, upstream: &Mutex<Option<String>>) -> io::Result<()> {
    let (mut server, mut buffer) = (None, [0; 8192]);
    while let length @ 1.. = client.read(&mut buffer)? {
        let Some(address) = upstream.lock().clone() else {
            return client.write_all(BAD_GATEWAY);
        };
        let server = match &mut server {
            Some(server) => server,
            None => server.insert(connect(&address, client.try_clone()?)?),
        };
        // A path outside the prefix becomes one that the server does not have.
        let request = String::from_utf8_lossy(&buffer[..length]);
        let request = match request.split_once(" /") {
            Some((method @ ("GET" | "POST"), rest)) => {
                let outside = format!("outside/{rest}");
                format!(
                    "{method} /{}",
                    rest.strip_prefix("ops/").unwrap_or(&outside)
                )
            }
            _ => request.into_owned(),
        };
        server.write_all(request.as_bytes())?;
    }
    Ok(())
}

/// Passes the server's replies on until it hangs up.
fn connect(address: &str, mut client: TcpStream) -> io::Result<TcpStream> {
    let server = TcpStream::connect(address)?;
    let mut replies = server.try_clone()?;
    spawn(move || {
        let _ = io::copy(&mut replies, &mut client);
        client.shutdown(Shutdown::Both)
    });
    Ok(server)
}
