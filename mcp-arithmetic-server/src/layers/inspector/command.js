// Converts a recorded request to the `mcp-agent` command that sends it, in POSIX shell syntax.

/** @import { Exchange, Target } from "./detail.js" */

/** Characters that a terminal would interpret, or display in another order, when they are pasted. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/**
 * Returns null if no command sends the request, or if the request was truncated.
 * @param {Exchange} exchange
 * @param {Target} target
 */
export function buildCommand(exchange, target) {
  const words = listWords(parseExactly(exchange.request));
  if (words === null || !words.every((word) => typeof word === "string")) return null;
  const [subcommand, ...operands] = words;
  const options = ["--server", target.command ?? location.origin + target.path];
  if (exchange.revision) options.push("--revision", exchange.revision);
  const hasOptionSyntax = operands.some((word) => word.startsWith("-"));
  const rest = hasOptionSyntax ? [...options, "--", ...operands] : [...operands, ...options];
  const command = ["mcp-agent", subcommand, ...rest].map(quoteWord).join(" ");
  return command.search(UNPRINTABLE) < 0 ? command : null;
}

/**
 * @param {any} request
 * @returns {unknown[] | null}
 */
function listWords(request) {
  const params = request?.params ?? {};
  switch (request?.method) {
    case "tools/call":
      return ["call", params.name, JSON.stringify(params.arguments ?? {}).replace(UNPRINTABLE, escapeCharacter)];
    case "prompts/get":
      return ["prompt", params.name, ...Object.entries(params.arguments ?? {}).map((pair) => pair.join("="))];
    case "resources/read":
      return ["read", params.uri];
    case "tools/list":
      return ["tools"];
    case "prompts/list":
      return ["prompts"];
    case "resources/list":
    case "resources/templates/list":
      return ["resources"];
    case "initialize":
    case "server/discover":
      return ["info"];
    default:
      return null;
  }
}

/**
 * Parses JSON and keeps the digits of each number, which a double would round.
 * @param {string} text
 */
function parseExactly(text) {
  const json = /** @type {any} */ (JSON);
  /** @type {(key: string, value: unknown, context: { source: string }) => unknown} */
  const keepDigits = (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? json.rawJSON(source) : value;
  try {
    return json.parse(text, keepDigits);
  } catch {
    return null;
  }
}

/** @param {string} character */
function escapeCharacter(character) {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** @param {string} word */
function quoteWord(word) {
  return /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
