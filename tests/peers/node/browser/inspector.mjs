// Watches the inspector while clients connect and disconnect. SCREENSHOT is an optional screenshot path.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

import { launch } from '../chromium.mjs';

const HOSTILE = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>';
const KEY = 'key-that-must-not-show';

const binary = process.env.MCP_SERVER ?? assert.fail('MCP_SERVER names the server binary');
const server = spawn(binary, ['--port', '0', '--inspect', '--per-url'], { stdio: ['ignore', 'pipe', 'ignore'] });
process.on('exit', () => server.kill());
const [url] = await once(createInterface(server.stdout), 'line');
const browser = await launch();
// Without the page's content policy, injected markup would execute and fail the test.
const unguarded = await open({ bypassCSP: true });
const page = await open({ permissions: ['clipboard-read', 'clipboard-write'] });
const rows = page.locator('#exchanges tr:visible');

await page.getByText('Waiting for a client.').waitFor();
await runLogicAppsFlow();
await rows.filter({ hasText: '200 1260' }).waitFor();
assert.deepEqual(await rows.locator('.client').allTextContents(), Array(4).fill('LogicApps 1.0.0'));
assert.deepEqual(await rows.locator('.must').allTextContents(), ['MUST client/initialized']);

await sendStatelessCall('notebook', 'wf_arithmetic_power', 2, 100);
await sendStatelessCall('notebook', 'wf_arithmetic_divide', 1, 0);
await sendStatelessCall('notebook', 'wf_arithmetic_divide', 1, 3, '?fault=http-429:1');
await sendStatelessCall('notebook', 'wf_arithmetic_divide', 1, 3, '?fault=http-429:1');
await rows.nth(7).getByText('0.333').waitFor();
await rows.nth(4).click();
await page.locator('#detail').getByText(`"result": ${2n ** 100n}`).waitFor();
await rows.nth(1).click();
const link = await page.getByRole('link', { name: 'Read the clause' }).getAttribute('href');
assert.equal(link, 'https://modelcontextprotocol.io/specification/2025-03-26/basic/lifecycle#initialization');
if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });

await page.getByLabel('Filter').fill('MULTIPLY 1250');
assert.equal(await rows.count(), 1);
await page.getByLabel('Filter').fill('');
await page.getByLabel('Only findings').check();
assert.equal(await rows.count(), 1);
await page.getByLabel('Only findings').uncheck();
await page.getByRole('button', { name: 'notebook' }).click();
assert.equal(await rows.count(), 4);

await sendStatelessCall(HOSTILE, HOSTILE, 1, 2);
await unguarded.locator('#exchanges tr', { hasText: 'onerror' }).locator('.client').click();
assert.equal(await unguarded.locator('#exchanges .client').last().textContent(), `${HOSTILE} 0.4`);
assert.ok((await unguarded.locator('#detail h2').textContent())?.includes(HOSTILE));
assert.equal(await unguarded.locator('body img, body script').count(), 0);
assert.equal(await unguarded.evaluate(() => 'ran' in window), false);

assert.deepEqual(await exportNumbers(), [5, 6, 7, 8]);
await page.getByRole('button', { name: 'All clients (9)' }).click();
assert.deepEqual(await exportNumbers(), [1, 2, 3, 4, 5, 6, 7, 8, 9]);
assert.ok(!(await unguarded.content()).includes(KEY));

await testErrorFilter();
await testCopiedCommands();
await testPhoneLayout();
await testHistoryLimit();
server.kill();
await page.getByText('disconnected').waitFor();
await testStdioRestart();
await browser.close();

async function testErrorFilter() {
  for (const fault of ['http-503', 'lose-reply', 'truncate']) {
    await sendStatelessCall('notebook', 'wf_arithmetic_add', 1, 2, `?fault=${fault}`).catch(() => 'aborted');
  }
  await page.getByLabel('Filter').fill('error wf_arithmetic_add');
  await page.reload();
  await rows.filter({ hasText: 'truncate' }).getByText('connection aborted').waitFor();
  assert.deepEqual(await exportNumbers(), [10, 11, 12]);
  assert.deepEqual(await rows.locator('.status').allTextContents(), ['503', '200']);
  await page.getByLabel('Filter').fill('');
}

async function testCopiedCommands() {
  const digits = '9007199254740993';
  await sendStatelessCall('notebook', 'wf_arithmetic_add', /** @type {any} */ (JSON).rawJSON(digits), 0);
  assert.equal(runCommand(await copyCommand(rows.filter({ hasText: digits }))), `${digits}\n`);

  const name = `-'$(echo ran)`;
  await sendStatelessCall('notebook', name, 1, 2);
  const command = await copyCommand(rows.filter({ hasText: 'echo ran' }));
  assert.ok(runCommand(command.replace('mcp-agent', "printf '%s\\n'")).includes(`\n--\n${name}\n`));
}

