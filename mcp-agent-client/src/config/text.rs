//! Reads configuration files, and suggests corrections for misspelled names.

use std::fs::File;
use std::path::Path;

use super::error::{ConfigError, Result};
use crate::text_file::read_text;

/// The size limit of a configuration file and of an `envFile`.
pub(super) const MAX_FILE_BYTES: u64 = 16 << 20;

/// Reads `path` with [`read_text`]. An error refers to the file as `description`.
pub(super) fn read_file(path: &Path, limit: u64, description: &str) -> Result<String> {
    (File::open(path).and_then(|file| read_text(file, limit))).map_err(|error| {
        ConfigError::from_cause(format!("cannot read {description}: {error}"), error)
    })
}

/// Formats an error for the unknown name `input`, with the nearest of `names` or else a list of them.
pub(crate) fn describe_unknown_name<'a>(
    kind: &str,
    input: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> String {
    const MAX_LISTED: usize = 12;
    let names: Vec<&str> = names.into_iter().collect();
    let suggestion = match find_nearest_name(input, &names) {
        Some(name) => format!("did you mean `{name}`?"),
        None if names.is_empty() => "there are none".to_owned(),
        None if names.len() > MAX_LISTED => {
            let listed = names[..MAX_LISTED].join(", ");
            format!("there are {listed} and {} more", names.len() - MAX_LISTED)
        }
        None => format!("choose from {}", names.join(", ")),
    };
    format!("no {kind} is named `{input}`; {suggestion}")
}

/// Returns the name with the smallest edit distance to `input`, if that is at most 3. The last word
/// of a name is compared too, so that `add` matches `wf_arithmetic_add`.
pub(crate) fn find_nearest_name<'a>(input: &str, names: &[&'a str]) -> Option<&'a str> {
    let input = input.to_lowercase();
    let max_distance = input.chars().count().div_ceil(3).min(3);
    let measure_distance = |name: &str| {
        let comparable = name.len().abs_diff(input.len()) <= 4 * max_distance;
        comparable.then(|| strsim::osa_distance(&input, name))
    };
    let scored = names.iter().filter_map(|&name| {
        let lowercase = name.to_lowercase();
        let last_word = lowercase.rsplit(['_', '-', '.', '/']).next()?;
        let distances = [measure_distance(&lowercase), measure_distance(last_word)];
        Some((distances.into_iter().flatten().min()?, name))
    });
    scored
        .filter(|(distance, _)| *distance <= max_distance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}
