//! The environment of one client run: an empty home directory, so that stored credentials reach
//! neither another run nor the user's own store.

use std::env;
use std::path::{Path, PathBuf};

/// The variables that locate credential stores, with their paths in the temporary home directory.
const STORE_VARIABLES: [(&str, &str); 9] = [
    ("HOME", ""),
    ("USERPROFILE", ""),
    ("APPDATA", "AppData/Roaming"),
    ("LOCALAPPDATA", "AppData/Local"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("MCP_AGENT_CREDENTIALS", "mcp-agent-credentials.json"),
];

/// The variables that locate toolchains and package caches, with their default paths in the user's
/// home directory. The client could not start without them.
const TOOLCHAIN_VARIABLES: [(&str, &str); 14] = [
    ("ASDF_DATA_DIR", ".asdf"),
    ("CARGO_HOME", ".cargo"),
    ("GOCACHE", ".cache/go-build"),
    ("GOPATH", "go"),
    ("MISE_CONFIG_DIR", ".config/mise"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("npm_config_cache", ".npm"),
    ("npm_config_userconfig", ".npmrc"),
    ("PYENV_ROOT", ".pyenv"),
    ("PYTHONUSERBASE", ".local"),
    ("RUSTUP_HOME", ".rustup"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("VOLTA_HOME", ".volta"),
];

/// The user's credentials for other servers, which would replace the sign-in.
pub(super) const CREDENTIAL_VARIABLES: [&str; 2] = ["MCP_AGENT_TOKEN", "MCP_AGENT_CLIENT_SECRET"];

/// Returns the variables that make `home` the client's home directory.
pub(super) fn list_home_variables(home: &Path) -> Vec<(&'static str, PathBuf)> {
    let store_variables = STORE_VARIABLES.map(|(name, path)| match path {
        "" => (name, home.to_owned()),
        _ => (name, home.join(path)),
    });
    let user_home = env::home_dir();
    let toolchain_variables = TOOLCHAIN_VARIABLES.into_iter().filter_map(|(name, path)| {
        let path = user_home.as_ref()?.join(path);
        (env::var_os(name).is_none() && path.exists()).then_some((name, path))
    });
    Vec::from_iter(store_variables.into_iter().chain(toolchain_variables))
}
