//! Removes one layer of escapes, and maps positions in the result back to the source.

use std::ops::Range;

use super::Secret;

/// The maximum number of escape layers to decode, as in JSON within JSON within a URL.
pub(super) const MAX_DEPTH: usize = 3;

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    /// The escapes of JSON, shells and string literals.
    Backslash,
    /// `%40` and `\x40`.
    Byte,
    /// HTML and XML character references.
    Entity,
}

#[derive(Default)]
pub(super) struct Decoded {
    pub text: String,
    /// For each literal run or escape: its offset in `text`, and its range in the source.
    segments: Vec<(usize, Range<usize>)>,
}

impl Decoded {
    /// Appends `text`, which was decoded from `source_range` of the source.
    pub(super) fn push_segment(&mut self, text: &str, source_range: Range<usize>) {
        if !text.is_empty() {
            self.segments.push((self.text.len(), source_range));
            self.text += text;
        }
    }

    /// Converts the range of a secret found in `text` to its range in the source.
    pub(super) fn map_to_source(&self, mut secret: Secret) -> Secret {
        let Range { start, end } = secret.range;
        let first = self.segments.partition_point(|segment| segment.0 <= start) - 1;
        let last = self.segments.partition_point(|segment| segment.0 < end) - 1;
        let last_end = (self.segments.get(last + 1)).map_or(self.text.len(), |next| next.0);
        let (first_start, first_source) = &self.segments[first];
        secret.range.start = first_source.start + (start - first_start);
        secret.range.end = self.segments[last].1.end - (last_end - end);
        secret.is_json_number = false;
        secret
    }
}

/// Applies `find` to each decoding of `text` with the remaining depth, and returns its results as
/// ranges of `text`. Finds nothing if `depth` is 0.
pub(super) fn find_in_decodings(
    text: &str,
    depth: usize,
    find: impl Fn(&str, usize) -> Vec<Secret>,
) -> Vec<Secret> {
    let mut secrets = Vec::new();
    // One scan here replaces three in the common case of a text without escapes.
    if depth == 0 || memchr::memchr3(b'\\', b'%', b'&', text.as_bytes()).is_none() {
        return secrets;
    }
    for encoding in [Encoding::Backslash, Encoding::Byte, Encoding::Entity] {
        if let Some(decoded) = encoding.decode_escapes(text) {
            let found = find(&decoded.text, depth - 1).into_iter();
            secrets.extend(found.map(|secret| decoded.map_to_source(secret)));
        }
    }
    secrets
}

impl Encoding {
    /// Returns `None` if `text` has no escape of this kind.
    pub(super) fn decode_escapes(self, text: &str) -> Option<Decoded> {
        let (first, second) = match self {
            Self::Backslash => (b'\\', b'\\'),
            Self::Byte => (b'%', b'\\'),
            Self::Entity => (b'&', b'&'),
        };
        let (mut decoded, mut position) = (Decoded::default(), 0);
        for start in memchr::memchr2_iter(first, second, text.as_bytes()) {
            if start >= position
                && let Some((character, length)) = self.parse_escape(&text[start..])
            {
                decoded.push_segment(&text[position..start], position..start);
                position = start + length;
                decoded.push_segment(character.encode_utf8(&mut [0; 4]), start..position);
            }
        }
        (position > 0).then(|| {
            decoded.push_segment(&text[position..], position..text.len());
            decoded
        })
    }

    /// Decodes the escape at the start of `text`. Returns the character and the escape's length.
    fn parse_escape(self, text: &str) -> Option<(char, usize)> {
        match self {
            Self::Backslash => parse_backslash_escape(text),
            Self::Byte => parse_byte_escapes(text),
            Self::Entity => parse_entity(text),
        }
    }
}

fn parse_backslash_escape(text: &str) -> Option<(char, usize)> {
    let character = match text[1..].chars().next()? {
        'u' => return parse_unicode_escape(text),
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        other if other == ' ' || other.is_ascii_punctuation() => other,
        _ => return None,
    };
    Some((character, 2))
}

/// Parses `\u00e9`, or a surrogate pair. A lone surrogate is the replacement character.
fn parse_unicode_escape(text: &str) -> Option<(char, usize)> {
    const LENGTH: usize = r"\u0000".len();
    let parse_unit = |offset| {
        let digits = text.get(offset..offset + LENGTH)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let units = [parse_unit(0)?].into_iter().chain(parse_unit(LENGTH));
    let character = (char::decode_utf16(units).next()?).unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((character, LENGTH * character.len_utf16()))
}

/// Parses the escapes of one character: its UTF-8 bytes, or else one Latin-1 byte.
fn parse_byte_escapes(text: &str) -> Option<(char, usize)> {
    let prefix = if text.starts_with('%') { "%" } else { r"\x" };
    let length = prefix.len() + 2;
    let parse_byte = |index: usize| {
        let escape = text.get(index * length..(index + 1) * length)?;
        u8::from_str_radix(escape.strip_prefix(prefix)?, 16).ok()
    };
    let first = parse_byte(0)?;
    let bytes: Vec<_> = (0..4).map_while(parse_byte).collect();
    Some(match bytes.utf8_chunks().next()?.valid().chars().next() {
        Some(character) => (character, length * character.len_utf8()),
        None => (first.into(), length),
    })
}

fn parse_entity(text: &str) -> Option<(char, usize)> {
    let end = (text.bytes().take("&#x10ffff;".len())).position(|byte| byte == b';')?;
    let character = match &text[1..end] {
        "amp" => '&',
        "apos" => '\'',
        "gt" => '>',
        "lt" => '<',
        "quot" => '"',
        name => char::from_u32(match name.strip_prefix("#x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok()?,
            None => name.strip_prefix('#')?.parse().ok()?,
        })?,
    };
    Some((character, end + 1))
}
