// The Plan page: turns its three forms into questions, and shows the answers below them.

import { Problem } from "../api.js";
import { element, find, say } from "../dom.js";
import { fill, wait } from "../fragments.js";
import { saveAsBaseline } from "./baseline.js";
import { Unfinished } from "./conditions.js";
import { onlyFreeAction, readLimits, showLimits } from "./limits.js";
import { asHash, readQuestions } from "./questions.js";
import { dropSendList, makeSendList } from "./send_list.js";
import { sidePicker } from "./sides.js";

const { policy, baselineConsequence } = find("#plan").dataset;
const path = `/ui/policies/${policy}/plan`;
const choices = JSON.parse(find("#plan").dataset.choices);
const questions = readQuestions();

const rule = sidePicker(find("#rule"), choices, find("#rule-builder"));
const against = sidePicker(find("#against"), choices, find("#against-builder"));
const versus = sidePicker(find("#versus"), choices);
let isVersusChosen = Boolean(questions.budget);

function ask(kind, question) {
  questions[kind] = question;
  history.replaceState(null, "", asHash(questions));
  find("#report-link").hash = asHash(questions);
  const place = find(`#${kind}-answer`);
  place.classList.remove("stale");
  wait(place, "Replaying the log…");
  fill(place, `${path}/${kind}`, question);
}

function compare() {
  const [by, outcome] = ["#by", "#outcome-name"].map((id) => find(id).value || undefined);
  ask("comparison", { rule: rule.read(), against: against.read(), by, outcome });
}

function estimateGain() {
  ask("budget", { ...readLimits(choices.actions), list_size: find("#list-size").valueAsNumber, against: versus.read() });
}

function decideForList() {
  const limitsAreValid = [...find("#budget").elements].every((input) => input.id === "list-size" || input.reportValidity());
  const other = versus.read();
  if (limitsAreValid) makeSendList(`${path}/send-list`, { ...readLimits(), versus: Array.isArray(other) ? undefined : other });
}

/** Says in the form why it could not be done. */
async function attempt(form, act) {
  const alert = form.querySelector("[role=alert]");
  say(alert, null);
  try {
    await act();
  } catch (fault) {
    if (!(fault instanceof Unfinished || fault instanceof Problem)) throw fault;
    say(alert, fault.message);
  }
}

function onSubmit(form, act) {
  form?.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form, act);
  });
}

function offerAsBaseline(fieldset, side) {
  const button = element("button", { type: "button" }, "Save as the baseline");
  const save = () => saveAsBaseline(policy, side.read(), baselineConsequence);
  button.addEventListener("click", () => button.form.reportValidity() && attempt(button.form, save));
  fieldset.querySelector(":scope > .buttons").append(button);
}

function suggestVersus() {
  if (!isVersusChosen) versus.show(onlyFreeAction(choices.actions));
}

function restore({ comparison, budget }) {
  if (comparison) {
    rule.show(comparison.rule);
    against.show(comparison.against);
    find("#by").value = comparison.by ?? "";
    find("#outcome-name").value = comparison.outcome ?? "";
    ask("comparison", comparison);
  }
  if (budget) {
    showLimits(budget);
    versus.show(budget.against);
    find("#list-size").value = budget.list_size;
    ask("budget", budget);
  }
}

if (baselineConsequence) {
  offerAsBaseline(find("#rule-builder"), rule);
  offerAsBaseline(find("#against-builder"), against);
}
onSubmit(find("#comparison"), compare);
onSubmit(find("#budget"), estimateGain);
onSubmit(find("#list"), decideForList);
for (const kind of ["comparison", "budget"]) {
  find(`#${kind}`).addEventListener("input", () => {
    const place = find(`#${kind}-answer`);
    place.classList.toggle("stale", place.hasChildNodes());
  });
}
find("#versus").addEventListener("input", () => (isVersusChosen = true));
find("#budget").addEventListener("input", suggestVersus);
for (const form of [find("#budget"), find("#list")]) form?.addEventListener("input", dropSendList);
suggestVersus();
for (const button of document.querySelectorAll("#plan form .primary")) button.disabled = false;
restore(questions);
