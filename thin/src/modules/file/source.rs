//! Where content comes from: `salt://`, a path on the host, or the web, checked by its hash.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use rsalt_tree::{Address, Lookup, LookupKind};

use super::args::{OptionalText, expand_home};
use crate::host::fs::hash::{Algorithm, Checksum};
use crate::host::fs::{self, Mode, Perms, path};
use crate::host::http::{self, HttpRequest, Version};
use crate::host::scratch;
use crate::prelude::*;

pub const NONE_FOUND: &str = "none of the specified sources were found";
/// A file of hashes that is longer than this is taken for something else.
const LISTING_LIMIT: u64 = 8 << 20;

/// The arguments that say where a file comes from.
#[derive(Arguments, Clone)]
#[args(unsupported(
    signature,
    source_hash_sig,
    signed_by_any,
    signed_by_all,
    keyring,
    gnupghome
))]
#[args(ignores(sig_backend))]
pub struct Source {
    /// A `salt://`, `http(s)://` or `file://` address or a path; or a list, of which the first
    /// that exists is used.
    pub source: Vec<Value>,
    /// A hash, `<type>=<hash>`, or the address of a file of hashes.
    pub source_hash: OptionalText,
    /// The name to look for in a file of hashes.
    pub source_hash_name: OptionalText,
    /// Accept a download without a hash. Each run asks the server whether it has changed.
    pub skip_verify: bool,
    /// Keep a download on the host, for the next run.
    #[arg(default = true, alias = "keep")]
    pub keep_source: bool,
    #[arg(default = true)]
    pub verify_ssl: bool,
    /// Ask the server whether a kept download is current, instead of checking a hash.
    pub use_etag: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Tree { env: String, path: String },
    Local(PathBuf),
    Web,
}

/// One address, and how it is to be fetched.
#[derive(Clone, Debug)]
pub struct Origin {
    url: String,
    pub place: Place,
    /// What the content must hash to.
    pub checksum: Option<Checksum>,
    /// Use an earlier download that has no hash while the server is down.
    outlasts_server: bool,
    keep: bool,
    verify_ssl: bool,
}

/// A local file with the content of an [`Origin`]. It must not be changed.
pub struct Fetched {
    path: PathBuf,
    discard: bool,
}

impl Fetched {
    pub fn kept(path: PathBuf) -> Self {
        let discard = false;
        Self { path, discard }
    }
}

impl Deref for Fetched {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl Drop for Fetched {
    fn drop(&mut self) {
        if self.discard {
            // A download that stays behind costs only space.
            let _ = scratch::remove(&self.path);
        }
    }
}

impl Source {
    pub fn is_given(&self) -> bool {
        self.source.iter().any(Value::is_truthy)
    }

    /// The address to use, with its hash. `destination` is also looked for in a file of hashes.
    pub fn choose(&self, host: &Host, destination: &str) -> Result<Origin> {
        for candidate in &self.source {
            let (url, own_hash) = match candidate.as_dict().map(Dict::entries).as_deref() {
                Some([(url, hash)]) => (url.to_string(), OptionalText::from_value(hash.clone())?.0),
                _ => (
                    String::from_value(candidate.clone()).explain(|| "Invalid source")?,
                    None,
                ),
            };
            let mut origin = Origin::new(host, &url)?;
            (origin.keep, origin.verify_ssl) = (self.keep_source, self.verify_ssl);
            origin.outlasts_server = self.skip_verify;
            if self.source.len() > 1 && !origin.exists(host)? {
                continue;
            }
            let hash = own_hash
                .as_deref()
                .or(self.source_hash.get())
                .filter(|_| !self.skip_verify);
            if let Some(hash) = hash {
                let names = [
                    self.source_hash_name.get().unwrap_or_default(),
                    path::basename(destination),
                ];
                origin.checksum = Some(origin.read_checksum(host, hash, &names)?);
            } else if origin.place == Place::Web && !self.skip_verify && !self.use_etag {
                bail!(
                    "Unable to verify upstream hash of source file {origin}, please set source_hash \
                     or set skip_verify to True"
                );
            }
            return Ok(origin);
        }
        Err(Error::new(NONE_FOUND))
    }
}

/// Refuses a path of the tree that is listed without its real name. To copy it would leave the
/// host with another name, and `clean` would delete the right one.
pub fn require_true_name(path: &str) -> Result<()> {
    if path.contains(char::REPLACEMENT_CHARACTER) {
        bail!("The name of salt://{path} is not UTF-8; rename it in the state tree");
    }
    Ok(())
}

impl Origin {
    pub fn new(host: &Host, url: &str) -> Result<Self> {
        let place = match url
            .split_once("://")
            .map(|(scheme, rest)| (scheme.to_lowercase(), rest))
        {
            None => Place::Local(expand_home(url).into()),
            Some((scheme, rest)) => match &*scheme {
                "salt" => {
                    let (env, path) = Address::lenient(url).locate(host.saltenv());
                    Place::Tree { env, path }
                }
                "file" => Place::Local(rest.into()),
                "http" | "https" => Place::Web,
                _ => bail!(
                    "Sources with {scheme}:// are not supported; use salt://, http(s):// or a path"
                ),
            },
        };
        let url = url.to_owned();
        Ok(Self {
            url,
            place,
            checksum: None,
            outlasts_server: false,
            keep: true,
            verify_ssl: true,
        })
    }

    /// The last part of the path, without a query.
    pub fn file_name(&self) -> &str {
        match &self.place {
            Place::Tree { path, .. } => path::basename(path),
            Place::Local(_) => path::basename(&self.url),
            Place::Web => path::basename(self.url.split(['?', '#']).next().unwrap_or_default()),
        }
    }

