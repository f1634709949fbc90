// The form of features: filled from a logged record, and read back as a request in that record's shape.

import { element } from "../dom.js";

const fields = [...document.querySelectorAll("[data-feature]")];
const eligible = document.querySelector("#eligible");

let example = { context: {} };
let logged = new Map(); // by feature name: where the example holds it, and its value
const filledText = new Map(); // by field

/** Features by their dotted names, which ignore case and outer spaces as the service does. */
function* flatten(features, path = []) {
  for (const [key, value] of Object.entries(features)) {
    const place = [...path, key];
    if (value && typeof value === "object" && !Array.isArray(value)) yield* flatten(value, place);
    else yield [place.map((part) => part.trim().normalize().toLowerCase()).join("."), { path: place, value }];
  }
}

function fillField(field, text) {
  const isUnlisted = field.options && ![...field.options].some((option) => option.value === text);
  if (isUnlisted) field.add(new Option(text, text), 0);
  field.value = text;
  filledText.set(field, field.value);
}

export function fill(record) {
  example = record;
  logged = new Map(flatten(record.context));
  for (const field of fields) {
    const value = logged.get(field.dataset.feature)?.value ?? "";
    fillField(field, Array.isArray(value) ? value.join(", ") : String(value));
  }
  fillField(eligible, (record.actions ?? []).map((action) => action.id ?? action).join("|"));
}

function split(text, separator) {
  return text.split(separator).map((item) => item.trim()).filter(Boolean);
}

function valueOf(field) {
  const { feature, type } = field.dataset;
  // Text cannot hold everything, such as a tag with a comma, so an untouched field keeps the logged value.
  if (field.value === filledText.get(field)) return logged.get(feature)?.value ?? null;
  if (field.value.trim() === "") return null;
  if (type === "number") return field.valueAsNumber;
  if (type === "boolean") return field.value === "true";
  if (type === "tags") return split(field.value, ",");
  if (type !== "embedding") return field.value;
  const numbers = split(field.value, ",").map(Number);
  if (!numbers.every(Number.isFinite)) throw new Error(`${feature} takes numbers, separated by commas.`);
  return numbers;
}

function readContext() {
  if (Array.isArray(example.context)) {
    const numbers = [...example.context];
    for (const field of fields) numbers[field.dataset.feature] = valueOf(field);
    return numbers;
  }
  const context = Object.create(null); // a feature may be called __proto__
  for (const field of fields) {
    const value = valueOf(field);
    if (value === null) continue;
    const path = logged.get(field.dataset.feature)?.path ?? [field.dataset.feature];
    const holder = path.slice(0, -1).reduce((outer, key) => (outer[key] ??= Object.create(null)), context);
    holder[path.at(-1)] = value;
  }
  return context;
}

function readActions() {
  if (eligible.value === filledText.get(eligible)) return example.actions;
  const ids = split(eligible.value, "|");
  const withLoggedFeatures = (id) => example.actions?.find((action) => action.id === id) ?? id;
  return ids.length ? ids.map(withLoggedFeatures) : undefined;
}

/** A list holds the log's values. For any other, a text field takes its place, and suggests them. */
function offerTyping(list, place) {
  const known = [...list.options].filter((option) => option.value && !("other" in option.dataset));
  const suggestions = element("datalist", { id: `known-${place}` }, ...known);
  const typed = element("input", { placeholder: "any value" });
  Object.assign(typed.dataset, list.dataset);
  typed.setAttribute("list", suggestions.id);
  list.replaceWith(typed, suggestions);
  fields[place] = typed;
  typed.focus();
}

fields.forEach((field, place) => {
  field.addEventListener("change", () => field.selectedOptions?.[0].matches("[data-other]") && offerTyping(field, place));
});

/** Throws an Error for people if a field cannot be read. */
export function readRequest() {
  return { context: readContext(), actions: readActions() };
}
