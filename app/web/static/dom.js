// Building and changing the page. Strings always become text, never markup.

export function find(selector) {
  return document.querySelector(selector);
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** `tone` is "doubt", "bad" or nothing. */
export function notice(text, tone = "") {
  return element("p", { className: `notice ${tone}` }, text);
}

/** Shows a message in its place, or hides the place if there is none. */
export function say(place, message) {
  place.textContent = message ?? "";
  place.hidden = !message;
}

/** Asks in the page's dialog, and resolves to whether the user pressed the button with this label. */
export function confirmed({ question, consequence, label, isDangerous = false }) {
  const dialog = find("#confirmation");
  find("#question").textContent = question;
  find("#consequence").textContent = consequence;
  find("#agree").textContent = label;
  find("#agree").classList.toggle("danger", isDangerous);
  dialog.showModal();
  // Not on "close", which comes late and may then find the next question open.
  return new Promise((resolve) => {
    dialog.onsubmit = (event) => resolve(event.submitter === find("#agree"));
    dialog.oncancel = () => resolve(false);
  });
}

const OUTCOME = "neuralcb-outcome";

/** Loads a page afresh, and has it say what was just done. */
export function finishWith(message, path = null) {
  sessionStorage.setItem(OUTCOME, message);
  location.assign(path ?? location.pathname + location.search);
}

export function takeOutcome() {
  const message = sessionStorage.getItem(OUTCOME);
  sessionStorage.removeItem(OUTCOME);
  return message;
}
