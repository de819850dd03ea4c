//! Renders content blocks as text. Binary content is described, or saved with `--save`.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use shared_protocol::mcp::{Content, ResourceContents};

use crate::atomic_file::write_new;
use crate::cli::error::CliError;
use crate::cli::output_file::get_write_error_exit;

/// Renders content blocks, and saves them to `directory` if it is set.
pub(super) struct ContentRenderer {
    directory: Option<PathBuf>,
    /// The last numeric suffix used to resolve a file name collision. It only increases.
    last_suffix: usize,
}

impl ContentRenderer {
    /// Creates `directory` and tests that it is writable, so that this cannot fail after the tool call.
    pub(super) fn new(directory: Option<PathBuf>) -> Result<Self, CliError> {
        if let Some(directory) = &directory {
            fs::create_dir_all(directory)
                .and_then(|()| tempfile::tempfile_in(directory)?.write_all(&[0]))
                .map_err(|error| describe_save_error(directory, &error))?;
        }
        Ok(Self {
            directory,
            last_suffix: 1,
        })
    }

    /// Returns the text of `content`, or a description of it.
    pub(super) fn render_block(&mut self, content: &Content) -> Result<String, CliError> {
        match content {
            Content::Text(content) => Ok(content.text.clone()),
            Content::Image(media) => {
                self.render_base64("image", Some(&media.mime_type), &media.data)
            }
            Content::Audio(media) => {
                self.render_base64("audio", Some(&media.mime_type), &media.data)
            }
            Content::ResourceLink(link) => Ok(format!("[link to {}]", link.uri)),
            Content::Resource(embedded) => self.render_resource(&embedded.resource),
            Content::Other(block) => {
                let kind = block["type"].as_str().unwrap_or("untyped");
                Ok(format!(
                    "[{kind} content in an unsupported format; use --json to print it]"
                ))
            }
        }
    }

    pub(super) fn render_resource(
        &mut self,
        resource: &ResourceContents,
    ) -> Result<String, CliError> {
        let (uri, mime_type) = (&resource.uri, resource.mime_type.as_deref());
        let text = resource.text.as_deref().unwrap_or("");
        match &resource.blob {
            Some(blob) if text.is_empty() => self.render_base64(uri, mime_type, blob),
            _ if self.directory.is_some() => self.save_or_describe(uri, mime_type, text.as_bytes()),
            _ => Ok(text.to_owned()),
        }
    }

    fn render_base64(
        &mut self,
        name: &str,
        mime_type: Option<&str>,
        base64: &str,
    ) -> Result<String, CliError> {
        // Encoders differ in line breaks, padding and alphabet, and some write a `data:` URL.
        let data = base64
            .split_once(";base64,")
            .map_or(base64, |(_, data)| data);
        let to_standard_alphabet = |byte: u8| match byte {
            b'-' => Some(b'+'),
            b'_' => Some(b'/'),
            _ => (byte != b'=' && !byte.is_ascii_whitespace()).then_some(byte),
        };
        let base64 = Vec::from_iter(data.bytes().filter_map(to_standard_alphabet));
        match STANDARD_NO_PAD.decode(base64) {
            Ok(bytes) => self.save_or_describe(name, mime_type, &bytes),
            Err(_) if self.directory.is_none() => Ok(format!("[{name}: not valid base64]")),
            Err(error) => Err(CliError::failed(format_args!(
                "{name} is not valid base64: {error}"
            ))),
        }
    }

    fn save_or_describe(
        &mut self,
        name: &str,
        mime_type: Option<&str>,
        bytes: &[u8],
    ) -> Result<String, CliError> {
        let kind = mime_type.unwrap_or("unknown type");
        let description = format!("{name}: {kind}, {} bytes", bytes.len());
        let Some(directory) = &self.directory else {
            return Ok(format!("[{description}; use --save DIR to save it]"));
        };
        let (stem, extension) = derive_file_name(name, mime_type);
        let mut path = directory.join(format!("{stem}.{extension}"));
        loop {
            match write_new(&path, bytes) {
                Ok(()) => return Ok(format!("[{description}, saved as {}]", path.display())),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => self.last_suffix += 1,
                Err(error) => return Err(describe_save_error(&path, &error)),
            }
            path = directory.join(format!("{stem}-{}.{extension}", self.last_suffix));
        }
    }
}

/// Returns a file stem and extension, with path separators and leading dots removed from the untrusted `uri`.
fn derive_file_name(uri: &str, mime_type: Option<&str>) -> (String, String) {
    let sanitize_part = |part: Option<&std::ffi::OsStr>, length| {
        let text = String::from_iter(part?.to_str()?.chars().take(length));
        let text = text.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '.', "_");
        Some(text.trim_matches(['_', '-', '.']).to_owned()).filter(|text| !text.is_empty())
    };
    let path = uri.split(['?', '#']).next().unwrap_or(uri);
    let last_segment = path.trim_end_matches('/').rsplit(['/', '\\', ':']).next();
    let last_segment = Path::new(last_segment.unwrap_or(path));
    let stem = sanitize_part(last_segment.file_stem(), 48).unwrap_or("content".into());
    let extension =
        sanitize_part(last_segment.extension(), 10).or_else(|| guess_extension(mime_type?));
    (stem, extension.unwrap_or("bin".into()))
}

fn guess_extension(mime_type: &str) -> Option<String> {
    let essence = mime_type.split(';').next()?.trim();
    let extensions = mime_guess::get_mime_extensions_str(essence)?;
    // The list is alphabetical, so the common extension is rarely first.
    let preferred = [essence.rsplit('/').next()?, "txt", "mp3", "bin"];
    let preferred = preferred
        .into_iter()
        .find(|candidate| extensions.contains(candidate));
    Some(preferred.or(extensions.first().copied())?.to_owned())
}

fn describe_save_error(path: &Path, error: &io::Error) -> CliError {
    let message = format!("cannot save to {}: {error}", path.display());
    CliError::new(get_write_error_exit(error), message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_base64_variants() {
        let mut renderer = ContentRenderer::new(None).unwrap();
        for data in ["+/8=", "-_8", "+/\r\n8=", "data:image/png;base64,+/8="] {
            let rendered = renderer.render_base64("image", None, data).unwrap();
            assert!(rendered.contains(" 2 bytes"), "{data}: {rendered}");
        }
    }

    #[test]
    fn derives_safe_file_name_and_extension() {
        for (uri, mime_type, expected) in [
            ("image", Some("image/jpeg"), "image.jpeg"),
            ("audio", Some("audio/mpeg"), "audio.mp3"),
            (
                "demo://notes/7?x=1",
                Some("text/plain; charset=utf-8"),
                "7.txt",
            ),
            ("file:///a/résumé 2.pdf", None, "résumé_2.pdf"),
            (r"file:///..\..\.profile", None, "profile.bin"),
            ("x://a/logs.tar.gz", None, "logs.tar.gz"),
            ("x://a/..", Some("a/../b"), "content.bin"),
        ] {
            let (stem, extension) = derive_file_name(uri, mime_type);
            assert_eq!(format!("{stem}.{extension}"), expected);
        }
    }
}
