// Asks for a decision, and shows it with the command that asks the API the same.

import { PREFIX, call } from "../api.js";
import { find, say } from "../dom.js";
import { curlLine } from "./curl.js";
import { showDecision } from "./decision.js";

const curl = find("#curl");
let newest; // an answer to an older request may arrive after it

export function showProblem(problem) {
  say(find("#try-problem"), problem.message);
  find("#decision").hidden = find("#terminal").hidden = true;
}

/** `readRequest` may throw an Error for people. */
export async function decide(policy, readRequest) {
  const turn = (newest = {});
  try {
    const request = readRequest();
    const ask = () => call("POST", `/ui/policies/${policy}/try`, request);
    const decision = await ask().catch((problem) => {
      if (problem.members.code !== "no_effects") throw problem;
      delete request.versus; // a model of an early release, or of the published algorithm
      find("#versus").disabled = true;
      return ask();
    });
    if (turn !== newest) return;
    say(find("#try-problem"), null);
    showDecision(decision, request.versus);
    const url = `${location.origin}${PREFIX}/policies/${policy}/decide`;
    curl.textContent = curlLine(url, request, "needsKey" in curl.dataset);
    find("#copy").textContent = "Copy";
    find("#terminal").hidden = false;
  } catch (problem) {
    if (turn === newest) showProblem(problem);
  }
}

/** On a narrow screen the answer is below the form. */
export function decideOnSubmit(form, ask) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await ask();
    find(find("#decision").hidden ? "#try-problem" : "#choice").scrollIntoView({ block: "nearest" });
  });
}

export function versus() {
  const { value, disabled } = find("#versus");
  return (!disabled && value) || undefined;
}

find("#copy").addEventListener("click", async () => {
  // Browsers offer no clipboard over plain http, except on localhost. The selection is there for Ctrl+C.
  getSelection().selectAllChildren(curl);
  try {
    await navigator.clipboard.writeText(curl.textContent);
    find("#copy").textContent = "Copied";
  } catch {
    find("#copy").textContent = "Selected: now copy it";
  }
});
