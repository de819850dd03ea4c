//! The `login` and `logout` commands.

use std::sync::Arc;

use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, HeaderValue, StatusCode};
use url::Url;

use super::connection::{ConnectionArgs, ResolvedServer};
use super::error::{CliError, Exit};
use super::terminal::{create_wire_trace, print_stderr};
use crate::auth::{CredentialStore, Grant, OAuth, Options, is_entra_endpoint};
use crate::client::{ErrorKind, Target};
use crate::report::escape::escape_line;
use crate::transport::{Authorizer, Challenge, Settings};

#[derive(clap::Subcommand)]
pub(super) enum AccountCommand {
    /// Sign in to a server in the browser and store the credentials
    Login(Box<LoginArgs>),
    /// Revoke and delete the stored credentials for a server
    Logout(Box<ServerArgs>),
}

#[derive(clap::Args)]
pub(super) struct LoginArgs {
    /// Print the sign-in URL instead of opening a browser
    #[arg(long)]
    no_browser: bool,
    /// Print each step of the sign-in and its requests to stderr, without secrets
    #[arg(long)]
    trace: bool,
    /// URL of a client ID metadata document, for authorization servers that support one
    #[arg(long, value_name = "URL", help_heading = "OAuth")]
    client_metadata_url: Option<Url>,
    /// Loopback redirect URI registered for the client [default: http://127.0.0.1:PORT/callback]
    #[arg(long, value_name = "URL", help_heading = "OAuth")]
    redirect_uri: Option<String>,
    /// Sign in although the metadata does not list the PKCE method S256, which is still used
    #[arg(long, help_heading = "OAuth")]
    allow_unlisted_pkce: bool,
    /// Sign in as if the server had returned 401 with this WWW-Authenticate value, such as `Bearer`
    #[arg(long, value_name = "VALUE", help_heading = "OAuth")]
    challenge: Option<HeaderValue>,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct ServerArgs {
    /// Server URL, or a server name from --config
    #[arg(required_unless_present = "server")]
    target: Option<String>,
    /// Server URL or name, as an alternative to the positional argument
    #[arg(long, short, value_name = "TARGET", conflicts_with = "target")]
    server: Option<String>,
    #[command(flatten)]
    connection: ConnectionArgs,
}

impl AccountCommand {
    pub(super) async fn run_command(self) -> Result<Exit, CliError> {
        match self {
            Self::Login(login) => login.run_command().await?,
            Self::Logout(server) => run_logout(&server).await?,
        }
        Ok(Exit::Success)
    }
}

impl LoginArgs {
    async fn run_command(self) -> Result<(), CliError> {
        let (url, settings) = self.server.resolve_url()?;
        let connection = &self.server.connection;
        if connection.oauth.client_credentials {
            let message = "`login` does not apply to --client-credentials";
            let hint = "pass the OAuth flags directly to the command that connects to the server";
            return Err(CliError::usage(message).with_hint(hint));
        }
        if settings.authorizer.is_none() {
            let message = "a static token is configured for this server, so stored credentials would be ignored";
            return Err(CliError::usage(message)
                .with_hint("remove the Authorization header, or unset MCP_AGENT_TOKEN"));
        }
        let mut options = Options {
            grant: Grant::browser(move |url| show_sign_in_url(url, !self.no_browser)),
            client_metadata_url: self.client_metadata_url,
            redirect_uri: self.redirect_uri,
            force_sign_in: true,
            trace: self.trace.then(create_wire_trace),
            ..connection.oauth.build_options()?
        };
        options.departures.allow_unlisted_pkce = self.allow_unlisted_pkce;
        let Some(credentials_path) = options.store.path().map(|path| path.display().to_string())
        else {
            let error = CliError::usage("cannot store credentials: no home directory was found");
            return Err(error.with_hint("set MCP_AGENT_CREDENTIALS to a file path"));
        };
        let oauth = Arc::new(OAuth::new(url.clone(), options));
        match self.challenge {
            Some(challenge) => handle_challenge(&oauth, &url, challenge).await?,
            None => self.server.sign_in_on_challenge(&oauth, self.trace).await?,
        }
        let Some(account) = oauth.get_sign_in_summary().await else {
            print_stderr(format_args!(
                "{} lists its tools without authentication and publishes no OAuth metadata.\n\
                 If the server rejects tool calls, rerun this command with --challenge Bearer.",
                Target::Http(url)
            ));
            return Ok(());
        };
        let mut summary = format!("Signed in to {} at {}", account.resource, account.issuer);
        if !account.scopes.is_empty() {
            summary += &format!(", requesting scopes {}", account.scopes.join(" "));
        }
        if !account.missing_scopes.is_empty() {
            summary += &format!(" (not granted: {})", account.missing_scopes.join(" "));
        }
        print_stderr(format_args!(
            "{}.\nThe credentials are stored in {credentials_path}.",
            escape_line(&summary)
        ));
        Ok(())
    }
}

impl ServerArgs {
    fn resolve_server(&self) -> Result<ResolvedServer, CliError> {
        let name = self.target.as_deref().or(self.server.as_deref());
        self.connection.resolve_server(name)
    }

