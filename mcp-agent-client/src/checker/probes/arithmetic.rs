//! Probes of the `wf_arithmetic_*` contract. The expected values are literals, not computed.

use futures_util::future::try_join_all;
use shared_protocol::Number;
use shared_protocol::arithmetic::Operation::*;
use shared_protocol::arithmetic::{OPERAND_NAMES, Operation};
use shared_protocol::conformance::rules::arithmetic::TOOLS;
use shared_protocol::conformance::rules::arithmetic::*;

use super::input::build_retry_params;
use super::prelude::*;
use super::support::*;
use crate::checker::catalog::TOOLS as TOOL_LIST;
use crate::checker::skip::ARITHMETIC_DISABLED_REASON;

/// An operation, its operands as a JSON array, and its result.
type ArithmeticCase = (Operation, &'static str, &'static str);

/// Each case with the result that swapped operands would produce.
const NONCOMMUTATIVE_CASES: [(ArithmeticCase, &str); 4] = [
    ((Subtract, "[10, 4]", "6"), "-6"),
    ((Divide, "[20, 5]", "4"), "0.25"),
    ((Modulo, "[17, 5]", "2"), "5"),
    ((Power, "[2, 5]", "32"), "25"),
];

/// These results depend neither on operand order nor on floating-point precision.
const BASIC_CASES: [ArithmeticCase; 5] = [
    (Add, "[25, 10]", "35"),
    (Add, "[-1.5, 0.25]", "-1.25"),
    (Multiply, "[50, 25]", "1250"),
    (Multiply, "[-3, 0.5]", "-1.5"),
    (Sqrt, "[6.25]", "2.5"),
];

const SIGNED_CASES: [ArithmeticCase; 4] = [
    (Divide, "[-7, 2]", "-3.5"),
    (Modulo, "[-7, 3]", "-1"),
    (Modulo, "[7, -3]", "1"),
    (Power, "[2, -2]", "0.25"),
];

