// The controls that say what each of a file's columns is.

import { element, find, say } from "../dom.js";
import { inPageWords } from "../page_words.js";

const ROLE_WORDS = {
  action: "The action",
  reward: "The reward",
  cost: "The cost",
  propensity: "The propensity",
  event_id: "The event id",
  timestamp: "The time",
  actions: "The eligible actions",
  unit: "The unit",
  weight: "The weight",
  reason: "Why it was decided",
  model_version: "The version that decided",
  outcome: "An outcome",
  ignored: "Left out",
};
const ALSO_OUTCOMES = ["reward", "cost"];

const pickers = [...document.querySelectorAll("[data-role]")];
let rows = new Map(); // by column name: its boxes and cells
let remembered = { ignore: [], outcomes: [] };
let assumed = {}; // what the policy would take unasked, by parameter

/** Case and outer spaces in a name do not matter to the service. */
const plain = (name) => name.trim().normalize().toLowerCase();
const pickerOf = (role) => find(`#role-${role}`);

function columnRow(column) {
  const { name, examples } = column;
  const box = (checked, ariaLabel) => element("input", { type: "checkbox", checked, ariaLabel });
  const boxes = {
    ignore: box(column.is_left_out, `Leave out ${name}`),
    outcomes: box(column.is_outcome, `Keep ${name} as an outcome`),
  };
  for (const [list, each] of Object.entries(boxes)) each.addEventListener("change", () => takeBox(name, list));
  const reading = element("td", { className: "reading" });
  const values = element("td", { className: "examples" }, examples.join(" · "));
  const ticks = [boxes.ignore, column.is_in_context ? "" : boxes.outcomes].map((each) => element("td", {}, each));
  const row = element("tr", {}, ...ticks, element("th", { scope: "row" }, name), reading, values);
  return { column, boxes, reading, values, row };
}

/** `columns` are a preview's, and `policyColumns` the policy's settings for them, if it exists. */
export function showColumns(columns, policyColumns) {
  remembered = policyColumns ?? { ignore: [], outcomes: [] };
  rows = new Map(columns.map((column) => [column.name, columnRow(column)]));
  const names = columns.filter((column) => !column.is_in_context).map((column) => column.name);
  for (const picker of pickers) {
    const { role } = picker.dataset;
    const none = new Option(role === "action" || role === "reward" ? "Choose a column" : "None", "");
    picker.replaceChildren(none, ...names.map((name) => new Option(name, name)));
    picker.value = columns.find((column) => column.role === role)?.name ?? "";
  }
  assumed = choices();
  find("#column-rows").replaceChildren(...[...rows.values()].map(({ row }) => row));
  find("#columns").hidden = !columns.length;
}

/** Takes the answer of a dry run. */
export function showReadings({ columns = [], features = [] }) {
  const plans = new Map(features.map((feature) => [feature.name, feature]));
  const byName = new Map([...rows].map(([name, row]) => [plain(name), row]));
  for (const { reading, boxes } of rows.values()) reading.textContent = boxes.ignore.checked ? ROLE_WORDS.ignored : "";
  for (const { name, role, type, examples } of columns) {
    const row = byName.get(plain(name));
    if (!row) continue;
    const plan = role === "context" ? plans.get(plain(name)) : undefined;
    const asFeature = `${role === "context" ? "Feature" : "Action feature"}: ${plan?.type ?? type}`;
    row.reading.textContent = ROLE_WORDS[role] ?? (plan?.type === "ignore" ? inPageWords(plan.note) : asFeature);
    const texts = examples.map((value) => (typeof value === "object" ? JSON.stringify(value) : value));
    if (texts.length) row.values.textContent = texts.join(" · ").slice(0, 200);
  }
}

/** The picker that still needs a column, if any does. */
export function unchosenPicker() {
  const [action, reward, cost] = ["action", "reward", "cost"].map(pickerOf);
  if (!rows.size) return null;
  return !action.value ? action : !reward.value && !cost.value ? reward : null;
}

function choices() {
  const roles = Object.fromEntries(pickers.map((picker) => [picker.dataset.role, picker.value]));
  const ticked = (list) => {
    const names = [...rows.keys()].filter((name) => rows.get(name).boxes[list].checked);
    return names.length ? names : "";
  };
  return { ...roles, ignore: ticked("ignore"), outcomes: ticked("outcomes") };
}

/** Only what differs from the policy's memory, because a parameter replaces what is remembered. */
export function columnParameters() {
  const differs = ([name, value]) => JSON.stringify(value) !== JSON.stringify(assumed[name]);
  return Object.fromEntries(Object.entries(choices()).filter(differs));
}

export function warnOfForgottenColumns() {
  const present = new Set([...rows.keys()].map(plain));
  const replaced = ["ignore", "outcomes"].filter((list) => list in columnParameters());
  const lost = replaced.flatMap((list) => remembered[list]).filter((name) => !present.has(plain(name)));
  const warning = `The policy will forget what to do with ${lost.join(", ")}, which this file lacks. Settings can restore that.`;
  say(find("#forgotten"), lost.length ? warning : null);
}

/** A column has one use, but that the reward and the cost may be outcomes too. */
function takeBox(name, list) {
  const { column, boxes } = rows.get(name);
  if (boxes[list].checked) {
    boxes[list === "ignore" ? "outcomes" : "ignore"].checked = false;
    const keeps = (picker) => list === "outcomes" && ALSO_OUTCOMES.includes(picker.dataset.role);
    for (const picker of pickers) if (picker.value === name && !keeps(picker)) picker.value = "";
  } else if (isUnclaimed(name)) {
    pickerOf(column.standard_role).value = name;
  }
}

function takePicker(picker) {
  for (const other of pickers) if (other !== picker && other.value === picker.value) other.value = "";
  if (picker.value) {
    const { boxes } = rows.get(picker.value);
    boxes.ignore.checked = false;
    boxes.outcomes.checked &&= ALSO_OUTCOMES.includes(picker.dataset.role);
  }
  for (const [name, { boxes }] of rows) if (isUnclaimed(name)) boxes.ignore.checked = true;
}

/** The service would give such a column the role that it is named after, though the picker says "None". */
function isUnclaimed(name) {
  const { column, boxes } = rows.get(name);
  const isInUse = boxes.ignore.checked || boxes.outcomes.checked || pickers.some((picker) => picker.value === name);
  return Boolean(column.standard_role) && !pickerOf(column.standard_role).value && !isInUse;
}

for (const picker of pickers) picker.addEventListener("change", () => takePicker(picker));
