//! Finds example values in descriptions and error messages.

use super::words::contains_term;

/// The length of the prefix of a text that is searched.
const MAX_TEXT_BYTES: usize = 4 << 10;
const MAX_VALUE_BYTES: usize = 100;
const MAX_VALUES: usize = 12;
const QUOTE_PAIRS: [(char, char); 5] =
    [('\'', '\''), ('"', '"'), ('`', '`'), ('“', '”'), ('‘', '’')];
/// Phrases that are followed by one or more values.
const EXAMPLE_MARKERS: [&str; 13] = [
    "e.g.",
    "e.g",
    "eg.",
    "for example",
    "for instance",
    "example:",
    "examples:",
    "such as",
    "one of",
    "did you mean",
    "defaults to",
    "default:",
    "like",
];

/// Returns the values that `text` quotes, lists, or describes with a date or time template.
pub(super) fn extract_values(text: &str) -> Vec<String> {
    let text = limit_text(text);
    let literals = (list_quoted(text).into_iter())
        .chain(list_examples(text))
        .chain(list_alternatives(text));
    let literals = literals.filter(|value| {
        let is_placeholder = value.contains(['<', '{', '[', '…']) || value.contains("...");
        (1..=MAX_VALUE_BYTES).contains(&value.len()) && !is_placeholder && !is_template(value)
    });
    let tokens =
        text.split(|character: char| character.is_whitespace() || "'\"`(),".contains(character));
    let templates = tokens.filter(|token| is_template(token)).map(fill_template);
    let mut values = Vec::new();
    for value in templates.chain(literals.map(str::to_owned)) {
        if values.len() < MAX_VALUES && !values.contains(&value) {
            values.push(value);
        }
    }
    values
}

/// Returns the lines of a tool's `description` that document the property `name`.
pub(super) fn find_property_lines<'a>(description: &'a str, name: &str) -> Vec<&'a str> {
    let lines = limit_text(description).lines();
    let entries = lines.clone().filter_map(|line| {
        let line = line.trim_start_matches([' ', '\t', '-', '*', '`', '\'', ':']);
        let rest = line.trim_start_matches("param ").strip_prefix(name)?;
        rest.trim_start_matches(['`', '\'', '*', ' '])
            .starts_with([':', '(', '-'])
            .then_some(rest)
    });
    let entries = Vec::from_iter(entries);
    match entries.is_empty() {
        true => lines
            .filter(|line| contains_term(line, name))
            .take(2)
            .collect(),
        false => entries,
    }
}

pub(super) fn limit_text(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

fn list_quoted(text: &str) -> Vec<&str> {
    let (mut values, mut next_start) = (Vec::new(), 0);
    for (index, character) in text.char_indices() {
        // An apostrophe follows a letter.
        if index >= next_start
            && let Some((_, closing)) = QUOTE_PAIRS.iter().find(|pair| pair.0 == character)
            && !text[..index].ends_with(char::is_alphanumeric)
            && let start = index + character.len_utf8()
            && let Some((value, _)) = text[start..].split_once(*closing)
            && !value.contains('\n')
        {
            values.push(value.trim_matches(['"', '\'']));
            next_start = start + value.len() + closing.len_utf8();
        }
    }
    values
}

/// Returns the unquoted values after each of [`EXAMPLE_MARKERS`].
fn list_examples(text: &str) -> Vec<&str> {
    let lowercase = text.to_ascii_lowercase();
    let mut values = Vec::new();
    for marker in EXAMPLE_MARKERS {
        for (index, _) in lowercase.match_indices(marker) {
            let rest = &text[index + marker.len()..];
            if rest.starts_with([' ', ',', ':']) && !text[..index].ends_with(char::is_alphabetic) {
                let max_words = if marker == "like" { 1 } else { 3 };
                let is_short = |item: &&str| item.split_whitespace().count() <= max_words;
                values.extend(split_list(rest).into_iter().filter(is_short));
            }
        }
    }
    values
}

/// Returns the items of lists such as `Unit: celsius or kelvin` and `(asc|desc)`.
fn list_alternatives(text: &str) -> impl Iterator<Item = &str> {
    let starts =
        (text.match_indices(": ").chain(text.match_indices(" be "))).chain(text.match_indices('('));
    let lists = starts.map(|(index, prefix)| split_list(&text[index + prefix.len()..]));
    let is_list = |items: &Vec<&str>| items.len() > 1 && !items.concat().contains(' ');
    lists.filter(is_list).flatten()
}

/// Splits the clause at the start of `text` into its unquoted items.
fn split_list(text: &str) -> Vec<&str> {
    let text = text.trim_start_matches([' ', ',', ':', '[']);
    let clause = text.split([')', ']', '\n', ';']).next().unwrap_or_default();
    let clause = clause.split(". ").next().unwrap_or_default();
    let items = clause.split([',', '|']).flat_map(|part| part.split(" or "));
    let items = items.map(|item| item.trim().trim_end_matches(['.', '?']));
    let is_value = |item: &&str| !matches!(*item, "" | "etc") && !item.contains(['\'', '"', '`']);
    items.filter(is_value).collect()
}

fn is_template(token: &str) -> bool {
    let token = token.to_ascii_lowercase();
    token.contains("yyyy") || token.contains("hh:mm")
}

/// `MM` is a month or a minute, and `01` is valid as both.
fn fill_template(template: &str) -> String {
    let fields = [
        ("YYYY", "2025"),
        ("MM", "01"),
        ("DD", "15"),
        ("HH", "12"),
        ("SSS", "000"),
        ("SS", "00"),
    ];
    let template = template.trim_end_matches(['.', ':']).to_ascii_uppercase();
    (fields.iter()).fold(template, |text, (field, value)| text.replace(field, value))
}
