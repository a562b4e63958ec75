//! Installs pgmq when a cluster is first given work, so that a store with no cluster never has it.

use sqlx::PgPool;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};

use super::super::{Patience, Postgres};
use crate::jobs::store::{Result, StoreError};

/// Whether it has the newest function that we call, and whether it is there as an extension.
const LOOK: &str = "SELECT
    EXISTS (
        SELECT FROM pg_proc JOIN pg_namespace AS n ON n.oid = pronamespace
        WHERE nspname = 'pgmq' AND proname = 'set_vt'
            AND oidvectortypes(proargtypes) = 'text, bigint[], timestamp with time zone'
    ),
    (SELECT extversion FROM pg_extension WHERE extname = 'pgmq'),
    EXISTS (SELECT FROM pg_namespace WHERE nspname = 'pgmq' AND NOT has_schema_privilege(oid, 'CREATE'))";

impl Postgres {
    pub(super) async fn install_pgmq(&self) -> Result<()> {
        let install = || async {
            let unfit = |cause, advice| StoreError::Failed {
                place: self.pool.place().to_owned(),
                cause,
                advice,
                may_lack_room: false,
                is_away: false,
            };
            match self.only::<(bool, Option<String>, bool)>(self.call(sqlx::query(LOOK)).await?)? {
                (false, Some(version), _) => Err(unfit(
                    format!("its extension pgmq {version} is too old"),
                    "Run `ALTER EXTENSION pgmq UPDATE`, or give rsalt a database of its own",
                )),
                (_, _, true) => Err(unfit(
                    "its schema pgmq belongs to another role".to_owned(),
                    "Run `GRANT ALL ON SCHEMA pgmq TO ROLE` and `GRANT ALL ON ALL TABLES IN SCHEMA pgmq TO ROLE`, or give rsalt a database of its own",
                )),
                (true, ..) => Ok(()),
                (false, None, _) => self.run_installer().await,
            }
        };
        self.cluster
            .installed
            .get_or_try_init(install)
            .await
            .copied()
    }

    async fn run_installer(&self) -> Result<()> {
        let installed = self.run(
            Patience::USUAL,
            self.pool.address().clone(),
            |_, address| {
                Box::pin(async move {
                    let pool = lone_pool(address.route().await?);
                    let installed = pgmq::install::install_sql_from_embedded(&pool).await;
                    pool.close().await;
                    installed.map_err(|error| match error {
                        pgmq::PgmqError::DatabaseError(error) => error,
                        other => sqlx::Error::Protocol(other.to_string()),
                    })
                })
            },
        );
        installed.await
    }
}

/// For what takes only a pool of sqlx's.
pub fn lone_pool(options: PgConnectOptions) -> PgPool {
    let pool = PgPoolOptions::new().max_connections(1);
    (pool.idle_timeout(None).max_lifetime(None)).connect_lazy_with(options)
}
