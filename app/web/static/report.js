// The report: it asks the questions that the Plan page put into its address, and can be printed once all are answered.

import { find } from "./dom.js";
import { declaredAreFilled, fill, wait } from "./fragments.js";
import { readQuestions } from "./plan/questions.js";

function answer([kind, question]) {
  const section = find(`#${kind}-answer`);
  if (!section) return null;
  section.hidden = false;
  wait(section.lastElementChild, "Working out the answer…");
  return fill(section.lastElementChild, `/ui/policies/${find("#report").dataset.policy}/plan/${kind}`, question);
}

find("#print").addEventListener("click", () => window.print());
await Promise.all([declaredAreFilled, ...Object.entries(readQuestions()).map(answer)]);
find("#print").disabled = false;
