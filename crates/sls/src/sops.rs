//! Files that sops encrypted. They are known by their content, as sops leaves no `#!` line.

use rsalt_diagnostic::Diagnostic;
use rsalt_value::Value;

use crate::Context;

/// How each encrypted value starts.
pub const ENCRYPTED: &str = "ENC[AES256_GCM,";

/// The plain data of a sops file, or `None` for any other text.
pub(crate) fn decrypted(
    context: &Context,
    name: &str,
    text: &str,
) -> Result<Option<Value>, Diagnostic> {
    let parsed = text.contains(ENCRYPTED).then(|| rsalt_yaml::load(text));
    let Some(Ok(Value::Dict(encrypted))) = parsed else {
        return Ok(None);
    };
    if encrypted
        .remove("sops")
        .and_then(|it| it.get("mac"))
        .is_none()
    {
        return Ok(None);
    }
    let plain = context.functions.decrypt_sops(text, &encrypted);
    plain
        .map(Some)
        .map_err(|error| Diagnostic::error(format!("Could not decrypt {name}: {error}")))
}
