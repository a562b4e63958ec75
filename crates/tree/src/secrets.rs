//! Finds secrets in the text of a served file.

use crate::Digest;

const PGP_BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const PGP_END: &str = "-----END PGP MESSAGE-----";
/// The shortest keys are longer than this; a placeholder in an example is not.
const MIN_KEY_LINE: usize = 60;

/// Whether the text holds a PEM, OpenSSH, PGP or PuTTY private key.
pub fn holds_private_key(text: &str) -> bool {
    let has_body = |rest: &str| {
        let body = rest.split("-----END").next().unwrap_or_default();
        body.split(|c| !is_base64(c))
            .any(|run| run.len() >= MIN_KEY_LINE)
    };
    let mut blocks = text
        .split("-----BEGIN ")
        .skip(1)
        .filter_map(|block| block.split_once("-----"));
    text.starts_with("PuTTY-User-Key-File-")
        || blocks.any(|(label, rest)| label.contains("PRIVATE KEY") && has_body(rest))
}

/// Each armored PGP message in the text.
pub fn pgp_messages(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(PGP_BEGIN).filter_map(|(start, _)| {
        let len = text[start..].find(PGP_END)? + PGP_END.len();
        Some(&text[start..start + len])
    })
}

/// The same for a message however it is indented or quoted.
pub fn pgp_fingerprint(armored: &str) -> Digest {
    Digest::of(
        String::from_iter(armored.replace("\\n", "").chars().filter(|c| is_base64(*c))).as_bytes(),
    )
}

fn is_base64(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+/=".contains(character)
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

    #[test]
    fn a_message_is_known_after_yaml_took_its_indentation() {
        let file = format!("a: |\n  {PGP_BEGIN}\n\n  hQEM\n  {PGP_END}\n");
        let found = Vec::from_iter(pgp_messages(&file).map(pgp_fingerprint));
        assert_eq!(
            found,
            [pgp_fingerprint(&format!(
                "{PGP_BEGIN}\n\nhQEM\n{PGP_END}\n"
            ))]
        );
        assert_ne!(
            found,
            [pgp_fingerprint(&format!(
                "{PGP_BEGIN}\n\nhQEN\n{PGP_END}\n"
            ))]
        );
    }
}
