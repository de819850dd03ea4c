//! The key of a server in the store: its canonical URI, plus the query parameters that its resource
//! identifier also has. These distinguish tenants on one path. Other parameters may be secrets.

use std::collections::BTreeSet;

use url::{Url, form_urlencoded};

use super::account::Account;
use super::metadata::to_canonical_uri;

/// The name and value of a query parameter.
pub(super) type Parameter = (String, String);

pub(super) fn build_server_key(server: &Url, resource: &str) -> String {
    to_base_url(server) + &encode_query(get_shared_parameters(server, resource))
}

/// Returns the query with a leading `?`, or an empty string if there are no `pairs`.
pub(super) fn encode_query(pairs: impl IntoIterator<Item = Parameter>) -> String {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish();
    if query.is_empty() {
        query
    } else {
        format!("?{query}")
    }
}

pub(super) fn get_shared_parameters(server: &Url, resource: &str) -> BTreeSet<Parameter> {
    &parse_query(server.as_str()) & &parse_query(resource)
}

/// Returns the index of the account whose key best matches `server`.
pub(super) fn find_account_index(accounts: &[Account], server: &Url) -> Option<usize> {
    let server_parameters = parse_query(server.as_str());
    let is_conflicting = |parameter: &Parameter| {
        let has_name = (server_parameters.iter()).any(|(name, _)| *name == parameter.0);
        has_name && !server_parameters.contains(parameter)
    };
    let candidates = accounts.iter().enumerate().filter_map(|(index, account)| {
        let score = score_account(account, server)?;
        (!parse_query(&account.resource).iter().any(is_conflicting)).then_some((score, index))
    });
    candidates.max().map(|(_, index)| index)
}

/// Returns the highest [`score_key`] among the keys of `account`.
pub(super) fn score_account(account: &Account, server: &Url) -> Option<usize> {
    let keys = account.servers.iter();
    keys.filter_map(|key| score_key(key, server)).max()
}

/// Returns the number of query parameters in `key`, or `None` if `key` does not match `server`.
pub(super) fn score_key(key: &str, server: &Url) -> Option<usize> {
    let key_parameters = parse_query(key);
    (has_same_base_url(key, server) && key_parameters.is_subset(&parse_query(server.as_str())))
        .then_some(key_parameters.len())
}

pub(super) fn has_same_base_url(key: &str, server: &Url) -> bool {
    key.split('?').next() == Some(&to_base_url(server))
}

/// Omits a trailing slash, because users enter URLs both with and without one.
fn to_base_url(server: &Url) -> String {
    to_canonical_uri(server).trim_end_matches('/').to_owned()
}

fn parse_query(url: &str) -> BTreeSet<Parameter> {
    let url = Url::parse(url);
    (url.iter().flat_map(|url| url.query_pairs().into_owned())).collect()
}
