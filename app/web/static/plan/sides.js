// A picker for one side of a comparison: the usual one, the baseline, a single action, or a rule that is built below it.

import { ruleBuilder } from "./rule.js";

/** `read` gives the side as a rule, or undefined for the usual one. Without a `fieldset`, no rule can be built. */
export function sidePicker(select, choices, fieldset = null) {
  const builder = fieldset && ruleBuilder(fieldset, choices);

  function showBuilder() {
    if (fieldset) fieldset.hidden = fieldset.disabled = select.value !== "built";
  }

  function read() {
    if (select.value === "built") return builder.read();
    return select.value === "baseline" ? choices.baseline_rule : choices.actions[select.value];
  }

  function show(rule) {
    if (!Array.isArray(rule)) select.value = choices.actions.includes(rule) ? choices.actions.indexOf(rule) : "";
    else if (!builder || JSON.stringify(rule) === JSON.stringify(choices.baseline_rule) && rule.length > 1) select.value = "baseline";
    else {
      select.value = "built";
      builder.show(rule);
    }
    showBuilder();
  }

  select.addEventListener("change", showBuilder);
  showBuilder();
  return { read, show };
}
