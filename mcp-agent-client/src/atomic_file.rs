//! Atomic file writes: a reader sees either the old or the new content, never a partial write.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

const MAX_SYMLINKS: usize = 40;
/// Exceeds the timeouts of the requests that a process makes while it has the lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(120);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A pending write. Dropping it leaves the destination unchanged.
pub(crate) struct AtomicFile {
    destination: PathBuf,
    /// `None` for a device or a pipe, which cannot be replaced and is written directly.
    temporary: Option<NamedTempFile>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Permissions {
    /// The permissions of the replaced file, or the defaults for a new file.
    Preserve,
    OwnerOnly,
}

impl AtomicFile {
    /// Prepares to replace the file at `path`, or the file that it links to.
    pub(crate) fn create(path: &Path, permissions: Permissions) -> io::Result<Self> {
        let destination = resolve_symlinks(path)?;
        let existing = fs::metadata(&destination).ok();
        if existing.as_ref().is_some_and(fs::Metadata::is_dir) {
            return Err(ErrorKind::IsADirectory.into());
        }
        let is_stream =
            |metadata: &fs::Metadata| !metadata.is_file() || is_descriptor(&destination);
        if existing.as_ref().is_some_and(is_stream) {
            return Ok(Self {
                destination,
                temporary: None,
            });
        }
        let temporary = create_temporary(&destination, permissions)?;
        if let Some(existing) = existing {
            // Only root can change the owner. For other users, the error is ignored.
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                fchown(&temporary, Some(existing.uid()), Some(existing.gid())).ok();
            }
            if permissions != Permissions::OwnerOnly {
                // Tests for write permission, because a rename would also replace a read-only file.
                File::options().write(true).open(&destination)?;
                (temporary.as_file()).set_permissions(existing.permissions())?;
            }
        }
        Ok(Self {
            destination,
            temporary: Some(temporary),
        })
    }

    /// Preallocates `length` bytes, so that a commit of up to that size cannot run out of disk space.
    pub(crate) fn reserve(&mut self, length: u64) -> io::Result<()> {
        let Some(file) = self.temporary.as_mut().map(NamedTempFile::as_file_mut) else {
            return Ok(());
        };
        io::copy(&mut io::repeat(b' ').take(length), file)?;
        file.rewind()
    }

    pub(crate) fn commit(self, content: &[u8]) -> io::Result<()> {
        let Some(mut temporary) = self.temporary else {
            let mut device = File::options().append(true).open(&self.destination)?;
            return device.write_all(content);
        };
        write_content(temporary.as_file_mut(), content)?;
        temporary.persist(&self.destination)?;
        Ok(())
    }
}

/// Writes a new file. Fails with `AlreadyExists` if `path` exists, even as a dangling symlink.
pub(crate) fn write_new(path: &Path, content: &[u8]) -> io::Result<()> {
    if path.symlink_metadata().is_ok() {
        return Err(ErrorKind::AlreadyExists.into());
    }
    let mut temporary = create_temporary(path, Permissions::Preserve)?;
    write_content(temporary.as_file_mut(), content)?;
    temporary.persist_noclobber(path)?;
    Ok(())
}

/// Acquires an exclusive lock on `file`, which is released when the file is closed.
pub(crate) async fn lock_file(file: &File) -> io::Result<()> {
    let started = Instant::now();
    // Polls, because a thread blocked on the lock would delay exit on Ctrl-C.
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_TIMEOUT => {
                let message = format!("another process has held the lock for {LOCK_TIMEOUT:?}");
                return Err(io::Error::new(ErrorKind::TimedOut, message));
            }
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
        }
    }
}

/// Returns the absolute path of the file that `path` names, which need not exist.
pub(crate) fn resolve_symlinks(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_SYMLINKS {
        let has_trailing_slash = path.to_string_lossy().ends_with(std::path::is_separator);
        let (Some(directory), Some(name), false) =
            (path.parent(), path.file_name(), has_trailing_slash)
        else {
            return Err(ErrorKind::IsADirectory.into());
        };
        let directory = directory.canonicalize()?;
        let resolved = directory.join(name);
        if !resolved.is_symlink() || is_descriptor(&resolved) {
            return Ok(resolved);
        }
        path = directory.join(resolved.read_link()?);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Whether `resolved` names an open file descriptor, as `/dev/stdout` and `/dev/fd/3` do.
fn is_descriptor(resolved: &Path) -> bool {
    resolved.starts_with("/proc") || resolved.starts_with("/dev/fd")
}

fn create_temporary(destination: &Path, permissions: Permissions) -> io::Result<NamedTempFile> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    {
        use std::os::unix::fs::OpenOptionsExt;
        let is_private = permissions == Permissions::OwnerOnly;
        options.mode(if is_private { 0o600 } else { 0o666 });
    }
    let directory = destination.parent().unwrap_or(Path::new("."));
    tempfile::Builder::new().make_in(directory, |path| options.open(path))
}

fn write_content(file: &mut File, content: &[u8]) -> io::Result<()> {
    file.write_all(content)?;
    file.set_len(content.len() as u64)?;
    file.sync_all()
}
