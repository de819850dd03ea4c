// The tool, resource and prompt of the minimal TypeScript servers.
import * as z from 'zod';

export const operands = z.strictObject({ a: z.number().describe('An addend'), b: z.number().describe('An addend') });
export const sum = z.object({ sum: z.number() });
export const tool = { name: 'peer_add', description: 'Add two numbers', annotations: { readOnlyHint: true } };
/** More tools than a check keeps findings, so that a finding about every tool shows as such. */
export const toolNames = [tool.name, 'peer_plus', 'peer_sum', 'peer_total'];
export const resource = { name: 'greeting', uri: 'note://peer_greeting', description: 'A greeting', mimeType: 'text/plain' };
export const prompt = { name: 'peer_review', description: 'Review code' };
export const buildCodeSchema = () => z.string().describe('The code');
const promptArguments = z.object({ peer_code: buildCodeSchema() });
export const suggestCode = () => ['peer_value'];
/** With `logging`, the SDK registers its own handler of `logging/setLevel`. */
export const highLevelOptions = { capabilities: { logging: {} } };
export const lowLevelOptions = { capabilities: { tools: {}, resources: {}, prompts: {}, completions: {}, logging: {} } };

/** @param {string} text */
const toText = (text) => /** @type {const} */ ({ type: 'text', text });

/** @param {z.infer<typeof operands>} operands */
export function add({ a, b }) {
  const structuredContent = { sum: a + b };
  return { content: [toText(JSON.stringify(structuredContent))], structuredContent };
}

export const readGreeting = () => ({ contents: [{ uri: resource.uri, mimeType: resource.mimeType, text: 'Hello' }] });

/** @param {z.infer<typeof promptArguments>} promptArguments */
export const buildReview = ({ peer_code }) => ({
  messages: [{ role: /** @type {const} */ ('user'), content: toText(`Review ${peer_code}`) }],
});

/**
 * Returns the handlers for a low-level API. They do everything that the specification asks of them.
 * @param {new (code: number, message: string, data?: unknown) => Error} ProtocolError
 */
export function buildHandlers(ProtocolError) {
  /**
   * @template T
   * @param {T} result
   * @returns {(request: {params?: {cursor?: string}}) => T}
   */
  const buildListHandler = (result) => (request) => {
    if (request.params?.cursor !== undefined) throw new ProtocolError(-32602, 'peer_error: invalid cursor');
    return result;
  };
  /** @param {z.ZodObject} schema */
  const toSchema = (schema) => /** @type {{type: 'object'}} */ (z.toJSONSchema(schema));
  return {
    listTools: buildListHandler({ tools: [{ ...tool, inputSchema: toSchema(operands), outputSchema: toSchema(sum) }] }),
    listResources: buildListHandler({ resources: [resource] }),
    listTemplates: buildListHandler({ resourceTemplates: [] }),
    listPrompts: buildListHandler({
      prompts: [{ ...prompt, arguments: [{ name: 'peer_code', description: 'The code', required: true }] }],
    }),
    /** @param {{params: {name: string, arguments?: unknown}}} request */
    callTool({ params }) {
      if (params.name !== tool.name) throw new ProtocolError(-32602, 'peer_error: no such tool');
      const { data, error } = operands.safeParse(params.arguments);
      return data ? add(data) : { content: [toText(z.prettifyError(error))], isError: true };
    },
    /** @param {{params: {uri: string}}} request */
    readResource({ params: { uri } }) {
      if (uri !== resource.uri) throw new ProtocolError(-32002, 'peer_error: no such resource', { uri });
      return readGreeting();
    },
    /** @param {{params: {name: string, arguments?: unknown}}} request */
    getPrompt({ params }) {
      const { data } = promptArguments.safeParse(params.arguments);
      if (params.name !== prompt.name || !data) throw new ProtocolError(-32602, 'peer_error: invalid prompt');
      return buildReview(data);
    },
    /** @param {{params: {ref: {type: string, name?: string}}}} request */
    completeArgument({ params }) {
      if (params.ref.name !== prompt.name) throw new ProtocolError(-32602, 'peer_error: no such prompt');
      return { completion: { values: suggestCode() } };
    },
  };
}
