//! Helpers for the lists of tools, resources and prompts.

use shared_protocol::jsonrpc::code;

use crate::cli::error::CliError;
use crate::config::describe_unknown_name;
use crate::{Error, ErrorKind};

/// Maps a method-not-found error to an empty list.
pub(super) fn allow_unknown_method<T>(listing: Result<Vec<T>, Error>) -> Result<Vec<T>, Error> {
    listing.or_else(|error| match error.rpc_error() {
        Some(rpc_error) if rpc_error.code == code::METHOD_NOT_FOUND => Ok(Vec::new()),
        _ => Err(error),
    })
}

/// Like [`allow_unknown_method`], with a hint if the capability is undeclared. Undeclared lists are
/// still requested, because some servers omit the capability.
pub(super) fn allow_undeclared_list<T>(
    is_declared: bool,
    listing: Result<Vec<T>, Error>,
) -> Result<Vec<T>, Error> {
    allow_unknown_method(listing).map_err(|error| match error.kind() {
        ErrorKind::Rejected if !is_declared => {
            error.with_hint("the server does not declare this capability and may not support it")
        }
        _ => error,
    })
}

/// Finds the item called `name`, or fails with a suggestion. `kind` names the item type in the error.
pub(super) fn find_by_name<'a, T>(
    items: &'a [T],
    kind: &str,
    name: &str,
    get_name: fn(&T) -> &str,
) -> Result<&'a T, CliError> {
    let item = items.iter().find(|item| get_name(item) == name);
    let names = items.iter().map(get_name);
    item.ok_or_else(|| CliError::usage(describe_unknown_name(kind, name, names)))
}
