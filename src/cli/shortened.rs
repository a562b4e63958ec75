//! salt-ssh takes any start of a flag that fits only one. Our own flags must not make it ambiguous.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::flags;

/// salt-ssh's long flags.
const SALTS: &str = "askpass config-dir delimiter disable-keepalive extra-filerefs force-color \
    force-colour grain grain-pcre hard-crash help hosts identities-only ignore-host-keys jid \
    keepalive-count-max keepalive-interval key-deploy list log-file log-file-level log-level \
    max-procs min-extra-modules no-color no-colour no-host-keys no-parse nodegroup out out-file \
    out-file-append out-indent output output-file output-file-append output-indent passwd pcre \
    pre-flight priv priv-passwd python2-bin python3-bin rand-thin-dir range raw raw-shell refresh \
    refresh-cache regen-thin relenv remote-port-forwards roster roster-file saltfile scan-ports \
    scan-timeout ssh-option state-output state-verbose state_output state_verbose static sudo thin \
    thin-exclude-saltexts thin-extra-modules update-roster user verbose version versions-report wipe";

/// Those that 0.1.0 added to them.
const EARLIER: &str = "ask-sudo-pass async batch batch-size batch-wait completions compound drift \
    failhard ipcidr man max-failures no-bridge no-progress outcomes persist persist-max-age pillar \
    pillar-pcre preview-target reattach-timeout retries retry-failed return show-jid summary";

/// The typed words that stand for the flag with these spellings, without their dashes.
pub fn meaning(spellings: &[&str], typed: &[OsString]) -> Vec<&'static str> {
    let means_it = |start: &str| {
        if !spellings.iter().any(|it| it.starts_with(start)) {
            return None;
        }
        let fitting =
            |all: &'static str| Vec::from_iter(all.split(' ').filter(|it| it.starts_with(start)));
        let fitting = [SALTS, EARLIER]
            .map(fitting)
            .into_iter()
            .find(|it| !it.is_empty())?;
        let is_a_flag = flags::all().any(|flag| flag.longs().any(|name| name == start));
        let whole: &'static str = fitting[0];
        let is_short = whole != start && !is_a_flag;
        (is_short && fitting.iter().all(|name| spellings.contains(name)))
            .then(|| &whole[..start.len()])
    };
    let names = typed
        .iter()
        .filter_map(|word| word.to_str()?.strip_prefix("--"));
    let starts = names.filter_map(|name| means_it(name.split('=').next()?));
    Vec::from_iter(BTreeSet::from_iter(starts))
}
