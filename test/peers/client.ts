// Puts an official TypeScript SDK client under a test's control: each JSON-RPC request on stdin becomes a call of the
// SDK's own listTools or callTool, with all the validation that they do, and its outcome is written to stdout.
//
//   node client.ts 1.x|2.x|2.x-stateless URL

import { createInterface } from "node:readline";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

interface Call {
	name: string;
	arguments: Record<string, unknown>;
}

interface Request {
	id: number;
	method: "tools/list" | "tools/call";
	params: Call;
}

interface Peer {
	listTools(): Promise<unknown>;
	callTool(call: Call): Promise<unknown>;
}

const info = { name: "typescript-sdk", version: "1" };

function send(message: object): void {
	console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
}

function onprogress(params: object): void {
	send({ method: "notifications/progress", params });
}

async function connect(sdk: string, url: URL): Promise<Peer> {
	if (sdk === "1.x") {
		const client = new Client(info);
		await client.connect(new StreamableHTTPClientTransport(url));
		return { listTools: () => client.listTools(), callTool: (call) => client.callTool(call, undefined, { onprogress }) };
	}
	const client = new v2.Client(info, { versionNegotiation: { mode: sdk === "2.x" ? "legacy" : { pin: "2026-07-28" } } });
	await client.connect(new v2.StreamableHTTPClientTransport(url));
	return { listTools: () => client.listTools(), callTool: (call) => client.callTool(call, { onprogress }) };
}

const [sdk = "", url = ""] = process.argv.slice(2);
const peer = await connect(sdk, new URL(url));
for await (const line of createInterface({ input: process.stdin })) {
	const { id, method, params }: Request = JSON.parse(line);
	(method === "tools/list" ? peer.listTools() : peer.callTool(params)).then(
		(result) => send({ id, result }),
		(error: unknown) => send({ id, error: { code: -32603, message: String(error) } }),
	);
}
process.exit(); // the SDK's open stream would keep it running
