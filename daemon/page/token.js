// Asks for the bearer token, and keeps it only if the daemon accepts it.

import { get, problemOf, token } from "./api.js";
import { byId } from "./dom.js";

const dialog = byId("token-dialog", HTMLDialogElement);
const opener = byId("open-token", HTMLElement);
const field = byId("token", HTMLInputElement);
const refusal = byId("token-problem", HTMLElement);

export function askForToken() {
  field.value = refusal.textContent = "";
  dialog.showModal();
}

/** @param {() => void} changed */
async function tryToken(changed) {
  const bearer = field.value.trim();
  try {
    if (bearer) await get("v1/jobs?limit=1", { bearer });
  } catch (error) {
    const { code, detail } = problemOf(error);
    refusal.textContent = code === "unauthorized" ? "The daemon does not accept this token." : detail;
    field.select();
    return;
  }
  token.set(bearer);
  opener.textContent = bearer ? "Token accepted" : "Token";
  dialog.close();
  changed();
}

/** @param {() => void} changed Called once the token has been replaced or forgotten. */
export function startTokenDialog(changed) {
  opener.addEventListener("click", askForToken);
  byId("close-token", HTMLElement).addEventListener("click", () => dialog.close());
  byId("token-form", HTMLElement).addEventListener("submit", (event) => {
    event.preventDefault();
    void tryToken(changed);
  });
}
