// The list of exchanges, and its filters.

import { createDetail, listFindings } from "./detail.js";
import { createElement, getElement } from "./dom.js";

/**
 * @import { Exchange, Target } from "./detail.js"
 * @typedef {{ exchange: Exchange, row: HTMLElement, text: string }} Entry
 */

const tableBody = getElement("exchanges");
const filter = /** @type {HTMLInputElement} */ (getElement("filter"));
const onlyFindings = /** @type {HTMLInputElement} */ (getElement("only-findings"));
const exportLink = /** @type {HTMLAnchorElement} */ (getElement("export"));

/** Keyed by exchange number, oldest first. @type {Map<number, Entry>} */
const entries = new Map();
/** @type {string | null} */
let selectedClient = null;
/** @type {number | null} */
let selectedNumber = null;
/** @type {Target} */
let serverTarget = {};

loadFilters();
const source = new EventSource("/inspect/events");
source.addEventListener("open", () => {
  // The stream resends the history, which may come from a restarted server.
  entries.clear();
  tableBody.replaceChildren();
  selectExchange(null);
  renderStatus("live");
});
source.addEventListener("error", () => renderStatus("disconnected"));
source.addEventListener("message", (event) => applyUpdate(JSON.parse(event.data)));
filter.addEventListener("input", changeFilters);
onlyFindings.addEventListener("change", changeFilters);
exportLink.addEventListener("click", exportVisibleExchanges);

/** @param {{ limit: number, target: Target, records: Exchange[] }} update */
function applyUpdate({ limit, target, records }) {
  serverTarget = target;
  const pane = /** @type {HTMLElement} */ (tableBody.closest("main"));
  const isScrolledToEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40;
  for (const exchange of records) {
    const row = entries.get(exchange.number)?.row ?? tableBody.appendChild(createRow(exchange.number));
    row.replaceChildren(...createCells(exchange));
    entries.set(exchange.number, { exchange, row, text: buildSearchText(exchange) });
    if (exchange.number === selectedNumber) selectExchange(selectedNumber);
  }
  for (const [number, { row }] of entries) {
    if (entries.size <= limit) break;
    entries.delete(number);
    row.remove();
  }
  const evictedCount = (entries.keys().next().value ?? 1) - 1;
  const notice = `Showing the last ${limit.toLocaleString("en")} exchanges. ${evictedCount.toLocaleString("en")} earlier are no longer stored.`;
  getElement("notice").textContent = evictedCount > 0 ? notice : "";
  // A client that is absent from the history has no button, so its filter would be invisible.
  if (selectedClient !== null && ![...entries.values()].some(({ exchange }) => exchange.client === selectedClient)) {
    selectedClient = null;
    saveFilters();
  }
  applyFilters();
  if (isScrolledToEnd) pane.scrollTop = pane.scrollHeight;
}

function loadFilters() {
  const saved = JSON.parse(sessionStorage.getItem("filters") ?? "{}");
  filter.value = saved.text ?? "";
  onlyFindings.checked = saved.hasFindings ?? false;
  selectedClient = saved.client ?? null;
}

function saveFilters() {
  const filters = { text: filter.value, hasFindings: onlyFindings.checked, client: selectedClient };
  sessionStorage.setItem("filters", JSON.stringify(filters));
}

function changeFilters() {
  saveFilters();
  applyFilters();
}

/** Points the link at the visible exchanges, just before the browser follows it. */
function exportVisibleExchanges() {
  const visible = [...entries.values()].filter(({ row }) => !row.hidden);
  const lines = visible.map(({ exchange }) => `${JSON.stringify(exchange)}\n`);
  URL.revokeObjectURL(exportLink.href);
  exportLink.href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
}

function applyFilters() {
  const words = filter.value.toLowerCase().split(/\s+/);
  let visibleCount = 0;
  for (const { exchange, row, text } of entries.values()) {
    const isMatch =
      (selectedClient === null || exchange.client === selectedClient) &&
      (!onlyFindings.checked || listFindings(exchange).length > 0) &&
      words.every((word) => text.includes(word));
    row.hidden = !isMatch;
    visibleCount += Number(isMatch);
  }
  const emptyMessage = entries.size === 0 ? "Waiting for a client." : "No exchange matches the filter.";
  getElement("empty").textContent = visibleCount === 0 ? emptyMessage : "";
  renderClients();
}

function renderClients() {
  /** @type {Map<string | null, number>} */
  const counts = new Map([[null, entries.size]]);
  for (const { exchange } of entries.values()) {
    counts.set(exchange.client, (counts.get(exchange.client) ?? 0) + 1);
  }
  // Buttons are reused, so that an update does not drop the focus or interrupt a click.
  const clientBar = getElement("clients");
  [...counts].forEach(([client, count], index) => {
    const existing = /** @type {HTMLElement | undefined} */ (clientBar.children[index]);
    const button = existing ?? clientBar.appendChild(createElement("button", ""));
    button.textContent = `${client ?? "All clients"} (${count})`;
    button.ariaPressed = String(client === selectedClient);
    button.onclick = () => {
      selectedClient = client;
      changeFilters();
    };
  });
  [...clientBar.children].slice(counts.size).forEach((button) => button.remove());
}

/** @param {number} number */
function createRow(number) {
  const row = createElement("tr", "");
  row.tabIndex = 0;
  row.addEventListener("click", () => selectExchange(number));
  row.addEventListener("keydown", (event) => event.key === "Enter" && selectExchange(number));
  return row;
}

/** @param {Exchange} exchange */
function createCells(exchange) {
  const labels = listFindings(exchange).map(({ level, title }) => createElement("div", level, title));
  const status = exchange.http?.status ?? 0;
  const badge = status ? [createElement("span", "status", String(status)), " "] : [];
  const layers = exchange.layers.map((name) => createElement("div", "muted", name));
  return [
    createElement("td", "number", String(exchange.number)),
    createElement("td", "clock", new Date(exchange.time).toLocaleTimeString([], { hour12: false })),
    createElement("td", "client", exchange.client),
    createElement("td", "request", exchange.summary, ...labels),
    createElement("td", isError(exchange) ? "must" : "", ...badge, exchange.outcome, ...layers),
    createElement("td", "duration", exchange.duration_ms?.toFixed(1) ?? "open"),
  ];
}

/** @param {number | null} number */
function selectExchange(number) {
  selectedNumber = number;
  for (const [other, { row }] of entries) row.ariaCurrent = String(other === number);
  const exchange = number === null ? undefined : entries.get(number)?.exchange;
  const hint = createElement("h3", "muted", "Select an exchange to view its messages.");
  getElement("detail").replaceChildren(...(exchange ? createDetail(exchange, serverTarget) : [hint]));
}

/** @param {Exchange} exchange */
function isError({ http, interruption, outcome }) {
  return (http?.status ?? 0) >= 400 || interruption !== null || /^(tool )?error/.test(outcome);
}

/** @param {Exchange} exchange */
function buildSearchText(exchange) {
  const { client, summary, outcome, revision, request, replies, layers, http } = exchange;
  // A successful result may spell out `"isError": false`, which a search for errors must not match.
  const replyTexts = replies.map((reply) => reply.replace(/"isError":\s*false/, ""));
  const titles = listFindings(exchange).map(({ title }) => title);
  const parts = [client, summary, outcome, revision, http?.status, isError(exchange) ? "error" : "", request];
  return [...parts, ...replyTexts, ...layers, ...titles].join("\n").toLowerCase();
}

/** @param {"live" | "disconnected"} status */
function renderStatus(status) {
  Object.assign(getElement("status"), { textContent: status, className: status });
}