const EXACT_CASES: [ArithmeticCase; 4] = [
    (Add, "[0.1, 0.2]", "0.3"),
    (Add, "[9007199254740993, 0]", "9007199254740993"),
    (Multiply, r#"["1/3", 3]"#, "1"),
    (Power, "[2, 100]", "1267650600228229401496703205376"),
];

const UNDEFINED_CASES: [(Operation, &str); 3] =
    [(Divide, "[1, 0]"), (Modulo, "[1, 0]"), (Sqrt, "[-1]")];

pub(super) static PROBES: &[Probe] = &[
    probe!(check_tools_listed: TOOLS),
    probe!(check_operations: RESULTS, OPERAND_ORDER, EXACT, STRUCTURED, ERRORS),
];

async fn check_tools_listed(cx: &ProbeContext) -> ProbeResult {
    require_arithmetic_option(cx)?;
    let catalog = TOOL_LIST.get_cached_catalog(cx).await?;
    for operation in Operation::ALL {
        let name = operation.tool_name();
        let operands = &OPERAND_NAMES[..operation.operand_count()];
        let expected = format!("{name} with {}", operands.join(" and "));
        let Some(tool) = catalog.find_item(name) else {
            cx.check_rule(&TOOLS, &catalog.pages[0])
                .record_failure(expected, "no such tool");
            continue;
        };
        let properties = &tool.raw.parse_json()["inputSchema"]["properties"];
        let missing = operands.iter().find(|name| properties.get(name).is_none());
        cx.check_rule(&TOOLS, tool.select_part("/inputSchema"))
            .expect_none(missing.map(|name| format!("no {name}")), &expected);
    }
    Ok(())
}

/// After a failure, each later step would only repeat it.
async fn check_operations(cx: &ProbeContext) -> ProbeResult {
    check_operand_order(cx).await?;
    require_correct_results(cx)?;
    check_cases(cx, &RESULTS, &[&BASIC_CASES[..], &SIGNED_CASES].concat()).await?;
    require_correct_results(cx)?;
    let (exact, structured, errors) = tokio::join!(
        check_cases(cx, &EXACT, &EXACT_CASES),
        check_structured_results(cx),
        check_errors(cx)
    );
    exact.and(structured).and(errors)
}

async fn check_operand_order(cx: &ProbeContext) -> ProbeResult {
    let calls = NONCOMMUTATIVE_CASES
        .map(|((operation, operands, _), _)| call_operation(cx, operation, operands));
    for (((.., expected), swapped), exchange) in
        std::iter::zip(NONCOMMUTATIVE_CASES, try_join_all(calls).await?)
    {
        let Some(exchange) = exchange else { continue };
        let rule = match is_number(&exchange, swapped) {
            true => &OPERAND_ORDER,
            false => &RESULTS,
        };
        if expect_number(cx, rule, &exchange, expected) {
            cx.reporter().record_pass(&OPERAND_ORDER);
        }
    }
    Ok(())
}

async fn check_cases(
    cx: &ProbeContext,
    rule: &'static Rule,
    cases: &[ArithmeticCase],
) -> ProbeResult {
    let calls = Vec::from_iter(
        cases
            .iter()
            .map(|(operation, operands, _)| call_operation(cx, *operation, operands)),
    );
    for ((.., expected), exchange) in std::iter::zip(cases, try_join_all(calls).await?) {
        if let Some(exchange) = exchange {
            expect_number(cx, rule, &exchange, expected);
        }
    }
    Ok(())
}

async fn check_structured_results(cx: &ProbeContext) -> ProbeResult {
    if !cx.reporter().is_applicable(&STRUCTURED) {
        return Ok(());
    }
    let cases = [
        (Add, "[25, 10]", 35.0, json!("35")),
        (Multiply, r#"["1/3", 1]"#, 1.0 / 3.0, json!("1/3")),
        (Sqrt, "[2]", std::f64::consts::SQRT_2, Value::Null),
    ];
    let calls = Vec::from_iter(
        cases
            .iter()
            .map(|(operation, operands, ..)| call_operation(cx, *operation, operands)),
    );
    let exchanges = try_join_all(calls).await?;
    for ((_, _, result, exact), exchange) in std::iter::zip(cases, exchanges) {
        if let Some(exchange) = exchange.filter(is_success) {
            let content = &get_result(&exchange)["structuredContent"];
            let actual = content["result"].as_f64();
            let is_close = actual.is_some_and(|actual| (actual - result).abs() < 1e-12);
            let is_valid = is_close && content.get("exact") == Some(&exact);
            let expected = json!({"result": result, "exact": exact});
            let actual = format_json(content);
            cx.check_rule(&STRUCTURED, &exchange)
                .expect_that(is_valid, expected, actual);
        }
    }
    Ok(())
}

async fn check_errors(cx: &ProbeContext) -> ProbeResult {
    let calls =
        UNDEFINED_CASES.map(|(operation, operands)| call_operation(cx, operation, operands));
    for exchange in try_join_all(calls).await?.into_iter().flatten() {
        let is_tool_error = get_result(&exchange)["isError"] == true;
        cx.check_rule(&ERRORS, &exchange)
            .expect_response(is_tool_error, "a result with `isError`");
    }
    Ok(())
}

fn require_correct_results(cx: &ProbeContext) -> ProbeResult {
    cx.require_not_failed(&OPERAND_ORDER)?;
    cx.require_not_failed(&RESULTS)
}

fn require_arithmetic_option(cx: &ProbeContext) -> ProbeResult {
    require_that(cx.options().arithmetic, ARITHMETIC_DISABLED_REASON)
}

/// Returns `None` if the tool is not listed or not callable. `Options::arithmetic` permits these
/// calls even if the tools are not read-only.
async fn call_operation(
    cx: &ProbeContext,
    operation: Operation,
    operands: &str,
) -> Result<Option<Exchange>, Skip> {
    require_arithmetic_option(cx)?;
    require_calls_allowed(cx)?;
    let catalog = TOOL_LIST.get_cached_catalog(cx).await?;
    let listed = catalog.find_item(operation.tool_name());
    let Some(tool) = listed.and_then(|tool| CallableTool::new(cx, tool).ok()) else {
        return Ok(None);
    };
    let operands: Vec<Value> =
        serde_json::from_str(operands).expect("the operands are a JSON array");
    let arguments = Map::from_iter(std::iter::zip(OPERAND_NAMES.map(String::from), operands));
    let exchange = tool.send_call(cx, json!({"arguments": arguments})).await?;
    if !is_input_required(get_result(&exchange)) {
        return Ok(Some(exchange));
    }
    let mut retry = build_retry_params(get_result(&exchange), || {
        cx.connection.take_elicitation_answer()
    });
    retry["arguments"] = arguments.into();
    tool.send_call(cx, retry).await.map(Some)
}

fn expect_number(
    cx: &ProbeContext,
    rule: &'static Rule,
    exchange: &Exchange,
    expected: &str,
) -> bool {
    let actual = match is_success(exchange) {
        true => format_json(&get_result(exchange)["content"][0]["text"]),
        false => exchange.describe_response(),
    };
    cx.check_rule(rule, exchange)
        .expect_that(is_number(exchange, expected), expected, actual)
}

/// Compares numerically, so that `35.0` equals `35`.
fn is_number(exchange: &Exchange, expected: &str) -> bool {
    let actual = get_text(&get_result(exchange)["content"][0]["text"]).parse::<Number>();
    is_success(exchange) && actual.is_ok() && actual == expected.parse()
}
