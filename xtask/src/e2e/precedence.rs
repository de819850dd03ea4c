//! Compares generated expressions with meval, an evaluator that shares no code with the planner.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use crate::process::CommandExt;
use crate::workspace::Product;

const EXPRESSION_COUNT: usize = 300;

pub(super) fn compare_with_meval(product: &Product, server: &str) -> Result<String> {
    let mut random = Rng::with_seed(1260);
    // meval computes in doubles, where the remainder of a rounded quotient can have a large error.
    let expressions: Vec<_> = (0..EXPRESSION_COUNT)
        .map(|n| generate_expression(&mut random, if n % 3 == 0 { '%' } else { '/' }, 2))
        .collect();
    let output = product
        .build_agent_command(&["solve", "-", "--server", server])
        .capture_with_input(&expressions.join("\n"))?;
    let answers: Vec<_> = output.require_success()?.lines().collect();
    ensure!(answers.len() == EXPRESSION_COUNT, "{output}");
    for (expression, answer) in expressions.iter().zip(answers) {
        let expected = meval::eval_str(expression)?;
        let actual: f64 = answer
            .parse()
            .with_context(|| format!("{expression} evaluated to {answer}"))?;
        let is_within_tolerance = (actual - expected).abs() <= 1e-9 * expected.abs().max(1.0);
        ensure!(
            is_within_tolerance,
            "{expression} evaluated to {answer}, but meval returned {expected}"
        );
    }
    Ok(format!(
        "{EXPRESSION_COUNT} generated expressions agree with meval, such as {}",
        expressions[1]
    ))
}

fn generate_expression(random: &mut Rng, division: char, depth: u8) -> String {
    let mut text = generate_operand(random, division, depth);
    for _ in 0..random.usize(1..4) {
        let operator = ['+', '-', '*', division][random.usize(..4)];
        // No operand without brackets is zero.
        let depth = if operator == division { 0 } else { depth };
        let right = generate_operand(random, division, depth);
        // `1 + 5 % -3` is rejected as a possible percentage.
        text += &match operator == '%' && right.starts_with('-') {
            true => format!(" % ({right})"),
            false => format!(" {operator} {right}"),
        };
    }
    text
}

fn generate_operand(random: &mut Rng, division: char, depth: u8) -> String {
    let minus = if random.u8(..5) == 0 { "-" } else { "" };
    let digit = random.u8(1..10);
    match random.u8(..12) {
        0 | 1 if depth > 0 => format!(
            "{minus}({})",
            generate_expression(random, division, depth - 1)
        ),
        2 => format!("{minus}{digit}^{}", random.u8(..4)),
        3 => format!("{minus}2^{}^2", random.u8(1..4)),
        4 if division == '/' => format!("{minus}sqrt({digit})"),
        5 if division == '/' => format!("{minus}{digit}.{}", random.u8(..100)),
        _ => format!("{minus}{digit}"),
    }
}
