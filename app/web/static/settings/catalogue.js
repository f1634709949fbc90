// The catalogue's rows: an action and its cost in each.

import { find } from "../dom.js";

const place = find("#offers");
const saved = JSON.parse(place.dataset.saved).map((item) => (typeof item === "string" ? { id: item } : item));
const features = new Map(saved.map((item) => [item.id, item.features])); // they have no field, and stay as they are

const controlsOf = (row) => [...row.querySelectorAll("input")];
const filledRows = () => [...place.children].filter((row) => controlsOf(row).some((control) => control.value.trim()));

function addRow({ id = "", cost = "" }) {
  const row = find("#offer").content.firstElementChild.cloneNode(true);
  const [action, amount] = controlsOf(row);
  [action.value, amount.value] = [id, cost];
  row.querySelector("button").addEventListener("click", () => {
    row.remove();
    find("#add-offer").focus();
  });
  place.append(row);
  return action;
}

/** Null if it is empty. */
function catalogue() {
  const items = filledRows().map(controlsOf).map(([action, amount]) => {
    const id = action.value.trim();
    return { id, cost: amount.value ? amount.valueAsNumber : undefined, features: features.get(id) };
  });
  return items.length ? items : null;
}

saved.forEach(addRow);
const asSaved = JSON.stringify(catalogue());

export function catalogueChange() {
  return JSON.stringify(catalogue()) === asSaved ? {} : { actions: catalogue() };
}

/** For the field of a refusal, such as actions.2.cost. */
export function catalogueControl(path) {
  const [setting, index = 0, part] = path.split(".");
  const row = setting === "actions" && filledRows()[index];
  return row ? controlsOf(row)[part === "cost" ? 1 : 0] : undefined;
}

find("#add-offer").addEventListener("click", () => addRow({}).focus());
find("#add-logged")?.addEventListener("click", () => {
  const listed = new Set(catalogue()?.map((item) => item.id));
  for (const { value: id } of find("#known-actions").options) if (!listed.has(id)) addRow({ id });
});
