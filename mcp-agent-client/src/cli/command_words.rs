//! A target that is given as the words after `--`.

use std::ops::Range;
use std::path::Path;

use super::error::CliError;
use crate::transport::{CommandLine, Target, is_variable_name};

/// Optional `NAME=value` words, a program and its arguments. A single word is a whole target.
#[derive(Clone, Copy)]
pub(super) struct CommandWords<'a>(pub &'a [String]);

impl CommandWords<'_> {
    /// Parses the target. The program's arguments are passed verbatim.
    pub(super) fn parse_target(self) -> Result<Target, CliError> {
        if let Some(text) = self.get_whole_target() {
            return Ok(text.parse()?);
        }
        let assignment_count = (self.0.iter())
            .take_while(|word| get_value_offset(word) > 0)
            .count();
        let (prefix, args) = self.0.split_at(self.0.len().min(assignment_count + 1));
        match CommandWords(prefix).join_words().parse()? {
            Target::Stdio(mut command) => {
                command.args = args.to_vec();
                Ok(Target::Stdio(command))
            }
            target => Err(
                CliError::usage(format_args!("{target} is a URL, but has arguments"))
                    .with_hint("every word after -- belongs to one command; pass flags before it"),
            ),
        }
    }

    /// Returns the only word, unless it is the path of a program, which may contain spaces.
    pub(super) fn get_whole_target(&self) -> Option<&str> {
        match self.0 {
            [word] if !Path::new(word).is_file() => Some(word),
            _ => None,
        }
    }

    /// Joins the words in target syntax.
    pub(super) fn join_words(self) -> String {
        Vec::from_iter(self.0.iter().map(|word| quote_word(word))).join(" ")
    }

    /// Returns the part of each word that `range` covers, where `range` indexes [`Self::join_words`].
    pub(super) fn split_range(self, range: &Range<usize>) -> Vec<Option<Range<usize>>> {
        let mut word_start = 0;
        let parts = self.0.iter().map(|word| {
            let (quoted_length, value_offset) = (quote_word(word).len(), get_value_offset(word));
            let (mut position, mut part) = (word_start, None::<Range<usize>>);
            for (index, character) in word.char_indices() {
                position += usize::from(index == value_offset && quoted_length > word.len());
                // A quoted apostrophe is written as `'\''`.
                let width = character.len_utf8() + 3 * usize::from(character == '\'');
                if position < range.end && range.start < position + width {
                    part.get_or_insert(index..index).end = index + character.len_utf8();
                }
                position += width;
            }
            word_start += quoted_length + 1;
            part
        });
        parts.collect()
    }
}

/// Quotes `word`, or only its value if it is an assignment.
fn quote_word(word: &str) -> String {
    let (name, value) = word.split_at(get_value_offset(word));
    name.to_owned() + &CommandLine::quote_word(value)
}

/// Returns the length of a leading `NAME=`, or 0.
fn get_value_offset(word: &str) -> usize {
    let assignment = word.split_once('=');
    (assignment.filter(|(name, _)| is_variable_name(name))).map_or(0, |(name, _)| name.len() + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_arguments_verbatim() {
        let words = ["MODE=a b", "my server", "~/x", "|", "", "K=${V}", "it's"].map(String::from);
        let mut expected = CommandLine::new("my server", &["~/x", "|", "", "K=${V}", "it's"]);
        expected.env.push(("MODE".into(), "a b".into()));
        let target = CommandWords(&words).parse_target().unwrap();
        assert_eq!(target, Target::Stdio(expected));
    }

    #[test]
    fn maps_range_of_joined_line_to_words() {
        let words = ["K=é 'x", "srv", "it's hunter2 ok"].map(String::from);
        let words = CommandWords(&words);
        let start = words.join_words().find("hunter2").unwrap();
        let parts = words.split_range(&(start..start + 7));
        assert_eq!(parts, [None, None, Some(5..12)]);
    }
}
