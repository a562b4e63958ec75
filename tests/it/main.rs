//! The tests that go through the real binaries. They need root and `scripts/setup`.

mod command_line;
mod commands;
mod convergence;
mod drop_in;
mod escalation;
mod faults;
mod files;
mod fleet;
mod host_facts;
mod hostile;
mod jobs;
mod lifetime;
mod mixed_cpus;
mod mysql_returner;
mod outcome;
mod packages;
mod rollout;
mod services;
mod serving;
mod shim;
mod ssh;
mod targets;
mod templates;
mod tree_check;
mod trust;
mod twin;
