// The "Try it" page.

import { send } from "../api.js";
import { find } from "../dom.js";
import { figuresLike } from "../figures.js";
import { decide, decideOnSubmit, showProblem, versus } from "./asking.js";
import { fill, readRequest } from "./context.js";

const EXAMPLES = 25;

const form = find("#context");
const setup = JSON.parse(form.dataset.setup);
let examples = [];
let shown = -1;

function ask() {
  return decide(setup.policy, () => {
    const asked = readRequest();
    const top = asked.actions?.length ?? setup.actions;
    return { ...asked, top, versus: versus(), model_version: setup.version ?? undefined };
  });
}

function showNextExample() {
  shown = (shown + 1) % examples.length;
  const record = examples[shown];
  fill(record ?? { context: {} });
  find("#example-note").textContent = record
    ? `Filled from record ${shown + 1} of the log, which took “${record.action}” and got ${figuresLike([record.reward])(record.reward)}.`
    : "The log has no record to start from.";
  return ask();
}

form.addEventListener("change", ask);
decideOnSubmit(form, ask);
find("#another").addEventListener("click", showNextExample);

try {
  const lines = await send("GET", `/policies/${setup.policy}/logs?limit=${EXAMPLES}`);
  examples = lines.split("\n").filter(Boolean).map((line) => JSON.parse(line));
  find("#another").hidden = examples.length < 2;
  showNextExample();
} catch (problem) {
  showProblem(problem);
}
