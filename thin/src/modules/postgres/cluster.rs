//! Data directories, and Debian's named clusters.

use std::path::Path;

use super::client::program;
use crate::prelude::*;

/// `--name=value` for each value that is given.
fn flags(options: &[(&str, &Option<String>)]) -> Vec<String> {
    options
        .iter()
        .filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)))
        .collect()
}

#[derive(Arguments)]
pub struct DataDirectory {
    pub name: String,
    /// How clients authenticate.
    #[arg(default = "password")]
    auth: String,
    /// The name of the superuser.
    user: Option<String>,
    password: Option<String>,
    #[arg(default = "UTF8")]
    encoding: String,
    locale: Option<String>,
    waldir: Option<String>,
    checksums: bool,
    /// The system user that owns the files. The default is `postgres`.
    runas: Option<String>,
}

impl DataDirectory {
    pub fn initialize(&self, host: &Changer) -> Result<()> {
        let runas = self.runas.as_deref().unwrap_or("postgres");
        let password = (self.password.as_ref())
            .map(|text| host.private_file(text.as_bytes(), Some(runas)))
            .transpose()?;
        let pwfile = password
            .as_ref()
            .map(|file| file.path().display().to_string());
        host.command(program(host, "initdb")?)
            .args([
                "--pgdata",
                &self.name,
                "--auth",
                &self.auth,
                "--encoding",
                &self.encoding,
            ])
            .args(flags(&[
                ("username", &self.user),
                ("locale", &self.locale),
                ("waldir", &self.waldir),
                ("pwfile", &pwfile),
            ]))
            .args(self.checksums.then_some("--data-checksums"))
            .keep_locale(true)
            .runas(Some(runas))
            .read()
            .map(drop)
    }
}

/// Says whether a folder is a data directory.
#[function(read_only)]
pub fn datadir_exists(name: String) -> Result<bool> {
    Ok(Path::new(&name).join("PG_VERSION").is_file())
}

/// Makes a data directory. False if it is one.
#[function(changing)]
pub fn datadir_init(host: &Changer, #[arg(flatten)] directory: DataDirectory) -> Result<bool> {
    if datadir_exists(directory.name.clone())? {
        return Ok(false);
    }
    directory.initialize(host).map(|()| true)
}

#[derive(Arguments)]
pub struct Cluster {
    pub version: String,
    #[arg(default = "main")]
    pub name: String,
    pub port: Option<String>,
    locale: Option<String>,
    encoding: Option<String>,
    pub datadir: Option<String>,
    allow_group_access: bool,
    data_checksums: bool,
    wal_segsize: Option<String>,
}

impl Cluster {
    pub fn create(&self, host: &Changer) -> Result<String> {
        if self.version.starts_with('-') || self.name.starts_with('-') {
            bail!("A cluster's version and name cannot start with '-'");
        }
        host.command("pg_createcluster")
            .args(flags(&[
                ("port", &self.port),
                ("locale", &self.locale),
                ("encoding", &self.encoding),
                ("datadir", &self.datadir),
            ]))
            .args([&self.version, &self.name, "--"])
            .args(self.allow_group_access.then_some("--allow-group-access"))
            .args(self.data_checksums.then_some("--data-checksums"))
            .args(flags(&[("wal-segsize", &self.wal_segsize)]))
            .read()
    }
}

/// By `version/name`.
pub fn clusters(host: &Host) -> Result<Dict> {
    let describe = |line: &str| {
        let [version, name, port, status, user, datadir, log, ..] =
            line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let port = port.parse::<i64>().ok();
        let fields = dict! {"port" => port, "status" => status, "user" => user, "datadir" => datadir, "log" => log};
        Some((format!("{version}/{name}"), fields))
    };
    Ok(host
        .command("pg_lsclusters")
        .arg("--no-header")
        .read()?
        .lines()
        .filter_map(describe)
        .collect())
}

/// Lists the clusters, or with `verbose` describes them.
#[function(read_only)]
pub fn cluster_list(host: &Host, verbose: bool) -> Result<Value> {
    let clusters = clusters(host)?;
    Ok(if verbose {
        clusters.into()
    } else {
        clusters.keys().into()
    })
}

/// Says whether a cluster exists.
#[function(read_only)]
pub fn cluster_exists(
    host: &Host,
    version: String,
    #[arg(default = "main")] name: String,
) -> Result<bool> {
    Ok(clusters(host)?.contains_key(&format!("{version}/{name}")))
}

/// Creates a cluster.
#[function(changing)]
pub fn cluster_create(host: &Changer, #[arg(flatten)] cluster: Cluster) -> Result<Dict> {
    Ok(dict! {"retcode" => 0, "stdout" => cluster.create(host)?.trim_end()})
}

/// Removes a cluster and its data.
#[function(changing)]
pub fn cluster_remove(
    host: &Changer,
    version: String,
    #[arg(default = "main")] name: String,
    stop: bool,
) -> Result<Dict> {
    host.command("pg_dropcluster")
        .args(stop.then_some("--stop"))
        .args(["--", &version, &name])
        .read()?;
    Ok(
        dict! {"retcode" => 0, "changes" => format!("Successfully removed cluster {version}/{name}")},
    )
}
