//! Solves the constraints on a number.

use super::{Literal, Outcome, Solver, count_excluded_values, list_terms};
use crate::json_schema::compare::formula::{
    Formula, Kinds, MAX_SAFE_INTEGER, to_float, to_json_number,
};

/// The number of multiples to try on each side of the starting point, besides excluded values.
const MULTIPLES_PER_SIDE: usize = 32;

impl<'a> Solver<'a> {
    /// Finds an integer or a fraction, according to `kind`.
    pub(super) fn solve_number(&mut self, kind: Kinds, literals: &[Literal<'a>]) -> Outcome {
        let (mut min, mut max) = (f64::NEG_INFINITY, f64::INFINITY);
        let mut divisors = Vec::from_iter((kind == Kinds::INTEGER).then_some(1.0));
        let mut non_divisors = Vec::from_iter((kind == Kinds::FRACTION).then_some(1.0));
        for literal in literals {
            match literal.as_pair() {
                (
                    Formula::Bound {
                        limit, is_upper, ..
                    },
                    is_positive,
                ) => match *is_upper == is_positive {
                    true => max = max.min(to_float(limit)),
                    false => min = min.max(to_float(limit)),
                },
                (Formula::MultipleOf(divisor), true) => divisors.push(to_float(divisor)),
                (Formula::MultipleOf(divisor), false) => non_divisors.push(to_float(divisor)),
                _ => {}
            }
        }
        let terms = list_terms(literals);
        let select_number = |solver: &mut Self, numbers: Vec<f64>| {
            let finite = numbers.into_iter().filter(|number| number.is_finite());
            let values = finite.map(to_json_number);
            solver.select_value(values.filter(|it| Kinds::from_value(it) == kind), &terms)
        };
        if min >= max {
            return select_number(self, vec![min]);
        }
        let count = MULTIPLES_PER_SIDE + count_excluded_values(literals);
        let search_multiples = |solver: &mut Self, step: Decimal| {
            let (multiples, is_complete) = step.list_multiples(min, max, count);
            let outcome = select_number(solver, multiples);
            if is_complete {
                outcome
            } else {
                outcome.without_proof()
            }
        };
        let outcome = match Decimal::find_common_multiple(&divisors) {
            Some(step) => {
                let divides_step = |it: &f64| is_multiple(step.to_float(), *it) == Some(true);
                if non_divisors.iter().any(divides_step) {
                    return Outcome::Empty;
                }
                search_multiples(self, step)
            }
            None => (1..10).fold(Outcome::Unknown, |outcome, digits| {
                outcome.or_else(|| search_multiples(self, Decimal(1, -digits)))
            }),
        };
        match outcome {
            // Multiples are not enumerable where doubles are sparse.
            Outcome::Unknown => {
                let numbers = vec![min, max, min.midpoint(max), min * 2.0, max * 2.0];
                select_number(self, numbers).without_proof()
            }
            _ => outcome,
        }
    }
}

/// Whether `number` is a multiple of `divisor` in decimal arithmetic. `None` on overflow.
pub(super) fn is_multiple(number: f64, divisor: f64) -> Option<bool> {
    let (number, divisor, _) = Decimal::from_float(number)?.align(Decimal::from_float(divisor)?)?;
    Some(number.checked_rem(divisor)? == 0)
}

/// A mantissa and a power of ten.
#[derive(Clone, Copy)]
struct Decimal(i128, i32);

impl Decimal {
    fn from_float(number: f64) -> Option<Self> {
        let text = format!("{number:e}");
        let (mantissa, exponent) = text.split_once('e')?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent = exponent.parse::<i32>().ok()? - fraction.len() as i32;
        Some(Self(format!("{whole}{fraction}").parse().ok()?, exponent))
    }

    fn to_float(self) -> f64 {
        format!("{}e{}", self.0, self.1).parse().unwrap_or(f64::NAN)
    }

    /// Returns both mantissas for a common exponent, and that exponent.
    fn align(self, other: Self) -> Option<(i128, i128, i32)> {
        let exponent = self.1.min(other.1);
        let scale = |it: Self| {
            it.0.checked_mul(10_i128.checked_pow(it.1.abs_diff(exponent))?)
        };
        Some((scale(self)?, scale(other)?, exponent))
    }

    /// Returns the least common multiple. `None` if there is no divisor, or on overflow.
    fn find_common_multiple(divisors: &[f64]) -> Option<Self> {
        let (first, others) = divisors.split_first()?;
        (others.iter()).try_fold(Self::from_float(*first)?, |multiple, divisor| {
            let (left, right, exponent) = multiple.align(Self::from_float(*divisor)?)?;
            let (mut factor, mut remainder) = (left, right);
            while remainder != 0 {
                (factor, remainder) = (remainder, factor % remainder);
            }
            Some(Self((left / factor).checked_mul(right)?, exponent))
        })
    }

    /// Returns `count` multiples on each side of the point of `min..=max` that is nearest to zero,
    /// and whether they include every multiple in that range.
    fn list_multiples(self, min: f64, max: f64, count: usize) -> (Vec<f64>, bool) {
        let [first, last] = [min, max].map(|limit| limit / self.to_float());
        let start = 1.0_f64.max(first).min(last).round();
        if start.abs() * self.0 as f64 > MAX_SAFE_INTEGER {
            return (Vec::new(), false);
        }
        let offsets = (0..=count as i128).flat_map(|offset| [offset + 1, -offset]);
        let factors = std::iter::once(0)
            .chain(offsets)
            .map(|it| start as i128 + it);
        let in_range = factors.filter(|it| (first - 1.0..=last + 1.0).contains(&(*it as f64)));
        let multiples =
            in_range.map(|factor| Self(self.0.saturating_mul(factor), self.1).to_float());
        (multiples.collect(), last - first + 2.0 < count as f64)
    }
}
