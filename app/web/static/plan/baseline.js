// Saves a rule that was built on the page as the policy's baseline.

import { PREFIX, call } from "../api.js";
import { confirmed, finishWith } from "../dom.js";

/** Asks first, and then leads to the settings, where the rule is shown and a control group is set. */
export async function saveAsBaseline(policy, rule, consequence) {
  if (!(await confirmed({ question: "Make this rule the baseline?", consequence, label: "Save as the baseline" }))) return;
  await call("PATCH", `/policies/${policy}`, { baseline_rule: rule });
  finishWith("The rule is now the baseline.", `${PREFIX}/ui/policies/${policy}/settings`);
}
