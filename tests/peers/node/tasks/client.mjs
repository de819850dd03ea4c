// Completes the task of `confirm_delete` with the official TypeScript SDK, and prints its text.
// Usage: node client.mjs URL
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';

const tasks = new TasksClientExtension();
const client = new Client(
  { name: 'peer-ts-tasks', version: '0.0.0' },
  { versionNegotiation: { mode: 'auto' }, capabilities: { elicitation: {} }, extensions: [tasks] },
);
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));

const outcome = await tasks.callTool({ name: 'confirm_delete', arguments: { filename: 'a.txt' } });
if (outcome.kind !== 'task') throw new Error(`the server created no task: ${JSON.stringify(outcome)}`);
const task = await tasks.waitFor(outcome.task.taskId, {
  async onUpdate(state) {
    if (state.status !== 'input_required') return;
    for (const key of Object.keys(state.inputRequests)) {
      await tasks.update(state.taskId, { [key]: { action: 'accept', content: { confirm: true } } });
    }
  },
});
if (task.status !== 'completed') throw new Error(`the task did not complete: ${JSON.stringify(task)}`);
console.log(/** @type {{ text: string }[]} */ (task.result.content)[0].text);
await client.close();
