// Evaluates 10 + 50 * 25 with the official TypeScript SDK and prints the answer.
// Usage: node client.mjs [--legacy] URL|COMMAND...
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

const legacy = process.argv[2] === '--legacy';
const [target, ...args] = process.argv.slice(legacy ? 3 : 2);
const transport = target.startsWith('http://')
  ? new StreamableHTTPClientTransport(new URL(target))
  : new StdioClientTransport({ command: target, args });
const client = new Client(
  { name: 'peer-ts', version: '0.0.0' },
  { versionNegotiation: { mode: legacy ? 'legacy' : 'auto' } },
);

await client.connect(transport);
const { tools } = await client.listTools();
const product = await callTool('wf_arithmetic_multiply', 50, 25);
console.log(await callTool('wf_arithmetic_add', 10, product));
if (transport instanceof StreamableHTTPClientTransport) await transport.terminateSession();
await client.close();

/**
 * @param {string} name
 * @param {number} number1
 * @param {number} number2
 * @returns {Promise<number>}
 */
async function callTool(name, number1, number2) {
  if (!tools.some((tool) => tool.name === name)) throw new Error(`the server lists no ${name}`);
  const result = await client.callTool({ name, arguments: { number1, number2 } });
  const value = Number(result.content.find((block) => block.type === 'text')?.text);
  if (result.isError || Number.isNaN(value)) throw new Error(`${name} failed: ${JSON.stringify(result)}`);
  return value;
}
