// An arithmetic server on the official TypeScript SDK. Usage: node server.mjs PORT|stdio
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

import {
  NodeStreamableHTTPServerTransport,
  localhostHostValidation,
  localhostOriginValidation,
  toNodeHandler,
} from '@modelcontextprotocol/node';
import { McpServer, createMcpHandler, isInitializeRequest } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';

const inputSchema = z.object({ number1: z.number(), number2: z.number() });

/** @type {Record<string, (a: number, b: number) => number>} */
const operations = {
  Add: (a, b) => a + b,
  Subtract: (a, b) => a - b,
  Multiply: (a, b) => a * b,
  Divide: (a, b) => {
    if (b === 0) throw new Error('division by zero');
    return a / b;
  },
};

/** @returns {McpServer} */
function buildServer() {
  const server = new McpServer({ name: 'peer-ts', version: '0.0.0' });
  for (const [verb, apply] of Object.entries(operations)) {
    server.registerTool(
      `wf_arithmetic_${verb.toLowerCase()}`,
      { description: `${verb} two numbers`, inputSchema },
      ({ number1, number2 }) => ({ content: [{ type: 'text', text: String(apply(number1, number2)) }] }),
    );
  }
  return server;
}

/** @param {number} port */
function serveHttp(port) {
  const hostOk = localhostHostValidation();
  const originOk = localhostOriginValidation();
  const stateless = toNodeHandler(createMcpHandler(buildServer));
  /** @type {Map<string, NodeStreamableHTTPServerTransport>} */
  const sessions = new Map();

  /** @returns {Promise<NodeStreamableHTTPServerTransport>} */
  async function openSession() {
    /** @type {NodeStreamableHTTPServerTransport} */
    const transport = new NodeStreamableHTTPServerTransport({
      enableJsonResponse: true,
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    await buildServer().connect(transport);
    return transport;
  }

  createServer(async (request, response) => {
    if (!hostOk(request, response) || !originOk(request, response)) return;
    if (request.url !== '/api/mcp') return void response.writeHead(404).end();
    let body;
    try {
      if (request.method === 'POST') body = await json(request);
    } catch {
      return void response.writeHead(400).end();
    }
    const id = request.headers['mcp-session-id'];
    if (!id && !isInitializeRequest(body)) return stateless(request, response, body);
    const transport = id ? sessions.get(String(id)) : await openSession();
    if (!transport) return void response.writeHead(404).end();
    await transport.handleRequest(request, response, body);
  }).listen(port, '127.0.0.1');
}

if (process.argv[2] === 'stdio') {
  serveStdio(buildServer);
} else {
  serveHttp(Number(process.argv[2]));
}
