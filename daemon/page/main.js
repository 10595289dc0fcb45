// Ties the page together: the form, the results and the views.

import { byId } from "./dom.js";
import { check, draw, loadSample, readCall, startForm } from "./form/form.js";
import { form } from "./form/options.js";
import { isInForm, markResult, resultView, retry, shownResult, start } from "./results.js";
import { clearEnded } from "./tasks.js";
import { startTokenDialog } from "./token.js";
import { follow, go, showFailure, startViews } from "./views.js";

/**
 * The first click may be answered before the second comes, which would then make a second call.
 * @param {MouseEvent} event
 */
function ignoreSecondClick(event) {
  const { detail, target } = event;
  if (detail < 2 || !(target instanceof Element) || !target.closest("button.remedy, #actions, #try")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", ignoreSecondClick, { capture: true });
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const action = /** @type {Action} */ (event.submitter?.getAttribute("value") ?? "rewrite");
  if (check()) void start(readCall(action));
});
form.addEventListener("call", markResult);
form.addEventListener("model", () => {
  const shown = shownResult();
  clearEnded();
  if (!shown || !isInForm(shown)) go("#report");
});
byId("try", HTMLElement).addEventListener("click", () =>
  loadSample().then(() => start(readCall("rewrite")), showFailure),
);
startTokenDialog(() => {
  const shown = shownResult();
  draw();
  if (shown?.problem?.code === "unauthorized" && shown.call.model) retry(shown, {});
  else if (!shown) follow();
});
startViews(resultView);
startForm().catch(showFailure);
