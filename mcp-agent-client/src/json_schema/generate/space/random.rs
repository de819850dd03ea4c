//! Generates random arguments from a seeded generator.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use super::edges::{Bounds, TEXTS, TextKind};
use super::{ArgumentSpace, ChoiceKind, Slot};
use crate::json_schema::generate::synthetic::to_json_number;

/// The number of slots that one case changes. With more, an early rejection hides the other values.
const MAX_CHANGED_SLOTS: usize = 4;

pub(super) enum RandomScalar {
    None,
    OneOf(Vec<Value>),
    Number(Bounds),
    Text {
        min_length: usize,
        max_length: usize,
    },
    Date,
    DateTime,
    Email,
}

impl RandomScalar {
    pub(super) fn from_text_kind(
        kind: TextKind,
        (min_length, max_length): (usize, Option<usize>),
    ) -> Self {
        match kind {
            TextKind::Plain => Self::Text {
                min_length: min_length.min(1_000),
                max_length: max_length.unwrap_or(usize::MAX),
            },
            TextKind::Date => Self::Date,
            TextKind::DateTime => Self::DateTime,
            TextKind::Email => Self::Email,
            TextKind::Url | TextKind::Path => Self::None,
        }
    }

    /// With `is_plain`, text has only letters.
    fn generate_value(&self, random: &mut StdRng, is_plain: bool) -> Option<Value> {
        let mut generate_date = || {
            let (year, month) = (
                random.random_range(2020..=2030),
                random.random_range(1..=12),
            );
            format!("{year}-{month:02}-{:02}", random.random_range(1..=28))
        };
        Some(match self {
            Self::None => return None,
            Self::Date => generate_date().into(),
            Self::DateTime => format!(
                "{}T{:02}:30:00Z",
                generate_date(),
                random.random_range(0..24)
            )
            .into(),
            Self::Email => format!("{}@example.invalid", generate_word(random, 8)).into(),
            Self::OneOf(values) => values.choose(random)?.clone(),
            Self::Number(bounds) => {
                // Most behavior changes among small numbers.
                let limit = if random.random() { 20.0 } else { f64::MAX };
                let Bounds { low, high, step } = bounds.restrict_to(limit);
                let number = low + (high - low) * random.random::<f64>();
                to_json_number(step.map_or((number * 100.0).round() / 100.0, |step| {
                    (number / step).round() * step
                }))
            }
            Self::Text {
                min_length,
                max_length,
            } => {
                let mut text = generate_word(random, 8.max(*min_length));
                if !is_plain {
                    text = format!("{} {text}{}", TEXTS.choose(random)?, TEXTS.choose(random)?);
                }
                json!(String::from_iter(text.chars().take(*max_length)))
            }
        })
    }
}

fn generate_word(random: &mut StdRng, length: usize) -> String {
    (0..length)
        .map(|_| random.random_range('a'..='z'))
        .collect()
}

impl ArgumentSpace {
    /// Returns `base` with a few slots changed.
    pub(crate) fn generate_random_case(&self, base: &Value, random: &mut StdRng) -> Value {
        let mut arguments = base.clone();
        for _ in 0..random.random_range(1..=MAX_CHANGED_SLOTS) {
            if let Some(slot) = self.slots.choose(random) {
                slot.assign_random_value(&mut arguments, random);
            }
        }
        arguments
    }

    /// Replaces the ids and names that `arguments` shares with `base`, which a write may have used up.
    pub(crate) fn renew_values(&self, arguments: &mut Value, base: &Value, random: &mut StdRng) {
        for slot in &self.slots {
            let (Some(scalar), Some(current)) =
                (&slot.scalar, arguments.pointer_mut(&slot.pointer))
            else {
                continue;
            };
            if base.pointer(&slot.pointer) != Some(current) {
                continue;
            }
            let is_known = |kind| matches!(kind, ChoiceKind::Structural | ChoiceKind::Known);
            let known_count = slot
                .choices
                .partition_point(|choice| choice.kind < ChoiceKind::Edge);
            let known = slot.choices[..known_count]
                .choose(random)
                .filter(|choice| is_known(choice.kind));
            let known = known
                .and_then(|choice| choice.value.clone())
                .filter(|_| scalar.reference.is_some());
            let value = match scalar.random {
                RandomScalar::None
                | RandomScalar::Number(_)
                | RandomScalar::Date
                | RandomScalar::DateTime => known,
                _ if known.is_some() && random.random() => known,
                _ => scalar.random.generate_value(random, true),
            };
            if let Some(value) = value.filter(|value| !value.is_null() && (scalar.is_valid)(value))
            {
                *current = value;
            }
        }
    }
}

impl Slot {
    fn assign_random_value(&self, arguments: &mut Value, random: &mut StdRng) {
        let count_choices = |last_kind| {
            self.choices
                .partition_point(|choice| choice.kind <= last_kind)
        };
        let is_reference = (self.scalar.as_ref()).is_some_and(|scalar| scalar.reference.is_some());
        let choice_count = match random.random_range(0..8) {
            0..=5 if is_reference => count_choices(ChoiceKind::Known),
            0..=2 => count_choices(ChoiceKind::Structural),
            3 => count_choices(ChoiceKind::Known),
            6 | 7
                if let Some(scalar) = &self.scalar
                    && let Some(value) = scalar.random.generate_value(random, false) =>
            {
                if (scalar.is_valid)(&value) {
                    self.assign_value(arguments, Some(value));
                }
                return;
            }
            _ => self.choices.len(),
        };
        if let Some(choice) = self.choices[..choice_count].choose(random) {
            self.assign_value(arguments, choice.value.clone());
        }
    }
}
