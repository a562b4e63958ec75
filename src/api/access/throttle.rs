//! Counts wrong passwords, by user and by address.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use rsalt_tree::Digest;

const WINDOW: Duration = Duration::from_secs(60);
const PER_USER: u32 = 10;
const PER_ADDRESS: u32 = 30;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    User(Digest),
    Address(IpAddr),
}

/// It stays small, since each entry costs a slow hash and lasts one window.
#[derive(Default)]
pub struct Throttle(HashMap<Source, (Instant, u32)>);

impl Throttle {
    pub fn allows(&self, user: &str, address: Option<IpAddr>) -> bool {
        sources(user, address).all(|(source, most)| {
            let failures = self.0.get(&source);
            failures.is_none_or(|(since, count)| *count < most || since.elapsed() >= WINDOW)
        })
    }

    pub fn count_failure(&mut self, user: &str, address: Option<IpAddr>) {
        self.0.retain(|_, (since, _)| since.elapsed() < WINDOW);
        for (source, _) in sources(user, address) {
            self.0.entry(source).or_insert((Instant::now(), 0)).1 += 1;
        }
    }
}

fn sources(user: &str, address: Option<IpAddr>) -> impl Iterator<Item = (Source, u32)> {
    let by_address = address.map(|address| (Source::Address(address), PER_ADDRESS));
    let by_user = (Source::User(Digest::of(user.as_bytes())), PER_USER);
    by_address.into_iter().chain([by_user])
}
