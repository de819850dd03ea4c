// The HTML report in Chromium: a hostile server's text stays text, the page works with nothing fetched,
// and the verdict, the failures and their fixes come first at any width.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

import { launch } from '../chromium.mjs';

/** @import { Locator, Page } from 'playwright-core' */

const HOSTILE = `"'></pre></td><img src=x onerror=alert(1)><script>alert(2)</script>${'w'.repeat(200)}`;
const PHONE = { width: 390, height: 720 };
const VIEWPORTS = [PHONE, { width: 800, height: 720 }, { width: 1280, height: 720 }];
const FAULTS = ['ping/empty-result', 'tools/structured-content-present', 'shape/prompts-get'];

/** @type {Record<string, object>} */
const RESULTS = {
  initialize: {
    protocolVersion: '2025-11-25',
    capabilities: { tools: {} },
    serverInfo: { name: HOSTILE, version: '1' },
  },
  ping: {},
  'tools/list': { tools: [{ name: HOSTILE, inputSchema: { type: 'object' } }] },
};

/**
 * Runs `check`, and returns its HTML report.
 * @param {string[]} args
 * @returns {Promise<string>}
 */
function runCheck(args) {
  return new Promise((resolve) => {
    const agent = process.env.MCP_AGENT ?? 'mcp-agent';
    const options = { maxBuffer: Infinity };
    execFile(agent, ['check', '--format', 'html', ...args], options, (_failedChecks, stdout) => resolve(stdout));
  });
}

/**
 * Returns the command line of the reference server with `flags`.
 * @param {string[]} flags
 * @returns {string}
 */
function buildTarget(flags) {
  return [`'${process.env.MCP_SERVER ?? 'mcp-arithmetic-server'}'`, '--stdio', ...flags].join(' ');
}

/** @returns {Promise<string>} */
async function checkHostileServer() {
  const server = createServer(async (request, response) => {
    const message = /** @type {{ id?: unknown, method?: string } | null} */ (await json(request).catch(() => null));
    if (message?.id === undefined) {
      response.writeHead(message ? 202 : 405).end();
      return;
    }
    const result = RESULTS[message.method ?? ''];
    const reply = result ? { result } : { error: { code: -32601, message: HOSTILE } };
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ jsonrpc: '2.0', id: message.id, ...reply }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  return runCheck([`http://127.0.0.1:${port}/mcp`]).finally(() => server.close());
}

/**
 * Asserts that the page, with everything expanded, fits the width of each viewport.
 * @param {Page} page
 */
async function assertNoHorizontalScrolling(page) {
  for (const summary of await page.locator('summary').all()) {
    await summary.click();
  }
  for (const viewport of VIEWPORTS) {
    await page.setViewportSize(viewport);
    const overflow = await page.locator('html').evaluate((root) => root.scrollWidth - root.clientWidth);
    assert.equal(overflow, 0, `at ${viewport.width} px`);
  }
}

/**
 * Asserts that the element is entirely inside a phone's first screen.
 * @param {Locator} locator
 */
async function assertOnFirstScreen(locator) {
  const box = await locator.boundingBox();
  assert.ok(box && box.y >= 0 && box.y + box.height <= PHONE.height, `${locator}: ${JSON.stringify(box)}`);
}

/** @param {Page} page */
async function testHostileText(page) {
  /** @type {string[]} */
  const effects = [];
  page.on('dialog', (dialog) => effects.push(dialog.message()));
  page.on('request', (request) => effects.push(request.url()));
  await page.setContent(await checkHostileServer());

  assert.ok((await page.locator('section > p').innerText()).includes(HOSTILE));
  assert.match(await page.locator('article', { hasText: 'tools/name' }).first().innerText(), /<img src=x onerror=/);
  assert.equal(await page.locator('img, script').count(), 0);
  assert.deepEqual(effects, []);
  await assertNoHorizontalScrolling(page);

  for (const link of await page.locator('a[href^="#"]').all()) {
    const id = (await link.getAttribute('href'))?.slice(1);
    assert.equal(await page.locator(`article[id="${id}"]`).count(), 1, id);
  }
  await page.getByLabel('Findings only').check();
  assert.equal(await page.locator('tr.no-findings:visible').count(), 0);
  assert.ok((await page.locator('td.fail:visible').count()) > 0);
}

/** @param {Page} page */
async function testFailuresComeFirst(page) {
  const target = buildTarget(['--fixtures', ...FAULTS.flatMap((fault) => ['--fault', fault])]);
  await page.setContent(await runCheck([target]));

  assert.equal(await page.locator('h1').textContent(), 'failed');
  await assertOnFirstScreen(page.locator('h1'));
  for (const fault of FAULTS) {
    const fix = await page.locator(`article[id="1/${fault}"] dd`).first().innerText();
    await assertOnFirstScreen(page.locator('#overview li', { hasText: fault }).filter({ hasText: fix }));
  }
  for (const element of ['article pre', '#checks td']) {
    const box = await page.locator(element).first().boundingBox();
    assert.ok(box && box.width > 0.8 * PHONE.width, `${element}: ${JSON.stringify(box)}`);
  }
  await assertNoHorizontalScrolling(page);
}

/** @param {Page} page */
async function testFiveTargets(page) {
  const revisions = ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25'];
  const flags = [...revisions.map((revision) => ['--revision', revision]), ['--fault', 'ping/empty-result']];
  await page.setContent(await runCheck(['--only', 'ping,lifecycle', ...flags.map(buildTarget)]));

  assert.equal(await page.locator('h1').textContent(), 'failed: 1 of 5 targets did not pass: [5]');
  await assertOnFirstScreen(page.locator('#overview li', { hasText: /\[5\] .*--fault/ }).first());
  // On a phone, each cell shows the name of its column.
  const label = await page
    .locator('td.fail')
    .first()
    .evaluate((cell) => cell.ownerDocument.defaultView?.getComputedStyle(cell, '::before').content);
  assert.match(label ?? '', /\[5\] .*--fault/);

  await assertNoHorizontalScrolling(page);
  const columns = await page.locator('#checks thead th:visible').allInnerTexts();
  for (const [index, words] of flags.entries()) {
    assert.match(columns[index + 1] ?? '', new RegExp(`^\\[${index + 1}\\] .*${words.join(' ')}$`));
  }
}

const browser = await launch();
try {
  for (const runTest of [testHostileText, testFailuresComeFirst, testFiveTargets]) {
    await runTest(await browser.newPage({ viewport: PHONE }));
  }
} finally {
  await browser.close();
}
