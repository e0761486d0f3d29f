// An official TypeScript client, driven by one JSON line for each request. Run it where the packages are installed.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [library, revision, door, keyturn] = process.argv.slice(2);
const { KEYTURN_URL, KEYTURN_TOKEN } = process.env;
const require = createRequire(`${process.cwd()}/`);
const isSdk = library === "sdk";
const modules = isSdk ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"] : ["client", "client/stdio"];
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign(
  {},
  ...modules.map((name) => require(`@modelcontextprotocol/${name}`)),
);

const transport =
  door === "bridge"
    ? new StdioClientTransport({ command: keyturn, args: ["mcp"], env: { KEYTURN_URL, KEYTURN_TOKEN } })
    : new StreamableHTTPClientTransport(new URL(`${KEYTURN_URL}/mcp`), {
        requestInit: { headers: { Authorization: `Bearer ${KEYTURN_TOKEN}` } },
      });
const mode = revision === "2025-11-25" ? "legacy" : "auto";
const client = new Client({ name: "tests", version: "1" }, isSdk ? {} : { versionNegotiation: { mode } });
await client.connect(transport);

const methods = {
  revision: async () => client.getNegotiatedProtocolVersion?.() ?? transport.protocolVersion ?? null,
  tools: async () => (await client.listTools()).tools,
  call: (params, timeout) => client.callTool(params, ...(isSdk ? [undefined] : []), { timeout }),
};
for await (const line of createInterface({ input: process.stdin })) {
  const [method, ...rest] = JSON.parse(line);
  const answer = await methods[method](...rest).then(
    (result) => ({ result }),
    (error) => ({ error: error.message }),
  );
  console.log(`answer ${JSON.stringify(answer)}`);
}
await client.close();
