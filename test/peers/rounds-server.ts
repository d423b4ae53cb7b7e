// The official TypeScript SDK's 2.x server, over stdio in either era. Its one tool, "introduce", asks for a first name
// and then for a last name, and carries the first in its requestState.

import { acceptedContent, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

function ask(key: string, requestState?: string) {
	const question = inputRequired.elicit({
		message: key,
		requestedSchema: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
	});
	return inputRequired({ inputRequests: { [key]: question }, requestState });
}

serveStdio(() => {
	const server = new McpServer({ name: "typescript-sdk", version: "1" });
	server.registerTool("introduce", {}, ({ mcpReq }) => {
		const answer = (key: string) => acceptedContent<{ name: string }>(mcpReq.inputResponses, key)?.name;
		const first = mcpReq.requestState<string>() ?? answer("first");
		const last = answer("last");
		if (first === undefined) {
			return ask("first");
		}
		if (last === undefined) {
			return ask("last", first);
		}
		return { content: [{ type: "text", text: `${first} ${last}` }] };
	});
	return server;
});
