// Talking to the gate, and telling the reader when that fails.

export const { base = "", deployment = "", csrf = "none" } = document.body.dataset;

/**
 * @param {string} path below the inbox's own
 * @param {object} [body] makes it a POST
 * @returns {Promise<any>}
 */
export async function request(path, body) {
  const response = await fetch(base + path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", "Keyturn-Csrf": csrf },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("The gate cannot be reached. Check your connection, and try again.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.detail ?? `The gate answered with status ${response.status}. Try again.`);
  return answer;
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function element(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no ${id}. Reload it.`);
  return found;
}

/**
 * Runs a step with its buttons disabled, and shows what went wrong.
 * @param {() => Promise<void>} step
 * @param {Iterable<HTMLElement>} [buttons]
 * @returns {Promise<boolean>} whether it worked
 */
export async function attempt(step, buttons = []) {
  const problem = element("problem");
  problem.hidden = true;
  for (const button of buttons) button.toggleAttribute("disabled", true);
  try {
    await step();
    return true;
  } catch (error) {
    problem.textContent = error instanceof Error ? error.message : String(error);
    problem.hidden = false;
    for (const button of buttons) button.toggleAttribute("disabled", false);
    return false;
  }
}
