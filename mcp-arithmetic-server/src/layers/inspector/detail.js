// The pane of the selected exchange.

import { buildCommand } from "./command.js";
import { createElement } from "./dom.js";

/**
 * @typedef {object} Finding
 * @property {string} rule
 * @property {string} level
 * @property {string} clause
 * @property {string} expected
 * @property {string} actual
 * @property {string} fix
 * @property {string} spec
 *
 * @typedef {object} Http
 * @property {string} verb
 * @property {string} url
 * @property {number | null} status
 * @property {[string, string][]} request_headers
 * @property {[string, string][]} response_headers
 *
 * @typedef {object} Exchange
 * @property {number} number
 * @property {string} time
 * @property {number | null} duration_ms
 * @property {string} client
 * @property {string} transport
 * @property {string | null} revision
 * @property {string} summary
 * @property {string} outcome
 * @property {string | null} interruption
 * @property {Http | null} http
 * @property {string[]} layers
 * @property {string} request
 * @property {string[]} replies
 * @property {number} replies_left_out
 * @property {Finding[]} findings
 * @property {Finding[]} server_findings
 *
 * @typedef {{ path?: string, command?: string }} Target
 */

const MASK = "***";

/**
 * @param {Exchange} exchange
 * @param {Target} target
 */
export function createDetail(exchange, target) {
  const { http, replies_left_out: omittedCount } = exchange;
  const metadata = [exchange.client, exchange.transport, exchange.revision, ...exchange.layers];
  const replies = exchange.replies.map((reply) => createElement("pre", "", indentJson(reply)));
  return [
    createElement("h2", "", `#${exchange.number} ${exchange.summary}`),
    createElement("p", "muted", metadata.filter(Boolean).join(" · ")),
    ...listFindings(exchange).map(createFindingSection),
    ...createCommandSection(buildCommand(exchange, target)),
    createElement("h3", "", "Request"),
    ...(http ? [createHeaderSection(`${http.verb} ${http.url}`, http.request_headers)] : []),
    ...(exchange.request ? [createElement("pre", "", indentJson(exchange.request))] : []),
    createElement("h3", "", "Reply"),
    ...(http?.status ? [createHeaderSection(`HTTP ${http.status}`, http.response_headers)] : []),
    ...(replies.length > 0 ? replies : [createElement("p", "muted", "No reply message.")]),
    ...(exchange.interruption ? [createElement("p", "must", `Interrupted: ${exchange.outcome}.`)] : []),
    ...(omittedCount > 0 ? [createElement("p", "muted", `${omittedCount} more replies were not stored.`)] : []),
  ];
}

/**
 * Returns the findings on the client and on the server, each with its title.
 * @param {Exchange} exchange
 */
export function listFindings(exchange) {
  /** @param {string} prefix */
  const addTitle = (prefix) => (/** @type {Finding} */ finding) => ({
    ...finding,
    title: `${prefix}${finding.level.toUpperCase()} ${finding.rule}`,
  });
  return [...exchange.findings.map(addTitle("")), ...exchange.server_findings.map(addTitle("Server: "))];
}

/** @param {string | null} command */
function createCommandSection(command) {
  if (command === null) return [];
  const button = createElement("button", "", "Copy as command");
  const text = createElement("pre", "command", command);
  button.onclick = async () => {
    getSelection()?.selectAllChildren(text);
    await navigator.clipboard.writeText(command);
    button.textContent = "Copied";
  };
  const note = command.includes(MASK) ? [createElement("p", "muted", `Replace each ${MASK} with its value.`)] : [];
  return [createElement("h3", "", "Command ", button), text, ...note];
}

/** @param {Finding & { title: string }} finding */
function createFindingSection(finding) {
  const link = Object.assign(createElement("a", "", "Read the clause"), { href: finding.spec, target: "_blank" });
  return createElement(
    "section",
    `finding ${finding.level}`,
    createElement("strong", "", finding.title),
    createElement("p", "", ...formatCodeSpans(finding.clause)),
    createElement("p", "", "Expected ", ...formatCodeSpans(finding.expected), `, got ${finding.actual}.`),
    createElement("p", "", ...formatCodeSpans(finding.fix)),
    createElement("p", "", link),
  );
}

/** @param {string} text */
function formatCodeSpans(text) {
  return text.split("`").map((part, index) => (index % 2 === 1 ? createElement("code", "", part) : part));
}

/**
 * @param {string} firstLine
 * @param {[string, string][]} pairs
 */
function createHeaderSection(firstLine, pairs) {
  const lines = pairs.map(([name, value]) => `${name}: ${value}`).join("\n");
  return createElement("details", "", createElement("summary", "", firstLine), createElement("pre", "", lines));
}

/**
 * Indents JSON token by token, because parsing would round its numbers.
 * @param {string} text
 */
function indentJson(text) {
  if (!/^\s*[[{]/.test(text)) return text;
  let depth = 0;
  const createLineBreak = () => `\n${"  ".repeat(Math.min(Math.max(depth, 0), 32))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"?|\{\}|\[\]|[[\]{},:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return (depth++, token + createLineBreak());
    if (token === "}" || token === "]") return (depth--, createLineBreak() + token);
    if (token === ",") return token + createLineBreak();
    return token === ":" ? ": " : token.trim();
  });
}
