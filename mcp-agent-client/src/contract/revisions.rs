//! Finds the revisions that a server supports.

use serde_json::json;
use shared_protocol::{Revision, Transport};

use super::file::Contract;
use crate::client::ServerDescription;
use crate::{ClientBuilder, Error, ErrorKind, Hint};

/// Adds the supported revisions and the handshake capabilities to the `contract` of `server`.
///
/// `server/discover` often omits the handshake revisions, so each unlisted one is tried. Only one
/// connection is open at a time, because two processes of a server may need the same lock or port.
pub(super) async fn probe_revisions(
    contract: &mut Contract,
    server: &ServerDescription,
    builder: &ClientBuilder,
) -> Result<(), Error> {
    let listed = server.supported_versions.iter();
    let mut supported = Vec::from_iter(listed.filter_map(|name| Revision::from_name(name)));
    let mut needs_capabilities = !server.revision.has_handshake();
    let older = Revision::ALL.into_iter().rev();
    for revision in older.filter(|revision| *revision < server.revision) {
        if !needs_capabilities && supported.contains(&revision) {
            continue;
        }
        let client = match builder.clone().revision(revision).connect().await {
            Ok(client) => client,
            Err(error) if is_revision_rejection(&error, server.transport) => {
                supported.retain(|other| *other != revision);
                continue;
            }
            Err(error) => {
                let message = format!(
                    "cannot determine whether {revision} is supported: {}",
                    error.message()
                );
                return Err(Error::new(error.kind(), message).with_hint(Hint::RunChecker));
            }
        };
        client.close().await;
        supported.push(revision);
        if std::mem::take(&mut needs_capabilities) {
            let capabilities = json!(client.server().capabilities);
            contract.handshake_capabilities =
                (capabilities != contract.capabilities).then_some(capabilities);
        }
    }
    contract.supported_revisions = Some(supported);
    Ok(())
}

/// A timeout, an overload or a network failure says nothing about the revision.
fn is_revision_rejection(error: &Error, transport: Transport) -> bool {
    match error.kind() {
        ErrorKind::Rejected | ErrorKind::Protocol => (error.status()).is_none_or(|status| {
            !status.is_server_error() && !matches!(status.as_u16(), 408 | 429)
        }),
        // The same command has just started, so the process exited because of the request.
        ErrorKind::Unreachable => transport == Transport::Stdio && !error.is_resource_exhaustion(),
        _ => false,
    }
}
