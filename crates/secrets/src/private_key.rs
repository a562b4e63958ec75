//! Tells a private key from a placeholder for one.

/// The shortest keys are longer than this; a placeholder in an example is not.
const MIN_KEY_LINE: usize = 60;

/// Whether the text holds a PEM, OpenSSH, PGP or PuTTY private key.
pub fn holds_private_key(text: &str) -> bool {
    let has_body = |rest: &str| {
        let body = rest.split("-----END").next().unwrap_or_default();
        body.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c))
            .any(|run| run.len() >= MIN_KEY_LINE)
    };
    let mut blocks = text
        .split("-----BEGIN ")
        .skip(1)
        .filter_map(|block| block.split_once("-----"));
    text.starts_with("PuTTY-User-Key-File-")
        || blocks.any(|(label, rest)| label.contains("PRIVATE KEY") && has_body(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_told_from_placeholders_and_certificates() {
        let block = |label: &str, body: &str| {
            format!("key: |\n  -----BEGIN {label}-----\n  {body}\n  -----END {label}-----\n")
        };
        let body = "A".repeat(64);
        assert!(holds_private_key(&block("OPENSSH PRIVATE KEY", &body)));
        assert!(holds_private_key(&block("PGP PRIVATE KEY BLOCK", &body)));
        assert!(!holds_private_key(&block(
            "RSA PRIVATE KEY",
            "(your key here)"
        )));
        assert!(!holds_private_key(&block("CERTIFICATE", &body)));
    }
}
