//! Finds PGP messages in the text of a served file.

use crate::Digest;

const PGP_BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const PGP_END: &str = "-----END PGP MESSAGE-----";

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
