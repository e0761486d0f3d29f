// One address for whichever server is the primary, as a virtual IP would be.

import { once } from "node:events";
import { connect, createServer } from "node:net";

export async function startForwarder(stage, firstTarget) {
  let target = firstTarget;
  const sockets = new Set();
  const server = createServer({ noDelay: true }, (client) => {
    if (target === null) return client.destroy();
    const upstream = connect({ host: "127.0.0.1", port: target, noDelay: true });
    for (const [from, to] of [[client, upstream], [upstream, client]]) {
      sockets.add(from);
      from.on("error", () => to.destroy()).on("close", () => sockets.delete(from)).pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  /** Drops every connection. With null, it takes no new ones. */
  const pointAt = (port) => {
    target = port;
    sockets.forEach((socket) => socket.destroy());
  };
  stage.defer(() => {
    pointAt(null);
    server.close();
  });
  return { port: server.address().port, pointAt };
}
