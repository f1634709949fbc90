// The pickers for one condition of a rule: a feature, and either some of its values or a range.

import { element } from "../dom.js";

/** A choice that cannot be made into a question. Its message is for the user. */
export class Unfinished extends Error {}

export function labelled(words, control, isShown = false) {
  return element("label", { className: "field" }, element("span", { className: isShown ? "" : "unseen" }, words), control);
}

export function picker(entries, chosen) {
  return element("select", {}, ...entries.map(([value, words]) => new Option(words, value, false, value === chosen)));
}

const isRange = (condition) => condition !== null && typeof condition === "object" && !Array.isArray(condition);

/** The service reads "2" and "true" as it reads them in a log, so every value is sent as text. */
function valuesEditor(feature, chosen) {
  const known = feature.type === "boolean" ? ["true", "false"] : (feature.categories ?? []);
  const ticked = chosen.map((value) => (value === null ? null : String(value)));
  const boxes = [...new Set([...ticked, ...known, null])].map((value) => {
    return [value, element("input", { type: "checkbox", checked: ticked.includes(value) })];
  });
  const labels = boxes.map(([value, box]) => element("label", {}, box, element(value === null ? "em" : "bdi", {}, value ?? "missing")));
  const type = feature.type === "number" ? "number" : "text";
  const other = element("input", { type, step: "any", placeholder: boxes.length > 1 ? "Another value" : "A value" });
  const typed = feature.type === "boolean" ? [] : [labelled("Another value", other)];
  return {
    parts: [element("div", { className: "ticks" }, ...labels, ...typed)],
    read() {
      const values = boxes.filter(([, box]) => box.checked).map(([value]) => value);
      if (other.value.trim()) values.push(other.value.trim());
      if (!values.length) throw new Unfinished(`Choose a value of “${feature.name}”.`);
      return values;
    },
  };
}

// The kinds of range: their names, the words before each end, and how an end is written in a rule.
const RANGES = {
  numbers: { name: "is in a range", ends: ["at least", "and below"], write: Number },
  days: { name: "is days ago", ends: ["at least", "and below"], write: (days) => `${Number(days)} days` },
  dates: { name: "is in a period", ends: ["on or after", "and before"], write: String },
};
const RANGES_OF = { number: ["numbers"], date: ["days", "dates"], category: Object.keys(RANGES) };

function kindOf(condition) {
  if (!isRange(condition)) return "values";
  const [end] = Object.values(condition);
  return typeof end === "number" ? "numbers" : /days?$/i.test(end) ? "days" : "dates";
}

function rangeEditor(feature, kind, range) {
  // A date picker would drop the time of day that a rule from elsewhere may have.
  const areWholeDays = Object.values(range).every((end) => /^\d{4}-\d\d-\d\d$/.test(end));
  const type = kind !== "dates" ? "number" : areWholeDays ? "date" : "text";
  const [from, below] = [range.from, range.below].map((end) => {
    const value = end === undefined ? "" : type === "number" ? parseFloat(end) : end;
    return element("input", { type, step: "any", placeholder: "Any", value });
  });
  return {
    parts: [from, below].map((input, place) => labelled(RANGES[kind].ends[place], input, true)),
    read() {
      const ends = Object.entries({ from, below }).filter(([, input]) => input.value.trim());
      if (!ends.length) throw new Unfinished(`Give the range of “${feature.name}” a start or an end.`);
      if (from.valueAsNumber >= below.valueAsNumber) {
        throw new Unfinished(`The range of “${feature.name}” is empty. Make its start less than its end.`);
      }
      return Object.fromEntries(ends.map(([end, input]) => [end, RANGES[kind].write(input.value.trim())]));
    },
  };
}

/** Returns its `element`, and `read`, which gives the feature's name and the condition, or throws Unfinished. */
export function conditionEditor(features, name = features[0].name, condition = undefined) {
  const all = features.some((feature) => feature.name === name) ? features : [...features, { name, type: "category" }];
  const featurePicker = picker(all.map((feature) => [feature.name, feature.name]), name);
  const kindPicker = picker([]);
  const place = element("div", { className: "operands" });
  const feature = () => all[featurePicker.selectedIndex];
  let editor;

  function showEditor(given) {
    const values = given === undefined ? [] : [given].flat();
    editor = kindPicker.value === "values" ? valuesEditor(feature(), values) : rangeEditor(feature(), kindPicker.value, given ?? {});
    place.replaceChildren(...editor.parts);
  }

  function showFeature(given) {
    const ranges = RANGES_OF[feature().type] ?? [];
    const usual = ["number", "date"].includes(feature().type) ? ranges[0] : "values";
    const chosen = given === undefined ? usual : kindOf(given);
    const kinds = [...new Set(["values", ...ranges, chosen])];
    kindPicker.replaceChildren(...kinds.map((kind) => new Option(RANGES[kind]?.name ?? "is one of", kind, false, kind === chosen)));
    showEditor(given);
  }

  featurePicker.addEventListener("change", () => showFeature());
  kindPicker.addEventListener("change", () => showEditor());
  showFeature(condition);
  return {
    element: element("div", { className: "condition" }, labelled("Feature", featurePicker), labelled("Test", kindPicker), place),
    read: () => [feature().name, editor.read()],
  };
}