async function testPhoneLayout() {
  const phone = await open({ viewport: { width: 390, height: 720 }, isMobile: true, hasTouch: true });
  await phone.locator('#exchanges tr', { hasText: 'client/initialized' }).tap();
  const finding = await phone.locator('#detail .finding').boundingBox();
  assert.ok(finding && finding.y < 620 && finding.width > 300, JSON.stringify(finding));
  for (const selector of ['html', 'main', 'aside']) {
    assert.ok((await phone.locator(selector).evaluate((element) => element.scrollWidth)) <= 390, selector);
  }
  if (process.env.PHONE_SCREENSHOT) await phone.screenshot({ path: process.env.PHONE_SCREENSHOT });
  await Promise.all([phone.close(), unguarded.close()]);
}

async function testHistoryLimit() {
  assert.equal(await page.locator('#notice').isVisible(), false);
  for (let round = 0; round < 20; round++) {
    await Promise.all(Array.from({ length: 50 }, () => sendStatelessCall('load', 'wf_arithmetic_add', 1, 2)));
  }
  await page.getByText('Showing the last 1,000 exchanges').waitFor();
}

/** The page follows a restarted stdio server, and drops the filter for a client that is gone. */
async function testStdioRestart() {
  const { port } = new URL(url);
  for (const name of ['first', 'second']) {
    const child = spawn(binary, ['--stdio', '--inspect', '--inspect-port', port]);
    const params = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name, version: '1' } };
    child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params })}\n`);
    await rows.filter({ hasText: name }).waitFor();
    assert.match(runCommand(await copyCommand(rows.first())), /2025-11-25/);
    await page.getByRole('button', { name }).click();
    child.stdin.end();
    await once(child, 'exit');
  }
}

/** @param {import('playwright-core').Locator} row */
async function copyCommand(row) {
  // An update of the exchange would render the button again.
  await row.locator('.duration').getByText(/\d/).click();
  await page.getByRole('button', { name: 'Copy as command' }).click();
  await page.getByRole('button', { name: 'Copied' }).waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}

/** @param {string} command */
function runCommand(command) {
  const env = { ...process.env, PATH: `${dirname(binary)}:${process.env.PATH}` };
  return execFileSync('sh', ['-c', command], { env, encoding: 'utf8' });
}

async function exportNumbers() {
  const download = page.waitForEvent('download');
  await page.getByRole('link', { name: 'Export' }).click();
  const exported = await text(await (await download).createReadStream());
  assert.ok(!exported.includes(KEY));
  return exported.trimEnd().split('\n').map((line) => JSON.parse(line).number);
}

/** @param {import('playwright-core').BrowserContextOptions} options */
async function open(options) {
  const opened = await browser.newPage({ viewport: { width: 1360, height: 620 }, ...options });
  opened.on('pageerror', assert.ifError);
  await opened.goto(new URL('/inspect', url).href);
  await opened.getByText('live', { exact: true }).waitFor();
  return opened;
}

/** As Azure Logic Apps is described: it never sends `notifications/initialized`. */
async function runLogicAppsFlow() {
  const clientInfo = { name: 'LogicApps', version: '1.0.0' };
  const params = { protocolVersion: '2025-03-26', capabilities: { roots: { listChanged: true } }, clientInfo };
  const opened = await post({ id: 1, method: 'initialize', params }, {});
  const session = { 'mcp-session-id': opened.headers.get('mcp-session-id') ?? '' };
  await post({ id: 2, method: 'tools/list', params: {} }, session);
  for (const [name, number1, number2] of [['multiply', 50, 25], ['add', 10, 1250]]) {
    const call = { name: `wf_arithmetic_${name}`, arguments: { number1, number2 } };
    await post({ id: randomUUID(), method: 'tools/call', params: call }, session);
  }
}

/**
 * @param {string} client
 * @param {string} name
 * @param {number} number1
 * @param {number} number2
 */
function sendStatelessCall(client, name, number1, number2, query = '') {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientCapabilities': {},
    'io.modelcontextprotocol/clientInfo': { name: client, version: '0.4' },
  };
  const headers = { 'mcp-protocol-version': '2026-07-28', 'mcp-method': 'tools/call', 'mcp-name': name };
  const params = { name, arguments: { number1, number2 }, _meta };
  return post({ id: randomUUID(), method: 'tools/call', params }, { ...headers, authorization: `Bearer ${KEY}` }, query);
}

/**
 * @param {object} message
 * @param {Record<string, string>} headers
 */
async function post(message, headers, query = '') {
  const response = await fetch(url + query, {
    method: 'POST',
    headers: { accept: 'application/json, text/event-stream', 'content-type': 'application/json', ...headers },
    body: JSON.stringify({ jsonrpc: '2.0', ...message }),
  });
  await response.arrayBuffer();
  return response;
}
