// A shop on the official TypeScript SDK, which knows no revision after 2025-11-25. Arguments: PACKAGES TRANSPORT WITNESS [PORT].
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [packages, transport, witness, port] = process.argv.slice(2);
const require = createRequire(`${packages}/`);
const { z } = require("zod");
const { McpServer, StdioServerTransport, StreamableHTTPServerTransport } = Object.assign(
  {},
  ...["mcp", "stdio", "streamableHttp"].map((name) => require(`@modelcontextprotocol/sdk/server/${name}.js`)),
);

const tell = (event, path = "tell") => fetch(`${witness}/${path}`, { method: "POST", body: event });
const text = (text) => ({ type: "text", text });
const say = (words) => ({ content: [text(words)] });

async function pay({ order }) {
  await tell(`paid ${order}`);
  return say(`Paid ${order}`);
}

function newSession() {
  const shop = new McpServer({ name: "shop", version: "1" });
  const ordered = { inputSchema: { order: z.string(), note: z.string().optional() } };
  let count = 0;
  shop.registerTool("pay", ordered, pay);
  shop.registerTool("pay_slowly", ordered, ({ order }) => tell(`paid ${order}`, "hold").then(() => say(`Paid ${order}`)));
  for (const twin of ["", "_too"]) {
    shop.registerTool(`garble${twin}`, ordered, (order) => pay(order).then(() => ({ content: [{ type: "text" }] })));
    shop.registerTool(`decline${twin}`, ordered, ({ order }) => {
      throw new Error(`The card for ${order} was declined`);
    });
  }
  shop.registerTool("mangle", ordered, (order) => pay(order).then(() => ({ content: "Paid" })));
  shop.registerTool("misfit", { ...ordered, outputSchema: { receipt: z.number() } }, pay);
  shop.registerTool("count", {}, () => say(`${++count}`));
  shop.registerTool("stall", {}, ({ signal }) => once(signal, "abort").then(() => tell("cancelled")));
  shop.registerTool("picture", { inputSchema: { size: z.number() } }, ({ size }) => {
    const data = Buffer.alloc(size).toString("base64");
    const content = [text("Before"), { type: "image", data, mimeType: "image/png" }, text("After")];
    return { content, structuredContent: { data } };
  });
  shop.registerTool("preview", {}, () => say("Paid 😀".slice(0, 6)));
  shop.registerTool("detour", ordered, (order, { closeSSEStream }) => {
    closeSSEStream();
    return pay(order);
  });
  return shop;
}

function newEventStore() {
  const all = [];
  return {
    storeEvent: async (stream, message) => `${all.push({ stream, message }) - 1}`,
    async replayEventsAfter(last, { send }) {
      await tell("resumed");
      for (const [number, { stream, message }] of all.entries()) {
        if (number > last && stream === all[last].stream) await send(`${number}`, message);
      }
      return all[last].stream;
    },
  };
}

if (transport === "stdio") {
  await newSession().connect(new StdioServerTransport());
} else {
  const sessions = new Map();
  createServer(async (request, response) => {
    const id = request.headers["mcp-session-id"];
    if (id) return sessions.get(id)?.handleRequest(request, response) ?? response.writeHead(404).end();
    const session = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, session),
      onsessionclosed: () => tell("closed"),
      eventStore: newEventStore(),
      retryInterval: 50,
    });
    await newSession().connect(session);
    await session.handleRequest(request, response);
  }).listen(port, "127.0.0.1", () => console.log("Shop running on", port));
}
