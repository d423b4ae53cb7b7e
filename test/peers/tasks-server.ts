// The official TypeScript SDK's 2.x server with its Tasks extension, over HTTP. Its one tool, "greet", becomes a task
// that asks for a name.
//
//   node tasks-server.ts HOST:PORT

import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { InMemoryTaskStore, type TaskHandle, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";

const store = new InMemoryTaskStore();

async function greet(task: TaskHandle): Promise<void> {
	const { name } = await task.requireInput({
		name: {
			method: "elicitation/create",
			params: { message: "Who?", requestedSchema: { type: "object", properties: { name: { type: "string" } } } },
		},
	});
	await task.complete({ content: [{ type: "text", text: JSON.stringify(name) }] });
}

const handler = createMcpHandler(() => {
	const tasks = new TasksExtension(store, { defaultPollIntervalMs: 20 });
	const server = new McpServer({ name: "typescript-sdk", version: "1" }, { extensions: [tasks] });
	server.registerTool("greet", {}, async (context) => {
		const task = await tasks.create(context);
		void greet(store.handle(task.taskId));
		return task;
	});
	return server;
});

const address = new URL(`http://${process.argv[2]}`);
createServer(async (request, response) => {
	const headers = request.headers as Record<string, string>;
	const answer = await handler.fetch(new Request(address, { method: "POST", headers, body: await buffer(request) }));
	response.writeHead(answer.status, Object.fromEntries(answer.headers));
	for await (const chunk of answer.body ?? []) {
		response.write(chunk);
	}
	response.end();
}).listen(Number(address.port), address.hostname);
