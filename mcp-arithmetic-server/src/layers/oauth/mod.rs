//! The quirks and faults of the [authorization server](crate::oauth).
//!
//! They edit its requests and responses, and invalidate tokens through its public methods, so that
//! every later rejection comes from the server itself.

mod discovery;
mod tokens;

use super::prelude::*;

pub(super) fn create_quirks() -> Vec<Layer> {
    [tokens::create_quirks(), discovery::create_quirks()].concat()
}

pub(super) fn create_faults() -> Vec<Layer> {
    [tokens::create_faults(), discovery::create_faults()].concat()
}

fn create_oauth_layer(name: &'static str) -> Layer {
    Layer::from_name(name)
        .transports(ANY_HTTP)
        .required_option(ServerOption::OAuth)
        .when(|call| call.oauth.is_some())
}