    pub fn exists(&self, host: &Host) -> Result<bool> {
        Ok(match &self.place {
            Place::Tree { env, path } => {
                let lookup = Lookup::new(LookupKind::File, env, path);
                host.link().look_up(&lookup)?.entry(env, path).is_some()
            }
            Place::Local(path) => path.exists(),
            Place::Web => self.request(host, Version::default()).exists(),
        })
    }

    /// The path of a local source that an earlier state of a dry run would have made.
    pub fn promised(&self, run: &Run) -> Option<&Path> {
        let Place::Local(path) = &self.place else {
            return None;
        };
        (!path.exists() && run.promised(&Promise::File(path.clone()))).then_some(path)
    }

    /// The mode of the original, if it has one.
    pub fn mode(&self, host: &Host) -> Result<Option<Mode>> {
        Ok(match &self.place {
            Place::Tree { env, path } => host
                .link()
                .look_up(&Lookup::new(LookupKind::File, env, path))?
                .entry(env, path)
                .map(|file| Mode::new(file.mode)),
            Place::Local(path) => fs::stat(path)?.as_ref().map(Mode::of),
            Place::Web => None,
        })
    }

    pub fn fetch(&self, host: &Host) -> Result<Fetched> {
        let path = match &self.place {
            Place::Tree { env, path } => match host.link().fetch(env, path)? {
                Some(file) => file,
                None => bail!("Source file {self} not found in saltenv '{env}'"),
            },
            Place::Local(path) if path.exists() => path.clone(),
            Place::Local(path) => bail!("Local file source {} does not exist", path.display()),
            Place::Web => {
                let fetched = self.download(host)?;
                host.note_content_of(&fetched)?;
                return Ok(fetched);
            }
        };
        self.verify(&path)?;
        if matches!(self.place, Place::Local(_)) {
            host.note_content_of(&path)?;
        }
        Ok(Fetched::kept(path))
    }

    fn request<'a>(&'a self, host: &'a Host, version: Version) -> HttpRequest<'a> {
        HttpRequest {
            url: &self.url,
            opts: host.opts(),
            verify_ssl: self.verify_ssl,
            version,
        }
    }

    fn download(&self, host: &Host) -> Result<Fetched> {
        let folder = host.link().persistent_dir()?.join("downloads");
        scratch::make_dirs(&folder, Perms::KEEP)?;
        let path = folder.join(Algorithm::SHA256.of(&mut self.url.as_bytes())?);
        let notes = ["etag", "modified"].map(|ending| path.with_extension(ending));
        let mut fetched = Fetched {
            path,
            discard: !self.keep,
        };
        let is_kept = fetched.is_file();
        if let Some(checksum) = &self.checksum
            && is_kept
            && checksum.matches(&*fetched)?
        {
            return Ok(fetched);
        }
        let may_be_current = is_kept && self.checksum.is_none();
        let [etag, modified] = notes.each_ref().map(|note| {
            std::fs::read_to_string(note)
                .ok()
                .filter(|_| may_be_current)
        });
        match self.request(host, Version { etag, modified }).get() {
            Ok(None) => {}
            Ok(Some(mut download)) => {
                let private = Perms::KEEP.with_mode(Some(Mode::PRIVATE));
                for note in &notes {
                    scratch::remove(note)?;
                }
                scratch::fill(&fetched, &mut download.body, private)
                    .explain(|| format!("Failed to cache {self}"))?;
                let Version { etag, modified } = download.version;
                for (note, text) in notes.iter().zip([etag, modified]) {
                    if let Some(text) = text.filter(|_| self.keep) {
                        scratch::write(note, text.as_bytes(), private)?;
                    }
                }
            }
            Err(error) if may_be_current && self.outlasts_server && http::is_outage(&error) => {
                host.warn(format!("{error}. The copy of an earlier run is used."));
            }
            Err(error) => return Err(error.into()),
        }
        self.verify(&fetched.path)
            .inspect_err(|_| fetched.discard = true)?;
        Ok(fetched)
    }

    fn verify(&self, file: &Path) -> Result<()> {
        let Some(Checksum { algorithm, hex }) = &self.checksum else {
            return Ok(());
        };
        let actual = algorithm.of_file(file)?;
        if actual != *hex {
            let kind = algorithm.name();
            bail!(
                "Specified {kind} checksum for {self} ({hex}) does not match actual checksum ({actual})"
            );
        }
        Ok(())
    }

    /// The checksum that a `source_hash` stands for. A file of hashes is searched for `names`, and
    /// then for this origin's own.
    pub fn read_checksum(&self, host: &Host, hash: &str, names: &[&str]) -> Result<Checksum> {
        if !hash.starts_with('/') && !hash.contains("://") {
            return Ok(hash.parse()?);
        }
        let listing = Self {
            keep: false,
            verify_ssl: self.verify_ssl,
            ..Self::new(host, hash)?
        };
        let file = listing
            .fetch(host)
            .explain(|| format!("Source hash file {listing} not found"))?;
        if file.metadata()?.len() > LISTING_LIMIT {
            bail!(
                "The file of hashes {listing} is larger than {} MB",
                LISTING_LIMIT >> 20
            );
        }
        let text = fs::text::Text::read(&*file, None)?.text;
        let found = Checksum::find(&text, &[names, &[self.file_name()]].concat());
        found.ok_or_else(|| Error::new(format!("The file of hashes {listing} holds no hash")))
    }
}

/// The address without its password.
impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&http::redact(&self.url))
    }
}
