//! The command-line flags that enable the authorization server.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::Builder;
use crate::layers::{Layers, ServerOption};
use crate::oauth::{DEFAULT_TOKEN_LIFETIME, OAuthServer};

/// Many clients store `expires_in` in 32 bits, or add it to the current time.
const MAX_TOKEN_LIFETIME: Duration = Duration::from_hours(365 * 24);

/// The flags that the reference server and `mcp-agent mock` share.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct OAuthArgs {
    /// Require OAuth, with a built-in authorization server that approves every sign-in (not access control)
    #[arg(long, conflicts_with = "stdio", help_heading = "Test bench")]
    oauth: bool,

    /// Lifetime of the access tokens of --oauth, such as 5s [default: 1h]
    #[arg(long, value_name = "TIME", requires = "oauth", value_parser = parse_lifetime)]
    #[arg(conflicts_with = "stdio", help_heading = "Test bench")]
    token_lifetime: Option<Duration>,
}

impl OAuthArgs {
    /// Adds the authorization server to `builder`, if `--oauth` is set. Fails if it is not set and
    /// one of `layers` requires it.
    pub fn configure_server(&self, builder: Builder, layers: &Layers) -> Result<Builder> {
        if self.oauth {
            let lifetime = self.token_lifetime.unwrap_or(DEFAULT_TOKEN_LIFETIME);
            return Ok(builder.oauth(OAuthServer::default().token_lifetime(lifetime)));
        }
        match layers.find_dependent_layer(ServerOption::OAuth) {
            Some(layer) => bail!("{} requires --oauth", layer.name),
            None => Ok(builder),
        }
    }
}

fn parse_lifetime(text: &str) -> Result<Duration, String> {
    let lifetime = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    match (Duration::from_secs(1)..=MAX_TOKEN_LIFETIME).contains(&lifetime) {
        true => Ok(lifetime),
        false => Err("the lifetime must be between 1s and 365days".into()),
    }
}
