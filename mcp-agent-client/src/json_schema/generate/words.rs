//! Compares names by their words, regardless of case style and number.

/// The lowercase, singular words of a name or a text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Words(pub(super) Vec<String>);

impl Words {
    /// Splits `text` at punctuation and at camel case boundaries.
    pub(crate) fn new(text: &str) -> Self {
        let (mut spaced, mut previous) = (String::new(), ' ');
        for character in text.chars() {
            if previous.is_lowercase() && character.is_uppercase() {
                spaced.push(' ');
            }
            spaced.extend(character.to_lowercase());
            previous = character;
        }
        let words = spaced.split(|character: char| !character.is_alphanumeric());
        let words = words.filter(|word| !word.is_empty());
        Self(words.map(to_singular).collect())
    }

    /// Whether any word is in `list`, which is separated by whitespace.
    pub(crate) fn has_any(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_listed(word, list))
    }

    pub(crate) fn ends_with_any(&self, list: &str) -> bool {
        self.0.last().is_some_and(|word| is_listed(word, list))
    }

    /// Returns the words that are not in `list`.
    pub(crate) fn remove_listed(&self, list: &str) -> Self {
        let remaining = self.0.iter().filter(|word| !is_listed(word, list));
        Self(remaining.cloned().collect())
    }

    pub(super) fn has_overlap(&self, other: &Self) -> bool {
        self.0.iter().any(|word| other.0.contains(word))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub(super) fn is_listed(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Whether `text` contains `term` with no letter, digit or underscore next to it.
pub(crate) fn contains_term(text: &str, term: &str) -> bool {
    let is_word_character = |character: char| character.is_alphanumeric() || character == '_';
    !term.is_empty()
        && text.match_indices(term).any(|(start, _)| {
            !text[..start].ends_with(is_word_character)
                && !text[start + term.len()..].starts_with(is_word_character)
        })
}

fn to_singular(word: &str) -> String {
    let has_suffix = |suffixes: &[&str]| suffixes.iter().any(|suffix| word.ends_with(suffix));
    match word.len() {
        5.. if has_suffix(&["ies"]) => format!("{}y", &word[..word.len() - 3]),
        _ if has_suffix(&["sses", "ches", "shes", "xes"]) => word[..word.len() - 2].to_owned(),
        3.. if word.ends_with('s') && !has_suffix(&["ss", "us"]) => {
            word[..word.len() - 1].to_owned()
        }
        _ => word.to_owned(),
    }
}
