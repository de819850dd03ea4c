//! A browser for unattended sign-ins. Its executable is a script that appends its argument to a file,
//! and this process fetches each URL in that file. The script therefore needs no HTTP client, and
//! returns at once.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::redirect::{Attempt, Policy};
use shared_protocol::host::is_loopback;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

/// The commands that libraries run if they ignore `BROWSER`.
const COMMAND_NAMES: [&str; 2] = ["xdg-open", "open"];
const URL_FILE_NAME: &str = "urls";
const SCRIPT: &str = "#!/bin/sh\nprintf '%s\\n' \"$@\" >> \"${0%/*}/urls\"\n";
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_URL_FILE_BYTES: u64 = 256 * 1024;
const MAX_REDIRECTS: usize = 10;

/// Dropping it stops fetching URLs.
pub(super) struct Browser {
    directory: PathBuf,
    _task: AbortOnDropHandle<io::Result<()>>,
}

impl Browser {
    /// Creates `directory`, and the executables in it.
    pub(super) fn start(directory: PathBuf) -> io::Result<Self> {
        fs::create_dir(&directory)?;
        for name in COMMAND_NAMES {
            write_script(&directory.join(name))?;
        }
        let url_file = fs::File::create_new(directory.join(URL_FILE_NAME))?;
        let http = (reqwest::Client::builder().no_proxy().tls_certs_only([]))
            .redirect(Policy::custom(follow_loopback_redirect))
            .build()
            .map_err(io::Error::other)?;
        let task = tokio::spawn(fetch_urls(url_file.into(), http));
        Ok(Self {
            directory,
            _task: AbortOnDropHandle::new(task),
        })
    }

    /// Returns the variables that select this browser.
    pub(super) fn list_variables(&self) -> io::Result<[(&'static str, OsString); 2]> {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let directories = [self.directory.clone()].into_iter();
        let path = std::env::join_paths(directories.chain(std::env::split_paths(&inherited)));
        Ok([
            ("BROWSER", self.directory.join(COMMAND_NAMES[0]).into()),
            ("PATH", path.map_err(io::Error::other)?),
        ])
    }
}

fn write_script(path: &Path) -> io::Result<()> {
    fs::write(path, SCRIPT)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

async fn fetch_urls(url_file: tokio::fs::File, http: reqwest::Client) -> io::Result<()> {
    let mut reader = BufReader::new(url_file.take(MAX_URL_FILE_BYTES));
    let (mut line, mut requests) = (Vec::new(), JoinSet::new());
    loop {
        reader.read_until(b'\n', &mut line).await?;
        if !line.ends_with(b"\n") {
            tokio::time::sleep(POLL_INTERVAL).await;
            continue;
        }
        if let Ok(url) = Url::parse(&String::from_utf8_lossy(&line))
            && is_loopback_url(&url)
        {
            // A client may keep the connection of its callback open, so requests are not awaited.
            requests.spawn(http.get(url).send());
        }
        line.clear();
    }
}

fn follow_loopback_redirect(attempt: Attempt<'_>) -> reqwest::redirect::Action {
    match is_loopback_url(attempt.url()) && attempt.previous().len() <= MAX_REDIRECTS {
        true => attempt.follow(),
        false => attempt.stop(),
    }
}

fn is_loopback_url(url: &Url) -> bool {
    url.scheme() == "http" && url.host_str().is_some_and(is_loopback)
}
