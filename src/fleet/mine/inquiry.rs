//! Asks hosts on the mine's behalf, in jobs that are not recorded, and sorts what comes back.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use rsalt_value::{Args, Value};
use rsalt_wire::Progress;

use super::ANSWER;
use crate::fleet::{Running, Services, run_at};
use crate::model::{Cause, Config, Ending, Event, Host, Job, Policy};
use crate::ssh::Priority;

pub(super) struct Inquiry {
    pub config: Arc<Config>,
    pub services: Services,
    pub gave_grains: Mutex<HashSet<String>>,
    user: String,
    policy: Policy,
}

pub(super) enum Response {
    Data {
        value: Value,
        /// Those of the answering host that the value holds.
        secrets: Vec<Value>,
        /// The digest of the function's entry in `mine_functions`, unless that holds a secret.
        definition: Option<String>,
    },
    NotOffered,
    /// The host could not be reached or logged in to.
    Unreachable(String),
    Failed(String),
}

pub(super) struct Responses {
    config: Arc<Config>,
    running: Running,
    waiting: HashMap<String, Host>,
    told: HashMap<String, Vec<Value>>,
}

impl Inquiry {
    pub fn new(config: Arc<Config>, user: String, policy: Policy, services: Services) -> Self {
        let services = Services {
            recorder: None,
            ..services
        };
        Self {
            config,
            services,
            gave_grains: Mutex::default(),
            user,
            policy,
        }
    }

    /// The hosts that ask may hold every other connection.
    pub fn start(&self, function: &str, args: Args, hosts: Vec<Host>) -> Running {
        let job = Job::internal(function, args, self.user.clone(), self.policy.clone());
        let (config, services) = (Arc::clone(&self.config), self.services.clone());
        run_at(Priority::Reserve, config, job, hosts, services)
    }

    /// The same, with one try for each host.
    pub fn hurried(&self) -> Self {
        let policy = Policy {
            retries: 0,
            ..self.policy.clone()
        };
        Self::new(
            Arc::clone(&self.config),
            self.user.clone(),
            policy,
            self.services.clone(),
        )
    }

    /// For one of their `mine_functions`.
    pub fn ask(&self, function: &str, hosts: Vec<Host>) -> Responses {
        Responses {
            config: Arc::clone(&self.config),
            waiting: hosts.iter().map(|it| (it.id.clone(), it.clone())).collect(),
            running: self.start(ANSWER, Args::new().arg(function), hosts),
            told: HashMap::new(),
        }
    }
}

impl Responses {
    pub async fn next(&mut self) -> Option<(Host, Response)> {
        loop {
            match self.running.next().await? {
                Event::Progress {
                    host,
                    progress: Progress::Secrets(secrets),
                } => (self.told.entry(host).or_default()).extend(secrets.everywhere),
                Event::HostDone(result) => {
                    let own = self.told.remove(&result.host);
                    let response = self.sort(&result.ending, own);
                    return Some((self.waiting.remove(&result.host)?, response));
                }
                _ => {}
            }
        }
    }

    pub fn stop(&self) {
        self.running.control().stop_starting();
    }

    fn sort(&self, ending: &Ending, own_secrets: Option<Vec<Value>>) -> Response {
        use Cause::{AccountExpired, Auth, Dns, LinkLost, NoWorker, Refused, Timeout};
        let reply = match ending {
            Ending::Replied(reply) if reply.retcode == 0 => &reply.value,
            Ending::Replied(reply) => return Response::Failed(reply.value.to_string()),
            Ending::NoReturn(fault) | Ending::NotConnected(fault) => {
                return match fault.cause {
                    Dns | Refused | Timeout | LinkLost | Auth | AccountExpired | NoWorker => {
                        Response::Unreachable(fault.to_string())
                    }
                    _ => Response::Failed(fault.to_string()),
                };
            }
        };
        let Some(value) = reply.get("data") else {
            return Response::NotOffered;
        };
        // The asking host is told only of what the data holds. Each answer is searched for its own
        // host's secrets alone, so that no host can have guesses at another's confirmed.
        let secrets = own_secrets.map(|own| self.config.pillar_rules().secrets(&value, &own));
        let definition = reply.get("definition");
        Response::Data {
            value,
            secrets: secrets.unwrap_or_default(),
            definition: definition.and_then(|it| it.as_str().map(str::to_owned)),
        }
    }
}
