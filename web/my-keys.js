import { attempt, element, onClick, request } from "./gate.js";
import { challenge, signAll } from "./keys.js";
import { dropFromDevice } from "./known-passkeys.js";
import { refresh } from "./live.js";

const link = /** @type {HTMLInputElement} */ (element("link"));
const renaming = /** @type {HTMLDialogElement} */ (element("renaming"));
const name = /** @type {HTMLInputElement} */ (element("key-name"));

dropFromDevice([...document.querySelectorAll("[data-revoked-passkey]")].map((row) => row.getAttribute("data-revoked-passkey") ?? ""));

onClick("#add", (button) => attempt(async () => {
  const statement = await challenge("add-device");
  const [proof] = await signAll([statement]);
  const { url, qr_code: code } = await request("/keys/invite", { challenge: statement.challenge, ...proof });
  link.value = url;
  draw(code);
  element("offer").hidden = false;
  element("copy").textContent = "Copy the link";
  link.select();
  element(code ? "qr-code" : "link").scrollIntoView({ block: "nearest" });
}, [button]));

onClick("#copy", (button) => attempt(async () => {
  await navigator.clipboard.writeText(link.value);
  button.textContent = "Copied";
}));

onClick("[data-rename]", (button) => {
  const { rename: key = "", name: current = "" } = button.dataset;
  name.value = current;
  element("renaming-problem").hidden = true;
  renaming.onsubmit = (event) => {
    event.preventDefault();
    void attempt(async () => {
      await request(`/keys/${key}/name`, { name: name.value });
      renaming.close();
      await refresh();
    }, renaming.querySelectorAll("button"), element("renaming-problem"));
  };
  renaming.showModal();
  name.select();
});
onClick("#renaming-back", () => renaming.close());

/** @param {{ size: number, path: string } | null} code */
function draw(code) {
  const picture = element("qr-code");
  picture.toggleAttribute("hidden", !code);
  if (!code) return;
  picture.setAttribute("viewBox", `0 0 ${code.size} ${code.size}`);
  picture.querySelector("path")?.setAttribute("d", code.path);
}