    /// Prefers the server's 401 challenge, which names the authorization server and the scopes.
    async fn sign_in_on_challenge(&self, oauth: &Arc<OAuth>, trace: bool) -> Result<(), CliError> {
        let connect = async || {
            let builder = self
                .connection
                .create_builder(self.resolve_server()?, trace);
            Ok::<_, CliError>(builder.authorizer(oauth.clone()).connect().await)
        };
        let mut client = connect().await?;
        // Some gateways respond to a missing token with 403 and no challenge.
        if client
            .as_ref()
            .is_err_and(|error| error.status() == Some(StatusCode::FORBIDDEN))
            && oauth.get_sign_in_summary().await.is_none()
            && oauth.sign_in().await?
        {
            client = connect().await?;
        }
        let client = client?;
        let listing = client.list_tools().await;
        client.close().await;
        let is_signed_in = oauth.get_sign_in_summary().await.is_some();
        match listing {
            Err(error) if error.kind() == ErrorKind::Unauthorized => return Err(error.into()),
            _ if !is_signed_in => drop(oauth.sign_in().await?),
            _ => {}
        }
        Ok(())
    }

    fn resolve_url(&self) -> Result<(Url, Settings), CliError> {
        let server = self.resolve_server()?;
        match server.target {
            Target::Http(url) => Ok((url, server.settings)),
            target => Err(CliError::usage(format_args!("{target} is not a URL"))
                .with_hint("a stdio server reads credentials from its environment")),
        }
    }
}

async fn handle_challenge(oauth: &OAuth, url: &Url, value: HeaderValue) -> Result<(), CliError> {
    let challenge = Challenge {
        url,
        status: StatusCode::UNAUTHORIZED,
        headers: &HeaderMap::from_iter([(WWW_AUTHENTICATE, value)]),
        sent: None,
        attempt: 0,
    };
    match oauth.challenged(challenge).await? {
        true => Ok(()),
        false => Err(CliError::usage("--challenge must start with Bearer")),
    }
}

async fn run_logout(server: &ServerArgs) -> Result<(), CliError> {
    let (url, _) = server.resolve_url()?;
    let message = match CredentialStore::from_env().sign_out(&url).await? {
        None => format!("No credentials are stored for {}.", Target::Http(url)),
        Some(signed_out) => {
            let revocation = match signed_out.revoked {
                Ok(true) => "The tokens were revoked".to_owned(),
                Ok(false) => "No token was revoked".to_owned(),
                Err(error) => format!("Revoking the tokens failed: {}", error.message()),
            };
            format!("Signed out of {}. {revocation}.", signed_out.resource)
        }
    };
    print_stderr(escape_line(&message));
    Ok(())
}

fn show_sign_in_url(url: &Url, open_browser: bool) {
    print_stderr(format_args!(
        "Open this URL in a browser on this machine to sign in:\n\n  {url}\n"
    ));
    // Entra ID may show this error in the browser only, without redirecting.
    if is_entra_endpoint(url) && url.query_pairs().any(|(name, _)| name == "resource") {
        print_stderr(
            "If the page reports AADSTS901002 or AADSTS9010010, rerun with --omit-resource.",
        );
    }
    if open_browser && open::that_detached(url.as_str()).is_err() {
        print_stderr("Could not start a browser. Open the URL manually.");
    }
}
