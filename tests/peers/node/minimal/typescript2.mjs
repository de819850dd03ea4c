// A minimal server on the TypeScript SDK 2.x. Usage: node typescript2.mjs high|low MODE [PORT]
import { NodeStreamableHTTPServerTransport, toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer, ProtocolError, Server, completable, createMcpHandler } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';

import * as catalog from './catalog.mjs';
import { routeSessions, serveHttp } from './http.mjs';

const [api, mode, port] = process.argv.slice(2);
const info = { name: 'minimal', version: '1.0.0' };

function buildHighLevelServer() {
  const { tool, resource, prompt } = catalog;
  const server = new McpServer(info, catalog.highLevelOptions);
  const schemas = { inputSchema: catalog.operands, outputSchema: catalog.sum };
  for (const name of catalog.toolNames) server.registerTool(name, { ...tool, ...schemas }, catalog.add);
  server.registerResource(resource.name, resource.uri, resource, catalog.readGreeting);
  const peer_code = completable(catalog.buildCodeSchema(), catalog.suggestCode);
  server.registerPrompt(prompt.name, { ...prompt, argsSchema: z.object({ peer_code }) }, catalog.buildReview);
  return server;
}

function buildLowLevelServer() {
  const server = new Server(info, catalog.lowLevelOptions);
  const handlers = catalog.buildHandlers(ProtocolError);
  server.setRequestHandler('tools/list', handlers.listTools);
  server.setRequestHandler('tools/call', handlers.callTool);
  server.setRequestHandler('resources/list', handlers.listResources);
  server.setRequestHandler('resources/templates/list', handlers.listTemplates);
  server.setRequestHandler('resources/read', handlers.readResource);
  server.setRequestHandler('prompts/list', handlers.listPrompts);
  server.setRequestHandler('prompts/get', handlers.getPrompt);
  server.setRequestHandler('completion/complete', handlers.completeArgument);
  return server;
}

const buildServer = api === 'high' ? buildHighLevelServer : buildLowLevelServer;

if (mode === 'stdio') {
  serveStdio(buildServer);
} else if (mode === 'stateless') {
  serveHttp(port, toNodeHandler(createMcpHandler(buildServer)));
} else {
  const handleSession = routeSessions(async (options) => {
    const transport = new NodeStreamableHTTPServerTransport(options);
    await buildServer().connect(transport);
    return transport;
  });
  serveHttp(port, handleSession);
}
