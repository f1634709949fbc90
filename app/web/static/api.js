// The JSON API. Every failure becomes a Problem, whose message can be shown as it is.

import { withPageWords } from "./page_words.js";

/** What a proxy puts before every path. `send` and `call` add it themselves. */
export const PREFIX = document.documentElement.dataset.prefix;

export class Problem extends Error {
  /** `members` are the fields of the service's answer, such as `errors`. Status 0 means that none came. */
  constructor(status, members = {}) {
    const fallback = status
      ? `The service answered with status ${status}. Try again in a moment.`
      : "The service did not answer. Check the connection, and try again.";
    super(status === 401 ? "You are signed out. Reload the page to sign in." : (members.detail ?? fallback));
    this.status = status;
    this.members = members;
  }
}

/** Resolves to the answer's text. Unlike fetch, XMLHttpRequest tells how much of a file has been sent. */
export function send(method, path, body, { headers = {}, onProgress } = {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, PREFIX + path);
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(new Problem(0));
    request.onload = () => {
      if (request.status < 400) return resolve(request.responseText);
      // A proxy's error page is not JSON.
      const isProblem = request.getResponseHeader("Content-Type") === "application/problem+json";
      reject(new Problem(request.status, isProblem ? parsed(request.responseText) : {}));
    };
    request.send(body);
  });
}

/** An answer whose summary, warnings and errors can be shown as they are. */
export function parsed(text) {
  return text ? withPageWords(JSON.parse(text)) : null;
}

export async function call(method, path, body = null) {
  const headers = { "Content-Type": "application/json" };
  return parsed(await send(method, path, body && JSON.stringify(body), { headers }));
}
