// The settings form. It sends only what was changed, so it cannot undo what somebody else changed meanwhile.

import { call } from "../api.js";
import { find, finishWith } from "../dom.js";
import { catalogueChange, catalogueControl } from "./catalogue.js";
import { showFaults } from "./faults.js";

const form = find("#settings");
// Not `name`: a feature called "dataset" would shadow the form's own property.
const controls = [...form.querySelectorAll("[data-setting]")];
const saved = savedValues();
const [judgeOn, holdout] = [find("#judge_on"), find("#holdout")];

/** As the page came. On a slow connection, the user may have typed before this script did. */
function savedValues() {
  const untouched = form.cloneNode(true);
  untouched.reset();
  const values = [...untouched.querySelectorAll("[data-setting]")].map((control) => JSON.stringify(valueOf(control)));
  return new Map(controls.map((control, place) => [control, values[place]]));
}

/** Null restores the default. */
function valueOf(control) {
  if (control.type === "textarea") return control.value.split("\n").filter((line) => line.trim());
  if (control.value.trim() === "") return null;
  if (control.id === "reward_window_seconds") return Math.round(control.valueAsNumber * control.form.elements["window-unit"].value);
  return control.type === "number" ? control.valueAsNumber : control.value;
}

function changes() {
  const changed = catalogueChange();
  const isChanged = (control) => !control.disabled && JSON.stringify(valueOf(control)) !== saved.get(control);
  for (const control of controls.filter(isChanged)) {
    const groups = control.dataset.group?.split(".") ?? [];
    const target = groups.reduce((outer, group) => (outer[group] ??= Object.create(null)), changed);
    target[control.dataset.setting] = valueOf(control);
  }
  // Sent alone, a share or its removal would also choose how the model is judged.
  if ("holdout" in changed) changed.judge_on = judgeOn.value;
  if (find("#drop-rule")?.checked) changed.baseline_rule = null;
  return changed;
}

function offerHoldout() {
  holdout.disabled = judgeOn.value !== "holdout";
}

function controlFor(path) {
  const pathOf = (control) => [control.dataset.group, control.dataset.setting].filter(Boolean).join(".");
  return controls.find((control) => pathOf(control) === path) ?? catalogueControl(path);
}

/** Without a baseline, the share would be saved and no trial would begin. */
function warnOfMissingBaseline() {
  const hasBaseline = find("#baseline_action").value.trim() || find("#drop-rule")?.checked === false;
  find("#no-baseline").hidden = Boolean(hasBaseline) || !(find("#control_share").valueAsNumber > 0);
}

warnOfMissingBaseline();
form.addEventListener("input", warnOfMissingBaseline);
offerHoldout();
judgeOn.addEventListener("change", offerHoldout);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await call("PATCH", form.dataset.path, changes());
    finishWith("The settings were saved.");
  } catch (problem) {
    showFaults(problem, controlFor);
  }
});
