// Uses a server with the official TypeScript client, and prints all that it saw.
// node everything.mjs URL TOKEN, or: node everything.mjs COMMAND...
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [target, ...rest] = process.argv.slice(2);
const { calls, prompts, resource } = JSON.parse(process.env.SCRIPT);
const transport = target.startsWith("http")
  ? new StreamableHTTPClientTransport(new URL(target), {
      requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } },
    })
  : new StdioClientTransport({ command: target, args: rest, env: process.env });
const capabilities = { elicitation: { form: {} }, sampling: {} };
const client = new Client({ name: "comparison", version: "1" }, { capabilities });
const seen = { asked: [], progress: [], results: [] };

client.setRequestHandler("elicitation/create", (request) => {
  seen.asked.push(request.params);
  return { action: "accept", content: { name: "Ada" } };
});
client.setRequestHandler("sampling/createMessage", (request) => {
  seen.asked.push(request.params);
  return { role: "assistant", model: "none", content: { type: "text", text: "Sampled." } };
});
const note = (request) =>
  request.then(
    (result) => seen.results.push(result),
    (error) => seen.results.push({ code: error.code, message: error.message }),
  );

await client.connect(transport);
seen.instructions = client.getInstructions();
seen.server = [client.getServerVersion(), client.getServerCapabilities()];
for (const [name, values] of calls) {
  await note(client.callTool({ name, arguments: values }, { onprogress: (step) => seen.progress.push(step) }));
}
seen.tools = (await client.listTools()).tools;
for (const [name, values] of prompts) {
  await note(client.getPrompt({ name, arguments: values }));
}
await note(client.listPrompts());
await note(client.listResources());
await note(client.listResourceTemplates());
await note(client.readResource({ uri: resource }));
await note(client.readResource({ uri: "demo://missing" }));
await client.close();
console.log(JSON.stringify(seen));
