//! Credential storage in a file or in memory.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize, de::IgnoredAny};
use tokio::sync::{Mutex, MutexGuard};
use url::Url;

use super::account::Account;
use super::errors::wrap_error;
use super::server_key::{score_account, score_key};
use crate::Error;
use crate::atomic_file::{AtomicFile, Permissions, lock_file};

/// Stores credentials by issuer and resource. The default store is in memory, and clones share it.
///
/// A file is readable only by its owner and is replaced atomically. A file lock serializes updates,
/// so that two processes never use the same refresh token.
#[derive(Clone, Default)]
pub struct CredentialStore {
    file: Option<PathBuf>,
    memory: Arc<Mutex<Vec<Account>>>,
}

const FORMAT_VERSION: u32 = 1;

/// Disk space reserved for new tokens. HTTP servers accept no larger header.
const TOKEN_RESERVE_BYTES: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
struct CredentialsFile<Accounts> {
    version: u32,
    accounts: Accounts,
}

impl CredentialStore {
    /// Uses the file in `MCP_AGENT_CREDENTIALS`, or else `mcp-agent/credentials.json` in the user's
    /// local data directory. Falls back to an in-memory store if there is no such directory.
    pub fn from_env() -> Self {
        std::env::var_os("MCP_AGENT_CREDENTIALS")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
            .or_else(|| Some(dirs::data_local_dir()?.join("mcp-agent/credentials.json")))
            .map_or_else(Self::default, Self::from_path)
    }

    /// Uses the credentials file at `file`, which is created on the first write.
    pub fn from_path(file: impl Into<PathBuf>) -> Self {
        Self {
            file: Some(file.into()),
            ..Self::default()
        }
    }

    /// Returns the path of the credentials file, or `None` for an in-memory store.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Returns a snapshot of the accounts. It creates no file and takes no file lock.
    pub(super) async fn read_accounts(&self) -> Result<Vec<Account>, Error> {
        match &self.file {
            Some(path) => read_file(path),
            None => Ok(self.memory.lock().await.clone()),
        }
    }

    /// Locks the accounts against other tasks and processes until the guard is dropped.
    pub(super) async fn lock_accounts(&self) -> Result<StoreGuard<'_>, Error> {
        let mut accounts = self.memory.lock().await;
        let mut file = None;
        if let Some(path) = &self.file {
            let lock = acquire_file_lock(path).await;
            let lock = lock.map_err(|error| create_store_error("lock", path, error))?;
            *accounts = read_file(path)?;
            file = Some((path.as_path(), lock));
        }
        Ok(StoreGuard {
            accounts,
            file,
            reserved: None,
        })
    }
}

crate::text::impl_opaque_debug!(CredentialStore);

pub(super) struct StoreGuard<'a> {
    pub accounts: MutexGuard<'a, Vec<Account>>,
    file: Option<(&'a Path, File)>,
    reserved: Option<AtomicFile>,
}

impl StoreGuard<'_> {
    /// Returns the stored account that has the issuer and resource of `account`.
    pub(super) fn find_stored_account(&self, account: &Account) -> Option<&Account> {
        let (issuer, resource) = (&account.issuer, &account.resource);
        (self.accounts.iter()).find(|stored| stored.is_for_resource(issuer, resource))
    }

    /// Saves `account`, and removes the keys that it supersedes for `server` from other accounts.
    pub(super) fn save_account(&mut self, mut account: Account, server: &Url) -> Result<(), Error> {
        if let Some(previous) = self.find_stored_account(&account) {
            account.servers.extend(previous.servers.iter().cloned());
        }
        let score = score_account(&account, server);
        let is_replaced =
            |key: &String| account.servers.contains(key) || score_key(key, server) > score;
        self.accounts.retain_mut(|other| {
            other.servers.retain(|key| !is_replaced(key));
            !other.servers.is_empty()
        });
        self.accounts.push(account);
        self.save_accounts()
    }

    /// Ensures that the next [`Self::save_accounts`] can store new tokens: verifies that the file
    /// can be replaced, and preallocates disk space.
    pub(super) fn reserve_space(&mut self) -> Result<(), Error> {
        let Some((path, _)) = self.file else {
            return Ok(());
        };
        self.save_accounts()?;
        let reserved = AtomicFile::create(path, Permissions::OwnerOnly).and_then(|mut file| {
            file.reserve(fs::metadata(path)?.len() + TOKEN_RESERVE_BYTES)?;
            Ok(file)
        });
        self.reserved = Some(reserved.map_err(|error| create_store_error("write", path, error))?);
        Ok(())
    }

    pub(super) fn save_accounts(&mut self) -> Result<(), Error> {
        let Some((path, _)) = self.file else {
            return Ok(());
        };
        let create = || AtomicFile::create(path, Permissions::OwnerOnly);
        let file = self.reserved.take().map_or_else(create, Ok);
        (file.and_then(|file| write_file(file, &self.accounts)))
            .map_err(|error| create_store_error("write", path, error))
    }
}

fn read_file(path: &Path) -> Result<Vec<Account>, Error> {
    let bytes = match fs::read(path) {
        Ok(bytes) if !bytes.is_empty() => bytes,
        Err(error) if error.kind() != ErrorKind::NotFound => {
            return Err(create_store_error("read", path, error));
        }
        _ => return Ok(Vec::new()),
    };
    let create_format_error =
        |reason, hint| create_store_error("read", path, io::Error::other(reason)).with_hint(hint);
    // Only the line number is reported: serde's message could quote a token.
    let to_parse_error = |error: serde_json::Error| {
        let reason = format!("invalid content at line {}", error.line());
        create_format_error(reason, "delete the file, and sign in again")
    };
    // The version is checked first, because `accounts` may have another shape in another version.
    let CredentialsFile::<Option<IgnoredAny>> { version, .. } =
        serde_json::from_slice(&bytes).map_err(to_parse_error)?;
    if version != FORMAT_VERSION {
        let reason = format!("unsupported `version` {version}, expected {FORMAT_VERSION}");
        let hint = "upgrade, or set MCP_AGENT_CREDENTIALS to another file";
        return Err(create_format_error(reason, hint));
    }
    let document: CredentialsFile<_> = serde_json::from_slice(&bytes).map_err(to_parse_error)?;
    Ok(document.accounts)
}

fn write_file(file: AtomicFile, accounts: &[Account]) -> io::Result<()> {
    let document = CredentialsFile {
        version: FORMAT_VERSION,
        accounts,
    };
    file.commit(&serde_json::to_vec_pretty(&document)?)
}

/// Locks a separate `.lock` file, because each write replaces the credentials file.
async fn acquire_file_lock(path: &Path) -> io::Result<File> {
    let (mut directory, mut options) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        directory.mode(0o700);
        options.mode(0o600);
    }
    // Creating the empty path, which is the parent of a bare file name, does nothing.
    let parent = path.parent().unwrap_or(Path::new(""));
    directory.recursive(true).create(parent)?;
    let options = options.write(true).create(true).truncate(false);
    let file = options.open(path.with_added_extension("lock"))?;
    lock_file(&file).await?;
    Ok(file)
}

fn create_store_error(operation: &str, path: &Path, cause: io::Error) -> Error {
    let context = format!("cannot {operation} the credentials in {}", path.display());
    wrap_error(context, cause)
}
