// A refusal of the settings: each fault at its field, and their sum beside the button.

import { element, find, say } from "../dom.js";

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

function labelOf(control) {
  const [label] = control.labels;
  return (label.querySelector(".caption") ?? label).textContent.trim();
}

/** `controlFor` finds the control of a field that the service names. */
export function showFaults(problem, controlFor) {
  for (const fault of document.querySelectorAll(".fault")) fault.remove();
  for (const control of document.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");

  const faults = (problem.members.errors ?? []).map(({ field, message }) => [controlFor(field ?? ""), message]);
  const placed = faults.filter(([control]) => control);
  for (const [control, message] of placed) {
    control.setAttribute("aria-invalid", true);
    control.closest(".field").append(element("p", { className: "fault" }, sentence(message)));
    control.closest("details")?.setAttribute("open", "");
  }
  const named = faults.map(([control, message]) => sentence(control ? `${labelOf(control)}: ${message}` : message));
  say(find("#settings-problem"), faults.length ? `Nothing was saved. ${named.slice(0, 3).join(" ")}` : problem.message);
  placed[0]?.[0].focus();
  placed[0]?.[0].closest(".field").scrollIntoView({ block: "center" });
}
