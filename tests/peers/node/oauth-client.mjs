// Signs in with the official TypeScript SDK's authorization code flow, and evaluates 10 + 50 * 25.
// It fetches the authorization URL itself, instead of opening a browser.
// Usage: node oauth-client.mjs URL
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from '@modelcontextprotocol/client';

const REDIRECT_URI = 'http://127.0.0.1:8976/callback';
const MAX_ATTEMPTS = 3;

/** @type {Map<string, any>} */
const store = new Map();
/** @type {import('@modelcontextprotocol/client').OAuthClientProvider} */
const authProvider = {
  redirectUrl: REDIRECT_URI,
  clientMetadata: {
    client_name: 'peer-ts',
    redirect_uris: [REDIRECT_URI],
    grant_types: ['authorization_code', 'refresh_token'],
    token_endpoint_auth_method: 'none',
  },
  state: () => crypto.randomUUID(),
  clientInformation: () => store.get('client'),
  saveClientInformation: (information) => void store.set('client', information),
  tokens: () => store.get('tokens'),
  saveTokens: (tokens) => void store.set('tokens', tokens),
  codeVerifier: () => store.get('verifier'),
  saveCodeVerifier: (verifier) => void store.set('verifier', verifier),
  discoveryState: () => store.get('discovery'),
  saveDiscoveryState: (state) => void store.set('discovery', state),
  invalidateCredentials: (scope) => void (scope === 'all' ? store.clear() : store.delete(scope)),
  redirectToAuthorization: (url) => void store.set('authorizationUrl', url),
};

const createTransport = () => new StreamableHTTPClientTransport(new URL(process.argv[2]), { authProvider });
let transport = createTransport();
const client = await runAuthorized(async () => {
  const connecting = new Client({ name: 'peer-ts', version: '0.0.0' }, { versionNegotiation: { mode: 'auto' } });
  transport = createTransport();
  await connecting.connect(transport);
  return connecting;
});
await runAuthorized(() => client.listTools());
const product = await callTool('wf_arithmetic_multiply', 50, 25);
console.log(await callTool('wf_arithmetic_add', 10, product));
await transport.terminateSession();
await client.close();

/**
 * Runs `operation`, and completes each sign-in that the SDK starts.
 * @template T
 * @param {() => Promise<T>} operation
 * @returns {Promise<T>}
 */
async function runAuthorized(operation) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await operation();
    } catch (error) {
      if (!(error instanceof UnauthorizedError) || attempt === MAX_ATTEMPTS) throw error;
      const response = await fetch(store.get('authorizationUrl'), { redirect: 'manual' });
      await transport.finishAuth(new URL(response.headers.get('location') ?? '').searchParams);
    }
  }
}

/**
 * @param {string} name
 * @param {number} number1
 * @param {number} number2
 * @returns {Promise<number>}
 */
async function callTool(name, number1, number2) {
  const result = await runAuthorized(() => client.callTool({ name, arguments: { number1, number2 } }));
  return Number(result.content.find((block) => block.type === 'text')?.text);
}
