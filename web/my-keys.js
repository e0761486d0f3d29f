import { attempt, element, onClick, request } from "./gate.js";
import { challenge, signAll } from "./keys.js";

const link = /** @type {HTMLInputElement} */ (element("link"));

onClick("#add", (button) => attempt(async () => {
  const statement = await challenge("add-device");
  const [proof] = await signAll([statement]);
  link.value = (await request("/keys/invite", { challenge: statement.challenge, ...proof })).url;
  element("offer").hidden = element("copy").hidden = false;
  link.select();
}, [button]));

onClick("#copy", () => attempt(() => navigator.clipboard.writeText(link.value)));
