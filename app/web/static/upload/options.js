// The upload's options, and what they mean for the records that the policy has.

import { confirmed, find } from "../dom.js";
import { counted } from "../figures.js";

const form = find("#upload");
const { replaces } = form.elements;
let policy; // null while it does not exist
let agreed; // the upload whose replacement the user has said yes to

export function options() {
  const { rename, ...others } = Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));
  return { ...others, ...(rename && { rename: rename.trim().split("\n") }) };
}

/** For the answer to a question, which is not asked again. */
export function setOption(name, value) {
  const control = form.elements[name];
  if (control === replaces) offerReplacing((agreed = value));
  if (control.type === "checkbox") control.checked = true;
  else control.value = control.type === "textarea" ? `${control.value}\n${value}`.trim() : value;
  find("#options").open = true;
  describeDeed();
}

/** A cure that suited one file or policy must not pass the next one's faults. */
export function clearOptions() {
  agreed = null;
  for (const control of form.querySelectorAll("#options [name]")) {
    if (control.type === "checkbox") control.checked = false;
    else control.value = "";
  }
}

function offerReplacing(id) {
  if (![...replaces.options].some((option) => option.value === id)) replaces.add(new Option(nameOf(id), id));
}

function nameOf(id) {
  const upload = policy?.uploads.find((each) => each.upload_id === id);
  const facts = upload ? [upload.file_name, counted(upload.accepted, "record")].filter(Boolean) : [];
  return `upload ${id}${facts.length ? ` (${facts.join(", ")})` : ""}`;
}

export function showPolicy(existing) {
  const chosen = replaces.value;
  policy = existing;
  replaces.length = 1;
  const ids = policy?.uploads.map((upload) => upload.upload_id) ?? [];
  [...ids.reverse(), chosen].forEach(offerReplacing);
  replaces.value = chosen;
  describeDeed();
}

function describeDeed() {
  const chosen = replaces.value;
  replaces.closest(".field").hidden = replaces.length === 1;
  const deed = chosen ? `replaces ${nameOf(chosen)}, whose records are removed` : "adds to them";
  find("#policy-note").textContent = policy
    ? `It exists, with ${counted(policy.records, "record")}. This file ${deed}.`
    : "It is new, and this upload creates it.";
}

/** Whether the upload may go ahead. It asks before an earlier upload is removed. */
export async function isAgreed() {
  if (!replaces.value || replaces.value === agreed) return true;
  return confirmed({
    question: `Replace upload ${replaces.value}?`,
    consequence: `The records of ${nameOf(replaces.value)} are removed, and this file's take their place.`,
    label: "Replace it",
    isDangerous: true,
  });
}
