//! The OAuth client. Only this module of `auth` depends on oauth2, axum and dirs.

mod account;
mod authorizer;
mod browser_flow;
mod callback;
mod client_authentication;
mod client_key;
mod departures;
mod discovery;
mod endpoints;
mod entra;
mod errors;
mod metadata;
mod options;
mod refresh;
mod registration;
mod scopes;
mod server_key;
mod sign_in;
mod sign_out;
mod steps;
mod store;
mod token;

pub use authorizer::{OAuth, SignInSummary};
pub use client_key::ClientKey;
pub use departures::Departures;
#[cfg(feature = "cli")]
pub(crate) use entra::is_entra_endpoint;
pub use options::{Grant, Issuer, Options, PreRegistered};
pub use refresh::renewals_finished;
pub use sign_out::SignOutSummary;
pub use store::CredentialStore;
