// Builds a rule from pickers: lines of conditions with an action each, and a last action for everyone else.

import { element } from "../dom.js";
import { conditionEditor, labelled, picker, Unfinished } from "./conditions.js";

const readers = new WeakMap(); // by the element of a line or a condition

function button(words, act, className = "quiet") {
  const made = element("button", { type: "button", className }, words);
  made.addEventListener("click", () => {
    const form = made.form; // before the button may be removed
    act();
    form.dispatchEvent(new Event("input"));
  });
  return made;
}

const readAll = (list) => [...list.children].map((child) => readers.get(child)());

function actionPicker(actions, chosen) {
  return picker([...new Set([...actions, chosen])].map((action) => [action, action]), chosen);
}

/** Without a `given` line it has one blank condition. A line with none decides wherever its action is eligible. */
function lineEditor(choices, given = null) {
  const conditions = element("div", { className: "conditions" });
  const gets = actionPicker(choices.actions, given?.action ?? choices.actions[0]);
  const line = element("li");

  function addCondition(...condition) {
    const editor = conditionEditor(choices.features, ...condition);
    const remove = button("×", () => (conditions.children.length > 1 ? editor.element : line).remove());
    editor.element.append(Object.assign(remove, { ariaLabel: "Remove the condition", title: "Remove the condition" }));
    readers.set(editor.element, editor.read);
    conditions.append(editor.element);
  }

  for (const condition of given ? Object.entries(given.when ?? {}) : [[]]) addCondition(...condition);
  const controls = [
    button("Add a condition", () => addCondition()),
    button("Move up", () => line.previousElementSibling?.before(line)),
    button("Remove the line", () => line.remove()),
  ];
  line.append(conditions, element("div", { className: "gets" }, labelled("then give", gets, true), ...controls));
  readers.set(line, () => {
    const entries = readAll(conditions);
    const twice = entries.find(([name], place) => entries.findIndex(([other]) => other === name) < place);
    if (twice) throw new Unfinished(`A line has two conditions on “${twice[0]}”. Join them, or use two lines.`);
    return { when: Object.fromEntries(entries), action: gets.value };
  });
  return line;
}

/** Fills a fieldset. `read` gives the rule or throws Unfinished, and `show` takes one. */
export function ruleBuilder(fieldset, choices) {
  const lines = element("ol", { className: "lines" });
  const last = element("div", { className: "gets" });

  function show(rule) {
    lines.replaceChildren(...rule.slice(0, -1).map((line) => lineEditor(choices, line)));
    last.replaceChildren(labelled("Everyone else gets", actionPicker(choices.actions, rule.at(-1).action), true));
  }

  const starts = [["the model's rule", choices.model_rule], ["the baseline", choices.baseline_rule]];
  const controls = starts.filter(([, rule]) => rule).map(([words, rule]) => button(`Start from ${words}`, () => show(rule), ""));
  if (choices.features.length) controls.unshift(button("Add a line", () => lines.append(lineEditor(choices)), ""));
  const hint = element("p", { className: "hint" }, "The first line whose conditions all hold decides.");
  fieldset.append(hint, lines, last, element("div", { className: "buttons" }, ...controls));
  show([{ action: choices.actions[0] }]);
  if (choices.features.length) lines.append(lineEditor(choices));
  return { show, read: () => [...readAll(lines), { action: last.querySelector("select").value }] };
}
