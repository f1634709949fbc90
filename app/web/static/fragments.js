// The parts of a page that the service renders when asked. Those that a template declares are fetched when this loads.

import { send } from "./api.js";
import { drawDeclared } from "./charts.js";
import { element, notice } from "./dom.js";

const latest = new WeakMap(); // by place, so that a slow answer never replaces a newer one

export function wait(place, words) {
  place.ariaBusy = "true";
  place.replaceChildren(element("p", { className: "waiting", role: "status" }, words));
}

/** `html` must come from the service's templates, which escape users' text. */
export function show(place, html) {
  place.innerHTML = html;
  drawDeclared(place);
  return fillDeclared(place);
}

export function showProblem(place, problem) {
  place.replaceChildren(Object.assign(notice(problem.message, "bad"), { role: "alert" }));
}

/** Resolves when the place, and each within it, shows its answer or why there is none. */
export async function fill(place, path, body = null) {
  const asking = body ? send("POST", path, JSON.stringify(body)) : send("GET", path);
  latest.set(place, asking);
  const [{ value, reason }] = await Promise.allSettled([asking]);
  if (latest.get(place) !== asking) return;
  if (reason) showProblem(place, reason);
  else await show(place, value);
  if (latest.get(place) === asking) place.ariaBusy = "false";
}

function fillDeclared(root) {
  const places = [...root.querySelectorAll("[data-fragment]")];
  return Promise.all(places.map((place) => fill(place, place.dataset.fragment, JSON.parse(place.dataset.body ?? null))));
}

export const declaredAreFilled = fillDeclared(document);
