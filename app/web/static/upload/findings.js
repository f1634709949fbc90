// What the service found in a file: warnings, bad rows, and refusals with their cures.

import { element, find, notice } from "../dom.js";
import { counted } from "../figures.js";

/** A refusal's `options` would each get the file past it. Here they become buttons, as [option, value, label]. */
function curesFor({ members: { options = {} } }) {
  const cures = [
    ["on_error", options.on_error, "Skip the bad rows"],
    ["new_columns", options.new_columns, "Accept the new columns"],
    ["replaces", options.replaces, `Replace upload ${options.replaces}`],
    ["repeat", options.repeat, "Store it as well"],
    ["on_doubt", options.on_doubt, "It is the same measure: store it"],
    // Only the user knows which mark the file means, so both are offered.
    ["decimal", "point", "Use a decimal point"],
    ["decimal", "comma", "Use a decimal comma"],
  ];
  return cures.filter(([option]) => option in options);
}

const QUESTIONS = {
  overlapping_upload: "Were these rows uploaded before?",
  repeated_upload: "Were these rows uploaded before?",
  reward_changed: "Is this the same reward as before?",
  new_columns: "Are these columns new?",
};
const MOST_RENAMED = 20;

/** Any new column may be any of those that the file lacks. */
function renamings({ members: { code, columns, lacking } }, onCure) {
  if (code !== "new_columns" || !lacking.length) return [];
  return columns.slice(0, MOST_RENAMED).map((name) => {
    const old = element("select", {}, ...lacking.map((each) => new Option(each, each)));
    const onclick = () => onCure("rename", `${name}:${old.value}`);
    const question = element("label", { className: "field" }, `Was ${name} renamed from`, old);
    const answer = element("button", { type: "button", onclick }, `Read ${name} under its old name`);
    return element("div", {}, question, element("p", { className: "buttons" }, answer));
  });
}

function badRows(errors) {
  if (!errors?.length) return [];
  const row = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const table = element(
    "table",
    { className: "errors" },
    element("thead", {}, row("th", "Line", "Column", "What is wrong")),
    element("tbody", {}, ...errors.map(({ line, field, message }) => row("td", line ?? "", field ?? "", message))),
  );
  return [element("div", { className: "scrolls tall", role: "region", ariaLabel: "Bad rows", tabIndex: 0 }, table)];
}

/** `onCure(option, value)` is called when the user picks a cure, and `onReturn()` to undo their choice of columns. */
export function describeProblem(title, problem, onCure, onReturn) {
  const { code } = problem.members;
  const buttons = curesFor(problem).map(([option, value, label]) =>
    element("button", { type: "button", onclick: () => onCure(option, value) }, label),
  );
  if (code === "reward_changed") {
    buttons.unshift(element("button", { type: "button", onclick: onReturn }, "Go back to the remembered columns"));
    buttons.push(element("button", { type: "button", onclick: () => find("#policy").select() }, "Name another policy"));
  }
  const cures = buttons.length ? [element("p", { className: "buttons" }, ...buttons)] : [];
  const parts = [notice(problem.message, "bad"), ...renamings(problem, onCure), ...cures];
  const heading = element("h2", {}, QUESTIONS[code] ?? title);
  return element("section", { className: "card" }, heading, ...parts, ...badRows(problem.members.errors));
}

function remarks({ warnings, errors }, aboutBadRows) {
  const notices = [...warnings, ...(errors.length ? [aboutBadRows] : [])].map((text) => notice(text, "doubt"));
  return [...notices, ...badRows(errors)];
}

export function describeDryRun(answer, isWholeFile) {
  const where = isWholeFile ? "The file" : "The beginning of the file";
  const found = remarks(answer, `${where} has ${counted(answer.rejected, "bad row")}.`);
  const hint = element("p", { className: "hint" }, "Nothing is stored yet. To leave a column out or keep it as an outcome, tick it above.");
  const card = element("section", { className: "card" }, element("h2", {}, "Worth a look"), hint, ...found);
  return found.length ? [card] : [];
}

export function describeUpload(answer, replaced) {
  const known = answer.duplicates ? ` It left out ${counted(answer.duplicates, "duplicate")}.` : "";
  const gone = replaced ? ` It took the place of upload ${replaced}.` : "";
  const stored = element("p", {}, `Upload ${answer.upload_id} stored ${counted(answer.accepted, "record")}.${known}${gone}`);
  const listed = answer.errors.length < answer.rejected ? ` The first ${answer.errors.length} are listed.` : "";
  return [stored, ...remarks(answer, `It skipped ${counted(answer.rejected, "bad row")}.${listed}`)];
}
