//! Which of OpenSSH's options we act on, which we may pass over, and which we must refuse.

use super::file::Chosen;
use super::{Directive, matches_list};
use crate::ssh::error::{ConnectError, Result};

const HONOURED: &str = "addressfamily batchmode bindaddress casignaturealgorithms certificatefile \
    ciphers connecttimeout exitonforwardfailure forwardagent globalknownhostsfile hashknownhosts \
    hostkeyalgorithms hostkeyalias hostname identitiesonly identityagent identityfile ignoreunknown \
    kbdinteractiveauthentication kexalgorithms macs nohostauthenticationforlocalhost \
    passwordauthentication port preferredauthentications proxycommand proxyjump \
    pubkeyacceptedalgorithms pubkeyauthentication rekeylimit remoteforward requiredrsasize sendenv \
    serveralivecountmax serveraliveinterval setenv stricthostkeychecking tag user userknownhostsfile";

/// These tune comfort or speed, or a feature that is off here. Nothing is less safe without them.
const WITHOUT_EFFECT: &str = "addkeystoagent canonicaldomains canonicalizefallbacklocal \
    canonicalizemaxdots canonicalizepermittedcnames channeltimeout cipher compression compressionlevel \
    connectionattempts controlmaster controlpath controlpersist enableescapecommandline enablesshkeysign \
    escapechar fingerprinthash forkafterauthentication forwardx11 forwardx11timeout forwardx11trusted \
    gatewayports gssapiclientidentity gssapidelegatecredentials gssapikexalgorithms \
    gssapirenewalforcesrekey gssapiserveridentity gssapitrustdns hostbasedacceptedalgorithms \
    hostbasedkeytypes ipqos kbdinteractivedevices localcommand loglevel logverbose \
    numberofpasswordprompts obscurekeystroketiming permitlocalcommand protocol remotecommand requesttty \
    rhostsrsaauthentication rsaauthentication securitykeyprovider sessiontype stdinnull \
    streamlocalbindmask streamlocalbindunlink syslogfacility tcpkeepalive tunneldevice updatehostkeys \
    usekeychain useprivilegedport useroaming versionaddendum visualhostkey warnweakcrypto xauthlocation";

/// Extras that ssh_config turns on for every host, often as the distribution's default. To go
/// without grants nothing, so they are refused only where `ssh_options` asks for them.
const OPTIONAL_EXTRAS: &str = "dynamicforward gssapiauthentication gssapikeyexchange \
    hostbasedauthentication localforward pkcs11provider verifyhostkeydns";

/// These change whom we trust or where we connect, so they are refused unless turned off.
const UNSUPPORTED: &str = "bindinterface canonicalizehostname checkhostip clearallforwardings \
    knownhostscommand permitremoteopen proxyusefdpass refuseconnection revokedhostkeys tunnel";

pub fn refuse_unsupported(chosen: &Chosen) -> Result<()> {
    let ignored = chosen
        .word("ignoreunknown")?
        .unwrap_or_default()
        .to_lowercase();
    for directive in &chosen.0 {
        let keyword = directive.keyword.as_str();
        let is_in = |list: &str| list.split(' ').any(|listed| listed == keyword);
        if is_in(HONOURED) || is_in(WITHOUT_EFFECT) {
            continue;
        }
        if !is_in(OPTIONAL_EXTRAS) && !is_in(UNSUPPORTED) {
            if matches_list(ignored.split(','), keyword) {
                continue;
            }
            return Err(directive.error("is not a known SSH option").hint(
                "check its spelling, name it in IgnoreUnknown, or set `transport: openssh` for this host",
            ));
        }
        let winner = chosen.first(keyword).unwrap_or(directive);
        let is_off = matches!(
            winner.words()?[0].to_lowercase().as_str(),
            "no" | "false" | "none" | "any"
        );
        let may_go_without = is_in(OPTIONAL_EXTRAS) && winner.position.is_some();
        if !is_off && !may_go_without {
            return Err(unsupported(winner, &winner.text));
        }
    }
    Ok(())
}

pub fn unsupported(directive: &Directive, value: &str) -> ConnectError {
    directive
        .error(format!(
            "`{value}` is not supported by the built-in SSH client"
        ))
        .hint("set `transport: openssh` for this host, to use the system's ssh")
}
