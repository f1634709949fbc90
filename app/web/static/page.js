// What every page does: report the last change, follow training, and send the requests of its buttons.

import { call } from "./api.js";
import { confirmed, element, find, finishWith, say, takeOutcome } from "./dom.js";
import { followTraining } from "./training.js";

// Of a long list of busy policies, one of these ends soon enough, and the whole page is loaded again.
const MOST_FOLLOWED = 4;

// A reload would cancel the visit to a link that was just followed.
let isLeaving = false;
addEventListener("beforeunload", () => (isLeaving = true));

function report(message, isBad = false) {
  const place = find("#outcome");
  say(place, message);
  place.classList.toggle("bad", isBad);
  if (message) place.focus();
}

async function sendRequestOf(button) {
  const request = JSON.parse(button.dataset.request);
  const isDangerous = button.classList.contains("danger");
  if (!(await confirmed({ ...request, label: button.textContent, isDangerous }))) return;
  button.disabled = true;
  try {
    await call(request.method, request.path, request.body);
    finishWith(request.done, request.then);
  } catch (problem) {
    button.disabled = false;
    report(problem.message, true);
  }
}

async function follow(place) {
  const label = place.querySelector("[role=status]") ?? place;
  try {
    await followTraining(place.dataset.training, label, place.querySelector("progress"));
  } catch (problem) {
    return place.replaceChildren(problem.message);
  }
  if ("reloads" in place.dataset && !find("#confirmation").open && !isLeaving) location.reload();
  else place.replaceChildren("Training has ended. ", element("a", { href: "" }, "Reload the page"));
}

report(takeOutcome());
for (const button of document.querySelectorAll("[data-request]")) {
  button.addEventListener("click", () => sendRequestOf(button));
}
[...document.querySelectorAll("[data-training]")].slice(0, MOST_FOLLOWED).forEach(follow);
