//! The OAuth options that all commands share.

use super::error::CliError;
use crate::auth::{ClientKey, CredentialStore, Departures, Grant, Issuer, Options, PreRegistered};

#[derive(clap::Args, Clone, Default)]
pub(super) struct OAuthArgs {
    /// ID of a pre-registered client; set its secret, if any, in MCP_AGENT_CLIENT_SECRET
    #[arg(long, value_name = "ID", help_heading = "OAuth")]
    client_id: Option<String>,
    /// Issuer URL of the client's authorization server; the secret is sent only to this issuer
    #[arg(long, value_name = "URL", requires = "client_id")]
    #[arg(help_heading = "OAuth")]
    issuer: Option<String>,
    /// PEM file with the client's private key, for `private_key_jwt` instead of a secret
    #[arg(long, value_name = "FILE", requires = "client_id", value_parser = read_key_file)]
    #[arg(help_heading = "OAuth")]
    client_key: Option<KeyFile>,
    /// ID under which the authorization server knows that key (`kid`)
    #[arg(
        long,
        value_name = "ID",
        requires = "client_key",
        help_heading = "OAuth"
    )]
    client_key_id: Option<String>,
    /// Use the client credentials grant, which needs no user and stores no token
    #[arg(long, requires = "client_id", help_heading = "OAuth")]
    pub client_credentials: bool,
    /// OAuth scope to request; can be repeated
    #[arg(long, help_heading = "OAuth")]
    scope: Vec<String>,
    /// Send no `resource` parameter, for a provider that rejects it; `login` stores this choice
    #[arg(long, help_heading = "OAuth")]
    omit_resource: bool,
    /// Accept metadata that names another issuer on the same origin; `login` stores this choice
    #[arg(long, help_heading = "OAuth")]
    allow_issuer_alias: bool,
}

/// Read once, while the arguments are parsed, because the file may be a pipe.
#[derive(Clone)]
struct KeyFile {
    path: String,
    key: ClientKey,
}

fn read_key_file(path: &str) -> Result<KeyFile, crate::Error> {
    Ok(KeyFile {
        path: path.to_owned(),
        key: ClientKey::from_file(path)?,
    })
}

const SECRET_VARIABLE: &str = "MCP_AGENT_CLIENT_SECRET";

impl OAuthArgs {
    /// Converts these options back to command-line arguments.
    pub(super) fn to_words(&self) -> Vec<&str> {
        let values = [
            ("--client-id", self.client_id.as_deref()),
            ("--issuer", self.issuer.as_deref()),
            ("--client-key", self.get_key_path()),
            ("--client-key-id", self.client_key_id.as_deref()),
        ];
        let values = values
            .into_iter()
            .filter_map(|(flag, value)| Some([flag, value?]));
        let scopes = self.scope.iter().map(|scope| ["--scope", scope]);
        let switches = [
            self.client_credentials.then_some("--client-credentials"),
            self.omit_resource.then_some("--omit-resource"),
            self.allow_issuer_alias.then_some("--allow-issuer-alias"),
        ];
        let switches = switches.into_iter().flatten();
        values.chain(scopes).flatten().chain(switches).collect()
    }

    pub(super) fn get_key_path(&self) -> Option<&str> {
        Some(&self.client_key.as_ref()?.path)
    }

    /// Builds options for stored or client credentials, which never open a browser.
    pub(super) fn build_options(&self) -> Result<Options, CliError> {
        let secret = std::env::var(SECRET_VARIABLE).unwrap_or_default();
        let secret = Some(secret.trim().to_owned()).filter(|secret| !secret.is_empty());
        let client_key = (self.client_key.as_ref()).map(|file| match &self.client_key_id {
            Some(id) => file.key.clone().with_id(id),
            None => file.key.clone(),
        });
        let grant = match (
            self.client_credentials,
            secret.is_some() || client_key.is_some(),
        ) {
            (false, _) => Grant::StoredOnly,
            (true, true) => Grant::ClientCredentials,
            (true, false) => {
                let message = format!(
                    "--client-credentials requires a client secret in {SECRET_VARIABLE}, or --client-key"
                );
                return Err(CliError::usage(message));
            }
        };
        let issuer = self.issuer.clone().map_or(Issuer::Unknown, Issuer::Exactly);
        let scopes = self.scope.iter().flat_map(|scope| scope.split_whitespace());
        Ok(Options {
            grant,
            store: CredentialStore::from_env(),
            client: (self.client_id.clone()).map(|id| PreRegistered { id, secret, issuer }),
            scopes: scopes.map(str::to_owned).collect(),
            client_key,
            departures: Departures {
                omit_resource: self.omit_resource,
                allow_issuer_alias: self.allow_issuer_alias,
                ..Departures::default()
            },
            ..Options::default()
        })
    }
}
