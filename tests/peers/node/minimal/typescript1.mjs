// A minimal server on the TypeScript SDK 1.x. Usage: node typescript1.mjs high|low MODE [PORT]
import { completable } from '@modelcontextprotocol/sdk/server/completable.js';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import * as types from '@modelcontextprotocol/sdk/types.js';

import * as catalog from './catalog.mjs';
import { routeSessions, serveHttp } from './http.mjs';

const [api, mode, port] = process.argv.slice(2);
const info = { name: 'minimal', version: '1.0.0' };

function buildHighLevelServer() {
  const { tool, resource, prompt } = catalog;
  const server = new McpServer(info, catalog.highLevelOptions);
  const schemas = { inputSchema: catalog.operands.shape, outputSchema: catalog.sum.shape };
  for (const name of catalog.toolNames) server.registerTool(name, { ...tool, ...schemas }, catalog.add);
  server.registerResource(resource.name, resource.uri, resource, catalog.readGreeting);
  const peer_code = completable(catalog.buildCodeSchema(), catalog.suggestCode);
  server.registerPrompt(prompt.name, { ...prompt, argsSchema: { peer_code } }, catalog.buildReview);
  return server;
}

function buildLowLevelServer() {
  const server = new Server(info, catalog.lowLevelOptions);
  const handlers = catalog.buildHandlers(types.McpError);
  server.setRequestHandler(types.ListToolsRequestSchema, handlers.listTools);
  server.setRequestHandler(types.CallToolRequestSchema, handlers.callTool);
  server.setRequestHandler(types.ListResourcesRequestSchema, handlers.listResources);
  server.setRequestHandler(types.ListResourceTemplatesRequestSchema, handlers.listTemplates);
  server.setRequestHandler(types.ReadResourceRequestSchema, handlers.readResource);
  server.setRequestHandler(types.ListPromptsRequestSchema, handlers.listPrompts);
  server.setRequestHandler(types.GetPromptRequestSchema, handlers.getPrompt);
  server.setRequestHandler(types.CompleteRequestSchema, handlers.completeArgument);
  return server;
}

/**
 * @template {import('@modelcontextprotocol/sdk/shared/transport.js').Transport} T
 * @param {T} transport
 */
async function connectServer(transport) {
  await (api === 'high' ? buildHighLevelServer() : buildLowLevelServer()).connect(transport);
  return transport;
}

if (mode === 'stdio') {
  await connectServer(new StdioServerTransport());
} else if (mode === 'stateful') {
  serveHttp(
    port,
    routeSessions((options) => connectServer(new StreamableHTTPServerTransport(options))),
  );
} else if (mode === 'stateless') {
  serveHttp(port, async (request, response) => {
    if (request.method !== 'POST') return void response.writeHead(405, { Allow: 'POST' }).end();
    const options = { sessionIdGenerator: undefined, enableJsonResponse: true };
    const transport = await connectServer(new StreamableHTTPServerTransport(options));
    response.on('close', () => transport.close());
    await transport.handleRequest(request, response);
  });
} else {
  /** @type {Map<string, SSEServerTransport>} */
  const sessions = new Map();
  serveHttp(port, async (request, response) => {
    if (request.method === 'GET') {
      const transport = new SSEServerTransport('/mcp', response);
      sessions.set(transport.sessionId, transport);
      return connectServer(transport);
    }
    const transport = sessions.get(request.url?.split('sessionId=')[1] ?? '');
    if (!transport) return void response.writeHead(404).end();
    await transport.handlePostMessage(request, response);
  });
}
