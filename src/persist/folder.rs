//! `cachedir/persist`: a socket for each job that left connections, and for each host a link to
//! the socket behind which its connection is.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::net::{UnixListener, UnixStream};

use crate::model::Config;
use crate::serve::make_private_dir;

const SOCKET_ENDING: &str = ".sock";
/// The shortest limit among the systems that we run on.
const LONGEST_ADDRESS: usize = 103;

#[derive(Clone)]
pub struct Folder {
    path: Arc<Path>,
    handle: Arc<File>,
}

impl Folder {
    pub fn open(config: &Config) -> io::Result<Self> {
        let path = config.cachedir.join("persist");
        let open = || {
            make_private_dir(&path)?;
            let handle = File::open(&path)?;
            let metadata = handle.metadata()?;
            if !is_us(metadata.uid()) || metadata.mode() & 0o077 != 0 {
                return Err(io::Error::other("it must be yours, with mode 0700"));
            }
            Ok(handle)
        };
        let handle =
            open().map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        Ok(Self {
            path: path.into(),
            handle: handle.into(),
        })
    }

    /// A new socket, and its name.
    pub fn listen(&self) -> io::Result<(UnixListener, String)> {
        // Until it listens, a caller would take it for a leftover and remove it.
        let draft = format!("{:016x}", rand::random::<u64>());
        let listener = UnixListener::bind(self.address(&draft))?;
        let name = format!("{draft}{SOCKET_ENDING}");
        fs::rename(self.path.join(draft), self.path.join(&name))?;
        Ok((listener, name))
    }

    /// Takes a socket's name or a link's, and clears away what a killed holder left of it.
    pub async fn connect(&self, name: &str) -> io::Result<UnixStream> {
        let connected = UnixStream::connect(self.address(name)).await;
        if let Err(error) = &connected
            && matches!(
                error.kind(),
                ErrorKind::ConnectionRefused | ErrorKind::NotFound
            )
        {
            if let Ok(socket) = fs::read_link(self.path.join(name)) {
                self.remove(socket.file_name().unwrap_or_default());
            }
            self.remove(name);
        }
        connected.and_then(from_us)
    }

    pub fn sockets(&self) -> io::Result<Vec<String>> {
        let names = fs::read_dir(&self.path)?.flatten();
        let names = names.filter_map(|entry| entry.file_name().into_string().ok());
        Ok(names.filter(|name| name.ends_with(SOCKET_ENDING)).collect())
    }

    /// A link that cannot be made only costs the next job a login.
    pub fn link(&self, name: &str, socket: &str) {
        self.remove(name);
        let _ = symlink(socket, self.path.join(name));
    }

    /// Leaves a link that another holder has taken over.
    pub fn unlink(&self, name: &str, socket: &str) {
        if fs::read_link(self.path.join(name)).is_ok_and(|target| target == Path::new(socket)) {
            self.remove(name);
        }
    }

    pub fn remove(&self, name: impl AsRef<Path>) {
        let _ = fs::remove_file(self.path.join(name));
    }

    fn address(&self, name: &str) -> PathBuf {
        match self.path.join(name) {
            path if path.as_os_str().len() <= LONGEST_ADDRESS => path,
            _ => format!("/proc/self/fd/{}/{name}", self.handle.as_raw_fd()).into(),
        }
    }
}

/// Both ends check, since a folder's mode can be changed, and does not bind root.
pub fn from_us(stream: UnixStream) -> io::Result<UnixStream> {
    match is_us(stream.peer_cred()?.uid()) {
        true => Ok(stream),
        false => Err(ErrorKind::PermissionDenied.into()),
    }
}

fn is_us(uid: u32) -> bool {
    uid == rustix::process::geteuid().as_raw()
}
