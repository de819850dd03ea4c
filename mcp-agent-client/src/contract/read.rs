//! Reads the contract of a live server.

use serde_json::{Value, json};
use shared_protocol::{Revision, jsonrpc::code};

use super::file::{Contract, ItemKind};
use super::revisions::probe_revisions;
use crate::client::json_defect::repair_json;
use crate::{CallOptions, Client, ClientBuilder, Error, Hint};

/// A list that changes while it is read is read again, up to this many times in total.
const MAX_LIST_ATTEMPTS: usize = 3;

/// Connects with `builder`, and reads the whole contract without calling a tool.
///
/// With `revision`, no other revision is tried. Fails if a list cannot be read to its end, or if
/// it is unknown whether the server supports a revision.
pub async fn read_contract(
    mut builder: ClientBuilder,
    revision: Option<Revision>,
) -> Result<Contract, Error> {
    if let Some(revision) = revision {
        builder = builder.revision(revision);
    }
    let client = builder.clone().connect().await?;
    let outcome = read_catalog(&client).await;
    client.close().await;
    let mut contract = outcome?;
    if revision.is_none() {
        probe_revisions(&mut contract, &client.server(), &builder).await?;
    }
    contract.canonicalize(client.redactor());
    Ok(contract)
}

/// Like [`read_contract`], but reads the items in the revision of `old` if the server supports it.
/// A server may adapt its definitions to the revision, which is not a change for existing clients.
pub async fn read_comparable_contract(
    builder: ClientBuilder,
    old: &Contract,
) -> Result<Contract, Error> {
    let newest = read_contract(builder.clone(), None).await?;
    let mut supported = newest.supported_revisions.iter().flatten();
    if newest.revision == old.revision || !supported.any(|revision| *revision == old.revision) {
        return Ok(newest);
    }
    Ok(Contract {
        supported_revisions: newest.supported_revisions,
        ..read_contract(builder, Some(old.revision)).await?
    })
}

async fn read_catalog(client: &Client) -> Result<Contract, Error> {
    let server = client.server();
    let mut contract = Contract {
        version: Contract::VERSION,
        server: server.info.as_ref().map(|info| json!(info)),
        revision: server.revision,
        supported_revisions: None,
        capabilities: json!(server.capabilities),
        handshake_capabilities: None,
        instructions: server.instructions.clone(),
        tools: Vec::new(),
        resources: Vec::new(),
        resource_templates: Vec::new(),
        prompts: Vec::new(),
    };
    for _ in 0..MAX_LIST_ATTEMPTS {
        let generation = client.generation();
        for kind in ItemKind::ALL {
            *contract.get_items_mut(kind) = list_items(client, kind).await?;
        }
        if client.generation() == generation {
            break;
        }
    }
    Ok(contract)
}

async fn list_items(client: &Client, kind: ItemKind) -> Result<Vec<Value>, Error> {
    let capabilities = &client.server().capabilities;
    let is_declared = match kind {
        ItemKind::Tool => capabilities.tools.is_some(),
        ItemKind::Resource | ItemKind::Template => capabilities.resources.is_some(),
        ItemKind::Prompt => capabilities.prompts.is_some(),
    };
    // Some servers have tools but omit the capability.
    if !is_declared && kind != ItemKind::Tool {
        return Ok(Vec::new());
    }
    let method = kind.get_list_method();
    let is_unsupported = |code| code == code::METHOD_NOT_FOUND || !is_declared;
    let listing = match client.read_listing(method).await {
        Err(error) if error.rpc_code().is_some_and(is_unsupported) => {
            // The list is absent only if the server rejects its first page, not a later one.
            let options = CallOptions::default();
            return match client.request(method, json!({}), &options).await {
                Err(repeated) if repeated.rpc_code() == error.rpc_code() => Ok(Vec::new()),
                _ => Err(error),
            };
        }
        outcome => outcome?,
    };
    if let Some(error) = listing.cursor_error {
        return Err(error.with_hint(Hint::RunChecker));
    }
    let mut items = Vec::new();
    for (index, raw_item) in listing.items.iter().enumerate() {
        let item: Value = serde_json::from_str(raw_item.get())
            .or_else(|error| serde_json::from_str(&repair_json(raw_item.get()).ok_or(error)?.0))
            .map_err(|error| Error::protocol(format!("{method}: item {index}: {error}")))?;
        // No client can refer to an item without its key.
        if item[kind.get_key_member()].is_string() {
            items.push(item);
        }
    }
    Ok(items)
}
