//! Appends whole lines to a recording: immediately at a low rate, and in batches under load.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::runtime::Handle;

use super::{RecordingError, RecordingReader};

/// The maximum time for which a line stays in the buffer.
const FLUSH_INTERVAL: Duration = Duration::from_millis(20);
const UNBUFFERED_LINES_PER_INTERVAL: usize = 64;
const MAX_BUFFER_BYTES: usize = 64 << 10;

/// A recording that is open for appending. Clones share the file, and the last one flushes it.
///
/// Writes block, so a slow file slows the traffic instead of growing a queue.
#[derive(Clone)]
pub struct RecordingFile(Arc<Mutex<Output>>);

struct Output {
    file: File,
    buffer: Vec<u8>,
    /// The number of lines in the current flush interval.
    line_count: usize,
    /// The first write error, after which nothing more is written.
    error: Option<io::Error>,
}

impl RecordingFile {
    /// Opens or creates the file at `path`. Only its owner can read a new file.
    ///
    /// # Errors
    ///
    /// Fails without changing an existing file that is not a UTF-8 recording of this version.
    pub fn open(path: &Path) -> Result<Self, RecordingError> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.append(true).create(true).open(path)?;
        let metadata = file.metadata()?;
        let has_content = metadata.is_file() && metadata.len() > 0;
        let needs_line_break = has_content && check_existing_file(path)? != b'\n';
        Ok(Self(Arc::new(Mutex::new(Output {
            file,
            buffer: Vec::from_iter(needs_line_break.then_some(b'\n')),
            line_count: 0,
            error: None,
        }))))
    }

    /// Writes the buffered lines. Returns the error that stopped the recording, if there was one.
    pub fn flush(&self) -> io::Result<()> {
        let mut output = self.0.lock();
        output.write_buffer();
        let copy_error = |error: &io::Error| Err(io::Error::new(error.kind(), error.to_string()));
        output.error.as_ref().map_or(Ok(()), copy_error)
    }

    pub(super) fn append_line(&self, line: &impl Serialize) {
        let mut output = self.0.lock();
        serde_json::to_writer(&mut output.buffer, line).expect("a line has only string keys");
        output.buffer.push(b'\n');
        output.line_count += 1;
        if output.line_count == 1 {
            match Handle::try_current() {
                Ok(runtime) => drop(runtime.spawn(self.clone().end_interval())),
                Err(_) => output.line_count = 0,
            }
        }
        if output.line_count <= UNBUFFERED_LINES_PER_INTERVAL
            || output.buffer.len() >= MAX_BUFFER_BYTES
        {
            output.write_buffer();
        }
    }

    async fn end_interval(self) {
        tokio::time::sleep(FLUSH_INTERVAL).await;
        let mut output = self.0.lock();
        output.line_count = 0;
        output.write_buffer();
    }
}

impl Output {
    /// One `write` of whole lines, so that the lines of other processes cannot split a line.
    fn write_buffer(&mut self) {
        if self.error.is_none()
            && let Err(error) = self.file.write_all(&self.buffer)
        {
            tracing::error!("the recording has stopped, because a write failed: {error}");
            self.error = Some(error);
        }
        self.buffer.clear();
        self.buffer.shrink_to(2 * MAX_BUFFER_BYTES);
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.write_buffer();
    }
}

/// Checks that lines can be appended to the non-empty file at `path`. Returns its last byte.
fn check_existing_file(path: &Path) -> Result<u8, RecordingError> {
    RecordingReader::open(path)?.read_first_header()?;
    let (mut file, mut first, mut last) = (File::open(path)?, [0], [0]);
    file.read_exact(&mut first)?;
    if matches!(first, [0xfe | 0xff]) {
        let message = "cannot append to a UTF-16 file; save it as UTF-8";
        return Err(io::Error::new(io::ErrorKind::InvalidData, message).into());
    }
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok(last[0])
}
