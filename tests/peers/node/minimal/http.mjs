// The HTTP routing that both TypeScript SDKs leave to the application.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';

/**
 * @typedef {import('node:http').IncomingMessage} Request
 * @typedef {import('node:http').ServerResponse} Response
 * @typedef {(request: Request, response: Response) => Promise<unknown>} Handler
 * @typedef {{
 *   sessionIdGenerator: () => string,
 *   onsessioninitialized: (id: string) => void,
 *   onsessionclosed: (id: string) => void,
 *   eventStore: ReturnType<typeof createEventStore>,
 * }} SessionOptions
 */

/**
 * Serves `/mcp` on loopback, and rejects every request from a browser.
 * @param {string} port
 * @param {Handler} handle
 */
export function serveHttp(port, handle) {
  createServer(async (request, response) => {
    if (request.headers.origin) return void response.writeHead(403).end();
    if (request.url?.split('?')[0] !== '/mcp') return void response.writeHead(404).end();
    await handle(request, response);
  }).listen(Number(port), '127.0.0.1');
}

/** Makes the streams of one session resumable. */
function createEventStore() {
  /** @type {{streamId: string, message: any}[]} */
  const events = [];
  return {
    /** @type {(streamId: string, message: unknown) => Promise<string>} */
    storeEvent: async (streamId, message) => String(events.push({ streamId, message }) - 1),
    /** @type {(lastId: string, sink: {send: (id: string, message: any) => Promise<void>}) => Promise<string>} */
    async replayEventsAfter(lastId, { send }) {
      const { streamId } = events[Number(lastId)];
      for (const [id, event] of events.entries()) {
        if (id > Number(lastId) && event.streamId === streamId) await send(String(id), event.message);
      }
      return streamId;
    },
  };
}

/**
 * Routes each request to the transport of its session, or to a new transport if it has none.
 * @param {(options: SessionOptions) => Promise<{handleRequest: Handler}>} connectTransport
 * @returns {Handler}
 */
export function routeSessions(connectTransport) {
  /** @type {Map<string, {handleRequest: Handler}>} */
  const sessions = new Map();
  async function openSession() {
    const transport = await connectTransport({
      sessionIdGenerator: randomUUID,
      eventStore: createEventStore(),
      onsessioninitialized: (id) => void sessions.set(id, transport),
      onsessionclosed: (id) => void sessions.delete(id),
    });
    return transport;
  }
  return async (request, response) => {
    const id = request.headers['mcp-session-id'];
    const transport = id ? sessions.get(String(id)) : await openSession();
    if (!transport) return void response.writeHead(404).end();
    await transport.handleRequest(request, response);
  };
}
