//! Data directories, and Debian's named clusters.

use crate::modules::postgres::cluster::{self, Cluster, DataDirectory};
use crate::prelude::*;

/// Makes sure that a folder is a data directory.
#[derive(Arguments)]
pub struct Initialized {
    #[arg(flatten)]
    directory: DataDirectory,
}

impl State for Initialized {
    type Plan = ();

    fn check(&self, _run: &Run) -> Result<Check<()>> {
        let name = &self.directory.name;
        Ok(if cluster::datadir_exists(name.clone())? {
            Check::satisfied(format!("Postgres data directory {name} is already present"))
        } else {
            Check::needs(
                (),
                format!("Postgres data directory {name} is set to be initialized"),
                Dict::new(),
            )
        })
    }

    fn apply(&self, (): (), run: &Changer) -> Result<Report> {
        let name = self.directory.name.as_str();
        self.directory
            .initialize(run)
            .explain(|| format!("Postgres data directory {name} initialization failed"))?;
        Ok(Report::new(
            format!("Postgres data directory {name} has been initialized"),
            dict! {name => "Present"},
        ))
    }
}

/// Makes sure that a cluster exists.
#[derive(Arguments)]
pub struct Present {
    #[arg(flatten)]
    cluster: Cluster,
}

impl State for Present {
    type Plan = String;

    fn check(&self, run: &Run) -> Result<Check<String>> {
        let wanted = &self.cluster;
        let id = format!("{}/{}", wanted.version, wanted.name);
        let pending = format!("Cluster {id} is set to be created");
        let current = match cluster::clusters(run).map(|all| all.get_dict(&id)) {
            Err(error) => return Ok(Check::unreachable(error, pending)),
            Ok(None) => return Ok(Check::needs(id, pending, Dict::new())),
            Ok(Some(current)) => current,
        };
        for (field, value) in [("port", &wanted.port), ("datadir", &wanted.datadir)] {
            if value.is_some() && *value != current.get(field).map(|found| found.to_string()) {
                bail!("Cluster {id} has wrong parameters which couldn't be changed on fly.");
            }
        }
        Ok(Check::satisfied(format!("Cluster {id} is already present")))
    }

    fn apply(&self, id: String, run: &Changer) -> Result<Report> {
        self.cluster
            .create(run)
            .explain(|| format!("Failed to create cluster {id}"))?;
        Ok(Report::new(
            format!("The cluster {id} has been created"),
            dict! {id => "Present"},
        ))
    }
}

/// Makes sure that a cluster and its data do not exist.
#[derive(Arguments)]
pub struct Absent {
    version: String,
    name: String,
}

impl State for Absent {
    type Plan = String;

    fn check(&self, run: &Run) -> Result<Check<String>> {
        let id = format!("{}/{}", self.version, self.name);
        let pending = format!("Cluster {id} is set to be removed");
        Ok(match cluster::clusters(run) {
            Err(error) => Check::unreachable(error, pending),
            Ok(all) if all.contains_key(&id) => Check::needs(id, pending, Dict::new()),
            Ok(_) => Check::satisfied(format!(
                "Cluster {id} is not present, so it cannot be removed"
            )),
        })
    }

    fn apply(&self, id: String, run: &Changer) -> Result<Report> {
        cluster::cluster_remove(run, self.version.clone(), self.name.clone(), true)?;
        Ok(Report::new(
            format!("Cluster {id} has been removed"),
            dict! {self.name.as_str() => "Absent"},
        ))
    }
}
